//! Translates records into neutral messages.

use std::io::{self, Read};

use backtrail_transcript::recovery::{Dialect, Place, Visit, replay};
use backtrail_transcript::{Findings, Message, MessageKind, Reopen};

use super::lineage::{self, Lineage};
use super::record::{self, ApiMessage, Record, Texts as _, text_of};
use super::speech::Speech;
use super::{tools, withhold};
use crate::Extent;
use crate::assembler::{Assembler, Stamp};

pub(crate) fn read(
    dialect: Dialect,
    part: &mut dyn Read,
    first_line: u64,
    each: &mut dyn FnMut(Message) -> io::Result<()>,
) -> io::Result<Findings> {
    let mut each = |message, _| each(message);
    let mut reader = Reader::new(dialect, &mut each);
    let findings = record::for_each(part, first_line, |record, line| reader.read(record, line))?;
    reader.finish()?;
    Ok(findings)
}

pub(crate) fn conversation(
    dialect: Dialect,
    source: &dyn Reopen,
    extent: Extent,
    each: &mut dyn FnMut(Message, bool) -> io::Result<()>,
) -> io::Result<Findings> {
    let mut reader = Reader::new(dialect, each);
    if extent == Extent::Kept {
        let lineage = Lineage::read(dialect, source)?;
        let abandoned = lineage.abandoned();
        let is_within = |place: Place| !abandoned.contains(&place);
        replay(source, lineage.entries.length, &[], &mut |at| {
            reader.visit(at, is_within(at.place))
        })?;
        reader.finish()?;
        return Ok(lineage.entries.findings);
    }
    let outline = lineage::loader(dialect, source)?.outline(source)?;
    outline.replay(source, &mut |at| reader.visit(at, at.position.is_some()))?;
    // The walk cannot tell whether what it never reached was meant to be left out.
    if reader.finish()? == 0 {
        return Ok(outline.findings().clone());
    }
    let first = outline.places().iter().map(|place| place.line).min().unwrap_or(0);
    let lineage = Lineage::since(dialect, source, first)?;
    Ok(lineage.findings(&lineage.loaded(&outline)))
}

pub(super) struct Reader<'a> {
    dialect: Dialect,
    speech: Speech,
    assembler: Assembler<'a>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        dialect: Dialect,
        each: &'a mut dyn FnMut(Message, bool) -> io::Result<()>,
    ) -> Self {
        Self { dialect, speech: Speech::default(), assembler: Assembler::new(each) }
    }

    fn visit(&mut self, visit: Visit, is_within: bool) -> io::Result<()> {
        let Ok(record) = serde_json::from_str::<Record>(visit.json) else { return Ok(()) };
        // A record outside the graph, such as the queue's, goes with the one before it.
        let is_linked = record.uuid.is_present() && record.kind.word() != "progress";
        if is_linked && !record.is_inline_subagent() {
            self.assembler.turn_to(is_within);
        }
        self.read(&record, visit.place.line)
    }

    /// Hands over what is still held, and says how many messages were left out in all.
    pub(super) fn finish(mut self) -> io::Result<usize> {
        for said in self.speech.finish() {
            self.assembler.push(said.message)?;
        }
        self.assembler.finish()
    }

    pub(super) fn read(&mut self, record: &Record, line: u64) -> io::Result<()> {
        if record.is_inline_subagent() {
            return Ok(());
        }
        let at = Stamp { line, time: record.timestamp.time() };
        for block in record.message_of("user").iter().flat_map(|row| row.blocks("tool_result")) {
            let (id, text) = (block.tool_use_id.word(), text_of(block.content));
            self.assembler.add_result(id, text, block.is_error.is_true(), at)?;
        }
        for said in self.speech.read(record, line) {
            self.assembler.push(said.message)?;
        }
        if let Some(message) = record.message_of("assistant") {
            self.add_to_response(message, record, at)?;
        }
        if withhold::stands_for_paused(record) {
            self.assembler.add_gap(at)?;
        }
        self.assembler.end_record()
    }

    fn add_to_response(&mut self, row: &ApiMessage, record: &Record, at: Stamp) -> io::Result<()> {
        let text = row.content.texts().join("\n");
        if record.is_api_error_message.is_true() {
            return self.assembler.push(at.message(MessageKind::Error, text));
        } else if row.is_synthetic() {
            return Ok(());
        }
        self.assembler.open(row.id.id(), record.model(), at)?;
        self.assembler.add_text(&text, "");
        for thinking in row.blocks("thinking").filter_map(|block| block.thinking.text()) {
            self.assembler.add_text("", &thinking);
        }
        for block in row.blocks("tool_use") {
            self.assembler.add_call(tools::call(self.dialect, block), block.input.json().len());
        }
        Ok(())
    }
}
