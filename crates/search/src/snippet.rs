//! The stretch of a passage that shows why it was found.

use std::collections::HashSet;
use std::ops::Range;

/// In bytes of the passage.
const LENGTH: usize = 220;
const LEAD: usize = 50;
const MAX_STARTS: usize = 64;

/// One line of recorded text, with what matched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snippet {
    /// The text. An ellipsis stands for what is left out at either end.
    pub text: String,
    /// The bytes of it that matched, in order and apart.
    pub highlights: Vec<Range<usize>>,
}

impl Snippet {
    /// Cuts out the stretch that has the most terms. `spans` are in order, each with its term.
    pub(crate) fn new(text: &str, spans: &[(Range<usize>, usize)]) -> Self {
        let worth = |first: usize| {
            let limit = spans[first].0.start + LENGTH - LEAD;
            let near = spans[first..].iter().take_while(|(span, _)| span.start < limit);
            near.map(|(_, term)| term).collect::<HashSet<_>>().len()
        };
        let best = (0..spans.len().min(MAX_STARTS)).rev().max_by_key(|first| worth(*first));
        let anchor = best.map_or(0..0, |first| spans[first].0.clone());
        let lead = LEAD.max(LENGTH.saturating_sub(text.len() - anchor.start));
        let mut start = text.floor_char_boundary(anchor.start.saturating_sub(lead));
        let mut end = text.floor_char_boundary(start + LENGTH);
        if start > 0 {
            start += text[start..anchor.start].find([' ', '\n']).unwrap_or(0);
        }
        if let Some(tail) = text.get(anchor.end..end).filter(|_| end < text.len()) {
            end = tail.rfind([' ', '\n']).map_or(end, |at| anchor.end + at);
        }

        let mut snippet = Self::default();
        snippet.text.extend((start > 0).then_some('…'));
        let mut done = start;
        for (span, _) in spans.iter().filter(|(span, _)| span.end > start && span.start < end) {
            let span = span.start.max(start)..span.end.min(end);
            snippet.add(&text[done..span.start]);
            let from = snippet.text.len();
            snippet.add(&text[span.clone()]);
            snippet.highlights.push(from..snippet.text.len());
            done = span.end;
        }
        snippet.add(&text[done..end]);
        snippet.text.extend((end < text.len()).then_some('…'));
        snippet
    }

    /// Its text in order, each piece with whether it matched.
    pub fn pieces(&self) -> impl Iterator<Item = (&str, bool)> {
        let edges = self.highlights.iter().flat_map(|span| [span.start, span.end]);
        let mut start = 0;
        let pieces = edges.chain([self.text.len()]).enumerate().map(move |(number, end)| {
            (&self.text[std::mem::replace(&mut start, end)..end], number % 2 == 1)
        });
        pieces.filter(|(text, _)| !text.is_empty())
    }

    fn add(&mut self, text: &str) {
        for c in text.chars() {
            if !c.is_whitespace() && !c.is_control() {
                self.text.push(c);
            } else if !self.text.is_empty() && !self.text.ends_with([' ', '…']) {
                self.text.push(' ');
            }
        }
    }
}
