//! Backtrail's git checkpoint backend.
//!
//! This crate is internal to Backtrail and makes no promise of stability.
//!
//! Checkpoints live in a private bare repository, in the tree of [`REF`], each under
//! `<id[:2]>/<id[2:]>/`. A request becomes one pack and one commit, and takes effect when the ref
//! moves, so a crash leaves all of it or none. Writers take turns; readers never wait.
//!
//! A [`Remote`] is the same layout in another repository, and [`EntireStore`] reads Entire's.

mod batch;
mod entire;
mod mend;
mod message;
mod notes;
mod overlap;
mod reader;
mod remote;
mod rewrite;
mod snapshot;
mod store;
mod tree;
mod writer;

pub use batch::Batch;
pub use entire::{ENTIRE_ORIGIN, ENTIRE_REFS, EntireStore, checkpoint_of_ref, start_entire_branch};
pub use remote::{MarkerFor, Remote};
pub use rewrite::Edit;
pub use snapshot::Snapshot;
pub use store::{GitStore, Size};

/// The ref that holds the checkpoints. It is no branch, so a plain clone leaves it out.
pub const REF: &str = "refs/backtrail/checkpoints/v1";
/// The branch that holds Entire's.
pub const ENTIRE_BRANCH: &str = "refs/heads/entire/checkpoints/v1";
