//! Finding this repository's sessions in the agent's folder.

use std::fs;
use std::process::Stdio;
use std::sync::Mutex;

use backtrail_player::Player;
use backtrail_recorder::{ImportSource, Recorder};
use serde_json::json;

use super::{all, contents, corpus, holding, import, listed, past_session, stored, transcript};
use crate::harness::{Project, append, write_in_a_turn};

#[test]
fn the_folder_in_the_records_decides_whose_a_session_is() {
    let project = Project::plain();
    project.shell(
        "mkdir a; git init -q nested; git worktree add -q ../linked; git clone -q . ../project-a",
    );
    let play = |dir: &str| past_session(&project, &project.path(dir).canonicalize().unwrap(), dir);
    let [top, below, linked, _nested, clone] =
        [".", "a", "../linked", "nested", "../project-a"].map(play);
    assert_eq!(below.transcript_path().parent(), clone.transcript_path().parent());
    let agents_files = contents(&project.sandbox().home().join(".claude"));

    assert_eq!(import(&project, &[]), all("imported", &[&top, &below, &linked]));
    let work_tree = |agent: &Player| listed(&project, agent.session_id())["worktree"].take();
    assert_eq!(work_tree(&below), json!(project.root()));
    assert_eq!(work_tree(&linked), json!(project.sandbox().path("home/linked")));

    let before = corpus(&project);
    assert_eq!(import(&project, &["-C", "../linked"]), all("unchanged", &[&top, &below, &linked]));
    assert_eq!(corpus(&project), before);
    assert_eq!(contents(&project.sandbox().home().join(".claude")), agents_files);
    assert_eq!(project.git(&["status", "--porcelain"]), "?? nested/");
}

#[test]
fn the_agents_folder_may_have_been_moved() {
    let sandbox = backtrail_testkit::Sandbox::new();
    let project =
        Project::plain_in(&sandbox.clone().with_var("CLAUDE_CONFIG_DIR", sandbox.path("c")));
    let agent = past_session(&project, project.root(), "Hello");
    assert!(agent.transcript_path().starts_with(sandbox.path("c")));
    assert_eq!(import(&project, &[]), all("imported", &[&agent]));
}

#[test]
fn a_vanished_folder_is_offered_and_taken_when_named() {
    let project = Project::plain();
    let agent = past_session(&project, &project.sandbox().path("home/old/project"), "Hello");
    insta::assert_snapshot!(project.screen(&["import"]), @r"
    No session was imported.
    --- stderr ---
    Other sessions ran in folders that no longer exist:
      ~/old/project (1 session)
    Hint: If one was this project, run `backtrail import --ran-in DIR`.
    ");
    assert_eq!(import(&project, &["--ran-in", "../old/project"]), all("imported", &[&agent]));
}

#[test]
fn side_files_come_along_and_outlive_their_transcript() {
    let project = Project::plain();
    let mut agent = past_session(&project, project.root(), "Delegate");
    agent.subagent("A task", |sub| sub.say("An aside")).unwrap();
    fs::write(agent.side_file("tool-results/big.txt").unwrap(), "Spilled output").unwrap();
    assert_eq!(import(&project, &[]), all("imported", &[&agent]));
    assert_eq!([holding(&project, "An aside"), holding(&project, "Spilled output")], [1, 1]);
    assert_eq!(listed(&project, agent.session_id())["generation"], 1);
    let usage = listed(&project, agent.session_id())["token_usage"].take();
    assert_eq!(
        (&usage["output_tokens"], &usage["subagent_tokens"]["output_tokens"]),
        (&json!(40), &json!(40))
    );

    let orphan = "00000000-0000-4000-8000-000000000000";
    let text = transcript(orphan, [1]).replace("/elsewhere/shop", project.root().to_str().unwrap());
    let text = text.replace("\"cwd\"", "\"isSidechain\":true,\"agentId\":\"a1\",\"cwd\"");
    let folder = agent.transcript_path().with_file_name(orphan);
    project.write(folder.join("subagents/agent-a1.jsonl"), text);
    assert!(import(&project, &[]).contains(&format!("imported {orphan}")));
    assert_eq!(holding(&project, "Reply 1"), 1);
}

#[test]
fn a_session_that_goes_on_is_extended_and_half_a_line_waits() {
    let project = Project::plain();
    let mut agent = past_session(&project, project.root(), "First");
    import(&project, &[]);
    agent.prompt("Second").unwrap();
    append(agent.transcript_path(), r#"{"type":"custom-title","customTitle":"Two"#);
    assert_eq!(import(&project, &[]), all("imported", &[&agent]));
    assert_eq!(import(&project, &[]), all("unchanged", &[&agent]));
    assert_eq!(stored(&project, agent.session_id()).lines().count(), 3);

    append(agent.transcript_path(), " halves\"}\n");
    assert_eq!(import(&project, &[]), all("imported", &[&agent]));
    let session = listed(&project, agent.session_id());
    assert_eq!((&session["title"], &session["generation"]), (&json!("Two halves"), &json!(1)));
}

#[test]
fn enable_offers_it_and_the_hooks_go_on_where_it_ended() {
    let project = Project::plain();
    let offers = || project.run(&["enable"]).success().stderr.contains("`backtrail import`");
    let mut agent = past_session(&project, project.root(), "Before");
    assert!(offers());
    import(&project, &[]);
    assert!(!offers());

    agent.start().unwrap();
    write_in_a_turn(&mut agent, "a", "A.\n");
    project.commit_all("Work");
    assert_eq!(project.linked("HEAD"), [agent.session_id()]);
    let session = listed(&project, agent.session_id());
    assert_eq!((&session["source"], &session["generation"]), (&json!("import"), &json!(1)));
    assert_eq!(session["token_usage"]["api_call_count"], 3);
    assert_eq!(import(&project, &[]), all("unchanged", &[&agent]));
    assert_eq!(project.problem_codes(), [""; 0]);
}

#[test]
fn a_recorded_session_stays_with_the_file_that_its_hooks_follow() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "A.\n");
    let id = agent.session_id().to_owned();
    assert_eq!(import(&project, &[]), all("unchanged", &[&agent]));

    let own = fs::read_to_string(agent.transcript_path()).unwrap();
    project.write("../fuller.jsonl", own + &transcript(&id, 1..=9));
    assert_eq!(import(&project, &["../fuller.jsonl"]), all("imported", &[&agent]));
    write_in_a_turn(&mut agent, "b", "B.\n");
    project.commit_all("Work");

    assert_eq!(project.slots("HEAD")[0]["prompts"], json!(["Write a", "Write b"]));
    let session = listed(&project, &id);
    assert_eq!((&session["source"], &session["generation"]), (&json!("native"), &json!(1)));
    assert_eq!(holding(&project, "Reply 9"), 1);
    assert_eq!(project.problem_codes(), [""; 0]);
}

