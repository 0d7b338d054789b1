//! Tolerant reading of coding agents' transcripts.
//!
//! Agents append JSON Lines to files that grow to gigabytes, and are killed in
//! mid-write. [`LineReader`] streams such a file, and [`RecordParser`] gets every
//! whole record out of it and reports the damage as [`Findings`]. Nothing here
//! fails on bad content, and no finding or `Debug` output quotes it.
//!
//! The [`recovery`] module rebuilds the live conversation from such a file.
//!
//! [`Message`] and [`Usage`] are the neutral model into which each agent's own
//! records are translated.
//!
//! ```
//! use backtrail_transcript::{LineReader, RecordParser};
//!
//! let file = b"{\"n\":1}\r\n\0\0\0{\"n\":2}\n{\"n\":";
//! let (mut lines, mut parser) = (LineReader::new(&file[..]), RecordParser::new());
//! let mut records = Vec::<serde_json::Value>::new();
//! while let Some(line) = lines.next_line()? {
//!     records.extend(parser.parse::<serde_json::Value>(&line));
//! }
//! assert_eq!(records.len(), 2);
//! assert_eq!(parser.findings().kept()[1].to_string(), "line 3: the last line is unfinished");
//! # std::io::Result::Ok(())
//! ```
//!
//! The feature `schemars` gives a JSON Schema to messages, findings and [`Usage`].
//!
//! This crate turns on `serde_json`'s feature `preserve_order`, so the objects in your own `Value`s
//! keep their keys in the order of insertion too.

#[doc(hidden)]
#[allow(missing_docs, reason = "it is shared with Backtrail's own crates only")]
pub mod field;
mod finding;
mod json;
mod lines;
mod message;
mod records;
pub mod recovery;
mod salvage;
mod source;
mod usage;

pub use finding::{Finding, FindingCode, Findings, MAX_FINDINGS};
pub use json::{MAX_DEPTH, parse_document};
pub use lines::{Line, LineReader, MAX_LINE_LENGTH};
pub use message::{Message, MessageKind, Role, ToolCall, ToolKind};
pub use records::RecordParser;
pub use source::{BoundedRead, Reopen, read_bounded, read_raw};
pub use usage::Usage;
