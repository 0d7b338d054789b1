//! From the corpus to a new checkpoint.
//!
//! A checkpoint is written as soon as its commit exists, so that a push in the
//! same turn has something to send.

use backtrail_checkpoint::record::SessionRecord;
use backtrail_checkpoint::{CheckpointId, PersistentStore as _, WriteSession};
use backtrail_corpus::Record;

use super::backfill::Extent;
use super::capture::Fresh;
use super::part::Part;
use super::progress::{Progress, Unfinished};
use super::story::{Passage, Story};
use crate::ledger::Ledger;
use crate::link::Contributor;
use crate::problems::ACKNOWLEDGE;
use crate::queue::Slot;
use crate::session::Origin;
use crate::{Problem, Recorder, Result, SessionKey};

impl Recorder {
    /// Writes one session's slot in a new checkpoint.
    pub(super) fn write_slot(&self, slot: &Slot) -> Result<()> {
        let (key, moment) = (&slot.contributor.session, slot.contributor.moment.as_ref());
        if self.has_forgotten(&key.session_id) {
            return Ok(self
                .checkpoints()
                .own()
                .note_forgotten(&slot.checkpoint, slot.at)
                .map(drop)?);
        }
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
        record.initial_attribution = Some(slot.attribution.clone());
        record.prompt_attributions.clone_from(&slot.at_prompts);
        if let Some(mark) = self.mark_of(&key.session_id)? {
            mark.apply(&mut record);
        }
        let mut request = WriteSession::new(record);

        let start = progress.next_part.clone();
        let mut story = Vec::new();
        if let Some(newest) = &fresh.record {
            story = self.choose_story(slot, newest, &mut progress)?;
            let stored = fresh.generation_of(&story).unwrap_or(newest);
            fill(&mut request, &fresh, stored, &story, running.is_some(), &mut progress)?;
        } else if running.is_none() {
            self.report_no_transcript(&slot.checkpoint, key)?;
        }
        progress.unfinished.extend(running.map(|turn| Unfinished {
            checkpoint: slot.checkpoint.clone(),
            turn: turn.id.clone(),
            part: start,
            story,
            unprompted: Vec::new(),
            turns_before_part: progress.turns_before_part,
        }));
        let is_complete = running.is_none() && request.transcript.is_some();
        self.checkpoints().write(&request.into())?;
        if is_complete {
            self.request_summary(&slot.checkpoint, &key.session_id.parse()?)?;
        }
        progress.last_checkpoint = Some(slot.checkpoint.clone());
        progress.turns_before_part = progress.turns;
        progress.save(self.state(), key)
    }

    /// Picks the passages that explain the commit, among those written before it.
    fn choose_story(
        &self,
        slot: &Slot,
        newest: &Record,
        progress: &mut Progress,
    ) -> Result<Vec<Passage>> {
        let Contributor { session, turns, moment, .. } = &slot.contributor;
        // The last reply may have reached the disk only after a quick commit.
        let same_generation = progress.last_turn_end.record.as_deref() == Some(newest.id());
        let reply_end = if same_generation { progress.last_turn_end.offset } else { 0 };
        let end = match moment {
            Some(moment) => moment.offset.max(reply_end),
            None if same_generation => reply_end,
            None => u64::MAX,
        };
        let latest = moment.as_ref().and_then(|moment| moment.turn.as_ref());
        if latest.is_some() || progress.last_ended_turn.is_none() {
            progress.outline.note(newest, latest, end)?;
        }

        let mut others = Ledger::load(self.state())?.turns_of(session);
        others.extend(latest.filter(|turn| turn.running).map(|turn| turn.id.clone()));
        let mut story = progress.outline.tell(turns, &others);
        if let Some(last) = story.last_mut().filter(|last| last.record == newest.id()) {
            last.lines.end = last.lines.end.min(newest.body().position(end)?.line);
        }
        Ok(story)
    }

    pub(super) fn report_no_transcript(&self, id: &CheckpointId, key: &SessionKey) -> Result<()> {
        let message = format!("Checkpoint {id} has no conversation: {key} left no transcript.");
        self.problems()
            .report(&key.to_string(), &Problem::new("no-transcript", message, ACKNOWLEDGE))
            .map(drop)
    }
}

/// Adds the story and the next part of the transcript, which ends with it, and moves on past that.
fn fill(
    request: &mut WriteSession,
    fresh: &Fresh,
    stored: &Record,
    passages: &[Passage],
    in_turn: bool,
    progress: &mut Progress,
) -> Result<()> {
    let end = stored.body().position_of_line(passages.last().map_or(0, |last| last.lines.end))?;
    let story = Story::read(fresh, passages, stored, end.line)?;
    let part = Part::read(fresh, stored, &progress.next_part, end)?;
    let record = &mut request.record;
    record.session_metrics = Some(progress.metrics(stored, &part, in_turn));
    record.checkpoints_count = (story.prompts.len() as u64).max(1);
    record.model = part.digest.model.or(stored.summary().model.clone()).unwrap_or_default();
    record.set_transcript_start(part.start.line);
    record.transcript_identifier_at_start = part.start.last_uuid;
    record.story = story.lines;
    record.token_usage = Some(part.usage);
    record.redaction = Some(stored.redactions().into());
    record.skill_events = part.skill_events;
    request.transcript = Some(part.transcript);
    (request.prompts, request.tasks, request.attachments) =
        (story.prompts, part.tasks, part.attachments);
    progress.next_part = part.end;
    Ok(())
}
