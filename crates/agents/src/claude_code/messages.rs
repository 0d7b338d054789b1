//! Translates records into neutral messages.

use std::collections::HashMap;
use std::io::{self, Read};

use backtrail_transcript::{Findings, Message, MessageKind};

use super::record::{self, ApiMessage, Block, Record, text_of};
use super::speech::Speech;
use super::{tools, withhold};
use crate::field::fingerprint;

/// Past either of these, a response is handed over without waiting for more of its results.
const MAX_HELD_BYTES: usize = 16 << 20;
const MAX_HELD_PARTS: usize = 1024;
/// How many prompts back a rewind is still noticed.
const MAX_BRANCH_POINTS: usize = 100_000;

const WITHHELD: &str = "Recording was paused here.";

pub(super) fn read(
    part: &mut dyn Read,
    first_line: u64,
    each: &mut dyn FnMut(Message) -> io::Result<()>,
) -> io::Result<Findings> {
    let mut reader = Reader {
        each,
        speech: Speech::default(),
        held: Held::default(),
        branch_points: HashMap::new(),
        in_withheld_run: false,
    };
    let findings = record::for_each(part, first_line, |record, line| reader.read(record, line))?;
    for said in reader.speech.finish() {
        reader.push(said.message)?;
    }
    reader.flush()?;
    Ok(findings)
}

struct Reader<'a> {
    each: &'a mut dyn FnMut(Message) -> io::Result<()>,
    speech: Speech,
    held: Held,
    /// The latest prompt under each parent, and its line. Ids are fingerprints.
    branch_points: HashMap<u64, (u64, u64)>,
    in_withheld_run: bool,
}

/// The latest response, which later records add to, followed by the messages after it.
#[derive(Default)]
struct Held {
    response_id: Option<String>,
    messages: Vec<Message>,
    bytes: usize,
    parts: usize,
}

impl Reader<'_> {
    fn read(&mut self, record: &Record, line: u64) -> io::Result<()> {
        if record.is_inline_subagent() {
            return Ok(());
        }
        if let Some(message) = record.message_of("user") {
            for block in message.blocks("tool_result") {
                self.attach_result(block, record, line)?;
            }
        }
        for mut said in self.speech.read(record, line) {
            if said.message.is_prompt() && said.message.line == line {
                said.message.abandons_from = self.note_branch(record, line);
            }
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

    /// A rewind writes nothing itself: the next prompt takes the parent of the one it replaces.
    fn note_branch(&mut self, record: &Record, line: u64) -> Option<u64> {
        let (parent, uuid) = (record.parent_uuid.id()?, fingerprint(record.uuid.id()?));
        if self.branch_points.len() == MAX_BRANCH_POINTS {
            self.branch_points.clear();
        }
        let (sibling, sibling_line) =
            self.branch_points.insert(fingerprint(parent), (uuid, line))?;
        (sibling != uuid).then_some(sibling_line)
    }

    fn push(&mut self, message: Message) -> io::Result<()> {
        self.in_withheld_run = false;
        if self.held.messages.is_empty() {
            return (self.each)(message);
        }
        self.held.bytes += message.text.len();
        self.held.parts += 1;
        self.held.messages.push(message);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        std::mem::take(&mut self.held).messages.into_iter().try_for_each(&mut self.each)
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
