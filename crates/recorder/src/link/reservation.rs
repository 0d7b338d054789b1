//! A checkpoint id that waits for a commit to carry it.

use std::path::PathBuf;

use backtrail_checkpoint::{CheckpointId, trailer};
use backtrail_fs::{Document, remove_file, save_document};
use backtrail_git::{Change, Kind, Mode, ObjectFormat, ObjectId, diff_trees};
use bstr::ByteSlice as _;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Contributor;
use crate::queue::{Committed, Job, Queue};
use crate::{Recorder, Result};

/// What was decided for the commit being made in one work tree. The commit may still fail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reservation {
    pub(crate) id: CheckpointId,
    pub(crate) work_tree: PathBuf,
    /// Git's name for the work tree.
    pub(crate) work_tree_name: String,
    /// `HEAD` before the commit.
    pub(crate) head: Option<ObjectId>,
    pub(crate) branch: Option<String>,
    /// What was staged, by which a commit with no trailer is known.
    changes: ObjectId,
    pub(crate) contributors: Vec<Contributor>,
    pub(crate) at: Timestamp,
}

impl Document for Reservation {
    const FORMAT: u32 = 1;
}

impl Recorder {
    pub(crate) fn reservation(&self) -> Result<Option<Reservation>> {
        self.state().load(&self.state().reservation(&self.work_tree_name()))
    }

    pub(crate) fn reserve(
        &self,
        id: CheckpointId,
        staged: &[Change],
        contributors: Vec<Contributor>,
    ) -> Result<()> {
        let reservation = Reservation {
            id,
            work_tree: self.repo().work_tree().to_owned(),
            work_tree_name: self.work_tree_name(),
            head: self.head().commit,
            branch: self.head().branch.clone(),
            changes: fingerprint(staged),
            contributors,
            at: Timestamp::now(),
        };
        Ok(save_document(&self.state().reservation(&reservation.work_tree_name), &reservation)?)
    }

    pub(crate) fn cancel_reservation(&self) -> Result<()> {
        remove_file(&self.state().reservation(&self.work_tree_name()))?;
        Ok(())
    }

    /// Hands the reservation to the worker if `HEAD` has moved since it was made.
    pub(crate) fn submit_reservation(&self) -> Result<()> {
        if self.queue_if_used(self.reservation()?, self.head().commit)? {
            self.cancel_reservation()?;
        }
        Ok(())
    }

    /// The same outside git's hooks, where another commit may begin at any moment.
    pub(crate) fn recover_reservation(&self) -> Result<()> {
        let Some(reservation) = self.reservation()? else { return Ok(()) };
        let id = reservation.id.clone();
        let queued = self.queue_if_used(Some(reservation), self.repo().head()?.commit)?;
        if queued && self.reservation()?.is_some_and(|present| present.id == id) {
            self.cancel_reservation()?;
        }
        Ok(())
    }

    fn queue_if_used(
        &self,
        reservation: Option<Reservation>,
        head: Option<ObjectId>,
    ) -> Result<bool> {
        let moved =
            reservation.zip(head).filter(|(reservation, head)| reservation.head != Some(*head));
        let Some((reservation, head)) = moved else { return Ok(false) };
        Queue::of(self.state()).push(&Job::Commit(Committed { reservation, head })).map(|()| true)
    }

    /// Finds the commit for which a reservation was made, if that commit happened.
    pub(crate) fn reserved_commit(&self, job: &Committed) -> Result<Option<ReservedCommit>> {
        let Committed { reservation, head } = job;
        let mut objects = self.repo().objects();
        let before = reservation.head.map(|old| objects.commit(old)).transpose()?;
        let mut describe = |id| -> Result<_> {
            let commit = objects.commit(id)?;
            let changes =
                diff_trees(&mut objects, before.as_ref().map(|old| old.tree), Some(commit.tree))?;
            let has_trailer = trailer::ids(&commit.message).contains(&reservation.id);
            let follows = commit.parents.first() == reservation.head.as_ref()
                || before.as_ref().is_some_and(|amended| amended.parents == commit.parents);
            let is_it = has_trailer || (follows && fingerprint(&changes) == reservation.changes);
            Ok(is_it.then_some(ReservedCommit { id, has_trailer, changes }))
        };
        if let Some(found) = describe(*head)? {
            return Ok(Some(found));
        }
        // No hook announced it, and other commits may have followed.
        let search = self.repo().git().args(["rev-list", "-1", "--fixed-strings"]);
        let search =
            search.args([format!("--grep={}", trailer::line(&reservation.id)), head.to_string()]);
        let found = search.args(reservation.head.map(|old| format!("^{old}"))).run()?;
        found.lines().next().map_or(Ok(None), |id| describe(ObjectId::from_hex(id)?))
    }
}

/// The commit that used a reservation.
#[derive(Debug)]
pub(crate) struct ReservedCommit {
    pub(crate) id: ObjectId,
    pub(crate) has_trailer: bool,
    /// What it changed against the `HEAD` before it.
    pub(crate) changes: Vec<Change>,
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
