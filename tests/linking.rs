//! Which commits are linked to which sessions.

use std::fs;
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::harness::{Project, write_in_a_turn};

const NOBODY: [&str; 0] = [];
const CODE: &str = "fn parse_the_settings() {\n    read_each_line();\n}\n";

#[test]
fn the_users_commit_of_an_agents_work_is_linked_and_no_other() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "code", CODE);

    project.write("mine", "Unrelated.\n");
    project.git(&["add", "mine"]);
    project.git(&["commit", "-m", "Unrelated"]);
    assert_eq!(project.git(&["log", "-1", "--format=%B"]), "Unrelated");
    assert_eq!(project.linked("HEAD"), NOBODY);

    project.commit_all("The agent's work");
    assert_eq!(project.linked("HEAD"), [agent.session_id()]);
    assert_eq!(project.slots("HEAD")[0]["files_touched"], json!(["code"]));

    project.write("code", format!("{CODE}fn mine() {{\n    read_each_line();\n}}\n"));
    project.commit_all("Later, by hand");
    assert_eq!(project.linked("HEAD"), NOBODY);
}

#[test]
fn work_that_was_discarded_and_written_anew_is_not_linked() {
    let project = Project::enabled();
    write_in_a_turn(&mut project.agent(), "README", "The agent's wording.\n");
    project.write("README", "My own wording.\n");
    project.commit_all("Mine");
    assert_eq!(project.linked("HEAD"), NOBODY);
}

#[test]
fn work_is_recognised_after_the_session_has_ended() {
    let ways = [
        ("tweaked", "echo '// A remark.' >>code; git add code; git commit -m x"),
        ("renamed", "mv code moved; git add -A; git commit -m x"),
        (
            "stashed",
            "git stash -u; git commit --allow-empty -m between; git stash pop; git add -A; git commit -m x",
        ),
        ("converted", "sed -i.old 's/^ */\t/' code; git add code; git commit -m x"),
        ("by path", "git add -N code; git commit -m x code"),
        ("with -a", "git add -N code; git commit -am x"),
        ("in a subfolder", "git add -N code; mkdir sub; cd sub; git commit -am x"),
    ];
    for (way, script) in ways {
        let project = Project::enabled();
        let mut agent = project.agent();
        write_in_a_turn(&mut agent, "code", CODE);
        agent.exit().unwrap();
        project.shell(script);
        assert_eq!(project.linked("HEAD"), [agent.session_id()], "{way}");
    }
}

#[test]
fn deletions_and_binary_files_are_linked() {
    for command in ["rm README", r"printf 'a\0b' >blob", "chmod +x README"] {
        let project = Project::enabled();
        let mut agent = project.agent();
        agent.prompt("Change something").unwrap();
        agent.shell(command).unwrap();
        agent.finish("Done.").unwrap();
        project.commit_all("Changed");
        assert_eq!(project.linked("HEAD"), [agent.session_id()], "{command}");
    }
}

#[test]
fn each_part_of_partly_staged_work_is_linked_and_its_tokens_count_once() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "README", "The first new line.\nA project.\nThe last new line.\n");
    let whole = project.read("README");
    project.write("README", "The first new line.\nA project.\n");
    project.git(&["add", "README"]);
    project.write("README", whole);
    project.git(&["commit", "-m", "One half"]);
    project.ok(&["status"]);
    project.commit_all("The other half");

    let [first, second] = ["HEAD~", "HEAD"].map(|commit| project.slots(commit).remove(0));
    assert_eq!(
        (&first["prompts"], &second["prompts"]),
        (&json!(["Write README"]), &json!(["Write README"]))
    );
    assert_eq!(first["token_usage"]["api_call_count"], 2);
    assert_eq!(second["token_usage"]["api_call_count"].as_u64().unwrap_or(0), 0);
    assert!(project.ok(&["show"]).contains("Edited README"));
}

#[test]
fn sessions_share_a_checkpoint_and_one_that_only_talked_is_left_out() {
    let project = Project::enabled();
    let [mut one, mut two, mut talker] = [(); 3].map(|()| project.agent());
    write_in_a_turn(&mut one, "a", "The first session's file.\n");
    write_in_a_turn(&mut two, "b", "The second session's file.\n");
    talker.prompt("What is this?").unwrap();
    talker.finish("A project.").unwrap();
    project.commit_all("Both");

    let mut authors = [one.session_id(), two.session_id()];
    authors.sort_unstable();
    assert_eq!(project.linked("HEAD"), authors);
    assert_eq!(project.trailers().len(), 1);
    let root = &project.json(&["show"])["checkpoints"][0];
    assert_eq!(
        (&root["files_touched"], &root["token_usage"]["api_call_count"]),
        (&json!(["a", "b"]), &json!(4))
    );
}

