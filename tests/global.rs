//! What is recorded under `enable --global`.

use std::fs;

use backtrail_player::Player;
use backtrail_testkit::Sandbox;
use insta::assert_snapshot;
use serde_json::json;

use crate::harness::{Project, strings, write_in_a_turn};

pub(crate) const USER_SETTINGS: &str = "../.claude/settings.json";

/// A folder of the same user's that is in no repository.
pub(crate) fn outside(project: &Project) -> Project {
    fs::create_dir_all(project.sandbox().path("home/outside")).unwrap();
    Project(project.sandbox().open_repo("home/outside"))
}

/// Another repository of the same user's.
pub(crate) fn neighbour(project: &Project) -> Project {
    let repo = project.sandbox().init_repo("home/other");
    repo.commit_all("Another start");
    Project(repo)
}

/// A repository that only the user's hooks cover.
pub(crate) fn covered() -> Project {
    let project = Project::plain();
    outside(&project).ok(&["enable", "--global"]);
    project
}

pub(crate) fn step_kinds(project: &Project) -> Vec<String> {
    strings(&project.json(&["steps"]), "kind").into_iter().rev().collect()
}

pub(crate) fn start(project: &Project) -> (Player, String) {
    let mut agent = Player::new(&project.sandbox().env(), project.root()).unwrap();
    let greeting = agent.start().unwrap();
    (agent, greeting)
}

