//! Reading the checkpoints of one commit, and of those before it.

use std::collections::{BTreeMap, HashSet};
use std::io::Read as _;
use std::sync::{Arc, Mutex, PoisonError};

use backtrail_checkpoint::backend::{ContentId, ContentReader as _, FileSet};
use backtrail_checkpoint::{Checkpoint, CheckpointId, Error, Result};
use backtrail_git::{Commit, Mode, ObjectId, Tree};

use crate::reader::Reader;
use crate::tree;

/// The folder at the top that holds the purge markers.
pub(crate) const MARKERS: &str = "purges";
const MAX_MARKER_SIZE: u64 = 16 << 20;

/// Folders by their names.
type Folders = BTreeMap<String, ObjectId>;

/// A store as one of its commits has it.
#[derive(Debug)]
pub struct Snapshot {
    pub(crate) reader: Arc<Reader>,
    pub(crate) commit: Option<ObjectId>,
    pub(crate) tree: Option<ObjectId>,
    top: Folders,
    /// The shard that was read last. Checkpoints are mostly read in the order of their ids.
    shard: Mutex<Option<(ObjectId, Arc<Folders>)>>,
}

impl Snapshot {
    /// With no commit, it is empty.
    pub(crate) fn new(reader: &Arc<Reader>, commit: Option<ObjectId>) -> Result<Self> {
        let tree = commit.map(|id| reader.objects().commit(id)).transpose();
        let tree = tree.map_err(Error::backend)?.map(|commit| commit.tree);
        let top = folders(reader, tree)?;
        Ok(Self { reader: reader.clone(), commit, tree, top, shard: Mutex::default() })
    }

    /// Its commit, unless the store was empty.
    pub fn version(&self) -> Option<ObjectId> {
        self.commit
    }

    /// Returns the ids that start with `prefix` in either case, sorted.
    pub fn find(&self, prefix: &str) -> Result<Vec<CheckpointId>> {
        let mut ids = Vec::new();
        for name in self.top.keys() {
            if name.bytes().zip(prefix.bytes()).all(|(a, b)| a.eq_ignore_ascii_case(&b)) {
                ids.extend(self.shard(name)?.keys().filter_map(|rest| id_of(name, rest)));
            }
        }
        ids.retain(|id| id.has_prefix(prefix));
        Ok(ids)
    }

    /// Lists every checkpoint with its tree.
    pub(crate) fn trees(&self) -> Result<Vec<(CheckpointId, ObjectId)>> {
        let mut trees = Vec::new();
        for name in self.top.keys() {
            let shard = self.shard(name)?;
            trees.extend(shard.iter().filter_map(|(rest, tree)| Some((id_of(name, rest)?, *tree))));
        }
        Ok(trees)
    }

    /// Whether it has a checkpoint, readable or not.
    pub fn contains(&self, id: &CheckpointId) -> Result<bool> {
        Ok(self.folder(id)?.is_some())
    }

    /// The files of a checkpoint. There are none if it does not exist.
    pub fn files(&self, id: &CheckpointId) -> Result<FileSet> {
        tree::files(&self.reader, id, self.folder(id)?)
    }

    /// Opens a checkpoint, if it exists.
    pub fn read(&self, id: &CheckpointId) -> Result<Option<Checkpoint>> {
        Checkpoint::load(self.files(id)?)
    }

    /// Lists the checkpoints that differ from those of another version, unless that is gone.
    pub fn changed_since(&self, old: Option<ObjectId>) -> Result<Option<Vec<CheckpointId>>> {
        let size = old.map(|id| self.reader.objects().size(id)).transpose();
        if size.map_err(Error::backend)? == Some(None) {
            return Ok(None);
        }
        let old = Self::new(&self.reader, old)?;
        let mut ids = Vec::new();
        for name in differing(&old.top, &self.top) {
            let (before, after) = (old.shard(name)?, self.shard(name)?);
            ids.extend(differing(&before, &after).into_iter().filter_map(|rest| id_of(name, rest)));
        }
        Ok(Some(ids))
    }

