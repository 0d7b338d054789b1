//! `enable --global` and `disable --global`.

use std::fs;

use backtrail_player::Player;
use backtrail_testkit::{Sandbox, run};
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::harness::{BACKTRAIL, Project, strings, write_in_a_turn};

const USER_SETTINGS: &str = "../.claude/settings.json";
const THEIRS: &str = "{ \"model\":   \"mine\",\r\n\"hooks\": {\"Stop\": [{\"hooks\": \
                      [{\"type\": \"command\", \"command\": \"echo stopped >>~/log\"}]}]} }";

/// A folder of the same user's that is in no repository.
fn outside(project: &Project) -> Project {
    fs::create_dir_all(project.sandbox().path("home/outside")).unwrap();
    Project(project.sandbox().open_repo("home/outside"))
}

/// Another repository of the same user's.
fn neighbour(project: &Project) -> Project {
    let repo = project.sandbox().init_repo("home/other");
    repo.commit_all("Another start");
    Project(repo)
}

/// A repository that only the user's hooks cover.
fn covered() -> Project {
    let project = Project::plain();
    outside(&project).ok(&["enable", "--global"]);
    project
}

/// Every name, mode, link and content in the home, but for recorded data and the agent's transcripts.
fn picture(project: &Project) -> String {
    let script = "find . \\( -name backtrail -o -name .backtrail.noindex -o -name projects \\) -prune \
                  -o -type f -exec cksum {} \\; -exec sh -c 'ls -l \"$0\" | cut -c-10' {} \\; \
                  -o -type l -exec readlink {} \\; -o -print | sort";
    project.sandbox().shell(&project.sandbox().home(), script).success().stdout
}

fn step_kinds(project: &Project) -> Vec<String> {
    strings(&project.json(&["steps"]), "kind").into_iter().rev().collect()
}

fn start(project: &Project) -> (Player, String) {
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
      Checkpoints  0, kept in this clone only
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
fn nothing_installs_anything_in_a_clone_that_only_the_users_hooks_cover() {
    let project = covered();
    let before = picture(&project);
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "A.\n");
    project.ok(&["undo", "--yes"]);
    for command in [&["status"][..], &["doctor"], &["doctor", "--fix"], &["pause"], &["unpause"]] {
        project.ok(command);
    }
    project.ok(&["enable", "--global"]);
    agent.exit().unwrap();
    assert_eq!(picture(&project), before);
}

#[test]
fn disabling_gives_every_starting_point_back_exactly() {
    for start in [
        "rm ../theirs",
        "mkdir .claude; mv ../theirs $F; chmod 640 $F",
        "mkdir .claude dotfiles; mv ../theirs dotfiles/claude.json; ln -s ../dotfiles/claude.json $F",
        "mkdir dotfiles; mv ../theirs dotfiles/settings.json; ln -s dotfiles .claude",
    ] {
        let project = Project::plain();
        project.write("../../theirs", THEIRS);
        project.shell(&format!("cd ..; F=.claude/settings.json; {start}"));
        let is_link = || project.path(USER_SETTINGS).is_symlink();
        let (before, was_link) = (picture(&project), is_link());
        project.ok(&["enable", "--global"]);
        project.ok(&["enable", "--global", "--agent", "claude-code"]);
        assert_eq!(project.read(USER_SETTINGS).matches("\"timeout\"").count(), 8, "{start}");
        assert_eq!(is_link(), was_link);
        project.ok(&["disable", "--global"]);
        assert_eq!(picture(&project), before, "{start}");
        assert!(!project.path("../.backtrail.noindex/global").exists());
        assert!(project.ok(&["disable", "--global"]).contains("was not enabled"));
    }
}

