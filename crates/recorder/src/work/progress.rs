//! What the worker remembers about a session from one job to the next.

use backtrail_checkpoint::CheckpointId;
use backtrail_checkpoint::record::SessionMetrics;
use backtrail_corpus::Record;
use backtrail_fs::{Document, remove_document, save_document};
use backtrail_git::ObjectId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::outline::Outline;
use super::part::{Part, PartStart};
use super::story::Passage;
use crate::session::Origin;
use crate::{Recorder, Result, SessionKey, StateDir};

/// Only the worker stores this. It outlives the session, whose work may be committed much later.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Progress {
    pub(super) origin: Option<Origin>,
    pub(super) outline: Outline,
    /// Where the next checkpoint's part begins.
    pub(super) next_part: PartStart,
    /// The checkpoint whose part ends there.
    pub(super) last_checkpoint: Option<CheckpointId>,
    /// The checkpoints that were made in a turn whose end they still lack, oldest first.
    pub(super) unfinished: Vec<Unfinished>,
    pub(super) last_ended_turn: Option<String>,
    pub(super) last_turn_end: TurnEnd,
    /// How many turns have ended.
    pub(super) turns: u64,
    /// How many had ended when the next part began.
    pub(super) turns_before_part: u64,
}

/// The place after a turn's last reply.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(super) struct TurnEnd {
    /// The generation that it is in.
    pub(super) record: Option<String>,
    /// The length of the agent's file there.
    pub(super) offset: u64,
}

/// A checkpoint that was made in mid-turn.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(super) struct Unfinished {
    pub(super) checkpoint: CheckpointId,
    pub(super) turn: String,
    pub(super) part: PartStart,
    pub(super) story: Vec<Passage>,
    /// The commits whose lines still lack the turn's prompt, since the agent had not written it.
    pub(super) unprompted: Vec<ObjectId>,
    pub(super) turns_before_part: u64,
}

impl Document for Progress {
    const FORMAT: u32 = 1;
}

/// The last that the worker has heard of a session's files.
pub(crate) fn last_origin(state: &StateDir, session: &SessionKey) -> Result<Option<Origin>> {
    Ok(Progress::load(state, session)?.origin)
}

impl Progress {
    pub(super) fn load(state: &StateDir, session: &SessionKey) -> Result<Self> {
        Ok(state.load(&state.progress(session))?.unwrap_or_default())
    }

    pub(super) fn save(&self, state: &StateDir, session: &SessionKey) -> Result<()> {
        Ok(save_document(&state.progress(session), self)?)
    }

    /// Takes the hooks' latest word on the session.
    pub(super) fn update_origin(&mut self, latest: &Origin) -> Origin {
        let mut origin = latest.clone();
        if let Some(known) = self.origin.take() {
            origin.context_window_size = origin.context_window_size.or(known.context_window_size);
        }
        self.origin.insert(origin).clone()
    }

    /// Describes the session up to the end of `part`.
    pub(super) fn metrics(&self, stored: &Record, part: &Part, in_turn: bool) -> SessionMetrics {
        let summary = stored.summary();
        let duration = part
            .digest
            .last_timestamp
            .unwrap_or(summary.updated_at)
            .duration_since(summary.started_at);
        let mut metrics = SessionMetrics::default();
        metrics.duration_ms = duration.as_millis().try_into().unwrap_or(0);
        metrics.turn_count = self.turns + u64::from(in_turn);
        metrics.context_tokens = part.digest.context_tokens.unwrap_or(0);
        metrics.context_window_size =
            self.origin.as_ref().and_then(|origin| origin.context_window_size).unwrap_or(0);
        metrics
    }

    /// Counts a turn as ended, once however often that is reported.
    pub(super) fn end_turn(&mut self, id: &str, end: TurnEnd) {
        if self.last_ended_turn.as_deref() != Some(id) {
            self.last_ended_turn = Some(id.to_owned());
            self.turns += 1;
        }
        self.last_turn_end = end;
    }
}

impl Recorder {
    /// Drops what the worker remembers about a session. The caller holds its lock.
    pub(crate) fn forget_progress(&self, session: &SessionKey) -> Result<()> {
        remove_document(&self.state().progress(session))?;
        Ok(())
    }
}
