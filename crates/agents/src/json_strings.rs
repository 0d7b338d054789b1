//! Finds the strings in JSON text, for edits that must leave every other byte alone.

use std::ops::Range;

use backtrail_transcript::MAX_DEPTH;
use memchr::memchr2;

/// A string that is a value.
pub(crate) struct JsonString<'a> {
    /// How many objects and arrays it is in.
    pub depth: usize,
    /// Its key, or that of the array that it is in, as written.
    pub key: &'a [u8],
    /// What is between its quotes.
    pub range: Range<usize>,
}

/// Lists the strings of a document in order. Damaged text gives some list, and no failure.
pub(crate) fn strings(json: &[u8]) -> impl Iterator<Item = JsonString<'_>> {
    let (mut at, mut key, mut outer_keys) = (0, &json[..0], Vec::new());
    std::iter::from_fn(move || {
        loop {
            let byte = *json.get(at)?;
            at += 1;
            match byte {
                b'{' | b'[' if outer_keys.len() > MAX_DEPTH => return None,
                b'{' | b'[' => outer_keys.push(key),
                b'}' | b']' => key = outer_keys.pop().unwrap_or_default(),
                b'"' => {
                    let range = at..closing_quote(json, at)?;
                    at = range.end + 1;
                    if !json[at..].trim_ascii_start().starts_with(b":") {
                        return Some(JsonString { depth: outer_keys.len(), key, range });
                    }
                    key = &json[range];
                }
                _ => {}
            }
        }
    })
}

fn closing_quote(json: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr2(b'"', b'\\', json.get(at..)?)?;
        if json[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}
