//! `export`.

use std::fs;

use backtrail_fs::random_hex;
use serde_json::{Value, json};

use crate::harness::{Project, strings, write_in_a_turn};
use crate::shop::{fetch_checkpoints, hostile, screens, shop, teammate};

pub(crate) fn markdown(project: &Project, name: &str) -> String {
    project.ok(&["export", name, "--format", "md"])
}

/// The added and removed lines under each turn, and the line that names each file.
pub(crate) fn diffs(project: &Project, name: &str) -> Vec<Vec<String>> {
    let of_turn = |turn: &str| {
        let changes = turn.split_once("\n#### ").map_or("", |(_, rest)| rest);
        let is_telling =
            |line: &&str| line.starts_with(['+', '-', '`']) && !line.starts_with("```");
        changes
            .lines()
            .take_while(|line| *line != "---")
            .filter(is_telling)
            .map(Into::into)
            .collect()
    };
    markdown(project, name).split("\n### Turn ").skip(1).map(of_turn).collect()
}

/// A private key with this many lines, and those lines.
pub(crate) fn fake_key(lines: usize) -> (String, Vec<String>) {
    let body: Vec<_> = (0..lines).map(|_| format!("MIIE{}", random_hex::<30>())).collect();
    let edge = |word: &str| format!("-----{word} RSA {} KEY-----\n", "PRIVATE");
    (format!("{}{}\n{}", edge("BEGIN"), body.join("\n"), edge("END")), body)
}

#[test]
fn a_commit_is_the_turns_behind_it() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "earlier", "Earlier.\n");
    project.commit_all("Add the earlier");
    agent.prompt("Shout it.").unwrap();
    agent.subagent("Look around", |helper| helper.read("README")).unwrap();
    agent.shell("echo 'A PROJECT!' >README; echo oops; false").unwrap();
    agent.finish("It is **loud** now.").unwrap();
    project.commit_all("Shout");
    write_in_a_turn(&mut agent, "later", "Later.\n");

    insta::with_settings!({filters => [(r"\d+-\d+-\d+ \d+:\d+", "TIME"), (r"session `.*`", "session ID")]}, {
        insta::assert_snapshot!(project.screen(&["export", "--format", "md"]), @"
        # Commit #######: `Shout`

        ## Claude Code session ID

        Began TIME UTC · model `scripted-model` · branch `main` · 1 of 3 turns

        ### Turn 2 · TIME UTC

        **Prompt**

        ```text
        Shout it.
        ```

        <details><summary><code>Agent Look around</code></summary>

        `subagent_type`: `general-purpose`

        <details><summary><code>Read ~/project/README</code></summary>

        Result:

        ```text
        A project.
        ```

        </details>

        Result:

        ```text
        The task is done.
        ```

        </details>

        <details><summary><code>Bash echo 'A PROJECT!' &gt;README; echo oops; false</code> <b>failed</b></summary>

        Result:

        ```text
        oops
        ```

        </details>

        **Reply**

        ```markdown
        It is **loud** now.
        ```

        #### Changes in this turn

        `README` (+1 −1)

        ```diff
        @@ -1,1 +1,1 @@
        -A project.
        +A PROJECT!
        ```

        **Led to commit #######** `Shout`

        ---

        Exported by Backtrail. The secrets that it recognised read `REDACTED`.
        ");
    });
    assert_eq!(diffs(&project, &project.trailers()[0]), diffs(&project, "HEAD"));
    assert_eq!(diffs(&project, agent.session_id()).len(), 3);
    let step = &strings(&project.json(&["steps"]), "id")[0];
    assert_eq!(diffs(&project, step), [["`later` (new, +1 −0)", "+Later."]]);
}

#[test]
fn recorded_markup_stays_text() {
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
    let (project, token) = hostile();
    let text = markdown(&project, "HEAD");
    assert!(!text.contains(['\x1b', '\x07', '\u{202e}']) && !text.contains(&token));
    let (mut in_fence, mut code, mut outside) = (false, String::new(), String::new());
    for event in Parser::new_ext(&text, Options::all()) {
        match event {
            Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) => in_fence = !in_fence,
            Event::Start(Tag::Image { .. } | Tag::Link { .. }) => panic!("a link in {text}"),
            Event::Code(text) => code += &text,
            Event::Text(text) if in_fence => code += &text,
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => outside += &text,
            _ => {}
        }
    }
    for recorded in ["@octocat", "<img src=x>", "![a](b)", "[link](x)", "@all <hr>", "<b>@a.md"] {
        assert!(code.contains(recorded) && !outside.contains(recorded), "{recorded} in {text}");
    }
    assert_eq!(outside.matches("</details>").count(), outside.matches("<details>").count());
}

