//! From the corpus to checkpoints.
//!
//! A checkpoint is written as soon as its commit exists, so that a push in the
//! same turn has something to send. One that was made in mid-turn is completed
//! when the turn ends.

use backtrail_checkpoint::record::{LinkedCommit, SessionMetrics, SessionRecord};
use backtrail_checkpoint::{BackfillTranscript, PersistentStore as _, WriteSession};
use backtrail_corpus::Record;

use super::capture::{Fresh, await_reply};
use super::part::Part;
use super::progress::{Progress, TurnEnd, Unfinished};
use crate::link::Uncommitted;
use crate::queue::{Capture, Slot};
use crate::session::Moment;
use crate::{Error, Recorder, Result};

impl Recorder {
    /// Stores what is new in a session, and completes the checkpoints that were waiting for it.
    pub(super) fn follow_session(&self, job: &Capture) -> Result<()> {
        let key = &job.moment.origin.key;
        let reply_end = await_reply(job)?;
        let mut moment = job.moment.clone();
        moment.offset = moment.offset.max(reply_end.unwrap_or(0));
        let mut progress = Progress::load(self.state(), key)?;
        let fresh = self.capture(&progress.update_origin(&moment.origin), job.session_over)?;

        let ended_turn = moment.turn.as_ref().filter(|turn| !turn.running);
        if let Some(turn) = ended_turn {
            let record = fresh.record.as_ref().map(|record| record.id().to_owned());
            progress.end_turn(&turn.id, TurnEnd { record, offset: moment.offset });
        }
        // If the reply has not come, a later job will give it to this turn.
        let reply_is_in = job.awaited_reply.is_none() || reply_end.is_some();
        let turn_is_whole = job.session_over || (ended_turn.is_some() && reply_is_in);
        self.backfill(&fresh, &mut progress, &moment, turn_is_whole)?;
        progress.save(self.state(), key)
    }

    /// Writes one session's slot in a new checkpoint.
    pub(super) fn write_slot(&self, slot: &Slot) -> Result<()> {
        let (key, moment) = (&slot.contributor.session, slot.contributor.moment.as_ref());
        let mut progress = Progress::load(self.state(), key)?;
        if progress.last_checkpoint.as_ref() == Some(&slot.checkpoint) {
            return Ok(());
        }
        let origin = moment.map(|moment| moment.origin.clone()).or(progress.origin.clone());
        let origin = origin.ok_or_else(|| Error::SessionForgotten { session: key.clone() })?;
        let fresh = self.capture(&progress.update_origin(&origin), false)?;
        if let Some(moment) = moment {
            self.backfill(&fresh, &mut progress, moment, false)?;
        }

        let turn = moment.and_then(|moment| moment.turn.as_ref());
        let mut record =
            SessionRecord::new(slot.checkpoint.clone(), key.session_id.parse()?, slot.at);
        record.agent = Some(fresh.agent.display_name().to_owned());
        record.branch.clone_from(&slot.branch);
        record.files_touched = slot.contributor.files.iter().cloned().collect();
        record.turn_id = turn.map(|turn| turn.id.clone()).or(progress.last_ended_turn.clone());
        record.save_step_count = progress.turns - progress.turns_before_part;
        let mut request = WriteSession::new(record);
        request.linked_commits.extend(slot.untrailered.map(|id| LinkedCommit::new(id.to_string())));

        let start = progress.next_part.clone();
        if let Some(stored) = &fresh.record {
            let same_generation = progress.last_turn_end.record.as_deref() == Some(stored.id());
            let reply_end = if same_generation { progress.last_turn_end.offset } else { 0 };
            let end = moment.map_or(u64::MAX, |moment| moment.offset.max(reply_end));
            let part = Part::read(&fresh, stored, &start, stored.body().position(end)?)?;
            let turns = progress.turns + u64::from(turn.is_some_and(|turn| turn.running));
            request.record.session_metrics = Some(metrics(stored, &part, &progress, turns));
            progress.next_part = part.end.clone();
            fill(&mut request, stored, part);
        }
        self.checkpoints().write(&request.into())?;

        if let Some(turn) = turn.filter(|turn| turn.running) {
            progress.unfinished.push(Unfinished {
                checkpoint: slot.checkpoint.clone(),
                turn: turn.id.clone(),
                work_tree: slot.work_tree.clone(),
                record: fresh.record.as_ref().map(|stored| stored.id().to_owned()),
                part: start,
                turns_before_part: progress.turns_before_part,
            });
        }
        progress.last_checkpoint = Some(slot.checkpoint.clone());
        progress.turns_before_part = progress.turns;
        progress.save(self.state(), key)
    }

