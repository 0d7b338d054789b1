//! How far a record has got.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// How far a record has got on this machine. No stage implies a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Stage {
    /// The journal has it, but skipped it or holds it until the session's first message.
    Submitted,
    /// It has its place in the order, and is only in memory.
    Queued,
    /// It is in the file, and survives the death of the process.
    Written,
    /// It is on the disk, and survives a loss of power.
    Flushed,
}

/// Follows the records of one call. Dropping it changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Ticket {
    /// Its number in the session's order. What was skipped has none.
    place: Option<(u64, Arc<Progress>)>,
    unacknowledged: Option<Unacknowledged>,
}

/// How many of a ticket's deliveries no sink has confirmed.
pub(crate) type Unacknowledged = Arc<AtomicUsize>;

/// The highest number that has reached each stage.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub queued: AtomicU64,
    pub written: AtomicU64,
    pub flushed: AtomicU64,
}

impl Ticket {
    pub(crate) fn new(number: u64, progress: &Arc<Progress>, sent: Option<Unacknowledged>) -> Self {
        Self { place: Some((number, Arc::clone(progress))), unacknowledged: sent }
    }

    /// The stage that all its records have reached.
    pub fn stage(&self) -> Stage {
        let Some((number, progress)) = &self.place else { return Stage::Submitted };
        let Progress { queued, written, flushed } = &**progress;
        let marks = [(flushed, Stage::Flushed), (written, Stage::Written), (queued, Stage::Queued)];
        let reached = marks.into_iter().find(|(mark, _)| mark.load(SeqCst) >= *number);
        reached.map_or(Stage::Submitted, |(_, stage)| stage)
    }

    /// Whether its messages went to a sink, and each sink has acknowledged all that it was sent.
    pub fn is_mirrored(&self) -> bool {
        self.unacknowledged.as_ref().is_some_and(|count| count.load(SeqCst) == 0)
    }
}
