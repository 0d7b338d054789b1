//! Translates records into neutral messages.

use std::io::{self, Read};

use backtrail_transcript::recovery::{Place, Visit, replay};
use backtrail_transcript::{Findings, Message, MessageKind, Reopen};

use super::lineage::{self, Lineage};
use super::record::{self, ApiMessage, Block, Record, Texts as _, text_of};
use super::speech::Speech;
use super::{tools, withhold};
use crate::Extent;

/// Past either of these, a response is handed over without waiting for more of its results.
const MAX_HELD_BYTES: usize = 16 << 20;
const MAX_HELD_PARTS: usize = 1024;

const WITHHELD: &str = "Recording was paused here.";

pub(super) fn read(
    part: &mut dyn Read,
    first_line: u64,
    each: &mut dyn FnMut(Message) -> io::Result<()>,
) -> io::Result<Findings> {
    let mut each = |message, _| each(message);
    let mut reader = Reader::new(&mut each);
    let findings = record::for_each(part, first_line, |record, line| reader.read(record, line))?;
    reader.finish()?;
    Ok(findings)
}

pub(super) fn conversation(
    source: &dyn Reopen,
    extent: Extent,
    each: &mut dyn FnMut(Message, bool) -> io::Result<()>,
) -> io::Result<Findings> {
    let mut reader = Reader::new(each);
    if extent == Extent::Kept {
        let lineage = Lineage::read(source)?;
        let abandoned = lineage.abandoned();
        let is_within = |place: Place| !abandoned.contains(&place);
        replay(source, lineage.entries.length, &[], &mut |at| {
            reader.visit(at, is_within(at.place))
        })?;
        reader.finish()?;
        return Ok(lineage.entries.findings);
    }
    let outline = lineage::loader().outline(source)?;
    outline.replay(source, &mut |at| reader.visit(at, at.position.is_some()))?;
    // The walk cannot tell whether what it never reached was meant to be left out.
    if reader.finish()? == 0 {
        return Ok(outline.findings().clone());
    }
    let first = outline.places().iter().map(|place| place.line).min().unwrap_or(0);
    Ok(Lineage::since(source, first)?.findings(&lineage::loaded(&outline)))
}

struct Reader<'a> {
    each: &'a mut dyn FnMut(Message, bool) -> io::Result<()>,
    speech: Speech,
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

impl<'a> Reader<'a> {
    fn new(each: &'a mut dyn FnMut(Message, bool) -> io::Result<()>) -> Self {
        let (speech, held, held_apart) = Default::default();
        Self {
            each,
            speech,
            is_within: true,
            held,
            held_apart,
            in_withheld_run: false,
            left_out: 0,
        }
    }

    fn visit(&mut self, visit: Visit, is_within: bool) -> io::Result<()> {
        let Ok(record) = serde_json::from_str::<Record>(visit.json) else { return Ok(()) };
        // A record outside the graph, such as the queue's, goes with the one before it.
        let is_linked = record.uuid.is_present() && record.kind.word() != "progress";
        if is_linked && !record.is_inline_subagent() {
            self.turn_to(is_within);
        }
        self.read(&record, visit.place.line)
    }

    fn turn_to(&mut self, is_within: bool) {
        if std::mem::replace(&mut self.is_within, is_within) != is_within {
            std::mem::swap(&mut self.held, &mut self.held_apart);
        }
    }

    /// Hands over what is still held, and says how many messages were left out in all.
    fn finish(mut self) -> io::Result<usize> {
        for said in self.speech.finish() {
            self.push(said.message)?;
        }
        for is_within in [false, true] {
            self.turn_to(is_within);
            self.flush()?;
        }
        Ok(self.left_out)
    }

    fn read(&mut self, record: &Record, line: u64) -> io::Result<()> {
        if record.is_inline_subagent() {
            return Ok(());
        }
        if let Some(message) = record.message_of("user") {
            for block in message.blocks("tool_result") {
                self.attach_result(block, record, line)?;
            }
        }
        for said in self.speech.read(record, line) {
            self.push(said.message)?;
        }
        if let Some(message) = record.message_of("assistant") {
            self.add_to_response(message, record, line)?;
        }
        if withhold::stands_for_paused(record) && !self.in_withheld_run {
            self.push(dated(MessageKind::Withheld, WITHHELD, record, line))?;
            self.in_withheld_run = true;
        }
        if self.held.bytes > MAX_HELD_BYTES || self.held.parts > MAX_HELD_PARTS {
            self.flush()?;
        }
        Ok(())
    }

    fn add_to_response(&mut self, row: &ApiMessage, record: &Record, line: u64) -> io::Result<()> {
        let text = row.content.texts().join("\n");
        if record.is_api_error_message.is_true() {
            return self.push(dated(MessageKind::Error, text, record, line));
        } else if row.is_synthetic() {
            return Ok(());
        }
        self.in_withheld_run = false;
        if row.id.id().is_none() || row.id.id() != self.held.response_id.as_deref() {
            self.flush()?;
            let mut reply = dated(MessageKind::Reply, "", record, line);
            reply.model = row.model.id().map(str::to_owned);
            self.held.response_id = row.id.id().map(str::to_owned);
            self.held.messages.push(reply);
        }
        let Held { messages, bytes, parts, .. } = &mut self.held;
        let reply = &mut messages[0];
        *bytes += append(&mut reply.text, &text);
        for thinking in row.blocks("thinking").filter_map(|block| block.thinking.text()) {
            *bytes += append(&mut reply.reasoning, &thinking);
        }
        for block in row.blocks("tool_use") {
            *bytes += block.input.json().len();
            *parts += 1;
            reply.tool_calls.push(tools::call(block));
        }
        Ok(())
    }

    fn attach_result(&mut self, block: &Block, record: &Record, line: u64) -> io::Result<()> {
        let text = text_of(block.content);
        let mut calls = self.held.messages.iter_mut().take(1).flat_map(|m| &mut m.tool_calls);
        match calls.find(|call| call.id == block.tool_use_id.word() && call.result.is_none()) {
            Some(call) => {
                self.held.bytes += text.len();
                call.result = Some(text);
                call.is_error = block.is_error.is_true();
                call.finished_at = record.timestamp.time();
                Ok(())
            }
            None => self.push(dated(MessageKind::StrayResult, text, record, line)),
        }
    }

    fn push(&mut self, message: Message) -> io::Result<()> {
        self.in_withheld_run = false;
        if self.held.messages.is_empty() {
            return self.hand_over(message);
        }
        self.held.bytes += message.text.len();
        self.held.parts += 1;
        self.held.messages.push(message);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        std::mem::take(&mut self.held).messages.into_iter().try_for_each(|one| self.hand_over(one))
    }

    fn hand_over(&mut self, message: Message) -> io::Result<()> {
        self.left_out += usize::from(!self.is_within);
        (self.each)(message, self.is_within)
    }
}

fn dated(kind: MessageKind, text: impl Into<String>, record: &Record, line: u64) -> Message {
    let mut message = Message::new(kind, text, line);
    message.timestamp = record.timestamp.time();
    message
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
