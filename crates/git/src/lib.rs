//! Backtrail's access to git.
//!
//! This crate is internal to Backtrail and makes no promise of stability.
//!
//! The `git` program does everything that touches the user's refs, index or
//! configuration, since only it understands every kind of repository, and it
//! reads all objects. [`Git`] is the one place that starts it.
//!
//! Backtrail's own bare repositories ([`PrivateRepo`]) are written in-process,
//! one synced pack per write. That costs no child process, and a crash leaves
//! either a whole pack or none.

mod blame;
mod blob;
mod command;
mod commit;
mod diff;
mod endpoint;
mod error;
mod exclude;
mod history;
mod id;
mod index;
mod moves;
mod pack;
mod private;
mod reader;
mod ref_files;
mod repository;
mod transport;
mod tree;

pub use blame::{BlameLine, BlameSource};
pub use blob::BlobStream;
pub use command::Git;
pub use commit::Commit;
pub use diff::{Change, Version, diff_trees, diff_trees_with};
pub use endpoint::{Direction, Endpoint, without_credentials};
pub use error::{Error, Result};
pub use exclude::ExcludeEntry;
pub use id::{Kind, ObjectFormat, ObjectId};
pub use moves::{Cause, Move};
pub use pack::{Effort, PackWriter};
pub use private::PrivateRepo;
pub use reader::{ObjectReader, ObjectStream};
pub use repository::{Head, Repository};
pub use transport::{Attendance, Transport};
pub use tree::{Mode, Tree, TreeEntry};
