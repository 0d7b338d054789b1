//! Exceptions to the rules.

use std::fmt;

use bstr::ByteSlice as _;
use serde::Deserialize;

use crate::PatternError;
use crate::finding::Finding;
use crate::pattern::Pattern;

/// How much of a line, on each side of a match, an allow list sees.
const MAX_LINE_CONTEXT: usize = 4096;

/// Findings to leave alone.
///
/// [`RuleSet::from_toml`](crate::RuleSet::from_toml) reads allow lists from a file; this type
/// builds one in code.
#[derive(Clone, Default)]
pub struct AllowList {
    pub(crate) entries: Vec<Entry>,
}

impl AllowList {
    /// Returns a list that allows nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allows secrets in which `regex` finds a match.
    pub fn regex(mut self, regex: &str) -> Result<Self, PatternError> {
        self.entries.push(Entry { regexes: vec![Pattern::new(regex)?], ..Entry::default() });
        Ok(self)
    }

    /// Allows secrets that contain `word`, in any ASCII case. The empty word allows nothing.
    #[must_use]
    pub fn stopword(mut self, word: &str) -> Self {
        self.entries.push(Entry { stopwords: vec![word.to_ascii_lowercase()], ..Entry::default() });
        self
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.entries.extend(other.entries);
    }

    pub(crate) fn allows(&self, text: &[u8], finding: &Finding) -> bool {
        self.entries.iter().any(|entry| entry.allows(text, finding))
    }
}

/// Shows no entries, which may spell out secrets.
impl fmt::Debug for AllowList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AllowList").field("entries", &self.entries.len()).finish()
    }
}

/// The text that an entry's regexes are tried on.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Target {
    #[default]
    Secret,
    Match,
    Line,
}

/// One `[[allowlists]]` table.
#[derive(Clone, Default)]
pub(crate) struct Entry {
    pub(crate) regexes: Vec<Pattern>,
    pub(crate) target: Target,
    /// In lower case.
    pub(crate) stopwords: Vec<String>,
    /// Whether both a regex and a stopword must match.
    pub(crate) needs_both: bool,
    /// The ids of the rules that it applies to; all if empty.
    pub(crate) rules: Vec<String>,
}

impl Entry {
    fn allows(&self, text: &[u8], finding: &Finding) -> bool {
        if !self.rules.is_empty() && !self.rules.iter().any(|id| id == finding.rule) {
            return false;
        }
        let secret = &text[finding.secret.clone()];
        let target = match self.target {
            Target::Secret => secret,
            Target::Match => &text[finding.matched.clone()],
            Target::Line => line_of(text, finding),
        };
        let by_regex = self.regexes.iter().any(|pattern| pattern.regex().is_match(target));
        let secret = secret.to_ascii_lowercase();
        let by_word = self.stopwords.iter().any(|w| !w.is_empty() && secret.contains_str(w));
        if self.needs_both { by_regex && by_word } else { by_regex || by_word }
    }
}

fn line_of<'t>(text: &'t [u8], finding: &Finding) -> &'t [u8] {
    let len = |bytes: &mut dyn Iterator<Item = &u8>| {
        bytes.take(MAX_LINE_CONTEXT).take_while(|&&b| b != b'\n').count()
    };
    let (start, end) = (finding.secret.start, finding.secret.end);
    &text[start - len(&mut text[..start].iter().rev())..end + len(&mut text[end..].iter())]
}
