//! Writers that run at the same time, each with a handle of its own.

use std::sync::Barrier;
use std::thread;

use super::fixture::{Subject, drain, full_session, id, in_checkpoint};
use crate::record::LinkedCommit;
use crate::{BackfillAttribution, Checkpoint};

super::cases![
    writers_of_one_checkpoint_lose_nothing,
    writers_of_different_checkpoints_lose_nothing,
    writers_of_one_session_share_its_slot,
];

const WRITERS: usize = 8;

/// Starts the writers together, and gives each its number.
fn race(store: &Subject, write: impl Fn(&Subject, usize) + Sync) {
    let (open, start, write) = (store.open, &Barrier::new(WRITERS), &write);
    thread::scope(|scope| {
        for writer in 0..WRITERS {
            scope.spawn(move || {
                start.wait();
                write(&Subject::new(open), writer);
            });
        }
    });
}

/// Checks that it shows whole requests only.
#[track_caller]
fn assert_whole(checkpoint: &Checkpoint) {
    assert_eq!(checkpoint.root().sessions.len(), checkpoint.sessions().len());
    for session in checkpoint.sessions() {
        let expected = format!("{}\n", session.record.session_id);
        assert_eq!(drain(checkpoint.transcript(session.slot)), expected.as_bytes());
    }
}

fn writers_of_one_checkpoint_lose_nothing(store: &Subject) {
    race(store, |store, writer| {
        store.send(full_session(&format!("s{writer}"), 1));
        let mut link = BackfillAttribution::new(id());
        link.linked_commits = vec![LinkedCommit::new(format!("late{writer}"))];
        store.send(link);
        assert_whole(&store.checkpoint());
    });
    let checkpoint = store.checkpoint();
    assert_eq!(checkpoint.sessions().len(), WRITERS);
    // Each has added two of its own, and one that they share.
    assert_eq!(checkpoint.root().linked_commits.len(), 2 * WRITERS + 1);
    assert_whole(&checkpoint);
}

fn writers_of_different_checkpoints_lose_nothing(store: &Subject) {
    race(store, |store, writer| {
        store.send(in_checkpoint(&format!("{writer:012}"), full_session("same", 1)));
    });
    let ids = store.find("").unwrap();
    assert_eq!(ids.len(), WRITERS);
    for id in ids {
        assert_whole(&store.read(&id).unwrap().unwrap());
    }
}

fn writers_of_one_session_share_its_slot(store: &Subject) {
    race(store, |store, _| {
        store.send(full_session("same", 1));
    });
    assert_eq!(store.checkpoint().sessions().len(), 1);
    assert_whole(&store.checkpoint());
}
