//! Colours code, line by line, with a handful of classes.

use std::cell::Cell;
use std::ops::Range;
use std::sync::LazyLock;

use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::Html;

/// A longer line is data, on which a grammar's patterns can take seconds.
const MAX_LINE_LENGTH: usize = 500;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);

/// The first that fits the innermost scope wins.
static CLASSES: LazyLock<Vec<(Scope, &str)>> = LazyLock::new(|| {
    let classes = [
        ("comment", "c"),
        ("string.unquoted", ""),
        ("string", "s"),
        ("constant", "n"),
        ("keyword.operator", ""),
        ("keyword", "k"),
        ("storage", "k"),
        ("entity.name.function", "f"),
        ("support.function", "f"),
        ("variable.function", "f"),
        ("entity.name", "t"),
        ("entity.other.attribute-name", "f"),
        ("support.type", "t"),
        ("support.class", "t"),
        ("markup.heading", "k"),
        ("markup.raw", "s"),
        ("markup.inserted", "s"),
        ("markup.deleted", "x"),
    ];
    classes.map(|(name, class)| (Scope::new(name).expect("it is short"), class)).into()
});

/// How many more bytes of code a page may colour. The rest is plain.
#[derive(Debug)]
pub(crate) struct Ink(Cell<usize>);

impl Ink {
    pub(crate) fn new(bytes: usize) -> Self {
        Self(Cell::new(bytes))
    }

    fn spend(&self, bytes: usize) -> bool {
        self.0.replace(self.0.get().saturating_sub(bytes)) > bytes
    }
}

/// Takes the lines of one text in order.
#[derive(Clone)]
pub(crate) struct Highlighter<'a> {
    ink: &'a Ink,
    state: Option<(ParseState, ScopeStack)>,
}

impl<'a> Highlighter<'a> {
    /// `language` is a file's path, or the word after a code fence.
    pub(crate) fn new(language: &str, ink: &'a Ink) -> Self {
        let name = language.rsplit('/').next().unwrap_or_default();
        let name = if matches!(name, "shell" | "console") { "sh" } else { name };
        let tokens = [name, name.rsplit('.').next().unwrap_or_default()];
        let mut tokens = tokens.into_iter().filter(|token| !token.is_empty());
        let syntax = tokens.find_map(|token| SYNTAXES.find_syntax_by_token(token));
        Self { ink, state: syntax.map(|syntax| (ParseState::new(syntax), ScopeStack::new())) }
    }

    pub(crate) fn line(&mut self, text: &str) -> Html {
        self.marked_line(text, 0..0)
    }

    /// Colours a line, and marks some of its bytes, which must be whole characters.
    pub(crate) fn marked_line(&mut self, text: &str, marked: Range<usize>) -> Html {
        let pieces = self.pieces(text).unwrap_or_else(|| vec![(0..text.len(), "")]);
        let mut html = Html::default();
        let parts = [0..marked.start, marked.clone(), marked.end..text.len()];
        for (part, is_marked) in parts.into_iter().zip([false, !marked.is_empty(), false]) {
            html.0.extend(is_marked.then_some("<mark>"));
            for (piece, class) in &pieces {
                let (start, end) = (piece.start.max(part.start), piece.end.min(part.end));
                if start < end && class.is_empty() {
                    html.push_text(&text[start..end]);
                } else if start < end {
                    html.0.extend(["<span class=\"", class, "\">"]);
                    html.push_text(&text[start..end]);
                    html.0.push_str("</span>");
                }
            }
            html.0.extend(is_marked.then_some("</mark>"));
        }
        html
    }

    /// Colours a whole text, for a `pre` element.
    pub(crate) fn block(mut self, text: &str) -> Html {
        let mut html = Html::default();
        for line in text.lines() {
            html.push(&self.line(line));
            html.0.push('\n');
        }
        html
    }

    fn pieces(&mut self, text: &str) -> Option<Vec<(Range<usize>, &'static str)>> {
        let (parser, stack) = self.state.as_mut()?;
        if text.len() > MAX_LINE_LENGTH || !self.ink.spend(text.len() + 1) {
            return None;
        }
        let changes = parser.parse_line(text, &SYNTAXES).ok()?;
        let mut pieces: Vec<(Range<usize>, _)> = Vec::new();
        for (range, change) in ScopeRangeIterator::new(&changes, text) {
            stack.apply(change).ok()?;
            match (pieces.last_mut(), class_of(stack)) {
                _ if range.is_empty() => {}
                (Some((last, before)), class) if *before == class => last.end = range.end,
                (_, class) => pieces.push((range, class)),
            }
        }
        Some(pieces)
    }
}

fn class_of(stack: &ScopeStack) -> &'static str {
    let class = |scope: &Scope| CLASSES.iter().find(|(known, _)| known.is_prefix_of(*scope));
    stack.as_slice().iter().rev().find_map(class).map_or("", |(_, class)| class)
}
