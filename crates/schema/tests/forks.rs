//! Histories in which more than two records have forked.

use backtrail_schema::Draft;
use serde_json::json;

use crate::desk::{Desk, draft, object, turn};

fn set(desk: &Desk, root: &str, added: &[&str]) {
    let mut properties = json!({"text": "string"});
    added.iter().for_each(|name| properties[format!("{name}?")] = "string".into());
    desk.root(root, if root == "turn" { turn(properties) } else { object(properties) });
}

/// Makes a record on a branch for each step, and adds their files to `main`.
fn merge_branch(main: &Desk, steps: &[(&str, &str, &[&str])]) {
    let branch = Desk::started();
    for (id, root, added) in steps {
        set(&branch, root, added);
        branch.schemas.record(&draft(id)).unwrap();
    }
    let records = branch.files().into_iter().filter(|(name, _)| name.starts_with("changes/"));
    records.for_each(|(name, bytes)| main.write_bytes(&name, bytes));
}

#[test]
fn forks_of_different_roots_are_resolved_one_by_one() {
    let desk = Desk::started();
    merge_branch(&desk, &[("2026-02-01-x", "turn", &["x"]), ("2026-02-02-x", "note", &["x"])]);
    merge_branch(&desk, &[("2026-02-01-y", "turn", &["y"]), ("2026-02-02-y", "note", &["y"])]);
    ["turn", "note"].iter().for_each(|root| set(&desk, root, &["x", "y"]));
    let report = desk.schemas.update(&Draft::new("2026-02-01-y")).unwrap();
    assert_eq!(Vec::from_iter(report.comparison.roots.iter().map(|root| &root.key)), ["turn"]);
    desk.fails("forks the chain of note");
    desk.schemas.update(&Draft::new("2026-02-02-y")).unwrap();
    desk.passes();
}

#[test]
fn a_side_with_several_records_must_become_one() {
    let desk = Desk::started();
    merge_branch(
        &desk,
        &[("2026-02-01-x", "note", &["x"]), ("2026-02-02-x", "note", &["x", "xx"])],
    );
    merge_branch(
        &desk,
        &[("2026-02-01-y", "note", &["y"]), ("2026-02-02-y", "note", &["y", "yy"])],
    );
    set(&desk, "note", &["x", "xx", "y", "yy"]);
    for id in ["2026-02-01-y", "2026-02-02-y"] {
        let advice = "put all prose into the first, delete the rest, and update it";
        desk.refuses(|it| it.update(&Draft::new(id)), "verification-failed", advice);
    }
    ["md", "schema.json"]
        .iter()
        .for_each(|end| desk.remove(&format!("changes/2026-02-02-y.{end}")));
    desk.schemas.update(&Draft::new("2026-02-01-y")).unwrap();
    desk.passes();
}
