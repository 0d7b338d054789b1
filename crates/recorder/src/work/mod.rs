//! The worker: a short-lived process that does what the hooks have queued.
//!
//! Any process may be the worker, one at a time. Recovery after a crash is
//! simply the next run.

mod backfill;
mod capture;
mod checkpoint;
mod commit;
mod cursor;
mod drain;
mod handover;
mod observe;
mod outline;
mod part;
pub(crate) mod progress;
mod publish;
mod story;
pub(crate) mod summary;
mod sweep;
mod tasks;

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use backtrail_fs::{Environment, Lock};

pub(crate) use self::capture::{await_reply, side_sources};
pub use self::drain::Drained;
pub(crate) use self::progress::last_origin;
pub(crate) use self::summary::summarize_import;
use crate::hook::catch_panic;
use crate::ledger::Ledger;
use crate::problems::{ACKNOWLEDGE, describe};
use crate::queue::{Job, Queue, Ticket};
use crate::session::LiveSession;
use crate::{Problem, Recorder, Result, SessionKey};

/// Long enough for a worker to store a huge session.
pub(crate) const WORKER_PATIENCE: Duration = Duration::from_secs(120);
/// How long a worker stands by for another process to finish the jobs.
const STANDBY_PATIENCE: Duration = Duration::from_secs(120);

