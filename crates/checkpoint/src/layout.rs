//! The paths within one checkpoint. A folder's path ends with a slash.

use crate::{AgentId, SessionId, ToolUseId};

/// The root record and, in a slot, the session record.
pub(crate) const RECORD: &str = "metadata.json";
pub(crate) const TASKS: &str = "tasks/";
pub(crate) const ATTACHMENTS: &str = "attachments/";
pub(crate) const LINES: &str = "lines/";

// In a slot.
pub(crate) const TRANSCRIPT: &str = "full.jsonl";
pub(crate) const OLD_TRANSCRIPT: &str = "full.log";
pub(crate) const HASH: &str = "content_hash.txt";
pub(crate) const PROMPTS: &str = "prompt.txt";
pub(crate) const COMPACT_TRANSCRIPT: &str = "transcript.jsonl";
pub(crate) const ASSETS: &str = "assets/";
pub(crate) const ASSET_MANIFEST: &str = "assets/manifest.json";

// In a task's folder.
pub(crate) const TASK_RECORD: &str = "task.json";
pub(crate) const OLD_TASK_RECORD: &str = "checkpoint.json";

pub(crate) fn in_slot(slot: u32, name: &str) -> String {
    format!("{slot}/{name}")
}

/// The slot that a path lies in.
pub(crate) fn slot_of(path: &str) -> Option<u32> {
    let (folder, _) = path.split_once('/')?;
    folder.parse().ok().filter(|slot: &u32| slot.to_string() == folder)
}

pub(crate) fn chunk(slot: u32, number: usize) -> String {
    match number {
        0 => in_slot(slot, TRANSCRIPT),
        _ => format!("{slot}/{TRANSCRIPT}.{number:03}"),
    }
}

/// The number of the chunk that has this name within its slot.
pub(crate) fn chunk_number(name: &str) -> Option<usize> {
    match name.strip_prefix(TRANSCRIPT)? {
        "" => Some(0),
        suffix => suffix.strip_prefix('.')?.parse().ok().filter(|number| *number > 0),
    }
}

pub(crate) fn in_task(task: &ToolUseId, name: &str) -> String {
    format!("{TASKS}{task}/{name}")
}

pub(crate) fn task_transcript(task: &ToolUseId, agent: &AgentId) -> String {
    in_task(task, &format!("agent-{agent}.jsonl"))
}

/// Keyed by session, not by slot: a session can have another slot in another clone.
pub(crate) fn attachment(session: &SessionId, name: &str) -> String {
    format!("{ATTACHMENTS}{session}/{name}")
}

/// A checkpoint has one for each commit that has carried its work, such as before and after an amend.
pub(crate) fn line_record(commit: &str) -> Option<String> {
    let is_id = matches!(commit.len(), 40 | 64) && commit.bytes().all(|b| b.is_ascii_hexdigit());
    is_id.then(|| format!("{LINES}{commit}.json"))
}
