//! Why no agent knows a file.

use backtrail_transcript::{FindingCode, Line, RecordParser};
use serde::de::IgnoredAny;
use serde_json::Value;

/// What keeps a file from being read as a transcript.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Misfit {
    #[error("the file is empty")]
    Empty,
    #[error("{}", FindingCode::Utf16)]
    Utf16,
    #[error("{}", FindingCode::PrettyPrinted)]
    PrettyPrinted,
    #[error("the file is a JSON array, and must have one record a line")]
    Array,
    #[error("it is in no format that Backtrail knows")]
    UnknownFormat,
}

impl Misfit {
    /// Judges by the start of a file that no agent has recognized.
    pub(crate) fn of(start: &[u8]) -> Self {
        let first_line = opening(start).split(|&byte| byte == b'\n').next().unwrap_or_default();
        let mut parser = RecordParser::new();
        parser.parse::<IgnoredAny>(&Line::new(first_line, 1));
        let form = match parser.findings().kept().first().map(|finding| finding.code) {
            _ if first_line.is_empty() => return Self::Empty,
            Some(FindingCode::Utf16) => return Self::Utf16,
            Some(FindingCode::PrettyPrinted) => Self::PrettyPrinted,
            _ if first_line.starts_with(b"[{") => Self::Array,
            _ => return Self::UnknownFormat,
        };
        // Its form is not the cause if the records would be unknown in any form.
        let values = serde_json::Deserializer::from_slice(opening(start)).into_iter::<Value>();
        let records = values.map_while(Result::ok).flat_map(|value| match value {
            Value::Array(records) => records,
            record => vec![record],
        });
        let lines: String = records.map(|record| record.to_string() + "\n").collect();
        let may_be_known =
            lines.is_empty() || backtrail_agents::by_content(lines.as_bytes()).is_some();
        if may_be_known { form } else { Self::UnknownFormat }
    }

    /// Its stable name.
    pub(crate) fn code(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Utf16 => "utf16",
            Self::PrettyPrinted => "pretty-printed",
            Self::Array => "json-array",
            Self::UnknownFormat => "unknown-format",
        }
    }
}

/// Passes over a byte-order mark and blank lines.
pub(crate) fn opening(start: &[u8]) -> &[u8] {
    start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start).trim_ascii_start()
}
