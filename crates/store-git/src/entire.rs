//! Reading what Entire has stored.
//!
//! Entire keeps checkpoints on one branch, which a clone also has as a remote-tracking branch of
//! each remote, or on one ref each. Those that Backtrail has fetched are on the same refs of the
//! private repository. One checkpoint may be in several of these places.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use backtrail_checkpoint::backend::FileSet;
use backtrail_checkpoint::{Checkpoint, CheckpointId, Error, Result};
use backtrail_git::{Commit, ObjectId, Repository};

use crate::reader::{Host, Reader};
use crate::{ENTIRE_BRANCH, GitStore, Snapshot, tree};

/// The `origin` of every slot that is read from Entire's data.
pub const ENTIRE_ORIGIN: &str = "Entire";
/// The refs of single checkpoints lie below this, as `<last two characters>/<id>`.
pub const ENTIRE_REFS: &str = "refs/entire/checkpoints";
/// The second pattern is for the remotes that have a slash in their names.
const TRACKING: [&str; 2] =
    ["refs/remotes/*/entire/checkpoints/v1", "refs/remotes/*/*/entire/checkpoints/v1"];

/// The checkpoints that Entire has written, which are only ever read.
#[derive(Debug)]
pub struct EntireStore {
    repo: Repository,
    own: GitStore,
    places: Mutex<Option<Arc<Places>>>,
}

/// Where checkpoints are. Those in the private repository come first: it is never a partial clone.
#[derive(Debug, Default)]
struct Places {
    refs: BTreeMap<CheckpointId, Vec<(Arc<Reader>, ObjectId)>>,
    branches: Vec<Snapshot>,
    unreadable: Vec<String>,
}

/// A checkpoint as one place has it.
struct Version<'a> {
    reader: &'a Arc<Reader>,
    tip: ObjectId,
    /// Its folder in the tip's tree, which is the top for a ref of its own.
    folder: String,
    tree: ObjectId,
}

impl EntireStore {
    /// Prepares to read. No process starts until then, and the refs are listed only once.
    pub fn new(repo: &Repository, own: &GitStore) -> Self {
        Self { repo: repo.clone(), own: own.clone(), places: Mutex::default() }
    }