#[test]
fn only_a_bad_file_among_our_own_sessions_is_a_failure() {
    let project = Project::plain();
    let ours = past_session(&project, project.root(), "Ours");
    let theirs = past_session(&project, project.sandbox().root(), "Theirs");
    for agent in [&ours, &theirs] {
        project.write(agent.transcript_path().with_file_name("bad.jsonl"), "Not JSON\n");
        project.write(agent.transcript_path().with_file_name("empty.jsonl"), "");
    }
    let imported = format!("imported {}", ours.session_id());
    let expected = ["failed bad.jsonl unknown-format", &imported, "skipped empty.jsonl empty"];
    assert_eq!(import(&project, &[]), expected);
}

#[test]
fn imports_that_are_killed_or_overlap_leave_each_session_whole() {
    let project = Project::plain();
    let ids: Vec<_> = (0..40).map(|number| format!("s{number}")).collect();
    for id in &ids {
        project.write(format!("../files/{id}.jsonl"), transcript(id, 1..=28));
    }
    let start = || {
        let mut command = project.command(&["import", "../files"]);
        command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    let (mut killed, home) = (start(), project.sandbox().home());
    let has_begun = || {
        let lanes = fs::read_dir(home.join(".backtrail.noindex/transcripts")).into_iter().flatten();
        lanes
            .flatten()
            .any(|lane| fs::read_dir(lane.path().join("records")).is_ok_and(|all| all.count() > 5))
    };
    while !has_begun() && killed.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    killed.kill().unwrap();
    killed.wait().unwrap();
    for mut child in [start(), start()] {
        assert!(child.wait().unwrap().success());
    }

    let sessions = project.json(&["sessions"]);
    assert_eq!(sessions.as_array().unwrap().len(), ids.len());
    for session in sessions.as_array().unwrap() {
        let body = fs::read_to_string(session["path"].as_str().unwrap()).unwrap();
        assert_eq!(body, transcript(session["session_id"].as_str().unwrap(), 1..=28));
        assert_eq!(session["token_usage"]["api_call_count"], 28);
    }
}

#[test]
fn finding_nothing_it_says_what_else_to_try() {
    insta::assert_snapshot!(Project::plain().screen(&["import"]), @r"
    No session was imported.
    --- stderr ---
    Hint: If the transcripts are not in the agent's folder, run `backtrail import PATH`.
    ");
}

#[test]
fn progress_is_told_once_for_each_session() {
    let project = Project::plain();
    for prompt in ["One", "Two", "Three"] {
        past_session(&project, project.root(), prompt);
    }
    let recorder = Recorder::open(&project.sandbox().env(), project.root()).unwrap();
    let told = Mutex::new(Vec::new());
    let tell = |done, total| told.lock().unwrap().push((done, total));
    recorder.import(ImportSource::Past { also_in: &[] }, &tell).unwrap();
    let mut told = told.into_inner().unwrap();
    told.sort();
    assert_eq!(told, [(0, 3), (1, 3), (2, 3), (3, 3)]);
}