#[test]
fn agent_trace_gives_each_added_line_its_contributor() {
    let project = shop();
    let commit = project.commit_all("Round");
    let text = project.ok(&["export", "--format", "agent-trace"]);
    let record: Value = serde_json::from_str(&text).unwrap();
    let session = &project.linked("HEAD")[0];
    let range = |line: u32| json!({"start_line": line, "end_line": line});
    let agents = |ranges: Value| {
        let contributor = json!({"type": "ai", "model_id": backtrail_player::MODEL});
        json!({"url": format!("backtrail:{session}"), "contributor": contributor, "ranges": ranges})
    };
    let human = json!({"contributor": {"type": "human"}, "ranges": [range(6)]});
    assert_eq!(
        record["files"],
        json!([
            {"path": "NEWS", "conversations": [agents(json!([range(1)]))]},
            {"path": "cart.py", "conversations": [human, agents(json!([range(2), range(5)]))]},
        ])
    );
    assert_eq!(record["vcs"], json!({"type": "git", "revision": commit}));

    let theirs = teammate(&project);
    fetch_checkpoints(&theirs);
    assert_eq!(theirs.ok(&["export", session, "--format", "agent-trace"]), text);
    let unrecorded = project.run(&["export", "HEAD~2", "--format", "agent-trace"]).success();
    assert!(
        unrecorded
            .stdout
            .contains(r#"{"contributor":{"type":"unknown"},"ranges":[{"start_line":1,"#)
    );
    assert!(unrecorded.stderr.contains("There is no record of who wrote"));
}

#[test]
fn a_file_is_written_whole_and_never_over_another() {
    let project = shop();
    let session = strings(&project.json(&["sessions"]), "session_id").remove(0);
    project.ok(&["export", &session, "--format=md", "--output=../out.md"]);
    assert_eq!(project.read("../out.md"), markdown(&project, &session));
    let uncommitted = project.run(&["export", &session, "--format=agent-trace"]);
    assert!(uncommitted.stderr.contains("No commit in this clone is linked to"));
    let cases = [
        "export --format md -o README",
        "export --format md -o no/out.md",
        "export --format md -o new.md",
        "export nothing --format md",
    ];
    insta::assert_snapshot!(screens(&project, &cases), @"
    $ export --format md -o README
    Error: $SANDBOX/home/project/README exists already.
    Hint: Export never replaces a file. Name a new one.
    [exit 1]
    $ export --format md -o no/out.md
    Error: There is no folder $SANDBOX/home/project/no.
    Hint: Make it first, or name a file in another.
    [exit 1]
    $ export --format md -o new.md
    Error: No conversation is linked to HEAD.
    Hint: `backtrail log` and `backtrail sessions` show what is recorded.
    [exit 1]
    $ export nothing --format md
    Error: `nothing` is no commit, checkpoint, session or step.
    Hint: See `backtrail log`, `backtrail sessions` and `backtrail steps`.
    [exit 1]
    ");
    assert_eq!(project.read("README"), "A project.\n");
    assert!(!fs::exists(project.path("new.md")).unwrap());
}

#[test]
fn a_rule_that_is_added_later_holds_for_what_was_recorded_before() {
    let (project, address) = (Project::enabled(), "bob.smith@corpmail.io");
    let mut agent = project.agent();
    agent.prompt(&format!("{address} wants a list")).unwrap();
    agent.subagent("List", |sub| sub.write("list", &format!("{address}\n"))).unwrap();
    agent.finish(&format!("I have told {address}.")).unwrap();
    assert!(markdown(&project, agent.session_id()).contains(address));

    project.ok(&["config", "set", "redact.personal_data", r#"["email"]"#]);
    for format in ["md", "html"] {
        let page = project.ok(&["export", agent.session_id(), "--format", format, "--output", "-"]);
        assert!(page.contains("I have told") && !page.contains("corpmail"), "{page}");
    }
}

#[test]
fn a_shallow_clone_is_told_what_a_trace_lacks() {
    let project = shop();
    project.commit_all("Fix the cart");
    project.shell(r#"git clone -q --depth 1 "file://$PWD" ../shallow"#);
    let output = project.run(&["-C", "../shallow", "export", "--format", "agent-trace"]);
    assert!(output.stderr.contains("lacks the parent of commit"), "{output}");
    assert!(output.stderr.contains("git fetch --deepen 1") && output.code == Some(1), "{output}");
}
