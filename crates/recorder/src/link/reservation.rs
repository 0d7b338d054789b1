//! A checkpoint id that waits for a commit to carry it.

use std::path::PathBuf;

use backtrail_checkpoint::{CheckpointId, trailer};
use backtrail_fs::schema::Time;
use backtrail_fs::{Document, cache_document, remove_document, remove_file};
use backtrail_git::{Change, Commit, Kind, Mode, ObjectFormat, ObjectId};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Contributor;
use crate::ledger::Observation;
use crate::state::documents_in;
use crate::{Result, StateDir};

/// A commit that has not come after this long has failed.
const KEEP_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);
/// So few cost nothing, and stay whatever a clock that has jumped says of their age.
const FEW: usize = 32;

/// What was decided for a commit that is being made. The commit may still fail.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Reservation {
    pub(crate) id: CheckpointId,
    /// Git's name for the work tree.
    work_tree: String,
    /// `HEAD` before the commit.
    head: Option<ObjectId>,
    /// How far its reflog reached.
    mark: u64,
    pub(crate) branch: Option<String>,
    /// What was staged, by which a commit with no trailer is known.
    changes: Option<ObjectId>,
    /// Sessions that the commit is linked to, whatever else is found.
    pub(crate) contributors: Vec<Contributor>,
    #[schemars(with = "Time")]
    pub(crate) at: Timestamp,
}

impl Document for Reservation {
    const FORMAT: u32 = 1;
}

impl Reservation {
    /// Reads the reservation for the next commit in a work tree.
    pub(crate) fn pending(
        state: &StateDir,
        work_tree: &str,
        head: Option<ObjectId>,
        mark: u64,
    ) -> Result<Option<Self>> {
        state.load(&path(state, work_tree, head, mark))
    }

    /// Reserves an id. A second try may reuse the first one's message, so it gets the same id.
    pub(crate) fn make(
        state: &StateDir,
        now: &Observation,
        staged: Option<&[Change]>,
        contributors: Vec<Contributor>,
    ) -> Result<Self> {
        let unused = Self::pending(state, &now.name, now.head, now.mark)?;
        let reservation = Self {
            id: unused.map_or_else(CheckpointId::random, |unused| unused.id),
            work_tree: now.name.clone(),
            head: now.head,
            mark: now.mark,
            branch: now.branch.clone(),
            changes: staged.map(fingerprint),
            contributors,
            at: now.at,
        };
        // Git does not wait for the disk either, and the trailer itself has the id.
        cache_document(&reservation.path(state), &reservation)?;
        Ok(reservation)
    }

    /// Withdraws the reservation of a commit that failed, now that another is being made.
    pub(crate) fn cancel(state: &StateDir, now: &Observation) -> Result<()> {
        remove_document(&path(state, &now.name, now.head, now.mark))?;
        Ok(())
    }

    /// Reads those of a work tree. The caller is the worker.
    ///
    /// It drops any that were too old when it was `seen`, however long that has waited in the queue.
    pub(crate) fn all(state: &StateDir, seen: &Observation) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        let paths = documents_in(&state.reservations())?;
        for path in &paths {
            match state.load::<Self>(path)? {
                Some(old) if paths.len() > FEW && old.at + KEEP_FOR < seen.at => {
                    old.remove(state)?;
                }
                found => all.extend(found.filter(|found| found.work_tree == seen.name)),
            }
        }
        all.sort_by_key(|reservation| reservation.at);
        Ok(all)
    }

    pub(crate) fn remove(&self, state: &StateDir) -> Result<()> {
        remove_file(&self.path(state))?;
        Ok(())
    }

    /// Whether a commit carries this id.
    pub(crate) fn is_named_in(&self, commit: &Commit) -> bool {
        trailer::ids(&commit.message).contains(&self.id)
    }

    /// Whether it was made when `HEAD` was at `head`.
    pub(crate) fn follows(&self, head: Option<ObjectId>) -> bool {
        self.head == head
    }

    /// Whether these are the changes that were staged.
    pub(crate) fn has_staged(&self, changes: &[Change]) -> bool {
        Some(fingerprint(changes)) == self.changes
    }

    fn path(&self, state: &StateDir) -> PathBuf {
        path(state, &self.work_tree, self.head, self.mark)
    }
}

/// Each place in a work tree's history has its own, so none waits for the worker to clear it away.
fn path(state: &StateDir, work_tree: &str, head: Option<ObjectId>, mark: u64) -> PathBuf {
    let head = head.map(|id| id.to_string()).unwrap_or_default();
    state
        .reservations()
        .join(crate::state::file_name(format!("{mark} {head} {work_tree}").as_bytes()))
}

/// Hashes the outcome of some changes. Submodules are left out, since git may be told to hide them.
fn fingerprint(changes: &[Change]) -> ObjectId {
    let mut bytes = Vec::new();
    for change in changes {
        if [change.before, change.after]
            .iter()
            .flatten()
            .all(|version| version.mode != Mode::Submodule)
        {
            let content = change.after.map(|version| version.id.to_string()).unwrap_or_default();
            bytes.extend([&change.path, b"\0".as_slice(), content.as_bytes(), b"\0"].concat());
        }
    }
    ObjectFormat::Sha256.hash(Kind::Blob, &bytes)
}
