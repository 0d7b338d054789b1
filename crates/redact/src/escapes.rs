//! Seeing through backslash escapes, and finding the way back to the raw bytes.
//!
//! Transcripts hold JSON inside JSON inside shell commands. Rather than scan once per level,
//! decoding flattens `\n`, `\r`, `\t`, `\/` and `\uXXXX` behind any number of backslashes. Quotes
//! lose only the outer level, because their backslashes tell where a nested string ends. A
//! terminal's colour codes are dropped: `grep --color` puts them between a name and its value.

use std::ops::Range;

const ESC: u8 = 0x1b;

/// How the raw bytes are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// The inside of a JSON string.
    Json,
    /// Anything else.
    Plain,
}

/// Raw bytes that stand for something else. A mask covers all of them or none.
struct Escape {
    raw: Range<usize>,
    character: char,
    repeats: usize,
}

impl Escape {
    fn decoded_len(&self) -> usize {
        self.character.len_utf8() * self.repeats
    }
}

#[inline]
fn next_escape(raw: &[u8], mut from: usize, encoding: Encoding) -> Option<Escape> {
    loop {
        // Indentation makes runs of escapes, which are not worth starting a search for.
        let start = match raw.get(from)? {
            b'\\' => from,
            _ => from + memchr::memchr2(b'\\', ESC, &raw[from..])?,
        };
        let colour = |at: usize| {
            let end = at + colour_code_len(&raw[at..])?;
            Some(Escape { raw: start..end, character: ' ', repeats: 0 })
        };
        if raw[start] == ESC {
            from = start + 1;
            match colour(from) {
                None => continue,
                code => return code,
            }
        }
        let run = raw[start..].iter().take_while(|&&b| b == b'\\').count();
        let after = start + run;
        let escape = |end, character| Some(Escape { raw: start..end, character, repeats: 1 });
        match raw.get(after) {
            Some(b'n') => return escape(after + 1, '\n'),
            Some(b'r') => return escape(after + 1, '\r'),
            Some(b't') => return escape(after + 1, '\t'),
            Some(b'/') => return escape(after + 1, '/'),
            Some(b'u') if let Some((len, character)) = unicode(&raw[after..]) => {
                let code = (character == char::from(ESC)).then(|| colour(after + len)).flatten();
                return code.or(escape(after + len, character));
            }
            _ if encoding == Encoding::Plain => {}
            _ if run > 1 => {
                let repeats = run / 2;
                return Some(Escape { raw: start..start + repeats * 2, character: '\\', repeats });
            }
            Some(b'"') => return escape(after + 1, '"'),
            Some(b'b') => return escape(after + 1, '\u{8}'),
            Some(b'f') => return escape(after + 1, '\u{c}'),
            _ => {}
        }
        from = after;
    }
}

/// Measures what follows an ESC, if it sets a colour or clears the line.
fn colour_code_len(raw: &[u8]) -> Option<usize> {
    let code = raw.strip_prefix(b"[")?;
    let parameters = code.iter().take_while(|&&b| b.is_ascii_digit() || b == b';').count();
    matches!(code.get(parameters), Some(b'm' | b'K')).then_some(parameters + 2)
}

/// Reads `uXXXX`, and the second half of a surrogate pair if one follows.
fn unicode(raw: &[u8]) -> Option<(usize, char)> {
    const LEN: usize = "uXXXX".len();
    let unit = |raw: &[u8]| {
        let digits = raw.strip_prefix(b"u")?.get(..4)?;
        digits.iter().try_fold(0, |unit, &b| Some(unit << 4 | char::from(b).to_digit(16)? as u16))
    };
    let first = unit(raw)?;
    if let Some(character) = char::from_u32(first.into()) {
        return Some((LEN, character));
    }
    let second_at = LEN + raw[LEN..].iter().take_while(|&&b| b == b'\\').count();
    let second = unit(&raw[second_at..]).filter(|_| second_at > LEN);
    match second.and_then(|second| char::decode_utf16([first, second]).next()?.ok()) {
        Some(character) => Some((second_at + LEN, character)),
        None => Some((LEN, char::REPLACEMENT_CHARACTER)),
    }
}

/// Returns the text that `raw` stands for, using `buffer` if the two differ.
pub(crate) fn decode<'a>(raw: &'a [u8], encoding: Encoding, buffer: &'a mut Vec<u8>) -> &'a [u8] {
    buffer.clear();
    let mut copied = 0;
    while let Some(escape) = next_escape(raw, copied, encoding) {
        if copied == 0 {
            buffer.reserve(raw.len());
        }
        buffer.extend_from_slice(&raw[copied..escape.raw.start]);
        if escape.repeats == 1 && escape.character.is_ascii() {
            buffer.push(escape.character as u8);
        } else {
            for _ in 0..escape.repeats {
                buffer.extend(escape.character.encode_utf8(&mut [0; 4]).bytes());
            }
        }
        copied = escape.raw.end;
    }
    if copied == 0 {
        return raw;
    }
    buffer.extend_from_slice(&raw[copied..]);
    buffer
}

/// Returns the first offset from `at` on where decoding can start or stop.
pub(crate) fn cut(raw: &[u8], at: usize) -> usize {
    let is_safe = |&at: &usize| {
        let starts_a_run = raw[at] == b'\\' && !raw[..at].ends_with(b"\\");
        starts_a_run || !raw[at.saturating_sub("\\uXXX".len())..at].contains(&b'\\')
    };
    (at..raw.len()).find(is_safe).unwrap_or(raw.len())
}

/// Translates ranges of the decoded text, in ascending order, to ranges of the raw bytes.
pub(crate) struct RawOffsets<'a> {
    raw: &'a [u8],
    encoding: Encoding,
    next: Option<Escape>,
    /// How much longer the raw bytes before `next` are than their decoding.
    shift: usize,
}

impl<'a> RawOffsets<'a> {
    pub(crate) fn new(raw: &'a [u8], encoding: Encoding) -> Self {
        Self { raw, encoding, next: next_escape(raw, 0, encoding), shift: 0 }
    }

    pub(crate) fn range(&mut self, decoded: Range<usize>) -> Range<usize> {
        // Colour codes at either end are no part of it.
        let first = self.offset(decoded.start);
        while first.is_empty()
            && let Some(code) = self.next.as_ref().filter(|next| next.repeats == 0)
            && code.raw.start == decoded.start + self.shift
        {
            self.pass_escape();
        }
        let start = if first.is_empty() { decoded.start + self.shift } else { first.start };
        start..self.offset(decoded.end).end
    }

    /// Returns an empty range, or the whole escape if the offset lies inside one.
    fn offset(&mut self, decoded: usize) -> Range<usize> {
        while let Some(escape) = &self.next
            && escape.raw.start < decoded + self.shift
        {
            if decoded + self.shift < escape.raw.start + escape.decoded_len() {
                return escape.raw.clone();
            }
            self.pass_escape();
        }
        decoded + self.shift..decoded + self.shift
    }

    fn pass_escape(&mut self) {
        if let Some(escape) = self.next.take() {
            self.shift += escape.raw.len() - escape.decoded_len();
            self.next = next_escape(self.raw, escape.raw.end, self.encoding);
        }
    }
}
