use backtrail_agents::{Inspection, Site};
use backtrail_testkit::TestRepo;
use serde_json::json;

use crate::claude;
use crate::install::{COMMAND, SETTINGS, edit, install, new_repo, open};

const MANAGED: &str = if cfg!(target_os = "macos") {
    "../system/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "../system/etc/claude-code/managed-settings.json"
};

fn inspect(repo: &TestRepo) -> Inspection {
    claude().inspect(Site::Clone(&open(repo))).expect("it can be inspected")
}

/// A repository with hooks, in a folder that the user trusts.
fn working_repo() -> TestRepo {
    let repo = new_repo();
    install(&repo, COMMAND).expect("nothing is in the way");
    let folder = repo.sandbox().root().to_string_lossy();
    let state = json!({"projects": {folder: {"hasTrustDialogAccepted": true}}});
    repo.write("../home/.claude.json", state.to_string());
    assert_eq!(inspect(&repo).notes, []);
    repo
}

#[test]
fn hooks_that_are_gone_changed_or_never_match_are_missing() {
    let fresh = inspect(&new_repo());
    assert_eq!((fresh.is_working(), fresh.command, fresh.missing.len()), (false, None, 8));

    let repo = working_repo();
    edit(&repo, |settings| {
        settings["hooks"]["PreToolUse"][0]["matcher"] = json!("Edit");
        settings["hooks"]["Stop"] = json!([]);
        settings["hooks"]["SessionEnd"][0]["hooks"][0]["command"] =
            json!("/old/backtrail hook claude-code");
    });
    let inspection = inspect(&repo);
    assert_eq!(inspection.command.as_deref(), Some(COMMAND));
    assert_eq!(inspection.missing, ["PreToolUse", "Stop", "SessionEnd"]);
    install(&repo, COMMAND).unwrap();
    assert!(inspect(&repo).is_working());
}

#[test]
fn a_switch_at_any_level_is_named_unless_a_higher_one_overrides_it() {
    for (file, key, can_be_overridden) in [
        ("../home/.claude/settings.json", "disableAllHooks", true),
        (".claude/settings.json", "disableAllHooks", true),
        (MANAGED, "disableAllHooks", false),
        (MANAGED, "allowManagedHooksOnly", false),
    ] {
        let repo = working_repo();
        repo.write(file, json!({key: true}).to_string());
        let inspection = inspect(&repo);
        let path = repo.path(file).canonicalize().unwrap();
        let message = format!("`{key}` in {} stops the hooks from running", path.display());
        assert_eq!((inspection.is_working(), &inspection.notes[0].message), (false, &message));
        edit(&repo, |settings| settings[key] = json!(false));
        assert_eq!(inspect(&repo).is_working(), can_be_overridden);
    }
}

#[test]
fn invalid_json_blocks_only_in_the_file_with_the_hooks() {
    let repo = working_repo();
    let blocking = || {
        inspect(&repo)
            .notes
            .iter()
            .map(|note| note.weight == backtrail_agents::Weight::Fault)
            .collect::<Vec<_>>()
    };
    repo.write(".claude/settings.json", "{,");
    assert_eq!(blocking(), [false]);
    repo.write(SETTINGS, "{,");
    assert_eq!(blocking(), [true, false]);
}

#[test]
fn missing_trust_and_a_visible_file_are_only_information() {
    let repo = working_repo();
    repo.write("../home/.claude.json", "{}");
    repo.write(".gitignore", "!*.json\n");
    let inspection = inspect(&repo);
    let [visible, trust] = &inspection.notes[..] else { panic!("{inspection:?}") };
    assert!(visible.message.starts_with("git does not ignore") && trust.message.contains("trust"));
    assert!(inspection.is_working());
}
