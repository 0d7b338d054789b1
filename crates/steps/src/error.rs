use std::path::PathBuf;

use bstr::{BString, ByteSlice as _};

use crate::Blocker;

/// How many paths a message names.
const PATHS_NAMED: usize = 5;

/// The result of an operation on steps.
pub type Result<T> = std::result::Result<T, Error>;

/// A failed operation on steps.
///
/// No message starts with a path or a name, since it is shown with a capital.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("the files of the work tree take {size} bytes, over the limit of {limit} for steps")]
    WorkTreeTooLarge { size: u64, limit: u64 },
    #[error("cannot list the work tree at {}", path.display())]
    Unlistable { path: PathBuf },
    #[error("{}", no_such_step(prefix))]
    NoSuchStep { prefix: String },
    #[error("{} steps have an id that starts with {prefix}", candidates.len())]
    AmbiguousStep { prefix: String, candidates: Vec<String> },
    #[error("step {id:.8} is not part of a turn")]
    NotInATurn { id: String },
    #[error("there is no {} in the step or in the work tree", spell_path(path))]
    NoSuchPath { path: BString },
    #[error("later work conflicts with undoing the turn in {}", list(paths))]
    Conflict { paths: Vec<BString> },
    #[error("something changed {} after the plan was made", list(paths))]
    StalePlan { paths: Vec<BString> },
    #[error("an earlier rewind, undo or redo is unfinished")]
    Unfinished,
    #[error("{0}")]
    Blocked(Blocker),
    #[error("the saved content of {} is missing or damaged", spell_path(path))]
    Lost { path: BString },
    #[error("the store of steps is damaged: {what}")]
    Damaged { what: &'static str },
    #[error("the path {} is not an empty folder", path.display())]
    NotEmpty { path: PathBuf },
    #[error("cannot start the threads that scan the work tree")]
    Threads(#[from] rayon::ThreadPoolBuildError),
    #[error(transparent)]
    Git(#[from] backtrail_git::Error),
    #[error(transparent)]
    Fs(#[from] backtrail_fs::Error),
}

fn no_such_step(prefix: &str) -> String {
    if !prefix.is_empty() && prefix.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        format!("there is no step {prefix}; it may have expired")
    } else {
        format!("the name `{}` is not a step id", spell_path(prefix.as_bytes()))
    }
}

/// A path as text that stays on its line.
pub fn spell_path(path: &[u8]) -> String {
    path.to_str_lossy().replace('\n', "\\n").replace('\t', "\\t")
}

/// "a, b, c, d, e and 4 more".
pub(crate) fn list(paths: &[BString]) -> String {
    let named: Vec<_> = paths.iter().take(PATHS_NAMED).map(|path| spell_path(path)).collect();
    match paths.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
