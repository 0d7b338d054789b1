//! Who wrote the lines of commits.
//!
//! Each commit that is made in the clone gets a record of the lines that it
//! added. The record goes into its checkpoints, and is kept beside them too, where
//! it is quick to read. A commit that has none, such as a squash made on a server,
//! is explained by the records of the commits whose lines it repeats.

mod blame;
mod blobs;
pub(crate) mod copy;
mod credit;
mod delta;
mod ends;
mod infer;
mod inherit;
pub(crate) mod records;
pub(crate) mod sums;

pub use blame::{Blame, BlamedLine};
pub(crate) use blobs::{Blobs, MAX_TEXT, Store};
pub use credit::{Author, Doubt, Share};
pub(crate) use credit::{Credit, describe_lines};
pub(crate) use delta::{BlobChange, Delta, FileDelta, Sides, key_path, path_key};
pub(crate) use inherit::{Past, Trust};
pub(crate) use records::Records;
pub(crate) use sums::Sum;
