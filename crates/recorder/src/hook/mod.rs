//! What agents and git call.
//!
//! A hook does only what cannot wait, which is a step or a trailer, and queues
//! the rest. It never fails: whatever goes wrong becomes a problem, and the
//! caller gets an [`Outcome`] all the same.

mod agent;
pub(crate) mod echo;
mod git;
mod turn;
mod user;

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;

use backtrail_git::{Head, Repository};

pub use self::agent::agent_hook;
pub use self::git::git_hook;
pub(crate) use self::turn::label;
use crate::problems::{Problems, describe};
use crate::queue::Queue;
use crate::share::announcements;
use crate::{Error, Problem, Recorder, Result, StateDir};

/// What the program must do once a hook has run.
#[derive(Debug, Default)]
pub struct Outcome {
    /// What to tell the user, and not the model.
    pub message: Option<String>,
    /// What to say about the corpus, on standard error.
    pub notes: Vec<String>,
    /// The work tree in which to start a worker, if jobs or a push are waiting.
    pub start_worker_in: Option<PathBuf>,
}

impl Outcome {
    /// A failure with no clone to keep it in.
    fn failed(error: &Error) -> Self {
        let message = format!("Backtrail recorded nothing: {}.", describe(error));
        Self { message: Some(message), ..Self::default() }
    }
}

/// Runs the work of one of the clone's own hooks, if they are enabled.
fn guarded(
    found: (Repository, Head),
    name: &str,
    work: impl FnOnce(&Recorder) -> Result<Option<String>>,
) -> Outcome {
    if !StateDir::of(&found.0).installation().exists() {
        return Outcome::default();
    }
    keeping_failure(found, name, work)
}

/// Runs a hook's work, and keeps any failure as a problem of the clone.
fn keeping_failure(
    (repo, head): (Repository, Head),
    name: &str,
    work: impl FnOnce(&Recorder) -> Result<Option<String>>,
) -> Outcome {
    let state = StateDir::of(&repo);
    let work_tree = repo.work_tree().to_owned();
    let result = catch_panic(|| work(&Recorder::new(repo, head)?));
    let message = result.unwrap_or_else(|error| {
        let problem = Problem::past(&format!("The {name} hook"), &error);
        let news = Problems::of(&state).report(name, &problem).unwrap_or(true);
        news.then(|| format!("{} See `backtrail status`.", problem.message))
    });
    let message = message.map(|message| format!("Backtrail: {message}"));
    let jobs_wait = Queue::of(&state).tickets().is_ok_and(|tickets| !tickets.is_empty());
    let is_needed = jobs_wait || announcements(&state).is_ok_and(|pushes| !pushes.is_empty());
    Outcome { message, start_worker_in: is_needed.then_some(work_tree), notes: Vec::new() }
}

/// Turns a panic into an error. Its message is dropped, since it may quote recorded text.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(Error::Panicked))
}
