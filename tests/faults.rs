//! Whatever goes wrong, the agent and the commit go on, and the user is told.

use std::fs;

use backtrail_testkit::{run, run_with_input};
use serde_json::{Value, json};

use crate::harness::{BACKTRAIL, Project, fake_token, strings, write_in_a_turn};

#[test]
fn a_bad_payload_is_a_problem_until_it_is_cleared() {
    let project = Project::enabled();
    let mut agent = project.agent();
    let secret = fake_token();
    let payloads = [
        String::new(),
        format!("not JSON: {secret}"),
        json!({"hook_event_name": "Stop"}).to_string(),
        json!({"hook_event_name": "Stop", "session_id": format!("../{secret}")}).to_string(),
        "[".repeat(100_000),
    ];
    for payload in payloads {
        let printed = agent.send("Stop", payload.as_bytes()).unwrap();
        assert!(!printed.contains(&secret) && !project.everything_kept().contains(&secret));
        assert_eq!(project.problem_codes(), ["bad-payload"]);
    }

    let greeting: Value = serde_json::from_str(&agent.start().unwrap()).unwrap();
    assert_eq!(greeting.as_object().unwrap().keys().collect::<Vec<_>>(), ["systemMessage"]);
    assert_eq!(project.run(&["doctor"]).code, Some(1));
    project.ok(&["doctor", "--fix"]);
    assert_eq!(agent.start().unwrap(), "");
}

#[test]
fn a_hook_exits_zero_however_it_is_called() {
    let project = Project::enabled();
    let calls: [&[&str]; 6] = [
        &[],
        &["--nonsense"],
        &["no-such-agent"],
        &["git"],
        &["git", "commit-msg"],
        &["git", "prepare-commit-msg", "absent"],
    ];
    for dir in [project.root(), project.sandbox().root()] {
        for args in calls {
            let output = run(project.sandbox().command(dir, BACKTRAIL).arg("hook").args(args));
            assert_eq!((output.code, &*output.stdout), (Some(0), ""), "{args:?}");
        }
    }
    let mut without_git = project.command(&["hook", "claude-code"]);
    let payload = json!({"hook_event_name": "Stop", "session_id": "s1"}).to_string();
    let output = run_with_input(without_git.env("PATH", "/nowhere"), payload.as_bytes()).success();
    assert!(
        output.stdout.contains("systemMessage") && output.stdout.contains("git is not installed")
    );
}

#[test]
fn a_missing_program_blocks_nothing_and_is_reported() {
    let project = Project::plain();
    let copy = project.sandbox().path("moved away");
    project.shell(&format!("cp '{BACKTRAIL}' '{0}'; '{0}' enable; rm '{0}'", copy.display()));

    write_in_a_turn(&mut project.agent(), "a", "A.\n");
    project.git(&["add", "a"]);
    assert_eq!(project.try_git(&["commit", "--quiet", "-m", "Work"]).to_string(), "");
    assert_eq!(project.problem_codes(), ["hook-missed", "agent-hooks", "git-hooks"]);

    project.ok(&["doctor", "--fix"]);
    write_in_a_turn(&mut project.agent(), "b", "B.\n");
    project.commit_all("Recorded again");
    assert_eq!(project.linked("HEAD").len(), 1);
}

#[test]
fn a_disk_that_takes_no_byte_blocks_nothing_and_is_reported() {
    let project = Project::enabled();
    write_in_a_turn(&mut project.agent(), "a", "A.\n");
    project.git(&["add", "a"]);
    project.write("message", "Keep me\n");
    let payload =
        json!({"hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": "Go"});
    let limited = |hook: &str| {
        project.shell(&format!(
            "trap '' XFSZ; ulimit -f 0; echo '{payload}' | '{BACKTRAIL}' hook {hook}"
        ))
    };

    assert!(limited("claude-code").stdout.contains("systemMessage"));
    assert!(limited("git prepare-commit-msg message message").stderr.contains("Backtrail"));
    assert_eq!(project.read("message"), "Keep me\n");
    let problems = project.json(&["status"])["problems"].take();
    assert_eq!(strings(&problems, "code"), ["hook-failed"]);
    assert!(problems[0]["message"].as_str().unwrap().contains("The disk may be full"));
}

#[test]
fn a_failing_session_holds_up_no_other() {
    let project = Project::enabled();
    let [mut stuck, mut fine] = [(); 2].map(|()| project.agent());
    let workers = project.without_workers();
    write_in_a_turn(&mut stuck, "a", "A.\n");
    let aside = stuck.transcript_path().with_extension("aside");
    fs::rename(stuck.transcript_path(), &aside).unwrap();
    fs::create_dir(stuck.transcript_path()).unwrap();
    write_in_a_turn(&mut fine, "b", "B.\n");
    drop(workers);

    assert_eq!(strings(&project.json(&["sessions"]), "session_id"), [fine.session_id()]);
    assert_eq!(project.problem_codes(), ["job-failed"]);
    fs::remove_dir(stuck.transcript_path()).unwrap();
    fs::rename(aside, stuck.transcript_path()).unwrap();
    assert_eq!(project.json(&["sessions"]).as_array().unwrap().len(), 2);
    assert_eq!(project.problem_codes(), [""; 0]);
}

