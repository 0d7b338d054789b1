use std::ops::Range;

use bstr::{BString, ByteSlice as _};

use super::style::{Cleanup, SCISSORS, Style};

const SIGN_OFF: &[u8] = b"Signed-off-by: ";
const CHERRY_PICKED: &[u8] = b"(cherry picked from commit ";

/// Adds `key: value` where git will see it as a trailer of the commit, unless it is there.
///
/// It joins the trailers that are there, or else starts a paragraph. Bytes are
/// only ever inserted. A `---` line ends nothing, as in `git log`. The message
/// must not be one that [`would_abort`], and `value` must be one line.
pub fn add_trailer(message: &[u8], key: &str, value: &str, style: &Style) -> Vec<u8> {
    if trailer_values(message, key, style).iter().any(|present| present == value) {
        return message.into();
    }
    let lines = committed_lines(message, style);
    let block = trailer_block(&lines, style);
    let last = block.as_ref().map_or(lines.last(), |block| lines.get(block.end - 1));
    let (before, after) = message.split_at(last.map_or(0, |line| line.end));

    let is_crlf = before.lines_with_terminator().next().is_some_and(|l| l.ends_with(b"\r\n"));
    let newline = if is_crlf { "\r\n" } else { "\n" };
    let line_end = if before.ends_with(b"\n") { "" } else { newline };
    let gap = if block.is_some() { "" } else { newline };
    [before, format!("{line_end}{gap}{key}: {value}{newline}").as_bytes(), after].concat()
}

/// The values of the commit's trailers with this key, in any letter case.
pub fn trailer_values(message: &[u8], key: &str, style: &Style) -> Vec<BString> {
    let lines = committed_lines(message, style);
    let block = trailer_block(&lines, style).unwrap_or_default();
    let trailers = lines[block].iter().filter_map(|line| split_trailer(line.text));
    let matching = trailers.filter(|(name, _)| name.eq_ignore_ascii_case(key.as_bytes()));
    matching.map(|(_, value)| value.trim_ascii().into()).collect()
}

/// Whether git will refuse the message as empty, or as the untouched `template`.
///
/// Text below a scissors line never counts: git either drops it or looks for no
/// trailer in it. In verbatim mode git accepts white space, but a trailer would
/// become the subject, so that counts as empty too.
pub fn would_abort(message: &[u8], template: Option<&[u8]>, style: &Style) -> bool {
    let lines = cleaned(message, style);
    if style.cleanup == Cleanup::Verbatim {
        return lines.is_empty();
    }
    let mut template = cleaned(template.unwrap_or_default(), style);
    // It may have been remembered with the sign-off that `commit -s` adds.
    while template.pop_if(|line| is_filler(line)).is_some() {}
    let mut own = lines.strip_prefix(&template[..]).unwrap_or(&lines);
    if own.len() == lines.len() && own.first().is_some_and(|line| line.starts_with(b"amend! ")) {
        // `commit --fixup=amend:` wants a body.
        own = &own[1..];
    }
    own.iter().all(|line| is_filler(line))
}

struct Line<'a> {
    text: &'a [u8],
    /// The offset just after it, in the message.
    end: usize,
}

/// The lines that will be in the commit, from the first with text to the last.
fn committed_lines<'a>(message: &'a [u8], style: &Style) -> Vec<Line<'a>> {
    let is_scissors =
        |line: &Line| line.text.strip_prefix(style.comment.as_bytes()) == Some(SCISSORS.as_bytes());
    let mut end = 0;
    let mut lines: Vec<_> = message
        .lines_with_terminator()
        .map(|line| {
            end += line.len();
            // Git's white space lacks the form feed that `trim_ascii` has.
            let length = line.rfind_not_byteset(b" \t\r\n").map_or(0, |last| last + 1);
            Line { text: &line[..length], end }
        })
        .take_while(|line| !is_scissors(line))
        .filter(|line| style.cleanup != Cleanup::Strip || !line.text.starts_with(&style.comment))
        .skip_while(|line| line.text.is_empty())
        .collect();
    while lines.pop_if(|line| line.text.is_empty()).is_some() {}
    lines
}

/// The committed lines, with each run of empty ones made into one.
fn cleaned<'a>(message: &'a [u8], style: &Style) -> Vec<&'a [u8]> {
    let mut lines: Vec<_> = committed_lines(message, style).iter().map(|line| line.text).collect();
    lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
    lines
}

/// Whether a line does not count against a message being empty.
fn is_filler(line: &[u8]) -> bool {
    line.is_empty() || line.starts_with(SIGN_OFF)
}

/// Finds the last paragraph, if git takes it for trailers.
///
/// It does if that is not the subject and is all trailers, or a quarter
/// trailers with one of git's own among them.
fn trailer_block(lines: &[Line], style: &Style) -> Option<Range<usize>> {
    let is_comment = |line: &Line| line.text.starts_with(&style.parser_comment);
    let end = lines.iter().rposition(|line| !line.text.is_empty() && !is_comment(line))? + 1;
    let start = lines[..end].iter().rposition(|line| line.text.is_empty())? + 1;

    let (mut trailers, mut others, mut has_gits_own, mut in_trailer) = (0, 0, false, false);
    for line in &lines[start..end] {
        let is_gits_own = line.text.starts_with(SIGN_OFF) || line.text.starts_with(CHERRY_PICKED);
        if is_comment(line) {
            in_trailer = false;
        } else if is_gits_own || split_trailer(line.text).is_some() {
            trailers += 1;
            has_gits_own |= is_gits_own;
            in_trailer = true;
        } else if !(in_trailer && matches!(line.text[0], b' ' | b'\t' | b'\r')) {
            others += 1;
            in_trailer = false;
        }
    }
    (others == 0 || has_gits_own && trailers * 3 >= others).then_some(start..end)
}

fn split_trailer(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let (key, value) = line.split_once_str(":")?;
    let key = &key[..=key.rfind_not_byteset(b" \t")?];
    key.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-').then_some((key, value))
}
