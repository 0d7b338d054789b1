//! The stores of the abcd tool, which are only ever read.
//!
//! A record is `---`, one `key: value` a line, `---`, and a transcript that abcd has redacted. A
//! staged file is a raw transcript, with the same facts in a JSON file beside it.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use backtrail_agents::is_safe_id;
use backtrail_corpus::Standing;
use backtrail_fs::read_capped;
use backtrail_git::Repository;
use backtrail_transcript::parse_document;
use bstr::ByteSlice as _;
use serde_json::Value;

use super::candidate::{Candidate, read_start};
use super::report::Reason;
use super::territory::Territory;
use crate::Result;
use crate::misfit::Misfit;

/// Stands for the agent of a transcript that is in no known agent's format.
pub(super) const NAME: &str = "abcd";
/// The folders of a lane that hold transcripts, each with the extension of those.
pub(super) const FOLDERS: [(&str, &str); 3] =
    [("records", "md"), ("transcripts", "md"), ("staging", "raw")];
pub(super) const QUARANTINE: &str = "quarantine";

const MAX_SIDECAR_SIZE: u64 = 64 << 10;
/// Joins the start of a session's id to a subagent's, in the first schema.
const SUBAGENT_MARK: &str = "--agent-";
/// The facts that are kept with the record.
const KEPT: [&str; 14] = [
    "schema",
    "captured_at",
    "staged_at",
    "source_sha256",
    "source_kind",
    "source_tool",
    "agent_id",
    "parent_agent_id",
    "agent_type",
    "spawn_depth",
    "spawn_tool_use_id",
    "spawn_attribution",
    "lineage_source",
    "adopted_project",
];

pub(super) type Facts = BTreeMap<String, String>;

/// Finds the lanes that abcd may have kept for a repository, under any of its root commits.
pub(super) fn lanes(repo: &Repository, territory: &Territory) -> Result<Vec<PathBuf>> {
    if shelves(repo, territory).is_empty() {
        return Ok(Vec::new());
    }
    let roots = repo.git().args(["rev-list", "--max-parents=0", "--all"]).run()?;
    let roots: Vec<_> = roots.lines().map(|root| root.to_str_lossy().into_owned()).collect();
    Ok(lanes_of(repo, territory, &roots))
}

pub(super) fn lanes_of(repo: &Repository, territory: &Territory, roots: &[String]) -> Vec<PathBuf> {
    let shelves = shelves(repo, territory);
    let lanes = shelves.iter().flat_map(|shelf| roots.iter().map(|root| shelf.join(root)));
    lanes.filter(|lane| lane.is_dir()).collect()
}

fn shelves(repo: &Repository, territory: &Territory) -> Vec<PathBuf> {
    let mut shelves = Vec::new();
    for store in [".abcd.noindex", ".abcd"] {
        let store = repo.env().home().map(|home| home.join(store));
        shelves.extend(store.iter().flat_map(|at| [at.join("transcripts"), at.join("history")]));
    }
    shelves.extend(territory.tops().iter().map(|top| top.join(".abcd/.work.local/transcripts")));
    shelves.retain(|shelf| shelf.is_dir());
    shelves
}

/// Whether a folder is the quarantine of a lane, which is named after a commit.
pub(super) fn is_quarantine(dir: &Path) -> bool {
    let lane = dir.parent().and_then(|lane| lane.file_name()?.to_str());
    dir.ends_with(QUARANTINE)
        && lane.is_some_and(|name| name.parse::<backtrail_git::ObjectId>().is_ok())
}

/// Identifies a record or a staged file, or gives `None` if it is neither.
pub(super) fn read(path: &Path, file: &File) -> Result<Option<Candidate>, Reason> {
    let (facts, start, standing) = match front_matter(&read_start(file, 0)?)? {
        Some((facts, length)) => (facts, length as u64, Standing::Secondhand),
        None => match staged_facts(path)? {
            Some(facts) => (facts, 0, Standing::Faithful),
            None => return Ok(None),
        },
    };
    let mut candidate = Candidate::at(path, file, start)?;
    if candidate.size == 0 {
        return Err(Reason::Misfit(Misfit::Empty));
    }
    if let Some(time) = facts.get("captured_at").or(facts.get("staged_at")) {
        candidate.written_at = time.parse().map_err(|_| Reason::Abcd("its time is not a time"))?;
    }
    let mut labels = facts;
    let named = labels.get("session_id").ok_or(Reason::Abcd("it has no `session_id`"))?.clone();
    candidate.session_id = match named.split_once(SUBAGENT_MARK) {
        Some((prefix, agent_id)) => {
            labels.entry("agent_id".into()).or_insert_with(|| agent_id.into());
            let whole = candidate.identity.session_id.clone();
            whole.filter(|id| id.starts_with(prefix)).ok_or(Reason::UnknownParent)?
        }
        None => named,
    };
    if let Some(id) = labels.get("agent_id") {
        if !is_safe_id(id) {
            return Err(Reason::Abcd("its `agent_id` is not safe as a file name"));
        }
        let as_text = || format!("subagents/agent-{id}.txt");
        candidate.side_name = Some(candidate.agent.map_or_else(as_text, |a| a.subagent_file(id)));
    }
    candidate.identity.main_transcript = None;
    labels.retain(|key, _| KEPT.contains(&key.as_str()));
    labels.insert("store".into(), NAME.into());
    Ok(Some(Candidate { standing, labels, ..candidate }))
}

