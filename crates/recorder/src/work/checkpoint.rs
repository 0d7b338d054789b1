//! From the corpus to a new checkpoint.
//!
//! A checkpoint is written as soon as its commit exists, so that a push in the
//! same turn has something to send.

use std::collections::BTreeSet;
use std::ops::Range;

use backtrail_checkpoint::record::{LinkedCommit, SessionRecord};
use backtrail_checkpoint::{PersistentStore as _, WriteSession};
use backtrail_corpus::Record;

use super::backfill::Extent;
use super::capture::Fresh;
use super::part::Part;
use super::progress::{Progress, Unfinished};
use crate::problems::ACKNOWLEDGE;
use crate::queue::Slot;
use crate::session::{Origin, TurnMark};
use crate::{Problem, Recorder, Result};

impl Recorder {
    /// Writes one session's slot in a new checkpoint.
    pub(super) fn write_slot(&self, slot: &Slot) -> Result<()> {
        let (key, moment) = (&slot.contributor.session, slot.contributor.moment.as_ref());
        let mut progress = Progress::load(self.state(), key)?;
        if progress.last_checkpoint.as_ref() == Some(&slot.checkpoint) {
            return Ok(());
        }
        // With no word of its files, there is still what the corpus holds.
        let origin = moment.map(|moment| moment.origin.clone()).or(progress.origin.clone());
        let origin = origin.unwrap_or_else(|| Origin::new(key.clone(), self.repo().work_tree()));
        let fresh = self.capture(&progress.update_origin(&origin), false)?;
        if let Some(moment) = moment {
            self.backfill(&fresh, &mut progress, moment, Extent::EarlierTurns)?;
        }

        let latest = moment.and_then(|moment| moment.turn.as_ref());
        let running =
            latest.filter(|turn| turn.running && slot.contributor.turns.contains(&turn.id));
        let mut record =
            SessionRecord::new(slot.checkpoint.clone(), key.session_id.parse()?, slot.at);
        record.agent = Some(fresh.agent.display_name().to_owned());
        record.branch.clone_from(&slot.branch);
        record.files_touched = slot.contributor.files.iter().cloned().collect();
        record.turn_id = running.map(|turn| turn.id.clone()).or(progress.last_ended_turn.clone());
        record.save_step_count = progress.turns - progress.turns_before_part;
        let mut request = WriteSession::new(record);
        request.linked_commits.extend(slot.untrailered.map(|id| LinkedCommit::new(id.to_string())));

        let start = progress.next_part.clone();
        match &fresh.record {
            Some(stored) => {
                let story = choose_story(slot, stored, latest, &mut progress)?;
                fill(&mut request, &fresh, stored, story, running.is_some(), &mut progress)?;
            }
            None if running.is_some() => {}
            None => {
                let message = format!(
                    "Checkpoint {} has no conversation: {key} left no transcript.",
                    slot.checkpoint
                );
                self.problems().report(
                    &key.to_string(),
                    &Problem::new("no-transcript", message, ACKNOWLEDGE),
                )?;
            }
        }
        progress.unfinished.extend(running.map(|turn| Unfinished {
            checkpoint: slot.checkpoint.clone(),
            turn: turn.id.clone(),
            work_tree: slot.work_tree.clone(),
            record: fresh.record.as_ref().map(|stored| stored.id().to_owned()),
            part: start,
            story: request.record.story.clone(),
            turns_before_part: progress.turns_before_part,
        }));
        self.checkpoints().write(&request.into())?;
        progress.last_checkpoint = Some(slot.checkpoint.clone());
        progress.turns_before_part = progress.turns;
        progress.save(self.state(), key)
    }
}

/// Picks the lines that explain the commit, among those written before it.
fn choose_story(
    slot: &Slot,
    stored: &Record,
    latest: Option<&TurnMark>,
    progress: &mut Progress,
) -> Result<Vec<Range<u64>>> {
    let contributor = &slot.contributor;
    // The last reply may have reached the disk only after a quick commit.
    let same_generation = progress.last_turn_end.record.as_deref() == Some(stored.id());
    let reply_end = if same_generation { progress.last_turn_end.offset } else { 0 };
    let end = contributor.moment.as_ref().map_or(u64::MAX, |moment| moment.offset.max(reply_end));
    progress.outline.note(stored, latest, end)?;

    let in_progress = latest.filter(|turn| turn.running).map(|turn| turn.id.clone());
    let others: BTreeSet<_> = contributor.other_turns.iter().cloned().chain(in_progress).collect();
    Ok(progress.outline.tell(&contributor.turns, &others, stored.body().position(end)?.line))
}

/// Adds the next part of the transcript, which ends with the story, and moves on past it.
fn fill(
    request: &mut WriteSession,
    fresh: &Fresh,
    stored: &Record,
    story: Vec<Range<u64>>,
    in_turn: bool,
    progress: &mut Progress,
) -> Result<()> {
    let end = stored.body().position_of_line(story.last().map_or(0, |last| last.end))?;
    let part = Part::read(fresh, stored, &progress.next_part, end, &story)?;
    let record = &mut request.record;
    record.session_metrics = Some(progress.metrics(stored, &part, in_turn));
    record.checkpoints_count = (part.prompts.len() as u64).max(1);
    record.model = part.digest.model.or(stored.summary().model.clone()).unwrap_or_default();
    record.set_transcript_start(part.start.line);
    record.transcript_identifier_at_start = part.start.last_uuid;
    record.story = story;
    record.token_usage = Some(part.usage);
    record.redaction = Some(stored.redactions().into());
    record.skill_events = part.skill_events;
    request.transcript = Some(part.transcript);
    (request.prompts, request.tasks, request.attachments) =
        (part.prompts, part.tasks, part.attachments);
    progress.next_part = part.end;
    Ok(())
}
