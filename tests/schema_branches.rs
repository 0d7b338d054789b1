//! Merging branches that have each recorded a change to a schema history.

use insta::assert_snapshot;

use crate::harness::Project;
use crate::schema::{record, screens, set_root, started};

/// Records an optional property on a branch of its own.
fn branch(project: &Project, name: &str, root: &str, texts: &[&str]) {
    project.git(&["switch", "-c", name, "main"]);
    set_root(project, root, texts);
    record(project, "record", &format!("2026-03-02-{name}"), &format!("Adds the {name}."));
    project.commit_all(name);
}

#[test]
fn branches_that_change_different_roots_merge_cleanly() {
    let project = started();
    branch(&project, "label", "turn", &["text", "label"]);
    branch(&project, "colour", "note", &["colour"]);
    project.git(&["merge", "label"]);
    project.ok(&["schema", "check"]);
}

#[test]
fn branches_that_change_one_root_fork_until_a_record_is_updated() {
    let project = started();
    branch(&project, "label", "turn", &["text", "label"]);
    branch(&project, "colour", "turn", &["colour", "text"]);
    project.git(&["merge", "-X", "ours", "label"]);
    set_root(&project, "turn", &["colour", "text", "label"]);
    assert_snapshot!(screens(&project, &["check", "update 2026-03-02-colour", "check"]), @"
    $ check
    --- stderr ---
    Error: changes/2026-03-02-label.md forks the chain of turn: it and 2026-03-02-colour both follow 2026-01-10-initial. `update` one of them, so that it follows the other.
    [exit 1]
    $ update 2026-03-02-colour
    optional-property-added: colour is new and optional: string
      turn.colour

    Wrote schemas/catalog.md
    Wrote schemas/changes/2026-03-02-colour.md
    Wrote schemas/changes/2026-03-02-colour.schema.json
    Wrote schemas/inventory.json
    Updated the record: 1 changed root as same-version.
    $ check
    The history is sound and up to date: 3 roots of version 1.
    ");
    assert!(project.read("schemas/changes/2026-03-02-colour.md").contains("Adds the colour."));
}
