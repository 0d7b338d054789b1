//! Reads a subagent out of the `progress` records in which older versions nest its own.

use std::io::{self, Read};

use backtrail_transcript::recovery::{Dialect, parser};
use backtrail_transcript::{LineReader, Message};
use serde::Deserialize;

use super::messages::Reader;
use super::record::{ApiMessage, Record};
use crate::field::{Field, Nested};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Envelope<'a> {
    #[serde(rename = "parentToolUseID")]
    call: Field<'a>,
    data: Nested<'a, Data<'a>>,
    message: Nested<'a, ApiMessage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Data<'a> {
    message: Nested<'a, Record<'a>>,
}

pub(super) fn read(
    part: &mut dyn Read,
    first_line: u64,
    call: &str,
    each: &mut dyn FnMut(Message) -> io::Result<()>,
) -> io::Result<()> {
    let mut each = |message, _| each(message);
    let mut reader = Reader::new(Dialect::ClaudeCode, &mut each);
    let (mut lines, mut parser) = (LineReader::starting_at(part, 0, first_line), parser());
    let name = memchr::memmem::Finder::new(call);
    'lines: while let Some(line) = lines.next_line()? {
        if name.find(line.bytes).is_none() {
            continue;
        }
        for envelope in &parser.parse::<Envelope>(&line) {
            let mut results = envelope.message.all().iter().flat_map(|it| it.blocks("tool_result"));
            if results.any(|result| result.tool_use_id.word() == call) {
                break 'lines;
            }
            let nested = envelope.data.get().and_then(|data| data.message.get());
            if let Some(record) = nested.filter(|_| envelope.call.word() == call) {
                reader.read(record, line.number)?;
            }
        }
    }
    reader.finish().map(drop)
}