    /// Gives each unfinished checkpoint what there is of its turn at `moment`.
    fn backfill(
        &self,
        fresh: &Fresh,
        progress: &mut Progress,
        moment: &Moment,
        turn_is_whole: bool,
    ) -> Result<()> {
        let Some(latest) = &fresh.record else { return Ok(()) };
        let key = &moment.origin.key;
        for unfinished in std::mem::take(&mut progress.unfinished) {
            let later_turn = moment.turn.as_ref().filter(|turn| turn.id != unfinished.turn);
            let is_final = turn_is_whole || later_turn.is_some();
            // If the agent has since rewritten its file, the old one has the commit's history.
            let is_its_own = |record: &Record| unfinished.record.as_deref() == Some(record.id());
            let stored =
                fresh.generations()?.into_iter().find(is_its_own).unwrap_or_else(|| latest.clone());
            let end = match later_turn {
                _ if stored.id() != latest.id() => u64::MAX,
                Some(turn) => turn.start_offset,
                None => moment.offset,
            };
            let part = Part::read(fresh, &stored, &unfinished.part, stored.body().position(end)?)?;

            let mut request =
                BackfillTranscript::new(unfinished.checkpoint.clone(), key.session_id.parse()?);
            // The rest of the turn belongs to its last commit, unless it made work for another.
            let takes_the_rest = is_final
                && progress.last_checkpoint.as_ref() == Some(&unfinished.checkpoint)
                && !Uncommitted::load(self.state(), &unfinished.work_tree)?
                    .has_edits_of(key, &unfinished.turn);
            if takes_the_rest {
                request.token_usage = Some(part.usage.clone());
                request.session_metrics = Some(metrics(&stored, &part, progress, progress.turns));
                request.save_step_count = Some(progress.turns - unfinished.turns_before_part);
                (progress.next_part, progress.turns_before_part) = (part.end, progress.turns);
            }
            request.model = part.digest.model;
            request.redaction = Some(stored.redactions().into());
            request.transcript = Some(part.transcript);
            (request.prompts, request.skill_events) = (part.prompts, part.skill_events);
            (request.tasks, request.attachments) = (part.tasks, part.attachments);
            self.checkpoints().write(&request.into())?;
            if !is_final {
                progress.unfinished.push(unfinished);
            }
        }
        Ok(())
    }
}

fn fill(request: &mut WriteSession, stored: &Record, part: Part) {
    let record = &mut request.record;
    record.checkpoints_count = part.prompt_count.max(1);
    record.model = part.digest.model.or(stored.summary().model.clone()).unwrap_or_default();
    record.set_transcript_start(part.start.line);
    record.transcript_identifier_at_start = part.start.last_uuid;
    record.token_usage = Some(part.usage);
    record.redaction = Some(stored.redactions().into());
    record.skill_events = part.skill_events;
    request.transcript = Some(part.transcript);
    (request.prompts, request.tasks, request.attachments) =
        (part.prompts, part.tasks, part.attachments);
}

/// Describes the whole session so far.
fn metrics(stored: &Record, part: &Part, progress: &Progress, turns: u64) -> SessionMetrics {
    let summary = stored.summary();
    let duration =
        part.digest.last_timestamp.unwrap_or(summary.updated_at).duration_since(summary.started_at);
    let mut metrics = SessionMetrics::default();
    metrics.duration_ms = duration.as_millis().try_into().unwrap_or(0);
    metrics.turn_count = turns;
    metrics.context_tokens = part.digest.context_tokens.unwrap_or(0);
    metrics.context_window_size =
        progress.origin.as_ref().and_then(|o| o.context_window_size).unwrap_or(0);
    metrics
}
