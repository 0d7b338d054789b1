//! What the user is shown before any file is touched.

use std::collections::BTreeMap;
use std::fmt;

use backtrail_git::ObjectId;
use bstr::BString;

use crate::error::list;
use crate::reader::Difference;
use crate::redo::Action;
use crate::{Gap, SavedStep};

/// What a rewind, an undo or a redo would do. Paths are in order.
///
/// A folder is listed, with a final slash, only if nothing in it is.
#[derive(Clone)]
pub struct Plan {
    /// What would be created or replaced.
    pub written: Vec<BString>,
    /// What would be deleted.
    pub deleted: Vec<BString>,
    /// What may differ from the goal and would stay as it is.
    pub kept: Vec<Kept>,
    /// What the user should know first.
    pub warnings: Vec<Warning>,
    /// What stops the plan unless it is forced.
    pub blockers: Vec<Blocker>,
    /// The step that it goes by: a rewind's target, a turn's first step, or the step
    /// that was taken before what it takes back or finishes.
    pub source: SavedStep,
    pub(crate) action: Action,
    pub(crate) edits: Vec<Difference>,
    /// Content that the plan made by merging.
    pub(crate) merged: BTreeMap<ObjectId, Vec<u8>>,
}

impl Plan {
    /// Whether it would change nothing.
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    /// How many paths it would change, with every folder.
    pub fn len(&self) -> usize {
        self.edits.len()
    }
}

/// Leaves out file content.
impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("written", &self.written)
            .field("deleted", &self.deleted)
            .field("kept", &self.kept)
            .field("warnings", &self.warnings)
            .field("blockers", &self.blockers)
            .finish_non_exhaustive()
    }
}

/// A path that is left as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kept {
    /// Where it is, or was.
    pub path: BString,
    /// Why.
    pub reason: KeptReason,
}

/// Why a path is left as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeptReason {
    /// The step does not cover it, so there is nothing to go back to.
    NotInStep(Gap),
    /// The step does not cover it, and it has vanished since.
    Gone(Gap),
    /// It is older than the step, so it may be an uncovered path under a new name.
    Moved,
    /// The turn took it out of coverage, so its changes cannot be told from later ones.
    LeftCoverage,
    /// It is not covered now, so replacing or deleting it could lose bytes.
    NotSaved(Gap),
    /// Something that stays is in the way.
    Obstructed,
    /// It changed during the turn, but not by the agent's doing.
    Bystander,
    /// It changed after the plan was made.
    Changed,
    /// The system refused, for this reason.
    Failed(String),
}

impl fmt::Display for KeptReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotInStep(gap) => write!(f, "the step does not cover it: {gap}"),
            Self::Gone(gap) => {
                write!(f, "gone; steps do not cover it ({gap}), so it cannot be restored")
            }
            Self::Moved => f.write_str(
                "older than the step, so it may be something uncovered under a new name",
            ),
            Self::LeftCoverage => {
                f.write_str("the turn's last step does not cover it, and it has changed since")
            }
            Self::NotSaved(gap) => write!(f, "not covered now: {gap}"),
            Self::Obstructed => f.write_str("something that stays is in the way"),
            Self::Bystander => f.write_str("its change is not this turn's"),
            Self::Changed => f.write_str("it changed meanwhile"),
            Self::Failed(cause) => write!(f, "cannot change it: {cause}"),
        }
    }
}

/// Something to tell the user before a plan is applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Warning {
    /// These paths of the plan have staged changes, which stay staged.
    Staged(Vec<BString>),
    /// `HEAD` has moved since the step, and stays where it is.
    HeadMoved {
        /// The commit then.
        from: Option<String>,
        /// The commit now.
        to: Option<String>,
    },
    /// A redo replaces these paths, which changed after the rewind.
    LaterWork(Vec<BString>),
    /// The turn has no recorded end, so the user's own edits may count as part of it.
    OpenTurn,
    /// The turn has no step from before its prompt, so its first changes stay.
    LateStart,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Staged(paths) => write!(f, "the staged changes to {} stay staged", list(paths)),
            Self::HeadMoved { .. } => {
                f.write_str("HEAD has moved since the step, and stays where it is")
            }
            Self::LaterWork(paths) => {
                write!(f, "this replaces later work in {}, which is saved first", list(paths))
            }
            Self::OpenTurn => f.write_str(
                "the turn has no recorded end, so your own edits may count as part of it",
            ),
            Self::LateStart => {
                f.write_str("the start of the turn is not recorded, so its first changes stay")
            }
        }
    }
}

/// A sign that applying a plan would be a mistake.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocker {
    /// The step was taken on another branch. `None` is a detached `HEAD`.
    OtherBranch {
        /// The branch then.
        from: Option<String>,
        /// The branch now.
        to: Option<String>,
    },
    /// The step was taken in another work tree.
    OtherWorkTree,
    /// Git is in the middle of this operation, such as `rebase`.
    InProgress(&'static str),
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OtherBranch { from, to } => {
                let [from, to] =
                    [from, to].map(|name| name.as_deref().unwrap_or("a detached HEAD"));
                write!(f, "the step was taken on {from}, and the work tree is now on {to}")
            }
            Self::OtherWorkTree => f.write_str("the step was taken in another work tree"),
            Self::InProgress(operation) => write!(f, "a {operation} is in progress"),
        }
    }
}
