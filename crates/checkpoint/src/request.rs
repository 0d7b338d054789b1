use std::fmt;
use std::ops::Range;

use crate::record::{
    Attribution, LineRecord, LinkedCommit, RedactionCounts, SessionMetrics, SessionRecord,
    SkillEvent, Summary, TaskRecord,
};
use crate::{AttachmentName, Checkpoint, CheckpointId, Redacted, SessionId, Source, Usage};

/// One change to one checkpoint. Sending it again changes nothing.
///
/// A backfill for a checkpoint or session that is not stored is an error.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's type describes it")]
#[expect(clippy::large_enum_variant, reason = "requests are few, and passed by reference")]
pub enum WriteRequest {
    WriteSession(WriteSession),
    BackfillTranscript(BackfillTranscript),
    BackfillSummary(BackfillSummary),
    BackfillAttribution(BackfillAttribution),
    BackfillKind(BackfillKind),
    Copy(CopyCheckpoint),
}

impl WriteRequest {
    /// The checkpoint that it changes.
    pub fn checkpoint_id(&self) -> &CheckpointId {
        match self {
            Self::WriteSession(request) => &request.record.checkpoint_id,
            Self::BackfillTranscript(request) => &request.checkpoint_id,
            Self::BackfillSummary(request) => &request.checkpoint_id,
            Self::BackfillAttribution(request) => &request.checkpoint_id,
            Self::BackfillKind(request) => &request.checkpoint_id,
            Self::Copy(request) => request.checkpoint.id(),
        }
    }
}

/// Stores a session in a checkpoint, which is created if need be.
///
/// If the session has a slot there, that slot is replaced, but for its record's unknown keys.
/// Tasks, attachments and links that were stored earlier stay.
#[derive(Clone)]
#[non_exhaustive]
pub struct WriteSession {
    /// The record, which names the checkpoint and the session.
    pub record: SessionRecord,
    /// The transcript, from the start of the conversation. An empty one counts as none.
    pub transcript: Option<Source>,
    /// The prompts of this checkpoint's part.
    pub prompts: Vec<Redacted>,
    /// Subagents to add or replace.
    pub tasks: Vec<Task>,
    /// Side files to add or replace.
    pub attachments: Vec<Attachment>,
    /// Links to add to the root record.
    pub linked_commits: Vec<LinkedCommit>,
}

impl WriteSession {
    /// A request that stores only the record.
    pub fn new(record: SessionRecord) -> Self {
        Self {
            record,
            transcript: None,
            prompts: Vec::new(),
            tasks: Vec::new(),
            attachments: Vec::new(),
            linked_commits: Vec::new(),
        }
    }
}

/// Completes a session that was stored in mid-turn. What is `None` or empty stays as it is.
#[derive(Clone)]
#[non_exhaustive]
pub struct BackfillTranscript {
    /// The checkpoint.
    pub checkpoint_id: CheckpointId,
    /// The session in it.
    pub session_id: SessionId,
    /// The new transcript, from the start of the conversation.
    pub transcript: Option<Source>,
    /// The new prompts.
    pub prompts: Vec<Redacted>,
    /// The new lines of the story.
    pub story: Vec<Range<u64>>,
    /// The new skill events.
    pub skill_events: Vec<SkillEvent>,
    /// The new usage of this checkpoint's whole part.
    pub token_usage: Option<Usage>,
    /// The new metrics.
    pub session_metrics: Option<SessionMetrics>,
    /// The new redaction counts.
    pub redaction: Option<RedactionCounts>,
    /// The new model.
    pub model: Option<String>,
    /// The new number of steps.
    pub save_step_count: Option<u64>,
    /// Subagents to add or replace.
    pub tasks: Vec<Task>,
    /// Side files to add or replace.
    pub attachments: Vec<Attachment>,
}

impl BackfillTranscript {
    /// A request that changes nothing yet.
    pub fn new(checkpoint_id: CheckpointId, session_id: SessionId) -> Self {
        Self {
            checkpoint_id,
            session_id,
            transcript: None,
            prompts: Vec::new(),
            story: Vec::new(),
            skill_events: Vec::new(),
            token_usage: None,
            session_metrics: None,
            redaction: None,
            model: None,
            save_step_count: None,
            tasks: Vec::new(),
            attachments: Vec::new(),
        }
    }
}

/// Replaces a session's summary.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BackfillSummary {
    /// The checkpoint.
    pub checkpoint_id: CheckpointId,
    /// The session in it.
    pub session_id: SessionId,
    /// The new summary.
    pub summary: Summary,
}

impl BackfillSummary {
    /// Makes the request.
    pub fn new(checkpoint_id: CheckpointId, session_id: SessionId, summary: Summary) -> Self {
        Self { checkpoint_id, session_id, summary }
    }
}

/// Says who wrote a checkpoint's work. What is `None` or empty stays as it is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BackfillAttribution {
    /// The checkpoint.
    pub checkpoint_id: CheckpointId,
    /// The new `combined_attribution`: the share of all its sessions together.
    pub combined: Option<Attribution>,
    /// The authors of a commit's lines. It replaces an earlier record of that commit.
    pub lines: Option<LineRecord>,
    /// Links to add to the root record.
    pub linked_commits: Vec<LinkedCommit>,
}

