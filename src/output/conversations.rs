//! What `transcript`, `search` and `stats` print.

use std::collections::BTreeSet;

use backtrail_checkpoint::CheckpointId;
use backtrail_fs::schema::Time;
use backtrail_git::ObjectId;
use backtrail_recorder::{Figures, StatsRow};
use backtrail_search::Role;
use backtrail_transcript::{Finding, Message, Usage};
use jiff::Timestamp;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Serialize;

/// It may be [streamed](crate::ui::Ui::json_transcript), for which the two lists must come last.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Transcript<'a> {
    pub(crate) agent: &'a str,
    pub(crate) session_id: Option<&'a str>,
    pub(crate) token_usage: &'a Usage,
    pub(crate) messages: &'a [Message],
    pub(crate) findings: &'a [Finding],
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Hit<'a> {
    session_id: &'a str,
    turn: u32,
    agent: &'a str,
    #[schemars(with = "Option<Time>")]
    timestamp: Option<Timestamp>,
    snippet: &'a str,
    checkpoints: &'a [CheckpointId],
    commits: Vec<ObjectId>,
    highlights: Vec<[usize; 2]>,
    role: Role,
    title: Option<&'a str>,
    prompt: Option<&'a str>,
    origin: Option<&'a str>,
    repository: Option<&'a str>,
}

impl<'a> Hit<'a> {
    pub(crate) fn new(
        hit: &'a backtrail_search::Hit,
        commits: Vec<ObjectId>,
        repository: Option<&'a str>,
    ) -> Self {
        let characters = |end: usize| hit.snippet.text[..end].chars().count();
        let highlights =
            hit.snippet.highlights.iter().map(|span| [span.start, span.end].map(characters));
        Self {
            session_id: &hit.session.id,
            turn: hit.turn.number,
            agent: &hit.session.agent,
            timestamp: hit.timestamp,
            snippet: &hit.snippet.text,
            checkpoints: &hit.turn.checkpoints,
            commits,
            highlights: highlights.collect(),
            role: hit.role,
            title: hit.session.title.as_deref(),
            prompt: hit.turn.prompt.as_deref(),
            origin: hit.session.origin.as_deref(),
            repository,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Stats<'a> {
    total: &'a Figures,
    rows: &'a [StatsRow],
    #[schemars(with = "String", extend("format" = "date"))]
    prices_date: Date,
    unpriced_models: &'a BTreeSet<String>,
}

impl<'a> Stats<'a> {
    pub(crate) fn new(stats: &'a backtrail_recorder::Stats) -> Self {
        Self {
            total: &stats.total,
            rows: &stats.rows,
            prices_date: stats.prices_date,
            unpriced_models: &stats.unpriced_models,
        }
    }
}
