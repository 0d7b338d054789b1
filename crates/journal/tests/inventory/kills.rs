//! A real process is killed before each durable step.

use std::fs;
use std::path::Path;

use backtrail_journal::{DeleteStatus, Error, Revision};

use super::fixture::{Fixture, id, names, write};
use crate::child::{self, kill_at_each_point};

#[test]
#[ignore = "a job of another test"]
fn create_and_discard() {
    let Some(root) = child::root() else { return };
    let claim = Fixture::at(&root).partition.create(&id("new")).unwrap();
    fs::write(claim.dir().path().join(".tmp-draft"), "draft").unwrap();
    claim.discard().unwrap();
}

#[test]
fn a_killed_creation_can_be_repeated() {
    let check = |root: &Path, _: &str| {
        let fixture = Fixture::at(root);
        assert!(fixture.ids().is_empty());
        fixture.publish("new");
        assert_eq!(names(&fixture.path("new")), [".lock", "sidechains", "transcript.jsonl"]);
    };
    let points = kill_at_each_point("inventory::kills::create_and_discard", |_| {}, check);
    assert_eq!(
        points.join(" "),
        "create.home create.root create.partition create.directory create.lock create.sync \
         create.discard create.discard.lock create.discard.directory"
    );
}

#[test]
#[ignore = "a job of another test"]
fn fork() {
    let Some(root) = child::root() else { return };
    let claim = Fixture::at(&root).partition.create_fork(&id("fork")).unwrap();
    write(&claim);
    claim.finish_fork().unwrap();
}

#[test]
fn a_killed_fork_is_unlisted_and_reserved() {
    let check = |root: &Path, point: &str| {
        let fixture = Fixture::at(root);
        if point == "fork.finish.sync" {
            assert_eq!(fixture.ids(), ["fork"]);
        } else if point.starts_with("create.") || point == "fork.marker" {
            assert!(fixture.ids().is_empty());
            fixture.partition.create_fork(&id("fork")).unwrap();
        } else {
            fixture.assert_hidden_and_reserved("fork");
            assert!(matches!(fixture.partition.create_fork(&id("fork")), Err(Error::Reserved(_))));
        }
    };
    let points = kill_at_each_point("inventory::kills::fork", |_| {}, check);
    assert!(points.ends_with(&["fork.finish".into(), "fork.finish.sync".into()]), "{points:?}");
}

#[test]
#[ignore = "a job of another test"]
fn fork_and_discard() {
    let Some(root) = child::root() else { return };
    let claim = Fixture::at(&root).partition.create_fork(&id("fork")).unwrap();
    write(&claim);
    claim.discard().unwrap();
}

#[test]
fn a_failed_fork_is_never_listed_while_it_is_discarded() {
    let check = |root: &Path, _: &str| assert!(Fixture::at(root).ids().is_empty());
    let points = kill_at_each_point("inventory::kills::fork_and_discard", |_| {}, check);
    assert!(points.contains(&"fork.discard".into()), "{points:?}");
}

fn prepare_victim(root: &Path) {
    let fixture = Fixture::at(root);
    fixture.publish("bystander");
    fs::write(root.join("revision"), fixture.publish("victim").to_string()).expect("writable");
}

fn victim(root: &Path) -> Revision {
    fs::read_to_string(root.join("revision")).expect("prepared").parse().expect("a revision")
}

#[test]
#[ignore = "a job of another test"]
fn delete() {
    let Some(root) = child::root() else { return };
    assert_eq!(Fixture::at(&root).delete("victim", &victim(&root)), DeleteStatus::Deleted);
}

#[test]
fn a_killed_deletion_is_finished_by_its_retry() {
    let check = |root: &Path, point: &str| {
        let fixture = Fixture::at(root);
        let bystander = fixture.revision("bystander");
        fixture.assert_recovers("victim", &victim(root), point);
        assert_eq!(fixture.revision("bystander"), bystander);
    };
    let mut points = kill_at_each_point("inventory::kills::delete", prepare_victim, check);
    points.dedup();
    assert_eq!(
        points.join(" ").replace("delete.", ""),
        "receipts receipts.lock receipts.sync probe intent intent.write intent.sync \
         receipt record record.write record.sync receipt.rename receipt.sync detach detach.sync \
         remove remove.directory remove.sync complete complete.write complete.sync"
    );
}

#[test]
fn a_killed_retirement_is_swept_later() {
    let prepare = |root: &Path| {
        prepare_victim(root);
        let fixture = Fixture::at(root);
        fixture.plant_receipts(256);
        let _hook = fixture.fail_at("delete.remove.sync");
        assert_eq!(fixture.delete("victim", &victim(root)), DeleteStatus::DeleteIncomplete);
    };
    let check = |root: &Path, _: &str| {
        let fixture = Fixture::at(root);
        assert_eq!(fixture.ids(), ["bystander"]);
        assert_eq!(fixture.delete("victim", &victim(root)), DeleteStatus::Deleted);
        let receipts = fixture.receipts();
        assert_eq!(receipts.len(), 256);
        assert!(!receipts.iter().any(|name| name.starts_with("gc-")));
    };
    let points = kill_at_each_point("inventory::kills::delete", prepare, check).join(" ");
    let retirement = "retire retire.sync sweep.record sweep.marker sweep.directory";
    assert!(points.replace("delete.", "").contains(retirement), "{points}");
}