#[test]
fn the_agents_commit_is_linked_even_if_the_work_is_the_users() {
    let project = Project::enabled();
    project.write("README", "Edited by hand.\n");
    let mut agent = project.agent();
    agent.prompt("Commit this for me").unwrap();
    agent.shell("git commit -am 'By the agent'").unwrap();
    agent.finish("Committed.").unwrap();
    assert_eq!(project.linked("HEAD"), [agent.session_id()]);
    assert_eq!(project.slots("HEAD")[0]["files_touched"], json!([]));
}

#[test]
fn what_the_agent_only_pulled_or_replayed_is_not_linked() {
    let project = Project::enabled();
    project.shell("git switch -c side; echo 'From a colleague.' >theirs; git add theirs; git commit -m Theirs");
    project.shell("echo 'And more.' >more; git add more; git commit -m More; git switch main");
    let mut agent = project.agent();
    agent.prompt("Catch up").unwrap();
    assert!(
        agent
            .shell("git merge --ff-only side~ && git cherry-pick -x side")
            .unwrap()
            .status
            .success()
    );
    agent.finish("Done.").unwrap();
    assert_eq!((project.linked("HEAD"), project.linked("HEAD~")), (vec![], vec![]));
    project.write("theirs", "From a colleague.\nAnd from me.\n");
    project.commit_all("Mine");
    assert_eq!(project.json(&["checkpoints"]), json!([]));
}

#[test]
fn the_agents_merge_commit_is_linked() {
    let project = Project::enabled();
    project.shell("git switch -c side; echo theirs >theirs; git add theirs; git commit -m Theirs; git switch main");
    let mut agent = project.agent();
    agent.prompt("Merge").unwrap();
    assert!(agent.shell("git merge --no-ff --no-edit side").unwrap().status.success());
    agent.finish("Merged.").unwrap();
    assert_eq!(project.linked("HEAD"), [agent.session_id()]);
    assert_eq!(project.trailers().len(), 1);
}

#[test]
fn after_an_interrupted_turn_only_the_agents_files_are_linked() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("Start something").unwrap();
    agent.write("code", CODE).unwrap();
    // A change counts as the user's from two seconds after the agent's last record.
    thread::sleep(Duration::from_millis(2100));
    project.shell("echo 'Written after Esc.' >mine; git add mine; git commit -m Mine");
    assert_eq!(project.linked("HEAD"), NOBODY);
    project.shell("echo '// Finished by hand.' >>code; git add code; git commit -m Code");
    assert_eq!(project.json(&["undo", "--dry-run"])["deleted"], json!([]));
    assert_eq!(project.slots("HEAD")[0]["prompts"], json!(["Start something"]));
}

#[test]
fn a_background_subagents_work_is_linked() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("Do it in the background").unwrap();
    agent.finish("Started.").unwrap();
    agent.subagent("Write the code", |sub| sub.write("code", CODE)).unwrap();
    project.commit_all("From the background");
    assert_eq!(project.linked("HEAD"), [agent.session_id()]);
}

#[test]
fn a_failed_commit_leaves_no_checkpoint_and_its_message_can_be_used_again() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "code", CODE);
    project.git(&["add", "code"]);
    assert_ne!(
        project.try_git(&["-c", "gpg.program=false", "commit", "-S", "-m", "Signed"]).code,
        Some(0)
    );
    assert_eq!(project.json(&["checkpoints"]), json!([]));

    project.git(&["commit", "--file", ".git/COMMIT_EDITMSG"]);
    assert_eq!(project.trailers().len(), 1);
    assert_eq!(project.linked("HEAD"), [agent.session_id()]);
}

#[test]
fn a_commit_that_no_hook_announced_still_gets_its_checkpoint() {
    let project = Project::enabled();
    fs::remove_file(project.path(".git/hooks/post-commit")).unwrap();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "code", CODE);
    project.commit_all("Unannounced");
    project.git(&["-c", "core.hooksPath=/dev/null", "commit", "--allow-empty", "-m", "Unseen"]);
    assert_eq!(project.linked("HEAD~"), [agent.session_id()]);
}

