use std::cmp::Reverse;

use jiff::Timestamp;

use crate::record::RootRecord;
use crate::{Checkpoint, CheckpointId, Error, Result, Session, WriteRequest};

/// A place where checkpoints are kept.
pub trait PersistentStore {
    /// Returns the ids that start with `prefix` in either case, sorted. `""` finds all.
    fn find(&self, prefix: &str) -> Result<Vec<CheckpointId>>;

    /// Opens a checkpoint as it is now, or returns `None` if it does not exist.
    fn read(&self, id: &CheckpointId) -> Result<Option<Checkpoint>>;

    /// Carries out a request, wholly or not at all.
    fn write(&self, request: &WriteRequest) -> Result<Outcome>;

    /// Reads the records of every checkpoint. One that is unreadable does not hide the others.
    fn list(&self) -> Result<Listing> {
        let mut listing = Listing::default();
        for id in self.find("")? {
            match self.read(&id) {
                Ok(checkpoint) => listing.checkpoints.extend(checkpoint.map(Overview::from)),
                Err(error) => listing.unreadable.push(Unreadable { id, error }),
            }
        }
        listing.checkpoints.sort_by_key(|checkpoint| Reverse(checkpoint.created_at));
        Ok(listing)
    }
}

/// What a write did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The checkpoint was created or changed.
    Written,
    /// The checkpoint already was as requested, and nothing was stored.
    Unchanged,
}

/// Every checkpoint of a store.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Listing {
    /// Those that could be read, newest first.
    pub checkpoints: Vec<Overview>,
    /// The others, by id.
    pub unreadable: Vec<Unreadable>,
}

/// The records of a checkpoint, without access to its other files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Overview {
    /// Its name.
    pub id: CheckpointId,
    /// When its latest slot was written.
    pub created_at: Timestamp,
    /// Its root record.
    pub root: RootRecord,
    /// Its sessions, oldest first.
    pub sessions: Vec<Session>,
}

impl From<Checkpoint> for Overview {
    fn from(checkpoint: Checkpoint) -> Self {
        let (id, created_at) = (checkpoint.id().clone(), checkpoint.created_at());
        Self { id, created_at, root: checkpoint.root, sessions: checkpoint.sessions }
    }
}

/// A checkpoint that exists but cannot be read.
#[derive(Debug)]
#[non_exhaustive]
pub struct Unreadable {
    /// Its name.
    pub id: CheckpointId,
    /// What is wrong with it.
    pub error: Error,
}

impl Unreadable {
    /// Pairs a checkpoint with what is wrong with it.
    pub fn new(id: CheckpointId, error: Error) -> Self {
        Self { id, error }
    }
}

/// A repository's two stores: checkpoints that last, and steps that expire.
#[derive(Clone, Debug)]
pub struct Stores<P, E> {
    persistent: P,
    ephemeral: E,
}

impl<P, E> Stores<P, E> {
    /// Pairs the two.
    pub fn new(persistent: P, ephemeral: E) -> Self {
        Self { persistent, ephemeral }
    }

    /// The store of checkpoints, which are redacted and can be shared.
    pub fn persistent(&self) -> &P {
        &self.persistent
    }

    /// The store of steps, which are unredacted and stay on this machine.
    pub fn ephemeral(&self) -> &E {
        &self.ephemeral
    }
}
