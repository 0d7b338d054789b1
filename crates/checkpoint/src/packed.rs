//! Transcripts that are one JSON document, as Entire stores those of Gemini CLI and OpenCode.

use std::io::{self, BufRead as _, BufReader, Cursor, Read};

use backtrail_transcript::parse_document;
use serde_json::{Map, Value};

use crate::backend::{FileSet, MAX_DOCUMENT_SIZE};
use crate::{Error, Result};

const MESSAGES: &str = "messages";

/// A conversation as one JSON object, which has a list of `messages`.
#[derive(Clone, Default, PartialEq)]
pub struct Packed {
    head: Map<String, Value>,
    messages: Vec<Value>,
}

impl Packed {
    /// Takes a document apart, unless it has another shape.
    pub fn new(document: Value) -> Option<Self> {
        let Value::Object(mut head) = document else { return None };
        let Value::Array(messages) = head.shift_remove(MESSAGES)? else { return None };
        Some(Self { head, messages })
    }

    /// Reads a transcript that is such a document, or else hands back all its bytes.
    ///
    /// Of JSON Lines, it reads little more than the first.
    pub(crate) fn sniff(
        stored: impl Read + Send + 'static,
    ) -> io::Result<std::result::Result<Self, Box<dyn Read + Send>>> {
        let (mut rest, mut start) = (BufReader::new(stored).take(MAX_DOCUMENT_SIZE), Vec::new());
        rest.read_until(b'\n', &mut start)?;
        if start.trim_ascii() == b"{" {
            rest.read_to_end(&mut start)?;
        }
        let mut rest = rest.into_inner();
        let packed = rest.fill_buf()?.trim_ascii().is_empty().then(|| Self::parse(&start));
        Ok(packed.flatten().ok_or_else(|| Box::new(Cursor::new(start).chain(rest)) as _))
    }

    /// Joins the chunks of a slot, unless the first is no document. It keeps that one's other keys.
    pub(crate) fn join(files: &FileSet, slot: u32, paths: &[String]) -> Result<Option<Self>> {
        let (mut whole, mut size) = (None::<Self>, 0);
        for path in paths {
            let bytes = files.read(path)?;
            size += bytes.len() as u64;
            match (Self::parse(&bytes), &mut whole) {
                (None, None) => return Ok(None),
                _ if size > MAX_DOCUMENT_SIZE => return Err(files.too_large(&paths[0])),
                (None, _) => {
                    return Err(Error::SplitDocument { checkpoint: files.id().clone(), slot });
                }
                (Some(chunk), Some(whole)) => whole.messages.extend(chunk.messages),
                (first, None) => whole = first,
            }
        }
        Ok(whole)
    }

    /// Renders it on one line.
    pub(crate) fn to_document(&self) -> Vec<u8> {
        self.with_messages(&self.messages)
    }

    /// Renders it as documents of at most `limit` bytes, but for one with a single large message.
    pub(crate) fn split(&self, limit: u64) -> Vec<Vec<u8>> {
        let frame = self.with_messages(&[]).len() as u64;
        let (mut chunks, mut start, mut size) = (Vec::new(), 0, frame);
        for (at, message) in self.messages.iter().enumerate() {
            let length = message.to_string().len() as u64 + 1;
            if size + length > limit && at > start {
                chunks.push(self.with_messages(&self.messages[start..at]));
                (start, size) = (at, frame);
            }
            size += length;
        }
        chunks.push(self.with_messages(&self.messages[start..]));
        chunks
    }

    /// Renders it as JSON Lines: its other keys, if it has any, and then each message.
    pub(crate) fn into_lines(self) -> Vec<u8> {
        let head = (!self.head.is_empty()).then_some(Value::Object(self.head));
        head.into_iter()
            .chain(self.messages)
            .flat_map(|it| format!("{it}\n").into_bytes())
            .collect()
    }

    /// The line of those, counted from 0, that has a message.
    pub(crate) fn line_of(&self, message: u64) -> u64 {
        message.saturating_add((!self.head.is_empty()).into())
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        Self::new(parse_document(bytes).ok()?)
    }

    fn with_messages(&self, messages: &[Value]) -> Vec<u8> {
        let mut document = self.head.clone();
        document.insert(MESSAGES.into(), messages.into());
        Value::Object(document).to_string().into_bytes()
    }
}

/// Leaves the text out.
impl std::fmt::Debug for Packed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Packed").field(MESSAGES, &self.messages.len()).finish_non_exhaustive()
    }
}
