//! What the commands that list, compare and restore steps print.

use std::borrow::Cow;

use backtrail_checkpoint::ephemeral::StepKind;
use backtrail_fs::schema::Time;
use backtrail_steps::{Change, Gap, SavedStep, Uncovered};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::planted::Planted;
use crate::render::steps::Labeller;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Step<'a> {
    id: &'a str,
    kind: StepKind,
    session_id: Option<&'a str>,
    agent: Option<&'a str>,
    #[schemars(with = "Time")]
    created_at: Timestamp,
    base: Option<&'a str>,
    prompt: Option<String>,
    files: Vec<String>,
    skipped: Vec<Skipped>,
    branch: Option<&'a str>,
    turn_id: Option<&'a str>,
    command: Option<String>,
    message: Option<&'a str>,
    partial: bool,
}

#[derive(Serialize, JsonSchema)]
struct Skipped {
    path: String,
    reason: Gap,
}

impl<'a> Step<'a> {
    pub(crate) fn new(
        labeller: &Labeller,
        saved: &'a SavedStep,
        changes: &[Change],
        gaps: &[Uncovered],
    ) -> Self {
        let (step, about) = (&saved.step, &saved.step.context);
        let skipped = |one: &Uncovered| Skipped { path: one.path.to_string(), reason: one.gap };
        Self {
            id: &step.id,
            kind: step.kind,
            session_id: about.session_id.as_deref(),
            agent: about.agent.as_deref(),
            created_at: step.created_at,
            base: step.base.as_deref(),
            prompt: about.prompt.as_deref().map(|text| labeller.clean(text)),
            files: changes.iter().map(|change| change.path.to_string()).collect(),
            skipped: gaps.iter().map(skipped).collect(),
            branch: step.branch.as_deref(),
            turn_id: about.turn_id.as_deref(),
            command: about.command.as_deref().map(|text| labeller.clean(text)),
            message: about.message.as_deref(),
            partial: step.partial,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Diff<'a> {
    pub(crate) files: Vec<String>,
    pub(crate) patch: Cow<'a, str>,
}

/// What a rewind, undo or redo has changed, or would.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Restored<'a> {
    pub(crate) written: Vec<String>,
    pub(crate) deleted: Vec<String>,
    pub(crate) kept: Vec<Kept>,
    pub(crate) saved_as: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fork: Option<Planted<'a>>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Kept {
    path: String,
    reason: String,
}

impl Kept {
    pub(crate) fn new(kept: &backtrail_steps::Kept) -> Self {
        Self { path: kept.path.to_string(), reason: kept.reason.to_string() }
    }
}
