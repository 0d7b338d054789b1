use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use backtrail_checkpoint::{
    Checkpoint, CheckpointId, Error, Outcome, PersistentStore, Result, SessionId, WriteRequest,
    backend,
};
use backtrail_fs::Environment;
use backtrail_git::{ObjectFormat, ObjectId, PrivateRepo};
use jiff::Timestamp;

use crate::notes::Notes;
use crate::reader::{Host, Reader};
use crate::remote::COPIES;
use crate::rewrite::{Edit, Rewriter};
use crate::{Batch, REF, Snapshot, message};

/// Long enough for another writer's first checkpoint of a huge session.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// The checkpoints of one clone, in `checkpoints.git`.
#[derive(Clone, Debug)]
pub struct GitStore {
    repo: PrivateRepo,
    pub(crate) reader: Arc<Reader>,
}

/// How much a store holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// The number of checkpoints.
    pub checkpoints: usize,
    /// The length of all its files together.
    pub bytes: u64,
}

impl GitStore {
    /// Opens the store in `state_dir`, which must exist, and creates it if need be.
    ///
    /// No process starts until something is read.
    pub fn open(env: &Environment, state_dir: &Path, format: ObjectFormat) -> Result<Self> {
        let repo = PrivateRepo::open(env, &state_dir.join("checkpoints.git"), format)
            .map_err(Error::backend)?;
        Ok(Self { reader: Arc::new(Reader::new(Host::Private(repo.clone()))), repo })
    }

    /// The repository that holds it.
    pub fn repo(&self) -> &PrivateRepo {
        &self.repo
    }

    /// Names its present state, unless it is empty. It starts no process.
    pub fn version(&self) -> Result<Option<ObjectId>> {
        self.repo.read_ref(REF).map_err(Error::backend)
    }

    /// The store as it is now.
    pub fn snapshot(&self) -> Result<Snapshot> {
        self.snapshot_at(self.version()?)
    }

    /// Makes one commit of what `fill` adds, and returns what it says with the new version.
    pub fn update<T>(
        &self,
        fill: impl FnOnce(&mut Batch) -> Result<T>,
    ) -> Result<(T, Option<ObjectId>)> {
        let _lock = self.repo.lock(PATIENCE).map_err(Error::backend)?;
        let base = self.snapshot()?;
        let mut batch = Batch::new(&self.repo, &base)?;
        let value = fill(&mut batch)?;
        let Some(commit) = batch.commit(None)? else { return Ok((value, base.version())) };
        self.repo.write_ref(REF, commit).map_err(Error::backend)?;
        Ok((value, Some(commit)))
    }

    /// Merges the packs once there are many, and expires the cache. It is cheap otherwise.
    ///
    /// No checkpoint changes, and readers and writers can carry on meanwhile.
    pub fn maintain(&self) -> Result<()> {
        self.repo.merge_packs().map_err(Error::backend)?;
        Notes::of(&self.repo).expire().map_err(Error::backend)
    }

    /// Takes a session out of every version of every checkpoint, destroys what it had stored, and
    /// returns the checkpoints that changed. See `backend::forget`.
    ///
    /// If it is cut off, calling it again does the rest.
    pub fn forget(&self, session: &SessionId) -> Result<Vec<CheckpointId>> {
        let changed = self.rewrite(
            &mut |files, folder, writer| backend::forget(session, files, folder, writer),
            Some(session),
        )?;
        self.destroy_unused().map(|()| changed)
    }

    /// Replaces the whole history with what `edit` makes of each version of each checkpoint, and
    /// returns those that changed. The commits no longer name the `unnamed` session.
    ///
    /// The old history is there until [`Self::destroy_unused`].
    pub fn rewrite(
        &self,
        edit: &mut Edit,
        unnamed: Option<&SessionId>,
    ) -> Result<Vec<CheckpointId>> {
        let _lock = self.repo.lock(PATIENCE).map_err(Error::backend)?;
        let (tip, changed) = Rewriter::new(&self.repo, &self.snapshot()?, edit, unnamed)?.run()?;
        if let Some(tip) = tip {
            self.repo.write_ref(REF, tip).map_err(Error::backend)?;
        }
        Ok(changed)
    }

    /// Destroys all that the store's history does not need, the copies of remotes included.
    pub fn destroy_unused(&self) -> Result<()> {
        let _lock = self.repo.lock(PATIENCE).map_err(Error::backend)?;
        for name in self.repo.refs(COPIES).map_err(Error::backend)?.keys() {
            self.repo.delete_ref(name).map_err(Error::backend)?;
        }
        Notes::of(&self.repo).clear().map_err(Error::backend)?;
        self.repo.prune(PATIENCE).map_err(Error::backend)?;
        self.reader.restart();
        Ok(())
    }

    /// Stands in for the slot of a session that is forgotten. See `backend::note_forgotten`.
    pub fn note_forgotten(&self, id: &CheckpointId, at: Timestamp) -> Result<Outcome> {
        let note = |batch: &mut Batch| {
            batch.change(id, message::root_update(id), |files, _, writer| {
                backend::note_forgotten(at, files, writer)
            })
        };
        Ok(self.update(note)?.0)
    }

    /// Measures it.
    pub fn size(&self) -> Result<Size> {
        let bytes = backtrail_fs::tree_size(self.repo.dir()).map_err(Error::backend)?;
        Ok(Size { checkpoints: self.find("")?.len(), bytes })
    }

    /// The store as it was at a version.
    pub fn snapshot_at(&self, commit: Option<ObjectId>) -> Result<Snapshot> {
        Snapshot::new(&self.reader, commit)
    }
}

impl PersistentStore for GitStore {
    fn find(&self, prefix: &str) -> Result<Vec<CheckpointId>> {
        self.snapshot()?.find(prefix)
    }

    fn read(&self, id: &CheckpointId) -> Result<Option<Checkpoint>> {
        self.snapshot()?.read(id)
    }

    fn write(&self, request: &WriteRequest) -> Result<Outcome> {
        Ok(self.update(|batch| batch.write(request))?.0)
    }
}