    /// Reads the purge markers, by name. One that is too large is cut short.
    pub fn markers(&self) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut markers = BTreeMap::new();
        for entry in entries(&self.reader, self.top.get(MARKERS).copied())?.entries {
            let name = entry.name.to_string();
            let Some(name) = name.strip_suffix(".json").filter(|_| entry.mode == Mode::File) else {
                continue;
            };
            let mut bytes = Vec::new();
            if let Some(content) = self.reader.open(&ContentId::new(entry.id.to_string()))? {
                content.take(MAX_MARKER_SIZE).read_to_end(&mut bytes).map_err(Error::backend)?;
            }
            markers.insert(name.to_owned(), bytes);
        }
        Ok(markers)
    }

    /// Hands over every version that any checkpoint has had, with the commit that brought it.
    ///
    /// The oldest come first. One whose files cannot be listed is handed over as that error.
    pub fn visit(
        &self,
        each: &mut dyn FnMut(Result<FileSet>, &Commit) -> Result<()>,
    ) -> Result<()> {
        self.visit_unseen(&mut HashSet::new(), each)
    }

    /// Like [`Self::visit`], without the versions whose trees have been `seen`.
    pub(crate) fn visit_unseen(
        &self,
        seen: &mut HashSet<(CheckpointId, ObjectId)>,
        each: &mut dyn FnMut(Result<FileSet>, &Commit) -> Result<()>,
    ) -> Result<()> {
        for id in self.commit.map(|tip| self.reader.history(tip)).transpose()?.unwrap_or_default() {
            let commit = self.reader.objects().commit(id).map_err(Error::backend)?;
            let then = Self::new(&self.reader, Some(id))?;
            let changed = then.changed_since(commit.parents.first().copied())?;
            for checkpoint in changed.map_or_else(|| then.find(""), Ok)? {
                if then.folder(&checkpoint)?.is_some_and(|f| seen.insert((checkpoint.clone(), f))) {
                    each(then.files(&checkpoint), &commit)?;
                }
            }
        }
        Ok(())
    }

    pub(crate) fn folder(&self, id: &CheckpointId) -> Result<Option<ObjectId>> {
        let (name, rest) = id.as_str().split_at(2);
        Ok(self.shard(name)?.get(rest).copied())
    }

    fn shard(&self, name: &str) -> Result<Arc<Folders>> {
        let Some(&id) = self.top.get(name).filter(|_| name.len() == 2) else {
            return Ok(Arc::default());
        };
        let mut last = self.shard.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, shard)) = last.as_ref().filter(|(known, _)| *known == id) {
            return Ok(shard.clone());
        }
        Ok(last.insert((id, Arc::new(folders(&self.reader, Some(id))?))).1.clone())
    }
}

fn id_of(shard: &str, rest: &str) -> Option<CheckpointId> {
    format!("{shard}{rest}").try_into().ok()
}

fn entries(reader: &Reader, tree: Option<ObjectId>) -> Result<Tree> {
    tree.map_or(Ok(Tree::default()), |id| reader.objects().tree(id).map_err(Error::backend))
}

fn folders(reader: &Reader, tree: Option<ObjectId>) -> Result<Folders> {
    let folders = entries(reader, tree)?.entries.into_iter().filter(|e| e.mode == Mode::Tree);
    Ok(folders.map(|entry| (entry.name.to_string(), entry.id)).collect())
}

/// The names that only one side has, or that have other content, sorted.
fn differing<'a>(old: &'a Folders, new: &'a Folders) -> Vec<&'a String> {
    let changed = new.iter().filter(|(name, id)| old.get(*name) != Some(id)).map(|(name, _)| name);
    let mut names: Vec<_> = old.keys().filter(|name| !new.contains_key(*name)).collect();
    names.extend(changed);
    names.sort_unstable();
    names
}
