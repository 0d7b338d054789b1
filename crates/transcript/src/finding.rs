use std::fmt;

use serde::{Serialize, Serializer};

/// The most findings that are kept. Further ones are only counted.
pub const MAX_FINDINGS: usize = 1024;

/// A kind of damage. It serializes as a stable name in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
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
    /// There is no such file.
    MissingFile,
    /// The file cannot be read.
    UnreadableFile,
    /// A line other than the first starts with a byte-order mark.
    StrayByteOrderMark,
    /// A record's parent is not in the file.
    MissingParent,
    /// A record in mid-conversation names no parent.
    NullParent,
    /// Parents form a loop.
    ParentLoop,
    /// The message to rebuild from is not in the file.
    MissingLeaf,
    /// Two different records have one id.
    RepeatedId,
    /// A record was written twice.
    DuplicateRecord,
    /// Messages lie off the chain, though no rewind took them back.
    WrongBranch,
    /// Not all the messages that a compaction preserves can be found.
    BrokenSegment,
    /// A compaction has no summary.
    MissingSummary,
    /// A tool call has no result.
    CallWithoutResult,
    /// A tool's result has no call.
    ResultWithoutCall,
    /// A tool call has a second result.
    RepeatedResult,
    /// A tool's result does not follow its call.
    MisplacedResult,
    /// Two tool calls have one id.
    RepeatedCallId,
    /// A tool call's input is not an object.
    InputNotObject,
    /// A message lacks a field that the agent needs.
    MissingField,
    /// A message has no content.
    EmptyMessage,
    /// A text block is empty or blank.
    EmptyText,
    /// A failed tool's result has no content.
    EmptyResult,
    /// Reasoning has no signature that the model's vendor can accept.
    UnusableReasoning,
    /// An image cannot be decoded, or is not of the type that it names.
    InvalidImage,
    /// An image is larger than the model accepts.
    OversizedImage,
    /// The record that must open the file is missing.
    MissingHeader,
    /// The file goes on from another, which is gone or has changed.
    MissingBase,
}

impl FindingCode {
    /// Says what is wrong.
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
            Self::MissingFile => "the file does not exist",
            Self::UnreadableFile => "the file cannot be read",
            Self::StrayByteOrderMark => "a byte-order mark stands before the record",
            Self::MissingParent => {
                "the record's parent is missing, which cuts off what came before"
            }
            Self::NullParent => "the record names no parent, which cuts off what came before",
            Self::ParentLoop => "parents form a loop, which cuts off what came before",
            Self::MissingLeaf => "the message that was asked for is not there",
            Self::RepeatedId => "the record has the id of an earlier, different one",
            Self::DuplicateRecord => "the record was written twice",
            Self::WrongBranch => {
                "messages from here on lie off the chain, though no rewind took them back"
            }
            Self::BrokenSegment => "a message that the compaction preserves is missing",
            Self::MissingSummary => {
                "the compaction has no summary, which cuts off what came before"
            }
            Self::CallWithoutResult => "a tool call has no result",
            Self::ResultWithoutCall => "a tool's result has no call",
            Self::RepeatedResult => "a tool call has a second result",
            Self::MisplacedResult => "a tool's result does not come straight after its call",
            Self::RepeatedCallId => "a tool call has the id of an earlier one",
            Self::InputNotObject => "a tool call's input is not an object",
            Self::MissingField => "the message lacks a field that the agent needs",
            Self::EmptyMessage => "the message has no content",
            Self::EmptyText => "a text block is empty",
            Self::EmptyResult => "a failed tool's result has no content",
            Self::UnusableReasoning => {
                "the reasoning's signature is absent, cut short or another vendor's"
            }
            Self::InvalidImage => "an image cannot be decoded",
            Self::OversizedImage => "an image is larger than the model accepts",
            Self::MissingHeader => "the file does not begin with its session's record",
            Self::MissingBase => "the file that holds the earlier turns is gone or has changed",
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
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Finding {
    /// The kind of damage.
    pub code: FindingCode,
    /// The line's number, from 1. It is 0 if no one line is at fault.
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
        self.push_described(code, line, code.message());
    }

    /// Notes damage in words of the caller's, which must not quote the input.
    #[doc(hidden)]
    pub fn push_described(&mut self, code: FindingCode, line: u64, message: &str) {
        if self.kept.len() < MAX_FINDINGS {
            self.kept.push(Finding { code, line, message: message.to_owned() });
        } else {
            self.omitted += 1;
        }
    }

    /// Adds the findings of another pass over the same file, and puts all in the order of lines.
    pub fn merge(&mut self, other: Self) {
        self.kept.extend(other.kept);
        self.kept.sort_by_key(|finding| finding.line);
        self.omitted += other.omitted + self.kept.len().saturating_sub(MAX_FINDINGS) as u64;
        self.kept.truncate(MAX_FINDINGS);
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
