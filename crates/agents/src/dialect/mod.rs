//! Reads the transcripts of every agent but Claude Code and journals, which are graphs.
//!
//! A [`Dialect`] translates each record into an [`Entry`] of neutral facts. Everything that
//! [`Transcripts`] offers is worked out from those, so an agent's module only knows its format.

mod digest;
mod entry;
mod hear;
mod history;
mod identify;
mod messages;
mod pack;
pub(crate) mod plant;
mod scan;
mod tail;
pub(crate) mod values;
mod withhold;

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use backtrail_redact::Places;
use backtrail_transcript::{Findings, Message, Reopen, ToolCall};
use jiff::Timestamp;
use serde_json::Value;

pub(crate) use self::entry::{Entry, Fact, Link, Opening, Reply, Undo};
pub(crate) use self::identify::{first_record, opening_of};
pub(crate) use self::scan::{INHERITED, PROSE, USAGE, records};
use crate::tools::Toolbox;
use crate::{Digest, Effect, Extent, Identity, LastResponse, ReplyMark, Transcripts, Withholding};

/// One agent's format.
pub(crate) trait Dialect: Sync {
    /// Keys that, taken together, only a whole record has.
    fn envelope(&self) -> &'static [&'static str];

    /// Whether only this agent writes such a record.
    fn owns(&self, record: &Value) -> bool;

    /// Whether a file that begins like this is one indented document of the agent's.
    fn owns_document(&self, _start: &str) -> bool {
        false
    }

    /// Turns all the records of a file into such a document.
    fn replay(&self) -> Option<fn(Vec<Value>) -> Value> {
        None
    }

    /// Whether a line is plain text and no record. It then reads as the string under [`PROSE`].
    fn is_prose(&self, _line: &str) -> bool {
        false
    }

    /// Starts a reading, which may begin at any line.
    fn translator(&self) -> Box<dyn Translator>;

    fn tools(&self) -> &'static Toolbox;

    /// The places in its records that redaction must treat specially.
    fn spared(&self) -> &'static Places;

    /// Adds what a transcript's place says about it.
    fn locate(&self, _path: &Path, _identity: &mut Identity) {}

    /// Whether a record that looks new is a copy of an old one. `state` is kept from line to line.
    fn is_disguised_copy(&self, _record: &Value, _state: &mut bool) -> bool {
        false
    }
}

/// Turns records into entries. One that it does not know gives an entry with no facts.
pub(crate) trait Translator {
    /// Completes `entry`, which has the record's place, and adds it and any others to `out`.
    fn read(&mut self, record: &Value, entry: Entry, out: &mut Vec<Entry>);

    /// Adds the entries that it has held back.
    fn finish(&mut self, _out: &mut Vec<Entry>) {}
}

/// A translator that needs no more than the record at hand.
impl Translator for fn(&Value, &mut Entry) {
    fn read(&mut self, record: &Value, mut entry: Entry, out: &mut Vec<Entry>) {
        self(record, &mut entry);
        out.push(entry);
    }
}

impl<T: Dialect> Transcripts for T {
    fn recognizes(&self, start: &[u8]) -> bool {
        scan::recognizes(self, start)
    }

    fn identify(&self, path: &Path, file: &File, start: u64) -> io::Result<Identity> {
        identify::identify(self, path, file, start)
    }

    fn messages(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        each: &mut dyn FnMut(Message) -> io::Result<()>,
    ) -> io::Result<Findings> {
        messages::read(self, part, first_line, each)
    }

    fn inline_subagent(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        call: &str,
        each: &mut dyn FnMut(Message) -> io::Result<()>,
    ) -> io::Result<()> {
        messages::read_aside(self, part, first_line, call, each)
    }

    fn conversation(
        &self,
        transcript: &dyn Reopen,
        extent: Extent,
        each: &mut dyn FnMut(Message, bool) -> io::Result<()>,
    ) -> io::Result<Findings> {
        messages::conversation(self, transcript, extent, each)
    }

    fn hear(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        each: &mut dyn FnMut(crate::Heard) -> io::Result<()>,
    ) -> io::Result<Digest> {
        hear::read(self, part, first_line, each)
    }

    fn effect<'a>(&self, call: &'a ToolCall) -> Effect<'a> {
        self.tools().effect(call)
    }

    fn digest(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        previous: Option<&LastResponse>,
    ) -> io::Result<Digest> {
        digest::read(self, part, first_line, previous)
    }

    fn find_reply(&self, file: &File, start: u64, reply: &ReplyMark) -> io::Result<Option<u64>> {
        tail::find_reply(self, file, start, reply)
    }

    fn last_activity(&self, transcript: &File, before: u64) -> io::Result<Option<Timestamp>> {
        tail::last_activity(self, transcript, before)
    }

    fn pack(&self, transcript: &mut dyn Read, lines: u64) -> io::Result<Option<(Value, u64)>> {
        pack::read(self, transcript, lines)
    }

    fn places(&self) -> &'static Places {
        self.spared()
    }

    fn withhold(
        &self,
        line: &[u8],
        pauses: &[Range<Timestamp>],
        state: Withholding,
    ) -> Option<Vec<u8>> {
        withhold::withhold(self, line, pauses, state)
    }
}
