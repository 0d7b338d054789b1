//! Takes an agent back into the work tree that its session was in.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Options;
use crate::guard::contained;

/// A work tree that a session runs in, away from its workspace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Worktree {
    /// Where it is.
    #[serde(rename = "worktreePath")]
    pub path: PathBuf,
    /// Where the agent was before it entered.
    #[serde(rename = "originalCwd")]
    pub original_dir: PathBuf,
    /// Whatever else the agent keeps about it, such as its branch.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl Worktree {
    /// Describes one.
    pub fn new(path: impl Into<PathBuf>, original_dir: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), original_dir: original_dir.into(), extra: Map::new() }
    }
}

/// What became of a session's work tree when it was started.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WorktreeOutcome {
    /// It is in none.
    #[default]
    None,
    /// It is in the one that was requested for this launch.
    Requested(Worktree),
    /// It has entered the saved one again.
    Entered(Worktree),
    /// The saved one could not be entered, and is now recorded as left.
    Gone(Worktree),
    /// It had this one, and [`Options::enter_directory`] was not given.
    NotEntered(Worktree),
}

impl WorktreeOutcome {
    /// The attempt to enter is the check that it exists, since any other could be out of date.
    pub(crate) fn restore(saved: Option<Worktree>, options: &Options) -> Self {
        match (options.worktree.clone(), saved) {
            (Some(requested), _) => Self::Requested(requested),
            (None, None) => Self::None,
            (None, Some(saved)) => match enter(&saved.path, options) {
                Some(true) => Self::Entered(saved),
                Some(false) => Self::Gone(saved),
                None => Self::NotEntered(saved),
            },
        }
    }
}

/// Says whether the agent got there, or returns `None` if it has no way to.
pub(crate) fn enter(path: &Path, options: &Options) -> Option<bool> {
    options.enter.as_ref().map(|enter| contained(|| enter(path).is_ok()).unwrap_or(false))
}
