use std::ops::RangeInclusive;
use std::path::PathBuf;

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
#[derive(Debug)]
pub struct Partial<T> {
    /// What was found.
    pub found: Vec<T>,
    /// Each place that could not be listed, and why.
    pub unreadable: Vec<(PathBuf, Error)>,
}
