//! Reads one turn that the index has found, and little else of its transcript.

use std::io::{BufRead as _, BufReader, Read};
use std::ops::ControlFlow;

use backtrail_agents::{Agent, Redacting};
use backtrail_checkpoint::PersistentStore as _;
use backtrail_redact::{Format, Redactor};
use backtrail_search::{Index, Outline, Place, Session, Turn};
use backtrail_transcript::{Message, MessageKind};

use crate::explain::scan;
use crate::{Conversation, Error, Recorder, Result};

/// A turn, with the session that it is in.
#[derive(Clone, Copy, Debug)]
pub struct SessionTurn<'a> {
    /// The session.
    pub session: &'a Session,
    /// All its turns.
    pub outline: &'a Outline,
    /// The one that is meant.
    pub turn: &'a Turn,
}

impl<'a> SessionTurn<'a> {
    /// Picks a turn by its number.
    pub fn new(session: &'a Session, outline: &'a Outline, number: u32) -> Result<Self> {
        let absent =
            || Error::NoSuchTurn { session: session.id.clone(), number, turns: session.turn_count };
        Ok(Self { session, outline, turn: outline.turn(number).ok_or_else(absent)? })
    }
}

impl Recorder {
    /// Finds the session of the index that has this id, or else alone starts with it.
    pub fn indexed_session(&self, index: &Index, name: &str) -> Result<Session> {
        let mut found = index.find_sessions(name)?;
        found.dedup_by(|one, other| one.id == other.id);
        if found.len() > 1 {
            let candidates = found.iter().take(5).map(|it| format!("session {}", it.id)).collect();
            return Err(Error::AmbiguousRef { name: name.into(), candidates });
        }
        found.pop().ok_or_else(|| match self.has_forgotten(name) {
            true => Error::Forgotten { name: name.into() },
            false => Error::UnknownSession { name: name.into() },
        })
    }

    /// Hands over a turn's messages in order, until `each` has had enough. All are redacted.
    ///
    /// Of a turn that was shared without its transcript, there is only the start of the prompt.
    pub fn read_session_turn(
        &self,
        at: SessionTurn,
        each: &mut dyn FnMut(Message) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (SessionTurn { session, outline, .. }, redactor) = (at, self.redactor()?);
        // It must fit its transcript, which today's rules may mask more of.
        let mut turn = at.turn.clone();
        turn.prompt =
            turn.prompt.map(|it| redactor.text(&it).map(|it| it.into_inner())).transpose()?;
        let turn = &turn;
        if let Some(place) = &turn.place {
            // A prompt that was typed ahead is known only from the earlier line that queued it.
            let mut earlier = outline.turns.iter().rev().filter(|it| it.place == turn.place);
            let before = earlier.find(|it| it.line < turn.line).map(|it| it.line);
            let mut starts = vec![turn.line, before.unwrap_or(1), 1];
            starts.dedup();
            for line in starts {
                let read = |bytes: &mut dyn Read| match backtrail_agents::by_name(&session.agent) {
                    Some(agent) => read_from(agent, bytes, line, turn, each),
                    None => read_text(bytes, each).map(|()| true),
                };
                if self.open_with(&redactor, session, place, line, read)? {
                    return Ok(());
                }
            }
        }
        let Some(prompt) = &turn.prompt else { return Ok(()) };
        let mut message = Message::new(MessageKind::Prompt, prompt, turn.line);
        message.timestamp = turn.timestamp;
        each(message).map(drop)
    }

    /// Has `read` read one of a session's transcripts from a line on, redacted by today's rules.
    pub fn open_at<T>(
        &self,
        session: &Session,
        place: &Place,
        line: u64,
        read: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        self.open_with(&self.redactor()?, session, place, line, read)
    }

    pub(super) fn open_with<T>(
        &self,
        redactor: &Redactor,
        session: &Session,
        place: &Place,
        line: u64,
        read: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let (before, agent) = (line.saturating_sub(1), backtrail_agents::by_name(&session.agent));
        let stream =
            redactor.stream(agent.map_or(Format::Text, |it| Format::JsonLines(it.places())));
        match place {
            Place::Corpus { file: id } => {
                let records = self.lane()?.generations(&session.agent, &session.id)?.items;
                let mut files = (records.iter().rev())
                    .flat_map(|record| [record.body()].into_iter().chain(record.other_copies()));
                let gone = || Error::UnknownSession { name: session.id.clone() };
                let file = files.find(|file| file.id() == id).ok_or_else(gone)?;
                let bytes = file.read(file.position_of_line(before)?.offset..file.length())?;
                read(&mut Redacting::new(bytes, stream))
            }
            Place::Checkpoint { id, slot } => {
                let missing = || Error::CheckpointMissing { id: id.clone() };
                let checkpoint = self.checkpoints().read(id)?.ok_or_else(missing)?;
                let conversation = Conversation::Slot(&checkpoint, checkpoint.slot(*slot)?);
                let mut bytes = BufReader::with_capacity(64 << 10, conversation.bytes()?);
                for _ in 0..before {
                    bytes.skip_until(b'\n').map_err(Error::Transcript)?;
                }
                read(&mut Redacting::new(bytes, stream))
            }
        }
    }
}

/// Reads from `line` on, and says whether the turn was there.
fn read_from(
    agent: &dyn Agent,
    bytes: &mut dyn Read,
    line: u64,
    turn: &Turn,
    each: &mut dyn FnMut(Message) -> Result<ControlFlow<()>>,
) -> Result<bool> {
    let mut has_begun = turn.prompt.is_none();
    scan(agent, bytes, line, &mut |message| {
        let is_past = message.kind == MessageKind::Reply && message.line > turn.line;
        if has_begun && !message.is_prompt() || !has_begun && turn.begins_with(&message) {
            has_begun = true;
            each(message)
        } else if has_begun || is_past {
            Ok(ControlFlow::Break(()))
        } else {
            Ok(ControlFlow::Continue(()))
        }
    })?;
    Ok(has_begun)
}

/// Reads a text that is no known agent's as replies of some length.
fn read_text(
    bytes: &mut dyn Read,
    each: &mut dyn FnMut(Message) -> Result<ControlFlow<()>>,
) -> Result<()> {
    const LENGTH: u64 = 64 << 10;
    let mut bytes = BufReader::new(bytes);
    loop {
        let mut text = Vec::new();
        (&mut bytes).take(LENGTH).read_to_end(&mut text).map_err(Error::Transcript)?;
        bytes.read_until(b'\n', &mut text).map_err(Error::Transcript)?;
        let reply = Message::new(MessageKind::Reply, String::from_utf8_lossy(&text), 1);
        if text.is_empty() || each(reply)?.is_break() {
            return Ok(());
        }
    }
}
