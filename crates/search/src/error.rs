use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

/// The result of using the index.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed use of the index. It never quotes recorded text.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("the search index is damaged")]
    Damaged,
    #[error("`{text}` is no date, time or age")]
    NoTime { text: String },
    #[error("cannot use the search index")]
    Database(#[source] rusqlite::Error),
    #[error("another process is still updating the search index in {}", dir.display())]
    Busy { dir: PathBuf },
    #[error("cannot read the transcript")]
    Transcript(#[source] std::io::Error),
    #[error("cannot tell which checkpoints to index")]
    Shelf(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error(transparent)]
    Checkpoint(#[from] backtrail_checkpoint::Error),
    #[error(transparent)]
    Corpus(#[from] backtrail_corpus::Error),
    #[error(transparent)]
    Fs(#[from] backtrail_fs::Error),
    #[error(transparent)]
    Refused(#[from] backtrail_redact::Refusal),
}

impl Error {
    pub(crate) fn of_lock(error: backtrail_corpus::Error, dir: &Path) -> Self {
        match error {
            backtrail_corpus::Error::Fs(backtrail_fs::Error::LockTimeout { .. }) => {
                Self::Busy { dir: dir.into() }
            }
            error => error.into(),
        }
    }
}

/// Our statements and values are fixed, so a file that does not fit them has been changed.
impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::{ConstraintViolation, DatabaseCorrupt, NotADatabase, Unknown};
        match error.sqlite_error_code() {
            None | Some(ConstraintViolation | DatabaseCorrupt | NotADatabase | Unknown) => {
                Self::Damaged
            }
            Some(_) => Self::Database(error),
        }
    }
}
