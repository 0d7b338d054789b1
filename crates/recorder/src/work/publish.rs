//! Puts the record of a commit's lines into its checkpoints, with the prompts that it refers to.

use backtrail_checkpoint::record::{LineTurn, LinkedCommit};
use backtrail_checkpoint::{BackfillAttribution, PersistentStore as _, trailer};
use backtrail_git::ObjectId;

use super::cursor::Cursor;
use super::progress::Progress;
use crate::hook::label;
use crate::lines::{Blobs, Records};
use crate::queue::Publication;
use crate::{Recorder, Result, SessionKey};

/// How many characters of a prompt stand beside its lines. The checkpoint has it whole.
const PROMPT_LENGTH: usize = 2000;

impl Recorder {
    pub(super) fn publish(&self, job: &Publication) -> Result<()> {
        let mut records = Records::of(self.state());
        let Some(mut lines) = records.get(job.commit)?.map(|record| record.lines.clone()) else {
            return Ok(());
        };
        for turn in lines.turns.iter_mut().filter(|turn| turn.transcript_start.is_none()) {
            self.add_prompt(turn)?;
            if turn.prompt.is_none() {
                self.await_prompt(turn, job.commit)?;
            }
        }
        records.save(job.commit, &lines)?;
        if !job.is_news {
            return Ok(());
        }

        let commit = Blobs::new(self).commit(job.commit)?;
        let named = commit.map(|commit| trailer::ids(&commit.message)).unwrap_or_default();
        // The record of a commit that only moves an agent's lines goes with their checkpoint.
        let host = lines.turns.iter().find_map(|turn| turn.checkpoint_id.as_ref());
        for id in lines.checkpoints.iter().chain(host.filter(|_| lines.checkpoints.is_empty())) {
            let mut request = BackfillAttribution::new(id.clone());
            request.lines = Some(lines.clone());
            request.combined = job.combined.clone().filter(|(of, _)| of == id).map(|(_, all)| all);
            if lines.checkpoints.contains(id) && !named.contains(id) {
                request.linked_commits.push(LinkedCommit::new(job.commit.to_string()));
            }
            match self.checkpoints().write(&request.into()) {
                // It is a colleague's, and has not been fetched.
                Err(backtrail_checkpoint::Error::UnknownCheckpoint { .. }) => {}
                written => _ = written?,
            }
        }
        Ok(())
    }

    /// Has a commit published again when a turn ends, if that is still running.
    fn await_prompt(&self, turn: &mut LineTurn, commit: ObjectId) -> Result<()> {
        let mut progress = Progress::load(self.state(), &key_of(turn))?;
        let mut unfinished = progress.unfinished.iter_mut();
        let Some(running) = unfinished.rfind(|it| it.turn == turn.turn_id) else { return Ok(()) };
        running.unprompted.push(commit);
        turn.transcript_start = None;
        progress.save(self.state(), &key_of(turn))
    }

    /// Fills in where a turn is in its transcript, and its prompt, if the corpus has them.
    pub(crate) fn add_prompt(&self, turn: &mut LineTurn) -> Result<()> {
        let key = key_of(turn);
        let Some(passage) = Progress::load(self.state(), &key)?.outline.passage(&turn.turn_id)
        else {
            return Ok(());
        };
        let generations = self.lane()?.generations(&key.agent, &key.session_id)?.items;
        let Some(record) = generations.iter().find(|record| record.id() == passage.record) else {
            return Ok(());
        };
        let body = record.body();
        let mut cursor = Cursor::at(body.position_of_line(passage.lines.start)?);
        let digest =
            cursor.advance(key.agent()?, body, body.position_of_line(passage.lines.end)?)?;
        let prompt = digest.prompts.first();
        turn.transcript_start = Some(prompt.map_or(passage.lines.start, |prompt| prompt.line - 1));
        if let Some(prompt) = prompt {
            turn.prompt = Some(self.redactor()?.text(&label(&prompt.text, PROMPT_LENGTH))?);
        }
        Ok(())
    }
}

fn key_of(turn: &LineTurn) -> SessionKey {
    SessionKey { agent: turn.agent.clone(), session_id: turn.session_id.to_string() }
}
