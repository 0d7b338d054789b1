//! Custom rules, written in the TOML form that gitleaks uses.

use std::fmt;

use serde::Deserialize;

use crate::allow::{Entry, Target};
use crate::finding::{Finding, Layer};
use crate::pattern::{self, Pattern};
use crate::{AllowList, MASK, PatternError};

const MAX_RULES: usize = 1000;
/// Bounds the keyword automaton, which needs a few hundred bytes per byte of keyword.
const MAX_KEYWORD_BYTES: usize = 32 << 10;

/// Custom rules, and the allow list that came with them.
///
/// ```
/// use backtrail_redact::{Redactor, RuleSet};
///
/// let rules = RuleSet::from_toml(r#"
///     [[rules]]
///     id = "acme-ticket"
///     regex = 'acme-(\d{6})'
///     keywords = ["acme-"]
/// "#)?;
/// let redactor = Redactor::builder().rules(rules).build();
/// assert_eq!(*redactor.text("use acme-123456")?, "use acme-REDACTED");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct RuleSet {
    pub(crate) rules: Vec<Rule>,
    pub(crate) allow: AllowList,
    ignored: Vec<Ignored>,
}

/// A part of a rule file that has no effect.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ignored {
    /// An untrusted file's global allow list.
    AllowList,
    /// An untrusted file's `extend.disabledRules`.
    DisabledRules,
    /// `extend.path` or `extend.url`: no other file is read.
    ExtendedFile,
    /// The rule with this id, which has no regex. Transcripts have no paths to match.
    RuleWithoutRegex(String),
}

impl fmt::Display for Ignored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AllowList => f.write_str("the allow list, since this file may only add rules"),
            Self::DisabledRules => f.write_str("disabledRules, since this file may only add rules"),
            Self::ExtendedFile => f.write_str("the file named in [extend], which is not read"),
            Self::RuleWithoutRegex(id) => write!(f, "rule {id:?}, which has no regex"),
        }
    }
}

/// Why a rule file cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RuleError {
    /// The text is not TOML, or a table outside the rules has the wrong form.
    #[error("invalid rule file at line {line}: {reason}")]
    #[non_exhaustive]
    File {
        /// The line, from 1.
        line: usize,
        /// What is wrong there.
        reason: String,
    },
    /// A rule has a missing or wrong field.
    #[error("invalid rule {id:?}: {reason}")]
    #[non_exhaustive]
    Rule {
        /// The rule's id, or its number (`#1`) if it has none.
        id: String,
        /// What is wrong with it.
        reason: String,
    },
    /// A regex of a rule, or of the rule's allow list, cannot be used.
    #[error("invalid regex in rule {id:?}")]
    #[non_exhaustive]
    RuleRegex {
        /// The rule's id.
        id: String,
        /// What is wrong with the regex.
        source: PatternError,
    },
    /// A regex of the global allow list cannot be used.
    #[error("invalid regex in the allow list")]
    AllowListRegex(#[source] PatternError),
    /// The file has too many rules or keywords.
    #[error("more than {MAX_RULES} rules or {MAX_KEYWORD_BYTES} bytes of keywords")]
    TooLarge,
}

impl RuleSet {
    /// Reads a file that the user controls. Tables that are not about rules are skipped.
    pub fn from_toml(text: &str) -> Result<Self, RuleError> {
        let mut set = Self::read_rules(&parse(text)?)?;
        let Exceptions { allowlist, allowlists, extend } = parse(text)?;
        set.allow = allow_list(allowlist, allowlists).map_err(RuleError::AllowListRegex)?;
        if !extend.disabled_rules.is_empty() {
            let regexes = vec![Pattern::new("").map_err(RuleError::AllowListRegex)?];
            let rules = extend.disabled_rules;
            set.allow.entries.push(Entry { regexes, rules, ..Entry::default() });
        }
        Ok(set)
    }

