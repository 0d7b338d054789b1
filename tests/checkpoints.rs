//! What a checkpoint holds.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Project, write_in_a_turn};

fn calls(slot: &Value) -> u64 {
    slot["token_usage"]["api_call_count"].as_u64().unwrap_or(0)
}

#[test]
fn a_commit_in_mid_turn_is_written_at_once_and_completed_later() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("Write and commit").unwrap();
    agent.write("a", "A.\n").unwrap();
    agent.shell("git add a; git commit -m a").unwrap();
    assert_eq!(project.slots("HEAD")[0]["prompts"], json!(["Write and commit"]));

    agent.finish("The last reply.").unwrap();
    let slot = &project.slots("HEAD")[0];
    assert!(project.stored("0/full.jsonl").contains("The last reply."));
    assert_eq!((calls(slot), &slot["save_step_count"]), (3, &json!(1)));
    assert_eq!(
        (&slot["agent"], &slot["model"], &slot["branch"]),
        (&json!("Claude Code"), &json!("scripted-model"), &json!("main"))
    );
    let metrics = &slot["session_metrics"];
    assert_eq!(
        [&metrics["turn_count"], &metrics["context_tokens"], &metrics["context_window_size"]],
        [1, 100, 200_000]
    );
    assert!(metrics["duration_ms"].as_u64() > Some(0));
}

#[test]
fn the_checkpoints_of_a_session_count_each_token_once() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("Make two commits and leave something").unwrap();
    agent.shell("echo a >a; git add a; git commit -m a").unwrap();
    agent.shell("echo b >b; git add b; git commit -m b").unwrap();
    agent.write("c", "Left uncommitted.\n").unwrap();
    agent.finish("Done.").unwrap();
    write_in_a_turn(&mut agent, "d", "From the next turn.\n");
    project.commit_all("The rest");

    let slots = ["HEAD~2", "HEAD~", "HEAD"].map(|commit| project.slots(commit).remove(0));
    assert_eq!(slots.each_ref().map(calls), [1, 3, 2]);
    assert_eq!(project.json(&["sessions"])[0]["token_usage"]["api_call_count"], 6);
    assert_eq!(slots[0]["turn_id"], slots[1]["turn_id"]);
    assert_eq!(slots[1]["prompts"], json!(["Make two commits and leave something"]));
    assert_eq!(slots[2]["prompts"], json!(["Make two commits and leave something", "Write d"]));
    assert_eq!(slots[2]["checkpoint_transcript_start"], 8);
    assert!(project.ok(&["transcript", "HEAD~2", "--raw"]).contains("Done."));
}

#[test]
fn subagents_skills_and_spilled_output_are_stored() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("Use everything").unwrap();
    agent.tool("Skill", json!({"skill": "review"}), "Launching skill: review").unwrap();
    agent.subagent("Write a helper", |sub| sub.write("helper", "The subagent's file.\n")).unwrap();
    fs::write(agent.side_file("tool-results/big.txt").unwrap(), "Very long output.\n").unwrap();
    agent.finish("Done.").unwrap();
    project.commit_all("Everything");

    let checkpoint = &project.json(&["show"])["checkpoints"][0];
    let (slot, task) = (&checkpoint["sessions"][0], &checkpoint["tasks"][0]);
    assert_eq!(
        (calls(slot), &slot["token_usage"]["subagent_tokens"]["api_call_count"]),
        (3, &json!(2))
    );
    assert_eq!(slot["skill_events_version"], 1);
    let skill = &slot["skill_events"][0];
    assert_eq!(
        (&skill["skill"]["name"], &skill["event_type"]),
        (&json!("review"), &json!("tool_invocation"))
    );
    assert_eq!(
        (&task["task_description"], &task["files"]),
        (&json!("Write a helper"), &json!(["helper"]))
    );
    assert!(task["started_at"].is_string() && task["completed_at"].is_string());

    let [call, subagent] = ["tool_use_id", "agent_id"].map(|key| task[key].as_str().unwrap());
    assert!(
        project
            .stored(&format!("tasks/{call}/agent-{subagent}.jsonl"))
            .contains("The subagent's file.")
    );
    let spilled = format!("attachments/{}/tool-results/big.txt", agent.session_id());
    assert_eq!(project.stored(&spilled), "Very long output.");

    write_in_a_turn(&mut agent, "later", "A later file.\n");
    project.commit_all("Later");
    let later = &project.json(&["show"])["checkpoints"][0];
    assert_eq!(
        (&later["tasks"], &later["token_usage"]["subagent_tokens"]),
        (&json!([]), &Value::Null)
    );
}

#[test]
fn the_users_repository_gains_no_object_and_no_ref() {
    let project = Project::enabled();
    write_in_a_turn(&mut project.agent(), "a", "A.\n");
    project.commit_all("Work");
    assert_eq!(
        project.ok(&["doctor"]),
        "No problems. The hooks will run, and the stores are whole.\n"
    );
    assert_eq!(project.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
    assert_eq!(project.git(&["fsck", "--unreachable", "--no-reflogs"]), "");
    for store in ["steps.git", "checkpoints.git"] {
        project.git(&["--git-dir", &project.state(store).to_string_lossy(), "fsck", "--strict"]);
    }
}

#[test]
fn everything_works_with_sha256() {
    let sandbox = backtrail_testkit::Sandbox::new().with_var("GIT_DEFAULT_HASH", "sha256");
    let project = Project(sandbox.init_repo("home/project"));
    assert_eq!(project.commit_all("Start").len(), 64);
    project.ok(&["enable"]);
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "A.\n");
    project.commit_all("Work");
    assert_eq!(project.linked("HEAD"), [agent.session_id()]);
    assert_eq!(project.json(&["undo", "--yes"])["deleted"], json!(["a"]));
}

