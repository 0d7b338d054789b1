use std::fmt;
use std::path::{Path, PathBuf};

use backtrail_fs::{Context as _, list_dir};

use crate::Result;

/// A file that belongs to a session, beside its transcript.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SideFile {
    /// Its stable relative name, such as `subagents/agent-a1.jsonl`.
    pub name: String,
    /// Where it is.
    pub path: PathBuf,
    /// How to read it.
    pub format: SideFormat,
}

/// How a side file is to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SideFormat {
    /// Records in the transcript's own dialect, to which the agent appends.
    JsonLines,
    /// One JSON document, which the agent may rewrite.
    Json,
    /// Whatever a tool printed. It need not be valid UTF-8.
    Text,
}

impl SideFormat {
    /// The format of the side file with this name.
    pub fn of(name: &str) -> Self {
        match name.rsplit_once('.') {
            Some((_, "jsonl")) => Self::JsonLines,
            Some((_, "json")) => Self::Json,
            _ => Self::Text,
        }
    }
}

/// A subagent, as its side files describe it.
#[derive(Clone, PartialEq, Eq)]
pub struct Subagent {
    /// The agent's id for it. It is safe as a file name.
    pub agent_id: String,
    /// The name of the side file that gives the remaining fields.
    pub meta_name: String,
    /// The call that started it. It is safe as a file name.
    pub tool_use_id: Option<String>,
    /// The kind of subagent.
    pub agent_type: Option<String>,
    /// The task, in a few words.
    pub description: Option<String>,
}

impl fmt::Debug for Subagent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subagent").field("agent_id", &self.agent_id).finish_non_exhaustive()
    }
}

/// Adds the regular files at or below `path`, which is called `name`, following no link.
pub(crate) fn collect(path: &Path, name: String, files: &mut Vec<SideFile>) -> Result<()> {
    let metadata = match path.symlink_metadata() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(()),
        metadata => metadata.context("inspect", path)?,
    };
    if metadata.is_dir() {
        for child in list_dir(path)? {
            let child_name = child.file_name().unwrap_or_default().to_string_lossy();
            collect(&child, format!("{name}/{child_name}"), files)?;
        }
    } else if metadata.is_file() {
        files.push(SideFile { format: SideFormat::of(&name), name, path: path.to_owned() });
    }
    Ok(())
}
