//! Parses records before it is known that they survive, while another core builds the index.
//!
//! It is the index that goes to another thread, since it allocates little. The values stay on the
//! caller's: a new thread's heap grows a page at a time, which costs most of what a core gains.

use std::collections::VecDeque;
use std::io;

use serde_json::Value;

use super::{Place, parser};
use crate::field::fingerprint;
use crate::{Line, LineReader, RecordParser, Reopen};

/// How many bytes of the file are held on the chance that they are needed.
const MAX_AHEAD: usize = 64 << 20;

/// A record, or `None` for one that is no value, with the fingerprints that it names.
pub(super) struct Parsed {
    pub place: Place,
    pub value: Option<Value>,
    pub id: Option<u64>,
    pub parent: Option<u64>,
}

impl Parsed {
    pub(super) fn of(parser: &mut RecordParser, line: &Line) -> impl Iterator<Item = Self> + use<> {
        Place::number(line.number, parser.parse_slots::<Value>(line).0).map(|(place, value)| {
            let key = |name| value.as_ref()?[name].as_str().map(fingerprint);
            Self { place, id: key("uuid"), parent: key("parentUuid"), value }
        })
    }
}

/// Parses whole lines until `is_over`, and forgets those before each compaction.
pub(super) fn read(
    source: &dyn Reopen,
    is_over: impl Fn() -> bool,
) -> io::Result<VecDeque<Parsed>> {
    let (mut lines, mut parser) = (LineReader::new(source.reopen()?), parser());
    let (mut records, mut held) = (VecDeque::new(), 0);
    let boundary = memchr::memmem::Finder::new("\"compact_boundary\"");
    while let Some(line) = lines.next_line()?.filter(|line| line.terminated && !is_over()) {
        if boundary.find(line.bytes).is_some() {
            records.clear();
            held = 0;
        }
        held += line.bytes.len();
        if held <= MAX_AHEAD {
            records.extend(Parsed::of(&mut parser, &line));
        }
    }
    Ok(records)
}
