//! What `review` prints.

use std::collections::BTreeSet;

use backtrail_checkpoint::record::LineAuthor;
use backtrail_checkpoint::{CheckpointId, SessionId};
use backtrail_git::ObjectId;
use backtrail_recorder::{FileStatus, RanCommand, ReviewedFile, ReviewedTurn, Share, Stretch};
use schemars::JsonSchema;
use serde::Serialize;

use super::authors::{Commit, Reason};
use crate::render;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Review<'a> {
    base: Option<ObjectId>,
    head: ObjectId,
    commits: Vec<ReviewedCommit<'a>>,
    sessions: &'a BTreeSet<String>,
    lines: Share,
    agent_percentage: Option<f64>,
    turns: Vec<Turn<'a>>,
    files: Vec<File<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct ReviewedCommit<'a> {
    #[serde(flatten)]
    commit: Commit,
    other_prompts: &'a [String],
}

impl<'a> Review<'a> {
    pub(crate) fn new(review: &'a backtrail_recorder::Review) -> Self {
        let commits = review.commits.iter().map(|one| ReviewedCommit {
            commit: Commit::new(&one.linked, &one.missing),
            other_prompts: &one.other_prompts,
        });
        Self {
            base: review.base,
            head: review.tip,
            commits: commits.collect(),
            sessions: &review.sessions,
            lines: review.share,
            agent_percentage: review.share.agent_percentage(),
            turns: review.turns.iter().map(Turn::new).collect(),
            files: review.files.iter().map(File::new).collect(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct Turn<'a> {
    agent: &'a str,
    session_id: &'a SessionId,
    checkpoint_id: Option<&'a CheckpointId>,
    prompt: Option<&'a str>,
    lines: u64,
    commands: Option<&'a [RanCommand]>,
    command: Option<Vec<String>>,
}

impl<'a> Turn<'a> {
    fn new(one: &'a ReviewedTurn) -> Self {
        Self {
            agent: &one.turn.agent,
            session_id: &one.turn.session_id,
            checkpoint_id: one.turn.checkpoint_id.as_ref(),
            prompt: one.reading.prompt.as_deref(),
            lines: one.lines,
            commands: one.reading.place.as_ref().map(|_| &one.commands[..]),
            command: render::review::command(None, one),
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct File<'a> {
    path: String,
    previous_path: Option<String>,
    status: FileStatus,
    whole: bool,
    incomplete: bool,
    commits: &'a [ObjectId],
    authors: Vec<Run>,
    hunks: Vec<Hunk>,
}

/// Added lines in a row that have one author.
#[derive(Serialize, JsonSchema)]
struct Run {
    line: usize,
    count: u64,
    author: LineAuthor,
    turn_index: Option<usize>,
    reason: Option<Reason>,
}

#[derive(Serialize, JsonSchema)]
struct Hunk {
    header: String,
    lines: Vec<String>,
}

impl<'a> File<'a> {
    fn new(file: &'a ReviewedFile) -> Self {
        let run = |one: &Stretch| Run {
            line: *one.lines.start(),
            count: one.count(),
            author: one.author.kind(),
            turn_index: one.turn,
            reason: Reason::of(&one.author),
        };
        let hunks = file.hunks.iter().map(|hunk| Hunk {
            header: hunk.header(),
            lines: hunk.lines.iter().map(render::authors::patch_line).collect(),
        });
        Self {
            path: file.path.to_string(),
            previous_path: file.previous_path.as_ref().map(ToString::to_string),
            status: file.status,
            whole: file.is_whole,
            incomplete: file.is_incomplete,
            commits: &file.commits,
            authors: file.stretches.iter().map(run).collect(),
            hunks: hunks.collect(),
        }
    }
}