#[test]
fn commits_made_one_by_one_each_tell_their_own_turn() {
    let project = Project::enabled();
    let mut agent = project.agent();
    for name in ["a", "b", "c"] {
        agent.prompt(&format!("Think about {name}")).unwrap();
        agent.finish("I have a plan.").unwrap();
        write_in_a_turn(&mut agent, name, &format!("The file {name}.\n"));
    }
    agent.prompt("Begin something else").unwrap();
    for name in ["b", "a", "c"] {
        project.shell(&format!("git add {name}; git commit -m {name}"));
        assert_eq!(
            project.slots("HEAD")[0]["prompts"],
            json!([format!("Think about {name}"), format!("Write {name}")])
        );
        let story = project.ok(&["show"]);
        assert!(
            story.contains(&format!("Edited {name}")) && story.matches("Edited").count() == 1,
            "{story}"
        );
    }
    assert_eq!(
        ["HEAD~2", "HEAD~", "HEAD"].map(|commit| {
            project.slots(commit)[0]["token_usage"]["api_call_count"].as_u64().unwrap_or(0)
        }),
        [6, 0, 3]
    );
}

#[test]
fn many_commits_in_one_turn_are_each_written_three_times_and_tell_no_later_one() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("Commit often").unwrap();
    for number in 0..5 {
        agent.shell(&format!("git commit --allow-empty -m number-{number}")).unwrap();
    }
    agent.finish("Done.").unwrap();
    let story = project.ok(&["show", "HEAD~3"]);
    assert!(story.contains("-m number-1") && !story.contains("number-2"), "{story}");
    let store = "--git-dir=.git/backtrail/checkpoints.git";
    assert_eq!(project.git(&[store, "rev-list", "--count", "refs/backtrail/checkpoints/v1"]), "15");
}

#[test]
fn a_commit_after_a_refused_stop_or_an_unseen_prompt_is_completed_too() {
    for prompt_is_seen in [true, false] {
        let project = Project::enabled();
        let mut agent = project.agent();
        if !prompt_is_seen {
            project.ok(&["pause"]);
        }
        agent.prompt("Work").unwrap();
        agent.finish("Stopping early.").unwrap();
        project.ok(&["unpause"]);
        agent.shell("echo more >more; git add more; git commit -m More").unwrap();
        agent.finish("The real last reply.").unwrap();
        assert_eq!(project.slots("HEAD")[0]["files_touched"], json!(["more"]));
        assert!(project.ok(&["show"]).contains("The real last reply."));
    }
}

#[test]
fn a_rewrite_before_the_commits_leaves_each_its_conversation() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "The first file.\n");
    write_in_a_turn(&mut agent, "b", "The second file.\n");
    project.ok(&["sessions"]);
    fs::write(agent.transcript_path(), "{\"type\":\"system\",\"subtype\":\"compact_boundary\"}\n")
        .unwrap();
    agent.hook("PreCompact", json!({})).unwrap();
    write_in_a_turn(&mut agent, "c", "The third file.\n");
    for name in ["a", "c", "b"] {
        project.shell(&format!("git add {name}; git commit -m {name}"));
        assert_eq!(project.slots("HEAD")[0]["prompts"], json!([format!("Write {name}")]));
        assert!(project.ok(&["show"]).contains(&format!("I wrote {name}.")));
    }
    assert_eq!(
        ["HEAD~2", "HEAD~", "HEAD"].map(|commit| calls(&project.slots(commit)[0])),
        [2, 4, 0]
    );
}

#[test]
fn a_later_turns_subagent_and_another_work_trees_turn_wait_for_their_own_commit() {
    let project = Project::enabled();
    project.git(&["worktree", "add", "--quiet", "../linked"]);
    let linked = Project(project.sandbox().open_repo("home/linked"));
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "The first file.\n");
    agent.change_dir(linked.root());
    agent.prompt("Delegate b").unwrap();
    agent.subagent("Write b", |sub| sub.write("b", "The second file.\n")).unwrap();
    agent.finish("Done.").unwrap();
    project.commit_all("a");
    linked.commit_all("b");

    let [a, b] = [&project, &linked].map(|tree| tree.slots("HEAD").remove(0));
    assert_eq!(
        (&a["prompts"], &a["token_usage"]["subagent_tokens"]),
        (&json!(["Write a"]), &Value::Null)
    );
    assert_eq!(
        (&b["prompts"], &b["token_usage"]["subagent_tokens"]["api_call_count"]),
        (&json!(["Delegate b"]), &json!(2))
    );
}

#[test]
fn what_was_said_before_enable_is_kept_but_not_told() {
    let project = Project::plain();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "old", "An old job.\n");
    project.commit_all("Old");
    project.ok(&["enable"]);
    write_in_a_turn(&mut agent, "new", "A new job.\n");
    project.commit_all("New");
    assert!(!project.ok(&["show"]).contains("old"));
    assert!(project.ok(&["transcript"]).contains("> Write old"));
}
