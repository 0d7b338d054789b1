//! What a session stores besides its messages.

use backtrail_transcript::Usage;
use serde_json::{Value, json};

use crate::{Attachment, Error, Result, Worktree};

/// Metadata. It has no place in the conversation, and never reaches a model.
///
/// Each comes back in [`Restored::metadata`](crate::Restored::metadata). A `Value` is the agent's
/// own, and comes back as it was given; where no key is named here, it is under `payload`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Note {
    /// The title that the user chose. An empty one clears it.
    Title(String),
    /// A title that a model chose, which counts where the user chose none.
    GeneratedTitle(String),
    /// A label. An empty one clears it.
    Tag(String),
    /// What the session is working on.
    TaskSummary(String),
    /// The name under which the agent is shown.
    AgentName(String),
    /// The colour in which the agent is shown.
    AgentColor(String),
    /// Which of the caller's agents runs the session.
    Agent(String),
    /// The mode, such as `normal` or `coordinator`.
    Mode(String),
    /// The pull request that the session belongs to.
    PullRequest {
        /// Its number.
        number: u64,
        /// Its page.
        url: String,
        /// Its repository.
        repository: String,
    },
    /// That the session has entered a work tree of its own, or has left it.
    Worktree(Option<Worktree>),
    /// A summary of the conversation that ends with one message.
    Summary {
        /// That message's id.
        leaf: String,
        /// The summary.
        text: String,
    },
    /// The state of the files at one message.
    FileHistory {
        /// That message's id.
        message: String,
        /// The state.
        snapshot: Value,
        /// Whether it replaces the snapshot of the message that its own `messageId` names.
        is_update: bool,
    },
    /// Who wrote what so far. The last one counts.
    Attribution(Value),
    /// What the model saw in place of tool results, under `replacements`.
    Replacements(Vec<Value>),
    /// One step of collapsing the context. A compaction forgets them.
    CollapseCommit(Value),
    /// The state of collapsing the context. A compaction forgets it.
    CollapseSnapshot(Value),
    /// A change to the queue of prompts.
    QueueOperation(Value),
    /// That speculative work was accepted.
    SpeculationAccept(Value),
    /// That the provider refused an attachment.
    Quarantine(Attachment),
    /// The tokens of one finished model call.
    Usage(Usage),
}

impl Note {
    /// Makes the record, which has no stamp yet.
    pub(crate) fn into_record(self) -> Result<Value> {
        let payload = |kind, payload| record(kind, "payload", payload);
        Ok(match self {
            Self::Title(title) => record("custom-title", "customTitle", title),
            Self::GeneratedTitle(title) => record("ai-title", "aiTitle", title),
            Self::Tag(tag) => record("tag", "tag", tag),
            Self::TaskSummary(text) => record("task-summary", "summary", text),
            Self::AgentName(name) => record("agent-name", "agentName", name),
            Self::AgentColor(color) => record("agent-color", "agentColor", color),
            Self::Agent(name) => record("agent-setting", "agentSetting", name),
            Self::Mode(mode) => record("mode", "mode", mode),
            Self::PullRequest { number, url, repository } => {
                json!({"type": "pr-link", "prNumber": number, "prUrl": url, "prRepository": repository})
            }
            Self::Worktree(worktree) => {
                let descriptor = serde_json::to_value(worktree)
                    .map_err(|_| Error::InvalidRecord("has a path that is not UTF-8"))?;
                record("worktree-state", "worktreeSession", descriptor)
            }
            Self::Summary { leaf, text } => {
                json!({"type": "summary", "leafUuid": leaf, "summary": text})
            }
            Self::FileHistory { message, snapshot, is_update } => json!({
                "type": "file-history-snapshot",
                "messageId": message,
                "snapshot": snapshot,
                "isSnapshotUpdate": is_update,
            }),
            Self::Attribution(value) => payload("attribution-snapshot", value),
            Self::Replacements(list) => record("content-replacement", "replacements", list),
            Self::CollapseCommit(value) => payload("marble-origami-commit", value),
            Self::CollapseSnapshot(value) => payload("marble-origami-snapshot", value),
            Self::QueueOperation(value) => payload("queue-operation", value),
            Self::SpeculationAccept(value) => payload("speculation-accept", value),
            Self::Quarantine(attachment) => quarantine(attachment.id(), attachment.sha256()),
            Self::Usage(usage) => record("usage", "usage", json!(usage)),
        })
    }
}

pub(crate) fn record(kind: &str, key: &str, value: impl Into<Value>) -> Value {
    Value::from_iter([("type", kind.into()), (key, value.into())])
}

pub(crate) fn quarantine(attachment: &str, digest: &str) -> Value {
    json!({"type": "attachment-quarantine", "attachmentId": attachment, "digest": digest})
}
