//! A store that keeps a second one up to date.
//!
//! The backlog is a folder with a file for each checkpoint that the secondary may be behind on.
//! The file is written before the primary is, and holds a token of that write. It is removed once
//! the secondary has followed, unless a later write has put its own token there.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use backtrail_fs::{
    Document, Lock, ensure_private_dir, list_dir, load_document, remove_document, save_document,
};
use serde::{Deserialize, Serialize};

use crate::{
    Checkpoint, CheckpointId, CopyCheckpoint, Error, Listing, Outcome, PersistentStore, Result,
    WriteRequest,
};

/// Long enough for another writer's first checkpoint of a huge session.
const PATIENCE: Duration = Duration::from_secs(120);

/// Reads from a primary store, and sends each write to it and then to a secondary.
///
/// A failing secondary never fails a write. What it has missed is noted on disk, and it is caught
/// up after the next write that reaches it, or by [`Mirror::catch_up`]. Several mirrors, also in
/// other processes, may share the stores if they share the backlog.
#[derive(Debug)]
pub struct Mirror<P, S> {
    primary: P,
    secondary: S,
    backlog: Backlog,
    failure: Mutex<Option<Error>>,
}

impl<P: PersistentStore, S: PersistentStore> Mirror<P, S> {
    /// Pairs the two. `backlog` is a folder for this alone, which the first write creates.
    pub fn new(primary: P, secondary: S, backlog: impl Into<PathBuf>) -> Self {
        Self { primary, secondary, backlog: Backlog(backlog.into()), failure: Mutex::default() }
    }

    /// Lists the checkpoints that the secondary may be behind on, sorted.
    pub fn behind(&self) -> Result<Vec<CheckpointId>> {
        self.backlog.ids().map_err(Error::backend)
    }

    /// Takes the secondary's failure in the latest write that the primary accepted, if it had one.
    pub fn take_failure(&self) -> Option<Error> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// Copies what the secondary is behind on. One checkpoint that fails holds up no other.
    pub fn catch_up(&self) -> Result<()> {
        let (mut result, mut outages) = (Ok(()), 0);
        for id in self.behind()? {
            let followed = self.follow(&id, None);
            outages = if matches!(followed, Err(Error::Backend(_))) { outages + 1 } else { 0 };
            result = result.and(followed);
            // A store that is down may take long to say so, each time.
            if outages == 3 {
                break;
            }
        }
        result
    }

    /// Writes the primary, and returns the write's entry if that is all the secondary lacks.
    fn lead(&self, request: &WriteRequest) -> Result<(Outcome, Option<Entry>)> {
        let (id, entry) = (request.checkpoint_id(), Entry::new());
        let _turn = self.backlog.lock(Turn::Primary).map_err(Error::backend)?;
        let was_behind = self.backlog.get(id).map_err(Error::backend)?.is_some();
        self.backlog.set(id, &entry).map_err(Error::backend)?;
        // Its own failure may leave open whether the primary has changed.
        match self.primary.write(request) {
            Err(error) if !was_behind && !matches!(error, Error::Backend(_)) => {
                self.backlog.remove(id).map_err(Error::backend).and(Err(error))
            }
            outcome => Ok((outcome?, (!was_behind).then_some(entry))),
        }
    }

    /// Brings one checkpoint of the secondary up to date, by a request if that is still the latest.
    fn follow(&self, id: &CheckpointId, latest: Option<(Entry, &WriteRequest)>) -> Result<()> {
        let _turn = self.backlog.lock(Turn::Secondary).map_err(Error::backend)?;
        let seen = self.backlog.lock(Turn::Primary).and_then(|_turn| self.backlog.get(id));
        let Some(seen) = seen.map_err(Error::backend)? else { return Ok(()) };
        let request = latest.filter(|(entry, _)| *entry == seen).map(|(_, request)| request);
        match request.map(|request| self.secondary.write(request)) {
            // The checkpoint may be older than the mirror.
            None | Some(Err(Error::UnknownCheckpoint { .. } | Error::UnknownSession { .. })) => {
                if let Some(checkpoint) = self.primary.read(id)? {
                    self.secondary.write(&CopyCheckpoint::mirrored(checkpoint).into())?;
                }
            }
            Some(forwarded) => _ = forwarded?,
        }
        self.backlog.settle(id, &seen).map_err(Error::backend)
    }
}

impl<P: PersistentStore, S: PersistentStore> PersistentStore for Mirror<P, S> {
    fn find(&self, prefix: &str) -> Result<Vec<CheckpointId>> {
        self.primary.find(prefix)
    }

    fn read(&self, id: &CheckpointId) -> Result<Option<Checkpoint>> {
        self.primary.read(id)
    }

    fn list(&self) -> Result<Listing> {
        self.primary.list()
    }

    /// Fails only if the primary does, or the backlog cannot be written.
    fn write(&self, request: &WriteRequest) -> Result<Outcome> {
        let (outcome, entry) = self.lead(request)?;
        let followed = self.follow(request.checkpoint_id(), entry.map(|entry| (entry, request)));
        let failure = followed.and_then(|()| self.catch_up()).err();
        *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = failure;
        Ok(outcome)
    }
}

/// The latest write to a checkpoint that the secondary has not followed.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(crate) struct Entry {
    token: String,
}

impl Document for Entry {
    const FORMAT: u32 = 1;
}

impl Entry {
    fn new() -> Self {
        Self { token: backtrail_fs::random_hex::<8>() }
    }
}

/// The secondary has a lock of its own, so that a slow one keeps nobody from the primary.
enum Turn {
    /// It also guards the entries, and is never held while the other is waited for.
    Primary,
    Secondary,
}

#[derive(Debug)]
struct Backlog(PathBuf);

impl Backlog {
    fn lock(&self, turn: Turn) -> backtrail_fs::Result<Lock> {
        ensure_private_dir(&self.0)?;
        let name = match turn {
            Turn::Primary => "primary.lock",
            Turn::Secondary => "secondary.lock",
        };
        Lock::acquire(&self.0.join(name), PATIENCE)
    }

    fn ids(&self) -> backtrail_fs::Result<Vec<CheckpointId>> {
        let id_of = |path: &Path| path.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok();
        Ok(list_dir(&self.0)?.iter().filter_map(|path| id_of(path)).collect())
    }

    fn get(&self, id: &CheckpointId) -> backtrail_fs::Result<Option<Entry>> {
        match load_document(&self.path(id)) {
            // Its name says all that matters.
            Err(backtrail_fs::Error::Malformed { .. }) => Ok(Some(Entry::default())),
            entry => entry,
        }
    }

    fn set(&self, id: &CheckpointId, entry: &Entry) -> backtrail_fs::Result<()> {
        save_document(&self.path(id), entry)
    }

    fn remove(&self, id: &CheckpointId) -> backtrail_fs::Result<()> {
        remove_document(&self.path(id)).map(drop)
    }

    /// Removes an entry that has been followed, unless another has taken its place.
    fn settle(&self, id: &CheckpointId, followed: &Entry) -> backtrail_fs::Result<()> {
        let _turn = self.lock(Turn::Primary)?;
        if self.get(id)?.as_ref() == Some(followed) { self.remove(id) } else { Ok(()) }
    }

    fn path(&self, id: &CheckpointId) -> PathBuf {
        self.0.join(format!("{id}.json"))
    }
}
