//! A tolerant reader of `.env` files.

use bstr::ByteSlice as _;

/// Returns each name with its value as written, between the quotes if it has any.
///
/// Assignments that are commented out are included: they tend to hold the production secret.
pub(crate) fn assignments(mut rest: &[u8]) -> Vec<(&[u8], &[u8])> {
    rest = rest.strip_prefix("\u{feff}".as_bytes()).unwrap_or(rest);
    let mut assignments = Vec::new();
    while !rest.is_empty() {
        let line_len = rest.find_byte(b'\n').unwrap_or(rest.len());
        if let Some(equals) = rest[..line_len].find_byteset(b"=:")
            && let Some(name) = name(&rest[..equals])
        {
            let written = rest[equals + 1..line_len].trim_ascii_start();
            match quoted(&rest[line_len - written.len()..]) {
                Some(value) => assignments.push((name, value)),
                None => assignments.push((name, unquoted(written))),
            }
        }
        // The lines of a quoted value are read again, so that a stray quote hides nothing.
        rest = rest.get(line_len + 1..).unwrap_or_default();
    }
    assignments
}

fn name(text: &[u8]) -> Option<&[u8]> {
    let text = text.trim_ascii();
    let text = text.strip_prefix(b"#").unwrap_or(text).trim_ascii();
    let name = text.strip_prefix(b"export ").unwrap_or(text).trim_ascii();
    let valid = name.iter().all(|b| b.is_ascii_alphanumeric() || b"_.-".contains(b));
    (valid && !name.is_empty()).then_some(name)
}

fn quoted(text: &[u8]) -> Option<&[u8]> {
    let (&quote, rest) = text.split_first().filter(|(quote, _)| b"\"'`".contains(quote))?;
    let is_end = |&at: &usize| quote != b'"' || !crate::json::is_escaped(rest, at);
    memchr::memchr_iter(quote, rest).find(is_end).map(|end| &rest[..end])
}

fn unquoted(text: &[u8]) -> &[u8] {
    let comment = text.windows(2).position(|pair| matches!(pair, b" #" | b"\t#"));
    let value = text[..comment.unwrap_or(text.len())].trim_ascii();
    value.strip_prefix(b"\"").or_else(|| value.strip_prefix(b"'")).unwrap_or(value)
}
