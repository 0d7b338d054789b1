//! From entries to neutral messages.

use std::io::{self, Read};

use backtrail_transcript::{Findings, Message, Reopen};

use super::entry::Gap;
use super::history::{Fate, History, View};
use super::{Dialect, Entry, Fact, Reply, scan};
use crate::Extent;
use crate::assembler::{Assembler, Stamp};

/// What a call is taken to cost in memory. Its line has been held whole anyway.
const CALL_SIZE: usize = 16 << 10;

pub(super) fn read(
    dialect: &dyn Dialect,
    part: &mut dyn Read,
    first_line: u64,
    each: &mut dyn FnMut(Message) -> io::Result<()>,
) -> io::Result<Findings> {
    let mut each = |message, _| each(message);
    let mut reader = Reader::new(&mut each);
    let read = |entry: Entry| if entry.is_copy { Ok(()) } else { reader.read(entry) };
    let findings = scan::entries(dialect, part, first_line, read)?;
    reader.finish().map(|()| findings)
}

/// Reads the entries of the subagent that a call started as a conversation of their own.
pub(super) fn read_aside(
    dialect: &dyn Dialect,
    part: &mut dyn Read,
    first_line: u64,
    call: &str,
    each: &mut dyn FnMut(Message) -> io::Result<()>,
) -> io::Result<()> {
    let mut each = |message, _| each(message);
    let (mut reader, mut started) = (Reader::new(&mut each), None);
    scan::entries(dialect, part, first_line, |entry| {
        for fact in &entry.facts {
            if let Fact::Subagent { call_id, agent_id } = fact
                && call_id == call
            {
                started = Some(agent_id.clone());
            }
        }
        let is_its = entry.is_aside && started.is_some() && entry.agent_id == started;
        if is_its { reader.read(Entry { is_aside: false, ..entry }) } else { Ok(()) }
    })?;
    reader.finish()
}

pub(super) fn conversation(
    dialect: &dyn Dialect,
    source: &dyn Reopen,
    extent: Extent,
    each: &mut dyn FnMut(Message, bool) -> io::Result<()>,
) -> io::Result<Findings> {
    let history = History::read(dialect, &mut source.reopen()?, View::Mended)?;
    let mut reader = Reader::new(each);
    let mut fates = history.fates.iter();
    scan::entries_while(dialect, &mut source.reopen()?, 1, |entry| {
        // What the agent has written since the first reading is left for the next.
        let Some(&fate) = fates.next() else { return Ok(false) };
        let is_within = match extent {
            Extent::Remembered => fate == Fate::Live,
            Extent::Kept => fate != Fate::Abandoned && !entry.is_copy,
        };
        if is_within || !entry.is_copy {
            reader.assembler.turn_to(is_within);
            reader.read(entry)?;
        }
        Ok(true)
    })?;
    reader.finish().map(|()| history.findings)
}

pub(super) struct Reader<'a> {
    assembler: Assembler<'a>,
    model: Option<String>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(each: &'a mut dyn FnMut(Message, bool) -> io::Result<()>) -> Self {
        Self { assembler: Assembler::new(each), model: None }
    }

    pub(super) fn finish(self) -> io::Result<()> {
        self.assembler.finish().map(drop)
    }

    pub(super) fn read(&mut self, entry: Entry) -> io::Result<()> {
        let at = Stamp { line: entry.line, time: entry.time };
        for fact in entry.facts.into_iter().filter(|_| !entry.is_aside) {
            match fact {
                Fact::Model(model) => self.model = Some(model),
                Fact::Say(kind, text) => self.assembler.push(at.message(kind, text))?,
                Fact::Reply(reply) => self.add_reply(reply, at)?,
                // Some agents write a result twice.
                Fact::Result { call_id, .. } if self.assembler.has_only_answered(&call_id) => {}
                Fact::Result { call_id, text, is_error } => {
                    self.assembler.add_result(&call_id, text, is_error, at)?;
                }
                Fact::Gap(Gap::Paused) => self.assembler.add_gap(at)?,
                _ => {}
            }
        }
        self.assembler.end_record()
    }

    fn add_reply(&mut self, reply: Reply, at: Stamp) -> io::Result<()> {
        let message = self.assembler.open(reply.id.as_deref(), self.model.as_deref(), at)?;
        if reply.is_whole {
            (message.text, message.reasoning, message.tool_calls) = Default::default();
        }
        self.assembler.add_text(&reply.text, &reply.reasoning);
        reply.calls.into_iter().for_each(|call| self.assembler.add_call(call, CALL_SIZE));
        Ok(())
    }
}
