use std::path::PathBuf;

use bstr::BString;

use crate::Blocker;

/// The result of an operation on steps.
pub type Result<T> = std::result::Result<T, Error>;

/// A failed operation on steps.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("the files of the work tree take {size} bytes, over the limit of {limit} for steps")]
    WorkTreeTooLarge { size: u64, limit: u64 },
    #[error("cannot list the work tree at {}", path.display())]
    Unlistable { path: PathBuf },
    #[error("there is no step {prefix}; it may have expired")]
    NoSuchStep { prefix: String },
    #[error("{} steps have an id that starts with {prefix}", candidates.len())]
    AmbiguousStep { prefix: String, candidates: Vec<String> },
    #[error("step {id:.12} is not part of a turn")]
    NotInATurn { id: String },
    #[error("{path} is neither in the step nor in the work tree")]
    NoSuchPath { path: BString },
    #[error("later work conflicts with undoing the turn in {}", list(paths))]
    Conflict { paths: Vec<BString> },
    #[error("{} changed after the plan was made", list(paths))]
    StalePlan { paths: Vec<BString> },
    #[error("{0}")]
    Blocked(Blocker),
    #[error("the saved content of {path} is missing or damaged")]
    Lost { path: BString },
    #[error("the store of steps is damaged: {what}")]
    Damaged { what: &'static str },
    #[error("{} is not empty", path.display())]
    NotEmpty { path: PathBuf },
    #[error("cannot start the threads that scan the work tree")]
    Threads(#[from] rayon::ThreadPoolBuildError),
    #[error(transparent)]
    Git(#[from] backtrail_git::Error),
    #[error(transparent)]
    Fs(#[from] backtrail_fs::Error),
}

fn list(paths: &[BString]) -> String {
    match paths {
        [] => "no file".to_owned(),
        [path] => path.to_string(),
        [first, rest @ ..] => format!("{first} and {} more", rest.len()),
    }
}
