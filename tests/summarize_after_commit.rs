//! The summaries that the worker writes.

use std::fs;
use std::time::Duration;

use backtrail_fs::{Lock, list_dir};
use backtrail_player::Player;
use backtrail_testkit::run;
use serde_json::Value;

use crate::harness::{Project, strings, wait_until, write_in_a_turn};
use crate::summarize::{ANSWER, commit_with_another_agent, left, summary, use_model};

fn summarizing_with(script: &str) -> Project {
    let project = Project::enabled();
    use_model(&project, &format!("echo run >>~/runs; {script}"));
    project.ok(&["config", "set", "summarize.after_commit", "true"]);
    project
}

fn commit(project: &Project, agent: &mut Player, path: &str) {
    write_in_a_turn(agent, path, "Text.\n");
    project.commit_all(path);
}

/// Returns once no worker has anything left to ask a model.
fn settle(project: &Project) {
    project.ok(&["status"]);
    project.ok(&["hook", "worker"]);
    let is_new = |path| fs::read_to_string(path).is_ok_and(|due| due.contains(r#""failures":0"#));
    wait_until(|| !list_dir(&project.state("summaries")).unwrap().into_iter().any(is_new));
    Lock::acquire(&project.state("summaries.lock"), Duration::from_secs(60)).unwrap();
}

fn runs(project: &Project) -> usize {
    left(project, "runs").lines().count()
}

fn problems(project: &Project) -> Vec<String> {
    strings(&project.json(&["status"])["problems"], "message")
}

#[test]
fn no_model_is_asked_by_default() {
    let project = summarizing_with(ANSWER);
    project.ok(&["config", "unset", "summarize.after_commit"]);
    commit(&project, &mut project.agent(), "a");
    settle(&project);
    assert_eq!((runs(&project), summary(&project, "HEAD")), (0, Value::Null));
}

#[test]
fn recording_and_reading_go_on_while_the_model_runs() {
    let project = summarizing_with(&format!("until test -e ~/go; do sleep 0.05; done; {ANSWER}"));
    let mut agent = project.agent();
    commit(&project, &mut agent, "a");
    wait_until(|| runs(&project) == 1);
    commit(&project, &mut agent, "b");
    assert_eq!(project.run(&["log"]).success().stderr, "");
    assert_eq!(project.slots("HEAD")[0]["prompts"][0], "Write b");

    project.shell("touch ~/go");
    settle(&project);
    assert_eq!(runs(&project), 2);
    assert_eq!(["HEAD~", "HEAD"].map(|it| summary(&project, it)["intent"].clone()), ["Add a."; 2]);
}

#[test]
fn a_reading_command_leaves_the_model_to_a_worker_that_stands_by() {
    let project =
        summarizing_with(&format!("echo \"asked by ${{ASKER-a worker}}\" >>~/askers; {ANSWER}"));
    let mut agent = project.agent();
    let reader = project.without_workers();
    commit(&project, &mut agent, "a");
    drop(reader);
    wait_until(|| {
        run(project.command(&["show"]).env("ASKER", "a reader")).stdout.contains("Add a.")
    });
    assert_eq!(left(&project, "askers"), "asked by a worker\n");
}

#[test]
fn a_commit_in_mid_turn_is_summarized_when_the_turn_is_over() {
    let project = summarizing_with(ANSWER);
    let mut agent = project.agent();
    agent.prompt("Write and commit").unwrap();
    agent.shell("echo a >a; git add a; git commit -m a").unwrap();
    settle(&project);
    assert_eq!(runs(&project), 0);

    agent.finish("The last reply.").unwrap();
    settle(&project);
    assert!(left(&project, "prompt").contains("The last reply."));
    write_in_a_turn(&mut agent, "b", "B.\n");
    agent.exit().unwrap();
    settle(&project);
    assert_eq!((runs(&project), &summary(&project, "HEAD")["intent"]), (1, &"Add a.".into()));
}

#[test]
fn a_summary_survives_the_later_backfills() {
    let project = Project::enabled();
    use_model(&project, ANSWER);
    let mut agent = project.agent();
    agent.prompt("Write and commit").unwrap();
    agent.shell("echo a >a; git add a; git commit -m a").unwrap();
    project.ok(&["summarize"]);
    agent.finish("The last reply.").unwrap();
    project.git(&["commit", "--amend", "--no-edit", "--date=now"]);
    assert!(project.stored("0/full.jsonl").contains("The last reply."));
    assert_eq!(summary(&project, "HEAD")["intent"], "Add a.");
}

#[test]
fn a_failure_is_a_problem_and_is_tried_again_with_two_more_commits() {
    let project = summarizing_with(&format!(
        "if grep -q 'Write a' ~/prompt; then cat ~/prompt; exit 1; fi; {ANSWER}"
    ));
    let mut agent = project.agent();
    let mut states = Vec::new();
    for path in ["a", "b", "c", "d"] {
        commit(&project, &mut agent, path);
        settle(&project);
        let [problem] = &problems(&project)[..] else { panic!("{:?}", problems(&project)) };
        states.push((runs(&project), problem.split_once(", and ").unwrap().1.to_owned()));
    }
    let again = "will be tried again after the next commit: `sh` failed (exit status: 1).";
    let over = "was given up: `sh` failed (exit status: 1).";
    let expected = [(1, again), (3, again), (5, over), (6, over)];
    assert_eq!(states, expected.map(|(runs, end)| (runs, end.to_owned())));
    assert_eq!(summary(&project, "HEAD~3"), Value::Null);

    use_model(&project, ANSWER);
    project.ok(&["summarize", "HEAD~3"]);
    assert_eq!(problems(&project), [""; 0]);
}

#[test]
fn an_agent_that_cannot_be_asked_is_one_problem() {
    let project = Project::enabled();
    project.ok(&["config", "set", "summarize.after_commit", "true"]);
    for _ in 0..2 {
        commit_with_another_agent(&project);
        settle(&project);
    }
    assert_eq!(project.problem_codes(), ["summary-failed"]);
    assert!(problems(&project)[0].contains("`summarize.command` is not set"));
}

#[test]
fn a_session_that_is_forgotten_meanwhile_gets_no_summary() {
    let project = summarizing_with(&format!("until test -e ~/go; do sleep 0.05; done; {ANSWER}"));
    let mut agent = project.agent();
    commit(&project, &mut agent, "a");
    wait_until(|| runs(&project) == 1);
    project.ok(&["sessions", "forget", agent.session_id(), "--yes"]);
    project.shell("touch ~/go");
    settle(&project);
    assert!(!project.everything_kept().contains("Add a."));
    assert_eq!(problems(&project), [""; 0]);
}
