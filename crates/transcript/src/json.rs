//! Makes JSON text fit for a strict parser, and parses it.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::{memchr_iter, memmem};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::FindingCode;

/// The deepest nesting of arrays and objects that is read.
pub const MAX_DEPTH: usize = 512;

/// Parses one JSON document, reading invalid UTF-8 and lone surrogates as U+FFFD.
///
/// Unlike serde's, the error never quotes the input.
pub fn parse_document<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, FindingCode> {
    parse(trim(&repair(bytes, |_| {})))
}

pub(crate) fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, FindingCode> {
    if is_too_deep(text.as_bytes()) {
        return Err(FindingCode::TooDeep);
    }
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.disable_recursion_limit();
    let value = T::deserialize(&mut parser).and_then(|value| parser.end().map(|()| value));
    value.map_err(|error| match error.classify() {
        serde_json::error::Category::Data => FindingCode::UnexpectedShape,
        serde_json::error::Category::Eof => FindingCode::TornRecord,
        _ => FindingCode::Malformed,
    })
}

/// Trims as JavaScript does, which is what the agents' own readers do.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c == '\u{feff}' || (c.is_whitespace() && c != '\u{85}'))
}

/// Replaces invalid UTF-8 and lone surrogate escapes, copying only if there are any.
pub(crate) fn repair(bytes: &[u8], mut found: impl FnMut(FindingCode)) -> Cow<'_, str> {
    let mut text = str::from_utf8(bytes).map(Cow::Borrowed).unwrap_or_else(|_| {
        found(FindingCode::InvalidUtf8);
        String::from_utf8_lossy(bytes)
    });
    let mut next = find_lone_surrogate(text.as_bytes(), 0);
    if next.is_some() {
        found(FindingCode::LoneSurrogate);
    }
    while let Some(at) = next {
        text.to_mut().replace_range(at..at + 6, r"\ufffd");
        next = find_lone_surrogate(text.as_bytes(), at + 6);
    }
    text
}

fn find_lone_surrogate(text: &[u8], mut from: usize) -> Option<usize> {
    let unit_at = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(br"\u")?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit * 16 + char::from(digit).to_digit(16)?))
    };
    static ESCAPES: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new(br"\u"));
    loop {
        let at = from + ESCAPES.find(&text[from..])?;
        from = at + 2;
        match unit_at(at) {
            Some(0xd800..=0xdfff) if is_escaped(text, at) => {}
            Some(0xd800..=0xdbff) if matches!(unit_at(at + 6), Some(0xdc00..=0xdfff)) => {
                from = at + 12;
            }
            Some(0xd800..=0xdfff) => return Some(at),
            _ => {}
        }
    }
}

/// Whether an odd number of backslashes comes before `text[at]`.
pub(crate) fn is_escaped(text: &[u8], at: usize) -> bool {
    text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

fn is_too_deep(text: &[u8]) -> bool {
    // Counting is several times faster than following the strings, and settles most lines.
    if text.len() <= MAX_DEPTH
        || memchr_iter(b'{', text).count() + memchr_iter(b'[', text).count() <= MAX_DEPTH
    {
        return false;
    }
    let (mut depth, mut at) = (0_usize, 0);
    while let Some(byte) = text.get(at) {
        at += 1;
        match byte {
            b'{' | b'[' if depth == MAX_DEPTH => return true,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'"' => at = end_of_string(text, at),
            _ => {}
        }
    }
    false
}

fn end_of_string(text: &[u8], start: usize) -> usize {
    let mut quotes = memchr_iter(b'"', &text[start..]).map(|at| start + at);
    quotes.find(|at| !is_escaped(text, *at)).map_or(text.len(), |at| at + 1)
}
