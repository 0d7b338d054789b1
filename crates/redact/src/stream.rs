//! Redacting a file line by line.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::detect::private_key::KeyBlock;
use crate::scan::Scanner;
use crate::{Counts, Places, Redacted, Refusal, line};

/// What kind of file a [`Stream`] is fed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Format<'p> {
    /// JSON Lines, with the places to spare. Lines that are not JSON are treated as text, so this
    /// also suits a file of unknown kind.
    JsonLines(&'p Places),
    /// Plain text.
    Text,
}

/// What a [`Stream`] knows between two lines. It holds none of their text.
///
/// The default is the state at the top of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct StreamState {
    private_key: KeyBlock,
}

/// Redacts a file line by line, remembering whether it is inside a private key.
#[derive(Debug)]
pub struct Stream<'r> {
    scanner: &'r Scanner,
    format: Format<'r>,
    block: KeyBlock,
    counts: Counts,
    lines: u64,
}

impl<'r> Stream<'r> {
    pub(crate) fn new(scanner: &'r Scanner, format: Format<'r>) -> Self {
        Self { scanner, format, block: KeyBlock::default(), counts: Counts::default(), lines: 0 }
    }

    /// Goes on where another stream left off, for a file that is redacted in pieces.
    ///
    /// Counts and line numbers are not carried over.
    #[must_use]
    pub fn resume(mut self, state: &StreamState) -> Self {
        self.block = state.private_key;
        self
    }

    /// Returns what [`Stream::resume`] needs to go on after the lines so far.
    pub fn state(&self) -> StreamState {
        StreamState { private_key: self.block }
    }

    /// Redacts the next line, given without its LF. A clean line is returned borrowed.
    ///
    /// The stream can go on after a refusal.
    pub fn line<'l>(&mut self, line: &'l [u8]) -> Result<Redacted<Cow<'l, [u8]>>, Refusal> {
        self.lines += 1;
        let Self { scanner, block, counts, .. } = self;
        let result = match self.format {
            Format::JsonLines(places) => line::json(scanner, line, places, block, counts),
            Format::Text => line::text(scanner, line, block, counts),
        };
        result.map(Redacted::checked).map_err(|refusal| refusal.on_line(self.lines))
    }

    /// Returns what has been masked so far.
    pub fn counts(&self) -> &Counts {
        &self.counts
    }
}
