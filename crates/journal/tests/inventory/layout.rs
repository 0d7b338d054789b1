//! Where a workspace's sessions lie, and what is created when.

use std::fs;
use std::os::unix::fs::{MetadataExt as _, symlink};

use backtrail_journal::{DeleteStatus, Error, Partition, SessionId};

use super::fixture::{Fixture, id, make_dir, names, snapshot};

#[test]
fn each_workspace_sees_only_its_own_sessions() {
    let first = Fixture::new();
    let (second, unused) = (first.workspace("second"), first.workspace("unused"));
    let (one, other) = (first.publish("same"), second.publish("same"));
    assert_eq!(second.delete("same", &one), DeleteStatus::Stale);
    assert_eq!(unused.delete("same", &one), DeleteStatus::NotFound);
    assert_eq!(first.delete("same", &one), DeleteStatus::Deleted);
    assert_eq!(second.revision("same"), other);

    assert!(unused.ids().is_empty());
    assert!(matches!(unused.partition.select(None), Err(Error::NoSession)));
    assert!(matches!(unused.partition.select(Some(&id("same"))), Err(Error::NotFound(_))));
    assert!(!unused.partition.path().exists());
}

#[test]
fn bad_ids_are_refused_and_other_names_are_ignored() {
    for bad in ["", "../x", "a/b", ".", ".receipts", "a b", "é", &"x".repeat(129)] {
        assert!(matches!(bad.parse::<SessionId>(), Err(Error::InvalidId)), "{bad}");
    }
    let (fixture, longest) = (Fixture::new(), "x".repeat(128));
    let revision = fixture.publish(&longest);
    fixture
        .shell("cp -R x* copy.bak; touch .DS_Store 'a b'; ln -s x* link.old; mkdir -m 755 notes");
    assert_eq!(fixture.ids(), [longest.as_str()]);
    assert_eq!(fixture.delete(&longest, &revision), DeleteStatus::Deleted);
    assert_eq!(names(&fixture.partition.path()).len(), 6);
}

#[test]
fn opening_creates_only_the_root() {
    let fixture = Fixture::new();
    let home = fixture.root.join("a/b/home");
    let partition = Partition::new(&home, &fixture.root).unwrap();
    assert!(partition.list(&Default::default()).sessions.is_empty());
    assert!(!fixture.root.join("a").exists());

    partition.create_root().unwrap();
    let made: Vec<_> = snapshot(&fixture.root.join("a")).into_keys().collect();
    assert_eq!(made.last(), Some(&home.join("sessions")));
    assert!(made.iter().all(|dir| dir.metadata().unwrap().mode() & 0o777 == 0o700));
    assert_eq!(made.len(), 4);
}

#[test]
fn all_that_is_stored_is_private_and_names_no_path() {
    let fixture = Fixture::new();
    fixture.half_delete("doomed", "delete.remove");
    fixture.delete("gone", &fixture.publish("gone"));
    let _fork = fixture.partition.create_fork(&id("fork")).unwrap();
    for (path, (_, content)) in snapshot(&fixture.root.join("store")) {
        let expected = if path.is_dir() { 0o700 } else { 0o600 };
        assert_eq!(path.metadata().unwrap().mode() & 0o777, expected, "{path:?}");
        if !content.is_empty() && path.extension().is_none() {
            assert!(content.starts_with(b"{\"format\":1") && !content.contains(&b'/'), "{path:?}");
        }
    }
}

#[test]
fn every_spelling_of_a_workspace_is_one_partition() {
    let fixture = Fixture::new();
    let work = fixture.root.join("real/work");
    make_dir(&work.join("inner"));
    symlink(work.join("inner"), fixture.root.join("link")).unwrap();
    symlink(fixture.root.join("real"), fixture.root.join("alias")).unwrap();
    fixture.workspace("real/work").publish("one");
    for spelling in ["real/work/", "real/./work/.", "real/none/../work", "link/..", "alias/work"] {
        assert_eq!(fixture.workspace(spelling).partition.workspace(), work, "{spelling}");
    }
    fs::remove_dir_all(&work).unwrap();
    assert_eq!(fixture.workspace("alias/work/").ids(), ["one"]);
}
