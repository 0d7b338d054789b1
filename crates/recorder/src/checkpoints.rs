//! Every checkpoint that a clone can read: its own, and those that Entire has stored.

use std::path::PathBuf;

use backtrail_checkpoint::{
    Checkpoint, CheckpointId, CopyCheckpoint, Mirror, Outcome, PersistentStore, Result,
    WriteRequest,
};
use backtrail_git::Repository;
use backtrail_store_git::{ENTIRE_ORIGIN, EntireStore, GitStore};

use crate::entire::EntireBranch;

/// The checkpoints of a clone. One that is in both stores is read from Backtrail's own.
#[derive(Debug)]
pub struct Checkpoints {
    own: GitStore,
    entire: EntireStore,
    mirror: Option<Mirror<GitStore, EntireBranch>>,
}

impl Checkpoints {
    /// With a `backlog`, what is written also goes to Entire's branch.
    pub(crate) fn new(repo: &Repository, own: GitStore, backlog: Option<PathBuf>) -> Self {
        let mirror =
            backlog.map(|dir| Mirror::new(own.clone(), EntireBranch::new(repo, &own), dir));
        Self { entire: EntireStore::new(repo, &own), own, mirror }
    }

    /// Backtrail's own store.
    pub fn own(&self) -> &GitStore {
        &self.own
    }

    /// What Entire has stored.
    pub fn entire(&self) -> &EntireStore {
        &self.entire
    }

    /// Whether either store has a checkpoint, readable or not.
    pub fn contains(&self, id: &CheckpointId) -> Result<bool> {
        Ok(self.own.snapshot()?.contains(id)? || self.entire.find(id.as_str())?.contains(id))
    }

    /// Writes what Entire's branch has missed, if checkpoints go there.
    pub(crate) fn catch_up_entire(&self) -> Result<()> {
        self.mirror.as_ref().map_or(Ok(()), Mirror::catch_up)
    }

    /// Copies a checkpoint that only Entire's data has, so that it can be added to.
    fn adopt(&self, id: &CheckpointId) -> Result<()> {
        if !self.own.snapshot()?.contains(id)?
            && let Some(checkpoint) = self.entire.read(id)?
        {
            self.own.write(&CopyCheckpoint::fetched(checkpoint, ENTIRE_ORIGIN).into())?;
        }
        Ok(())
    }
}

impl PersistentStore for Checkpoints {
    fn find(&self, prefix: &str) -> Result<Vec<CheckpointId>> {
        let mut ids = [self.own.find(prefix)?, self.entire.find(prefix)?].concat();
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    fn read(&self, id: &CheckpointId) -> Result<Option<Checkpoint>> {
        self.own.read(id)?.map_or_else(|| self.entire.read(id), |own| Ok(Some(own)))
    }

    fn write(&self, request: &WriteRequest) -> Result<Outcome> {
        if matches!(request, WriteRequest::BackfillSummary(_) | WriteRequest::BackfillKind(_)) {
            self.adopt(request.checkpoint_id())?;
        }
        self.mirror.as_ref().map_or_else(|| self.own.write(request), |mirror| mirror.write(request))
    }
}
