//! Splitting a line into whole records, which are walked as JSON, and damage, which is text.

use std::borrow::Cow;
use std::ops::Range;

use crate::detect::private_key::KeyBlock;
use crate::escapes::Encoding;
use crate::json::{self, Stop};
use crate::rewrite::Rewriter;
use crate::scan::Scanner;
use crate::{Counts, Places, Refusal};

/// Redacts plain text.
pub(crate) fn text<'l>(
    scanner: &Scanner,
    text: &'l [u8],
    block: &mut KeyBlock,
    counts: &mut Counts,
) -> Result<Cow<'l, [u8]>, Refusal> {
    let mut rewriter = Rewriter::new(scanner, text, *block);
    rewriter.string(0..text.len(), Encoding::Plain, None)?;
    *block = rewriter.block;
    Ok(rewriter.finish(counts))
}

/// Redacts what should be a line of JSON Lines.
pub(crate) fn json<'l>(
    scanner: &Scanner,
    line: &'l [u8],
    places: &Places,
    block: &mut KeyBlock,
    counts: &mut Counts,
) -> Result<Cow<'l, [u8]>, Refusal> {
    const MAX_PASSES: usize = 4;
    let mut rewriter = Rewriter::new(scanner, line, *block);
    if whole_record(&mut rewriter, 0..line.len(), places, true)? {
        *block = rewriter.block;
        return Ok(rewriter.finish(counts));
    }

    // A mask in damaged text can swallow a quote, so that the result splits differently.
    let before = *block;
    *block = KeyBlock::Outside;
    let mut line = Cow::Borrowed(line);
    let mut masked = Counts::default();
    for _ in 0..MAX_PASSES {
        let mut rewriter = Rewriter::new(scanner, &line, before);
        damaged_line(&mut rewriter, places)?;
        *block = rewriter.block.max(*block);
        match rewriter.finish(&mut masked) {
            Cow::Owned(changed) => line = Cow::Owned(changed),
            Cow::Borrowed(_) => {
                *counts += masked;
                return Ok(line);
            }
        }
    }
    Err(Refusal::new("damaged-line", 0))
}

fn damaged_line(rewriter: &mut Rewriter, places: &Places) -> Result<(), Refusal> {
    let source = rewriter.source();
    if whole_record(rewriter, 0..source.len(), places, true)? {
        return Ok(());
    }
    let mut start = 0;
    for piece in source.split(|&b| b == 0) {
        if !piece.is_empty() || source.is_empty() {
            damaged_piece(rewriter, start..start + piece.len(), places)?;
        }
        start += piece.len() + 1;
    }
    Ok(())
}

/// Peels whole records off both ends of `range`, and redacts what is left as text.
fn damaged_piece(
    rewriter: &mut Rewriter,
    mut range: Range<usize>,
    places: &Places,
) -> Result<(), Refusal> {
    let source = rewriter.source();
    // An object that may be nested in a torn record, such as a tool's input, has no places.
    let mut at_top = range.start == 0;
    let first = range.start;
    while source[range.clone()].trim_ascii_start().starts_with(b"{") {
        let spare = at_top || ends_piece(source, &range);
        let Some(end) = record(rewriter, range.clone(), places, spare)? else { break };
        range.start = end;
        at_top = true;
    }

    let mut starts = Vec::new();
    let mut damage = range.clone();
    while let Some(start) = last_object(&source[damage.clone()]) {
        damage.end = damage.start + start;
        starts.push(damage.end);
    }
    if !damage.is_empty() || (range.start == first && starts.is_empty()) {
        rewriter.string(damage.clone(), Encoding::Plain, None)?;
    }
    let nested = matches!(source[damage].trim_ascii_end().last(), Some(b':' | b'[' | b','));
    let mut spare = !nested;
    while let Some(start) = starts.pop() {
        let object = start..starts.last().copied().unwrap_or(range.end);
        if !whole_record(rewriter, object.clone(), places, spare)? {
            rewriter.string(object, Encoding::Plain, None)?;
        }
        spare = true;
    }
    Ok(())
}

/// Whether `range` is exactly one object. A nested one would be followed by its parent's rest.
fn ends_piece(source: &[u8], range: &Range<usize>) -> bool {
    last_object(&source[range.clone()]) == Some(0)
}

/// Redacts the value at the start of `range` and returns its end, or does nothing.
fn record(
    rewriter: &mut Rewriter,
    range: Range<usize>,
    places: &Places,
    spare: bool,
) -> Result<Option<usize>, Refusal> {
    let mark = rewriter.mark();
    match json::value(rewriter, range, places, spare) {
        Ok(end) => Ok(Some(end)),
        Err(Stop::Refused(refusal)) => Err(refusal),
        Err(Stop::Malformed) => {
            rewriter.reset(mark);
            Ok(None)
        }
    }
}

/// Redacts `range` if it is one value and nothing else.
fn whole_record(
    rewriter: &mut Rewriter,
    range: Range<usize>,
    places: &Places,
    spare: bool,
) -> Result<bool, Refusal> {
    let mark = rewriter.mark();
    let end = record(rewriter, range.clone(), places, spare)?;
    let whole = end.is_some_and(|end| rewriter.source()[end..range.end].trim_ascii().is_empty());
    if !whole {
        rewriter.reset(mark);
    }
    Ok(whole)
}

/// Returns the start of what looks like an object at the end of `text`, by matching braces
/// backwards. Trying each `{` forwards would take quadratic time.
fn last_object(text: &[u8]) -> Option<usize> {
    let text = text.trim_ascii_end().strip_suffix(b"}")?;
    let (mut depth, mut in_string) = (0_usize, false);
    for at in memchr::memchr3_iter(b'"', b'{', b'}', text).rev() {
        match text[at] {
            b'"' => in_string ^= !json::is_escaped(text, at),
            _ if in_string => {}
            b'}' => depth += 1,
            _ if depth > 0 => depth -= 1,
            // Braces in prose or code, as in `${NAME}`, stay with the text around them.
            _ => return text[at + 1..].starts_with(b"\"").then_some(at),
        }
    }
    None
}
