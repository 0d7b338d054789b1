//! The worker: a short-lived process that does what the hooks have queued.
//!
//! Any process may be the worker, one at a time. Recovery after a crash is
//! simply the next run.

mod backfill;
mod capture;
mod checkpoint;
mod cursor;
mod outline;
mod part;
mod progress;
mod story;
mod summary;
mod sweep;
mod tasks;

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use backtrail_fs::{Environment, Lock};

use crate::hook::catch_panic;
use crate::link::{Uncommitted, Untrailered};
use crate::problems::{ACKNOWLEDGE, describe};
use crate::queue::{Committed, Job, Queue, Slot, Span, Ticket};
use crate::{Error, Problem, Recorder, Result, SessionKey};

/// Does the jobs of the clone that holds `dir`, unless another worker is at it.
pub fn run_worker(env: &Environment, dir: &Path) -> Result<()> {
    let mut attempts = Attempts::default();
    loop {
        let recorder = Recorder::open(env, dir)?;
        let Some(lock) = Lock::try_acquire(&recorder.state().lock("worker"))? else {
            return Ok(());
        };
        recorder.work_through_queue(&mut attempts)?;
        drop(lock);
        // A hook that queued a job just now has started a worker that found the lock taken.
        if attempts.next(&Queue::of(recorder.state()))?.is_none() {
            return recorder
                .attempt("maintenance", "Tidying the stores", || recorder.maintain())
                .map(drop);
        }
    }
}

/// What one run has tried and could not finish.
#[derive(Debug, Default)]
struct Attempts {
    parked: HashSet<Ticket>,
    /// The sessions whose later jobs wait behind a parked one.
    blocked: HashSet<SessionKey>,
}

impl Attempts {
    fn next(&self, queue: &Queue) -> Result<Option<Ticket>> {
        Ok(queue.tickets()?.into_iter().find(|ticket| !self.parked.contains(ticket)))
    }
}

impl Recorder {
    /// Finishes the queue before a reading command, and returns how many jobs are left.
    ///
    /// It waits at most `patience` for a running worker.
    pub fn catch_up(&self, patience: Duration) -> Result<usize> {
        let queue = Queue::of(self.state());
        self.attempt("reservation", "Looking for an unannounced commit", || {
            self.recover_reservation()
        })?;
        let mut attempts = Attempts::default();
        loop {
            let lock = match Lock::acquire(&self.state().lock("worker"), patience) {
                Err(backtrail_fs::Error::LockTimeout { .. }) => break,
                lock => lock?,
            };
            self.work_through_queue(&mut attempts)?;
            self.sweep()?;
            if self.is_enabled() {
                self.attempt("staging", "Storing staged transcripts", || self.drain_staged())?;
            }
            drop(lock);
            if attempts.next(&queue)?.is_none() {
                break;
            }
        }
        Ok(queue.tickets()?.len())
    }

    /// Like [`Recorder::catch_up`], for a command that lists problems and so must not fail by one.
    pub fn catch_up_or_explain(&self, patience: Duration) -> Option<Problem> {
        match self.catch_up(patience) {
            // A job that has failed is a problem of its own.
            Ok(_) => None,
            Err(error) => {
                let message = format!("The queued jobs cannot be done: {}.", describe(&error));
                Some(Problem::new(
                    error.code(),
                    message,
                    error.hint().unwrap_or_else(|| ACKNOWLEDGE.into()),
                ))
            }
        }
    }

    fn work_through_queue(&self, attempts: &mut Attempts) -> Result<()> {
        let queue = Queue::of(self.state());
        while let Some(ticket) = attempts.next(&queue)? {
            if !self.try_job(&ticket, &mut attempts.blocked)? {
                attempts.parked.insert(ticket);
            }
        }
        Ok(())
    }

    /// Tries one job, and says whether it has left the queue.
    fn try_job(&self, ticket: &Ticket, blocked: &mut HashSet<SessionKey>) -> Result<bool> {
        let job = match ticket.job(self.state()) {
            Ok(Some(job)) => job,
            Ok(None) => return Ok(true),
            Err(error) => return self.attempt(&ticket.name(), "Reading a job", || Err(error)),
        };
        if job.session().is_some_and(|session| blocked.contains(session)) {
            return Ok(false);
        }
        let subject = job.session().map_or_else(|| ticket.name(), ToString::to_string);
        let done =
            self.attempt(&subject, &job.activity(), || match self.run_job(ticket, &job) {
                // Trying again will not bring the object back.
                Err(error) if error.is_missing_object() => {
                    let message = format!("{} was given up: {}.", job.activity(), describe(&error));
                    self.problems()
                        .report(&ticket.name(), &Problem::new("job-dropped", message, ACKNOWLEDGE))
                        .map(drop)
                }
                result => result,
            })?;
        if done {
            ticket.finish()?;
        } else {
            blocked.extend(job.session().cloned());
        }
        Ok(done)
    }

