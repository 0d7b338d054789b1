//! Matching the table of vendors' token formats.

use std::ops::Range;
use std::sync::OnceLock;

use regex_automata::Input;
use regex_automata::meta::Regex;

use super::formats::{FORMATS, Shape, TokenFormat};
use super::{ahead, behind, leading, starts_word, trailing, value};
use crate::finding::{Finding, Layer};
use crate::{MASK, pattern};

/// No format has fewer bytes after a prefix. Checking first spares most regexes their compilation.
const MIN_BODY_LEN: usize = 10;
/// No prefix has more letters before its first punctuation.
const MAX_PREFIX_LEN: usize = 12;
/// No format has more bytes before a marker.
const MAX_HEAD_LEN: usize = 128;

/// The search through one text.
#[derive(Default)]
pub(crate) struct Search {
    /// The formats that were tried on the current word, each with the end of that word. Trying a
    /// format once a word, and not once a keyword, keeps the scan linear.
    tried: Vec<(usize, usize)>,
}

impl Search {
    pub(crate) fn at(
        &mut self,
        text: &[u8],
        hit: Range<usize>,
        index: usize,
        found: &mut Vec<Finding>,
    ) {
        let format = &FORMATS[index];
        if !format.keywords.iter().any(|keyword| keyword.as_bytes() == &text[hit.clone()]) {
            return;
        }
        let start = match format.shape {
            Shape::Marker => hit.start - trailing(behind(text, hit.start, MAX_HEAD_LEN), in_word),
            _ if leading(ahead(text, hit.end, MIN_BODY_LEN), in_word) < MIN_BODY_LEN => return,
            Shape::Prefix if !starts_token(text, hit.start, found) => return,
            _ => hit.start,
        };
        self.tried.retain(|&(_, end)| end > hit.start);
        if self.tried.iter().any(|&(tried, _)| tried == index) {
            return;
        }
        let end = hit.end + leading(&text[hit.end..], in_word);
        self.tried.push((index, end));

        let regex = regex(index);
        let mut captures = regex.create_captures();
        let mut from = start;
        loop {
            regex.search_captures(&Input::new(text).span(from..end), &mut captures);
            let Some(secret) = pattern::first_group(&captures) else { return };
            // An open-ended match may have swallowed the prefix of a token that is glued to it.
            from = secret.end.saturating_sub(MAX_PREFIX_LEN).max(secret.start + 1);
            if (format.shape != Shape::Prefix || starts_token(text, secret.start, found))
                && ends_token(&text[secret.end..])
                && !is_imitation(format, &text[secret.clone()])
                && !is_inside_base64(text, &secret)
            {
                found.push(Finding::new(secret, Layer::Vendor, format.id));
            }
        }
    }
}

fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric()
        || matches!(
            byte,
            b'_' | b'-'
                | b'.'
                | b'+'
                | b'/'
                | b'='
                | b'~'
                | b':'
                | b'|'
                | b'$'
                | b'!'
                | b'%'
                | b'@'
        )
}

fn starts_token(text: &[u8], at: usize, found: &[Finding]) -> bool {
    let is_glued = |earlier: &Finding| {
        (earlier.secret.start + MIN_BODY_LEN..=earlier.secret.end).contains(&at)
    };
    starts_word(text, at) || found.iter().rev().take(4).any(is_glued)
}

fn ends_token(rest: &[u8]) -> bool {
    let mut prefixes = FORMATS.iter().flat_map(|format| format.keywords);
    !rest.first().is_some_and(u8::is_ascii_alphanumeric)
        || prefixes.any(|prefix| rest.starts_with(prefix.as_bytes()))
}

/// Whether a token of letters and digits is a chance piece of some longer base64.
fn is_inside_base64(text: &[u8], token: &Range<usize>) -> bool {
    const CONTEXT: usize = 48;
    let before = behind(text, token.start, CONTEXT);
    text[token.clone()].iter().all(u8::is_ascii_alphanumeric)
        && matches!(before.last(), Some(b'+' | b'/'))
        && trailing(before, |b| b.is_ascii_alphanumeric() || b == b'+' || b == b'/') == CONTEXT
        && value::is_opaque(before)
}

/// Whether a match is a placeholder, or an identifier that happens to start with the prefix.
fn is_imitation(format: &TokenFormat, token: &[u8]) -> bool {
    let body = format.keywords.iter().find_map(|prefix| token.strip_prefix(prefix.as_bytes()));
    let body = body.unwrap_or(token);
    let is_filler = |word: &[u8]| word.iter().all(|b| b.eq_ignore_ascii_case(&b'x'));
    let is_word = |word: &[u8]| word.len() <= 16 && word.iter().all(u8::is_ascii_lowercase);
    let mut words = body.split(|b| b"_-./".contains(b));
    words.all(|word| is_word(word) || is_filler(word) || word == MASK.as_bytes())
}

fn regex(index: usize) -> &'static Regex {
    static REGEXES: [OnceLock<Regex>; FORMATS.len()] = [const { OnceLock::new() }; FORMATS.len()];
    REGEXES[index].get_or_init(|| {
        let TokenFormat { keywords, regex, shape, .. } = &FORMATS[index];
        let keywords: Vec<_> = keywords.iter().map(|word| regex_syntax::escape(word)).collect();
        let keywords = keywords.join("|");
        pattern::built_in(&match shape {
            Shape::Prefix => format!("(?:{keywords})(?:{regex})"),
            Shape::Address => format!("(?:{keywords})({regex})"),
            Shape::Marker => (*regex).to_owned(),
        })
    })
}
