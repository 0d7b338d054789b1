//! Decides which sessions a commit belongs to.
//!
//! A commit is linked to a session if the session made it, or if it holds the
//! session's work. Work is recognised by content, so a file that the agent
//! touched and the user has since written anew is not the agent's.

mod contributors;
mod figures;
pub(crate) mod reservation;
mod staged;

pub(crate) use contributors::{Contributor, Work};
pub(crate) use figures::Figures;
pub(crate) use reservation::Reservation;
