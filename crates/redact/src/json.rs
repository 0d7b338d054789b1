//! Walking one JSON value and redacting its strings in place.
//!
//! The walk is strict about structure, so that no text hides between strings, and accepts any
//! bytes inside a string.

use std::ops::Range;

use crate::detect::name::Name;
use crate::detect::private_key::KeyBlock;
use crate::escapes::{self, Encoding};
use crate::places::Role;
use crate::rewrite::Rewriter;
use crate::{Places, Refusal};

/// Deeper values count as malformed, which bounds the stack.
const MAX_DEPTH: usize = 600;
/// Shorter numbers are counts and sizes, of which transcripts are full.
const MIN_SECRET_DIGITS: usize = 6;
/// Longer strings do not name anything.
const MAX_NAME_LEN: usize = 512;

pub(crate) enum Stop {
    Malformed,
    Refused(Refusal),
}

/// Redacts the value at the start of `range` and returns its end.
///
/// Without `spare`, `places` serves only to drop the signatures of changed text.
pub(crate) fn value(
    rewriter: &mut Rewriter,
    range: Range<usize>,
    places: &Places,
    spare: bool,
) -> Result<usize, Stop> {
    let (source, spare) = (&rewriter.source()[..range.end], spare && rewriter.spares_places());
    let mut walk =
        Walk { rewriter, source, at: range.start, depth: 0, spare, signatures: Vec::new() };
    walk.value(Some(places), None)?;
    Ok(walk.at)
}

struct Walk<'w, 'r, 's> {
    rewriter: &'w mut Rewriter<'r, 's>,
    source: &'s [u8],
    at: usize,
    depth: usize,
    spare: bool,
    /// Where in the output the signatures are that no object with signed text has claimed yet.
    signatures: Vec<Range<usize>>,
}

/// A string that was walked.
struct Text {
    range: Range<usize>,
    changed: bool,
}

impl Walk<'_, '_, '_> {
    fn value(&mut self, place: Option<&Places>, name: Option<Name>) -> Result<Option<Text>, Stop> {
        match self.peek()? {
            b'"' => {
                let range = self.string()?;
                let role = place.and_then(Places::role).filter(|_| self.spare);
                let spared = role.is_some_and(|role| role.spares(&self.source[range.clone()]));
                let changed = !spared && self.redact(range.clone(), name)?;
                return Ok(Some(Text { range, changed }));
            }
            b'{' => self.object(place)?,
            b'[' => self.array(place.and_then(Places::element), name)?,
            _ => self.scalar(name)?,
        }
        Ok(None)
    }

    fn object(&mut self, place: Option<&Places>) -> Result<(), Stop> {
        let outer_signatures = self.signatures.len();
        let mut signed_text_changed = None;
        // For `{"name": "DB_PASSWORD", "value": "..."}`.
        let mut declared = None;
        let mut more = self.open(b'}')?;
        while more {
            self.rewriter.block = KeyBlock::Outside;
            let key_range = self.string()?;
            let key = &self.source[key_range.clone()];
            let place = place.and_then(|place| place.member(key));
            if place.is_none() {
                self.redact(key_range, None)?;
            }
            self.expect(b':')?;
            let name = if key == b"value" { declared } else { name_of(key) };
            if let Some(text) = self.value(place, name)? {
                match place.and_then(Places::role) {
                    Some(Role::SignedText) => {
                        *signed_text_changed.get_or_insert(false) |= text.changed;
                    }
                    Some(Role::Signature) if !text.changed => {
                        let end = self.rewriter.position(text.range.end);
                        self.signatures.push(end - text.range.len()..end);
                    }
                    _ if matches!(key, b"name" | b"key") => {
                        declared = name_of(&self.source[text.range]);
                    }
                    _ => {}
                }
            }
            more = self.advance(b'}')?;
        }
        if let Some(has_changed) = signed_text_changed {
            for signature in self.signatures.drain(outer_signatures..).rev().filter(|_| has_changed)
            {
                self.rewriter.delete(signature, self.at);
            }
        }
        Ok(())
    }

    /// A private key stays open from one element to the next: patches are arrays of lines.
    fn array(&mut self, place: Option<&Places>, name: Option<Name>) -> Result<(), Stop> {
        // For `["--password", "..."]`.
        let mut flag = None;
        let mut more = self.open(b']')?;
        while more {
            let text = self.value(place, flag.or(name))?;
            flag = text.and_then(|text| name_of(self.source[text.range].strip_prefix(b"--")?));
            more = self.advance(b']')?;
        }
        Ok(())
    }

    fn scalar(&mut self, name: Option<Name>) -> Result<(), Stop> {
        let rest = &self.source[self.at..];
        let literals = [&b"true"[..], b"false", b"null"];
        if let Some(literal) = literals.iter().find(|literal| rest.starts_with(literal)) {
            self.at += literal.len();
            return Ok(());
        }
        if !matches!(rest.first(), Some(b'-' | b'0'..=b'9')) {
            return Err(Stop::Malformed);
        }
        let len = rest.iter().take_while(|b| b.is_ascii_digit() || b"+-.eE".contains(b)).count();
        if len >= MIN_SECRET_DIGITS {
            self.rewriter.number(self.at..self.at + len, name).map_err(Stop::Refused)?;
        }
        self.at += len;
        Ok(())
    }

    fn redact(&mut self, range: Range<usize>, name: Option<Name>) -> Result<bool, Stop> {
        self.rewriter.string(range, Encoding::Json, name).map_err(Stop::Refused)
    }

    /// Steps over a string and returns the range between its quotes.
    fn string(&mut self) -> Result<Range<usize>, Stop> {
        self.expect(b'"')?;
        let start = self.at;
        loop {
            let quote =
                self.at + memchr::memchr(b'"', &self.source[self.at..]).ok_or(Stop::Malformed)?;
            self.at = quote + 1;
            if !is_escaped(self.source, quote) {
                return Ok(start..quote);
            }
        }
    }

    /// Enters an object or array, and returns whether it has an item.
    fn open(&mut self, closer: u8) -> Result<bool, Stop> {
        self.at += 1;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Stop::Malformed);
        }
        if self.peek()? == closer { self.advance(closer) } else { Ok(true) }
    }

    /// Steps over what follows an item, and returns whether another comes.
    fn advance(&mut self, closer: u8) -> Result<bool, Stop> {
        if self.peek()? == b',' {
            self.at += 1;
            return Ok(true);
        }
        self.expect(closer)?;
        self.depth -= 1;
        Ok(false)
    }

    fn expect(&mut self, byte: u8) -> Result<(), Stop> {
        if self.peek()? != byte {
            return Err(Stop::Malformed);
        }
        self.at += 1;
        Ok(())
    }

    fn peek(&mut self) -> Result<u8, Stop> {
        while self.source.get(self.at).is_some_and(u8::is_ascii_whitespace) {
            self.at += 1;
        }
        self.source.get(self.at).copied().ok_or(Stop::Malformed)
    }
}

fn name_of(raw: &[u8]) -> Option<Name> {
    if raw.len() > MAX_NAME_LEN {
        return None;
    }
    Name::of(escapes::decode(raw, Encoding::Json, &mut Vec::new()))
}

/// Whether an odd number of backslashes precedes `at`.
pub(crate) fn is_escaped(source: &[u8], at: usize) -> bool {
    source[..at].iter().rev().take_while(|&&b| b == b'\\').count() % 2 == 1
}