    /// Has the next read list the refs again.
    pub fn reload(&self) {
        self.places.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    /// Returns the ids that start with `prefix` in either case, sorted.
    pub fn find(&self, prefix: &str) -> Result<Vec<CheckpointId>> {
        let places = self.places()?;
        let mut ids: BTreeSet<_> =
            places.refs.keys().filter(|id| id.has_prefix(prefix)).cloned().collect();
        for branch in &places.branches {
            ids.extend(branch.find(prefix)?);
        }
        Ok(ids.into_iter().collect())
    }

    /// The commits of all its refs, which change whenever any checkpoint does.
    pub fn tips(&self) -> Result<Vec<ObjectId>> {
        let places = self.places()?;
        let single = places.refs.values().flatten().map(|(_, tip)| *tip);
        Ok(places.branches.iter().filter_map(Snapshot::version).chain(single).collect())
    }

    /// Lists every checkpoint with objects that change whenever it does, and opens none.
    pub fn editions(&self) -> Result<BTreeMap<CheckpointId, BTreeSet<ObjectId>>> {
        let (places, mut editions) = (self.places()?, BTreeMap::<_, BTreeSet<_>>::new());
        for (id, tips) in &places.refs {
            editions.entry(id.clone()).or_default().extend(tips.iter().map(|(_, tip)| *tip));
        }
        for branch in &places.branches {
            for (id, tree) in branch.trees()? {
                editions.entry(id).or_default().insert(tree);
            }
        }
        Ok(editions)
    }

    /// Names the branches that are passed over since they do not open, as in a clone without trees.
    pub fn unreadable_branches(&self) -> Result<Vec<String>> {
        Ok(self.places()?.unreadable.clone())
    }

    /// Opens a checkpoint, if it exists. Its slots have [`ENTIRE_ORIGIN`], whatever they claim.
    ///
    /// Of versions that differ, this is the one that was changed last, among those that open.
    pub fn read(&self, id: &CheckpointId) -> Result<Option<Checkpoint>> {
        let places = self.places()?;
        let mut versions = places.versions(id)?;
        if versions.iter().any(|version| version.tree != versions[0].tree) {
            let timed =
                versions.into_iter().map(|it| Ok((it.reader.last_change(it.tip, &it.folder)?, it)));
            let mut timed = timed.collect::<Result<Vec<_>>>()?;
            timed.sort_by_key(|(time, _)| Reverse(*time));
            versions = timed.into_iter().map(|(_, version)| version).collect();
        }
        let mut failure = None;
        for version in versions {
            match tree::files(version.reader, id, Some(version.tree)).and_then(Checkpoint::load) {
                Ok(Some(checkpoint)) => return Ok(Some(checkpoint.with_origin(ENTIRE_ORIGIN))),
                Ok(None) => {}
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        failure.map_or(Ok(None), Err)
    }

    /// Hands over every version that any checkpoint has had, with the commit that brought it.
    ///
    /// Each comes once, and within one ref the oldest come first. One whose files cannot be
    /// listed is handed over as that error.
    pub fn visit(
        &self,
        each: &mut dyn FnMut(Result<FileSet>, &Commit) -> Result<()>,
    ) -> Result<()> {
        let (places, mut seen) = (self.places()?, HashSet::new());
        for branch in &places.branches {
            branch.visit_unseen(&mut seen, each)?;
        }
        for (id, tips) in &places.refs {
            for (reader, tip) in tips {
                for commit in reader.history(*tip)? {
                    let commit = reader.objects().commit(commit).map_err(Error::backend)?;
                    if seen.insert((id.clone(), commit.tree)) {
                        each(tree::files(reader, id, Some(commit.tree)), &commit)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn places(&self) -> Result<Arc<Places>> {
        let mut known = self.places.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(places) = &*known {
            return Ok(places.clone());
        }
        let mut places = Places::default();
        for prefix in [ENTIRE_BRANCH, ENTIRE_REFS] {
            places.add(&self.own.reader, self.own.repo().refs(prefix).map_err(Error::backend)?);
        }
        let refs = self.repo.refs(&[[ENTIRE_BRANCH, ENTIRE_REFS], TRACKING].concat());
        let reader = Arc::new(Reader::new(Host::User(self.repo.clone(), self.own.repo().clone())));
        places.add(&reader, refs.map_err(Error::backend)?);
        Ok(known.insert(Arc::new(places)).clone())
    }
}

impl Places {
    fn add(&mut self, reader: &Arc<Reader>, refs: BTreeMap<String, ObjectId>) {
        for (name, tip) in refs {
            if let Some(id) = checkpoint_of_ref(&name) {
                self.refs.entry(id).or_default().push((reader.clone(), tip));
            } else if (name == ENTIRE_BRANCH || name.starts_with("refs/remotes/"))
                && self.branches.iter().all(|branch| branch.version() != Some(tip))
            {
                match Snapshot::new(reader, Some(tip)) {
                    Ok(branch) => self.branches.push(branch),
                    Err(_) => self.unreadable.push(name),
                }
            }
        }
    }

    fn versions(&self, id: &CheckpointId) -> Result<Vec<Version<'_>>> {
        let mut versions = Vec::new();
        for (reader, tip) in self.refs.get(id).into_iter().flatten() {
            let tree = reader.objects().commit(*tip).map_err(Error::backend)?.tree;
            versions.push(Version { reader, tip: *tip, folder: String::new(), tree });
        }
        for branch in &self.branches {
            if let Some((tip, tree)) = branch.version().zip(branch.folder(id)?) {
                versions.push(Version {
                    reader: &branch.reader,
                    tip,
                    folder: tree::folder(id),
                    tree,
                });
            }
        }
        Ok(versions)
    }
}

/// The checkpoint that a ref of Entire's holds. The refs of its abandoned layouts hold none.
pub fn checkpoint_of_ref(name: &str) -> Option<CheckpointId> {
    let (shard, id) = name.strip_prefix(ENTIRE_REFS)?.strip_prefix('/')?.split_once('/')?;
    id.parse().ok().filter(|_| shard.len() == 2 && id.ends_with(shard))
}

/// Creates Entire's branch where a remote has it, `origin` before others, unless it exists.
///
/// Without this, what is written to the branch would be unrelated to the team's.
pub fn start_entire_branch(repo: &Repository) -> backtrail_git::Result<()> {
    let refs = repo.refs(&[&[ENTIRE_BRANCH][..], &TRACKING].concat())?;
    let first = refs.iter().min_by_key(|(name, _)| !name.starts_with("refs/remotes/origin/"));
    let Some((_, tip)) = first.filter(|_| !refs.contains_key(ENTIRE_BRANCH)) else { return Ok(()) };
    let git = repo.git().args(["-c", "core.hooksPath=/dev/null", "update-ref"]);
    git.args([ENTIRE_BRANCH, &tip.to_string(), ""]).run().map(drop)
}
