//! Sessions that are marked as reviews or investigations.

use std::fs;

use backtrail_player::Player;
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::harness::{Project, fake_token, files_below, write_in_a_turn};

const FIELDS: [&str; 5] =
    ["kind", "review_skills", "review_prompt", "investigate_run_id", "investigate_topic"];

fn commit(project: &Project, agent: &mut Player, path: &str) {
    write_in_a_turn(agent, path, &format!("This is {path}.\n"));
    project.commit_all(path);
}

fn mark(project: &Project, agent: &Player, args: &[&str]) -> Value {
    project.json(&[&["sessions", "mark", agent.session_id()], args].concat())
}

/// What a session's slot says of its kind.
fn fields(project: &Project, revision: &str, agent: &Player) -> Value {
    let mut slots = project.slots(revision).into_iter();
    let mut slot = slots.find(|slot| slot["session_id"] == agent.session_id()).unwrap();
    slot.as_object_mut().unwrap().retain(|key, _| FIELDS.contains(&key.as_str()));
    slot
}

/// Whether the root record has the flags for a review and for an investigation.
fn flags(project: &Project, revision: &str) -> [bool; 2] {
    let root = &project.json(&["show", revision])["checkpoints"][0];
    ["has_review", "has_investigation"].map(|flag| root[flag] == true)
}

#[test]
fn a_mark_reaches_the_sessions_earlier_and_later_checkpoints() {
    let project = Project::enabled();
    let (mut reviewer, mut other) = (project.agent(), project.agent());
    commit(&project, &mut other, "a");
    write_in_a_turn(&mut other, "b", "From the other.\n");
    commit(&project, &mut reviewer, "c");
    let args = ["review", "--skill", "lint", "--skill", "audit", "--prompt", "Look for races."];
    assert_eq!(mark(&project, &reviewer, &args)["checkpoints"], json!(project.trailers()));

    reviewer.prompt("Write and commit").unwrap();
    reviewer.shell("echo d >d; git add d; git commit -m d").unwrap();
    reviewer.finish("Done.").unwrap();
    let expected = json!({
        "kind": "agent_review",
        "review_skills": ["lint", "audit"],
        "review_prompt": "Look for races.",
    });
    for revision in ["HEAD~", "HEAD"] {
        assert_eq!(fields(&project, revision, &reviewer), expected);
        assert_eq!(flags(&project, revision), [true, false]);
    }
    assert_eq!(fields(&project, "HEAD~", &other), json!({}));
    assert_eq!(flags(&project, "HEAD~2"), [false, false]);
}

#[test]
fn the_sessions_of_one_investigation_share_a_run() {
    let project = Project::enabled();
    let (mut first, mut second) = (project.agent(), project.agent());
    let marked = mark(&project, &first, &["investigation"]);
    let run = marked["mark"]["run_id"].as_str().unwrap();
    assert_eq!((run.len(), &marked["checkpoints"]), (12, &json!([])));
    mark(&project, &first, &["investigation", "--topic", "Why so slow?"]);
    mark(&project, &second, &["investigation", "--topic", "Why so slow?", "--run", run]);
    write_in_a_turn(&mut first, "a", "From the first.\n");
    commit(&project, &mut second, "b");

    let expected = json!({
        "kind": "agent_investigate",
        "investigate_run_id": run,
        "investigate_topic": "Why so slow?",
    });
    assert_eq!(fields(&project, "HEAD", &first), expected);
    assert_eq!(fields(&project, "HEAD", &second), expected);
    assert_eq!(flags(&project, "HEAD"), [false, true]);
}

#[test]
fn a_mark_can_be_replaced_and_removed_but_the_flags_stay() {
    let project = Project::enabled();
    let mut agent = project.agent();
    commit(&project, &mut agent, "a");
    mark(&project, &agent, &["investigation", "--topic", "Why?"]);
    mark(&project, &agent, &["review"]);
    assert_eq!(fields(&project, "HEAD", &agent), json!({"kind": "agent_review"}));

    assert_eq!(mark(&project, &agent, &["none"])["mark"], Value::Null);
    commit(&project, &mut agent, "b");
    for (revision, flagged) in [("HEAD~", true), ("HEAD", false)] {
        assert_eq!(fields(&project, revision, &agent), json!({}));
        assert_eq!(flags(&project, revision), [flagged; 2]);
    }
}

#[test]
fn the_reading_commands_show_a_mark() {
    let project = Project::enabled();
    let mut agent = project.agent();
    commit(&project, &mut agent, "a");
    let id = agent.session_id();
    let args = ["sessions", "mark", &id[..8], "review", "--skill", "lint", "--prompt", "Be harsh."];
    assert_snapshot!(project.screen(&args), @"
    Marked session ########, in 1 checkpoint and in any later one.

      Kind        review
      Prompt      Be harsh.
      Skills      lint
    ");
    let details = "  Kind        review\n  Prompt      Be harsh.\n  Skills      lint\n";
    assert!(project.ok(&["show"]).contains(details));
    assert!(project.ok(&["show", id]).contains(details));
    assert!(project.ok(&["log"]).contains("(scripted-model), review, 1 prompt"));
    assert!(project.ok(&["sessions"]).contains("[review] Write a"));
    let listed = json!({"kind": "review", "skills": ["lint"], "prompt": "Be harsh."});
    assert_eq!(project.json(&["sessions"])[0]["mark"], listed);

    let args = ["sessions", "mark", id, "investigation", "--run", "0123456789AB"];
    assert_snapshot!(project.screen(&args), @"
    Marked session ########, in 1 checkpoint and in any later one.

      Kind        investigation
      Run         ############
    ");
}

#[test]
fn mistakes_are_refused() {
    let project = Project::enabled();
    let agent = project.agent();
    let refusal = |args: &[&str]| project.screen(&[&["sessions", "mark"], args].concat());
    assert!(refusal(&["nobody", "review"]).contains("There is no session `nobody`."));
    for args in [&["review", "--topic", "Why?"][..], &["investigation", "--run", "12"], &[]] {
        assert!(refusal(&[&[agent.session_id()], args].concat()).contains("[exit 2]"));
    }
    assert!(!project.state("marks").exists());
}

#[test]
fn a_marks_text_is_redacted_and_is_forgotten_with_its_session() {
    let (project, token) = (Project::enabled(), fake_token());
    let mut agent = project.agent();
    commit(&project, &mut agent, "a");
    let prompt = format!("Check the zeppelin with {token}");
    mark(&project, &agent, &["review", "--skill", &token, "--prompt", &prompt]);
    commit(&project, &mut agent, "b");
    let kept = || {
        let notes = files_below(&project.state("marks")).into_iter();
        project.everything_kept() + &notes.flat_map(fs::read_to_string).collect::<String>()
    };
    assert!(kept().contains("zeppelin") && !kept().contains(&token));

    project.ok(&["sessions", "forget", agent.session_id(), "--yes"]);
    let again =
        project.screen(&["sessions", "mark", agent.session_id(), "review", "--prompt", &prompt]);
    assert!(again.contains("was forgotten"), "{again}");
    assert!(!kept().contains("zeppelin"));
}
