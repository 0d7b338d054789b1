//! Settings.

use insta::assert_snapshot;
use serde_json::json;

use crate::harness::Project;

#[test]
fn the_clones_settings_override_the_users_and_a_checkout_sets_none() {
    let project = Project::plain();
    let days = || project.ok(&["config", "get", "steps.keep_days"]);
    project.write(".backtrail.toml", "[steps]\nkeep_days = 1\n");
    assert_eq!(days(), "30\n");
    project.ok(&["config", "set", "--global", "steps.keep_days", "60"]);
    assert_eq!(days(), "60\n");
    project.ok(&["config", "set", "steps.keep_days", "90"]);
    assert_eq!(days(), "90\n");
    assert_eq!(project.json(&["config", "get", "--global", "steps.keep_days"]), 60);
    project.ok(&["config", "unset", "steps.keep_days"]);
    assert_eq!(days(), "60\n");
}

#[test]
fn a_change_keeps_the_rest_of_the_file() {
    let project = Project::enabled();
    project.write(".git/backtrail/config.toml", "# Mine.\n[steps]\nkeep_days = 7 # A week.\n");
    project.ok(&["config", "set", "steps.include_ignored", ".env*, *.db"]);
    project.ok(&["config", "set", "steps.max_file_size", "64MiB"]);
    assert_snapshot!(project.read(".git/backtrail/config.toml"), @r#"
    # Mine.
    [steps]
    keep_days = 7 # A week.
    include_ignored = [".env*", "*.db"]
    max_file_size = "64MiB"
    "#);
    assert_eq!(project.json(&["config", "get", "steps.include_ignored"]), json!([".env*", "*.db"]));
    assert_eq!(project.ok(&["config", "get", "steps.max_file_size"]), "64 MiB\n");
}

#[test]
fn mistakes_are_named() {
    let project = Project::enabled();
    assert_snapshot!(project.screen(&["config", "set", "steps.keep_dayz", "1"]), @"
    --- stderr ---
    Error: There is no setting `steps.keep_dayz`.
    Hint: `backtrail config list` shows them all.
    [exit 1]
    ");
    assert_snapshot!(project.screen(&["config", "set", "steps.max_file_size", "big"]), @r#"
    --- stderr ---
    Error: `steps.max_file_size` must be a size such as "32 MiB".
    Hint: `backtrail config list` shows the present values.
    [exit 1]
    "#);
    project.write(".git/backtrail/config.toml", "[redact]\npersonal_dta = ['email']\n");
    assert_snapshot!(project.screen(&["doctor"]), @"
    Problem: In $SANDBOX/home/project/.git/backtrail/config.toml: there is no setting `redact.personal_dta`.
    Hint: Correct or remove it.
    [exit 1]
    ");
    project.write(".git/backtrail/config.toml", "[steps]\nkeep_days = = 1\n");
    assert_snapshot!(project.screen(&["config", "list"]), @"
    --- stderr ---
    Error: $SANDBOX/home/project/.git/backtrail/config.toml is not valid TOML at line 2: extra `=`, expected nothing.
    Hint: Correct that file. Conversations wait to be recorded until then.
    [exit 1]
    ");
}

#[test]
fn unset_says_whether_there_was_a_value() {
    let project = Project::plain();
    let unset = || project.run(&["config", "unset", "steps.keep_days"]).success().stderr;
    project.ok(&["config", "set", "--global", "steps.keep_days", "60"]);
    assert!(unset().starts_with("It was not set in"));
    project.ok(&["config", "set", "steps.keep_days", "90"]);
    assert!(unset().starts_with("Removed from"));
    project.write(".git/backtrail/config.toml", "[steps]\nkeep_days = 'for ever'\n");
    assert!(unset().starts_with("Removed from"));
}
