//! From a name, or from a commit, to what was recorded.

use std::collections::BTreeMap;

use backtrail_checkpoint::{
    Checkpoint, CheckpointId, PersistentStore, Session, SessionId, trailer,
};
use backtrail_corpus::Record;
use backtrail_git::{Commit, ObjectId};
use backtrail_steps::{SavedStep, Scope};
use bstr::ByteSlice as _;

use crate::lines::{Blobs, Records, Trust};
use crate::{Error, Recorder, Result, Share};

/// A shorter prefix of an id is more likely a slip than a choice.
pub(crate) const MIN_PREFIX: usize = 4;
/// A date is the start of hundreds of sessions' ids, and a few show that it is ambiguous.
const MAX_CANDIDATES: usize = 5;

/// What a name on the command line stands for.
#[derive(Debug)]
pub enum Target {
    /// A commit of the user's.
    Commit(Box<LinkedCommit>),
    /// A checkpoint.
    Checkpoint(Box<Checkpoint>),
    /// A session in the corpus.
    Session(Box<Record>),
    /// A step.
    Step(Box<SavedStep>),
}

/// A commit, and the checkpoints that it is linked to. They need not be stored here.
#[derive(Clone, Debug)]
pub struct LinkedCommit {
    /// Its id.
    pub id: ObjectId,
    /// Its content.
    pub commit: Commit,
    /// The ids in its trailers, then those linked from the checkpoint's side.
    pub checkpoints: Vec<CheckpointId>,
    /// Who wrote the lines that it added, if anything is on record.
    pub share: Option<Share>,
}

impl LinkedCommit {
    /// The first line of its message.
    pub fn subject(&self) -> String {
        self.commit.message.trim_ascii().lines().next().unwrap_or_default().to_str_lossy().into()
    }
}

impl Recorder {
    /// Reads a commit, and finds its links.
    pub fn linked_commit(&self, id: ObjectId) -> Result<LinkedCommit> {
        self.link(&Records::of(self.state()), &mut Blobs::new(self), id)
    }

    fn link(&self, records: &Records, blobs: &mut Blobs, id: ObjectId) -> Result<LinkedCommit> {
        let missing = || backtrail_git::Error::Missing { name: id.to_string() };
        let commit = Commit::clone(&*blobs.commit(id)?.ok_or_else(missing)?);
        let record = match records.get(id)? {
            Some(own) => Some(own.lines.clone()),
            None => self.infer_record(records, blobs, id, &commit, Trust::Unrelated)?,
        };
        let mut checkpoints = trailer::ids(&commit.message);
        for linked in record.iter().flat_map(|record| &record.checkpoints) {
            checkpoints.extend((!checkpoints.contains(linked)).then(|| linked.clone()));
        }
        Ok(LinkedCommit { id, commit, checkpoints, share: record.as_ref().map(Share::of) })
    }

    /// Finds what a git revision, or an id of ours or the start of one, stands for.
    pub fn resolve(&self, name: &str) -> Result<Target> {
        let mut found = Vec::new();
        if let Some(id) = self.repo().resolve_commit(name)? {
            let target = Target::Commit(Box::new(self.linked_commit(id)?));
            // A branch or tag means what it means to git. Only an abbreviation has rivals.
            if !id.to_string().starts_with(name) {
                return Ok(target);
            }
            found.push((format!("commit {id:.12}"), target));
        }
        if name.len() >= MIN_PREFIX {
            for id in self.checkpoints().find(name)? {
                let checkpoint =
                    self.checkpoints().read(&id)?.map(Box::new).map(Target::Checkpoint);
                found.extend(checkpoint.map(|checkpoint| (format!("checkpoint {id}"), checkpoint)));
            }
            for record in self.lane()?.find(name)?.items {
                found.push((
                    format!("session {}", record.session_id()),
                    Target::Session(Box::new(record)),
                ));
            }
            let steps = self.steps().history(Scope::AllWorkTrees)?;
            for saved in steps.into_iter().filter(|saved| saved.step.id.starts_with(name)) {
                found.push((format!("step {:.12}", saved.step.id), Target::Step(Box::new(saved))));
            }
            // A session that is not in this user's corpus lives on in its latest checkpoint.
            if found.is_empty() {
                for (session, checkpoint) in self.stored_sessions(name)? {
                    let target = Target::Checkpoint(Box::new(checkpoint));
                    found.push((format!("session {session}"), target));
                }
            }
        }
        if name.len() < MIN_PREFIX && found.is_empty() && !name.is_empty() {
            let whole =
                self.lane()?.find(name)?.items.into_iter().find(|it| it.session_id() == name);
            found.extend(whole.map(|it| (format!("session {name}"), Target::Session(it.into()))));
        }
        let (candidates, mut targets): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        match targets.pop() {
            None if self.has_forgotten(name) => Err(Error::Forgotten { name: name.into() }),
            None => Err(Error::UnknownRef { name: name.into() }),
            Some(target) if targets.is_empty() => Ok(target),
            Some(_) => Err(Error::AmbiguousRef { name: name.into(), candidates }),
        }
    }

    /// Reads the checkpoints that a target is linked to, oldest first, and names those not stored.
    pub fn checkpoints_of(&self, target: &Target) -> Result<(Vec<Checkpoint>, Vec<CheckpointId>)> {
        let ids = match target {
            Target::Commit(commit) => commit.checkpoints.clone(),
            Target::Checkpoint(checkpoint) => vec![checkpoint.id().clone()],
            Target::Session(record) => self.checkpoints_holding(|id| id == record.session_id())?,
            Target::Step(_) => Vec::new(),
        };
        let (mut stored, mut missing) = (Vec::new(), Vec::new());
        for id in ids {
            match self.checkpoints().read(&id)? {
                Some(checkpoint) => stored.push(checkpoint),
                None => missing.push(id),
            }
        }
        stored.sort_by_key(Checkpoint::created_at);
        Ok((stored, missing))
    }

