//! Hands sessions back to their agents: `resume`, `fork`, and the copies that `repair` makes.
//!
//! All three choose a [`Seed`](seed::Seed), which is one copy of a conversation up to some line,
//! and have a [`Planter`] write it. No file of the agent's is ever replaced.

mod choose;
mod conversion;
mod copier;
mod draft;
mod fork;
mod notice;
mod paths;
mod place;
mod repair;
mod resume;
mod seed;
mod side_files;
mod write;

use std::path::{Path, PathBuf};

use backtrail_agents::Agent;
use backtrail_fs::Environment;

pub use self::draft::Draft;
pub use self::notice::Notice;
pub use self::repair::{Remedy, Repair};
use crate::Recorder;

/// Writes sessions for an agent that will be started in one folder.
#[derive(Clone, Copy, Debug)]
pub struct Planter<'a> {
    env: &'a Environment,
    dir: &'a Path,
    recorder: Option<&'a Recorder>,
}

/// A session that its agent can go on with.
#[derive(Debug)]
pub struct Planted {
    /// The agent.
    pub agent: &'static dyn Agent,
    /// The session's id.
    pub session_id: String,
    /// The id of the session that it comes from, which a resumed one usually keeps.
    pub source_id: String,
    /// What it was made from.
    pub provenance: Provenance,
    /// The agent's file.
    pub transcript_path: PathBuf,
    /// The command that goes on with it, in the planter's folder. It is empty if the agent
    /// cannot find the file, or the program is not known.
    pub command: Vec<String>,
    /// Whether the file is at a path of the user's choice, where the agent does not look.
    pub is_apart: bool,
    /// What the user should know.
    pub notices: Vec<Notice>,
}

/// Which copy of a conversation a session was made from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Provenance {
    /// None: the agent has it already.
    InPlace,
    /// A file of the agent's, which is not redacted.
    File(PathBuf),
    /// The corpus.
    Corpus,
    /// A checkpoint.
    Checkpoint(backtrail_checkpoint::CheckpointId),
}

impl<'a> Planter<'a> {
    /// Plants for `dir`, an absolute path with no links in it. `recorder` is its work tree, if any.
    pub fn new(env: &'a Environment, dir: &'a Path, recorder: Option<&'a Recorder>) -> Self {
        Self { env, dir, recorder }
    }
}
