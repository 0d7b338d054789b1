//! The suite passes a sound backend, and names what is wrong with a broken one.

use std::thread;
use std::time::Duration;

use backtrail_checkpoint::{
    Checkpoint, CheckpointId, Error, Outcome, PersistentStore, Result, WriteRequest, conformance,
};

use crate::memory::Memory;

type Write = fn(&Memory, &WriteRequest) -> Result<Outcome>;

/// The store in memory, with another way to write.
#[derive(Clone)]
struct Altered(Memory, Write);

impl PersistentStore for Altered {
    fn find(&self, prefix: &str) -> Result<Vec<CheckpointId>> {
        self.0.find(prefix)
    }

    fn read(&self, id: &CheckpointId) -> Result<Option<Checkpoint>> {
        self.0.read(id)
    }

    fn write(&self, request: &WriteRequest) -> Result<Outcome> {
        self.1(&self.0, request)
    }
}

fn check(write: Write) -> std::result::Result<(), conformance::Failures> {
    conformance::check(|| {
        let store = Altered(Memory::default(), write);
        move || store.clone()
    })
}

#[track_caller]
fn assert_fails(case: &str, write: Write) {
    let failures = check(write).unwrap_err();
    assert!(failures.cases().any(|name| name == case), "{failures}");
    assert!(failures.cases().all(|name| name != "a_new_store_is_empty"), "{failures}");
}

#[test]
fn the_store_in_memory_keeps_the_contract() {
    check(Memory::write).unwrap();
}

#[test]
fn a_lost_update_is_caught() {
    assert_fails("writers_of_one_checkpoint_lose_nothing", |store, request| {
        let before = store.state().checkpoints.clone();
        thread::sleep(Duration::from_millis(20));
        store.state().checkpoints = before;
        store.write(request)
    });
}

#[test]
fn a_wrong_outcome_is_caught() {
    assert_fails("repeating_a_request_changes_nothing", |store, request| {
        store.write(request).and(Ok(Outcome::Written))
    });
}

#[test]
fn a_swallowed_error_is_caught() {
    assert_fails("a_backfill_needs_its_checkpoint_and_session", |store, request| {
        match store.write(request) {
            Err(Error::UnknownSession { .. }) => Ok(Outcome::Unchanged),
            other => other,
        }
    });
}

#[test]
fn the_remains_of_a_failed_write_are_caught() {
    assert_fails("a_failed_source_leaves_nothing", |store, request| {
        store.write(request).inspect_err(|_| {
            store.state().checkpoints.entry(request.checkpoint_id().clone()).or_default();
        })
    });
}

#[test]
fn altered_bytes_are_caught() {
    assert_fails("transcripts_come_back_exactly", |store, request| {
        let outcome = store.write(request);
        for bytes in store.state().contents.values_mut().filter(|bytes| bytes.starts_with(b"\r")) {
            bytes.remove(0);
        }
        outcome
    });
}

#[test]
fn content_that_goes_too_soon_is_caught() {
    assert_fails("a_checkpoint_is_a_snapshot", |store, request| {
        let outcome = store.write(request);
        let mut state = store.state();
        let used: Vec<_> = state.checkpoints.values().flat_map(|f| f.values()).cloned().collect();
        state.contents.retain(|id, _| used.contains(id));
        outcome
    });
}
