use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::field::{is_blank, is_default, non_empty, or_default};
use super::{Document, Unknown};
use crate::{AgentId, Redacted, SessionId, ToolUseId, Usage};

/// A subagent's `task.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[non_exhaustive]
pub struct TaskRecord {
    /// The tool call that started it.
    pub tool_use_id: ToolUseId,
    /// Its own id, which names its transcript.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    #[cfg_attr(feature = "schemars", schemars(schema_with = "super::field::or_empty::<AgentId>"))]
    pub agent_id: Option<AgentId>,
    /// The kind of subagent that was asked for.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub subagent_type: Option<Redacted>,
    /// What it was asked to do.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub task_description: Option<Redacted>,
    /// The files that it touched.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub files: Vec<String>,
    /// The tokens that it used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_usage: Option<Usage>,
    /// When it started.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_default")]
    #[cfg_attr(
        feature = "schemars",
        schemars(schema_with = "super::field::or_empty::<backtrail_fs::schema::Time>")
    )]
    pub started_at: Option<Timestamp>,
    /// When it ended. Absent while it runs.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_default")]
    #[cfg_attr(
        feature = "schemars",
        schemars(schema_with = "super::field::or_empty::<backtrail_fs::schema::Time>")
    )]
    pub completed_at: Option<Timestamp>,
    /// Why there is no transcript. The store sees to it that there is one or the other.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub transcript_unavailable_reason: Option<String>,
    /// 0 in a record that Backtrail did not write.
    #[serde(
        rename = "backtrail_format",
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "is_default"
    )]
    pub(crate) format: u32,
    /// The session that started it, if the writer said. The store sets it.
    #[serde(
        rename = "backtrail_session_id",
        default,
        deserialize_with = "non_empty",
        skip_serializing_if = "is_blank"
    )]
    #[cfg_attr(
        feature = "schemars",
        schemars(schema_with = "super::field::or_empty::<SessionId>")
    )]
    pub session_id: Option<SessionId>,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl TaskRecord {
    /// Starts the record of a task.
    pub fn new(tool_use_id: ToolUseId) -> Self {
        Self {
            tool_use_id,
            agent_id: None,
            subagent_type: None,
            task_description: None,
            files: Vec::new(),
            token_usage: None,
            started_at: None,
            completed_at: None,
            transcript_unavailable_reason: None,
            format: super::FORMAT,
            session_id: None,
            unknown: Unknown::new(),
        }
    }
}

impl Document for TaskRecord {}

/// A subagent's `checkpoint.json`, which older writers stored instead of a [`TaskRecord`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct TaskCheckpoint {
    /// The session that started it.
    #[serde(deserialize_with = "or_default")]
    pub session_id: String,
    /// The tool call that started it.
    #[serde(deserialize_with = "or_default")]
    pub tool_use_id: String,
    /// The record of the parent's transcript at which the task ended.
    #[serde(deserialize_with = "or_default")]
    pub checkpoint_uuid: String,
    /// Its own id. It may be empty.
    #[serde(deserialize_with = "or_default")]
    pub agent_id: String,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Document for TaskCheckpoint {}

/// One step of a running task, which older writers stored in its `checkpoints` folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct TaskStep {
    /// The tool that caused it.
    #[serde(rename = "type", deserialize_with = "or_default")]
    pub kind: String,
    /// That tool's call.
    #[serde(deserialize_with = "or_default")]
    pub tool_use_id: String,
    /// When it happened.
    #[serde(deserialize_with = "or_default")]
    #[cfg_attr(feature = "schemars", schemars(with = "backtrail_fs::schema::Time"))]
    pub timestamp: Timestamp,
    /// The tool's input.
    #[serde(deserialize_with = "or_default")]
    pub data: Redacted<Value>,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Document for TaskStep {}