impl BackfillAttribution {
    /// A request that changes nothing yet.
    pub fn new(checkpoint_id: CheckpointId) -> Self {
        Self { checkpoint_id, combined: None, lines: None, linked_commits: Vec::new() }
    }
}

/// Says what kind of work a session was. It replaces all that an earlier one said.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BackfillKind {
    /// The checkpoint.
    pub checkpoint_id: CheckpointId,
    /// The session in it.
    pub session_id: SessionId,
    /// `agent_review` or `agent_investigate`, or `None` for ordinary work.
    pub kind: Option<String>,
    /// The skills that a review ran.
    pub review_skills: Vec<String>,
    /// The instructions of a review.
    pub review_prompt: Option<Redacted>,
    /// The run that an investigation belongs to.
    pub investigate_run_id: Option<String>,
    /// The subject of an investigation.
    pub investigate_topic: Option<Redacted>,
}

impl BackfillKind {
    /// A request that gives only the kind.
    pub fn new(checkpoint_id: CheckpointId, session_id: SessionId, kind: Option<String>) -> Self {
        Self {
            checkpoint_id,
            session_id,
            kind,
            review_skills: Vec::new(),
            review_prompt: None,
            investigate_run_id: None,
            investigate_topic: None,
        }
    }
}

/// Merges another store's copy of a checkpoint into this store's, which is created if need be.
///
/// Slots are matched by session id. A conversation that goes further replaces the slot whole, one
/// that stops earlier is left out, and one that has gone another way gets a slot of its own.
/// Nothing is removed because the copy lacks it.
#[derive(Clone)]
pub struct CopyCheckpoint {
    pub(crate) checkpoint: Checkpoint,
    pub(crate) route: Route,
}

/// How a copy has come, which decides between two records of the same conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    Sent,
    Fetched { origin: String },
    Mirrored,
}

impl CopyCheckpoint {
    /// A copy for a shared store. The slots that were recorded by the sender win a tie.
    pub fn sent(checkpoint: Checkpoint) -> Self {
        Self { checkpoint, route: Route::Sent }
    }

    /// A copy from a shared store, which its slots will name as their `origin`.
    ///
    /// The slots that were recorded here win a tie, and never lose a byte of their transcripts.
    pub fn fetched(checkpoint: Checkpoint, origin: impl Into<String>) -> Self {
        Self { checkpoint, route: Route::Fetched { origin: origin.into() } }
    }

    /// A copy for a store that follows the sender's. Its slots always win.
    pub fn mirrored(checkpoint: Checkpoint) -> Self {
        Self { checkpoint, route: Route::Mirrored }
    }
}

/// A subagent to store.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Task {
    /// Its record. With a transcript, it needs an `agent_id`.
    pub record: TaskRecord,
    /// Its transcript. Without one, any that was stored earlier stays.
    pub transcript: Option<Source>,
}

impl Task {
    /// Pairs a record with its transcript.
    pub fn new(record: TaskRecord, transcript: Option<Source>) -> Self {
        Self { record, transcript }
    }
}

/// A side file of a session, such as a tool result that was too large for the transcript.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attachment {
    /// Its path among the session's attachments.
    pub name: AttachmentName,
    /// Its bytes.
    pub content: Source,
}

impl Attachment {
    /// Pairs a name with its bytes.
    pub fn new(name: AttachmentName, content: Source) -> Self {
        Self { name, content }
    }
}

impl From<WriteSession> for WriteRequest {
    fn from(request: WriteSession) -> Self {
        Self::WriteSession(request)
    }
}

impl From<BackfillTranscript> for WriteRequest {
    fn from(request: BackfillTranscript) -> Self {
        Self::BackfillTranscript(request)
    }
}

impl From<BackfillSummary> for WriteRequest {
    fn from(request: BackfillSummary) -> Self {
        Self::BackfillSummary(request)
    }
}

impl From<BackfillAttribution> for WriteRequest {
    fn from(request: BackfillAttribution) -> Self {
        Self::BackfillAttribution(request)
    }
}

impl From<BackfillKind> for WriteRequest {
    fn from(request: BackfillKind) -> Self {
        Self::BackfillKind(request)
    }
}

impl From<CopyCheckpoint> for WriteRequest {
    fn from(request: CopyCheckpoint) -> Self {
        Self::Copy(request)
    }
}

// These are written by hand so that no prompt reaches a log.

impl fmt::Debug for CopyCheckpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CopyCheckpoint")
            .field("checkpoint_id", self.checkpoint.id())
            .field("route", &self.route)
            .finish()
    }
}

impl fmt::Debug for WriteSession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteSession")
            .field("checkpoint_id", &self.record.checkpoint_id)
            .field("session_id", &self.record.session_id)
            .field("transcript", &self.transcript)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for BackfillTranscript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BackfillTranscript")
            .field("checkpoint_id", &self.checkpoint_id)
            .field("session_id", &self.session_id)
            .field("transcript", &self.transcript)
            .finish_non_exhaustive()
    }
}