/// Reads the facts at the start of a record, and says how many bytes they take.
fn front_matter(start: &[u8]) -> Result<Option<(Facts, usize)>, Reason> {
    let mut lines = start.lines_with_terminator();
    let is_fence = |line: &[u8]| line.ends_with(b"\n") && line.trim_ascii_end() == b"---";
    let first = lines.next().unwrap_or_default();
    if !is_fence(first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(first)) {
        return Ok(None);
    }
    let (mut facts, mut length, mut is_closed) = (Facts::new(), first.len(), false);
    for line in lines {
        length += line.len();
        is_closed = is_fence(line);
        if is_closed {
            break;
        }
        if let Some((key, value)) = line.trim_ascii_end().to_str_lossy().split_once(": ") {
            facts.insert(key.into(), value.into());
        }
    }
    let required = ["session_id", "root_commit", "source_sha256"];
    // Any Markdown file may start with a fence.
    if !required.iter().any(|key| facts.contains_key(*key)) {
        return Ok(None);
    }
    let fact = |key: &str| facts.get(key).map(String::as_str);
    let flaw = match (fact("schema"), fact("source_kind"), fact("source_tool")) {
        _ if !is_closed => "its header does not end",
        _ if !required.iter().all(|key| facts.contains_key(*key)) => {
            "it lacks `session_id`, `root_commit` or `source_sha256`"
        }
        (Some(schema), ..) if !matches!(schema, "1" | "2" | "3") => "its schema is not 1, 2 or 3",
        (_, Some("specstory-import"), Some(tool)) if tool != "specstory" => {
            "its `source_kind` and `source_tool` contradict each other"
        }
        _ => {
            if fact("source_kind") == Some("specstory-import") {
                facts.insert("source_kind".into(), "import".into());
                facts.insert("source_tool".into(), "specstory".into());
            }
            return Ok(Some((facts, length)));
        }
    };
    Err(Reason::Abcd(flaw))
}

/// Reads the facts about a staged file. Older versions put them into its name alone.
fn staged_facts(path: &Path) -> Result<Option<Facts>, Reason> {
    let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".raw"));
    let Some((stamp, session_id)) = name.and_then(|name| name.split_once('-')) else {
        return Ok(None);
    };
    let Some(sidecar) = read_capped(&path.with_extension("stage.json"), MAX_SIDECAR_SIZE)? else {
        let is_stamp = stamp.parse::<jiff::Timestamp>().is_ok();
        return Ok(is_stamp.then(|| Facts::from([("session_id".into(), session_id.into())])));
    };
    let sidecar: BTreeMap<String, Value> =
        parse_document(&sidecar).map_err(|_| Reason::Abcd("its `.stage.json` cannot be read"))?;
    let text = |value| match value {
        Value::String(text) => Some(text).filter(|text| !text.is_empty()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    Ok(Some(sidecar.into_iter().filter_map(|(key, value)| Some((key, text(value)?))).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_is_found_whole_or_not_at_all() {
        let header = "---\nsession_id: s\nroot_commit: r\nsource_sha256: a: b\n---\n";
        let record = format!("{header}---\nagent_id: in the body\n");
        let (facts, length) = front_matter(record.as_bytes()).unwrap().unwrap();
        assert_eq!((facts.len(), &*facts["source_sha256"], length), (3, "a: b", header.len()));
        for end in 0..header.len() {
            assert!(!matches!(front_matter(&header.as_bytes()[..end]), Ok(Some(_))), "{end}");
        }
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let mut bytes = record.clone().into_bytes();
            bytes[rng.usize(..record.len())] = rng.u8(..);
            if let Ok(Some((_, length))) = front_matter(&bytes) {
                assert!(bytes[..length].trim_ascii_end().ends_with(b"---"));
            }
        }
    }
}
