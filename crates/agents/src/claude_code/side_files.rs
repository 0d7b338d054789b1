//! The files in the folder that is named like a transcript.

use std::path::Path;

use backtrail_transcript::parse_document;
use serde_json::Value;

use crate::event::is_safe_id;
pub(super) use crate::side_file::SUBAGENTS;
use crate::side_file::collect;
use crate::{Result, SideFile, Subagent};

pub(super) const TOOL_RESULTS: &str = "tool-results";

pub(super) fn list(transcript: &Path) -> Result<Vec<SideFile>> {
    let folder = transcript.with_extension("");
    let mut files = Vec::new();
    if folder.is_dir() {
        for name in [SUBAGENTS, TOOL_RESULTS] {
            collect(&folder.join(name), name.to_owned(), &mut files)?;
        }
    }
    files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(files)
}

pub(super) fn subagent_file(agent_id: &str) -> String {
    format!("{SUBAGENTS}/agent-{agent_id}.jsonl")
}

pub(super) fn subagent(name: &str, meta: Option<&[u8]>) -> Option<Subagent> {
    let stem = name.strip_suffix(".jsonl")?;
    let (_, file) = stem.strip_prefix(SUBAGENTS)?.rsplit_once('/')?;
    let agent_id = file.strip_prefix("agent-").filter(|id| is_safe_id(id))?;
    let meta: Value = meta.and_then(|meta| parse_document(meta).ok()).unwrap_or_default();
    let text = |key: &str| meta[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    Some(Subagent {
        agent_id: agent_id.to_owned(),
        meta_name: format!("{stem}.meta.json"),
        tool_use_id: text("toolUseId").filter(|id| is_safe_id(id)),
        agent_type: text("agentType"),
        description: text("description"),
    })
}

/// The names of the spilled tool results whose paths occur in some JSON.
pub(super) fn spilled_names(json: &str) -> impl Iterator<Item = &str> {
    memchr::memmem::find_iter(json.as_bytes(), "/tool-results/").filter_map(|at| {
        let rest = &json[at + 1..];
        let is_part = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        let name = rest[..rest.find(|c| !is_part(c)).unwrap_or(rest.len())].trim_end_matches('.');
        name.split('/').all(is_safe_id).then_some(name)
    })
}
