//! The diff, the images and the subagents of a turn, mostly as `export` shows them.

use backtrail_recorder::{Recorder, SessionTurn};
use serde_json::{Value, json};

use crate::entire::{BRANCH, ID, slot};
use crate::export::{diffs, fake_key, markdown};
use crate::harness::{Project, append, fake_token, strings, write_in_a_turn};
use crate::shop::{fetch_checkpoints, teammate};

/// One pixel, as a GIF and as a PNG.
const GIF: &str = "R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==";
const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";

/// The records of a session that took place elsewhere, from their types and contents.
fn transcript(session: &str, records: &[(&str, Value)]) -> String {
    let record = |(at, (kind, content)): (usize, &(&str, Value))| {
        let mut record = json!({
            "type": kind, "uuid": format!("u{at}"), "sessionId": session, "cwd": "/elsewhere",
            "parentUuid": at.checked_sub(1).map(|before| format!("u{before}")),
            "timestamp": format!("2026-01-01T08:00:{at:02}Z"),
        });
        match *kind {
            "progress" => {
                record.as_object_mut().unwrap().extend(content.as_object().unwrap().clone());
            }
            _ => {
                record["message"] =
                    json!({"role": kind, "id": format!("m{at}"), "content": content});
            }
        }
        format!("{record}\n")
    };
    records.iter().enumerate().map(record).collect()
}

fn import(project: &Project, text: &str) -> String {
    project.write("../past.jsonl", text);
    project.ok(&["import", "../past.jsonl"]);
    strings(&project.json(&["sessions"]), "session_id").remove(0)
}

#[test]
fn each_of_the_same_prompts_has_its_own_diff_and_nobody_elses_change() {
    let project = Project::enabled();
    let mut agent = project.agent();
    for word in ["one", "", "three"] {
        agent.prompt("Go on.").unwrap();
        agent.shell(&format!("[ -z '{word}' ] || echo {word} >>list")).unwrap();
        agent.finish("Done.").unwrap();
        append(&project.path("list"), "by hand\n");
    }
    assert_eq!(
        diffs(&project, agent.session_id()),
        [&["`list` (new, +1 −0)", "+one"][..], &[], &["`list` (+1 −0)", "+three"]]
    );
}

#[test]
fn a_diff_holds_no_secret_and_nothing_of_an_ignored_file() {
    let (project, token, (key, body)) = (Project::plain(), fake_token(), fake_key(20));
    project.write(".gitignore", "local.toml\n");
    project.write("id", &key);
    project.commit_all("Add a key");
    project.ok(&["enable"]);
    project.ok(&["config", "set", "steps.include_ignored", r#"[".env*", "local.toml"]"#]);
    let mut agent = project.agent();
    agent.prompt("Set it up.").unwrap();
    // These are in the steps, and not in the transcript.
    project.write("id", key.replace(&body[10], &body[10].to_uppercase()));
    project.write(":(top)deploy", format!("push {token}\n"));
    project.write("a/.envrc", "plain words\n");
    project.write("local.toml", "plain words\n");
    project.write("logo", "\0");
    agent.shell("true").unwrap();
    agent.finish("Done.").unwrap();
    // What was ignored then stays hidden, whatever the settings say now.
    project.ok(&["config", "set", "steps.include_ignored", "[]"]);

    let text = markdown(&project, agent.session_id());
    assert!(!text.contains("MIIE") && !text.contains(&token) && !text.contains("plain words"));
    insta::assert_snapshot!(diffs(&project, agent.session_id())[0].join("\n"), @"
    `:(top)deploy` (new, +1 −0)
    +push REDACTED
    `a/.envrc` (new, not shown: it may hold secrets)
    `id` (+1 −1)
    -REDACTED
    +REDACTED
    `local.toml` (new, not shown: it may hold secrets)
    `logo` (new, binary)
    ");
}

#[test]
fn a_large_change_says_what_is_left_out() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("Generate.").unwrap();
    agent.shell("seq 1500 >a; for n in $(seq 209); do echo $n >b$n; done").unwrap();
    agent.finish("Done.").unwrap();
    let text = markdown(&project, agent.session_id());
    assert!(text.contains("`a` (new, +1500 −0)\n\n```diff\n@@ -0,0 +1,1000 @@\n"));
    assert!(text.contains("+1000\n```\n\n*Left out: 500 more changed lines.*"));
    assert!(text.contains("*Left out: 10 more files.*"));
}

#[test]
fn a_teammate_sees_each_turns_committed_lines_and_its_subagents() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "list", "the first line\n");
    agent.prompt("Add another.").unwrap();
    agent.subagent("Add it", |it| it.shell("echo the second line >>list").map(drop)).unwrap();
    agent.finish("Done.").unwrap();
    append(&project.path("list"), "a line by hand\n");
    project.commit_all("Add a list");

    let theirs = teammate(&project);
    assert!(theirs.run(&["export", "--format=md"]).stderr.contains("not in this clone yet"));
    fetch_checkpoints(&theirs);
    let file = "`list` (new, +1 −0)";
    assert_eq!(diffs(&theirs, "HEAD"), [[file, "+the first line"], [file, "+the second line"]]);
    let text = markdown(&theirs, &agent.session_id()[..8]);
    assert!(text.starts_with("# Session") && text.contains("#### Committed lines from this turn"));
    assert!(text.contains("<code>Bash echo the second line &gt;&gt;list</code>"));
}

