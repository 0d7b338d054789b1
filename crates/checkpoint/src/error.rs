use std::io;

use crate::record::DocumentError;
use crate::{CheckpointId, SessionId, ToolUseId};

/// The result of an operation on a store.
pub type Result<T> = std::result::Result<T, Error>;

/// A failed operation on a store. It never quotes recorded text.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("checkpoint {checkpoint} does not exist")]
    UnknownCheckpoint { checkpoint: CheckpointId },
    #[error("checkpoint {checkpoint} does not hold session {session}")]
    UnknownSession { checkpoint: CheckpointId, session: SessionId },
    #[error("checkpoint {checkpoint} has no slot {slot}")]
    UnknownSlot { checkpoint: CheckpointId, slot: u32 },
    #[error("checkpoint {checkpoint} has no free slot number")]
    NoFreeSlot { checkpoint: CheckpointId },
    #[error("{path:?} is missing from checkpoint {checkpoint}")]
    MissingFile { checkpoint: CheckpointId, path: String },
    #[error("cannot read {path:?} of checkpoint {checkpoint}")]
    Read { checkpoint: CheckpointId, path: String, source: io::Error },
    #[error("{path:?} of checkpoint {checkpoint} is larger than the limit of {limit} bytes")]
    TooLarge { checkpoint: CheckpointId, path: String, limit: u64 },
    #[error("cannot use {path:?} of checkpoint {checkpoint}")]
    Document { checkpoint: CheckpointId, path: String, source: DocumentError },
    #[error(
        "the transcript in slot {slot} of checkpoint {checkpoint} is split into JSON documents, \
         and one of them is damaged"
    )]
    SplitDocument { checkpoint: CheckpointId, slot: u32 },
    #[error("{path:?} would be both a file and a folder in checkpoint {checkpoint}")]
    PathConflict { checkpoint: CheckpointId, path: String },
    #[error("checkpoint {checkpoint} has a file with the unsafe name {path:?}")]
    UnsafePath { checkpoint: CheckpointId, path: String },
    #[error("checkpoint {checkpoint} is larger than the limit of {limit} {unit}")]
    Oversized { checkpoint: CheckpointId, limit: u64, unit: &'static str },
    #[error("the records in checkpoint {checkpoint} are those of another checkpoint")]
    Misfiled { checkpoint: CheckpointId },
    #[error("the transcript in slot {slot} of checkpoint {checkpoint} does not match its hash")]
    WrongHash { checkpoint: CheckpointId, slot: u32 },
    #[error("cannot redact {path:?} of checkpoint {checkpoint}")]
    Unredactable { checkpoint: CheckpointId, path: String, source: backtrail_redact::Refusal },
    #[error("task {task} has a transcript but no agent id to name it by")]
    TaskWithoutAgent { task: ToolUseId },
    #[error("a line record for checkpoint {checkpoint} has no valid commit id")]
    InvalidCommit { checkpoint: CheckpointId },
    #[error("cannot read the content to store")]
    Source(#[source] io::Error),
    /// The place where the files are kept has failed.
    #[error(transparent)]
    Backend(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// Wraps a backend's own error.
    pub fn backend(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Backend(error.into())
    }
}
