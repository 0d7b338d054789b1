//! What `enable --global` installs, how it is repaired, and how `disable --global` takes it away.

use std::fs;

use backtrail_testkit::run;
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::global::{USER_SETTINGS, covered, neighbour, outside, start, step_kinds};
use crate::harness::{BACKTRAIL, Project, strings, write_in_a_turn};

const THEIRS: &str = "{ \"model\":   \"mine\",\r\n\"hooks\": {\"Stop\": [{\"hooks\": \
                      [{\"type\": \"command\", \"command\": \"echo stopped >>~/log\"}]}]} }";

/// Every name, mode, link and content in the home, but for recorded data and the agent's transcripts.
fn picture(project: &Project) -> String {
    let script = "find . \\( -name backtrail -o -name .backtrail.noindex -o -name projects \\) -prune \
                  -o -type f -exec cksum {} \\; -exec sh -c 'ls -l \"$0\" | cut -c-10' {} \\; \
                  -o -type l -exec readlink {} \\; -o -print | sort";
    project.sandbox().shell(&project.sandbox().home(), script).success().stdout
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
