use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use backtrail_checkpoint::backend::{self, Changes, FileSet};
use backtrail_checkpoint::{
    Checkpoint, CheckpointId, Error, Outcome, PersistentStore, Result, SessionId, WriteRequest,
};
use backtrail_fs::Environment;
use backtrail_git::{Commit, Kind, ObjectFormat, ObjectId, PackWriter, PrivateRepo, diff_trees};
use jiff::Timestamp;

use crate::forget::Rewriter;
use crate::notes::Notes;
use crate::reader::Reader;
use crate::writer::Writer;
use crate::{REF, message, tree};

/// Long enough for another writer's first checkpoint of a huge session.
const PATIENCE: Duration = Duration::from_secs(120);

/// The checkpoints of one clone, in `checkpoints.git`.
#[derive(Clone, Debug)]
pub struct GitStore {
    repo: PrivateRepo,
    reader: Arc<Reader>,
}

/// How much a store holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// The number of checkpoints.
    pub checkpoints: usize,
    /// The length of all its files together.
    pub bytes: u64,
}

#[derive(Clone, Copy)]
struct Tip {
    commit: ObjectId,
    tree: ObjectId,
}

impl GitStore {
    /// Opens the store in `state_dir`, which must exist, and creates it if need be.
    ///
    /// No process starts until something is read.
    pub fn open(env: &Environment, state_dir: &Path, format: ObjectFormat) -> Result<Self> {
        let repo = PrivateRepo::open(env, &state_dir.join("checkpoints.git"), format)
            .map_err(Error::backend)?;
        Ok(Self { reader: Arc::new(Reader::new(&repo)), repo })
    }

    /// The repository that holds it.
    pub fn repo(&self) -> &PrivateRepo {
        &self.repo
    }

    /// Names its present state, unless it is empty. It starts no process.
    pub fn version(&self) -> Result<Option<ObjectId>> {
        self.repo.read_ref(REF).map_err(Error::backend)
    }

    /// Lists the checkpoints that differ between two versions, unless one of them is gone.
    pub fn changed_between(
        &self,
        old: Option<ObjectId>,
        new: Option<ObjectId>,
    ) -> Result<Option<Vec<CheckpointId>>> {
        let mut objects = self.reader.objects();
        let [old, new] =
            [old, new].map(|id| id.map(|id| objects.commit(id).map(|c| c.tree)).transpose());
        let changes = match old.and_then(|old| diff_trees(&mut objects, old, new?)) {
            Err(backtrail_git::Error::Missing { .. }) => return Ok(None),
            changes => changes.map_err(Error::backend)?,
        };
        let mut ids: Vec<_> =
            changes.iter().filter_map(|change| tree::checkpoint_of(&change.path)).collect();
        ids.dedup();
        Ok(Some(ids))
    }

    /// Merges the packs once there are many, and expires the cache. It is cheap otherwise.
    ///
    /// No checkpoint changes, and readers and writers can carry on meanwhile.
    pub fn maintain(&self) -> Result<()> {
        self.repo.merge_packs().map_err(Error::backend)?;
        Notes::of(&self.repo).expire().map_err(Error::backend)
    }

    /// Takes a session out of every version of every checkpoint, destroys what it had stored, and
    /// returns the checkpoints that changed. See [`backend::forget`].
    ///
    /// If it is cut off, calling it again does the rest.
    pub fn forget(&self, session: &SessionId) -> Result<Vec<CheckpointId>> {
        let _lock = self.repo.lock(PATIENCE).map_err(Error::backend)?;
        let commits = self.version()?.map(|tip| self.history(tip)).transpose();
        let commits = commits.map_err(Error::backend)?.unwrap_or_default();
        let (tip, changed) = Rewriter::new(&self.repo, &self.reader, session)?.run(&commits)?;
        if let Some(tip) = tip {
            self.repo.write_ref(REF, tip).map_err(Error::backend)?;
        }
        Notes::of(&self.repo).clear().map_err(Error::backend)?;
        self.repo.prune(PATIENCE).map_err(Error::backend)?;
        // Its git has the old packs open, and would vouch for objects that are gone.
        *self.reader.objects() = self.repo.objects();
        Ok(changed)
    }

