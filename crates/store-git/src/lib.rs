//! Backtrail's git checkpoint backend.
//!
//! This crate is internal to Backtrail and makes no promise of stability.
//!
//! Checkpoints live in a private bare repository, in the tree of [`REF`], each under
//! `<id[:2]>/<id[2:]>/`. A request becomes one pack and one commit, and takes effect when the ref
//! moves, so a crash leaves all of it or none. Writers take turns; readers never wait.

mod forget;
mod message;
mod notes;
mod reader;
mod store;
mod tree;
mod writer;

pub use store::{GitStore, Size};

/// The ref that holds the checkpoints. It is no branch, so a plain clone leaves it out.
pub const REF: &str = "refs/backtrail/checkpoints/v1";
