//! What is said during a pause is never stored.

use std::fs;

use serde_json::json;

use crate::harness::{Project, append, strings, write_in_a_turn};

#[test]
fn a_session_that_spans_a_pause_keeps_only_what_lies_outside_it() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "before", "Made before the pause.\n");
    project.ok(&["pause"]);
    assert_eq!(project.json(&["status"])["paused"], true);

    agent.prompt("Something confidential").unwrap();
    agent.subagent("A confidential task", |sub| sub.say("A confidential finding")).unwrap();
    fs::write(agent.side_file("tool-results/big.txt").unwrap(), "confidential output").unwrap();
    agent.shell("git add -A; git commit -m 'While paused'").unwrap();
    agent.finish("A confidential reply.").unwrap();
    assert!(project.trailers().is_empty());
    assert_eq!(strings(&project.json(&["steps"]), "kind"), ["turn", "prompt"]);

    project.ok(&["unpause"]);
    append(
        agent.transcript_path(),
        format!("{}\n", json!({"type": "last-prompt", "lastPrompt": "Something confidential"})),
    );
    write_in_a_turn(&mut agent, "after", "Made after the pause.\n");
    agent.exit().unwrap();
    project.commit_all("After");

    assert!(!project.everything_kept().contains("confidential"));
    let transcript = project.ok(&["transcript", "HEAD"]);
    for expected in ["> Write before", "(recording was paused)", "> Write after"] {
        assert!(transcript.contains(expected), "{transcript}");
    }
}

#[test]
fn a_session_that_starts_in_a_pause_is_told_and_leaves_nothing() {
    let project = Project::enabled();
    project.ok(&["pause"]);
    let mut agent = project.agent();
    assert!(agent.start().unwrap().contains("Recording is paused"));
    agent.prompt("Something confidential").unwrap();
    agent.finish("A confidential reply.").unwrap();
    agent.exit().unwrap();
    project.ok(&["unpause"]);
    assert_eq!(
        (project.json(&["sessions"]), project.json(&["status"])["sessions"].take()),
        (json!([]), json!([]))
    );

    agent.start().unwrap();
    append(
        agent.transcript_path(),
        format!("{}\n", json!({"type": "ai-title", "aiTitle": "A confidential matter"})),
    );
    write_in_a_turn(&mut agent, "a", "A.\n");
    let kept = project.everything_kept();
    assert!(kept.contains("Write a") && !kept.contains("confidential"));
}

#[test]
fn pausing_needs_recording_to_be_on() {
    let output = Project::plain().run(&["pause"]);
    assert_eq!(
        output.to_string(),
        "--- stderr ---\nError: Backtrail is not enabled in this repository.\nHint: Run `backtrail enable`.\n[exit 1]\n"
    );
}

#[test]
fn a_turn_that_talks_through_a_pause_is_not_staged_raw() {
    let project = Project::enabled();
    let _workers = project.without_workers();
    let mut agent = project.agent();
    agent.prompt("Talk").unwrap();
    project.ok(&["pause"]);
    agent.say("Something confidential").unwrap();
    project.ok(&["unpause"]);
    agent.exit().unwrap();
    project.shell("! grep -r confidential ../.backtrail.noindex");
}

#[test]
fn following_an_earlier_commit_saves_no_file() {
    let project = Project::enabled();
    let held = project.without_workers();
    project.shell("echo Mine >>README; git commit -am Mine");
    project.ok(&["pause"]);
    project.write("private", "Written in the pause.\n");
    drop(held);
    project.ok(&["log"]);
    let is_saved = |file: &str| {
        let id = project.git(&["hash-object", file]);
        project.try_git(&["--git-dir=.git/backtrail/steps.git", "cat-file", "-e", &id]).code
            == Some(0)
    };
    assert_eq!([is_saved("README"), is_saved("private")], [true, false]);
}