#[test]
fn the_users_hooks_still_run_and_later_edits_are_kept() {
    let project = Project::plain();
    project.write(USER_SETTINGS, THEIRS);
    project.ok(&["enable", "--global"]);
    write_in_a_turn(&mut project.agent(), "a", "A.\n");
    assert_eq!(project.read("../log"), "stopped\n");

    project.write(USER_SETTINGS, project.read(USER_SETTINGS).replace("mine", "newer"));
    assert_snapshot!(project.screen(&["disable", "--global"]), @"
    Recording in every repository is off, and the hooks are removed. The data is kept:
      Steps        .git/backtrail/steps.git in each clone
      Checkpoints  .git/backtrail/checkpoints.git in each clone
      Sessions     ~/.backtrail.noindex
    --- stderr ---
    Hint: A clone in which you ran `backtrail enable` is recorded until you run `backtrail disable` there.
    ");
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(parse(&project.read(USER_SETTINGS)), parse(&THEIRS.replace("mine", "newer")));
}

#[test]
fn each_of_the_agents_folders_gets_hooks_and_loses_them() {
    let project = Project::plain();
    project.write(USER_SETTINGS, THEIRS);
    let before = picture(&project);
    let with_folder = |folder: &str| {
        let sandbox = project.sandbox().clone();
        let folder = sandbox.home().join(folder);
        Project(sandbox.with_var("CLAUDE_CONFIG_DIR", folder).open_repo("home/project"))
    };
    let at_work = with_folder("work");
    at_work.ok(&["enable", "--global"]);
    assert_eq!(project.read(USER_SETTINGS), THEIRS);
    assert_eq!(project.problem_codes(), ["agent-hooks"]);
    project.ok(&["enable", "--global"]);
    // This is the usual folder under another name.
    with_folder("../home/.claude").ok(&["enable", "--global"]);
    write_in_a_turn(&mut at_work.agent(), "a", "A.\n");
    assert_eq!(step_kinds(&project), ["prompt", "turn"]);

    project.ok(&["disable", "--global"]);
    project.shell("rm -r a ../work/projects; rmdir ../work");
    assert_eq!(picture(&project), before);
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
      Checkpoints  0, kept in this clone only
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
      Checkpoints  0, kept in this clone only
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
fn lost_hooks_are_reported_and_only_doctor_puts_them_back() {
    let project = covered();
    write_in_a_turn(&mut project.agent(), "a", "A.\n");
    for place in [&project, &outside(&project)] {
        fs::remove_file(project.path(USER_SETTINGS)).unwrap();
        project.ok(&["rewind", "--yes", &strings(&project.json(&["steps"]), "id").pop().unwrap()]);
        assert_eq!(place.problem_codes(), ["agent-hooks"]);
        assert_eq!(place.json(&["status"])["agents"][0]["installed"], false);
        assert_eq!(place.run(&["doctor"]).code, Some(1));
        assert_eq!(place.run(&["doctor", "--fix"]).success().stderr, "Reinstalled the hooks.\n");
    }
    assert!(!project.path(".claude").exists() && !project.path(".git/hooks/post-commit").exists());

    project.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    assert_eq!(project.problem_codes(), ["agent-hooks"]);
    assert!(outside(&project).problem_codes().is_empty());
}

#[test]
fn a_missing_program_does_no_harm_and_is_reported_later() {
    let project = Project::plain();
    let copy = project.sandbox().path("backtrail");
    project.shell(&format!("cp '{BACKTRAIL}' '{}'", copy.display()));
    run(project.sandbox().command(project.root(), &copy).args(["enable", "--global"])).success();
    fs::remove_file(&copy).unwrap();
    let (mut agent, greeting) = start(&project);
    write_in_a_turn(&mut agent, "a", "A.\n");
    assert_eq!(greeting, "");
    assert_eq!(project.json(&["sessions"]), json!([]));
    for place in [&project, &outside(&project)] {
        assert_eq!(place.problem_codes(), ["hook-missed", "agent-hooks"]);
    }

    project.ok(&["enable", "--global"]);
    assert!(start(&project).1.contains("could not find the backtrail program"));
    project.ok(&["doctor", "--fix"]);
    assert_eq!(start(&neighbour(&project)).1, "");
}

#[test]
fn hooks_without_their_switch_say_so_once_and_can_be_removed() {
    let project = covered();
    project.shell("rm -r ../.backtrail.noindex");
    let (agent, greeting) = start(&project);
    assert!(greeting.contains("Backtrail is not recording"), "{greeting}");
    assert_eq!(agent.hook("UserPromptSubmit", json!({"prompt": "Hello"})).unwrap(), "");
    assert!(!project.state("").exists());
    project.ok(&["disable", "--global"]);
    assert!(!project.path(USER_SETTINGS).exists());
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

#[test]
fn what_is_refused_changes_nothing() {
    let project = Project::plain();
    project.write(USER_SETTINGS, "{ not JSON");
    let before = picture(&project);
    for flag in ["--no-trailer", "--shared-hooks"] {
        let output = project.run(&["enable", "--global", flag]);
        assert!(output.code == Some(2) && output.stderr.contains(flag), "{output}");
    }
    assert_snapshot!(project.screen(&["enable", "--global"]), @"
    --- stderr ---
    Error: $SANDBOX/home/.claude/settings.json is not valid JSON at line 1, column 3.
    Hint: Correct $SANDBOX/home/.claude/settings.json or move it away.
    [exit 1]
    ");
    let relative = run(project.command(&["enable", "--global"]).env("CLAUDE_CONFIG_DIR", "here"));
    assert!(relative.code == Some(1) && relative.stderr.contains("absolute path"), "{relative}");
    assert_eq!(picture(&project), before);
    assert_eq!(project.json(&["status"])["global"], false);
}
