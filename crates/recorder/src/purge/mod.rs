//! Finding a leak in everything that is stored, and taking it out for good.
//!
//! A purge rewrites the history of this clone's checkpoints and of the destinations', and leaves a
//! *marker* there. Every clone honours the markers before it pushes or fetches.
//!
//! The marker of a value holds neither the value nor any hash of it, or of what stood around it,
//! since a weak password could be guessed from those. It names only the checkpoints. A clone that
//! has one of them compares its copy with the cleaned one, and so learns what to mask.

mod apply;
mod audit;
mod honour;
pub(crate) mod marker;

pub use self::apply::{Purging, Unreached};
pub use self::audit::{Audit, Finding, Holder, Quarry};
pub(crate) use self::marker::{Purge, Purged};
