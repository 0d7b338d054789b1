//! What a deletion answers, and what it touches.

use std::fs::{self, File};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use backtrail_fs::Lock;
use backtrail_journal::{Cancel, DeleteStatus, Error, fault};
use serde_json::json;

use super::fixture::{Fixture, id, names, snapshot, write};

#[test]
fn only_the_sessions_directory_goes_and_no_link_is_followed() {
    let fixture = Fixture::new();
    let revision = fixture.publish("one");
    fixture.publish("other");
    fixture.shell("ln -s ../other one/link; ln -s ../../other one/sidechains/link");
    let other = snapshot(&fixture.path("other"));
    let deletion = fixture.partition.delete(&id("one"), &revision, &Cancel::new());
    assert_eq!(json!(deletion), json!({"version": 1, "status": "deleted"}));
    assert_eq!(names(&fixture.partition.path()), [".receipts", "other"]);
    assert_eq!(snapshot(&fixture.path("other")), other);
}

#[test]
fn a_replaced_or_edited_session_is_stale_and_untouched() {
    let changes = [
        "cp one/transcript.jsonl new.tmp; mv new.tmp one/transcript.jsonl",
        // Removing first lets the file system give the same inode out again.
        "cp one/transcript.jsonl ../new; rm one/transcript.jsonl; cp ../new one/transcript.jsonl",
        "rm one/.lock; touch one/.lock",
        "mkdir new; mv one/* one/.lock new; rmdir one; mv new one",
        "printf '[' | dd of=one/transcript.jsonl conv=notrunc",
    ];
    for change in changes {
        let fixture = Fixture::new();
        let revision = fixture.publish("one");
        let transcript = fixture.path("one/transcript.jsonl");
        let before = transcript.metadata().unwrap();
        // A time of birth is only as fine as the kernel's tick.
        std::thread::sleep(Duration::from_millis(10));
        fixture.shell(change);
        File::open(&transcript).unwrap().set_modified(before.modified().unwrap()).unwrap();
        assert_eq!(transcript.metadata().unwrap().len(), before.len());

        let untouched = snapshot(&fixture.root);
        assert_eq!(fixture.delete("one", &revision), DeleteStatus::Stale, "{change}");
        assert_eq!(snapshot(&fixture.root), untouched);
    }
}

#[test]
fn an_open_session_is_locked_until_it_is_released() {
    let fixture = Fixture::new();
    let revision = fixture.publish("one");
    let resumed = fixture.partition.select(Some(&id("one"))).unwrap();
    assert_eq!(fixture.delete("one", &revision), DeleteStatus::SessionLocked);
    drop(resumed);
    assert_eq!(fixture.delete("one", &revision), DeleteStatus::Deleted);
}

#[test]
fn held_receipts_lock_a_deletion_out_before_its_intent() {
    let fixture = Fixture::new();
    fixture.delete("first", &fixture.publish("first"));
    let revision = fixture.publish("one");
    let held = Lock::try_acquire(&fixture.path(".receipts/.lock")).unwrap().unwrap();
    assert_eq!(fixture.delete("one", &revision), DeleteStatus::SessionLocked);
    assert_eq!(fixture.ids(), ["one"]);
    drop(held);
    assert_eq!(fixture.delete("one", &revision), DeleteStatus::Deleted);
}

#[test]
fn resume_fork_creation_and_deletion_are_refused_at_every_step_of_a_deletion() {
    let fixture = Fixture::new();
    let revision = fixture.publish("one");
    let (rival, again) = (Fixture::at(&fixture.root), revision.clone());
    let (is_inside, tried) = (Mutex::new(()), Arc::new(Mutex::new(0)));
    let count = tried.clone();
    let hook = fault::install(&fixture.root, move |point| {
        // The rival's own steps come here too.
        let Ok(_inside) = is_inside.try_lock() else { return Ok(()) };
        let selected = rival.partition.select(Some(&id("one")));
        assert!(matches!(selected, Err(Error::Locked(_) | Error::NotFound(_))), "{point}");
        if point != "delete.complete.sync" {
            assert!(matches!(rival.partition.create(&id("one")), Err(Error::Reserved(_))));
            assert!(matches!(rival.partition.create_fork(&id("one")), Err(Error::Reserved(_))));
            assert_eq!(rival.delete("one", &again), DeleteStatus::SessionLocked, "{point}");
        }
        *count.lock().unwrap() += 1;
        Ok(())
    });
    assert_eq!(fixture.delete("one", &revision), DeleteStatus::Deleted);
    drop(hook);
    assert!(*tried.lock().unwrap() > 20);
}

