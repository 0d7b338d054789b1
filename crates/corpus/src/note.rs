//! What the user should be told although nothing failed.

use std::fmt;
use std::path::PathBuf;

use crate::{Key, Unsafe};

/// Something worth saying about where transcripts go.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's text describes its fields")]
pub enum Note {
    /// `BACKTRAIL_HOME` was refused, and the default home is used.
    OverrideIgnored { path: PathBuf, reason: Unsafe },
    /// The opt-in `list` does not count, or the checkout is unfit, and the lane `instead` is used.
    OptInIgnored { list: PathBuf, reason: Refusal, instead: PathBuf },
    /// The repository's root commit is not known yet.
    Provisional { key: Key },
    /// Files were taken from an earlier location. `left` says why each of the others was not.
    Moved { from: PathBuf, to: PathBuf, moved: usize, left: Vec<String> },
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OverrideIgnored { path, reason } => {
                write!(f, "ignoring BACKTRAIL_HOME={}: {reason}", path.display())
            }
            Self::OptInIgnored { list, reason, instead } => {
                let (list, instead) = (list.display(), instead.display());
                write!(f, "ignoring {list}: {reason}. Transcripts are kept in {instead} instead")
            }
            Self::Provisional { key } => {
                write!(f, "transcripts are kept under {key} until the root commit is known")
            }
            Self::Moved { from, to, moved, left } => {
                let files = if *moved == 1 { "file" } else { "files" };
                write!(f, "moved {moved} {files} from {} to {}", from.display(), to.display())?;
                match &left[..] {
                    [] => Ok(()),
                    [only] => write!(f, ", and left 1 ({only})"),
                    [first, ..] => write!(f, ", and left {} (the first: {first})", left.len()),
                }
            }
        }
    }
}

/// Why a lane is not pulled into its checkout.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Refusal {
    #[error("it is a link, or otherwise not a regular file")]
    NotARegularFile,
    #[error("it belongs to another user")]
    ForeignOwner,
    #[error("others can write to it")]
    Shared,
    #[error("it is larger than 64 KiB")]
    TooLarge,
    #[error("{0}")]
    Unreadable(String),
    #[error("line {line} is not an absolute path")]
    Relative { line: usize },
    #[error("git tracks files in {}", .0.display())]
    Tracked(PathBuf),
    #[error("{0}")]
    Checkout(String),
}

/// Why lines were replaced by a placeholder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Omission {
    /// They are longer than [`backtrail_transcript::MAX_LINE_LENGTH`].
    TooLong,
    /// The redactor could not clean them.
    Refused {
        /// The rule that still matched the first of them.
        rule: String,
    },
}

impl Omission {
    pub(crate) fn code(&self) -> &'static str {
        match self {
            Self::TooLong => "line-too-long",
            Self::Refused { .. } => "redaction-refused",
        }
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLong => {
                write!(f, "longer than {} MiB", backtrail_transcript::MAX_LINE_LENGTH >> 20)
            }
            Self::Refused { rule } => write!(f, "rule {rule:?} still matches after redaction"),
        }
    }
}

/// Something unusual that a capture met. `name` is a side file's, or `None` for the transcript.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's text describes its fields")]
pub enum Finding {
    /// The file no longer continues what was stored, so it is stored anew beside the old version.
    Rewritten { name: Option<String> },
    /// The transcript is a shorter file at another path, and was stored as the side file `name`.
    Stub { name: String },
    /// What was stored is damaged, and was left as it is. Recording starts over beside it.
    Damaged { path: PathBuf },
    /// The `lines`, counted from 1, hold a placeholder. Their raw bytes are in `quarantined`,
    /// unless the filter was withholding them.
    Omitted { name: Option<String>, why: Omission, lines: Vec<u64>, quarantined: Option<PathBuf> },
    /// Staged bytes continue nothing that is stored, and were put in `quarantined`.
    Stranded { name: Option<String>, quarantined: PathBuf },
    /// Staged bytes were stored, but their raw copy could not be removed. A later capture does so.
    StillStaged { reason: String },
}

impl Finding {
    /// A stable name for its kind.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Rewritten { .. } => "transcript-rewritten",
            Self::Stub { .. } => "transcript-stub",
            Self::Damaged { .. } => "record-damaged",
            Self::Omitted { why, .. } => why.code(),
            Self::Stranded { .. } => "staged-bytes-stranded",
            Self::StillStaged { .. } => "staged-bytes-remain",
        }
    }

    /// Whether the user should look into it. The other kinds are ordinary events.
    pub fn is_problem(&self) -> bool {
        !matches!(self, Self::Rewritten { .. } | Self::Stub { .. })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn file(name: &Option<String>) -> &str {
            name.as_deref().unwrap_or("the transcript")
        }
        match self {
            Self::Rewritten { name } => {
                write!(f, "{} was rewritten; both versions are kept", file(name))
            }
            Self::Stub { name } => {
                write!(f, "a shorter transcript with the same session id is kept as {name}")
            }
            Self::Damaged { path } => {
                write!(f, "{} is damaged; recording starts over beside it", path.display())
            }
            Self::Omitted { name, why, lines, quarantined } => {
                match &lines[..] {
                    [first, more @ ..] if !more.is_empty() => {
                        write!(f, "left out line {first} and {} more", more.len())?;
                    }
                    _ => write!(f, "left out line {}", lines.first().unwrap_or(&0))?,
                }
                write!(f, " of {} ({why})", file(name))?;
                match quarantined {
                    Some(path) => write!(f, "; the raw bytes are in {}", path.display()),
                    None => Ok(()),
                }
            }
            Self::Stranded { name, quarantined } => write!(
                f,
                "staged bytes of {} continue no record; they are in {}",
                file(name),
                quarantined.display()
            ),
            Self::StillStaged { reason } => write!(f, "raw bytes are still staged: {reason}"),
        }
    }
}
