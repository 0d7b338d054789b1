//! Creating, forking, selecting and discarding.

use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use backtrail_journal::{DeleteStatus, Error};

use super::fixture::{Fixture, id, names, write};

#[test]
fn a_session_is_reserved_at_once_and_listed_with_its_transcript() {
    let fixture = Fixture::new();
    let create = || fixture.partition.create(&id("new"));
    let claim = create().unwrap();
    assert_eq!(names(claim.dir().path()), [".lock"]);
    fixture.assert_hidden_and_reserved("new");

    write(&claim);
    assert_eq!(fixture.ids(), ["new"]);
    assert!(matches!(fixture.partition.select(Some(&id("new"))), Err(Error::Locked(_))));
    drop(claim);
    assert!(matches!(create(), Err(Error::Reserved(_))));
    assert_eq!(fixture.partition.select(Some(&id("new"))).unwrap().id(), &id("new"));
}

#[test]
fn an_abandoned_directory_is_taken_over_only_if_nothing_would_be_lost() {
    let fixture = Fixture::new();
    drop(fixture.partition.create(&id("empty")).unwrap());
    fixture.shell("touch empty/transcript.jsonl empty/.tmp-1; mkdir -p used/sidechains");
    assert_eq!(names(fixture.partition.create(&id("empty")).unwrap().dir().path()), [".lock"]);
    fixture.assert_hidden_and_reserved("used");
    assert_eq!(names(&fixture.path("used")), ["sidechains"]);
}

#[test]
fn continuing_takes_the_first_in_order_and_never_the_second() {
    let fixture = Fixture::new();
    for (name, seconds) in [("a", 1), ("c", 2), ("b", 2)] {
        fixture.plant(name, UNIX_EPOCH + Duration::from_secs(seconds));
    }
    fixture.half_delete("newest", "delete.detach");
    let first = fixture.partition.select(None).unwrap();
    assert_eq!(first.id(), &id("b"));
    assert!(matches!(fixture.partition.select(None), Err(Error::Locked(held)) if held == id("b")));
}

#[test]
fn discarding_spares_a_published_session() {
    let fixture = Fixture::new();
    fixture.partition.create(&id("empty")).unwrap().discard().unwrap();
    for (name, is_finished) in [("failed", false), ("finished", true)] {
        let fork = fixture.partition.create_fork(&id(name)).unwrap();
        write(&fork);
        if is_finished {
            fork.finish_fork().unwrap();
        }
        fork.discard().unwrap();
    }
    assert_eq!(names(&fixture.partition.path()), ["finished"]);
    assert_eq!(fixture.ids(), ["finished"]);
}

#[test]
fn a_failed_creation_leaves_the_id_free() {
    for point in ["create.directory", "create.lock", "create.sync", "fork.marker.sync"] {
        let fixture = Fixture::new();
        let hook = fixture.fail_at(point);
        assert!(matches!(fixture.partition.create_fork(&id("new")), Err(Error::Io { .. })));
        drop(hook);
        fixture.publish("new");
    }
}

#[test]
fn a_claim_notices_when_any_level_is_swapped() {
    for level in ["one/.lock", "one", "", ".."] {
        let fixture = Fixture::new();
        let claim = fixture.partition.create(&id("one")).unwrap();
        claim.reprove().unwrap();
        let path = fixture.path(level).canonicalize().unwrap();
        let aside = fixture.root.join("aside");
        fs::rename(&path, &aside).unwrap();
        assert!(matches!(claim.reprove(), Err(Error::Unsafe { .. })), "{level}");
        std::os::unix::fs::symlink(&aside, &path).unwrap();
        assert!(matches!(claim.reprove(), Err(Error::Unsafe { .. })), "{level}");
        fs::remove_file(&path).and_then(|()| fs::rename(&aside, &path)).unwrap();
        claim.reprove().unwrap();
    }
}

#[test]
fn a_completed_receipt_frees_its_id_only_once_it_is_synced() {
    let fixture = Fixture::new();
    assert_eq!(fixture.delete("one", &fixture.publish("one")), DeleteStatus::Deleted);
    let hook = fixture.fail_at("create.confirm");
    assert!(matches!(fixture.partition.create(&id("one")), Err(Error::Unsafe { .. })));
    drop(hook);
    fixture.publish("one");
}