    /// Stands in for the slot of a session that is forgotten. See [`backend::note_forgotten`].
    pub fn note_forgotten(&self, id: &CheckpointId, at: Timestamp) -> Result<Outcome> {
        self.change(id, message::root_update(id), |files, _, writer| {
            backend::note_forgotten(at, files, writer)
        })
    }

    /// Measures it.
    pub fn size(&self) -> Result<Size> {
        let bytes = backtrail_fs::tree_size(self.repo.dir()).map_err(Error::backend)?;
        Ok(Size { checkpoints: self.find("")?.len(), bytes })
    }

    fn tip(&self) -> Result<Option<Tip>> {
        let Some(commit) = self.version()? else {
            return Ok(None);
        };
        let tree = self.reader.objects().commit(commit).map_err(Error::backend)?.tree;
        Ok(Some(Tip { commit, tree }))
    }

    fn files(&self, tip: Option<Tip>, id: &CheckpointId) -> Result<FileSet> {
        let paths = tip.map(|tip| tree::files(&mut self.reader.objects(), tip.tree, id));
        let paths = paths.transpose().map_err(Error::backend)?.unwrap_or_default();
        Ok(FileSet::new(id.clone(), paths, self.reader.clone()))
    }

    /// Makes one commit of what `edit` does to a checkpoint, given its files and its folder.
    fn change(
        &self,
        id: &CheckpointId,
        message: String,
        edit: impl FnOnce(&FileSet, &str, &mut Writer) -> Result<Changes>,
    ) -> Result<Outcome> {
        let _lock = self.repo.lock(PATIENCE).map_err(Error::backend)?;
        let tip = self.tip()?;
        let mut writer = Writer::new(&self.repo, &self.reader).map_err(Error::backend)?;
        let folder = format!("{}/", tree::folder(id));
        let changes = edit(&self.files(tip, id)?, &folder, &mut writer)?;
        if changes.is_empty() {
            // The trees name it already, so it had been lost, and this mends the checkpoint.
            if writer.has_new_blob {
                writer.pack.finish().map_err(Error::backend)?;
            }
            return Ok(Outcome::Unchanged);
        }
        self.commit(writer.pack, tip, &folder, &changes, message).map_err(Error::backend)?;
        Ok(Outcome::Written)
    }

    fn commit(
        &self,
        mut pack: PackWriter,
        tip: Option<Tip>,
        folder: &str,
        changes: &Changes,
        message: String,
    ) -> backtrail_git::Result<()> {
        let base = tip.map(|tip| tip.tree);
        let tree = tree::apply(&mut self.reader.objects(), &mut pack, base, folder, changes)?;
        let parents = tip.map(|tip| tip.commit).into_iter().collect();
        let commit = Commit::new(tree, parents, Timestamp::now().as_second(), message.into());
        let commit = pack.add(Kind::Commit, &commit.encode())?;
        pack.finish()?;
        self.repo.write_ref(REF, commit)
    }

    /// The commits up to `tip`, parents first.
    fn history(&self, tip: ObjectId) -> backtrail_git::Result<Vec<ObjectId>> {
        let args = ["rev-list", "--topo-order", "--reverse", &tip.to_string()];
        let listing = self.repo.git().args(args).run()?;
        listing.trim_ascii().split(|byte| *byte == b'\n').map(ObjectId::from_hex).collect()
    }
}

impl PersistentStore for GitStore {
    fn find(&self, prefix: &str) -> Result<Vec<CheckpointId>> {
        let Some(tip) = self.tip()? else { return Ok(Vec::new()) };
        tree::find(&mut self.reader.objects(), tip.tree, prefix).map_err(Error::backend)
    }

    fn read(&self, id: &CheckpointId) -> Result<Option<Checkpoint>> {
        Checkpoint::load(self.files(self.tip()?, id)?)
    }

    fn write(&self, request: &WriteRequest) -> Result<Outcome> {
        self.change(request.checkpoint_id(), message::describe(request), |files, folder, writer| {
            backend::apply(request, files, folder, writer)
        })
    }
}
