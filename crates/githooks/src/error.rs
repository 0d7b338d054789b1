use std::path::PathBuf;

use crate::Hook;

/// The result of an operation on git's hooks.
pub type Result<T> = std::result::Result<T, Error>;

/// A failed operation on git's hooks.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    /// Nothing was changed. [`Options::shared_folder`](crate::Options::shared_folder) allows it.
    #[error("git runs hooks from {}, which other repositories may use too", folder.display())]
    SharedFolder { folder: PathBuf },
    #[error("a hook cannot name {}: the path must be absolute and valid UTF-8", path.display())]
    UnusablePath { path: PathBuf },
    #[error("{} is not inside the repository's git directory", path.display())]
    StateOutsideRepository { path: PathBuf },
    #[error("the {hook} hook was given no message file")]
    NoMessageFile { hook: Hook },
    #[error(transparent)]
    Git(#[from] backtrail_git::Error),
    #[error(transparent)]
    Fs(#[from] backtrail_fs::Error),
}
