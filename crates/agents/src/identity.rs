use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use backtrail_fs::list_dir;
use jiff::Timestamp;

use crate::Error;

/// What a transcript that was found on a disk says about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// The session that its last record names. A fork's first records may name another.
    pub session_id: Option<String>,
    /// The session that the agent would take it for in its own folder, whatever its records say.
    pub filed_as: Option<String>,
    /// Its [name](crate::SideFile::name) as a side file, if it is a subagent's.
    pub side_name: Option<String>,
    /// The main transcript beside which the session's other files would be. It may be gone.
    pub main_transcript: Option<PathBuf>,
    /// The folder in which the session began.
    pub first_dir: Option<PathBuf>,
    /// The folder in which it was last at work.
    pub last_dir: Option<PathBuf>,
    /// The git branch on which it was last at work.
    pub branch: Option<String>,
    /// The times of the first and the last record of the conversation.
    pub times: Option<RangeInclusive<Timestamp>>,
}

/// What a search found, and the places in which it could not look.
#[derive(Debug, Default)]
pub struct Partial<T> {
    /// What was found.
    pub found: Vec<T>,
    /// Each place that could not be listed, and why.
    pub unreadable: Vec<(PathBuf, Error)>,
}

impl Partial<PathBuf> {
    /// Lists a folder, or notes why that failed.
    pub(crate) fn list(&mut self, dir: &Path) -> Vec<PathBuf> {
        list_dir(dir).unwrap_or_else(|error| {
            self.unreadable.push((dir.to_owned(), error.into()));
            Vec::new()
        })
    }

    /// Lists the files that lie `depth` folders below `root`, and whose names `fit`.
    pub(crate) fn at_depth(root: &Path, depth: usize, fits: impl Fn(&str) -> bool) -> Self {
        let mut search = Self::default();
        let mut paths = search.list(root);
        for _ in 0..depth {
            paths =
                paths.iter().filter(|dir| dir.is_dir()).flat_map(|dir| search.list(dir)).collect();
        }
        paths.retain(|path| path.file_name().and_then(|name| name.to_str()).is_some_and(&fits));
        Self { found: paths, ..search }
    }
}
