//! Keeps Entire's branch in the user's repository up to date, for teams that use both programs.

use std::io::Read;
use std::sync::OnceLock;
use std::time::Duration;

use backtrail_checkpoint::backend::{ENTIRE_CHUNK_SIZE, recut};
use backtrail_checkpoint::record::SessionRecord;
use backtrail_checkpoint::{
    Checkpoint, CheckpointId, CopyCheckpoint, Error, HashCheck, Outcome, Packed, PersistentStore,
    Result, WriteRequest,
};
use backtrail_git::{Attendance, Repository};
use backtrail_store_git::{ENTIRE_BRANCH, GitStore, Remote, start_entire_branch};

use crate::Recorder;

/// The first write copies all that Entire has stored.
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// The request that brings Entire's branch up to date with a checkpoint.
pub(crate) fn copy_for_entire(checkpoint: &Checkpoint) -> Result<WriteRequest> {
    let copy = in_entires_form(checkpoint)?;
    // A document that has grown does not start like the shorter one, so it cannot be merged. But the
    // branch may have more of somebody else's session than this clone has.
    Ok(match copy.sessions().iter().all(|session| session.record.origin.is_none()) {
        true => CopyCheckpoint::mirrored(copy).into(),
        false => CopyCheckpoint::sent(copy).into(),
    })
}

/// Returns a checkpoint as Entire would have stored it. Nothing is written.
///
/// Transcripts are cut only above 50 MiB, and those of Gemini CLI and OpenCode are one document.
fn in_entires_form(checkpoint: &Checkpoint) -> Result<Checkpoint> {
    let pack = |record: &SessionRecord, transcript: &mut dyn Read| {
        let agent = record.agent.as_deref().and_then(backtrail_agents::by_display_name);
        let packed = agent.map(|agent| agent.pack(transcript, record.transcript_start()));
        Ok(packed.transpose()?.flatten().and_then(|(it, start)| Some((Packed::new(it)?, start))))
    };
    recut(checkpoint, ENTIRE_CHUNK_SIZE, &pack)
}

/// The branch, as the secondary of a mirror.
#[derive(Debug)]
pub(crate) struct EntireBranch {
    repo: Repository,
    own: GitStore,
    remote: OnceLock<Remote>,
}

impl EntireBranch {
    /// No process starts until it is used.
    pub(crate) fn new(repo: &Repository, own: &GitStore) -> Self {
        Self { repo: repo.clone(), own: own.clone(), remote: OnceLock::new() }
    }

    fn remote(&self) -> Result<&Remote> {
        if let Some(remote) = self.remote.get() {
            return Ok(remote);
        }
        let remote = open(&self.repo, &self.own)?;
        Ok(self.remote.get_or_init(|| remote))
    }
}

impl PersistentStore for EntireBranch {
    fn find(&self, prefix: &str) -> Result<Vec<CheckpointId>> {
        self.remote()?.find(prefix)
    }

    fn read(&self, id: &CheckpointId) -> Result<Option<Checkpoint>> {
        self.remote()?.read(id)
    }

    /// A request is in Backtrail's form, so this copies what it has led to in the primary.
    fn write(&self, request: &WriteRequest) -> Result<Outcome> {
        let id = request.checkpoint_id();
        let stored = self.own.read(id)?.filter(|_| id.is_hex());
        let Some(checkpoint) = stored else { return Ok(Outcome::Unchanged) };
        let is_own = checkpoint.sessions().iter().any(|session| session.record.origin.is_none());
        let request = copy_for_entire(&checkpoint)?;
        start_entire_branch(&self.repo).map_err(Error::backend)?;
        self.remote()?.update(|batch| match is_own || batch.base().contains(id)? {
            true => batch.write(&request),
            false => Ok(Outcome::Unchanged),
        })
    }
}

fn open(repo: &Repository, own: &GitStore) -> Result<Remote> {
    Remote::open(own, repo, &repo.as_endpoint(), ENTIRE_BRANCH, Attendance::Unattended(TIME_LIMIT))
}

impl Recorder {
    /// Hashes the transcripts that Entire wrote, and says in sentences what is amiss with them.
    ///
    /// None of it is Backtrail's to mend, and wrong hashes are common in Entire's early data.
    pub fn verify_entire(&self) -> crate::Result<Vec<String>> {
        let (mut differing, mut unreadable) = (0, 0);
        for id in self.checkpoints().entire().find("")? {
            let Ok(Some(checkpoint)) = self.checkpoints().entire().read(&id) else {
                unreadable += 1;
                continue;
            };
            for session in checkpoint.sessions() {
                match checkpoint.verify(session.slot) {
                    Ok(check) => differing += usize::from(check == HashCheck::Differs),
                    Err(_) => unreadable += 1,
                }
            }
        }
        let counts = [
            (differing, "do not match their hashes, and are read all the same"),
            (unreadable, "are missing from this clone or damaged"),
        ];
        let amiss = counts.into_iter().filter(|(count, _)| *count > 0);
        let amiss = amiss.map(|(count, how)| format!("Entire's transcripts that {how}: {count}."));
        Ok(self.unreadable_entire_branches()?.into_iter().chain(amiss).collect())
    }

    /// Says in sentences which of Entire's branches are passed over.
    pub fn unreadable_entire_branches(&self) -> crate::Result<Vec<String>> {
        let names = self.checkpoints().entire().unreadable_branches()?.into_iter();
        Ok(names.map(|name| format!("This clone lacks the files of {name}.")).collect())
    }

    /// Entire's branch in the user's repository, if this clone writes to it or ever has.
    pub fn entire_branch(&self) -> crate::Result<Option<Remote>> {
        let is_written = self.settings().writes_entire() || self.state().entire_backlog().exists();
        Ok(is_written.then(|| open(self.repo(), self.checkpoints().own())).transpose()?)
    }
}