    /// Reads a file that anyone may have written, such as one in a checkout. It can only add
    /// rules: whatever would weaken others is left out and listed by [`RuleSet::ignored`].
    pub fn from_untrusted_toml(text: &str) -> Result<Self, RuleError> {
        let file: File = parse(text)?;
        let mut set = Self::read_rules(&file)?;
        if file.allowlist.is_some() || file.allowlists.is_some() {
            set.ignored.push(Ignored::AllowList);
        }
        if file.extend.contains_key("disabledRules") {
            set.ignored.push(Ignored::DisabledRules);
        }
        Ok(set)
    }

    /// Returns the number of rules.
    pub fn len(&self) -> usize {
        self.rules.len()
    }

    /// Returns whether there are no rules. There may still be an allow list.
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Returns the parts of the file that have no effect, for the caller to report.
    pub fn ignored(&self) -> &[Ignored] {
        &self.ignored
    }

    fn read_rules(file: &File) -> Result<Self, RuleError> {
        if file.rules.len() > MAX_RULES {
            return Err(RuleError::TooLarge);
        }
        let mut set = Self::default();
        for (index, table) in file.rules.iter().enumerate() {
            let id = table.get("id").and_then(toml::Value::as_str);
            let id = id.map_or_else(|| format!("#{}", index + 1), str::to_owned);
            match Rule::read(&id, table.clone())? {
                Some(rule) => set.rules.push(rule),
                None => set.ignored.push(Ignored::RuleWithoutRegex(id)),
            }
        }
        let keywords = set.rules.iter().flat_map(|rule| &rule.keywords);
        if keywords.map(String::len).sum::<usize>() > MAX_KEYWORD_BYTES {
            return Err(RuleError::TooLarge);
        }
        if file.extend.contains_key("path") || file.extend.contains_key("url") {
            set.ignored.push(Ignored::ExtendedFile);
        }
        Ok(set)
    }
}

#[derive(Clone)]
pub(crate) struct Rule {
    id: String,
    pattern: Pattern,
    secret_group: usize,
    entropy: f64,
    pub(crate) keywords: Vec<String>,
    allow: AllowList,
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rule").field("id", &self.id).finish_non_exhaustive()
    }
}

impl Rule {
    fn read(id: &str, table: toml::Table) -> Result<Option<Self>, RuleError> {
        let invalid = |reason: String| RuleError::Rule { id: id.to_owned(), reason };
        let bad_regex = |source| RuleError::RuleRegex { id: id.to_owned(), source };
        let table: RuleTable = table.try_into().map_err(|error: toml::de::Error| {
            invalid(error.to_string().trim().replace('\n', " "))
        })?;
        let RuleTable { id, regex, path, secret_group, entropy, mut keywords, .. } = table;
        let allow = allow_list(table.allowlist, table.allowlists).map_err(bad_regex)?;
        let Some(regex) = regex.filter(|regex| !regex.is_empty()) else {
            let has_a_purpose = path.is_some() || !allow.entries.is_empty();
            return if has_a_purpose { Ok(None) } else { Err(invalid("it has no regex".into())) };
        };
        let pattern = Pattern::new(&regex).map_err(bad_regex)?;
        if secret_group > pattern.groups() {
            return Err(invalid(format!("the regex has no group {secret_group} for secretGroup")));
        }
        if keywords.iter().any(String::is_empty) {
            keywords.clear();
        }
        Ok(Some(Self { id, pattern, secret_group, entropy, keywords, allow }))
    }