    /// Finds the corpus record of a session, or of the session that took a step.
    pub fn session_of(&self, target: &Target) -> Result<Option<Record>> {
        let about = match target {
            Target::Session(record) => return Ok(Some((**record).clone())),
            Target::Step(saved) => &saved.step.context,
            Target::Commit(_) | Target::Checkpoint(_) => return Ok(None),
        };
        match (&about.agent, &about.session_id) {
            (Some(agent), Some(id)) => Ok(self.lane()?.latest(agent, id)?),
            _ => Ok(None),
        }
    }

    /// Finds the sessions in checkpoints that `name` is the id of, or else the start of.
    ///
    /// Each comes with its latest checkpoint that has its transcript, or else its latest.
    fn stored_sessions(&self, name: &str) -> Result<Vec<(String, Checkpoint)>> {
        let mut slots = BTreeMap::<_, Vec<_>>::new();
        for one in self.checkpoints().list()?.checkpoints {
            for Session { slot, record, .. } in one.sessions.iter().rev() {
                if record.session_id.has_prefix(name) {
                    let id = record.session_id.without_date().to_owned();
                    slots.entry(id).or_default().push((one.id.clone(), *slot));
                }
            }
        }
        if slots.contains_key(name) {
            slots.retain(|session, _| session == name);
        }
        let mut found = Vec::new();
        for (session, slots) in slots.into_iter().take(MAX_CANDIDATES) {
            let read = |id: &CheckpointId| self.checkpoints().read(id);
            let is_whole = |(id, slot): &&(_, _)| matches!(read(id), Ok(Some(it)) if matches!(it.transcript(*slot), Ok(Some(_))));
            let (id, _) = slots.iter().find(is_whole).unwrap_or(&slots[0]);
            found.extend(read(id)?.map(|checkpoint| (session, checkpoint)));
        }
        Ok(found)
    }

    pub(crate) fn checkpoints_holding(
        &self,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<CheckpointId>> {
        holding(self.checkpoints(), |id| is_wanted(id.as_str()) || is_wanted(id.without_date()))
    }

    /// Lists commits as `git log` would, newest first. With no `revisions`, those of `HEAD`.
    pub fn log(
        &self,
        revisions: &[String],
        limit: Option<usize>,
    ) -> Result<impl Iterator<Item = Result<LinkedCommit>>> {
        let mut git =
            self.repo().git().arg("rev-list").args(limit.map(|n| format!("--max-count={n}")));
        git = git.arg("--end-of-options").args(revisions);
        let listing = match (revisions, self.head().commit) {
            ([], None) => Vec::new(),
            ([], Some(head)) => git.args([&head.to_string(), "--"]).run()?,
            _ => git.arg("--").run().map_err(|error| match error {
                backtrail_git::Error::Failed { code: Some(128), .. } => {
                    Error::UnknownRevisions { revisions: revisions.join(" ") }
                }
                error => error.into(),
            })?,
        };
        let ids = listing.lines().map(ObjectId::from_hex).collect::<Result<Vec<_>, _>>()?;
        Ok(self.linked_commits(ids))
    }

    /// Reads commits and finds their links, one by one.
    pub fn linked_commits(&self, ids: Vec<ObjectId>) -> impl Iterator<Item = Result<LinkedCommit>> {
        let (records, mut blobs) = (Records::of(self.state()), Blobs::new(self));
        ids.into_iter().map(move |id| self.link(&records, &mut blobs, id))
    }

    /// Lists the files that a commit changed, against its first parent, with their added and
    /// removed lines. A binary file has no counts, and the oldest commit of a shallow clone no files.
    pub fn line_counts(&self, commit: &LinkedCommit) -> Result<Vec<FileCounts>> {
        let base = match commit.commit.parents.first() {
            Some(parent) => Blobs::new(self).tree_of(Some(*parent))?,
            None => Some(self.repo().object_format().empty_tree()),
        };
        let Some(base) = base else { return Ok(Vec::new()) };
        let trees = [base, commit.id].map(|id| id.to_string());
        let args = ["diff-tree", "-r", "--numstat", "-z", "--no-renames"];
        let listing = self.repo().git().args(args).args(trees).run()?;
        let parse = |entry: &[u8]| {
            let mut fields = entry.splitn_str(3, "\t").map(|field| field.to_str_lossy());
            let (added, removed, path) = (fields.next()?, fields.next()?, fields.next()?);
            Some(FileCounts {
                path: path.into(),
                lines: added.parse().ok().zip(removed.parse().ok()),
            })
        };
        Ok(listing.split_str("\0").filter_map(parse).collect())
    }
}

/// Lists the checkpoints of a store that hold a wanted session, oldest first.
pub(crate) fn holding(
    store: &impl PersistentStore,
    is_wanted: impl Fn(&SessionId) -> bool,
) -> Result<Vec<CheckpointId>> {
    let mut all = store.list()?.checkpoints;
    all.retain(|one| one.sessions.iter().any(|session| is_wanted(&session.record.session_id)));
    Ok(all.into_iter().rev().map(|one| one.id).collect())
}

/// How much a commit changed one file.
#[derive(Clone, Debug)]
pub struct FileCounts {
    /// The file.
    pub path: String,
    /// The lines added and removed, unless it is binary.
    pub lines: Option<(u64, u64)>,
}
