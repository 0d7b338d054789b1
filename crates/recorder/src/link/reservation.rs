//! A checkpoint id that waits for a commit to carry it.

use std::path::PathBuf;

use backtrail_checkpoint::{CheckpointId, trailer};
use backtrail_fs::{Document, remove_file, save_document};
use backtrail_git::{Commit, ObjectId};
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

    pub(crate) fn reserve(&self, id: CheckpointId, contributors: Vec<Contributor>) -> Result<()> {
        let reservation = Reservation {
            id,
            work_tree: self.repo().work_tree().to_owned(),
            work_tree_name: self.work_tree_name(),
            head: self.head().commit,
            branch: self.head().branch.clone(),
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
    ///
    /// `announced` says that a hook has just reported `HEAD` as a new commit.
    pub(crate) fn submit_reservation(&self, announced: bool) -> Result<()> {
        let (Some(reservation), Some(head)) = (self.reservation()?, self.head().commit) else {
            return Ok(());
        };
        if reservation.head != Some(head) {
            Queue::of(self.state()).push(&Job::Commit(Committed {
                reservation,
                head,
                announced,
            }))?;
            self.cancel_reservation()?;
        }
        Ok(())
    }

    /// Finds the commit for which a reservation was made, if that commit happened.
    pub(crate) fn reserved_commit(&self, job: &Committed) -> Result<Option<(ObjectId, Commit)>> {
        let Committed { reservation, head, announced } = job;
        let mut objects = self.repo().objects();
        let commit = objects.commit(*head)?;
        if trailer::ids(&commit.message).contains(&reservation.id) {
            return Ok(Some((*head, commit)));
        }
        if *announced {
            let amended = reservation.head.map(|old| objects.commit(old)).transpose()?;
            let follows = commit.parents.first() == reservation.head.as_ref()
                || amended.is_some_and(|old| old.parents == commit.parents);
            return Ok(follows.then_some((*head, commit)));
        }
        let search = self
            .repo()
            .git()
            .args(["rev-list", "-1", "--fixed-strings"])
            .args([format!("--grep={}", trailer::line(&reservation.id)), head.to_string()]);
        let found = search.args(reservation.head.map(|old| format!("^{old}"))).run()?;
        let Some(id) = found.lines().next().map(ObjectId::from_hex).transpose()? else {
            return Ok(None);
        };
        Ok(Some((id, objects.commit(id)?)))
    }
}
