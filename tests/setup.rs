//! `enable`, `disable`, `status` and `doctor`.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::path::PathBuf;

use insta::assert_snapshot;
use serde_json::json;

use crate::harness::{Project, files_below, write_in_a_turn};

const SETTINGS: &str = ".claude/settings.local.json";

/// Every file of the project and of `.git`, but for Backtrail's data, with its mode.
fn picture(project: &Project) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let files =
        files_below(project.root()).into_iter().filter(|file| !file.starts_with(project.state("")));
    files
        .map(|file| {
            (file.clone(), (file.metadata().unwrap().permissions().mode(), fs::read(file).unwrap()))
        })
        .collect()
}

#[test]
fn enable_says_what_it_did_and_status_agrees() {
    let project = Project::plain();
    assert_snapshot!(project.screen(&["status"]), @"
    Not recording in ~/project.
      Steps        none yet
      Checkpoints  0, not shared unless you run `backtrail push`
      Sessions     0, in ~/.backtrail.noindex
    --- stderr ---
    Hint: Run `backtrail enable` to start.
    ");
    assert_snapshot!(project.screen(&["enable"]), @"
    Recording in ~/project.
      Claude Code  hooks in .claude/settings.local.json
      git          hooks in .git/hooks
    --- stderr ---
    No agent was detected, so the hooks are for Claude Code. Name another with `--agent`.
    Claude Code runs hooks only once you have told it to trust this folder. Answer yes when it asks; `claude -p` does not ask.
    Hint: Start a new session of the agent and work as usual. Then try `backtrail undo` or `backtrail show`.
    ");
    assert_eq!(project.git(&["status", "--porcelain", "--untracked-files=all"]), "");
    write_in_a_turn(&mut project.agent(), "a", "A.\n");
    assert_snapshot!(project.screen(&["status"]), @"
    Recording in ~/project.
      Claude Code  hooks in .claude/settings.local.json
      git          hooks in .git/hooks
      Steps        the latest is ########, taken just now
      Checkpoints  0, not shared unless you run `backtrail push`
      Sessions     1, in ~/.backtrail.noindex
      Active       Claude Code session ########, idle, last heard just now
    ");
    let status = project.json(&["status"]);
    assert_eq!(
        (&status["enabled"], &status["agents"][0]),
        (&json!(true), &json!({"agent": "claude-code", "installed": true, "needs": []}))
    );
}

#[test]
fn the_users_hooks_still_run_and_disable_restores_every_byte() {
    let project = Project::plain();
    let stop = json!([{"hooks": [{"type": "command", "command": "echo stopped >>../log"}]}]);
    project
        .write(SETTINGS, format!("{{ \"model\":   \"mine\",\n\"hooks\": {{\"Stop\": {stop}}} }}"));
    project.write(".git/info/exclude", ".claude/\n");
    project
        .write(".git/hooks/commit-msg", "#!/bin/sh\necho checked >>../log\n! grep -q WIP \"$1\"\n");
    project.shell("chmod 750 .git/hooks/commit-msg");
    let before = picture(&project);

    project.ok(&["enable"]);
    let enabled = picture(&project);
    project.ok(&["enable"]);
    assert_eq!(picture(&project), enabled);
    assert_snapshot!(project.screen(&["disable"]), @"
    Recording is off, and the hooks are removed. The data is kept:
      Steps        .git/backtrail/steps.git
      Checkpoints  .git/backtrail/checkpoints.git
      Sessions     ~/.backtrail.noindex/transcripts/########################################
    ");
    assert_eq!(picture(&project), before);

    project.ok(&["enable"]);
    write_in_a_turn(&mut project.agent(), "a", "A.\n");
    project.git(&["add", "a"]);
    assert_eq!(project.try_git(&["commit", "-m", "WIP"]).code, Some(1));
    project.git(&["commit", "-m", "Done"]);
    assert_eq!(project.read("../log"), "stopped\nchecked\nchecked\n");
    project.ok(&["disable"]);
    assert_eq!(project.linked("HEAD").len(), 1);
}

#[test]
fn a_refused_enable_changes_nothing() {
    let project = Project::plain();
    project.write(SETTINGS, "{ not JSON");
    let before = picture(&project);
    assert_snapshot!(project.screen(&["enable"]), @"
    --- stderr ---
    Error: $SANDBOX/home/project/.claude/settings.local.json is not valid JSON at line 1, column 3.
    Hint: Correct $SANDBOX/home/project/.claude/settings.local.json or move it away.
    [exit 1]
    ");
    assert_eq!(picture(&project), before);
    assert_eq!(project.json(&["status"])["enabled"], false);
}

#[test]
fn a_hooks_folder_that_others_share_needs_consent() {
    let project = Project::plain();
    project.shell("mkdir ../hooks; git config --global core.hooksPath \"$HOME/hooks\"");
    assert_snapshot!(project.screen(&["enable"]), @"
    --- stderr ---
    Error: Git runs hooks from $SANDBOX/home/hooks, which other repositories may use too.
    Hint: Run `backtrail enable --shared-hooks` to add to it. Other repositories will not be recorded.
    [exit 1]
    ");
    project.ok(&["enable", "--shared-hooks"]);
    write_in_a_turn(&mut project.agent(), "a", "A.\n");
    project.commit_all("Work");
    assert_eq!(project.linked("HEAD").len(), 1);

    let other = project.sandbox().init_repo("other");
    other.commit_all("Not recorded");
    assert!(!other.path(".git/backtrail").exists());
}

#[test]
fn evicted_hooks_are_reported_and_mended() {
    let project = Project::enabled();
    project.write(".git/hooks/prepare-commit-msg", "#!/bin/sh\n");
    project.write(SETTINGS, "{}");
    assert_snapshot!(project.screen(&["doctor"]), @"
    Problem: Claude Code's hooks for SessionStart, UserPromptSubmit, PreToolUse, Stop, StopFailure, SubagentStop, PreCompact, SessionEnd are missing from $SANDBOX/home/project/.claude/settings.local.json.
    Hint: Run `backtrail doctor --fix`.

    Problem: Git will not run Backtrail at prepare-commit-msg: $SANDBOX/home/project/.git/hooks/prepare-commit-msg does not call Backtrail.
    Hint: Run `backtrail enable`.
    [exit 1]
    ");
    assert_eq!(project.json(&["status"])["agents"][0]["installed"], false);
    assert_snapshot!(project.screen(&["doctor", "--fix"]), @"
    No problems. The hooks will run, and the stores are whole.
    --- stderr ---
    Reinstalled the hooks.
    ");

    // A session that starts mends git's hooks by itself.
    project.write(".git/hooks/prepare-commit-msg", "#!/bin/sh\n");
    write_in_a_turn(&mut project.agent(), "a", "A.\n");
    project.commit_all("Work");
    assert_eq!(project.linked("HEAD").len(), 1);
}

#[test]
fn hooks_that_git_clean_removed_come_back_loudly() {
    for next in ["backtrail undo", "git commit"] {
        let project = Project::enabled();
        project.write("notes", "Mine.\n");
        let mut agent = project.agent();
        agent.prompt("Clean up").unwrap();
        agent.shell("git clean -fdx").unwrap();
        let output = match next {
            "git commit" => project.try_git(&["commit", "--allow-empty", "-m", "Next"]),
            _ => project.run(&["undo", "--yes"]),
        };
        assert!(output.success().stderr.contains("settings.local.json had been deleted"), "{next}");
        assert_eq!(project.problem_codes(), ["hooks-deleted"]);
        assert_eq!(project.json(&["status"])["agents"][0]["installed"], true);
    }
}

#[test]
fn status_knows_when_the_agent_will_not_run_hooks() {
    let project = Project::enabled();
    project.write("../.claude/settings.json", r#"{"disableAllHooks": true}"#);
    assert_eq!(project.problem_codes(), ["agent-hooks"]);
    assert_eq!(project.run(&["doctor", "--fix"]).code, Some(1));
}

#[test]
fn doctor_finds_damage_in_each_store() {
    let project = Project::enabled();
    write_in_a_turn(&mut project.agent(), "a", "A.\n");
    project.commit_all("Work");
    let record = project.json(&["sessions"])[0]["path"].as_str().unwrap().to_owned();
    project.ok(&["doctor"]);
    fs::write(record, "").unwrap();
    project.shell("for pack in .git/backtrail/*.git/objects/pack/*.pack; do printf 'damaged!' | dd of=$pack bs=1 seek=20 conv=notrunc; done");

    let output = project.run(&["doctor", "--json"]);
    assert_eq!(output.code, Some(1));
    for code in ["steps-damaged", "checkpoint-damaged", "corpus-damaged"] {
        assert!(output.stdout.contains(code), "{output}");
    }
}

#[test]
fn one_detected_agent_with_unusable_settings_keeps_no_other_out() {
    for (file, content) in [(".gemini/settings.json", "// Mine.\n{}"), (".codex", "")] {
        let project = Project::plain();
        for folder in [".claude", ".codex", ".gemini"] {
            std::fs::create_dir_all(project.sandbox().home().join(folder)).unwrap();
        }
        project.write(file, content);
        let enabled = project.run(&["enable"]);
        assert_eq!(enabled.code, Some(1), "{}", enabled.stderr);
        assert!((enabled.stdout + &enabled.stderr).contains(file));
        let agents = project.json(&["status"])["agents"].as_array().unwrap().clone();
        assert_eq!(agents.iter().filter(|agent| agent["installed"] == true).count(), 2, "{file}");
        project.ok(&["disable"]);
        assert_eq!(project.read(file), content);
    }
}

#[test]
fn doctor_does_not_promise_hooks_that_are_paused_or_not_trusted() {
    let project = Project::enabled();
    project.ok(&["pause"]);
    assert_eq!(
        project.ok(&["doctor"]),
        "No problems. Recording is paused. The stores are whole.\n"
    );
    project.ok(&["unpause"]);
    project.ok(&["enable", "--agent", "codex"]);
    let doctor = project.run(&["doctor"]).success();
    assert_eq!(doctor.stdout, "No problems. The stores are whole.\n");
    assert!(doctor.stderr.contains("Codex skips the hooks until you trust"), "{doctor}");
}

#[test]
fn an_agent_that_is_named_or_detected_is_no_guess() {
    let (named, detected) = (Project::plain(), Project::plain());
    assert!(!named.screen(&["enable", "--agent", "claude-code"]).contains("was detected"));
    detected.shell("mkdir .claude");
    assert!(!detected.screen(&["enable"]).contains("was detected"));
}

#[test]
fn outside_a_repository_the_global_flag_is_offered() {
    let project = Project::plain();
    for args in
        [&["-C", "..", "enable"][..], &["-C", "..", "config", "set", "link.trailer", "false"]]
    {
        let output = project.run(args);
        assert!(output.code == Some(1) && output.stderr.contains("`--global`"), "{output}");
    }
}
