//! What `log`, `blame` and `why` print.

use std::borrow::Cow;

use backtrail_checkpoint::record::LineAuthor;
use backtrail_checkpoint::{CheckpointId, SessionId};
use backtrail_git::ObjectId;
use backtrail_recorder::{Author, BlamedLine, Doubt, EditSource, LinkedCommit, Remark, Share};
use bstr::ByteSlice as _;
use schemars::JsonSchema;
use serde::Serialize;

use crate::render::authors::patch_line;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Commit {
    commit: ObjectId,
    subject: String,
    checkpoints: Vec<CheckpointId>,
    missing: Vec<CheckpointId>,
    lines: Option<Share>,
    agent_percentage: Option<f64>,
}

impl Commit {
    /// `missing` are those of its checkpoints that are not stored here.
    pub(crate) fn new(commit: &LinkedCommit, missing: &[CheckpointId]) -> Self {
        Self {
            commit: commit.id,
            subject: commit.subject(),
            checkpoints: commit.checkpoints.clone(),
            missing: missing.to_vec(),
            lines: commit.share,
            agent_percentage: commit.share.and_then(|share| share.agent_percentage()),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct LoggedCommit {
    #[serde(flatten)]
    pub(crate) commit: Commit,
    pub(crate) not_fetched: Vec<CheckpointId>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Line<'a> {
    line: usize,
    commit: Option<ObjectId>,
    author: LineAuthor,
    agent: Option<&'a str>,
    session_id: Option<&'a SessionId>,
    checkpoint_id: Option<&'a CheckpointId>,
    prompt: Option<&'a str>,
    reason: Option<Reason>,
}

impl<'a> Line<'a> {
    pub(crate) fn new(number: usize, line: &'a BlamedLine) -> Self {
        let turn = line.author.turn();
        let named = match &line.author {
            Author::Unknown(Doubt::MissingCheckpoint(id) | Doubt::NoLineRecord(id)) => Some(id),
            _ => None,
        };
        Self {
            line: number,
            commit: line.source.as_ref().map(|source| source.commit),
            author: line.author.kind(),
            agent: turn.map(|turn| &*turn.agent),
            session_id: turn.map(|turn| &turn.session_id),
            checkpoint_id: turn.and_then(|turn| turn.checkpoint_id.as_ref()).or(named),
            prompt: turn.and_then(|turn| turn.prompt.as_ref()).map(|prompt| prompt.as_str()),
            reason: Reason::of(&line.author),
        }
    }
}

/// Why an author is unknown.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Reason {
    NoRecord,
    MissingCheckpoint,
    NoLineRecord,
    InDoubt,
}

impl Reason {
    pub(super) fn of(author: &Author) -> Option<Self> {
        match author {
            Author::Unknown(Doubt::NoRecord) => Some(Self::NoRecord),
            Author::Unknown(Doubt::MissingCheckpoint(_)) => Some(Self::MissingCheckpoint),
            Author::Unknown(Doubt::NoLineRecord(_)) => Some(Self::NoLineRecord),
            Author::Unknown(Doubt::Unsettled) => Some(Self::InDoubt),
            Author::Agent(_) | Author::Human => None,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Why<'a> {
    #[serde(flatten)]
    line: Line<'a>,
    text: Option<Cow<'a, str>>,
    said_before: Option<&'a Remark>,
    said_after: Option<&'a Remark>,
    calls: Vec<Call<'a>>,
    certain: bool,
    edit: Option<Edit>,
    command: Option<Vec<String>>,
}

impl<'a> Why<'a> {
    /// `command` prints the conversation.
    pub(crate) fn new(
        number: usize,
        why: &'a backtrail_recorder::Why,
        command: Option<Vec<String>>,
    ) -> Self {
        let cause = why.cause.as_ref();
        let prompt = cause.and_then(|cause| cause.turn.prompt.as_deref());
        Self {
            line: Line { prompt, ..Line::new(number, &why.line) },
            text: (!why.is_whole).then(|| why.line.text.to_str_lossy()),
            said_before: cause.and_then(|cause| cause.before.as_ref()),
            said_after: cause.and_then(|cause| cause.after.as_ref()),
            calls: cause.into_iter().flat_map(|cause| &cause.calls).map(Call::new).collect(),
            certain: cause.is_some_and(|cause| cause.is_certain),
            edit: cause.and_then(|cause| cause.edit.as_ref()).map(Edit::new),
            command,
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct Call<'a> {
    tool: &'a str,
    command: Option<&'a str>,
    failed: bool,
    subagent: Option<&'a str>,
}

impl<'a> Call<'a> {
    fn new(call: &'a backtrail_recorder::Call) -> Self {
        Self {
            tool: &call.tool,
            command: call.command.as_deref(),
            failed: call.failed,
            subagent: call.subagent.as_ref().map(|subagent| &*subagent.task),
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct Edit {
    source: EditSource,
    lines: Vec<String>,
    focus: Option<usize>,
}

impl Edit {
    fn new(edit: &backtrail_recorder::Edit) -> Self {
        Self {
            source: edit.source,
            lines: edit.hunk.lines.iter().map(patch_line).collect(),
            focus: edit.hunk.lines.iter().position(|line| line.number == Some(edit.focus)),
        }
    }
}
