//! What `push` and `fetch` print.

use backtrail_checkpoint::CheckpointId;
use backtrail_recorder::{Destination, Fetched, Pushed};
use schemars::JsonSchema;
use serde::Serialize;

use super::checkpoints::SessionName;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Push<'a> {
    remote: &'a str,
    dry_run: bool,
    transcripts: bool,
    checkpoints: Vec<Outgoing<'a>>,
    skipped: Vec<Skipped<'a>>,
    fetched_elsewhere: &'a [CheckpointId],
}

#[derive(Serialize, JsonSchema)]
struct Outgoing<'a> {
    checkpoint_id: &'a CheckpointId,
    sessions: Vec<SessionName<'a>>,
    new_masks: u64,
}

impl<'a> Push<'a> {
    pub(crate) fn new(to: &'a Destination, pushed: &'a Pushed, dry_run: bool) -> Self {
        let checkpoints = pushed.sent.iter().map(|one| Outgoing {
            checkpoint_id: &one.id,
            sessions: one.sessions.iter().map(SessionName::new).collect(),
            new_masks: one.masks,
        });
        Self {
            remote: to.name(),
            dry_run,
            transcripts: pushed.with_transcripts,
            checkpoints: checkpoints.collect(),
            skipped: Skipped::all(&pushed.failed),
            fetched_elsewhere: &pushed.foreign,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Fetch<'a> {
    remote: &'a str,
    checkpoints: &'a [CheckpointId],
    entire_refs: usize,
    ignored_purges: usize,
    skipped: Vec<Skipped<'a>>,
}

impl<'a> Fetch<'a> {
    pub(crate) fn new(from: &'a Destination, fetched: &'a Fetched) -> Self {
        Self {
            remote: from.name(),
            checkpoints: &fetched.stored,
            entire_refs: fetched.entire_refs,
            ignored_purges: fetched.ignored_purges,
            skipped: Skipped::all(&fetched.skipped),
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct Skipped<'a> {
    checkpoint_id: &'a CheckpointId,
    reason: &'a str,
}

impl<'a> Skipped<'a> {
    fn all(skipped: &'a [backtrail_recorder::Skipped]) -> Vec<Self> {
        skipped.iter().map(|one| Self { checkpoint_id: &one.id, reason: &one.reason }).collect()
    }
}
