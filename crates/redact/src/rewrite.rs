//! Masking one string at a time: sanitise it, then verify the result.

use std::borrow::Cow;
use std::ops::Range;

use crate::detect::name::Name;
use crate::detect::private_key::KeyBlock;
use crate::escapes::Encoding;
use crate::finding::Layer;
use crate::scan::{Input, Scanner};
use crate::{Counts, MASK, Refusal};

/// The source with edits made from left to right. Nothing is copied before the first edit.
struct Output<'s> {
    source: &'s [u8],
    /// What `source[..consumed]` has become.
    bytes: Vec<u8>,
    consumed: usize,
}

impl Output<'_> {
    fn replace(&mut self, range: Range<usize>, with: &[u8]) {
        if self.consumed == 0 {
            self.bytes.reserve(self.source.len() + MASK.len());
        }
        self.bytes.extend_from_slice(&self.source[self.consumed..range.start]);
        self.bytes.extend_from_slice(with);
        self.consumed = range.end;
    }

    /// Masks each line of `range` separately, so that line ends survive.
    fn mask(&mut self, range: Range<usize>) {
        let mut start = range.start;
        for line in self.source[range].split_inclusive(|&b| b == b'\n') {
            let text = line.strip_suffix(b"\n").unwrap_or(line);
            let text = text.strip_suffix(b"\r").unwrap_or(text);
            if !text.is_empty() {
                self.replace(start..start + text.len(), MASK.as_bytes());
            }
            start += line.len();
        }
    }

    fn position(&self, offset: usize) -> usize {
        self.bytes.len() + offset - self.consumed
    }

    /// Returns the output from `position` up to the source's `offset`.
    fn written(&mut self, position: usize, offset: usize) -> &[u8] {
        self.replace(offset..offset, b"");
        &self.bytes[position..]
    }
}

/// A state to which a [`Rewriter`] can return.
pub(crate) struct Mark {
    written: usize,
    consumed: usize,
    counts: Counts,
    block: KeyBlock,
}

/// Redacts the strings of one source, which must be visited from left to right.
pub(crate) struct Rewriter<'r, 's> {
    scanner: &'r Scanner,
    output: Output<'s>,
    counts: Counts,
    buffer: Vec<u8>,
    /// Whether the last string ended inside a private key.
    pub(crate) block: KeyBlock,
}

impl<'r, 's> Rewriter<'r, 's> {
    pub(crate) fn new(scanner: &'r Scanner, source: &'s [u8], block: KeyBlock) -> Self {
        let output = Output { source, bytes: Vec::new(), consumed: 0 };
        Self { scanner, output, counts: Counts::default(), buffer: Vec::new(), block }
    }

    pub(crate) fn spares_places(&self) -> bool {
        !self.scanner.is_for_values
    }

    pub(crate) fn source(&self) -> &'s [u8] {
        self.output.source
    }

    /// Redacts one string, which `name` may call a secret. Returns whether it changed.
    pub(crate) fn string(
        &mut self,
        range: Range<usize>,
        encoding: Encoding,
        name: Option<Name>,
    ) -> Result<bool, Refusal> {
        let Self { scanner, output, counts, buffer, block } = self;
        let (written, consumed) = (output.bytes.len(), output.consumed);
        let position = output.position(range.start);
        let input = Input { raw: &output.source[range.clone()], encoding, name, block: *block };

        let mut changed = false;
        *block = scanner.scan(input, buffer, |finding| {
            changed = true;
            let (start, end) = (finding.secret.start, finding.secret.end);
            let rest = (range.start + start).max(output.consumed)..range.start + end;
            if !rest.is_empty() {
                counts.record(finding.layer);
                match finding.layer {
                    Layer::Home => output.replace(rest, b"~"),
                    _ => output.mask(rest),
                }
            }
        });
        if !changed {
            return Ok(false);
        }

        let mut survivor = |output: &mut Output| {
            let mut rule = None;
            let raw = output.written(position, range.end);
            let after = scanner.scan(Input { raw, ..input }, buffer, |finding| {
                rule.get_or_insert(finding.rule);
            });
            // The next string is treated at least as strictly as a second redaction would.
            *block = after.max(*block);
            rule
        };
        if survivor(output).is_some() {
            output.bytes.truncate(written);
            output.consumed = consumed;
            output.mask(range.clone());
            if let Some(rule) = survivor(output) {
                return Err(Refusal::new(rule, range.start));
            }
        }
        Ok(true)
    }

    /// Redacts a JSON number. One that holds a secret becomes a string, to stay valid.
    pub(crate) fn number(
        &mut self,
        range: Range<usize>,
        name: Option<Name>,
    ) -> Result<(), Refusal> {
        let position = self.output.position(range.start);
        if self.string(range, Encoding::Json, name)? {
            self.output.bytes.insert(position, b'"');
            self.output.bytes.push(b'"');
        }
        Ok(())
    }

    /// Returns where the source's `offset`, which no edit has passed, will be in the output.
    pub(crate) fn position(&self, offset: usize) -> usize {
        self.output.position(offset)
    }

    /// Deletes `positions` from the output, in which they lie before the source's `offset`.
    pub(crate) fn delete(&mut self, positions: Range<usize>, offset: usize) {
        self.output.replace(offset..offset, b"");
        self.output.bytes.drain(positions);
    }

    pub(crate) fn mark(&self) -> Mark {
        let Output { bytes, consumed, .. } = &self.output;
        let (counts, block) = (self.counts.clone(), self.block);
        Mark { written: bytes.len(), consumed: *consumed, counts, block }
    }

    pub(crate) fn reset(&mut self, mark: Mark) {
        self.output.bytes.truncate(mark.written);
        self.output.consumed = mark.consumed;
        self.counts = mark.counts;
        self.block = mark.block;
    }

    pub(crate) fn finish(self, counts: &mut Counts) -> Cow<'s, [u8]> {
        *counts += &self.counts;
        counts.custom_rules_active |= !self.scanner.rules.is_empty();
        let Output { source, mut bytes, consumed } = self.output;
        if consumed == 0 {
            return Cow::Borrowed(source);
        }
        bytes.extend_from_slice(&source[consumed..]);
        Cow::Owned(bytes)
    }
}
