//! Failures that nobody was there to see, kept until they are resolved.

use std::fs::File;
use std::path::{Path, PathBuf};

use backtrail_fs::schema::Time;
use backtrail_fs::{
    Context as _, Document, load_document, refuse_newer, remove_file, save_document,
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use backtrail_fs::describe;

use crate::state::{documents_in, file_name};
use crate::{Error, Result, StateDir};

/// The hint for a failure that is over, and that can only be acknowledged.
pub(crate) const ACKNOWLEDGE: &str =
    "Run `backtrail doctor --fix` to check the stores and clear this.";

/// Something that stops, or stopped, Backtrail from recording.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// A stable name for the kind of problem.
    pub code: String,
    /// What went wrong. It never quotes recorded text.
    pub message: String,
    /// What to do about it.
    pub hint: String,
    /// When it last happened. A problem that a check has just found has no time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Time>")]
    pub at: Option<Timestamp>,
}

impl Document for Problem {
    const FORMAT: u32 = 1;
}

impl Problem {
    /// Describes a problem.
    pub fn new(code: &str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into(), hint: hint.into(), at: None }
    }

    /// The report of a hook that could not find the program, if one has left its marker in `state`.
    pub(crate) fn of_missed_hook(state: &StateDir) -> Option<Self> {
        let marker = state.missed_hook_marker();
        let message = "A hook could not find the backtrail program, so something was not recorded.";
        marker.exists().then(|| Self {
            at: modified(&marker),
            ..Self::new("hook-missed", message, ACKNOWLEDGE)
        })
    }

    /// Describes a failure that is over, and cannot be made good by trying again.
    pub(crate) fn past(activity: &str, error: &Error) -> Self {
        let hint = error.hint().map_or(ACKNOWLEDGE.into(), |hint| format!("{hint} {ACKNOWLEDGE}"));
        Self::new(error.code(), format!("{activity} failed: {}.", describe(error)), hint)
    }
}

/// The stored problems of a clone: the latest of each code and subject.
#[derive(Debug)]
pub(crate) struct Problems {
    state: StateDir,
}

impl Problems {
    pub(crate) fn of(state: &StateDir) -> Self {
        Self { state: state.clone() }
    }

    /// Keeps a problem in the place of any with its code and subject, and says whether it is new.
    pub(crate) fn report(&self, subject: &str, problem: &Problem) -> Result<bool> {
        let path = self.path(&problem.code, subject);
        let is_new = !path.exists();
        let problem = Problem { at: Some(Timestamp::now()), ..problem.clone() };
        save_document(&path, &problem).or_else(|_| {
            // A full disk usually still has room for a name.
            File::options().append(true).create(true).open(&path).map(drop).context("create", &path)
        })?;
        Ok(is_new)
    }

    /// Forgets a problem whose cause has gone.
    pub(crate) fn resolve(&self, code: &str, subject: &str) -> Result<()> {
        remove(&self.path(code, subject))
    }

    /// Forgets every problem with a subject that is gone.
    pub(crate) fn resolve_all(&self, subject: &str) -> Result<()> {
        let name = file_name(subject.as_bytes());
        for path in documents_in(&self.state.problems())? {
            if path.as_os_str().as_encoded_bytes().ends_with(name.as_bytes()) {
                remove(&path)?;
            }
        }
        Ok(())
    }

    /// Forgets every problem, once the user has seen them.
    pub(crate) fn clear(&self) -> Result<()> {
        for path in documents_in(&self.state.problems())? {
            remove(&path)?;
        }
        Ok(())
    }

    /// Lists the problems, oldest first.
    pub(crate) fn list(&self) -> Result<Vec<Problem>> {
        let mut problems: Vec<_> =
            documents_in(&self.state.problems())?.iter().filter_map(|path| load(path)).collect();
        problems.sort_by_key(|problem| problem.at);
        problems.dedup_by(|later, earlier| {
            (&later.code, &later.message) == (&earlier.code, &earlier.message)
        });
        Ok(problems)
    }

    fn path(&self, code: &str, subject: &str) -> PathBuf {
        self.state.problems().join(format!("{code}.{}", file_name(subject.as_bytes())))
    }
}

/// One of a later version is left, as it is by [`load`]. The check of formats reports it.
fn remove(path: &Path) -> Result<()> {
    if refuse_newer(path).is_ok() {
        remove_file(path)?;
    }
    Ok(())
}

fn load(path: &Path) -> Option<Problem> {
    refuse_newer(path).ok()?;
    load_document(path).unwrap_or_else(|_| {
        let code = path.file_prefix().unwrap_or_default().to_string_lossy();
        let message = "Recording failed, and the reason could not be saved. The disk may be full.";
        let hint = format!("Check the free space. {ACKNOWLEDGE}");
        Some(Problem { at: modified(path), ..Problem::new(&code, message, hint) })
    })
}

fn modified(path: &Path) -> Option<Timestamp> {
    path.metadata().ok()?.modified().ok()?.try_into().ok()
}

/// Gives an error's message a full stop, and a capital unless it starts with the name of a file.
pub fn sentence(message: &str) -> String {
    let message = message.trim_end_matches('.');
    if message.split(' ').next().is_some_and(|word| word.contains(['.', '/'])) {
        return format!("{message}.");
    }
    let mut chars = message.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).chain(['.']).collect()
}
