//! What the subcommands of `sessions` print.

use std::borrow::Cow;

use backtrail_checkpoint::{CheckpointId, Redacted, Usage};
use backtrail_corpus::{Arrival, Record};
use backtrail_fs::schema::Time;
use backtrail_recorder::{Footprint, Mark};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::health::Total;
use crate::context::Context;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Session<'a> {
    session_id: &'a str,
    agent: &'a str,
    title: Option<&'a Redacted>,
    mark: Option<Mark>,
    branch: Option<&'a Redacted>,
    worktree: Option<String>,
    #[schemars(with = "Time")]
    started_at: Timestamp,
    #[schemars(with = "Time")]
    updated_at: Timestamp,
    token_usage: &'a Usage,
    source: Arrival,
    parent_session_id: Option<&'a str>,
    other_copies: Vec<String>,
    generation: u32,
    path: String,
}

impl<'a> Session<'a> {
    pub(crate) fn new(context: &Context, record: &'a Record, mark: Option<Mark>) -> Self {
        let summary = record.summary();
        let other_copies = record.other_copies().map(|copy| copy.path().to_string_lossy().into());
        Self {
            session_id: record.session_id(),
            agent: record.agent(),
            title: summary.title.as_ref(),
            mark,
            branch: summary.branch.as_ref(),
            worktree: summary.worktree.as_deref().map(|path| context.without_tilde(path)),
            started_at: summary.started_at,
            updated_at: summary.updated_at,
            token_usage: &summary.token_usage,
            source: record.arrival(),
            parent_session_id: summary.parent_session_id.as_deref(),
            other_copies: other_copies.collect(),
            generation: record.generation(),
            path: record.body().path().to_string_lossy().into(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Marked {
    pub(crate) session_id: String,
    pub(crate) mark: Option<Mark>,
    pub(crate) checkpoints: Vec<CheckpointId>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct RawFile<'a> {
    name: &'a str,
    path: Cow<'a, str>,
    state: State,
    size: u64,
    #[schemars(with = "Time")]
    since: Timestamp,
    overdue: bool,
    agent: Option<&'a str>,
    session_id: Option<&'a str>,
    reason: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum State {
    Staged,
    Quarantined,
}

impl<'a> RawFile<'a> {
    pub(crate) fn new(file: &'a backtrail_corpus::RawFile) -> Self {
        Self {
            name: file.name(),
            path: file.path.to_string_lossy(),
            state: if file.is_quarantined { State::Quarantined } else { State::Staged },
            size: file.size,
            since: file.since,
            overdue: file.is_overdue(Timestamp::now()),
            agent: file.agent.as_deref(),
            session_id: file.session_id.as_deref(),
            reason: file.obstacle.as_deref(),
        }
    }

    pub(crate) fn all(files: &'a [backtrail_corpus::RawFile]) -> Vec<Self> {
        files.iter().map(Self::new).collect()
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct LaneTotals {
    pub(crate) key: String,
    pub(crate) path: String,
    pub(crate) pulled_in: bool,
    pub(crate) staged: Total,
    pub(crate) quarantined: Total,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Drained<'a> {
    pub(crate) stored: Vec<RawFile<'a>>,
    pub(crate) quarantined: Vec<RawFile<'a>>,
    pub(crate) failed: Vec<RawFile<'a>>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Discarded<'a> {
    pub(crate) discarded: RawFile<'a>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Forgotten<'a> {
    session_id: &'a str,
    generations: usize,
    raw_files: usize,
    steps: usize,
    checkpoints: &'a [CheckpointId],
    remaining: Remains<'a>,
}

#[derive(Serialize, JsonSchema)]
struct Remains<'a> {
    agent_file: Option<Cow<'a, str>>,
    unidentified: Vec<Cow<'a, str>>,
}

impl<'a> Forgotten<'a> {
    pub(crate) fn new(session_id: &'a str, gone: &'a Footprint) -> Self {
        Self {
            session_id,
            generations: gone.corpus.generations,
            raw_files: gone.corpus.raw_files,
            steps: gone.steps,
            checkpoints: &gone.checkpoints,
            remaining: Remains {
                agent_file: gone.agent_file.as_ref().map(|path| path.to_string_lossy()),
                unidentified: gone.unidentified.iter().map(|path| path.to_string_lossy()).collect(),
            },
        }
    }
}
