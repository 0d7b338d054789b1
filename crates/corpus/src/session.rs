//! How callers describe what to capture.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::{Error, Result};

const MAX_AGENT_LENGTH: usize = 40;
const MAX_ID_LENGTH: usize = 200;

/// One conversation with one agent. The agent and the id identify it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    /// The agent's name: ASCII letters, digits, `-` and `_`.
    pub agent: String,
    /// The agent's own id for it, which may also hold `.`, `:`, `@` and `+`.
    pub id: String,
    /// The top of the work tree that it runs in.
    pub work_tree: PathBuf,
    /// The branch checked out there. `None` keeps the one that is recorded.
    pub branch: Option<String>,
}

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// One JSON record a line.
    JsonLines,
    /// One JSON document. Any change to it is a rewrite.
    Json,
    /// Anything else.
    Text,
}

impl Format {
    /// How the names of its stored files end.
    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::JsonLines => "jsonl",
            Self::Json => "json",
            Self::Text => "txt",
        }
    }
}

/// One of the agent's files. It need not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// A side file's name within the session, or `None` for the main transcript.
    pub name: Option<String>,
    /// Where it is.
    pub path: PathBuf,
    /// What it holds.
    pub format: Format,
}

impl Source {
    /// Describes the main transcript.
    pub fn transcript(path: impl Into<PathBuf>, format: Format) -> Self {
        Self { name: None, path: path.into(), format }
    }

    /// Describes a side file. Its name, such as `subagents/agent-x.jsonl`, is never used as a path.
    pub fn side_file(name: impl Into<String>, path: impl Into<PathBuf>, format: Format) -> Self {
        Self { name: Some(name.into()), path: path.into(), format }
    }
}

pub(crate) fn check_names(agent: &str, session_id: &str) -> Result<()> {
    if !is_safe(agent, MAX_AGENT_LENGTH, "-_") {
        return Err(Error::UnsafeName { what: "agent's name" });
    }
    check_session_id(session_id)
}

pub(crate) fn check_session_id(session_id: &str) -> Result<()> {
    if !is_safe(session_id, MAX_ID_LENGTH, "-_.:@+") {
        return Err(Error::UnsafeName { what: "session id" });
    }
    Ok(())
}

fn is_safe(name: &str, limit: usize, punctuation: &str) -> bool {
    (1..=limit).contains(&name.len())
        && !name.starts_with('.')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// Stands for a path or name that must be recognised later, but may not be stored unredacted.
pub(crate) fn path_id(path: impl AsRef<Path>) -> String {
    hex::encode(&Sha256::digest(path.as_ref().as_os_str().as_encoded_bytes())[..16])
}
