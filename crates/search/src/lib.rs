//! Backtrail's index of conversations and tokens.
//!
//! This crate is internal to Backtrail and makes no promise of stability.
//!
//! Each lane of the corpus has one SQLite file, derived from the lane's records and from the
//! checkpoints of the clones that use the lane. It holds only redacted text.
//!
//! Text is only ever added. Everything is keyed by its content, so reading a transcript twice, or
//! a copy of it in a fork or a checkpoint, adds nothing. Whatever takes text away, such as a purge,
//! deletes the whole file, and the next use builds it again. So no word is left behind in a free
//! page, and damage is mended in the same way.

mod checkpoints;
mod contributions;
mod corpus;
mod error;
mod index;
mod links;
mod pages;
mod passage;
mod pattern;
mod prices;
mod reader;
mod schemas;
mod search;
mod sessions;
mod since;
mod snippet;
mod spending;
mod update;
mod words;
mod writer;

pub use checkpoints::{Changes, Shelf};
pub use contributions::Contribution;
pub use error::{Error, Result};
pub use index::Index;
pub use passage::Role;
pub use prices::{PriceError, Prices};
pub use schemas::stored_types;
pub use search::{Hit, Query};
pub use sessions::{Outline, Place, Session, Turn};
pub use since::parse_since;
pub use snippet::Snippet;
pub use spending::Spending;
pub use update::{Progress, Skipped, Sources};
