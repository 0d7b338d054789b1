//! The record with which each file of a journal begins.

use std::io::{self, Read};

use backtrail_journal::layout::{self, HEADER};
use backtrail_transcript::LineReader;
use backtrail_transcript::recovery::parser;
use serde_json::{Value, json};

use crate::{Error, Result};

const FORMAT: u64 = layout::FORMAT as u64;
/// A header is far shorter. Hooks read no more than this.
const MAX_LENGTH: u64 = 16 << 10;

/// What the first line of a file says about its format.
#[derive(Clone, Copy, Default)]
pub(super) enum Opening {
    Header {
        format: u64,
    },
    /// It is a record that no journal writes, since it has no stamp.
    Foreign,
    #[default]
    Unknown,
}

impl Opening {
    pub(super) fn of(file: impl Read) -> io::Result<Self> {
        let mut lines = LineReader::new(file.take(MAX_LENGTH));
        let Some(line) = lines.next_line()? else { return Ok(Self::Unknown) };
        Ok(match parser().parse::<Value>(&line).first() {
            Some(record) if is_header(record) => {
                Self::Header { format: record["format"].as_u64().unwrap_or(FORMAT) }
            }
            Some(record) if !record["sessionId"].is_string() => Self::Foreign,
            _ => Self::Unknown,
        })
    }
}

pub(super) fn is_header(record: &Value) -> bool {
    record["type"] == HEADER
}

/// Makes a header with the stamp of a file's first record.
pub(super) fn like(first: &Value) -> Value {
    let mut header = json!({"type": HEADER, "format": FORMAT});
    for key in ["sessionId", "timestamp", "cwd", "entrypoint", "provider"] {
        if let Some(value) = first.get(key) {
            header[key] = value.clone();
        }
    }
    header
}

pub(super) fn check(format: u64) -> Result<()> {
    if format > FORMAT { Err(Error::JournalFormat { format }) } else { Ok(()) }
}

/// Refuses a file in a newer format.
pub(super) fn require_known(file: impl Read) -> io::Result<()> {
    match Opening::of(file)? {
        Opening::Header { format } => check(format).map_err(io::Error::other),
        Opening::Foreign | Opening::Unknown => Ok(()),
    }
}
