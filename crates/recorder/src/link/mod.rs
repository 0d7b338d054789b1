//! Decides which sessions a commit belongs to.
//!
//! A commit is linked to a session if the session made it, or if it holds the
//! session's work. Work is recognised by content, so a file that the agent
//! touched and the user has since written anew is not the agent's.

mod contents;
mod contributors;
mod overlap;
mod reservation;
mod uncommitted;
mod untrailered;

pub(crate) use contributors::Contributor;
pub(crate) use reservation::Reservation;
pub(crate) use uncommitted::{Uncommitted, path_key};
pub(crate) use untrailered::Untrailered;
