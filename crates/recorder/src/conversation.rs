//! One way to read a transcript, wherever it is kept.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use backtrail_agents::{Agent, Extent, SNIFF_LENGTH};
use backtrail_checkpoint::{Checkpoint, Session, Usage};
use backtrail_corpus::Record;
use backtrail_fs::Context as _;
use backtrail_transcript::{Findings, Message, MessageKind};

use crate::{Error, Misfit, Result};

/// A transcript that can be read any number of times, always as a stream.
#[derive(Clone, Copy, Debug)]
pub enum Conversation<'a> {
    /// One slot of a checkpoint.
    Slot(&'a Checkpoint, &'a Session),
    /// A session in the corpus.
    Record(&'a Record),
    /// A file of the agent's own, which is not redacted.
    File(&'a Path),
}

/// Which messages to read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection {
    /// Only the turns that a checkpoint is about.
    pub part: bool,
    /// Also what was compacted away or abandoned by a rewind, and text added for the model.
    pub all: bool,
}

/// What a reading found besides the messages.
#[derive(Debug, Default)]
pub struct Reading {
    /// The damage in the transcript.
    pub findings: Findings,
    /// How many messages were left out as compacted or abandoned.
    pub hidden: usize,
}

impl Conversation<'_> {
    /// Opens the bytes exactly as they are stored.
    pub fn stored_bytes(&self) -> Result<Box<dyn Read>> {
        let Self::Slot(checkpoint, Session { slot, record, .. }) = self else {
            return self.bytes();
        };
        let absent = || Error::NoTranscript {
            checkpoint: checkpoint.id().clone(),
            session: record.session_id.to_string(),
            is_withheld: record.transcript_withheld,
        };
        Ok(Box::new(checkpoint.transcript(*slot)?.ok_or_else(absent)?))
    }

    /// Fails unless there is a transcript, and it opens.
    pub fn require_transcript(&self) -> Result<()> {
        self.stored_bytes().map(drop)
    }

    /// Opens the transcript as its agent would have it. A slot with none has no bytes.
    pub fn bytes(&self) -> Result<Box<dyn Read>> {
        Ok(match self {
            Self::Slot(checkpoint, session) => match checkpoint.conversation(session.slot)? {
                Some((stream, _)) => Box::new(stream),
                None => Box::new(io::empty()),
            },
            Self::Record(record) => Box::new(record.body().read_all()?),
            Self::File(path) => Box::new(std::fs::File::open(path).context("open", path)?),
        })
    }

    /// The agent that wrote it, by its record or else by its content.
    pub fn agent(&self) -> Result<&'static dyn Agent> {
        let named = match self {
            Self::Slot(_, session) => {
                session.record.agent.as_deref().and_then(backtrail_agents::by_display_name)
            }
            Self::Record(record) => backtrail_agents::by_name(record.agent()),
            Self::File(path) => backtrail_agents::by_place(path),
        };
        // Entire's early versions have labelled some of Claude Code's sessions as Gemini's.
        let is_doubtful = matches!(self, Self::Slot(_, session) if session.record.is_foreign());
        if let Some(agent) = named.filter(|_| !is_doubtful) {
            return Ok(agent);
        }
        let (mut start, mut bytes) = match (self.stored_bytes(), named) {
            (Err(_), Some(agent)) => return Ok(agent),
            (bytes, _) => (Vec::new(), bytes?.take(SNIFF_LENGTH)),
        };
        bytes.read_to_end(&mut start).map_err(Error::Transcript)?;
        let confirmed = named.filter(|agent| agent.recognizes(&start));
        let agent = confirmed.or_else(|| backtrail_agents::by_content(&start)).or(named);
        agent.ok_or_else(|| Error::Misfit(Misfit::of(&start)))
    }

    /// The session's id, and the tokens of the selection.
    pub fn identity(&self, selection: Selection) -> Result<(Option<String>, Usage)> {
        let digest =
            || self.agent()?.digest(&mut self.bytes()?, 1, None).map_err(Error::Transcript);
        Ok(match self {
            Self::Slot(_, Session { record, .. }) => {
                let part = record.token_usage.clone().filter(|_| selection.part);
                (
                    Some(record.session_id.to_string()),
                    part.map_or_else(|| digest().map(|d| d.usage), Ok)?,
                )
            }
            Self::Record(record) => {
                (Some(record.session_id().into()), record.summary().token_usage.clone())
            }
            Self::File(_) => digest().map(|digest| (digest.session_id, digest.usage))?,
        })
    }

    /// Hands over the selected messages in order. An error from `each` ends the reading.
    pub fn read<E: From<Error> + From<io::Error>>(
        &self,
        selection: Selection,
        each: &mut dyn FnMut(Message) -> io::Result<()>,
    ) -> Result<Reading, E> {
        let (agent, wanted, mut hidden) = (self.agent()?, self.wanted(selection)?, 0);
        let mut sift = |message: Message, is_within: bool| {
            let is_wanted = wanted.iter().any(|range| range.contains(&(message.line - 1)))
                && (selection.all || message.kind != MessageKind::Context);
            hidden += usize::from(is_wanted && !is_within);
            if is_wanted && is_within { each(message) } else { Ok(()) }
        };
        let findings = match (selection.all, selection.part) {
            (true, _) => agent.messages(&mut self.bytes()?, 1, &mut |message| sift(message, true)),
            // A checkpoint's part is what made its commit, compacted or not.
            (false, true) => agent.conversation(&self.opener(), Extent::Kept, &mut sift),
            (false, false) => agent.conversation(&self.opener(), Extent::Remembered, &mut sift),
        }?;
        Ok(Reading { findings, hidden })
    }

    /// Whether the message on a line is left out unless [`Selection::all`] is set.
    pub(crate) fn hides(&self, line: u64) -> Result<bool> {
        let mut is_hidden = false;
        let mut note = |message: Message, is_within: bool| {
            is_hidden |= message.line == line && !is_within;
            Ok(())
        };
        let read = self.agent()?.conversation(&self.opener(), Extent::Remembered, &mut note);
        read.map_err(Error::Transcript).map(|_| is_hidden)
    }

    /// Opens it for a reader that knows only I/O errors.
    pub(crate) fn opener(&self) -> impl Fn() -> io::Result<Box<dyn Read>> {
        move || self.bytes().map_err(io::Error::other)
    }

    /// The lines to read, counted from 0.
    fn wanted(&self, selection: Selection) -> Result<Vec<Range<u64>>> {
        let start = match (self, selection.part) {
            (Self::Slot(_, session), true) if !session.record.story.is_empty() => {
                return Ok(session.record.story.clone());
            }
            (Self::Slot(checkpoint, session), true) => {
                checkpoint.conversation(session.slot)?.map_or(0, |(_, start)| start)
            }
            _ => 0,
        };
        Ok(std::iter::once(start..u64::MAX).collect())
    }
}
