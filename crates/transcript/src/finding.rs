use std::fmt;

use serde::{Serialize, Serializer};

/// The most findings that are kept. Further ones are only counted.
pub const MAX_FINDINGS: usize = 1024;

/// A kind of damage. It serializes as a stable name in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingCode {
    /// A line is longer than the reader's limit.
    LineTooLong,
    /// A line is nested more deeply than [`MAX_DEPTH`](crate::MAX_DEPTH).
    TooDeep,
    /// Some text is not a JSON object.
    Malformed,
    /// A record was cut short.
    TornRecord,
    /// The last line is cut short and has no LF, so it may yet be finished.
    UnfinishedLine,
    /// One line holds several whole records.
    JoinedRecords,
    /// A line holds NUL bytes, as a power loss leaves them.
    NulBytes,
    /// A line is not valid UTF-8.
    InvalidUtf8,
    /// A string holds half of a surrogate pair.
    LoneSurrogate,
    /// A record is valid JSON, but not of the type that was asked for.
    UnexpectedShape,
    /// The file is UTF-16.
    Utf16,
    /// The file is indented JSON, not JSON Lines.
    PrettyPrinted,
}

impl FindingCode {
    /// Says what is wrong, and what became of the text.
    pub fn message(self) -> &'static str {
        match self {
            Self::LineTooLong => "the line is over the length limit, and was skipped",
            Self::TooDeep => "the JSON is nested over 512 levels deep, and was skipped",
            Self::Malformed => "text that is not a JSON object was skipped",
            Self::TornRecord => "a record was cut short, and was skipped",
            Self::UnfinishedLine => "the last line is unfinished",
            Self::JoinedRecords => "several records share the line, and all were read",
            Self::NulBytes => "a run of NUL bytes was stepped over",
            Self::InvalidUtf8 => "invalid UTF-8 was read as U+FFFD",
            Self::LoneSurrogate => "half of a surrogate pair was read as U+FFFD",
            Self::UnexpectedShape => "a record does not have the expected fields, and was skipped",
            Self::Utf16 => "the file is UTF-16, and must be converted to UTF-8",
            Self::PrettyPrinted => "the file is indented JSON, and must have one record a line",
        }
    }
}

impl fmt::Display for FindingCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for FindingCode {}

/// Damage at one line. It never quotes the input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The kind of damage.
    pub code: FindingCode,
    /// The line's number, from 1.
    pub line: u64,
    /// A description for people.
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

/// The findings of one reading, in bounded memory. It serializes as the list of those kept.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    kept: Vec<Finding>,
    omitted: u64,
}

impl Findings {
    /// Notes damage at a line.
    pub fn push(&mut self, code: FindingCode, line: u64) {
        if self.kept.len() < MAX_FINDINGS {
            self.kept.push(Finding { code, line, message: code.message().to_owned() });
        } else {
            self.omitted += 1;
        }
    }

    /// The first [`MAX_FINDINGS`] findings.
    pub fn kept(&self) -> &[Finding] {
        &self.kept
    }

    /// How many more there were.
    pub fn omitted(&self) -> u64 {
        self.omitted
    }

    /// Whether nothing was found.
    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }
}

impl Serialize for Findings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.kept.serialize(serializer)
    }
}