    pub(crate) fn find<'r>(&'r self, text: &[u8], found: &mut Vec<Finding<'r>>) {
        for captures in self.pattern.regex().captures_iter(text) {
            let secret = match self.secret_group {
                0 => pattern::first_group(&captures),
                group => captures.get_group(group).map(|span| span.range()),
            };
            let (Some(secret), Some(matched)) = (secret, captures.get_match()) else { continue };
            let value = &text[secret.clone()];
            // A rule like `pin=(\S+)` has done its work once the group holds the mask.
            let masked = matched.len() > secret.len() && is_within_mask(text, secret.start, value);
            if value.is_empty() || masked || (self.entropy > 0.0 && entropy(value) <= self.entropy)
            {
                continue;
            }
            let matched = matched.range();
            let finding = Finding { secret, matched, layer: Layer::Custom, rule: &self.id };
            if !self.allow.allows(text, &finding) {
                found.push(finding);
            }
        }
    }
}

fn is_within_mask(text: &[u8], start: usize, value: &[u8]) -> bool {
    let mut starts = (start + value.len()).saturating_sub(MASK.len())..=start;
    starts.any(|at| text[at..].starts_with(MASK.as_bytes()))
}

/// Returns the Shannon entropy in bits per byte.
fn entropy(value: &[u8]) -> f64 {
    let mut counts = [0_usize; 256];
    for &byte in value {
        counts[usize::from(byte)] += 1;
    }
    let shares = counts.iter().filter(|&&n| n > 0).map(|&n| n as f64 / value.len() as f64);
    shares.map(|share| -share * share.log2()).sum()
}

/// Reports the line and not toml's excerpt of it: the same file holds the user's other settings.
fn parse<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, RuleError> {
    toml::from_str(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = 1 + text.bytes().take(offset).filter(|&b| b == b'\n').count();
        RuleError::File { line, reason: error.message().to_owned() }
    })
}

fn allow_list(one: Option<AllowTable>, more: Vec<AllowTable>) -> Result<AllowList, PatternError> {
    let entries = one.into_iter().chain(more).map(AllowTable::into_entry);
    Ok(AllowList { entries: entries.collect::<Result<_, _>>()? })
}

/// The part of a file that is read whether or not it is trusted.
#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    rules: Vec<toml::Table>,
    extend: toml::Table,
    allowlist: Option<serde::de::IgnoredAny>,
    allowlists: Option<serde::de::IgnoredAny>,
}

/// The part of a file that weakens rules.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Exceptions {
    allowlist: Option<AllowTable>,
    allowlists: Vec<AllowTable>,
    extend: Extend,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Extend {
    disabled_rules: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RuleTable {
    id: String,
    regex: Option<String>,
    path: Option<String>,
    #[serde(default)]
    secret_group: usize,
    #[serde(default)]
    entropy: f64,
    #[serde(default)]
    keywords: Vec<String>,
    allowlist: Option<AllowTable>,
    #[serde(default)]
    allowlists: Vec<AllowTable>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AllowTable {
    condition: Condition,
    regex_target: Target,
    regexes: Vec<String>,
    stopwords: Vec<String>,
    paths: Vec<String>,
    commits: Vec<String>,
    target_rules: Vec<String>,
}

#[derive(Default, PartialEq, Deserialize)]
enum Condition {
    #[default]
    #[serde(rename = "OR", alias = "or", alias = "||")]
    Or,
    #[serde(rename = "AND", alias = "and", alias = "&&")]
    And,
}

impl AllowTable {
    fn into_entry(self) -> Result<Entry, PatternError> {
        let regexes = self.regexes.iter().map(|regex| Pattern::new(regex));
        let regexes = regexes.collect::<Result<Vec<_>, _>>()?;
        let needs_all = self.condition == Condition::And;
        // A transcript has no path or commit, so a condition on either never holds.
        if needs_all && !(self.paths.is_empty() && self.commits.is_empty()) {
            return Ok(Entry::default());
        }
        Ok(Entry {
            needs_both: needs_all && !regexes.is_empty() && !self.stopwords.is_empty(),
            regexes,
            target: self.regex_target,
            stopwords: self.stopwords.iter().map(|word| word.to_ascii_lowercase()).collect(),
            rules: self.target_rules,
        })
    }
}
