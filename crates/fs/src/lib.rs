//! File primitives that every Backtrail store shares.
//!
//! This crate is internal to Backtrail and makes no promise of stability.
//!
//! Stored data is private and must survive a crash, so there is one way to do
//! each of these: make a directory that is proved to be ours, replace a file
//! atomically, read a file that may have been swapped for something else, take
//! a lock, and store a versioned JSON document.

mod atomic;
mod dir;
mod document;
mod environment;
mod error;
mod handle;
mod home;
mod lock;
mod random;
mod read;
mod reserve;
#[cfg(feature = "schemars")]
pub mod schema;

pub use atomic::{
    AtomicFile, remove_abandoned, remove_file, remove_leftovers, write_atomic, write_cache,
};
pub use dir::{
    ExistingMode, ensure_dir, ensure_private_dir, exists, is_own, list_dir, resolve_links,
    sync_dir, sync_file_system, tree_size,
};
pub use document::{
    Document, LATEST_FORMAT, cache_document, check_format, decode_document, encode_document,
    load_document, refuse_newer, remove_document, save_document,
};
pub use environment::{Environment, is_executable};
pub use error::{Context, Error, Newer, Result, causes, describe};
pub use handle::{Access, Dir, Identity};
pub use home::{Home, Homeless, Unsafe};
pub use lock::Lock;
pub use random::{random_bytes, random_hex, random_uuid, spell_uuid};
pub use read::{open_regular, read_capped};
pub use reserve::reserve;

/// The mode of every file that holds recorded data.
pub const PRIVATE_FILE: u32 = 0o600;
/// The mode of every directory that holds recorded data.
pub const PRIVATE_DIR: u32 = 0o700;
