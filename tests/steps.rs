//! Steps, and the commands that go back to them.

use std::fs;
use std::thread;
use std::time::Duration;

use backtrail_player::Player;
use backtrail_testkit::run;
use insta::assert_snapshot;
use serde_json::json;

use crate::harness::{Project, fake_token, strings, write_in_a_turn};

fn step_id(project: &Project, kind: &str) -> String {
    let steps = project.json(&["steps"]);
    let step = steps.as_array().unwrap().iter().find(|step| step["kind"] == kind).unwrap();
    step["id"].as_str().unwrap().to_owned()
}

fn shell_turn(project: &Project, prompt: &str, script: &str) {
    let mut agent = project.agent();
    agent.prompt(prompt).unwrap();
    agent.shell(script).unwrap();
    agent.finish("Done.").unwrap();
}

#[test]
fn work_that_is_made_and_destroyed_within_a_turn_comes_back() {
    let project = Project::enabled();
    project.write("notes", "Mine, and never committed.\n");
    let mut agent = project.agent();
    agent.prompt("Make a draft").unwrap();
    agent.write("draft", "The agent's draft.\n").unwrap();
    agent.shell("rm draft notes").unwrap();
    agent.finish("Oops.").unwrap();
    assert_snapshot!(project.screen(&["steps"]), @r#"
    ########  just now        turn    after "Make a draft"
                                      -draft, -notes
    ########  just now        shell   before `rm draft notes`
                                      +draft
    ########  just now        prompt  before "Make a draft"
    "#);

    let index = fs::read(project.path(".git/index")).unwrap();
    assert_snapshot!(project.screen(&["undo", "--yes"]), @r#"
    Undo the turn "Make a draft":
      restore notes
    Restored 1 file. The state before this is saved as step ########.
    "#);
    assert_eq!(project.read("notes"), "Mine, and never committed.\n");
    assert!(!project.path("draft").exists());

    let rewound = project.json(&["rewind", &step_id(&project, "shell"), "--yes"]);
    assert_eq!((&rewound["written"], &rewound["deleted"]), (&json!(["draft"]), &json!([])));
    assert_eq!(rewound["saved_as"], step_id(&project, "rewind"));
    assert_eq!(project.read("draft"), "The agent's draft.\n");

    project.ok(&["redo", "--yes"]);
    assert!(!project.path("draft").exists());
    assert_eq!(fs::read(project.path(".git/index")).unwrap(), index);
}

#[test]
fn nothing_changes_without_consent() {
    let project = Project::enabled();
    write_in_a_turn(&mut project.agent(), "new", "New.\n");
    assert_snapshot!(project.screen(&["undo"]), @r#"
    Undo the turn "Write new":
      delete  new
    --- stderr ---
    Error: Nothing was changed, since there is no terminal to ask on.
    Hint: Add `--yes` to go ahead.
    [exit 1]
    "#);
    assert_eq!(project.json(&["undo", "--dry-run"])["deleted"], json!(["new"]));
    assert_snapshot!(project.screen(&["rewind"]), @"
    --- stderr ---
    Error: No step was named.
    Hint: `backtrail steps` lists them.
    [exit 2]
    ");
    assert_eq!(project.read("new"), "New.\n");
}

#[test]
fn undo_keeps_later_work_and_stops_at_a_conflict() {
    let project = Project::enabled();
    project.write("list", "a\nb\nc\nd\ne\nf\n");
    write_in_a_turn(&mut project.agent(), "list", "A\nb\nc\nd\ne\nf\n");
    project.write("list", "mine\nb\nc\nd\ne\nF\n");
    assert_snapshot!(project.screen(&["undo", "--yes"]), @"
    --- stderr ---
    Error: Later work conflicts with undoing the turn in list.
    Hint: Nothing was changed. To drop the later work too, run `backtrail rewind ######## -- list`.
    [exit 1]
    ");
    assert_eq!(project.read("list"), "mine\nb\nc\nd\ne\nF\n");

    project.write("list", "A\nb\nc\nd\ne\nF\n");
    project.ok(&["undo", "--yes"]);
    assert_eq!(project.read("list"), "a\nb\nc\nd\ne\nF\n");
}

#[test]
fn a_turn_with_no_end_is_undone_without_the_users_later_edits() {
    for next_prompt_comes_first in [false, true] {
        let project = Project::enabled();
        let mut agent = project.agent();
        agent.prompt("Start something").unwrap();
        agent.write("half-done", "Interrupted.\n").unwrap();
        agent.shell("rm README").unwrap();
        // A change counts as the user's from two seconds after the agent's last record.
        thread::sleep(Duration::from_millis(2100));
        project.write("mine", "Written after Esc.\n");
        if next_prompt_comes_first {
            agent.prompt("Never mind").unwrap();
            agent.finish("All right.").unwrap();
        }
        let undone = project.json(&["undo", "--yes"]);
        assert_eq!(
            (&undone["written"], &undone["deleted"]),
            (&json!(["README"]), &json!(["half-done"]))
        );
        assert_eq!(strings(&undone["kept"], "path"), ["mine"]);
    }
}

#[test]
fn a_subagent_leaves_a_step() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("Delegate").unwrap();
    agent.subagent("Write a helper", |sub| sub.write("helper", "Help.\n")).unwrap();
    agent.finish("Done.").unwrap();
    let steps = project.json(&["steps", "--session", &agent.session_id()[..8]]);
    assert_eq!(strings(&steps, "kind"), ["turn", "task", "prompt"]);
    assert_eq!(steps[1]["files"], json!(["helper"]));
    assert_eq!(project.json(&["steps", "--session", "other"]), json!([]));
}

#[test]
fn a_session_in_a_subfolder_saves_the_whole_tree_and_paths_are_relative() {
    let project = Project::enabled();
    project.write("sub/a", "A.\n");
    let sub = project.path("sub");
    let mut agent =
        Player::new(&project.sandbox().env(), &sub).unwrap().with_settings_of(project.root());
    agent.prompt("Wreck it").unwrap();
    agent.shell("rm a ../README").unwrap();
    agent.finish("Wrecked.").unwrap();

    let before = step_id(&project, "prompt");
    project.ok(&["-C", "sub", "rewind", &before, "--yes", "--", "../README"]);
    assert!(project.path("README").exists() && !project.path("sub/a").exists());
    run(project.command(&["undo", "--yes"]).current_dir(&sub)).success();
    assert_eq!(project.read("sub/a"), "A.\n");
    assert_eq!(project.run(&["rewind", &before, "--yes", "--", "../outside"]).code, Some(2));
}

#[test]
fn a_turn_that_enters_a_linked_work_tree_is_recorded_there() {
    let project = Project::enabled();
    project.git(&["worktree", "add", "--quiet", "../linked"]);
    let linked = Project(project.sandbox().open_repo("home/linked"));
    let mut agent = project.agent();
    agent.prompt("Work over there").unwrap();
    agent.change_dir(linked.root());
    agent.shell("echo 'Made over there.' >made; rm README").unwrap();
    agent.finish("Done.").unwrap();

    assert_eq!(strings(&linked.json(&["steps"]), "kind"), ["turn", "prompt"]);
    assert_eq!(project.json(&["steps", "--all-worktrees"]).as_array().unwrap().len(), 4);
    linked.git(&["add", "made"]);
    linked.git(&["commit", "-m", "From the linked tree"]);
    assert_eq!(linked.linked("HEAD"), [agent.session_id()]);
    linked.ok(&["undo", "--yes"]);
    assert_eq!(linked.read("README"), "A project.\n");
    assert_eq!(project.run(&["undo", "--yes"]).code, Some(1));
}

#[test]
fn a_diff_is_a_patch_that_git_applies() {
    let project = Project::enabled();
    write_in_a_turn(&mut project.agent(), "README", "A project.\nWith a second line.\n");
    assert_snapshot!(project.screen(&["diff"]), @r#"
    diff --git a/README b/README
    index #######..####### 100644
    --- a/README
    +++ b/README
    @@ -1 +1,2 @@
     A project.
    +With a second line.
    --- stderr ---
    The turn "Write README":
    "#);
    let patch = project.ok(&["diff", &step_id(&project, "prompt"), &step_id(&project, "turn")]);
    project.write("../patch", patch);
    project.git(&["apply", "--reverse", "../patch"]);
    assert_eq!(project.read("README"), "A project.\n");
}

#[test]
fn saving_works_without_enable_and_names_what_it_leaves_out() {
    let project = Project::plain();
    project.ok(&["config", "set", "steps.max_file_size", "1 KiB"]);
    project.write("large", "x".repeat(2000));
    assert_snapshot!(project.screen(&["save", "Before lunch"]), @"
    Saved as step ########.
    --- stderr ---
    Warning: Not covered by steps (too large): large.
    ");
    let step = &project.json(&["steps"])[0];
    assert_eq!(strings(&step["skipped"], "path"), ["large"]);

    project.write("README", "Changed.\n");
    project.ok(&["rewind", step["id"].as_str().unwrap(), "--to", "../copy"]);
    assert_eq!(
        (project.read("../copy/README"), project.read("README")),
        ("A project.\n".into(), "Changed.\n".into())
    );
}

#[test]
fn another_branch_needs_force() {
    let project = Project::enabled();
    project.ok(&["save"]);
    project.git(&["switch", "--quiet", "--create", "other"]);
    project.write("README", "On the other branch.\n");
    project.commit_all("Other");
    let step = step_id(&project, "save");
    assert_snapshot!(project.screen(&["rewind", &step, "--yes"]), @"
    Rewind to step ########, saved by hand:
      restore README
    --- stderr ---
    Warning: HEAD has moved since the step, and stays where it is.
    Error: The step was taken on main, and the work tree is now on other.
    Hint: Nothing was changed. Add `--force` to go ahead.
    [exit 1]
    ");
    project.ok(&["rewind", &step, "--yes", "--force"]);
    assert_eq!(project.git(&["status", "--short", "--branch"]), "## other\n M README");
}

#[test]
fn gc_expires_steps_but_not_by_broken_settings() {
    let project = Project::enabled();
    write_in_a_turn(&mut project.agent(), "a", "A.\n");
    let gc = project.json(&["gc"]);
    assert!(gc["expired"] == 0 && gc["freed_bytes"].is_u64(), "{gc}");
    project.write(".git/backtrail/config.toml", "[steps]\nkeep_days = 'for ever'\n");
    assert_eq!(project.run(&["gc"]).code, Some(1));
    project.write(".git/backtrail/config.toml", "[steps]\nkeep_days = 0\n");
    assert_eq!(project.json(&["gc"])["expired"], 2);
    assert_eq!(project.json(&["steps"]), json!([]));
}

#[test]
fn the_step_before_a_shell_command_is_a_setting() {
    let project = Project::enabled();
    project.ok(&["config", "set", "steps.before_shell", "false"]);
    let mut agent = project.agent();
    agent.prompt("Go").unwrap();
    agent.write("a", "A.\n").unwrap();
    agent.shell("true").unwrap();
    assert_eq!(strings(&project.json(&["steps"]), "kind"), ["prompt"]);
}

#[test]
fn an_undo_that_fails_in_part_must_be_settled_before_the_next() {
    let project = Project::enabled();
    project.write("large", "x".repeat(4 << 20));
    shell_turn(&project, "Good", "echo good >a");
    shell_turn(&project, "Bad", "rm large README");
    let with_a_full_disk = |args: &[&str]| {
        let mut shell = project.sandbox().command(project.root(), "sh");
        shell.args(["-c", "trap '' XFSZ; ulimit -f 2000; exec \"$@\"", "sh"]);
        run(shell.arg(env!("CARGO_BIN_EXE_backtrail")).args(args)).stderr
    };
    let copy = with_a_full_disk(&["rewind", &step_id(&project, "prompt"), "--to", "../copy"]);
    assert!(copy.contains("write it into a new or empty folder"), "{copy}");
    let undo = with_a_full_disk(&["undo", "--yes"]);
    assert!(undo.contains("run `backtrail rewind --continue`"), "{undo}");
    assert_eq!(project.problem_codes(), ["rewind-interrupted"]);
    assert_snapshot!(project.screen(&["undo", "--yes"]), @"
    --- stderr ---
    Error: An earlier rewind, undo or redo is unfinished.
    Hint: Run `backtrail rewind --continue` to finish it, or `backtrail redo` to take it back.
    [exit 1]
    ");
    assert_snapshot!(project.screen(&["rewind", "--continue", "--yes"]), @r#"
    Finish the undo of the turn "Bad":
      restore large
    Restored 1 file. The state before this is saved as step ########.
    "#);
    assert_eq!(project.json(&["undo", "--yes"])["deleted"], json!(["a"]));
}

#[test]
fn the_loss_of_an_ignored_file_is_a_warning() {
    let project = Project::enabled();
    project.shell("echo db >.gitignore; echo precious >db");
    shell_turn(&project, "Delete it", "rm db");
    assert_snapshot!(project.screen(&["undo", "--yes"]), @r#"
    Undo the turn "Delete it":
      There is nothing to change.
    --- stderr ---
    Warning: db is gone; steps do not cover it (ignored), so it cannot be restored.
    Hint: Steps cover the ignored files that the setting `steps.include_ignored` names.
    The next `backtrail undo` goes on to the turn before.
    "#);
}

#[test]
fn hints_name_the_step_and_the_paths_from_the_current_folder() {
    let project = Project::enabled();
    project.shell("mkdir sub; echo 1 | tee 'my db' sub/list");
    shell_turn(&project, "Hide it", "echo '*db' >.gitignore; echo 2 | tee 'my db' sub/list");
    let step = step_id(&project, "prompt");
    shell_turn(&project, "Again", "sleep 0.05; echo 3 | tee 'my db' sub/list");
    let undo = || project.run(&["-C", "sub", "undo", &step, "--yes"]).stderr;
    let conflict = undo();
    assert!(conflict.contains("undo that turn first"), "{conflict}");
    assert!(conflict.contains(&format!("`backtrail rewind {step:.8} -- list`")), "{conflict}");
    project.ok(&["undo", "--yes"]);
    let hidden = undo();
    assert!(hidden.contains(&format!("`backtrail rewind {step:.8} -- '../my db'`")), "{hidden}");
}

#[test]
fn redo_and_the_list_name_the_turn_and_the_files() {
    let project = Project::enabled();
    shell_turn(&project, &format!("Use {}", fake_token()), "echo 1 | tee README 'two\nlines'");
    project.ok(&["undo", "--yes"]);
    project.shell("echo mine >README; git add README");
    assert_snapshot!(project.screen(&["redo", "--yes"]), @r#"
    Take back the undo of the turn "Use REDACTED":
      restore README
      restore two\nlines
    Restored 2 files. The state before this is saved as step ########.
    --- stderr ---
    Warning: This replaces later work in README, which is saved first.
    Warning: The staged changes to README stay staged.
    "#);
    assert_snapshot!(project.screen(&["steps", "-n", "2"]), @r#"
    ########  just now        rewind  before taking back the undo of the turn "Use REDACTED"
                                      ~README, -two\nlines
    ########  just now        rewind  before undoing the turn "Use REDACTED"
    "#);
    assert!(!project.ok(&["steps", "--json"]).contains(&fake_token()));
}

#[test]
fn a_mistaken_argument_is_named_as_such() {
    let project = Project::enabled();
    project.write("sub/a", "A.\n");
    project.ok(&["save"]);
    let step = step_id(&project, "save");
    let screens = [
        &["diff", "HEAD"][..],
        &["-C", "sub", "rewind", &step, "--", "nope"],
        &["rewind", &step, "--to", "README"],
        &["steps", "--session", "zz"],
    ];
    assert_snapshot!(screens.map(|args| project.screen(args).trim_end().to_owned()).join("\n"), @"
    --- stderr ---
    Error: The name `HEAD` is not a step id.
    Hint: `backtrail steps` lists them, and `backtrail steps --session ID` those of one session.
    [exit 1]
    --- stderr ---
    Error: There is no sub/nope in the step or in the work tree.
    Hint: Paths are relative to the current folder.
    [exit 1]
    --- stderr ---
    Error: The path $SANDBOX/home/project/README is not an empty folder.
    Hint: Name a new or empty folder.
    [exit 1]
    --- stderr ---
    No step belongs to a session whose id starts like that.
    Hint: `backtrail sessions` lists the sessions.
    ");
}
