//! Reads one turn of a conversation, with its subagents, from a checkpoint or the corpus.

use std::io::{self, BufRead as _, BufReader, Read};
use std::ops::ControlFlow;
use std::path::PathBuf;

use backtrail_agents::Agent;
use backtrail_checkpoint::record::LineTurn;
use backtrail_checkpoint::{Checkpoint, CheckpointId, PersistentStore as _};
use backtrail_transcript::{Message, ToolKind};

use super::subagents::{Delegate, Subagents};
use crate::{Conversation, Error, Recorder, Result};

/// Subagents of subagents are followed this deep.
const MAX_DEPTH: usize = 8;

/// Where a conversation is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// In a checkpoint.
    Checkpoint {
        /// The checkpoint.
        id: CheckpointId,
        /// The slot, if there is more than one.
        slot: Option<u32>,
    },
    /// In the corpus, as the session with this id.
    Session(String),
    /// In this file of the corpus, since the agent has rewritten its own.
    File(PathBuf),
}

/// What the reading of a turn found besides its messages.
#[derive(Clone, Debug)]
pub struct TurnReading {
    /// Its prompt. That is whole, unless only the excerpt beside the lines is left.
    pub prompt: Option<String>,
    /// Where it was read, unless no transcript in this clone has it.
    pub place: Option<Place>,
    /// The line there on which it begins, from 1.
    pub line: u64,
}

/// Takes a turn's messages, each with its agent's dialect and the subagent that it is of.
type Listener<'a> = dyn FnMut(&dyn Agent, Option<&Delegate>, &Message) + 'a;

impl Recorder {
    /// Hands over the messages of a turn in order. A subagent's follow the call that started it.
    ///
    /// The checkpoint comes before the corpus, so that everybody reads the same.
    pub fn read_turn(&self, turn: &LineTurn, each: &mut Listener) -> Result<TurnReading> {
        let stored = turn.checkpoint_id.as_ref().map(|id| self.checkpoints().read(id));
        let checkpoint = stored.transpose()?.flatten();
        let slot = checkpoint.as_ref().and_then(|one| Some((one, one.session(&turn.session_id)?)));
        let mut search = Search { recorder: self, turn, checkpoint: checkpoint.as_ref(), each };

        if let Some((checkpoint, session)) = slot {
            let slot = (checkpoint.sessions().len() > 1).then_some(session.slot);
            let place = Place::Checkpoint { id: checkpoint.id().clone(), slot };
            if let Some(found) =
                search.among(&[(Conversation::Slot(checkpoint, session), place)])?
            {
                return Ok(found);
            }
        }
        let records = self.lane()?.generations(&turn.agent, turn.session_id.as_str())?.items;
        let generations = records.iter().rev().enumerate().map(|(age, record)| {
            let place = match age {
                0 => Place::Session(record.session_id().into()),
                _ => Place::File(record.body().path()),
            };
            (Conversation::Record(record), place)
        });
        if let Some(found) = search.among(&generations.collect::<Vec<_>>())? {
            return Ok(found);
        }
        let listed = slot.map(|(checkpoint, session)| checkpoint.prompts(session.slot));
        let listed = listed.transpose()?.unwrap_or_default();
        let prompt = listed.iter().find(|prompt| is_prompt_of(turn, prompt));
        let prompt = prompt.or(turn.prompt.as_ref()).map(ToString::to_string);
        Ok(TurnReading { prompt, place: None, line: 0 })
    }

    /// Whether a turn has been compacted away or abandoned, so that a plain reading leaves it out.
    pub(super) fn is_hidden(&self, turn: &LineTurn, reading: &TurnReading) -> Result<bool> {
        let hides = |conversation: Conversation| conversation.hides(reading.line);
        match &reading.place {
            Some(Place::Checkpoint { id, .. }) => {
                let Some(checkpoint) = self.checkpoints().read(id)? else { return Ok(false) };
                let session = checkpoint.session(&turn.session_id);
                session.map_or(Ok(false), |one| hides(Conversation::Slot(&checkpoint, one)))
            }
            Some(Place::Session(id)) => (self.lane()?.latest(&turn.agent, id)?)
                .map_or(Ok(false), |record| hides(Conversation::Record(&record))),
            Some(Place::File(path)) => hides(Conversation::File(path)),
            None => Ok(false),
        }
    }
}

/// Whether a prompt is the one whose excerpt a turn has.
pub(super) fn is_prompt_of(turn: &LineTurn, prompt: &str) -> bool {
    turn.prompt.as_ref().is_some_and(|excerpt| {
        let (prompt, start) = (prompt.trim(), excerpt.strip_suffix('…'));
        prompt == excerpt.as_str() || start.is_some_and(|start| prompt.starts_with(start))
    })
}

