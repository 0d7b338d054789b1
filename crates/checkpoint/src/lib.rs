//! The contract of Backtrail's checkpoint stores.
//!
//! A *checkpoint* is the lasting record of a commit. It holds one numbered *slot* for each session
//! that worked on the commit, with that session's redacted transcript, prompts and figures. The
//! stored layout is the one that Entire uses.
//!
//! - [`PersistentStore`] finds, reads and writes checkpoints. Every change is a [`WriteRequest`],
//!   and every read goes through a [`Checkpoint`].
//! - [`Mirror`] keeps a second store up to date.
//! - [`ephemeral`] is the store of steps, and [`Stores`] holds one of each.
//! - [`record`] has the stored documents.
//! - [`trailer`] links commit messages to checkpoints.
//! - [`backend`] is for those who implement a store, which then only has to keep files.
//!
//! Free text enters a store only as [`Redacted`], and comes back as that type. That proof is as
//! good as the store's writers: redact again what somebody else wrote.
//!
//! The feature `schemars` gives a JSON Schema to the stored documents and the ids.
//!
//! This crate turns on `serde_json`'s feature `preserve_order`, so the objects in your own `Value`s
//! keep their keys in the order of insertion too.

pub mod backend;
mod checkpoint;
mod chunks;
#[cfg(feature = "conformance")]
pub mod conformance;
pub mod ephemeral;
mod error;
mod id;
mod images;
mod layout;
mod mirror;
mod packed;
mod prompts;
pub mod record;
mod request;
#[cfg(feature = "schemars")]
mod schemas;
mod source;
mod store;
pub mod trailer;

pub use backtrail_redact::Redacted;
pub use backtrail_transcript::Usage;
pub use checkpoint::{Checkpoint, HashCheck, Session, StoredTask};
pub use chunks::ContentStream;
pub use error::{Error, Result};
pub use id::{AgentId, AttachmentName, CheckpointId, InvalidId, SessionId, ToolUseId};
pub use mirror::Mirror;
#[doc(hidden)]
pub use packed::Packed;
pub use request::{
    Attachment, BackfillAttribution, BackfillKind, BackfillSummary, BackfillTranscript,
    CopyCheckpoint, Task, WriteRequest, WriteSession,
};
#[cfg(feature = "schemars")]
#[doc(hidden)]
pub use schemas::stored_types;
pub use source::Source;
pub use store::{Listing, Outcome, Overview, PersistentStore, Stores, Unreadable};
