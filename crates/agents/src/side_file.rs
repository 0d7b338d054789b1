use std::fmt;
use std::path::{Path, PathBuf};

use backtrail_fs::{Context as _, list_dir};

use crate::Result;
use crate::event::is_safe_id;

/// The side file with the tokens that only an agent's hooks are told. They are the session's own.
pub const USAGE_FILE: &str = "usage.jsonl";
pub(crate) const SUBAGENTS: &str = "subagents";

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

impl Subagent {
    /// Describes one of which only the id is known.
    pub(crate) fn with_id(agent_id: &str) -> Self {
        let (agent_id, meta_name) = (agent_id.to_owned(), String::new());
        Self { agent_id, meta_name, tool_use_id: None, agent_type: None, description: None }
    }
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

/// The usual name of a subagent's transcript.
pub(crate) fn subagent_file(agent_id: &str) -> String {
    format!("{SUBAGENTS}/{agent_id}.jsonl")
}

/// The subagent whose transcript has this name, in the usual folder or in none.
pub(crate) fn subagent_id(name: &str) -> Option<&str> {
    let file = name.strip_prefix(SUBAGENTS).and_then(|rest| rest.strip_prefix('/')).unwrap_or(name);
    file.strip_suffix(".jsonl").filter(|id| is_safe_id(id) && name != USAGE_FILE)
}

/// Lists the subagents' transcripts that have their usual names in a side folder.
pub(crate) fn subagents_in(folder: &Path) -> Result<Vec<SideFile>> {
    let mut files = Vec::new();
    if folder.is_dir() {
        collect(&folder.join(SUBAGENTS), SUBAGENTS.to_owned(), &mut files)?;
    }
    files.retain(|file| subagent_id(&file.name).is_some());
    Ok(files)
}
