//! Reads a file again, with chosen records in a chosen order.

use std::collections::HashMap;
use std::io::{self, Read as _};

use serde_json::value::RawValue;

use crate::{LineReader, RecordParser, Reopen};

/// Where a record is. A damaged line can hold several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The line's number, from 1.
    pub line: u64,
    /// How many records come before it on that line.
    pub part: u32,
}

impl Place {
    /// Pairs the records of a line with their places.
    #[doc(hidden)]
    pub fn number<T>(line: u64, records: Vec<T>) -> impl Iterator<Item = (Self, T)> {
        (0..).map(move |part| Self { line, part }).zip(records)
    }
}

/// One record, as a replay meets it.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Visit<'a> {
    /// Where it is in the file.
    pub place: Place,
    /// The record, as valid JSON.
    pub json: &'a str,
    /// Where it is in the conversation, if it is part of that.
    pub position: Option<usize>,
}

/// Leaves out the record, which may hold secrets.
impl std::fmt::Debug for Visit<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Visit of {:?} at {:?}", self.place, self.position)
    }
}

/// Makes the parser for the lines of a message graph. Every pass must salvage the same records.
#[doc(hidden)]
pub fn parser() -> RecordParser {
    RecordParser::new().with_envelope(&["type", "sessionId"])
}

/// Hands over every record in the first `length` bytes: those of `order` in that order, and the
/// others as they come. Only a record that comes before its turn is held in memory.
#[doc(hidden)]
pub fn replay(
    source: &dyn Reopen,
    length: u64,
    order: &[Place],
    each: &mut dyn FnMut(Visit) -> io::Result<()>,
) -> io::Result<()> {
    let positions: HashMap<Place, usize> = order.iter().copied().zip(0..).collect();
    let (mut lines, mut parser) = (LineReader::new(source.reopen()?.take(length)), parser());
    let (mut early, mut next) = (HashMap::new(), 0);
    while let Some(line) = lines.next_line()? {
        for (place, json) in Place::number(line.number, parser.parse::<&RawValue>(&line)) {
            let (json, position) = (json.get(), positions.get(&place).copied());
            if let Some(position) = position.filter(|&position| position > next) {
                early.insert(position, json.to_owned());
                continue;
            }
            each(Visit { place, json, position })?;
            next += usize::from(position.is_some());
            while let Some(json) = position.and_then(|_| early.remove(&next)) {
                each(Visit { place: order[next], json: &json, position: Some(next) })?;
                next += 1;
            }
        }
    }
    if next == order.len() { Ok(()) } else { Err(rewritten()) }
}

/// The error for a record that is no longer where an earlier pass found it.
pub(super) fn rewritten() -> io::Error {
    io::Error::other("the transcript was rewritten while it was being read")
}
