//! What an import did, and what it did not.

use std::io;
use std::path::{Path, PathBuf};

use crate::misfit::Misfit;
use crate::{Error, SessionKey, describe};

/// The result of [`Recorder::import`](crate::Recorder::import).
#[derive(Debug, Default)]
pub struct ImportReport {
    /// The sessions that are new or have grown.
    pub imported: Vec<SessionKey>,
    /// The sessions of which everything was stored already.
    pub unchanged: Vec<SessionKey>,
    /// The files that could not be stored.
    pub failed: Vec<ImportNote>,
    /// The files that were left out on purpose.
    pub skipped: Vec<ImportNote>,
    /// The files that were stored, but not quite as one would expect.
    pub warnings: Vec<ImportNote>,
    /// The vanished folders that have sessions, the likeliest to be this repository's first.
    pub elsewhere: Vec<Elsewhere>,
}

/// Something about one file. It never quotes recorded text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ImportNote {
    /// The file.
    pub path: PathBuf,
    /// A stable name for the kind.
    pub code: &'static str,
    /// A description for people.
    pub message: String,
}

/// A folder that no longer exists, so that nothing tells which repository it held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Elsewhere {
    /// The folder, as the transcripts name it.
    pub dir: PathBuf,
    /// How many sessions began there.
    pub sessions: usize,
}

impl ImportReport {
    /// Whether nothing at all was found.
    pub fn is_empty(&self) -> bool {
        [&self.imported, &self.unchanged].iter().all(|sessions| sessions.is_empty())
            && [&self.failed, &self.skipped].iter().all(|notes| notes.is_empty())
            && self.elsewhere.is_empty()
    }

    pub(super) fn add(&mut self, other: Self) {
        self.imported.extend(other.imported);
        self.unchanged.extend(other.unchanged);
        self.failed.extend(other.failed);
        self.skipped.extend(other.skipped);
        self.warnings.extend(other.warnings);
    }

    pub(super) fn sort(&mut self) {
        self.imported.sort();
        self.unchanged.sort();
        for notes in [&mut self.failed, &mut self.skipped, &mut self.warnings] {
            notes.sort();
            notes.dedup();
        }
    }

    pub(super) fn fail(&mut self, path: &Path, why: &Reason) {
        self.failed.push(why.about(path));
    }

    pub(super) fn skip(&mut self, path: &Path, why: &Reason) {
        self.skipped.push(why.about(path));
    }
}

/// Why a file was not imported.
#[derive(Debug, thiserror::Error)]
pub(super) enum Reason {
    #[error("there is no such file or folder")]
    Missing,
    #[error("it cannot be read")]
    Unreadable(#[from] io::Error),
    #[error("it is a FIFO, a device or a link, and not a regular file")]
    NotRegular,
    #[error(transparent)]
    Misfit(Misfit),
    #[error("it has no whole line, so it is still being written or its lines end in CR alone")]
    Unfinished,
    #[error("none of its records names a session")]
    NoSession,
    #[error("the folder holds no transcript")]
    NoTranscripts,
    #[error("it is a damaged record of abcd's: {0}")]
    Abcd(&'static str),
    #[error("it is a subagent's, and does not say of which session")]
    UnknownParent,
    #[error("abcd has quarantined it, and it may hold a secret")]
    Quarantined,
    #[error("all of it may have been said while recording was paused")]
    Paused,
    #[error("its session was forgotten")]
    Forgotten,
    #[error(transparent)]
    Other(Error),
}

impl Reason {
    pub(super) fn about(&self, path: &Path) -> ImportNote {
        let code = match self {
            Self::Missing => "missing",
            Self::Unreadable(_) => "unreadable",
            Self::NotRegular => "not-a-file",
            Self::Misfit(misfit) => misfit.code(),
            Self::Unfinished => "unfinished",
            Self::NoSession => "no-session",
            Self::NoTranscripts => "no-transcripts",
            Self::Abcd(_) => "bad-abcd-record",
            Self::UnknownParent => "unknown-parent",
            Self::Quarantined => "quarantined",
            Self::Paused => "paused",
            Self::Forgotten => "forgotten",
            Self::Other(_) => "not-stored",
        };
        ImportNote { path: path.to_owned(), code, message: describe(self) }
    }
}

/// A note names its file, so the cause need not.
impl From<backtrail_fs::Error> for Reason {
    fn from(error: backtrail_fs::Error) -> Self {
        match error {
            backtrail_fs::Error::Io { source, .. } => Self::Unreadable(source),
            backtrail_fs::Error::NotARegularFile { .. } => Self::NotRegular,
            error => Self::Other(error.into()),
        }
    }
}

impl From<backtrail_agents::Error> for Reason {
    fn from(error: backtrail_agents::Error) -> Self {
        match error {
            backtrail_agents::Error::Fs(error) => error.into(),
            error => Self::Other(error.into()),
        }
    }
}
