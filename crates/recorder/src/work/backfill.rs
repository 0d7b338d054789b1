//! Follows a session, and completes the checkpoints that it made in mid-turn.

use backtrail_checkpoint::{BackfillTranscript, PersistentStore as _};
use backtrail_corpus::Record;

use super::capture::{Fresh, await_reply};
use super::part::Part;
use super::progress::{Progress, TurnEnd, Unfinished};
use super::story::{Passage, Story};
use crate::problems::{ACKNOWLEDGE, describe};
use crate::queue::{Capture, Job, Publication, Queue};
use crate::session::Moment;
use crate::{Error, Problem, Recorder, Result};

/// Which unfinished checkpoints to bring up to date. Those of earlier turns always are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Extent {
    /// No others.
    EarlierTurns,
    /// The newest one too, with what there is of its turn so far.
    TurnSoFar,
    /// All of them: the turn is over, and its last reply is in.
    WholeTurn,
}

impl Recorder {
    /// Stores what is new in a session, and completes the checkpoints that were waiting for it.
    pub(super) fn follow_session(&self, job: &Capture) -> Result<()> {
        let key = &job.moment.origin.key;
        if self.has_forgotten(&key.session_id) {
            return Ok(());
        }
        let awaited = job.awaited_reply.as_ref();
        let reply_end =
            awaited.map_or(Ok(None), |reply| await_reply(&job.moment, reply, Some(job.at)))?;
        let mut moment = job.moment.clone();
        moment.offset = moment.offset.max(reply_end.unwrap_or(0));
        let mut progress = Progress::load(self.state(), key)?;
        let fresh = self.capture(&progress.update_origin(&moment.origin), job.session_over)?;
        if let Some(record) = &fresh.record {
            // The agent may have written the last reply only after a later hook had run.
            if progress.last_turn_end.record.as_deref() == Some(record.id()) {
                moment.offset = moment.offset.max(progress.last_turn_end.offset);
            }
            progress.outline.note(record, moment.turn.as_ref(), moment.offset)?;
        }

        let ended_turn = moment.turn.as_ref().filter(|turn| !turn.running);
        if let Some(turn) = ended_turn {
            let record = fresh.record.as_ref().map(|record| record.id().to_owned());
            progress.end_turn(&turn.id, TurnEnd { record, offset: moment.offset });
        }
        // If the reply has not come, a later job will give it to this turn.
        let reply_is_in = job.awaited_reply.is_none() || reply_end.is_some();
        let is_whole = job.session_over || (ended_turn.is_some() && reply_is_in);
        self.backfill(
            &fresh,
            &mut progress,
            &moment,
            if is_whole { Extent::WholeTurn } else { Extent::TurnSoFar },
        )?;
        progress.save(self.state(), key)
    }

    /// Gives unfinished checkpoints what there is of their turn at `moment`.
    pub(super) fn backfill(
        &self,
        fresh: &Fresh,
        progress: &mut Progress,
        moment: &Moment,
        extent: Extent,
    ) -> Result<()> {
        for unfinished in std::mem::take(&mut progress.unfinished) {
            let later_turn = moment.turn.as_ref().filter(|turn| turn.id != unfinished.turn);
            let is_final = extent == Extent::WholeTurn || later_turn.is_some();
            let is_newest = progress.last_checkpoint.as_ref() == Some(&unfinished.checkpoint);
            match &fresh.record {
                Some(latest) if is_final || (is_newest && extent == Extent::TurnSoFar) => {
                    let stored = fresh.generation_of(&unfinished.story).unwrap_or(latest);
                    let end = match later_turn {
                        _ if stored.id() != latest.id() => u64::MAX,
                        Some(turn) => turn.start_offset,
                        None => moment.offset,
                    };
                    let ending = Ending { stored, end, is_newest, is_final };
                    self.send_backfill(&request(fresh, progress, &unfinished, &ending)?.into())?;
                    if is_final {
                        let session = stored.session_id().parse()?;
                        self.request_summary(&unfinished.checkpoint, &session)?;
                    }
                }
                None if is_final => {
                    self.report_no_transcript(&unfinished.checkpoint, &moment.origin.key)?;
                }
                _ => {}
            }
            if is_final {
                for commit in unfinished.unprompted {
                    Queue::of(self.state()).push(&Job::Publish(Publication::new(commit)))?;
                }
            } else {
                progress.unfinished.push(unfinished);
            }
        }
        Ok(())
    }

    /// Writes a backfill. One whose checkpoint has vanished must not hold up its session for ever.
    fn send_backfill(&self, request: &backtrail_checkpoint::WriteRequest) -> Result<()> {
        use backtrail_checkpoint::Error::{UnknownCheckpoint, UnknownSession};
        match self.checkpoints().write(request) {
            Err(error @ (UnknownCheckpoint { .. } | UnknownSession { .. })) => {
                let message = format!("A checkpoint has been lost: {}.", describe(&error));
                let problem = Problem::new("job-dropped", message, ACKNOWLEDGE);
                self.problems().report(request.checkpoint_id().as_str(), &problem).map(drop)
            }
            written => written.map(drop).map_err(Error::from),
        }
    }
}

/// How far an unfinished checkpoint is to reach.
struct Ending<'a> {
    stored: &'a Record,
    /// The length of the agent's file there.
    end: u64,
    /// Whether no later commit has a claim on what follows its own.
    is_newest: bool,
    /// Whether its turn ends there.
    is_final: bool,
}

fn request(
    fresh: &Fresh,
    progress: &mut Progress,
    unfinished: &Unfinished,
    ending: &Ending,
) -> Result<BackfillTranscript> {
    let (stored, end) = (ending.stored, ending.stored.body().position(ending.end)?);
    let mut passages = unfinished.story.clone();
    match passages.last_mut() {
        Some(last) if ending.is_newest => last.lines.end = last.lines.end.max(end.line),
        Some(_) => {}
        // At the commit, the agent had written nothing yet.
        None => {
            passages.push(Passage { record: stored.id().to_owned(), lines: 0..end.line });
            progress.outline.mark_told(&unfinished.turn);
        }
    }
    let story = Story::read(fresh, &passages, stored, end.line)?;
    let part = Part::read(fresh, stored, &unfinished.part, end)?;

    let mut request =
        BackfillTranscript::new(unfinished.checkpoint.clone(), stored.session_id().parse()?);
    // The rest of the turn belongs to its last commit.
    if ending.is_newest && ending.is_final {
        request.token_usage = Some(part.usage.clone());
        request.session_metrics = Some(progress.metrics(stored, &part, false));
        request.save_step_count = Some(progress.turns - unfinished.turns_before_part);
        (progress.next_part, progress.turns_before_part) = (part.end, progress.turns);
    }
    request.model = part.digest.model;
    request.redaction = Some(stored.redactions().into());
    request.transcript = Some(part.transcript);
    (request.prompts, request.skill_events, request.story) =
        (story.prompts, part.skill_events, story.lines);
    (request.tasks, request.attachments) = (part.tasks, part.attachments);
    Ok(request)
}