#[test]
fn doing_every_job_twice_changes_nothing() {
    let project = Project::enabled();
    let workers = project.without_workers();
    let mut agent = project.agent();
    agent.prompt("Commit").unwrap();
    agent.shell("echo a >a; git add a; git commit -m a").unwrap();
    agent.finish("Done.").unwrap();
    write_in_a_turn(&mut agent, "b", "The second file.\n");
    project.commit_all("b");
    // A worker that dies between doing a job and removing it does that job again, at once.
    project
        .shell("cd .git/backtrail/queue; for job in *.json; do cp $job ${job%.json}x.json; done");
    drop(workers);

    let counts = ["HEAD~", "HEAD"]
        .map(|commit| project.slots(commit)[0]["token_usage"]["api_call_count"].clone());
    assert_eq!(counts, [2, 2]);
    assert_eq!(project.slots("HEAD")[0]["session_metrics"]["turn_count"], 2);
    assert_eq!(project.problem_codes(), [""; 0]);
}

#[test]
fn damaged_state_is_reported_and_recording_goes_on() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "A.\n");
    project.ok(&["status"]);
    project.write(".git/backtrail/queue/0-damaged.json", "{\"format\":1,\"jo");
    project.shell(
        "cd .git/backtrail; for file in live/* sessions/* ledger.json; do echo '{' >$file; done",
    );

    write_in_a_turn(&mut agent, "b", "The second file.\n");
    project.commit_all("Work");
    assert_eq!(project.linked("HEAD"), [agent.session_id()]);
    assert!(project.problem_codes().iter().all(|code| code == "state-damaged"));
    assert!(!project.problem_codes().is_empty());
    project.ok(&["doctor", "--fix"]);
}

#[test]
fn a_work_tree_over_the_limit_turns_steps_off_loudly_and_keeps_the_conversation() {
    let project = Project::enabled();
    project.ok(&["config", "set", "steps.max_work_tree_size", "4"]);
    let mut agent = project.agent();
    agent.prompt("Commit").unwrap();
    agent.shell("echo a >a; git add a; git commit -m a").unwrap();
    agent.finish("Done.").unwrap();
    assert_eq!(project.problem_codes(), ["steps-off"]);
    assert_eq!(project.linked("HEAD"), [agent.session_id()]);
}

#[test]
fn a_failing_git_hook_tells_the_user_and_never_the_model() {
    let project = Project::enabled();
    project.shell("rmdir .git/backtrail/queue; touch .git/backtrail/queue");
    let mut agent = project.agent();
    agent.prompt("Commit").unwrap();
    let output = agent.shell("git commit --quiet --allow-empty -m 'By the agent'").unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
    assert!(project.problem_codes().contains(&"hook-failed".into()));
    assert_eq!(strings(&project.json(&["steps"]), "kind"), ["prompt"]);
}

#[test]
fn lost_stores_hold_up_no_later_checkpoint() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("Commit").unwrap();
    agent.shell("echo a >a; git add a; git commit -m a").unwrap();
    project.ok(&["status"]);
    let workers = project.without_workers();
    fs::rename(project.state("checkpoints.git"), project.sandbox().path("lost")).unwrap();
    drop(workers);
    agent.finish("Done.").unwrap();
    write_in_a_turn(&mut agent, "b", "The second file.\n");
    agent.exit().unwrap();
    project.ok(&["status"]);
    project.shell("rm .git/backtrail/sessions/*");
    project.commit_all("b");

    assert!(project.ok(&["show"]).contains("> Write b"));
    assert_eq!(project.problem_codes(), ["job-dropped"]);
}

#[test]
fn damage_to_what_protects_privacy_stops_the_capture_and_nothing_else() {
    for name in ["pauses.json", "known-values.json"] {
        let project = Project::enabled();
        fs::write(project.state(name), "{").unwrap();
        let mut agent = project.agent();
        write_in_a_turn(&mut agent, "a", "The agent's file.\n");
        project.commit_all("Work");
        assert!(!project.everything_kept().contains("Write a"), "{name}");
        assert!(project.problem_codes().contains(&"job-failed".into()));
        assert_eq!(strings(&project.json(&["steps"]), "kind"), ["turn", "prompt"]);

        fs::remove_file(project.state(name)).unwrap();
        assert_eq!(project.linked("HEAD"), [agent.session_id()], "{name}");
    }
}

#[test]
fn a_checkpoint_with_no_transcript_is_a_problem() {
    for in_mid_turn in [false, true] {
        let project = Project::enabled();
        let agent = project.agent();
        agent.hook("UserPromptSubmit", json!({"prompt": "Leave no transcript"})).unwrap();
        project.write("a", "The agent's file.\n");
        if in_mid_turn {
            project.commit_all("Work");
        }
        agent.hook("Stop", json!({})).unwrap();
        project.commit_all("Work, or nothing more");
        assert_eq!(project.problem_codes(), ["no-transcript"]);
    }
}

#[test]
fn a_commit_with_its_work_tree_elsewhere_is_left_alone() {
    let project = Project::enabled();
    write_in_a_turn(&mut project.agent(), "a", "A.\n");
    project.shell("mkdir ../elsewhere; cd ../elsewhere; git --git-dir=../project/.git commit --allow-empty -m x");
    assert_eq!(project.problem_codes(), [""; 0]);
}
