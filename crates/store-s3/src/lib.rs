//! Backtrail's S3 checkpoint backend.
//!
//! This crate is internal to Backtrail and makes no promise of stability.
//!
//! Content is kept under its SHA-256, and each checkpoint has one manifest that maps its paths to
//! content. A request uploads what is new and then replaces the manifest, on condition that nobody
//! else has. So a crash leaves all of it or none, and writers need no lock. `docs/s3.md` has the
//! layout and the settings.
//!
//! Every call blocks, and none may be made from within an async runtime.

mod bucket;
mod content;
mod error;
mod format;
mod http;
mod manifest;
mod markers;
mod profile;
mod schemas;
mod settings;
mod store;
mod sweep;
mod writer;

pub use error::S3Error;
pub use schemas::stored_types;
pub use store::S3Store;
