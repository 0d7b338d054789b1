//! What each kind of metadata has of its own.

use backtrail_transcript::Usage;
use serde::Serialize;
use serde_json::Value;

use super::{Given, fields};
use crate::Worktree;

/// A record that has no place in the conversation.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub(crate) enum Noted<'a> {
    CustomTitle { custom_title: String },
    AiTitle { ai_title: String },
    Tag { tag: String },
    TaskSummary { summary: String },
    AgentName { agent_name: String },
    AgentColor { agent_color: String },
    AgentSetting { agent_setting: String },
    Mode { mode: String },
    PrLink { pr_number: u64, pr_url: String, pr_repository: String },
    WorktreeState { worktree_session: Option<Worktree> },
    Summary { leaf_uuid: String, summary: String },
    FileHistorySnapshot { message_id: String, snapshot: Given, is_snapshot_update: bool },
    AttributionSnapshot { payload: Given },
    ContentReplacement { replacements: Vec<Given> },
    MarbleOrigamiCommit { payload: Given },
    MarbleOrigamiSnapshot { payload: Given },
    QueueOperation { payload: Given },
    SpeculationAccept { payload: Given },
    AttachmentQuarantine { attachment_id: &'a str, digest: &'a str },
    Usage { usage: Usage },
    LastPrompt { last_prompt: String },
    TurnResult(TurnResult<'a>),
}

impl From<Noted<'_>> for Value {
    fn from(noted: Noted) -> Self {
        fields(noted).into()
    }
}

#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) struct TurnResult<'a> {
    pub turn_id: &'a str,
    pub status: TurnStatus,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<&'a str>,
}

#[derive(Clone, Copy, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum TurnStatus {
    Completed,
    Interrupted,
    Failed,
}
