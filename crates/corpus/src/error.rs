use std::path::PathBuf;

use crate::Unsafe;

/// The result of a corpus operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed corpus operation. It never quotes a transcript.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("cannot tell where to keep transcripts: HOME is not an absolute path")]
    NoHome,
    #[error("cannot keep transcripts in {}", path.display())]
    UnsafeHome { path: PathBuf, source: Unsafe },
    #[error("the {what} is not safe as a file name")]
    UnsafeName { what: &'static str },
    #[error("session {session_id} was forgotten, and is not stored again")]
    Forgotten { session_id: String },
    #[error("{} is damaged: {problem}", path.display())]
    Damaged { path: PathBuf, problem: &'static str },
    #[error("cannot redact {}", path.display())]
    Unredactable { path: PathBuf, source: backtrail_redact::Refusal },
    #[error("{} exists with other content", path.display())]
    NameTaken { path: PathBuf },
    #[error("{} was cut short while it was being read", path.display())]
    SourceShrank { path: PathBuf },
    #[error("bytes {start} to {end} are not within {}", path.display())]
    OutOfRange { path: PathBuf, start: u64, end: u64 },
    #[error(transparent)]
    Fs(#[from] backtrail_fs::Error),
    #[error(transparent)]
    Git(#[from] backtrail_git::Error),
}

impl Error {
    /// Its message and those of its causes, for a note that outlives it.
    pub(crate) fn with_causes(&self) -> String {
        backtrail_fs::describe(self)
    }
}

/// One file of a session that could not be taken in. The others were.
#[derive(Debug, thiserror::Error)]
#[error("cannot keep {}", name.as_deref().unwrap_or("the transcript"))]
pub struct Failure {
    /// The side file's name, or `None` for the main transcript.
    pub name: Option<String>,
    /// Why.
    pub source: Error,
}
