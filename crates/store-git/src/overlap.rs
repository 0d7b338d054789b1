//! What a remote has already of the checkpoints that it is about to be sent.
//!
//! A session's checkpoints share most of their blobs, but git leaves out only those that it finds
//! in the folders that a push changes. To look in all would cost more the more checkpoints there
//! are. So it is told of the fullest checkpoint of each session that this clone has sent there.

use std::collections::BTreeSet;

use backtrail_checkpoint::{Checkpoint, CheckpointId, Error, Result};
use backtrail_git::{
    Commit, Effort, Kind, Mode, ObjectFormat, ObjectId, PrivateRepo, Tree, TreeEntry,
};

use crate::Snapshot;
use crate::notes::Notes;

/// So many checkpoints of one push are looked at. A session that is missed is sent whole once more.
const MAX_CHECKPOINTS: usize = 64;

pub(crate) struct Overlap {
    /// A commit whose top holds the blobs of the new checkpoints that the remote has, if any.
    pub(crate) common: Option<ObjectId>,
    notes: Notes,
    /// The notes to keep once the push has arrived.
    fuller: Vec<(String, CheckpointId)>,
}

impl Overlap {
    /// Compares the tip of the remote that `name` stands for with what is to become its tip.
    ///
    /// The caller holds the write lock.
    pub(crate) fn between(
        repo: &PrivateRepo,
        name: &str,
        base: &Snapshot,
        next: ObjectId,
    ) -> Result<Self> {
        let mut this = Self { common: None, notes: Notes::of(repo), fuller: Vec::new() };
        let parents = base.reader.objects().commit(next).map_err(Error::backend)?.parents;
        // A rewritten history is sent as git sees fit.
        if parents != base.version().as_slice() {
            return Ok(this);
        }
        let next = Snapshot::new(&base.reader, Some(next))?;
        let changed = next.changed_since(base.version())?.unwrap_or_default();
        let readable = changed.iter().take(MAX_CHECKPOINTS).filter_map(|id| next.read(id).ok()?);
        let mut checkpoints: Vec<_> = readable.map(|one| (blobs(&one), one)).collect();
        checkpoints.sort_by_key(|(blobs, _)| blobs.len());
        let mut common = BTreeSet::new();
        for (blobs, checkpoint) in &checkpoints {
            for session in checkpoint.sessions() {
                let key = format!("{name} {}", session.record.session_id);
                let key = ObjectFormat::Sha256.hash(Kind::Blob, key.as_bytes()).to_string();
                let earlier = this.earlier(&key, base);
                if earlier.len() <= blobs.len() {
                    this.fuller.push((key, checkpoint.id().clone()));
                }
                common.extend(earlier.intersection(blobs));
            }
        }
        if !common.is_empty() {
            this.common = Some(commit_of(repo, common).map_err(Error::backend)?);
        }
        Ok(this)
    }

    /// Notes that the push has arrived. A note that is lost costs only bytes.
    pub(crate) fn arrived(self) {
        for (key, id) in self.fuller {
            self.notes.write(&key, id.as_str().as_bytes()).ok();
        }
    }

    /// A note only says where to look, so that one which is stale does no harm.
    fn earlier(&self, key: &str, base: &Snapshot) -> BTreeSet<ObjectId> {
        let id = self.notes.read(key).and_then(|note| str::from_utf8(&note).ok()?.parse().ok());
        let checkpoint = id.and_then(|id| base.read(&id).ok()?);
        checkpoint.as_ref().map(blobs).unwrap_or_default()
    }
}

fn commit_of(repo: &PrivateRepo, blobs: BTreeSet<ObjectId>) -> backtrail_git::Result<ObjectId> {
    let entry = |id: ObjectId| TreeEntry { name: id.to_string().into(), mode: Mode::File, id };
    let tree = Tree { entries: blobs.into_iter().map(entry).collect() };
    let mut pack = repo.pack(Effort::Thorough)?;
    let tree = pack.add(Kind::Tree, &tree.encode())?;
    let commit = Commit::new(tree, Vec::new(), 0, "Already sent\n".into());
    let commit = pack.add(Kind::Commit, &commit.encode())?;
    pack.finish().map(|_| commit)
}

fn blobs(checkpoint: &Checkpoint) -> BTreeSet<ObjectId> {
    checkpoint.files().content_ids().filter_map(|id| id.as_str().parse().ok()).collect()
}
