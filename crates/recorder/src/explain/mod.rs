//! From the authors of lines to the conversations behind them.

mod hunk;
mod range;
mod review;
mod subagents;
mod suspects;
mod turn;
mod veil;
mod why;

pub(crate) use hunk::Comparison;
pub use hunk::{DiffLine, Hunk, Sign};
pub use review::{
    FileStatus, RanCommand, Review, ReviewedCommit, ReviewedFile, ReviewedTurn, Stretch,
};
pub use subagents::Delegate;
pub(crate) use subagents::Subagents;
pub use turn::{Place, TurnReading};
pub(crate) use turn::{scan, until_enough};
pub(crate) use why::content_of;
pub use why::{Call, Cause, Edit, EditSource, Remark, Why};
