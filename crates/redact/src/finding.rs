//! What a scan reports, and the error for a finding that cannot be removed.

use std::ops::Range;

use crate::PersonalData;

/// The family of rules behind a finding. Of two findings with one range, the earlier layer counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Layer {
    Vendor,
    PrivateKey,
    KnownValue,
    Custom,
    Url,
    Assignment,
    Personal(PersonalData),
    Home,
}

impl Layer {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Vendor => "vendor",
            Self::PrivateKey => "private_key",
            Self::KnownValue => "known_value",
            Self::Custom => "custom",
            Self::Url => "url",
            Self::Assignment => "assignment",
            Self::Personal(_) => "pii",
            Self::Home => "home",
        }
    }
}

/// Bytes that have to go.
#[derive(Clone, Debug)]
pub(crate) struct Finding<'r> {
    pub(crate) secret: Range<usize>,
    /// The secret with the context that gave it away, for allow lists that target the match.
    pub(crate) matched: Range<usize>,
    pub(crate) layer: Layer,
    pub(crate) rule: &'r str,
}

impl<'r> Finding<'r> {
    pub(crate) fn new(secret: Range<usize>, layer: Layer, rule: &'r str) -> Self {
        Self { matched: secret.clone(), secret, layer, rule }
    }

    pub(crate) fn introduced_at(mut self, start: usize) -> Self {
        self.matched.start = start;
        self
    }
}

/// A rule still matched after its whole string was replaced, so nothing may be written.
///
/// In practice the cause is a custom rule that matches [`MASK`](crate::MASK) itself. The error
/// holds a rule's id and a position, never text from the input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "rule {rule:?} still matches after redaction, in the text at byte {offset}{}",
    line.map(|line| format!(" of line {line}")).unwrap_or_default()
)]
pub struct Refusal {
    rule: String,
    offset: usize,
    line: Option<u64>,
}

impl Refusal {
    pub(crate) fn new(rule: &str, offset: usize) -> Self {
        Self { rule: rule.to_owned(), offset, line: None }
    }

    pub(crate) fn on_line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Returns the id of the rule that still matches.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// Returns the byte offset, in the input, of the string that could not be cleaned.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Returns the number of the line, from 1, if it was fed to a [`Stream`](crate::Stream).
    pub fn line(&self) -> Option<u64> {
        self.line
    }
}
