//! A mirror, with a secondary that comes and goes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use backtrail_checkpoint::{
    Checkpoint, CheckpointId, Error, Mirror, Outcome, PersistentStore, Result, WriteRequest,
    conformance,
};
use tempfile::TempDir;

use crate::memory::{Memory, backfill, drain, id, session, source};

/// The store in memory, with a switch.
#[derive(Clone, Default)]
struct Flaky {
    store: Memory,
    is_down: Arc<AtomicBool>,
    /// Whether being down ends the whole process.
    is_fatal: bool,
}

impl PersistentStore for Flaky {
    fn find(&self, prefix: &str) -> Result<Vec<CheckpointId>> {
        self.store.find(prefix)
    }

    fn read(&self, id: &CheckpointId) -> Result<Option<Checkpoint>> {
        self.store.read(id)
    }

    fn write(&self, request: &WriteRequest) -> Result<Outcome> {
        match self.is_down.load(Ordering::Relaxed) {
            true if self.is_fatal => panic!("the process is killed"),
            true => Err(Error::backend("it is down")),
            false => self.store.write(request),
        }
    }
}

struct Pair {
    primary: Memory,
    secondary: Flaky,
    dir: TempDir,
}

impl Pair {
    fn new(is_down: bool) -> Self {
        let secondary = Flaky { is_down: Arc::new(is_down.into()), ..Flaky::default() };
        Self { primary: Memory::default(), secondary, dir: TempDir::new().unwrap() }
    }

    /// The mirror, as another process would open it.
    fn open(&self) -> Mirror<Memory, Flaky> {
        Mirror::new(self.primary.clone(), self.secondary.clone(), self.dir.path().join("backlog"))
    }

    fn recover(&self) {
        self.secondary.is_down.store(false, Ordering::Relaxed);
    }

    #[track_caller]
    fn assert_level(&self) {
        assert_eq!(self.open().behind().unwrap(), []);
        assert_eq!(self.secondary.store.state().checkpoints, self.primary.state().checkpoints);
    }
}

fn saying(text: &str) -> WriteRequest {
    let mut request = session("one", 1);
    request.transcript = Some(source(text));
    request.into()
}

#[test]
fn it_keeps_the_contract_whether_or_not_the_secondary_is_up() {
    for is_down in [false, true] {
        conformance::check(|| {
            let pair = Pair::new(is_down);
            move || pair.open()
        })
        .unwrap();
    }
}

#[test]
fn a_failing_secondary_fails_no_write_and_catches_up() {
    let pair = Pair::new(true);
    let mirror = pair.open();
    assert_eq!(mirror.write(&saying("a\n")).unwrap(), Outcome::Written);
    assert_eq!(mirror.take_failure().unwrap().to_string(), "it is down");
    assert_eq!(drain(mirror.read(&id()).unwrap().unwrap().transcript(0)), b"a\n");
    assert_eq!(mirror.catch_up().unwrap_err().to_string(), "it is down");
    assert_eq!(mirror.behind().unwrap(), [id()]);

    pair.recover();
    pair.open().catch_up().unwrap();
    pair.assert_level();
}

#[test]
fn the_next_write_brings_all_that_was_missed() {
    let pair = Pair::new(true);
    let (mirror, mut other) = (pair.open(), session("other", 1));
    other.record.checkpoint_id = "0123456789ab".parse().unwrap();
    mirror.write(&other.into()).unwrap();
    mirror.write(&saying("a\n")).unwrap();
    pair.recover();
    mirror.write(&session("two", 2).into()).unwrap();
    assert!(mirror.take_failure().is_none());
    pair.assert_level();
}

#[test]
fn a_crash_between_the_two_writes_loses_nothing() {
    let mut pair = Pair::new(true);
    pair.secondary.is_fatal = true;
    catch_unwind(AssertUnwindSafe(|| pair.open().write(&saying("a\n")))).unwrap_err();
    std::fs::write(pair.dir.path().join(format!("backlog/{}.json", id())), "{").unwrap();
    pair.recover();
    pair.open().catch_up().unwrap();
    assert_eq!(drain(pair.secondary.store.checkpoint().transcript(0)), b"a\n");
    pair.assert_level();
}

#[test]
fn a_backfill_copies_a_checkpoint_from_before_the_mirror_and_a_refused_one_leaves_no_trace() {
    let pair = Pair::new(false);
    pair.primary.send(saying("a\n"));
    pair.open().write(&backfill("unknown").into()).unwrap_err();
    assert_eq!(pair.open().behind().unwrap(), []);
    pair.open().write(&backfill("one").into()).unwrap();
    pair.assert_level();
}

#[test]
fn writers_at_once_leave_both_stores_the_same() {
    let pair = Pair::new(false);
    thread::scope(|scope| {
        for writer in 0..4 {
            let mirror = pair.open();
            scope.spawn(move || {
                for round in 0..3 {
                    mirror.write(&saying(&format!("{writer} {round}\n"))).unwrap();
                }
            });
        }
    });
    pair.assert_level();
}
