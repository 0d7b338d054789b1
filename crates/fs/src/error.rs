use std::error::Error as StdError;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The result of a file operation.
pub type Result<T> = std::result::Result<T, Error>;

/// A failed file operation. It names the path and never quotes the content.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("cannot {action} {}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("{} is a link or a file, where a directory must be", path.display())]
    NotADirectory { path: PathBuf },
    #[error("{} is not a regular file", path.display())]
    NotARegularFile { path: PathBuf },
    #[error("{} has more than one hard link", path.display())]
    HardLinked { path: PathBuf },
    #[error("{} belongs to another user", path.display())]
    ForeignOwner { path: PathBuf },
    #[error("{} is larger than the limit of {limit} bytes", path.display())]
    TooLarge { path: PathBuf, limit: u64 },
    #[error("another process held {} for over {waited:?}", path.display())]
    LockTimeout { path: PathBuf, waited: Duration },
    #[error("{} is damaged at line {line}, column {column}", path.display())]
    Malformed { path: PathBuf, line: usize, column: usize },
    #[error("cannot use {}", path.display())]
    NewerFormat { path: PathBuf, source: Newer },
}

/// The cause of [`Error::NewerFormat`]. It is among the [`causes`] however that error is wrapped.
#[derive(Debug, thiserror::Error)]
#[error("it has format {found}, and this version of Backtrail reads only up to {supported}")]
pub struct Newer {
    /// The format of what is stored.
    pub found: u32,
    /// The highest that can be read.
    pub supported: u32,
}

/// Adds the action and the path to an I/O error.
pub trait Context<T> {
    /// Describes a failure as "cannot `action` `path`".
    fn context(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for std::result::Result<T, E> {
    fn context(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { action, path: path.to_owned(), source: source.into() })
    }
}

/// Joins an error and its causes into one line.
pub fn describe(error: &(dyn StdError + 'static)) -> String {
    causes(error).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// An error, then what caused it, and so on.
pub fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}