#[test]
fn a_commit_is_linked_without_a_trailer() {
    let project = Project::plain();
    project.ok(&["enable", "--no-trailer"]);
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "code", CODE);
    let commit = project.commit_all("Plain");
    assert_eq!(project.git(&["log", "-1", "--format=%B"]), "Plain");
    assert_eq!(project.linked("HEAD"), [agent.session_id()]);
    assert_eq!(
        project.json(&["show"])["checkpoints"][0]["linked_commits"],
        json!([{"sha": commit}])
    );
}

#[test]
fn a_link_survives_an_amend_and_a_rebase() {
    let project = Project::enabled();
    project.git(&["switch", "--create", "topic"]);
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "code", CODE);
    project.commit_all("Work");
    let trailers = project.trailers();
    project
        .shell("git commit --amend --no-edit; git switch main; git commit --allow-empty -m Moved");
    project.shell("git switch topic; git rebase main");
    assert_eq!(project.trailers(), trailers);
    assert_eq!(project.linked("HEAD"), [agent.session_id()]);
}

#[test]
fn where_turns_overlap_the_edit_calls_decide() {
    let project = Project::enabled();
    let [mut slow, mut quick] = [(); 2].map(|()| project.agent());
    slow.prompt("Take your time").unwrap();
    write_in_a_turn(&mut quick, "quick", "The quick session's file.\n");
    quick.exit().unwrap();
    slow.write("slow", "The slow session's file.\n").unwrap();
    slow.finish("Done.").unwrap();

    project.shell("git add quick; git commit -m Quick");
    assert_eq!(project.linked("HEAD"), [quick.session_id()]);
    assert_eq!(project.json(&["undo", "--yes"])["deleted"], json!(["slow"]));
}

#[test]
fn a_colleagues_commit_does_not_take_the_place_of_an_aborted_one() {
    let project = Project::enabled();
    project.shell("git switch -c side; echo theirs >theirs; git add theirs; git commit -m Theirs; git switch main");
    write_in_a_turn(&mut project.agent(), "code", CODE);
    project.shell("git add code; ! GIT_EDITOR=true git commit; git merge --ff-only side");
    assert_eq!(project.linked("HEAD"), NOBODY);
}

#[test]
fn a_subagent_that_outlasts_its_turn_and_the_next_prompt_is_linked_and_undone() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("Do it in the background").unwrap();
    agent
        .hook("Stop", json!({"background_tasks": [{"type": "subagent", "status": "running"}]}))
        .unwrap();
    project.write("code", CODE);
    assert_eq!(project.json(&["undo", "--dry-run"])["deleted"], json!(["code"]));
    agent.prompt("Meanwhile, a question").unwrap();
    agent.finish("An answer.").unwrap();
    project.commit_all("From the background");
    assert_eq!(project.slots("HEAD")[0]["prompts"][0], "Do it in the background");
}

#[test]
fn a_killed_turn_owns_what_its_command_or_subagent_did_late() {
    let late = || thread::sleep(Duration::from_millis(2100));
    for by_subagent in [false, true] {
        let project = Project::enabled();
        let mut agent = project.agent();
        agent.prompt("Take long").unwrap();
        if by_subagent {
            let killed = agent.subagent("Slowly", |sub| {
                late();
                sub.write("README", "Wrecked.\n").and(Err(std::io::ErrorKind::Interrupted.into()))
            });
            killed.unwrap_err();
        } else {
            agent
                .hook("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": "slow"}}))
                .unwrap();
            late();
            project.write("README", "Wrecked.\n");
        }
        agent.exit().unwrap();
        assert_eq!(project.json(&["undo", "--dry-run"])["written"], json!(["README"]));
        project.commit_all("Wrecked");
        assert_eq!(project.linked("HEAD"), [agent.session_id()]);
    }
}

#[test]
fn a_commit_is_linked_if_recording_is_turned_off_before_its_last_hook() {
    for scope in [&[][..], &["--global"]] {
        let project = Project::plain();
        project.ok(&[&["enable"], scope].concat());
        let mut agent = project.agent();
        write_in_a_turn(&mut agent, "code", CODE);
        project.shell("rm -f .git/hooks/post-commit; git add code; git commit -m Code");
        project.ok(&[&["disable"], scope].concat());
        assert_eq!(project.linked("HEAD"), [agent.session_id()], "{scope:?}");
    }
}
