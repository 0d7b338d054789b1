use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::Kind;

/// The result of a git operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed git operation.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("git is not installed, or not on PATH")]
    NotInstalled,
    #[error("cannot run `git {command}`")]
    Process { command: String, source: io::Error },
    #[error("`git {command}` failed: {stderr}")]
    Failed { command: String, code: Option<i32>, stderr: String },
    #[error("`git {command}` had not finished after {} s", limit.as_secs())]
    TimedOut { command: String, limit: Duration },
    #[error("`{name}` is not a remote of this repository, a URL or the path of a repository")]
    UnknownRemote { name: String },
    #[error("{} is not in the work tree of a git repository", path.display())]
    NotARepository { path: PathBuf },
    #[error("git's {what} is not in the expected form")]
    Malformed { what: &'static str },
    #[error("object {name} is missing")]
    Missing { name: String },
    #[error("object {name} is a {found}, not a {expected}")]
    WrongKind { name: String, expected: Kind, found: Kind },
    #[error("cannot read the content to store")]
    Source(#[source] io::Error),
    #[error("the content changed its length while it was being stored")]
    LengthChanged,
    #[error(transparent)]
    Fs(#[from] backtrail_fs::Error),
}