/// Does the jobs of the clone that holds `dir`, unless another worker is at it.
pub fn run_worker(env: &Environment, dir: &Path) -> Result<()> {
    let mut attempts = Attempts::default();
    loop {
        let recorder = Recorder::open(env, dir)?;
        let Some(lock) = recorder.take_worker_lock()? else {
            return Ok(());
        };
        recorder.work_through_queue(&mut attempts)?;
        drop(lock);
        // A hook that queued a job just now has started a worker that found the lock taken.
        if attempts.next(&Queue::of(recorder.state()))?.is_none() {
            recorder.attempt("maintenance", "Tidying the stores", || recorder.maintain())?;
            recorder.attempt("sharing", "Sharing", || recorder.share_in_background())?;
            recorder.attempt("index", "Updating the search index", || recorder.update_index())?;
            // This comes last, since a model may take minutes.
            return recorder
                .attempt("summaries", "Writing summaries", || recorder.write_due_summaries())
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
    /// Whether an observation is parked. They make sense only in order.
    is_ledger_blocked: bool,
    /// Whether a slot is parked, whose checkpoint a record of lines may be meant for.
    is_slot_parked: bool,
}

impl Attempts {
    fn must_wait(&self, job: &Job) -> bool {
        match job {
            Job::Observe(_) | Job::Rewrite { .. } => self.is_ledger_blocked,
            Job::Publish(_) => self.is_slot_parked,
            _ => job.session().is_some_and(|session| self.blocked.contains(session)),
        }
    }

    fn hold_up_after(&mut self, job: &Job) {
        self.blocked.extend(job.session().cloned());
        self.is_ledger_blocked |= matches!(job, Job::Observe(_));
        self.is_slot_parked |= matches!(job, Job::Checkpoint(_));
    }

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
        let mut attempts = Attempts::default();
        loop {
            let lock = match Lock::acquire(&self.state().lock("worker"), patience) {
                Err(backtrail_fs::Error::LockTimeout { .. }) => break,
                lock => lock?,
            };
            self.work_through_queue(&mut attempts)?;
            if !attempts.is_ledger_blocked {
                self.attempt("commits", "Looking for unannounced commits", || {
                    self.notice_commits()
                })?;
                self.work_through_queue(&mut attempts)?;
            }
            self.sweep()?;
            if self.is_enabled() {
                self.drain_staged()?;
            }
            drop(lock);
            if attempts.next(&queue)?.is_none() {
                break;
            }
        }
        Ok(queue.tickets()?.len())
    }

    /// Whether [`Recorder::catch_up`] would change nothing about commits and their lines.
    ///
    /// It starts no process, and its cost does not grow with the number of sessions.
    pub fn is_caught_up(&self) -> Result<bool> {
        Ok(Queue::of(self.state()).tickets()?.is_empty()
            && self.records_are_current()?
            && (!self.is_enabled()
                || LiveSession::load_running(self.state())?.is_empty()
                    && self.has_observed_all(&Ledger::load(self.state())?)?))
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

    /// Waits for a running worker, and keeps any other from working until the lock is dropped.
    pub(crate) fn lock_worker(&self) -> Result<Lock> {
        Ok(Lock::acquire(&self.state().lock("worker"), WORKER_PATIENCE)?)
    }

    /// Takes the worker's lock, unless its holder can be left to do what there is.
    ///
    /// The holder may be a reading command, which does the jobs but neither shares nor asks a model.
    /// So if either is wanted, one worker stands by.
    fn take_worker_lock(&self) -> Result<Option<Lock>> {
        let path = self.state().lock("worker");
        let lock = Lock::try_acquire(&path)?;
        let settings = self.settings();
        if lock.is_some()
            || !settings.summaries().after_commit && settings.sharing().remote().is_none()
        {
            return Ok(lock);
        }
        let Some(_standby) = Lock::try_acquire(&self.state().lock("standby"))? else {
            return Ok(None);
        };
        match Lock::acquire(&path, STANDBY_PATIENCE) {
            Err(backtrail_fs::Error::LockTimeout { .. }) => Ok(None),
            lock => Ok(Some(lock?)),
        }
    }

    fn work_through_queue(&self, attempts: &mut Attempts) -> Result<()> {
        let queue = Queue::of(self.state());
        while let Some(ticket) = attempts.next(&queue)? {
            if !self.try_job(&ticket, attempts)? {
                attempts.parked.insert(ticket);
            }
        }
        self.attempt("entire", "Writing Entire's branch", || {
            Ok(self.checkpoints().catch_up_entire()?)
        })?;
        self.attempt("lines", "Reading the checkpoints' lines", || self.copy_records()).map(drop)
    }

    /// Tries one job, and says whether it has left the queue.
    fn try_job(&self, ticket: &Ticket, attempts: &mut Attempts) -> Result<bool> {
        let job = match ticket.job(self.state()) {
            Ok(Some(job)) => job,
            Ok(None) => return Ok(true),
            Err(error) => return self.attempt(&ticket.name(), "Reading a job", || Err(error)),
        };
        if attempts.must_wait(&job) {
            attempts.hold_up_after(&job);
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
            attempts.hold_up_after(&job);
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
                self.in_work_tree(work_tree, |tree| tree.save_whole_tree(None)).map(drop)
            }
            Job::Observe(observation) => self.follow_observation(ticket, observation),
            Job::Capture(capture) => self.follow_session(capture),
            Job::Checkpoint(slot) => self.write_slot(slot),
            Job::Publish(publication) => self.publish(publication),
            Job::Rewrite { pairs } => self.carry_links(ticket, pairs),
        }
    }

    fn maintain(&self) -> Result<()> {
        // The defaults that stand in for broken settings must not expire anything.
        if self.settings_are_sound() {
            self.steps().maintain(jiff::Timestamp::now())?;
        }
        self.checkpoints().own().maintain()?;
        self.remove_abandoned_files()?;
        self.drain_staged()?;
        self.forget_abandoned_sessions()
    }

    /// Looks at most once an hour, since there is a file for every commit to look through.
    fn remove_abandoned_files(&self) -> Result<()> {
        let stamp = self.state().path().join("swept");
        let age = stamp.metadata().ok().and_then(|file| file.modified().ok()?.elapsed().ok());
        if age.is_none_or(|age| age > Duration::from_hours(1)) {
            backtrail_fs::remove_abandoned(self.state().path())?;
            backtrail_fs::write_cache(&stamp, b"")?;
        }
        Ok(())
    }
}

impl Job {
    /// What the job does, as the start of a sentence.
    fn activity(&self) -> String {
        match self {
            Self::Seed { work_tree } => format!("Saving the files of {}", work_tree.display()),
            Self::Observe(seen) => format!("Following the changes in {}", seen.work_tree.display()),
            Self::Capture(capture) => recording(&capture.moment.origin.key),
            Self::Publish(job) => format!("Storing the authors of commit {:.7}", job.commit),
            Self::Rewrite { .. } => "Linking rewritten commits".into(),
            Self::Checkpoint(slot) => format!("Writing checkpoint {}", slot.checkpoint),
        }
    }
}

/// The activity of capturing a session, whether or not a job asked for it.
fn recording(session: &SessionKey) -> String {
    format!("Recording {session}")
}
