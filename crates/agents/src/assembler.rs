//! Puts responses together from their records, each with the results of its calls.

use std::io;

use backtrail_transcript::{Message, MessageKind, ToolCall};
use jiff::Timestamp;

/// Past either of these, a response is handed over without waiting for more of its results.
const MAX_HELD_BYTES: usize = 16 << 20;
const MAX_HELD_PARTS: usize = 1024;

const WITHHELD: &str = "Recording was paused here.";

/// Where a record is, and when it was made.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub(crate) line: u64,
    pub(crate) time: Option<Timestamp>,
}

impl Stamp {
    pub(crate) fn message(self, kind: MessageKind, text: impl Into<String>) -> Message {
        let mut message = Message::new(kind, text, self.line);
        message.timestamp = self.time;
        message
    }
}

/// Hands over messages, and whether each lies within the conversation.
pub(crate) struct Assembler<'a> {
    each: &'a mut dyn FnMut(Message, bool) -> io::Result<()>,
    /// Whether the record at hand is within the conversation.
    is_within: bool,
    held: Held,
    /// The same, for the records on the other side.
    held_apart: Held,
    in_withheld_run: bool,
    /// How many messages were not within the conversation.
    left_out: usize,
}

/// The latest response, which later records add to, followed by the messages after it.
#[derive(Default)]
struct Held {
    response_id: Option<String>,
    messages: Vec<Message>,
    bytes: usize,
    parts: usize,
}

impl<'a> Assembler<'a> {
    pub(crate) fn new(each: &'a mut dyn FnMut(Message, bool) -> io::Result<()>) -> Self {
        let (held, held_apart) = Default::default();
        Self { each, is_within: true, held, held_apart, in_withheld_run: false, left_out: 0 }
    }

    /// Says on which side the next records lie.
    pub(crate) fn turn_to(&mut self, is_within: bool) {
        if std::mem::replace(&mut self.is_within, is_within) != is_within {
            std::mem::swap(&mut self.held, &mut self.held_apart);
        }
    }

    /// Returns the response with this id, which begins here unless it is the latest.
    pub(crate) fn open(
        &mut self,
        id: Option<&str>,
        model: Option<&str>,
        at: Stamp,
    ) -> io::Result<&mut Message> {
        self.in_withheld_run = false;
        if id.is_none() || id != self.held.response_id.as_deref() {
            self.flush()?;
            let mut reply = at.message(MessageKind::Reply, "");
            reply.model = model.map(str::to_owned);
            self.held.response_id = id.map(str::to_owned);
            self.held.messages.push(reply);
        }
        Ok(&mut self.held.messages[0])
    }

    /// Adds a paragraph of text and one of reasoning to the open response.
    pub(crate) fn add_text(&mut self, text: &str, reasoning: &str) {
        let reply = &mut self.held.messages[0];
        self.held.bytes += append(&mut reply.text, text) + append(&mut reply.reasoning, reasoning);
    }

    /// Adds a call that takes about `size` bytes to the open response.
    pub(crate) fn add_call(&mut self, call: ToolCall, size: usize) {
        (self.held.bytes, self.held.parts) = (self.held.bytes + size, self.held.parts + 1);
        self.held.messages[0].tool_calls.push(call);
    }

    /// Whether the open response has calls with this id, and a result for each.
    pub(crate) fn has_only_answered(&self, call_id: &str) -> bool {
        let calls = self.held.messages.first().into_iter().flat_map(|reply| &reply.tool_calls);
        calls.rev().find(|call| call.id == call_id).is_some_and(|last| last.result.is_some())
    }

    pub(crate) fn add_result(
        &mut self,
        call_id: &str,
        text: String,
        is_error: bool,
        at: Stamp,
    ) -> io::Result<()> {
        let mut calls = self.held.messages.iter_mut().take(1).flat_map(|m| &mut m.tool_calls);
        let Some(call) = calls.find(|call| call.id == call_id && call.result.is_none()) else {
            return self.push(at.message(MessageKind::StrayResult, text));
        };
        self.held.bytes += text.len();
        (call.result, call.is_error, call.finished_at) = (Some(text), is_error, at.time);
        Ok(())
    }

    /// Notes a record from a pause. A run of them makes one message.
    pub(crate) fn add_gap(&mut self, at: Stamp) -> io::Result<()> {
        if !self.in_withheld_run {
            self.push(at.message(MessageKind::Withheld, WITHHELD))?;
        }
        self.in_withheld_run = true;
        Ok(())
    }

    pub(crate) fn push(&mut self, message: Message) -> io::Result<()> {
        self.in_withheld_run = false;
        if self.held.messages.is_empty() {
            return self.hand_over(message);
        }
        self.held.bytes += message.text.len();
        self.held.parts += 1;
        self.held.messages.push(message);
        Ok(())
    }

    /// Ends a record, and hands over what is held if that has become too much.
    pub(crate) fn end_record(&mut self) -> io::Result<()> {
        let is_full = self.held.bytes > MAX_HELD_BYTES || self.held.parts > MAX_HELD_PARTS;
        if is_full { self.flush() } else { Ok(()) }
    }

    /// Hands over what is still held, and says how many messages were left out in all.
    pub(crate) fn finish(mut self) -> io::Result<usize> {
        for is_within in [false, true] {
            self.turn_to(is_within);
            self.flush()?;
        }
        Ok(self.left_out)
    }

    fn flush(&mut self) -> io::Result<()> {
        std::mem::take(&mut self.held).messages.into_iter().try_for_each(|one| self.hand_over(one))
    }

    fn hand_over(&mut self, message: Message) -> io::Result<()> {
        self.left_out += usize::from(!self.is_within);
        (self.each)(message, self.is_within)
    }
}

/// Adds a paragraph, and returns its length.
fn append(text: &mut String, paragraph: &str) -> usize {
    let paragraph = paragraph.trim_start_matches('\n').trim_end();
    if !text.is_empty() && !paragraph.is_empty() {
        text.push_str("\n\n");
    }
    text.push_str(paragraph);
    paragraph.len()
}
