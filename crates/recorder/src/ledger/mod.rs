//! Who wrote the lines that are not committed yet.
//!
//! Hooks queue an [`Observation`] of the work tree at the start and end of every
//! turn, before shell commands and after commits. Between two of them the same
//! turns were running, so what is new belongs to one of those or else to the user.
//! The worker follows the observations in order, and keeps in the [`Ledger`] the
//! writer of every line that differs from `HEAD`. A commit takes its lines from there.

pub(crate) mod book;
mod deeds;
mod follow;
mod moves;
mod observation;
mod precedent;
mod present;
mod recall;
mod scene;
mod stored;
mod trace;
mod weigh;

pub(crate) use book::{Edit, Ledger, TurnKey, Version, Writer};
pub(crate) use deeds::{Deeds, change_time};
pub(crate) use follow::Pace;
pub(crate) use observation::{AtWork, Files, Observation, Presence};
pub(crate) use trace::Tracer;
