//! What it takes to implement a [`PersistentStore`](crate::PersistentStore).
//!
//! A backend keeps two things: pieces of content, each under a [`ContentId`] of its choice, and
//! for each checkpoint a [`FileSet`] that maps paths to those ids. It needs to know nothing else
//! of the format.
//!
//! To read, it hands the file set to [`Checkpoint::load`](crate::Checkpoint::load). To write, it
//! calls [`apply`] and publishes the resulting [`Changes`] atomically, provided that nobody has
//! changed the checkpoint in between.

mod apply;
mod copy;
mod draft;
mod files;
mod forget;
mod inherit;
mod lineage;
mod recut;
mod rehash;
mod root;
mod screen;
mod scrub;
pub(crate) mod stream;
mod unmask;
mod view;

use std::collections::BTreeMap;
use std::io::Read;

pub use apply::apply;
pub use files::FileSet;
pub(crate) use files::MAX_DOCUMENT_SIZE;
#[doc(hidden)]
pub use forget::{forget, forget_checkpoint, note_forgotten};
#[doc(hidden)]
pub use recut::{ENTIRE_CHUNK_SIZE, Pack, recut};
#[doc(hidden)]
pub use screen::Screen;
#[doc(hidden)]
pub use scrub::{Leak, Scrubber};
use serde::{Deserialize, Serialize};
#[doc(hidden)]
pub use unmask::masked_values;
#[doc(hidden)]
pub use view::{withhold_lines, withhold_transcripts};

use crate::Result;

/// A backend's name for a piece of content. Equal content must get equal ids.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct ContentId(String);

impl ContentId {
    /// Wraps the backend's own form, such as a hash in hex.
    pub fn new(id: impl Into<String>) -> Self {
        Self(id.into())
    }

    /// The backend's own form.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// The paths of a checkpoint that get new content or, with `None`, are removed.
pub type Changes = BTreeMap<String, Option<ContentId>>;

/// Reads a backend's content.
pub trait ContentReader: Send + Sync {
    /// Streams a piece, or returns `None` if it is missing. A damaged one must fail to read.
    fn open(&self, id: &ContentId) -> Result<Option<Box<dyn Read + Send>>>;
}

/// Adds content to a backend, for the duration of one request.
pub trait ContentWriter {
    /// Stores all of `content`, which has `length` bytes.
    ///
    /// It must be read to its end even if the backend has it already. A failure to read it is an
    /// [`Error::Source`](crate::Error::Source).
    fn put(&mut self, length: u64, content: &mut dyn Read) -> Result<ContentId>;

    /// Whether an earlier request stored this piece, and it is still there.
    fn contains(&mut self, id: &ContentId) -> Result<bool>;

    /// Whether it has the piece that another store calls `id`, under that same id.
    ///
    /// It spares a copy from being read. Only a backend whose ids are hashes can say yes.
    fn recognises(&mut self, _id: &ContentId) -> Result<bool> {
        Ok(false)
    }

    /// Keeps a small note that spares later requests from reading a stream again.
    ///
    /// `key` is 64 hex digits. A note is checked before it is used, so it may be lost or damaged.
    fn remember(&mut self, _key: &str, _note: Vec<u8>) {}

    /// Returns the last note that was kept under `key`.
    fn recall(&mut self, _key: &str) -> Option<Vec<u8>> {
        None
    }
}