struct Search<'a, 'b> {
    recorder: &'a Recorder,
    turn: &'a LineTurn,
    checkpoint: Option<&'a Checkpoint>,
    each: &'a mut Listener<'b>,
}

impl Search<'_, '_> {
    /// Reads the turn from the first transcript that has it in its place, or else anywhere.
    fn among(&mut self, transcripts: &[(Conversation, Place)]) -> Result<Option<TurnReading>> {
        for has_moved in [false, true] {
            for (conversation, place) in transcripts {
                let start =
                    if has_moved { self.locate(conversation)? } else { self.turn.transcript_start };
                let Some(start) = start else { continue };
                if let Some(reading) = self.read(conversation, place, start)? {
                    return Ok(Some(reading));
                }
            }
        }
        Ok(None)
    }

    /// Counts the lines before the turn's prompt, if that was given exactly once.
    fn locate(&self, conversation: &Conversation) -> Result<Option<u64>> {
        let mut starts = Vec::new();
        if self.turn.prompt.is_some() {
            scan(conversation.agent()?, &mut conversation.bytes()?, 1, &mut |message| {
                if message.is_prompt() && is_prompt_of(self.turn, &message.text) {
                    starts.push(message.line - 1);
                }
                Ok(ControlFlow::Continue(()))
            })?;
        }
        Ok(starts.pop().filter(|_| starts.is_empty()))
    }

    /// Reads from after `start` lines up to the next prompt, unless another turn is there.
    fn read(
        &mut self,
        conversation: &Conversation,
        place: &Place,
        start: u64,
    ) -> Result<Option<TurnReading>> {
        let (agent, turn) = (conversation.agent()?, self.turn);
        let mut bytes = BufReader::with_capacity(64 << 10, conversation.bytes()?);
        for _ in 0..start {
            if bytes.skip_until(b'\n').map_err(Error::Transcript)? == 0 {
                return Ok(None);
            }
        }
        let mut subagents =
            Subagents::new(self.recorder, agent, turn.session_id.as_str(), self.checkpoint);
        let mut reading = None;
        scan(agent, &mut bytes, start + 1, &mut |message| {
            if message.is_prompt() && (reading.is_some() || !is_prompt_of(turn, &message.text)) {
                return Ok(ControlFlow::Break(()));
            }
            // Text that was added for the model may share the prompt's line and come first.
            if reading.is_none() && (message.is_prompt() || turn.prompt.is_none()) {
                let prompt = message.is_prompt().then(|| message.text.clone());
                reading = Some(TurnReading { prompt, place: Some(place.clone()), line: start + 1 });
            }
            if reading.is_some() {
                self.relay(agent, &mut subagents, None, &message, 0)?;
            } else if message.line > start + 1 {
                return Ok(ControlFlow::Break(()));
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(reading)
    }

    /// Hands over a message, and then those of the subagents that it starts.
    fn relay(
        &mut self,
        agent: &dyn Agent,
        subagents: &mut Subagents,
        speaker: Option<&Delegate>,
        message: &Message,
        depth: usize,
    ) -> Result<()> {
        (self.each)(agent, speaker, message);
        let tasks = message.tool_calls.iter().filter(|call| call.kind == ToolKind::Task);
        for call in tasks.filter(|_| depth < MAX_DEPTH) {
            let Some(mut transcript) = subagents.take(&call.id)? else { continue };
            let delegate = Delegate { tool_use_id: call.id.clone(), task: call.subject.clone() };
            scan(agent, &mut transcript, 1, &mut |message| {
                self.relay(agent, subagents, Some(&delegate), &message, depth + 1)?;
                Ok(ControlFlow::Continue(()))
            })?;
        }
        Ok(())
    }
}

/// Reads messages until `each` has had enough.
pub(crate) fn scan(
    agent: &dyn Agent,
    part: &mut dyn Read,
    first_line: u64,
    each: &mut dyn FnMut(Message) -> Result<ControlFlow<()>>,
) -> Result<()> {
    until_enough(each, |each| agent.messages(part, first_line, each).map(drop))
}

/// Lets `each` end a reading that only an error can end.
pub(crate) fn until_enough(
    each: &mut dyn FnMut(Message) -> Result<ControlFlow<()>>,
    read: impl FnOnce(&mut dyn FnMut(Message) -> io::Result<()>) -> io::Result<()>,
) -> Result<()> {
    let mut ended = None;
    let read = read(&mut |message| match each(message) {
        Ok(ControlFlow::Continue(())) => Ok(()),
        end => {
            ended = Some(end.map(drop));
            Err(io::ErrorKind::Other.into())
        }
    });
    ended.unwrap_or_else(|| read.map_err(Error::Transcript))
}
