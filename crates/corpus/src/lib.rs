//! The user's private store of redacted transcripts.
//!
//! This crate is internal to Backtrail and makes no promise of stability.
//!
//! A [`Home`] holds one [`Lane`] per repository. [`Lane::capture`] reads what an agent has added
//! to a session's files, redacts it and appends it to the session's [`Record`]. Where those files
//! may soon vanish or be rewritten, a hook calls [`Lane::stage`], which only copies; the next
//! capture of the session takes the copy first.
//!
//! A stored file is only ever appended to, and its header says how much of it counts, so readers
//! take no lock. The crate knows no agent: callers name the files and their formats.

mod append;
mod capture;
mod catalog;
mod cursor;
mod error;
mod forget;
mod header;
mod held;
mod home;
mod import;
mod input;
mod key;
mod lane;
mod layout;
mod note;
mod opt_in;
mod options;
mod quarantine;
mod raw;
mod record;
mod relocate;
mod resolve;
mod sanitize;
mod schemas;
mod scrub;
mod session;
mod stage;
mod staging;
mod writer;

pub use backtrail_fs::Unsafe;
pub use capture::Captured;
pub use catalog::{Filed, Listing};
pub use error::{Error, Failure, Result};
pub use forget::Holdings;
pub use header::{Arrival, Labels, Summary};
pub use home::Home;
pub use import::{Import, Standing};
pub use key::Key;
pub use lane::Lane;
pub use note::{Finding, Note, Omission, Refusal};
pub use options::{CaptureOptions, Digest};
pub use quarantine::Quarantined;
pub use raw::RawFile;
pub use record::{Position, Record, RecordFile};
pub use sanitize::{LineFilter, SourceLine};
pub use schemas::stored_types;
pub use scrub::{PlacesOf, Stain};
pub use session::{Format, Session, Source};
pub use stage::StageOutcome;
pub use staging::Staged;
