use std::io;
use std::path::PathBuf;

use crate::Comparison;

/// The result of an operation on a history.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation has failed. Unless it is [`Error::Io`], nothing was written.
///
/// Files are named by their paths inside the directory.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    /// `place` is a file, and perhaps a JSON pointer into it.
    #[error("{place} {reason}")]
    #[non_exhaustive]
    InvalidSchema { place: String, reason: String },
    /// Some other file is missing, malformed or at odds with another.
    #[error("{file} {reason}")]
    #[non_exhaustive]
    InvalidFile { file: String, reason: String },
    #[error(
        "{file} has {key} {found}, and this version of Backtrail reads only up to {supported}: \
         upgrade to use it"
    )]
    #[non_exhaustive]
    NewerFormat { file: String, key: &'static str, found: u64, supported: u32 },
    #[error("the generated file {file} is missing{}", besides(pending))]
    #[non_exhaustive]
    GeneratedMissing { file: String, pending: Comparison },
    #[error("{file} is out of date{}", besides(pending))]
    #[non_exhaustive]
    Stale { file: String, pending: Comparison },
    #[error("the roots have changes that no record acknowledges")]
    #[non_exhaustive]
    Unacknowledged { pending: Comparison },
    #[error("these changes need a decision on whether the format version may stay")]
    #[non_exhaustive]
    DecisionRequired { pending: Comparison },
    #[error("{reason}")]
    #[non_exhaustive]
    VersionTransition { reason: String, pending: Comparison },
    #[error("{id} is finalized, and only a new record can follow it")]
    #[non_exhaustive]
    FinalizedRecord { id: String },
    #[error("{reason}")]
    #[non_exhaustive]
    FinalizedOrder { reason: String },
    /// The request does not fit the history.
    #[error("{reason}")]
    #[non_exhaustive]
    Refused { reason: String },
    #[error("cannot {action} {}", path.display())]
    #[non_exhaustive]
    Io { action: &'static str, path: PathBuf, source: io::Error },
}

fn besides(pending: &Comparison) -> &'static str {
    if pending.changes.is_empty() { "" } else { ", and no record acknowledges the roots' changes" }
}

impl Error {
    /// A stable name for the sort of failure, such as `decision-required`.
    pub fn code(&self) -> &'static str {
        match self {
            Self::InvalidSchema { .. } => "invalid-schema",
            Self::GeneratedMissing { .. } => "generated-artifact-missing",
            Self::Stale { .. } => "stale-artifacts",
            Self::Unacknowledged { .. } => "unacknowledged-changes",
            Self::DecisionRequired { .. } => "decision-required",
            Self::VersionTransition { .. } => "version-transition-required",
            Self::FinalizedRecord { .. } => "finalized-record-update",
            Self::FinalizedOrder { .. } => "finalized-version-order",
            _ => "verification-failed",
        }
    }

    /// The changes that await a record, if the failure has to do with them.
    pub fn pending(&self) -> Option<&Comparison> {
        match self {
            Self::GeneratedMissing { pending, .. }
            | Self::Stale { pending, .. }
            | Self::Unacknowledged { pending }
            | Self::DecisionRequired { pending }
            | Self::VersionTransition { pending, .. } => Some(pending),
            _ => None,
        }
    }

    pub(crate) fn in_file(file: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::InvalidFile { file: file.into(), reason: reason.into() }
    }

    pub(crate) fn refused(reason: impl Into<String>) -> Self {
        Self::Refused { reason: reason.into() }
    }

    /// Keeps the internal crate's errors out of the public ones.
    pub(crate) fn from_fs(file: &str, error: backtrail_fs::Error) -> Self {
        use backtrail_fs::Error as Fs;
        match error {
            Fs::Io { action, path, source } => Self::Io { action, path, source },
            Fs::TooLarge { limit, .. } => {
                Self::in_file(file, format!("is larger than the limit of {} MiB", limit >> 20))
            }
            Fs::NotARegularFile { .. } => Self::in_file(file, "is not a regular file"),
            other => Self::in_file(file, format!("cannot be used: {other}")),
        }
    }
}
