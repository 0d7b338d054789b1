//! What `checkpoints`, `show` and `summarize` print.

use backtrail_checkpoint::record::{RootRecord, SessionRecord, Summary, TaskRecord};
use backtrail_checkpoint::{Checkpoint, CheckpointId, Redacted, Session, SessionId};
use backtrail_fs::schema::Time;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Serialize, Serializer, ser};

use super::steps::Step;
use crate::error::CommandResult;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Overview<'a> {
    checkpoint_id: &'a CheckpointId,
    #[schemars(with = "Time")]
    created_at: Timestamp,
    sessions: Vec<SessionName<'a>>,
}

impl<'a> Overview<'a> {
    pub(crate) fn new(checkpoint: &'a backtrail_checkpoint::Overview) -> Self {
        Self {
            checkpoint_id: &checkpoint.id,
            created_at: checkpoint.created_at,
            sessions: checkpoint.sessions.iter().map(SessionName::new).collect(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct SessionName<'a> {
    session_id: &'a SessionId,
    agent: Option<&'a str>,
}

impl<'a> SessionName<'a> {
    pub(super) fn new(Session { record, .. }: &'a Session) -> Self {
        let agent = record.agent.as_deref().map(|stored| {
            backtrail_agents::by_display_name(stored).map_or(stored, |agent| agent.name())
        });
        Self { session_id: &record.session_id, agent }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Show<'a> {
    #[serde(serialize_with = "with_later_keys_in_place")]
    checkpoints: Vec<Shown<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    step: Option<Step<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Shown<'a> {
    #[serde(flatten)]
    root: &'a RootRecord,
    sessions: Vec<Slot<'a>>,
    tasks: Vec<TaskRecord>,
}

#[derive(Serialize, JsonSchema)]
struct Slot<'a> {
    #[serde(flatten)]
    record: &'a SessionRecord,
    slot: u32,
    prompts: Vec<Redacted>,
}

impl<'a> Show<'a> {
    pub(crate) fn new(
        checkpoints: &'a [Checkpoint],
        step: Option<Step<'a>>,
    ) -> CommandResult<Self> {
        Ok(Self {
            checkpoints: checkpoints.iter().map(Shown::new).collect::<Result<_, _>>()?,
            step,
        })
    }
}

impl<'a> Shown<'a> {
    fn new(checkpoint: &'a Checkpoint) -> CommandResult<Self> {
        let tasks = checkpoint.tasks()?.into_iter().map(|task| task.record).collect();
        let mut sessions = Vec::new();
        for Session { slot, record, .. } in checkpoint.sessions() {
            sessions.push(Slot { record, slot: *slot, prompts: checkpoint.prompts(*slot)? });
        }
        Ok(Self { root: checkpoint.root(), sessions, tasks })
    }
}

/// A root record has `sessions` of its own, and any record may have unknown keys of any name. Ours
/// take their places, so that no key is printed twice.
fn with_later_keys_in_place<S: Serializer>(shown: &[Shown], to: S) -> Result<S::Ok, S::Error> {
    serde_json::to_value(shown).map_err(ser::Error::custom)?.serialize(to)
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Summaries<'a> {
    pub(crate) summaries: Vec<Summarized<'a>>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Summarized<'a> {
    checkpoint_id: &'a CheckpointId,
    session_id: &'a SessionId,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    /// What a model would be sent.
    Prompt(String),
    Summary(Box<Summary>),
}

impl<'a> Summarized<'a> {
    pub(crate) fn new(checkpoint: &'a Checkpoint, session: &'a Session, outcome: Outcome) -> Self {
        Self { checkpoint_id: checkpoint.id(), session_id: &session.record.session_id, outcome }
    }
}
