use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use backtrail_redact::Places;
use backtrail_transcript::{Findings, Message, Reopen, ToolCall};
use jiff::Timestamp;
use serde_json::Value;

use crate::{Digest, Effect, Heard, Identity, LastResponse, ReplyMark};

/// How much of a transcript counts as its conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// What the agent would send to the model if it resumed the session.
    Remembered,
    /// All that was not taken back by a rewind or replaced by a retry.
    Kept,
}

/// What [`Transcripts::withhold`] has learned from the lines before.
#[derive(Debug)]
pub struct Withholding<'a> {
    /// Whether the file has a record from a pause. It is kept for as long as the file is.
    pub tainted: &'a mut bool,
    /// What the dialect needs in order to tell copies of old messages. It lasts for one reading.
    pub in_copy: &'a mut bool,
}

/// How one agent's transcripts read.
///
/// Lines are numbered from 1. Transcripts are streamed and need no buffering by
/// the caller, and damage in them is reported as findings, never as an error.
pub trait Transcripts {
    /// Whether this agent wrote the transcript that begins with these bytes.
    fn recognizes(&self, start: &[u8]) -> bool;

    /// Says whose transcript is in `file`, from offset `start` on, by reading its two ends.
    ///
    /// `path` is where the file is. The file's position moves.
    fn identify(&self, path: &Path, file: &File, start: u64) -> io::Result<Identity>;

    /// Hands over the messages of a part that starts at line `first_line`, in file order.
    ///
    /// An error from `each` ends the reading and is returned.
    fn messages(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        each: &mut dyn FnMut(Message) -> io::Result<()>,
    ) -> io::Result<Findings>;

    /// Hands over the messages of the subagent that a `call` started, if the part holds them too.
    fn inline_subagent(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        call: &str,
        each: &mut dyn FnMut(Message) -> io::Result<()>,
    ) -> io::Result<()>;

    /// Hands over every message of a whole transcript, and whether it lies within `extent`.
    ///
    /// Those that do come in the conversation's order. An error from `each` ends the reading.
    fn conversation(
        &self,
        transcript: &dyn Reopen,
        extent: Extent,
        each: &mut dyn FnMut(Message, bool) -> io::Result<()>,
    ) -> io::Result<Findings>;

    /// Does the work of [`messages`](Self::messages) and [`digest`](Self::digest) in one pass, and
    /// also hands over what each response cost.
    fn hear(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        each: &mut dyn FnMut(Heard) -> io::Result<()>,
    ) -> io::Result<Digest>;

    /// Whether a text that another tool has listed as a prompt can be the user's own.
    fn is_users(&self, _listed: &str) -> bool {
        true
    }

    /// Says what one of its tool calls can have done to files. A subagent's own calls are apart.
    fn effect<'a>(&self, call: &'a ToolCall) -> Effect<'a>;

    /// Sums up a part that starts at line `first_line`.
    ///
    /// `previous` is the [`Digest::last_response`] of the part before, so that a
    /// response which lies in both is counted once.
    fn digest(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        previous: Option<&LastResponse>,
    ) -> io::Result<Digest>;

    /// Looks for the `reply` that ended the turn which began at offset `turn_start`.
    ///
    /// Returns the offset just after its record, once that is whole. Only that turn
    /// is read. The file's position moves.
    fn find_reply(
        &self,
        transcript: &File,
        turn_start: u64,
        reply: &ReplyMark,
    ) -> io::Result<Option<u64>>;

    /// When the agent last showed that it was working, in the records before offset `before`.
    ///
    /// This dates the end of a turn that had no event. The file's position moves.
    fn last_activity(&self, transcript: &File, before: u64) -> io::Result<Option<Timestamp>>;

    /// Replays a transcript into one JSON document with `messages`, if the agent has such a form,
    /// and counts the messages at its start that the first `lines` lines have.
    fn pack(&self, _transcript: &mut dyn Read, _lines: u64) -> io::Result<Option<(Value, u64)>> {
        Ok(None)
    }

    /// The places in its records that redaction must treat specially.
    fn places(&self) -> &'static Places;

    /// Returns a placeholder for a line, without its LF, that must not be stored.
    ///
    /// That is a record made during one of the `pauses`, which taints the rest of the file, or,
    /// after that, one that may restate what came before. An open pause ends at [`Timestamp::MAX`].
    fn withhold(
        &self,
        line: &[u8],
        pauses: &[Range<Timestamp>],
        state: Withholding,
    ) -> Option<Vec<u8>>;
}
