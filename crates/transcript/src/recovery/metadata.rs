//! Folds the records that are no messages.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use serde::Deserialize;
use serde_json::Value;

use super::Record;
use crate::field::Field;
use crate::parse_document;

/// The types of which each session keeps its last record.
const PER_SESSION: [&str; 11] = [
    "custom-title",
    "ai-title",
    "last-prompt",
    "task-summary",
    "tag",
    "agent-name",
    "agent-color",
    "agent-setting",
    "mode",
    "pr-link",
    "worktree-state",
];

/// What a transcript says besides its messages. Records come back whole, as they were written.
#[derive(Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Metadata {
    /// The last record of each session and type.
    latest: BTreeMap<(String, &'static str), Value>,
    /// The text of the last `summary` of each leaf.
    pub summaries: BTreeMap<String, String>,
    /// The `snapshot` of each `file-history-snapshot` of the conversation, in its order.
    pub file_history: Vec<Value>,
    /// The last `attribution-snapshot`.
    pub attribution: Option<Value>,
    /// The `replacements` that are not a subagent's, by session id.
    pub session_replacements: BTreeMap<String, Vec<Value>>,
    /// The `replacements` of each subagent.
    pub agent_replacements: BTreeMap<String, Vec<Value>>,
    /// Every `marble-origami-commit` since the last compaction.
    pub collapse_commits: Vec<Value>,
    /// The last `marble-origami-snapshot` since the last compaction.
    pub collapse_snapshot: Option<Value>,
    /// Every `queue-operation`.
    pub queue_operations: Vec<Value>,
    /// Every `speculation-accept`.
    pub speculation_accepts: Vec<Value>,
    /// The `attachmentId` and `digest` of each `attachment-quarantine`.
    pub quarantined: BTreeSet<(String, String)>,
    /// Every `usage`.
    pub usage: Vec<Value>,
    /// The last `turn-result` of each `turnId`.
    pub turn_results: BTreeMap<String, Value>,
}

/// Whether a session was left inside a work tree of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Worktree<'a> {
    /// It never said.
    NeverRecorded,
    /// It left the work tree cleanly.
    Left,
    /// It is still inside the one that this describes, perhaps after a crash.
    Inside(&'a Value),
}

impl Metadata {
    /// A session's last record of a type such as `custom-title`, `tag`, `mode` or `pr-link`.
    pub fn latest(&self, session_id: &str, kind: &str) -> Option<&Value> {
        let kind = PER_SESSION.into_iter().find(|known| *known == kind)?;
        self.latest.get(&(session_id.to_owned(), kind))
    }

    /// What a session's last `worktree-state` says.
    pub fn worktree(&self, session_id: &str) -> Worktree<'_> {
        match self.latest(session_id, "worktree-state").map(|record| &record["worktreeSession"]) {
            None => Worktree::NeverRecorded,
            Some(Value::Null) => Worktree::Left,
            Some(descriptor) => Worktree::Inside(descriptor),
        }
    }
}

/// Leaves out the records, which may hold secrets.
impl fmt::Debug for Metadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metadata").finish_non_exhaustive()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Head<'a> {
    #[serde(rename = "type")]
    kind: Field<'a>,
    subtype: Field<'a>,
    message_id: Field<'a>,
}

/// Metadata in the making.
pub(super) struct Fold {
    metadata: Metadata,
    /// The file history record of each message of the conversation, by the message's key.
    snapshots: HashMap<u64, Option<Value>>,
}

impl Fold {
    pub(super) fn new(conversation: impl Iterator<Item = u64>) -> Self {
        let snapshots = conversation.map(|key| (key, None)).collect();
        Self { metadata: Metadata::default(), snapshots }
    }

    /// Takes in the next record of the file. One that is no metadata is passed over unparsed.
    pub(super) fn add(&mut self, json: &str) {
        let Ok(head) = serde_json::from_str::<Head>(json) else { return };
        let record = || parse_document::<Value>(json.as_bytes()).ok();
        let metadata = &mut self.metadata;
        match head.kind.word() {
            "system" if head.subtype.word() == "compact_boundary" => {
                metadata.collapse_commits.clear();
                metadata.collapse_snapshot = None;
            }
            "file-history-snapshot" => {
                if let Some(slot) = head.message_id.key().and_then(|id| self.snapshots.get_mut(&id))
                {
                    *slot = record();
                }
            }
            "attribution-snapshot" => metadata.attribution = record(),
            "marble-origami-commit" => metadata.collapse_commits.extend(record()),
            "marble-origami-snapshot" => metadata.collapse_snapshot = record(),
            "queue-operation" => metadata.queue_operations.extend(record()),
            "speculation-accept" => metadata.speculation_accepts.extend(record()),
            "usage" => metadata.usage.extend(record()),
            "summary" => metadata
                .summaries
                .extend(record().map(|one| (text(&one, "leafUuid"), text(&one, "summary")))),
            "attachment-quarantine" => metadata
                .quarantined
                .extend(record().map(|one| (text(&one, "attachmentId"), text(&one, "digest")))),
            "turn-result" => {
                metadata.turn_results.extend(record().map(|one| (text(&one, "turnId"), one)));
            }
            "content-replacement" => {
                let Some(record) = record() else { return };
                let list = match record["agentId"].as_str() {
                    Some(agent) => metadata.agent_replacements.entry(agent.to_owned()),
                    None => metadata.session_replacements.entry(text(&record, "sessionId")),
                };
                let replacements = record["replacements"].as_array().into_iter().flatten();
                list.or_default().extend(replacements.cloned());
            }
            kind => {
                let kind = PER_SESSION.into_iter().find(|known| *known == kind);
                let entry = kind.and_then(|kind| Some((kind, record()?)));
                let entry = entry.map(|(kind, one)| ((text(&one, "sessionId"), kind), one));
                metadata.latest.extend(entry);
            }
        }
    }

    pub(super) fn finish(mut self, conversation: &[Record]) -> Metadata {
        let (history, mut positions) = (&mut self.metadata.file_history, HashMap::new());
        for uuid in conversation.iter().map(Record::uuid) {
            let held = self.snapshots.remove(&crate::field::fingerprint(uuid));
            let Some(mut record) = held.flatten() else { continue };
            let snapshot = record["snapshot"].take();
            let named = snapshot["messageId"].as_str().unwrap_or(uuid).to_owned();
            match positions.get(&named).filter(|_| record["isSnapshotUpdate"] == true) {
                Some(&position) => history[position] = snapshot,
                None => {
                    positions.insert(named, history.len());
                    history.push(snapshot);
                }
            }
        }
        self.metadata
    }
}

fn text(record: &Value, key: &str) -> String {
    record[key].as_str().unwrap_or_default().to_owned()
}
