//! Folds the records that are no messages.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;

use serde_json::{Value, json};

use super::Record;
use crate::field::fingerprint;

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

/// The other types that are folded.
const OTHERS: [&str; 11] = [
    "file-history-snapshot",
    "attribution-snapshot",
    "marble-origami-commit",
    "marble-origami-snapshot",
    "queue-operation",
    "speculation-accept",
    "usage",
    "summary",
    "attachment-quarantine",
    "turn-result",
    "content-replacement",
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
#[non_exhaustive]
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

    /// All of it, for a validator to look at.
    pub(super) fn to_json(&self) -> Value {
        json!([
            self.latest.values().collect::<Vec<_>>(),
            self.summaries,
            self.file_history,
            self.attribution,
            self.session_replacements,
            self.agent_replacements,
            self.collapse_commits,
            self.collapse_snapshot,
            self.queue_operations,
            self.speculation_accepts,
            self.quarantined,
            self.usage,
            self.turn_results,
        ])
    }
}

/// Leaves out the records, which may hold secrets.
impl fmt::Debug for Metadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metadata").finish_non_exhaustive()
    }
}

/// Whether records of this type are metadata.
pub(super) fn is_folded(kind: &str) -> bool {
    PER_SESSION.contains(&kind) || OTHERS.contains(&kind)
}

/// Metadata in the making.
pub(super) struct Fold<I> {
    metadata: Metadata,
    /// The keys of the conversation's messages, which are gathered once a snapshot asks.
    conversation: I,
    keys: HashSet<u64>,
    /// The file history record of each of those messages that has one.
    snapshots: HashMap<u64, Value>,
}

impl<I: Iterator<Item = u64>> Fold<I> {
    pub(super) fn new(conversation: I) -> Self {
        let (metadata, keys, snapshots) = Default::default();
        Self { metadata, conversation, keys, snapshots }
    }

    /// Takes in a compaction's boundary.
    pub(super) fn compact(&mut self) {
        self.metadata.collapse_commits.clear();
        self.metadata.collapse_snapshot = None;
    }

    /// Takes in the next record of the file. One that is no metadata is passed over.
    pub(super) fn add(&mut self, mut record: Value) {
        let metadata = &mut self.metadata;
        let text = |key: &str| record[key].as_str().unwrap_or_default().to_owned();
        match record["type"].as_str().unwrap_or_default() {
            "file-history-snapshot" => {
                self.keys.extend(&mut self.conversation);
                let key = record["messageId"].as_str().map(fingerprint);
                self.snapshots.extend(key.filter(|key| self.keys.contains(key)).zip(Some(record)));
            }
            "attribution-snapshot" => metadata.attribution = Some(record),
            "marble-origami-commit" => metadata.collapse_commits.push(record),
            "marble-origami-snapshot" => metadata.collapse_snapshot = Some(record),
            "queue-operation" => metadata.queue_operations.push(record),
            "speculation-accept" => metadata.speculation_accepts.push(record),
            "usage" => metadata.usage.push(record),
            "summary" => _ = metadata.summaries.insert(text("leafUuid"), text("summary")),
            "attachment-quarantine" => {
                metadata.quarantined.insert((text("attachmentId"), text("digest")));
            }
            "turn-result" => _ = metadata.turn_results.insert(text("turnId"), record),
            "content-replacement" => {
                let list = match record["agentId"].as_str() {
                    Some(agent) => metadata.agent_replacements.entry(agent.to_owned()),
                    None => metadata.session_replacements.entry(text("sessionId")),
                };
                let list = list.or_default();
                if let Value::Array(replacements) = record["replacements"].take() {
                    list.extend(replacements);
                }
            }
            kind => {
                if let Some(kind) = PER_SESSION.into_iter().find(|known| *known == kind) {
                    metadata.latest.insert((text("sessionId"), kind), record);
                }
            }
        }
    }

    pub(super) fn finish(mut self, conversation: &[Record]) -> Metadata {
        let (history, mut positions) = (&mut self.metadata.file_history, HashMap::new());
        let conversation = if self.snapshots.is_empty() { &[] } else { conversation };
        for uuid in conversation.iter().map(Record::uuid) {
            let Some(mut record) = self.snapshots.remove(&fingerprint(uuid)) else { continue };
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
