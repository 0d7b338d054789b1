//! One way to read a transcript, wherever it is kept.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use backtrail_agents::{Agent, SNIFF_LENGTH};
use backtrail_checkpoint::{Checkpoint, Session, Usage};
use backtrail_corpus::Record;
use backtrail_fs::Context as _;
use backtrail_transcript::{Findings, Message, MessageKind};

use crate::{Error, Result};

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
    /// Opens the stored bytes. A slot with no transcript has none.
    pub fn bytes(&self) -> Result<Box<dyn Read>> {
        Ok(match self {
            Self::Slot(checkpoint, session) => match checkpoint.transcript(session.slot)? {
                Some(stream) => Box::new(stream),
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
            Self::File(_) => None,
        };
        if let Some(agent) = named {
            return Ok(agent);
        }
        let mut start = Vec::new();
        self.bytes()?.take(SNIFF_LENGTH).read_to_end(&mut start).map_err(Error::Transcript)?;
        backtrail_agents::by_content(&start).ok_or(Error::UnknownFormat)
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
        let agent = self.agent()?;
        let outline = self.outline(agent, selection)?;
        let mut hidden = 0;
        let findings = agent.messages(&mut self.bytes()?, 1, &mut |message| {
            if !outline.is_wanted(message.line)
                || (message.kind == MessageKind::Context && !selection.all)
            {
                return Ok(());
            }
            if outline.is_live(message.line) {
                return each(message);
            }
            hidden += 1;
            Ok(())
        })?;
        Ok(Reading { findings, hidden })
    }

    /// Whether the message on a line is left out unless [`Selection::all`] is set.
    pub(crate) fn hides(&self, line: u64) -> Result<bool> {
        Ok(!self.outline(self.agent()?, Selection::default())?.is_live(line))
    }

    /// Finds out what the selection leaves out, in a pass of its own if need be.
    fn outline(&self, agent: &dyn Agent, selection: Selection) -> Result<Outline> {
        let mut outline = Outline::default();
        if let (Self::Slot(_, Session { record, .. }), true) = (self, selection.part) {
            outline.wanted.clone_from(&record.story);
            if outline.wanted.is_empty() {
                outline.wanted.push(record.transcript_start()..u64::MAX);
            }
        }
        if selection.all {
            return Ok(outline);
        }
        let mut note = |message: Message| {
            outline.dead.extend(message.abandons_from.map(|from| from..message.line));
            // A checkpoint's part is what made its commit, compacted or not.
            if message.kind == MessageKind::Compaction && !selection.part {
                outline.dead.push(0..message.line);
            }
            Ok(())
        };
        agent.messages(&mut self.bytes()?, 1, &mut note).map_err(Error::Transcript)?;
        Ok(outline)
    }
}

#[derive(Default)]
struct Outline {
    /// The lines to read, counted from 0. With none, all.
    wanted: Vec<Range<u64>>,
    /// The lines of messages that the agent would no longer send to the model.
    dead: Vec<Range<u64>>,
}

impl Outline {
    fn is_wanted(&self, line: u64) -> bool {
        self.wanted.is_empty() || self.wanted.iter().any(|range| range.contains(&(line - 1)))
    }

    fn is_live(&self, line: u64) -> bool {
        !self.dead.iter().any(|range| range.contains(&line))
    }
}
