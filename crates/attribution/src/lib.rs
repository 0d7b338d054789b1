//! Follows lines from one version of a file to the next.
//!
//! This crate is internal to Backtrail and makes no promise of stability.
//!
//! It knows nothing of git, agents or storage. A [`Text`] is a file as a list of
//! line hashes, which ignore whitespace. [`follow`] finds the lines that stayed in
//! place, and a [`Pool`] finds blocks that have come from elsewhere.

mod align;
mod outline;
mod pool;
mod reflow;
mod text;

pub use align::{Alignment, align, follow};
pub use outline::{End, Outline};
pub use pool::{BLOCK, Found, LONG_BLOCK, Pool};
pub use reflow::{Reflow, reflows};
pub use text::{Line, Text, pair_renames};