#[test]
fn what_was_never_listed_is_not_found() {
    let fixture = Fixture::new();
    let revision = fixture.publish("one");
    let _empty = fixture.partition.create(&id("empty")).unwrap();
    write(&fixture.partition.create_fork(&id("fork")).unwrap());
    let untouched = snapshot(&fixture.root);
    for name in ["none", "empty", "fork"] {
        assert_eq!(fixture.delete(name, &revision), DeleteStatus::NotFound);
    }
    assert_eq!(snapshot(&fixture.root), untouched);
}

#[test]
fn an_unfinished_deletion_makes_other_revisions_stale_and_tells_its_own() {
    for point in ["delete.intent.write", "delete.receipt", "delete.remove", "delete.complete"] {
        let fixture = Fixture::new();
        let (revision, other) = (fixture.half_delete("one", point), fixture.publish("other"));
        let untouched = snapshot(&fixture.root);
        let deletion = fixture.partition.delete(&id("one"), &other, &Cancel::new());
        assert_eq!(deletion.status, DeleteStatus::Stale);
        assert!(deletion.explanation.unwrap().to_string().contains(&revision.to_string()));
        assert_eq!(snapshot(&fixture.root), untouched);
    }
}

#[test]
fn a_repeated_deletion_is_deleted_then_stale_then_not_found() {
    let fixture = Fixture::new();
    let revision = fixture.publish("one");
    assert_eq!(fixture.delete("one", &revision), DeleteStatus::Deleted);
    assert_eq!(fixture.delete("one", &revision), DeleteStatus::Deleted);
    let reused = fixture.publish("one");
    assert_eq!(fixture.delete("one", &revision), DeleteStatus::Stale);
    assert_eq!(fixture.delete("one", &reused), DeleteStatus::Deleted);

    fixture.plant_receipts(254);
    let before = fixture.receipts();
    let record = fs::read(fixture.path(".receipts").join(&before[0]).join("record")).unwrap();
    let record: serde_json::Value = serde_json::from_slice(&record).unwrap();
    let [name, revision] = ["session_id", "revision"].map(|key| record[key].as_str().unwrap());
    assert_eq!(fixture.delete(name, &revision.parse().unwrap()), DeleteStatus::Deleted);

    assert_eq!(fixture.delete("last", &fixture.publish("last")), DeleteStatus::Deleted);
    let after = fixture.receipts();
    assert!(after.len() == 256 && before[1..].iter().all(|kept| after.contains(kept)));
    assert_eq!(fixture.delete(name, &revision.parse().unwrap()), DeleteStatus::NotFound);
}

#[test]
fn a_later_deletion_sweeps_a_retirement_and_spares_what_is_unfinished() {
    let fixture = Fixture::new();
    fixture.half_delete("temporary", "delete.record.write");
    fixture.half_delete("pending", "delete.remove");
    let unfinished = fixture.receipts();
    fixture.plant_receipts(256);
    fixture.half_delete("retiring", "delete.sweep.marker");
    let retiring = || fixture.receipts().iter().filter(|name| name.starts_with("gc-")).count();
    assert_eq!(retiring(), 1);
    assert_eq!(fixture.delete("later", &fixture.publish("later")), DeleteStatus::Deleted);
    assert_eq!(retiring(), 0);
    assert!(unfinished.iter().all(|name| fixture.receipts().contains(name)));
}

#[test]
fn a_store_restored_from_a_backup_works() {
    let fixture = Fixture::new();
    fixture.delete("gone", &fixture.publish("gone"));
    let old = fixture.publish("kept");
    fixture.shell(r#"mv "$PWD" ../aside; cp -pR ../aside "$PWD""#);
    assert_eq!(fixture.delete("kept", &old), DeleteStatus::Stale);
    assert_eq!(fixture.delete("kept", &fixture.revision("kept")), DeleteStatus::Deleted);
}
