//! From the authors of lines to the conversations behind them.

mod hunk;
mod range;
mod review;
mod subagents;
mod suspects;
mod turn;
mod why;

pub use hunk::{DiffLine, Hunk, Sign};
pub use review::{
    FileStatus, RanCommand, Review, ReviewedCommit, ReviewedFile, ReviewedTurn, Stretch,
};
pub use subagents::Delegate;
pub(crate) use turn::scan;
pub use turn::{Place, TurnReading};
pub use why::{Call, Cause, Edit, EditSource, Remark, Why};