#[test]
fn a_repository_that_was_never_enabled_is_recorded() {
    let project = Project::plain();
    assert_snapshot!(outside(&project).screen(&["enable", "--global"]), @"
    Recording in every repository.
      Claude Code  hooks in ~/.claude/settings.json
      git          no hooks, so commits get no trailer
    --- stderr ---
    No agent was detected, so the hooks are for Claude Code. Name another with `--agent`.
    Claude Code runs hooks only once you have told it to trust a folder. Answer yes when it asks; `claude -p` does not ask.
    Hint: Start a new session of the agent and work as usual. Then try `backtrail undo` or `backtrail show`.
    Hint: To leave a repository out, run `backtrail disable` in it.
    ");
    assert!(!project.state("").exists());

    let (mut agent, greeting) = start(&project);
    assert_eq!(greeting, "");
    write_in_a_turn(&mut agent, "README", "Wrecked.\n");
    assert_snapshot!(project.screen(&["status"]), @"
    Recording in ~/project.
      Claude Code  hooks in ~/.claude/settings.json, for every repository
      git          no hooks, so commits get no trailer
      Steps        the latest is ########, taken just now
      Checkpoints  0, not shared unless you run `backtrail push`
      Sessions     1, in ~/.backtrail.noindex
      Active       Claude Code session ########, idle, last heard just now
    ");
    let status = project.json(&["status"]);
    assert_eq!(
        [
            &status["enabled"],
            &status["global"],
            &status["scopes"],
            &status["agents"][0]["installed"]
        ],
        [&json!(true), &json!(true), &json!(["user"]), &json!(true)]
    );
    assert_eq!(strings(&project.json(&["sessions"]), "session_id"), [agent.session_id()]);
    project.ok(&["undo", "--yes"]);
    assert_eq!(project.read("README"), "A project.\n");
}

#[test]
fn outside_any_repository_hooks_do_and_say_nothing() {
    let project = covered();
    let outside = outside(&project);
    let kept = || outside.shell("find . ../.backtrail.noindex").stdout;
    let before = kept();
    let (mut agent, greeting) = start(&outside);
    let mut said = greeting + &agent.send("Stop", b"not JSON").unwrap();
    // A session belongs where it started.
    agent.change_dir(project.root());
    said += &agent.hook("UserPromptSubmit", json!({"prompt": "Hello"})).unwrap();
    assert_eq!((said, kept()), (String::new(), before));
    assert!(!project.state("").exists());

    assert_snapshot!(outside.screen(&["status"]), @"
    Recording in every repository. This folder is in none.
      Claude Code  hooks in ~/.claude/settings.json, for every repository
    ");
    let status = outside.json(&["status"]);
    assert_eq!([&status["enabled"], &status["global"]], [false, true]);
    assert_snapshot!(outside.screen(&["disable"]), @"
    --- stderr ---
    Error: This folder is in no repository.
    Hint: Run `backtrail disable --global` to stop recording in every repository.
    [exit 1]
    ");
}

#[test]
fn a_clone_with_both_kinds_of_hook_records_each_event_once() {
    let play = |project: &Project| {
        let mut agent = project.agent();
        agent.prompt("Count").unwrap();
        for _ in 0..3 {
            agent.shell("echo more >>a").unwrap();
        }
        agent.subagent("Help", |agent| agent.write("b", "B.\n")).unwrap();
        agent.finish("Done.").unwrap();
        write_in_a_turn(&mut agent, "c", "C.\n");
        agent.exit().unwrap();
        step_kinds(project)
    };
    let project = covered();
    project.ok(&["enable"]);
    assert_eq!(play(&project), play(&Project::enabled()));
    assert_snapshot!(project.screen(&["status"]), @"
    Recording in ~/project.
      Claude Code  hooks in .claude/settings.local.json
      Claude Code  hooks in ~/.claude/settings.json, for every repository
      git          hooks in .git/hooks
      Steps        the latest is ########, taken just now
      Checkpoints  0, not shared unless you run `backtrail push`
      Sessions     1, in ~/.backtrail.noindex
    ");
    project.ok(&["pause"]);
    assert_eq!(start(&project).1.matches("Recording is paused").count(), 1);
}

#[test]
fn either_kind_of_hook_is_enough() {
    for lost in [USER_SETTINGS, ".claude/settings.local.json"] {
        let project = covered();
        project.ok(&["enable"]);
        project.write(lost, "{}");
        write_in_a_turn(&mut project.agent(), "a", "A.\n");
        assert_eq!(step_kinds(&project), ["prompt", "turn"], "{lost}");
        assert_eq!(project.problem_codes(), ["agent-hooks"]);
        project.ok(&["doctor", "--fix"]);
    }
}

#[test]
fn a_disabled_clone_is_left_out_until_it_is_enabled() {
    let project = covered();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "A.\n");
    assert_snapshot!(project.screen(&["disable"]), @"
    Recording is off in this clone until you run `backtrail enable`. The data is kept:
      Steps        .git/backtrail/steps.git
      Checkpoints  .git/backtrail/checkpoints.git
      Sessions     ~/.backtrail.noindex/transcripts/########################################
    --- stderr ---
    Hint: Other repositories are still recorded. `backtrail disable --global` ends that.
    ");
    assert_eq!(project.ok(&["disable"]), "Recording was already off in this clone.\n");
    project.ok(&["disable", "--global"]);
    assert!(project.run(&["enable", "--global"]).success().stderr.contains("is left out"));
    project.ok(&["doctor", "--fix"]);
    write_in_a_turn(&mut agent, "unrecorded", "B.\n");
    assert_eq!(start(&project).1, "");
    assert!(!project.everything_kept().contains("unrecorded"));
    assert_snapshot!(project.screen(&["status"]), @"
    Not recording in ~/project.
      Global       on, but not here, since `backtrail disable` was run in this clone
      Steps        the latest is ########, taken just now
      Checkpoints  0, not shared unless you run `backtrail push`
      Sessions     1, in ~/.backtrail.noindex
    --- stderr ---
    Hint: Run `backtrail enable` to start.
    ");
    assert_eq!(project.run(&["pause"]).code, Some(1));

    let other = neighbour(&project);
    write_in_a_turn(&mut other.agent(), "a", "A.\n");
    assert_eq!(step_kinds(&other), ["prompt", "turn"]);

    project.ok(&["enable"]);
    write_in_a_turn(&mut agent, "c", "C.\n");
    assert_eq!(step_kinds(&project), ["prompt", "turn", "prompt", "turn"]);
    assert_eq!(project.json(&["status"])["scopes"], json!(["clone", "user"]));
}

#[test]
fn a_refused_enable_leaves_the_clone_covered() {
    let project = covered();
    project.write(".claude/settings.local.json", "{ not JSON");
    assert_eq!(project.run(&["enable"]).code, Some(1));
    assert_eq!(project.json(&["status"])["scopes"], json!(["user"]));
}

#[test]
fn disabling_ends_the_sessions_of_every_clone_but_those_with_their_own_hooks() {
    let project = covered();
    let other = neighbour(&project);
    other.ok(&["enable"]);
    let (mut agent, mut others) = (project.agent(), other.agent());
    agent.prompt("Said before").unwrap();
    others.prompt("Carry on").unwrap();
    outside(&project).ok(&["disable", "--global"]);
    agent.finish("Said afterwards").unwrap();

    let kept = project.everything_kept();
    assert!(kept.contains("Said before") && !kept.contains("Said afterwards"));
    let status = project.json(&["status"]);
    assert_eq!([&status["enabled"], &status["sessions"]], [&json!(false), &json!([])]);
    assert_eq!(other.json(&["status"])["sessions"][0]["in_turn"], true);
}

#[test]
fn a_pause_holds_in_its_own_clone() {
    let project = covered();
    project.ok(&["pause"]);
    let (mut agent, greeting) = start(&project);
    assert!(greeting.contains("Recording is paused"), "{greeting}");
    write_in_a_turn(&mut agent, "private", "A.\n");
    assert!(project.ok(&["status"]).starts_with("Paused"));
    assert!(neighbour(&project).ok(&["status"]).starts_with("Recording in"));
    project.ok(&["unpause"]);
    write_in_a_turn(&mut agent, "public", "B.\n");
    let kept = project.everything_kept();
    assert!(kept.contains("Write public") && !kept.contains("Write private"));
}

#[test]
fn a_repository_that_holds_the_home_is_left_out() {
    let sandbox = Sandbox::new();
    let store = sandbox.path("store");
    let home = Project(sandbox.with_var("BACKTRAIL_HOME", store).init_repo("home"));
    assert!(home.run(&["enable", "--global"]).success().stderr.contains("holds your home folder"));
    write_in_a_turn(&mut outside(&home).agent(), "a", "A.\n");
    assert!(!home.state("").exists());
    assert_eq!(home.json(&["status"])["enabled"], false);
}

#[test]
fn git_hooks_that_others_share_stay_idle() {
    let project = covered();
    project.shell("mkdir ../hooks; git config --global core.hooksPath \"$HOME/hooks\"");
    neighbour(&project).ok(&["enable", "--shared-hooks"]);
    write_in_a_turn(&mut project.agent(), "a", "A.\n");
    project.commit_all("Work");
    assert!(project.trailers().is_empty());
}