    /// Runs work that will be tried again if it fails, and says whether it succeeded.
    ///
    /// A failure is a problem until an attempt with the same `subject` succeeds.
    fn attempt(
        &self,
        subject: &str,
        activity: &str,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<bool> {
        const CODE: &str = "job-failed";
        let Err(error) = catch_panic(work) else {
            return self.problems().resolve(CODE, subject).map(|()| true);
        };
        let message = format!("{activity} failed, and will be tried again: {}.", describe(&error));
        let hint =
            error.hint().unwrap_or_else(|| "Run `backtrail doctor` to try again now.".into());
        self.problems().report(subject, &Problem::new(CODE, message, hint))?;
        Ok(false)
    }

    fn run_job(&self, ticket: &Ticket, job: &Job) -> Result<()> {
        match job {
            Job::Seed { work_tree } => {
                self.in_work_tree(work_tree, |tree| tree.seed(None)).map(drop)
            }
            Job::NoteEdits(span) => self.note_edits(span),
            Job::Capture(capture) => self.follow_session(capture),
            Job::Commit(committed) => self.link_commit(ticket, committed),
            Job::Checkpoint(slot) => self.write_slot(slot),
        }
    }

    fn note_edits(&self, span: &Span) -> Result<()> {
        let mut uncommitted = Uncommitted::load(self.state(), &span.work_tree)?;
        if uncommitted.add(self, span)? {
            uncommitted.save(self.state(), &span.work_tree)?;
        }
        Ok(())
    }

    fn link_commit(&self, ticket: &Ticket, job: &Committed) -> Result<()> {
        let Some(commit) = self.reserved_commit(job)? else { return Ok(()) };
        let reservation = &job.reservation;
        let untrailered = (!commit.has_trailer).then_some(commit.id);
        if let Some(id) = untrailered {
            Untrailered::add(self.state(), id, &reservation.id)?;
        }
        ticket.follow_with(reservation.contributors.iter().map(|contributor| {
            Job::Checkpoint(Slot {
                checkpoint: reservation.id.clone(),
                contributor: contributor.clone(),
                branch: reservation.branch.clone(),
                untrailered,
                at: reservation.at,
            })
        }))?;

        let mut uncommitted = Uncommitted::load(self.state(), &reservation.work_tree_name)?;
        if uncommitted.is_empty() {
            return Ok(());
        }
        self.in_work_tree(&reservation.work_tree, |tree| {
            uncommitted.retire(tree, &commit.changes)
        })?;
        uncommitted.save(self.state(), &reservation.work_tree_name)
    }

    fn maintain(&self) -> Result<()> {
        // The defaults that stand in for broken settings must not expire anything.
        if self.settings_are_sound() {
            self.steps().maintain(jiff::Timestamp::now())?;
        }
        self.checkpoints().maintain()?;
        backtrail_fs::remove_abandoned(self.state().path())?;
        self.drain_staged()?;
        self.forget_abandoned_sessions()
    }
}

impl Job {
    /// What the job does, as the start of a sentence.
    fn activity(&self) -> String {
        match self {
            Self::Seed { work_tree } => format!("Saving the files of {}", work_tree.display()),
            Self::NoteEdits(span) => format!("Noting the edits of {}", span.session),
            Self::Capture(capture) => recording(&capture.moment.origin.key),
            Self::Commit(committed) => format!("Linking commit {:.7}", committed.head),
            Self::Checkpoint(slot) => format!("Writing checkpoint {}", slot.checkpoint),
        }
    }
}

/// The activity of capturing a session, whether or not a job asked for it.
fn recording(session: &SessionKey) -> String {
    format!("Recording {session}")
}

impl Error {
    fn is_missing_object(&self) -> bool {
        matches!(self, Self::Git(backtrail_git::Error::Missing { .. }))
            || matches!(
                self,
                Self::Steps(backtrail_steps::Error::Git(backtrail_git::Error::Missing { .. }))
            )
    }
}