#[test]
fn entires_commit_is_shown_whole_and_once_with_its_inline_subagent_redacted() {
    let (project, token) = (Project::plain(), fake_token());
    let nested = |call: &str, text: &str| {
        let record = json!({"type": "assistant", "message": {"id": call, "content": text}});
        json!({"parentToolUseID": call, "data": {"type": "agent_progress", "message": record}})
    };
    let records = [
        ("user", json!("Pick a colour")),
        ("assistant", json!([{"type": "tool_use", "id": "t1", "name": "Task", "input": {}}])),
        ("progress", nested("t2", "Not this one")),
        ("progress", nested("t1", &format!("Green, says {token}"))),
        ("user", json!([{"type": "tool_result", "tool_use_id": "t1", "content": "Green"}])),
        ("user", json!("Paint the shed")),
        ("assistant", json!("Done.")),
    ];
    let text = transcript("5d1c2f0e-3b7a-4c89-9e21-7f6a5b4c3d2e", &records);
    project.entire_writes(BRANCH, ID, 1, &slot(ID, 0, json!({}), Some(&text)));
    project.write("shed", "green\n");
    project.commit_all(&format!("Paint\n\nEntire-Checkpoint: {ID}"));

    assert_eq!(diffs(&project, "HEAD"), [&[][..], &["`shed` (new, +1 −0)", "+green"]]);
    let text = markdown(&project, ID);
    assert!(text.contains("*Its commit is with turn 2.*") && text.contains("#### Whole commits"));
    assert!(text.contains("Green, says REDACTED") && !text.contains("Not this one"));
}

#[test]
fn images_stay_with_their_prompt_or_call_and_must_be_real() {
    let image =
        |data: &str| json!({"type": "image", "source": {"media_type": "image/png", "data": data}});
    let result = json!([image(PNG), image("PHN2Zz48L3N2Zz4="), image("R0lGOD!!")]);
    let records = [
        ("user", json!([{"type": "text", "text": "Like this"}, image(GIF)])),
        (
            "assistant",
            json!([{"type": "tool_use", "id": "t1", "name": "Read", "input": image(GIF)}]),
        ),
        ("user", json!([{"type": "tool_result", "tool_use_id": "t1", "content": result}])),
        ("user", json!("Thanks")),
        ("assistant", json!("Welcome.")),
    ];
    let project = Project::plain();
    let id = import(&project, &transcript("7e57ab1e-3b7a-4c89-9e21-7f6a5b4c3d2e", &records));
    let recorder = Recorder::open(&project.sandbox().env(), project.root()).unwrap();
    let images = recorder.with_index(&|_, _| {}, |index| {
        let session = recorder.indexed_session(index, &id)?;
        let outline = index.outline(&session)?;
        Ok([1, 2].map(|n| recorder.turn_images(SessionTurn::new(&session, &outline, n).unwrap())))
    });
    let [first, second] = images.unwrap().map(Result::unwrap);
    let types = |call| first.of(call).map(|(at, it)| (at, it.media_type)).collect::<Vec<_>>();
    assert_eq!([types(None), types(Some("t1"))], [[(0, "image/gif")], [(1, "image/png")]]);
    assert!(first.all[0].image.bytes.starts_with(b"GIF89a") && second.all.is_empty());
    assert!(markdown(&project, &id).contains("*An image (image/gif, 1 × 1) is left out.*"));
}
