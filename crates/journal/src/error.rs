use std::io;
use std::path::PathBuf;

use crate::{Rejected, Remedy, Revision, SessionId, SinkError};

/// The result of a call of the journal.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. It names the item at fault, and never quotes a conversation.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("cannot {action} {}", path.display())]
    #[non_exhaustive]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("the store is unsafe: {} {reason}", path.display())]
    #[non_exhaustive]
    Unsafe { path: PathBuf, reason: &'static str },
    #[error("{} has format {found}, and this version reads only up to {supported}: upgrade the program", path.display())]
    #[non_exhaustive]
    NewerFormat { path: PathBuf, found: u32, supported: u32 },
    #[error("an id must be 1 to 128 letters, digits, `_` and `-`")]
    InvalidId,
    #[error("this workspace has no session {0}")]
    NotFound(SessionId),
    #[error("this workspace has no session to continue")]
    NoSession,
    #[error("session {0} is open elsewhere")]
    Locked(SessionId),
    #[error("the id {0} belongs to a session, or to a fork or deletion that is unfinished")]
    Reserved(SessionId),
    #[error("{} has no room for more {what}", path.display())]
    #[non_exhaustive]
    Full { path: PathBuf, what: &'static str },
    #[error("a revision is 64 lowercase hex digits, as a listing gives it")]
    InvalidRevision,
    #[error("the page token is malformed, or the sessions have changed since it was given")]
    StalePage,
    #[error("session {0} has changed since it was listed at that revision")]
    Changed(SessionId),
    #[error("session {id} has an unfinished deletion at revision {revision}")]
    #[non_exhaustive]
    Deleting { id: SessionId, revision: Revision },
    #[error("another deletion is running in this workspace")]
    DeletionRunning,
    #[error("the deletion was cancelled")]
    Cancelled,
    #[error("cannot keep sessions in {}: {reason}", path.display())]
    #[non_exhaustive]
    NoHome { path: PathBuf, reason: String },
    #[error("the session is closed")]
    Closed,
    #[error("the session cannot be used with this provider")]
    Binding(#[source] Remedy),
    #[error(transparent)]
    Rejected(#[from] Rejected),
    #[error("the record {0}")]
    InvalidRecord(&'static str),
    #[error("message {} {reason}", uuid.escape_debug())]
    #[non_exhaustive]
    InvalidMessage { uuid: String, reason: &'static str },
    #[error("message {} cannot be removed while another follows it", uuid.escape_debug())]
    #[non_exhaustive]
    HasChildren { uuid: String },
    #[error("the history to compact does not end where the stored conversation does")]
    StaleHistory,
    #[error("attachment {}{} {problem}", attachment.escape_debug(), of_message(message))]
    #[non_exhaustive]
    Attachment { message: Option<String>, attachment: String, problem: &'static str },
    #[error("the attachment has {size} bytes, and the session has room for only {free} more")]
    #[non_exhaustive]
    NoRoom { size: u64, free: u64 },
    #[error("turn {} is not stored as finished", turn.escape_debug())]
    #[non_exhaustive]
    Finalisation { turn: String, source: Box<Self> },
    #[error("an earlier sync of {} failed, so the disk may not have all of it", path.display())]
    #[non_exhaustive]
    SyncFailedBefore { path: PathBuf },
    #[error("a sink did not take message {}", uuid.escape_debug())]
    #[non_exhaustive]
    Sink { uuid: String, source: SinkError },
    #[error("the required sink has nothing from message {} on", uuid.escape_debug())]
    #[non_exhaustive]
    ContinuityLost { uuid: String },
}

fn of_message(uuid: &Option<String>) -> String {
    uuid.as_ref().map(|uuid| format!(" of message {}", uuid.escape_debug())).unwrap_or_default()
}

#[doc(hidden)]
impl From<backtrail_fs::Error> for Error {
    fn from(error: backtrail_fs::Error) -> Self {
        use backtrail_fs::Error as Fs;
        let (path, reason) = match error {
            Fs::Io { action, path, source } => return Self::Io { action, path, source },
            Fs::NewerFormat { path, source: backtrail_fs::Newer { found, supported } } => {
                return Self::NewerFormat { path, found, supported };
            }
            Fs::NotADirectory { path } => (path, "is a link or a file, where a directory must be"),
            Fs::NotARegularFile { path } => (path, "is a link, or not a regular file"),
            Fs::HardLinked { path } => (path, "has more than one hard link"),
            Fs::ForeignOwner { path } => (path, "belongs to another user"),
            Fs::TooLarge { path, .. } => (path, "is larger than it can be"),
            Fs::LockTimeout { path, .. } => (path, "stays locked"),
            Fs::Malformed { path, .. } => (path, "is damaged"),
        };
        Self::Unsafe { path, reason }
    }
}
