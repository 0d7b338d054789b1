//! The summaries that `summarize.after_commit` asks for.
//!
//! They are not jobs: a reading command waits for the queue and does its jobs, and must never
//! wait for a model. A worker turns to them when it is done, under a lock of their own.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use backtrail_checkpoint::record::SessionRecord;
use backtrail_checkpoint::{CheckpointId, PersistentStore as _, SessionId};
use backtrail_fs::{Document, Lock, remove_document, save_document};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SummaryError;
use crate::hook::catch_panic;
use crate::problems::describe;
use crate::state::{documents_in, file_name};
use crate::{Error, Problem, Recorder, Result, Settings, StateDir};

const CODE: &str = "summary-failed";
/// The subject of the problem that no summary can be asked for, whichever checkpoint is next.
const SETUP: &str = "summarize.command";
const MAX_ATTEMPTS: u32 = 3;

/// A slot that awaits its summary. It holds no recorded text.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Due {
    checkpoint: CheckpointId,
    session: SessionId,
    failures: u32,
}

impl Document for Due {
    const FORMAT: u32 = 1;
}

impl Due {
    fn new(checkpoint: &CheckpointId, session: &SessionId) -> Self {
        Self { checkpoint: checkpoint.clone(), session: session.clone(), failures: 0 }
    }

    fn subject(&self) -> String {
        format!("{} {}", self.checkpoint, self.session)
    }

    fn path(&self, state: &StateDir) -> PathBuf {
        state.summaries().join(file_name(self.subject().as_bytes()))
    }
}

impl Recorder {
    /// Notes that a slot is complete, if the user wants it summarized.
    pub(crate) fn request_summary(&self, id: &CheckpointId, session: &SessionId) -> Result<()> {
        if self.settings().summaries().after_commit {
            let due = Due::new(id, session);
            save_document(&due.path(self.state()), &due)?;
        }
        Ok(())
    }

    /// Notes that a slot has its summary.
    pub(super) fn settle_summary(&self, record: &SessionRecord) -> Result<()> {
        self.problems().resolve(CODE, SETUP)?;
        self.dismiss(&Due::new(&record.checkpoint_id, &record.session_id))
    }

    /// Writes the summaries that are due, unless another process is at it.
    ///
    /// The caller must not hold the worker's lock. One that has failed is tried again only along
    /// with a new one: workers start at every hook, and would use up its attempts in seconds.
    pub(crate) fn write_due_summaries(&self) -> Result<()> {
        // One whose failure cannot even be noted must not be paid for again and again.
        let mut tried = HashSet::new();
        // Looks again after unlocking, for one whose worker found the lock taken.
        while self.due()?.iter().any(|(path, due)| due.failures == 0 && !tried.contains(path)) {
            let Some(_lock) = Lock::try_acquire(&self.state().lock("summaries"))? else { break };
            for (path, _) in self.due()? {
                if tried.insert(path.clone()) {
                    self.try_summary(&path)?;
                }
            }
        }
        Ok(())
    }

    /// Lists what is due, with what has failed least first.
    fn due(&self) -> Result<Vec<(PathBuf, Due)>> {
        let mut all = Vec::new();
        for path in documents_in(&self.state().summaries())? {
            all.extend(self.state().load::<Due>(&path)?.map(|due| (path, due)));
        }
        all.sort_by_key(|(_, due)| due.failures);
        Ok(all)
    }

    fn try_summary(&self, path: &Path) -> Result<()> {
        // While the one before was being written, the user may have seen to this one.
        let Some(mut due) = self.state().load::<Due>(path)? else { return Ok(()) };
        let error = match catch_panic(|| self.summarize_if_wanted(&due)) {
            Err(error) if !self.has_forgotten(due.session.as_str()) => error,
            _ => return self.dismiss(&due),
        };
        due.failures += 1;
        let may_pass = !matches!(&error, Error::Summary(error) if !error.may_pass());
        let goes_on = may_pass && due.failures < MAX_ATTEMPTS;
        if goes_on {
            save_document(path, &due)?;
        } else {
            self.dismiss(&due)?;
        }
        self.report_failure(&due, &error, goes_on)
    }

    fn summarize_if_wanted(&self, due: &Due) -> Result<()> {
        if Settings::load(self.repo().env(), Some(self.repo()))?.summaries().after_commit
            && let Some(checkpoint) = self.checkpoints().read(&due.checkpoint)?
            && let Some(session) = checkpoint.session(&due.session)
            && !self.has_forgotten(due.session.as_str())
        {
            self.summarize(&checkpoint, session)?;
        }
        Ok(())
    }

    fn report_failure(&self, due: &Due, error: &Error, goes_on: bool) -> Result<()> {
        let (id, reason) = (&due.checkpoint, describe(error));
        let next =
            if goes_on { "will be tried again after the next commit" } else { "was given up" };
        let message = format!("Summarizing checkpoint {id} failed, and {next}: {reason}.");
        let (subject, hint) = match error {
            Error::Summary(
                error @ (SummaryError::NoWriter { .. } | SummaryError::NotInstalled { .. }),
            ) => (SETUP.to_owned(), error.hint().to_owned()),
            _ => (due.subject(), format!("Run `backtrail summarize {id}` to try again now.")),
        };
        self.problems().report(&subject, &Problem::new(CODE, message, hint)).map(drop)
    }

    fn dismiss(&self, due: &Due) -> Result<()> {
        remove_document(&due.path(self.state()))?;
        self.problems().resolve(CODE, &due.subject())
    }
}
