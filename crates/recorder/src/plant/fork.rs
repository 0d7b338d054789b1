//! Makes a new session that holds a conversation up to some point.

use std::path::Path;

use backtrail_agents::{Agent, Cut, Phase};
use backtrail_checkpoint::ephemeral::{Step, StepKind};
use backtrail_corpus::Record;
use backtrail_steps::SavedStep;
use jiff::SignedDuration;

use super::choose::{Choice, last_with_transcript};
use super::seed::{Copies, Seed, measure};
use super::{Draft, Planter};
use crate::{Conversation, Error, Recorder, Result, SessionKey};

/// A step at the end of a turn is taken this soon after the turn's last record.
const HOOK_DELAY: SignedDuration = SignedDuration::from_secs(10);

impl Recorder {
    /// Prepares a new session in `dir` with the conversation up to what `name` stands for.
    ///
    /// It is for `agent`, or else for the agent that held the conversation.
    pub fn fork(
        &self,
        dir: &Path,
        name: &str,
        slot: Option<u32>,
        agent: Option<&'static dyn Agent>,
    ) -> Result<Draft> {
        let mut notices = Vec::new();
        let choice = self.choose(dir, name, slot, &mut notices)?;
        let mut draft = self.fork_choice(dir, &choice, agent)?;
        draft.planted.notices.splice(..0, notices);
        Ok(draft)
    }

    /// Prepares a new session in `dir` with the conversation as it stood at a step.
    pub fn fork_at_step(&self, dir: &Path, saved: &SavedStep) -> Result<Draft> {
        self.fork_choice(dir, &self.choose_step(saved.clone())?, None)
    }

    fn fork_choice(
        &self,
        dir: &Path,
        choice: &Choice,
        to: Option<&'static dyn Agent>,
    ) -> Result<Draft> {
        let (key, env) = (choice.key()?, self.repo().env());
        let planter = Planter::new(env, dir, Some(self));
        let (agent, copies) = (key.agent()?, Copies::of(&planter, self.lane()?, &key)?);
        let write = |seed: &Seed| match to.filter(|to| to.name() != agent.name()) {
            Some(to) => planter.write_for(seed, to),
            None => planter.write_as_new(seed),
        };
        let (conversation, lines) = match choice {
            Choice::Session(_) => {
                let checkpoints = self.checkpoints_with(&key.session_id)?;
                let latest = last_with_transcript(&checkpoints, &key.session_id);
                return write(&self.furthest(&key, &copies, latest, choice, None)?);
            }
            Choice::Slot(checkpoint, session) => {
                let conversation = Conversation::Slot(checkpoint, session);
                conversation.require_transcript()?;
                (conversation, measure(conversation, |_, _| true)?.0)
            }
            Choice::Step(_, saved) => self.find_step(&key, &saved.step, &copies)?,
        };
        let stored = Seed::cut(agent, &key.session_id, conversation, lines)?;
        let seed = self.best_equal(stored, lines, &copies)?.completed_by(&copies)?;
        if seed.survey.has_talk { write(&seed) } else { Err(Error::NothingToFork) }
    }

    /// Prefers the agent's own file, which is not redacted, and the corpus to a checkpoint.
    ///
    /// A stored copy has the lines of its source, so the same cut must end with the same record.
    fn best_equal<'a>(&self, stored: Seed<'a>, lines: u64, copies: &'a Copies) -> Result<Seed<'a>> {
        let may_copy = self.knows_pauses_of([&stored])?;
        let files = copies.files.iter().filter(|_| may_copy).map(|path| Conversation::File(path));
        let records = copies.generations.iter().filter(|_| stored.is_foreign());
        let mut others = (files.chain(records.map(Conversation::Record)))
            .filter_map(|other| Seed::cut(stored.agent, &stored.session_id, other, lines).ok());
        let equal = others.find(|other| {
            other.survey.last_record == stored.survey.last_record && !other.is_namesake_of(&stored)
        });
        Ok(equal.unwrap_or(stored))
    }

    /// Finds the transcript that a step points into, and counts its lines up to the step.
    fn find_step<'a>(
        &self,
        key: &SessionKey,
        step: &Step,
        copies: &'a Copies,
    ) -> Result<(Conversation<'a>, u64)> {
        let offset = step.context.transcript_offset.unwrap_or(0);
        let (conversation, lines) = match self.generation_at(key, step, &copies.generations)? {
            Some(record) => (Conversation::Record(record), record.body().position(offset)?.line),
            None => {
                let gone = || Error::NothingSaid { key: key.clone() };
                let file = Conversation::File(copies.files.first().ok_or_else(gone)?);
                (file, measure(file, |_, end| end <= offset)?.0)
            }
        };
        let phase = match step.kind {
            StepKind::Prompt => Phase::Before,
            StepKind::Turn => Phase::After,
            _ => Phase::During,
        };
        let at =
            Cut { lines, time: step.created_at, turn_id: step.context.turn_id.as_deref(), phase };
        let lines = key.agent()?.planting().cut(&conversation.opener(), &at);
        Ok((conversation, lines.map_err(Error::Transcript)?))
    }

    /// Finds the generation that was the agent's file when a step was taken.
    fn generation_at<'a>(
        &self,
        key: &SessionKey,
        step: &Step,
        generations: &'a [Record],
    ) -> Result<Option<&'a Record>> {
        let offset = step.context.transcript_offset.unwrap_or(0);
        let turn = step.context.turn_id.as_ref();
        let known = turn.map(|turn| self.generations_of_turn(key, turn)).transpose()?;
        let of_turn: Vec<_> = (generations.iter())
            .filter(|record| known.iter().flatten().any(|id| id == record.id()))
            .collect();
        let (candidates, delay) = match (of_turn.is_empty(), step.kind) {
            (true, _) => (generations.iter().collect(), HOOK_DELAY),
            (false, StepKind::Prompt) => return Ok(of_turn.first().copied()),
            (false, StepKind::Turn) => return Ok(of_turn.last().copied()),
            (false, _) => (of_turn, SignedDuration::ZERO),
        };
        let was_in_use = |record: &&&Record| {
            record.body().source_length() >= offset
                && record.summary().updated_at >= step.created_at - delay
        };
        Ok(candidates.iter().find(was_in_use).or(candidates.last()).copied())
    }
}
