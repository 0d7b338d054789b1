use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::field::{is_blank, is_default, non_empty, or_default};
use super::{
    Attribution, Document, DocumentError, PromptAttribution, RedactionCounts, SkillEvent, Summary,
    Unknown, document,
};
use crate::{CheckpointId, Redacted, SessionId, Usage};

/// A slot's `metadata.json`: one conversation's part in a checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[non_exhaustive]
pub struct SessionRecord {
    /// The program that wrote it.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub cli_version: Option<String>,
    /// The checkpoint that holds it.
    pub checkpoint_id: CheckpointId,
    /// The agent's own id for the conversation.
    pub session_id: SessionId,
    /// `manual-commit`, or `auto-commit` in early data.
    #[serde(default, deserialize_with = "or_default")]
    pub strategy: String,
    /// When the slot was written.
    #[serde(default, deserialize_with = "or_default")]
    #[cfg_attr(feature = "schemars", schemars(with = "backtrail_fs::schema::Time"))]
    pub created_at: Timestamp,
    /// The code branch, unless HEAD was detached.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub branch: Option<String>,
    /// For an import, a commit that places it in time. It is no link.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub commit_sha: Option<String>,
    /// Despite its name, the number of prompts in this checkpoint. Writers give at least 1.
    #[serde(default, deserialize_with = "or_default")]
    pub checkpoints_count: u64,
    /// The steps taken at the end of turns. 0 if the session was seen only at the commit.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub save_step_count: u64,
    /// The session's files, relative to the repository and with `/`.
    #[serde(default, deserialize_with = "or_default")]
    pub files_touched: Vec<String>,
    /// The agent's display name, such as `Claude Code`. It decides how chunks are joined.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub agent: Option<String>,
    /// The model. Empty if it is unknown.
    #[serde(default, deserialize_with = "or_default")]
    pub model: String,
    /// Shared by the checkpoints that were made within one turn.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub turn_id: Option<String>,
    /// Left from an unused way to store subagents. Do not set it.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub is_task: bool,
    /// Left from an unused way to store subagents. Do not set it.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub tool_use_id: Option<String>,
    /// The id of the last transcript record before this checkpoint's part.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub transcript_identifier_at_start: Option<String>,
    /// See [`Self::transcript_start`].
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    checkpoint_transcript_start: u64,
    /// The older name of the same.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    transcript_lines_at_start: u64,
    /// The start of this checkpoint's part in the compact transcript, if that holds more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compact_transcript_start: Option<u64>,
    /// The tokens of this checkpoint's part only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_usage: Option<Usage>,
    /// What was masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redaction: Option<RedactionCounts>,
    /// 1 if there are skill events. The store sets it.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub skill_events_version: u32,
    /// The skills that were invoked.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub skill_events: Vec<SkillEvent>,
    /// Figures that the agent's hooks reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_metrics: Option<SessionMetrics>,
    /// What a model made of the session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
    /// The session's share of the commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initial_attribution: Option<Attribution>,
    /// Line counts taken at each prompt.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub prompt_attributions: Vec<PromptAttribution>,
    /// `agent_review`, `agent_investigate` or `imported`. Ordinary work has none.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub kind: Option<String>,
    /// The skills that a review ran.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub review_skills: Vec<String>,
    /// The instructions of a review.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub review_prompt: Option<Redacted>,
    /// The run that an investigation belongs to.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub investigate_run_id: Option<String>,
    /// The subject of an investigation.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub investigate_topic: Option<Redacted>,
    /// 0 in a record that Backtrail did not write.
    #[serde(
        rename = "backtrail_format",
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "is_default"
    )]
    pub(crate) format: u32,
    /// Where it was fetched from, unless it was recorded in this clone. It is never shared.
    #[serde(
        rename = "backtrail_origin",
        default,
        deserialize_with = "non_empty",
        skip_serializing_if = "is_blank"
    )]
    pub origin: Option<String>,
    /// Whether it was shared without its transcript.
    #[serde(
        rename = "backtrail_transcript_withheld",
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "is_default"
    )]
    pub transcript_withheld: bool,
    /// How often its summary or kind has been changed. Of two copies, the higher one's count.
    #[serde(
        rename = "backtrail_revision",
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "is_default"
    )]
    pub(crate) revision: u64,
    /// The transcript's lines, counted from 0, that explain the commit. If there are none, those
    /// from [`transcript_start`](Self::transcript_start) on do.
    #[serde(
        rename = "backtrail_story",
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub story: Vec<Range<u64>>,
    /// Without it, the loss of a transcript's last chunks could not be seen.
    #[serde(
        rename = "backtrail_chunk_count",
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "is_default"
    )]
    pub(crate) chunk_count: usize,
    /// In bytes. Present only if splitting at the separator would give other prompts.
    #[serde(
        rename = "backtrail_prompt_lengths",
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "is_default"
    )]
    pub(crate) prompt_lengths: Vec<usize>,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl SessionRecord {
    /// Starts the record of an ordinary session, with this library as its writer.
    pub fn new(checkpoint_id: CheckpointId, session_id: SessionId, created_at: Timestamp) -> Self {
        Self {
            cli_version: Some(concat!("backtrail ", env!("CARGO_PKG_VERSION")).to_owned()),
            checkpoint_id,
            session_id,
            strategy: "manual-commit".to_owned(),
            created_at,
            branch: None,
            commit_sha: None,
            checkpoints_count: 1,
            save_step_count: 0,
            files_touched: Vec::new(),
            agent: None,
            model: String::new(),
            turn_id: None,
            is_task: false,
            tool_use_id: None,
            transcript_identifier_at_start: None,
            checkpoint_transcript_start: 0,
            transcript_lines_at_start: 0,
            compact_transcript_start: None,
            token_usage: None,
            redaction: None,
            skill_events_version: 0,
            skill_events: Vec::new(),
            session_metrics: None,
            summary: None,
            initial_attribution: None,
            prompt_attributions: Vec::new(),
            kind: None,
            review_skills: Vec::new(),
            review_prompt: None,
            investigate_run_id: None,
            investigate_topic: None,
            format: super::FORMAT,
            origin: None,
            transcript_withheld: false,
            revision: 0,
            story: Vec::new(),
            chunk_count: 0,
            prompt_lengths: Vec::new(),
            unknown: Unknown::new(),
        }
    }

    /// How many lines of the transcript come before this checkpoint's part.
    ///
    /// Where the transcript is one JSON document, it counts messages.
    pub fn transcript_start(&self) -> u64 {
        match self.checkpoint_transcript_start {
            0 => self.transcript_lines_at_start,
            start => start,
        }
    }

    /// Sets [`Self::transcript_start`], which is stored under both its old and its new name.
    pub fn set_transcript_start(&mut self, start: u64) {
        self.checkpoint_transcript_start = start;
        self.transcript_lines_at_start = start;
    }

    /// Whether another program wrote it. Its hash may then be wrong with no damage done.
    pub fn is_foreign(&self) -> bool {
        self.format == 0
    }

    /// Whether readers take each chunk of this agent's transcript for a whole JSON document.
    pub(crate) fn transcript_is_one_document(&self) -> bool {
        matches!(self.agent.as_deref(), Some("Gemini CLI" | "OpenCode"))
    }
}

impl Document for SessionRecord {
    fn from_json(bytes: &[u8]) -> Result<Self, DocumentError> {
        let mut record: Self = document::parse(bytes)?;
        if record.checkpoints_count == 0 {
            let old = record.unknown.get("steps_count").and_then(|count| count.as_u64());
            record.checkpoints_count = old.unwrap_or(0);
        }
        if record.transcript_identifier_at_start.is_none() {
            let old = record.unknown.get("transcript_uuid_at_start").and_then(|id| id.as_str());
            record.transcript_identifier_at_start = old.filter(|id| !id.is_empty()).map(Into::into);
        }
        Ok(record)
    }
}

/// Figures that an agent's hooks reported. 0 stands for unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct SessionMetrics {
    /// How long the session has run.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub duration_ms: u64,
    /// How many turns it has had.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub turn_count: u64,
    /// How much of the context window is in use.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub context_tokens: u64,
    /// How large that window is.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub context_window_size: u64,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}
