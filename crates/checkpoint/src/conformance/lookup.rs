//! Finding, listing and opening checkpoints.

use super::fixture::{
    ID, Subject, backfill, drain, full_session, id, in_checkpoint, session, source, text,
};

super::cases![
    a_new_store_is_empty,
    checkpoints_are_found_by_prefix,
    listing_is_newest_first,
    every_handle_sees_every_write,
    a_checkpoint_is_a_snapshot,
];

fn a_new_store_is_empty(store: &Subject) {
    assert_eq!(store.find("").unwrap(), []);
    assert!(store.read(&id()).unwrap().is_none());
    let listing = store.list().unwrap();
    assert!(listing.checkpoints.is_empty() && listing.unreadable.is_empty());
}

fn checkpoints_are_found_by_prefix(store: &Subject) {
    let all = ["01JABCDEFGHJKMNPQRSTVWXYZ0", "01aaaaaaaaaa", ID, "a1ffffffffff", "a2ffffffffff"];
    for checkpoint in all.iter().rev() {
        store.send(in_checkpoint(checkpoint, session("s", 1)));
    }
    for (prefix, expected) in [
        ("", &all[..]),
        ("01", &all[..2]),
        ("01jab", &all[..1]),
        ("a", &all[2..]),
        ("A1", &all[2..4]),
        (ID, &all[2..3]),
        ("a1b2c3d4e5f60", &[]),
        ("a1/", &[]),
        ("../", &[]),
        ("é", &[]),
    ] {
        let found = store.find(prefix).unwrap();
        assert_eq!(found.iter().map(|id| id.as_str()).collect::<Vec<_>>(), expected, "{prefix:?}");
    }
    for checkpoint in all {
        let stored = store.read(&checkpoint.parse().unwrap()).unwrap().unwrap();
        assert_eq!(stored.sessions()[0].record.checkpoint_id.as_str(), checkpoint);
    }
    assert!(store.read(&"a1eeeeeeeeee".parse().unwrap()).unwrap().is_none());
}

fn listing_is_newest_first(store: &Subject) {
    let (a, b, c) = ("aaaaaaaaaaaa", "bbbbbbbbbbbb", "cccccccccccc");
    for (checkpoint, name, second) in [(a, "s", 2), (b, "t", 3), (b, "s", 0), (c, "s", 1)] {
        store.send(in_checkpoint(checkpoint, session(name, second)));
    }
    let listing = store.list().unwrap();
    let rows = listing.checkpoints.iter();
    let rows = rows.map(|row| (row.id.as_str(), row.created_at.as_second(), row.sessions.len()));
    assert_eq!(rows.collect::<Vec<_>>(), [(b, 3, 2), (a, 2, 1), (c, 1, 1)]);
    assert!(listing.unreadable.is_empty());
}

fn every_handle_sees_every_write(store: &Subject) {
    let other = store.reopen();
    assert!(other.read(&id()).unwrap().is_none() && other.find("").unwrap().is_empty());
    store.send(full_session("a", 1));
    assert_eq!(other.find("").unwrap(), [id()]);
    other.send(full_session("b", 2));
    assert_eq!(drain(store.checkpoint().transcript(1)), b"b\n");
    store.send(full_session("c", 3));
    assert_eq!(other.checkpoint().sessions().len(), 3);
    drop(other);
    assert_eq!(store.reopen().checkpoint().sessions(), store.checkpoint().sessions());
}

fn a_checkpoint_is_a_snapshot(store: &Subject) {
    store.send(full_session("a", 1));
    let before = store.checkpoint();
    let mut request = backfill("a");
    (request.transcript, request.prompts) = (Some(source("other")), vec![text("other")]);
    store.send(request);
    store.reopen().send(full_session("b", 2));

    assert_eq!(before.sessions().len(), 1);
    assert_eq!(drain(before.transcript(0)), b"a\n");
    assert_eq!(before.prompts(0).unwrap(), [text("one"), text("two")]);
    assert!(before.file("1/metadata.json").unwrap().is_none());
}
