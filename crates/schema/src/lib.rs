//! A checked history of stored types, for any project that can emit JSON Schema.
//!
//! A stored record can keep its declaration while a type nested in it changes, and old data then
//! fails to open. So each *root*, which is the schema of one stored thing, is normalised and gets a
//! digest that covers all that it reaches. A digest may change only with a *record*, in which the
//! author explains the change and decides whether the format's version must rise.
//!
//! Everything is files in one [`Directory`]. Nothing reads git or the network.
//!
//! ```
//! use backtrail_schema::{ChangeKind, Directory, Draft, Prose};
//!
//! # let temporary = tempfile::tempdir()?;
//! # let path = temporary.path();
//! let root = path.join("roots/turn.json");
//! std::fs::create_dir(path.join("roots"))?;
//! std::fs::write(&root, r#"{"type": "object", "properties": {"id": {"type": "string"}}}"#)?;
//!
//! let schemas = Directory::new(path);
//! let prose = Prose::default().with("en", "The first format.", "No older data.", "`cargo test`");
//! schemas.baseline(&Draft::new("2026-01-10-initial").with_prose(prose))?;
//! schemas.check()?;
//!
//! std::fs::write(&root, r#"{"type": "object", "properties": {"id": {"type": "integer"}}}"#)?;
//! let error = schemas.check().unwrap_err();
//! let change = &error.pending().unwrap().changes[0];
//! assert_eq!((change.kind, &*change.path), (ChangeKind::TypeChanged, ".id"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The checks prove that the files agree. They cannot prove that an explanation is true, and they see
//! neither behaviour, nor default values, nor the inside of opaque values.
//!
//! This crate turns on `serde_json`'s feature `preserve_order`, so the objects in your own `Value`s
//! keep their keys in the order of insertion too.

mod catalog;
mod classify;
mod config;
mod directory;
mod error;
mod folder;
mod history;
mod inventory;
mod model;
mod normalize;
mod notation;
mod papers;
mod phrases;
mod roots;
mod snapshot;

pub use classify::{Change, ChangeKind, Comparison, RootChange};
pub use directory::{Directory, Draft, Report};
pub use error::{Error, Result};
pub use history::Decision;
pub use inventory::Inventory;
pub use papers::Prose;
pub use roots::RootKind;
