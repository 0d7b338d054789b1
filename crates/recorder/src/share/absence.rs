//! Why a checkpoint that a commit names is not here.

use std::cell::OnceCell;

use backtrail_checkpoint::{CheckpointId, trailer};
use backtrail_store_git::ENTIRE_BRANCH;
use jiff::Timestamp;

use super::ENTIRE_TRACKING;
use crate::{LinkedCommit, Recorder};

/// What is known of a checkpoint that is not here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Absence {
    /// A fetch would not bring it.
    Missing,
    /// Nothing has been fetched since its commit was made.
    NotFetched,
    /// It was not at this destination at that time.
    NotShared(String, Timestamp),
}

/// Explains any number of absences. It asks git only once, and only if there is one.
#[derive(Debug)]
pub struct Absences<'a> {
    recorder: &'a Recorder,
    has_source: OnceCell<bool>,
    has_entires_branch: OnceCell<bool>,
}

impl Recorder {
    /// Prepares to say why checkpoints are not here.
    pub fn absences(&self) -> Absences<'_> {
        Absences {
            recorder: self,
            has_source: OnceCell::new(),
            has_entires_branch: OnceCell::new(),
        }
    }
}

impl Absences<'_> {
    /// Says why one of the checkpoints of `commit` is not here.
    pub fn of(&self, commit: &LinkedCommit, id: &CheckpointId) -> Absence {
        let (recorder, message) = (self.recorder, &commit.commit.message);
        let is_entires = id.is_hex()
            && trailer::ids_under(&[trailer::ENTIRE_KEY], message).contains(id)
            && !trailer::ids_under(&[trailer::KEY], message).contains(id);
        let has_branch = || {
            let refs = recorder.repo().refs(&[ENTIRE_BRANCH, ENTIRE_TRACKING]);
            refs.is_ok_and(|refs| !refs.is_empty())
        };
        let has_source = || {
            recorder.settings().sharing().remote().is_some()
                || !recorder.repo().remotes().is_ok_and(|all| all.is_empty())
        };
        match recorder.last_fetch().ok().flatten() {
            // That branch comes with the code.
            _ if is_entires && *self.has_entires_branch.get_or_init(has_branch) => Absence::Missing,
            Some(last) if commit.commit.time <= last.at.as_second() => {
                Absence::NotShared(last.from, last.at)
            }
            None if !*self.has_source.get_or_init(has_source) => Absence::Missing,
            _ => Absence::NotFetched,
        }
    }
}
