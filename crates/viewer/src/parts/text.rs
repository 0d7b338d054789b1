//! Cuts recorded text down to what a page shows of it.

use std::borrow::Cow;

use super::view::View;
use crate::html::{Highlighter, Html, markdown};

/// How much of a text is shown at first.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) bytes: usize,
    pub(crate) lines: usize,
}

pub(crate) const PROMPT: Size = Size { bytes: 2 << 10, lines: 20 };
pub(crate) const REPLY: Size = Size { bytes: 16 << 10, lines: 300 };
pub(crate) const FOLDED: Size = Size { bytes: 3 << 10, lines: 40 };

/// Renders the texts of one thing, and remembers whether any was too long.
pub(crate) struct Cutter<'a> {
    pub(crate) view: &'a View,
    pub(crate) has_cut: bool,
}

impl<'a> Cutter<'a> {
    pub(crate) fn new(view: &'a View) -> Self {
        Self { view, has_cut: false }
    }

    pub(crate) fn start_of<'t>(&mut self, text: &'t str, size: Size) -> &'t str {
        let text = text.trim_end();
        let start = start_of(text, self.view.limit(size.bytes), self.view.limit(size.lines));
        self.has_cut |= start.len() < text.len();
        start
    }

    pub(crate) fn prose(&mut self, text: &str, size: Size) -> Html {
        markdown(self.start_of(text, size), &self.view.ink)
    }

    pub(crate) fn code(&mut self, text: &str, language: &str) -> Html {
        let text = without_colours(self.start_of(text, FOLDED));
        Highlighter::new(language, &self.view.ink).block(&text)
    }
}

/// Cuts at the end of a line, unless that would lose more than half.
fn start_of(text: &str, bytes: usize, lines: usize) -> &str {
    let start = &text[..text.floor_char_boundary(bytes)];
    let mut ends = start.match_indices('\n').map(|(at, _)| at);
    let last = || start.rfind('\n').filter(|end| start.len() < text.len() && *end > bytes / 2);
    &start[..ends.nth(lines - 1).or_else(last).unwrap_or(start.len())]
}

/// Takes out a terminal's colour codes. Every other control character gets spelled out.
fn without_colours(text: &str) -> Cow<'_, str> {
    let Some((first, rest)) = text.split_once("\x1b[") else { return text.into() };
    let mut plain = first.to_owned();
    for piece in rest.split("\x1b[") {
        match piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m') {
            Some(after) => plain.push_str(after),
            None => plain.extend(["\x1b[", piece]),
        }
    }
    plain.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_cut_between_lines_or_characters() {
        assert_eq!(start_of("a\nb\nc", 99, 2), "a\nb");
        assert_eq!(start_of("one two\nthree", 10, 9), "one two");
        assert_eq!(start_of("a\nééééé", 9, 9), "a\nééé");
        assert_eq!(start_of("a\nb", usize::MAX, usize::MAX), "a\nb");
    }

    #[test]
    fn only_colours_are_dropped() {
        assert_eq!(without_colours("\x1b[1;31mno\x1b[m\x1b[2J"), "no\x1b[2J");
    }
}
