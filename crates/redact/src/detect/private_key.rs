//! Private keys in PEM, OpenSSH, PGP and PuTTY armour.
//!
//! Only the base64 is masked, line by line. The armour stays, and so does whatever a tool put
//! around each line: line numbers, diff markers, quotes. Neither end of the key has to be there.

use std::ops::Range;

use bstr::ByteSlice as _;
use serde::{Deserialize, Serialize};

use super::{ahead, behind, is_one_of, leading, trailing};
use crate::MASK;
use crate::finding::{Finding, Layer};

pub(crate) const KEYWORDS: &[&str] =
    &["PRIVATE KEY----", "PRIVATE KEY ----", "PRIVATE KEY BLOCK----", PUTTY];
const PUTTY: &str = "Private-Lines: ";
const RULE: &[u8] = b"----";
/// Base64 of this length is key material wherever it stands on its line.
const LONG: usize = 20;

/// Where the last line left off. A later state masks at least what an earlier one does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum KeyBlock {
    #[default]
    Outside,
    Inside,
    /// The next line may be the short last one.
    AfterLongLine,
}

/// Follows a line of armour forwards, or backwards if it ends the key.
pub(crate) fn at(text: &[u8], hit: Range<usize>, block: &mut KeyBlock, found: &mut Vec<Finding>) {
    let keyword = &text[hit.clone()];
    if !KEYWORDS.iter().any(|listed| listed.as_bytes() == keyword) {
        return;
    }
    let before = behind(text, hit.start, 32);
    let label = trailing(before, |b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b' ');
    let words = before[before.len() - label..].trim_ascii_start();
    if keyword == PUTTY.as_bytes() || words.starts_with(b"BEGIN ") {
        let start = hit.end + leading(&text[hit.end..], |b| b == b'-');
        *block = body(text, start, KeyBlock::Inside, found);
    } else if words.starts_with(b"END ") {
        let before = &text[..hit.start - label];
        headless_body(&before[..before.len() - trailing(before, |b| b == b'-')], found);
        *block = KeyBlock::Outside;
    }
}

/// Masks the lines from `start` on for as long as they belong to a key.
pub(crate) fn body(
    text: &[u8],
    mut start: usize,
    mut block: KeyBlock,
    found: &mut Vec<Finding>,
) -> KeyBlock {
    loop {
        let is_end = |&at: &usize| text[at] == b'\n' || ends_body(&text[at..]);
        let end = (start..text.len()).find(is_end).unwrap_or(text.len());
        block = match Line::of(text, start..end) {
            Line::Long(runs) => {
                found.extend(runs.into_iter().map(finding));
                KeyBlock::AfterLongLine
            }
            Line::Short(run) if block == KeyBlock::AfterLongLine => {
                found.push(finding(run));
                // A PGP checksum or more of a damaged key may follow.
                KeyBlock::Inside
            }
            Line::Blank => block,
            Line::Filler => KeyBlock::Inside,
            Line::Short(_) | Line::Other => return KeyBlock::Outside,
        };
        match text.get(end) {
            Some(b'\n') => start = end + 1,
            Some(_) => return KeyBlock::Outside,
            None => return block,
        }
    }
}

/// Whether `text` starts with the next armour, which its own keyword deals with.
fn ends_body(text: &[u8]) -> bool {
    text.starts_with(RULE) || text.starts_with(PUTTY.as_bytes())
}

/// Masks the key material at the end of `text`, for a key whose start was cut off.
fn headless_body(text: &[u8], found: &mut Vec<Finding>) {
    let (mut last_line, mut is_last) = (None, true);
    let mut end = text.len();
    loop {
        let is_start = |&at: &usize| text[at - 1] == b'\n' || text[..at].ends_with(RULE);
        let start = (1..=end).rev().find(is_start).unwrap_or(0);
        match Line::of(text, start..end) {
            Line::Long(runs) => {
                found.extend(runs.into_iter().chain(last_line.take()).map(finding));
                is_last = false;
            }
            // What stands before the armour on its own line is no part of the key.
            _ if end == text.len() => {}
            Line::Blank => {}
            Line::Short(run) if is_last => (last_line, is_last) = (Some(run), false),
            _ => return,
        }
        if !text[..start].ends_with(b"\n") {
            return;
        }
        end = start - 1;
    }
}

fn finding<'r>(run: Range<usize>) -> Finding<'r> {
    Finding::new(run, Layer::PrivateKey, "private-key")
}

enum Line {
    /// Holds key material, in several runs if line ends were turned into spaces.
    Long(Vec<Range<usize>>),
    /// Holds nothing but a little base64.
    Short(Range<usize>),
    /// Holds decoration at most.
    Blank,
    /// An armour header, or masked already.
    Filler,
    Other,
}

impl Line {
    fn of(text: &[u8], line: Range<usize>) -> Self {
        let start = line.start + gutter(&text[line.clone()]);
        let mut runs = Vec::new();
        let mut others = 0;
        let mut short = None;
        let mut at = start;
        while at < line.end {
            // A leading `+` is far more often a diff's than the key's.
            at += leading(&text[at..line.end], |b| !is_base64(b));
            at += usize::from(at < line.end && at == start && text[at] == b'+');
            let run = at..at + leading(&text[at..line.end], is_base64);
            at = run.end;
            let value = &text[run.clone()];
            if is_key_material(value) {
                runs.push(run);
                short = None;
            } else if value.iter().any(u8::is_ascii_alphanumeric) {
                others += 1;
                short = Some(run).filter(|_| value != MASK.as_bytes());
            }
        }
        let content = text[start..line.end].trim_ascii();
        let is_line_count = text[..line.start].ends_with(PUTTY.as_bytes());
        if let Some(last) = runs.last() {
            let ends_key = |run: &Range<usize>| {
                run.start == last.end + 1 && text[run.end..line.end].trim_ascii().is_empty()
            };
            runs.extend(short.filter(ends_key).filter(|_| runs.len() > 1 || others == 1));
            Self::Long(runs)
        } else if others == 0 {
            Self::Blank
        } else if is_header(content) || is_line_count || content.contains_str(MASK) {
            Self::Filler
        } else {
            short.filter(|_| others == 1).map_or(Self::Other, Self::Short)
        }
    }
}

/// Returns the length of a line number, with the file name that grep puts before it.
fn gutter(line: &[u8]) -> usize {
    let indent = leading(line, |b| b == b' ');
    let word = ahead(line, indent, 256);
    let word = &word[..leading(word, |b| b != b' ')];
    let end_of_number = (1..word.len()).find_map(|at| {
        let separator =
            ["→", "\t", ":", "-", "|"].iter().find(|s| word[at..].starts_with_str(s))?;
        let digits = trailing(&word[..at], |b| b.is_ascii_digit());
        let is_number = digits > 0 && matches!(word[..at - digits], [] | [.., b':' | b'-']);
        is_number.then_some(at + separator.len())
    });
    end_of_number.map_or(0, |end| indent + end)
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

/// Tells base64 from the long paths and identifiers of code that mentions the armour.
fn is_key_material(run: &[u8]) -> bool {
    let capitals = run.iter().filter(|b| b.is_ascii_uppercase() || b.is_ascii_digit()).count();
    run.len() >= LONG && capitals * 4 >= run.len() && !run.contains_str(MASK)
}

fn is_header(line: &[u8]) -> bool {
    let line = &line[leading(line, |b| !b.is_ascii_alphabetic())..];
    line.split_once_str(":")
        .is_some_and(|(name, _)| is_one_of(name, "Proc-Type DEK-Info Version Comment Charset Hash"))
}
