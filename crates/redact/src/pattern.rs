//! Regexes over bytes that are checked at once but compiled on first use.

use std::ops::Range;
use std::sync::OnceLock;

use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;
use regex_syntax::hir::{Class, Hir, HirKind};

/// The most states that a user's regex may need, with its repetitions written out.
const MAX_SIZE: usize = 50_000;

/// Why a regex cannot be used.
///
/// It does not quote the regex, which in an allow list may spell out a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PatternError {
    /// The regex does not parse.
    #[error("{reason} at byte {offset} of the regex")]
    #[non_exhaustive]
    Syntax {
        /// What the parser objects to.
        reason: String,
        /// Where in the regex.
        offset: usize,
    },
    /// The regex would take too much memory.
    #[error("the regex is too large; lower its repetition counts")]
    TooLarge,
}

/// A user's regex.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    hir: Hir,
    regex: OnceLock<Regex>,
}

impl Pattern {
    pub(crate) fn new(pattern: &str) -> Result<Self, PatternError> {
        let hir = parse(pattern)?;
        if size(&hir) > MAX_SIZE {
            return Err(PatternError::TooLarge);
        }
        Ok(Self { hir, regex: OnceLock::new() })
    }

    pub(crate) fn groups(&self) -> usize {
        self.hir.properties().explicit_captures_len()
    }

    pub(crate) fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| compile(&self.hir))
    }
}

/// Compiles one of this crate's own regexes.
pub(crate) fn built_in(pattern: &str) -> Regex {
    compile(&parse(pattern).expect("every built-in regex has a test"))
}

/// Returns the first group that captured something, or else the whole match.
pub(crate) fn first_group(captures: &Captures) -> Option<Range<usize>> {
    let group = captures.iter().skip(1).flatten().find(|span| !span.is_empty());
    group.or_else(|| captures.get_group(0)).map(|span| span.range())
}

fn parse(pattern: &str) -> Result<Hir, PatternError> {
    // Unicode classes take about a hundred times longer to compile. `(?u)` still asks for them.
    let mut parser = regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build();
    parser.parse(pattern).map_err(|error| {
        let (reason, offset) = match error {
            regex_syntax::Error::Parse(e) => (e.kind().to_string(), e.span().start.offset),
            regex_syntax::Error::Translate(e) => (e.kind().to_string(), e.span().start.offset),
            _ => ("invalid syntax".to_owned(), 0),
        };
        PatternError::Syntax { reason, offset }
    })
}

fn compile(hir: &Hir) -> Regex {
    Regex::builder()
        .configure(Regex::config().utf8_empty(false).nfa_size_limit(None))
        .build_from_hir(hir)
        .expect("a parsed regex of bounded size compiles")
}

fn size(hir: &Hir) -> usize {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => 1,
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) => class.ranges().len().max(1),
        HirKind::Capture(capture) => size(&capture.sub).saturating_add(2),
        HirKind::Repetition(repetition) => {
            let copies = repetition.max.unwrap_or(repetition.min).max(1);
            size(&repetition.sub).saturating_mul(copies as usize)
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(size).fold(0, usize::saturating_add)
        }
    }
}
