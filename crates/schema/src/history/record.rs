//! One acknowledged change.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Decision, Ends};
use crate::folder::{SCHEMA_VERSION, render};
use crate::model::{Digest, Json, quoted};
use crate::papers::{Document, Genre, Papers, SECTIONS};
use crate::phrases::Phrases;
use crate::roots::{Roots, Transition, transitions};
use crate::{Comparison, Error, Prose, Result};

pub(crate) static RECORDS: Genre =
    Genre { folder: "changes", tag: "schema-change", sections: &SECTIONS };

/// With a language and a suffix, a file's name is still short enough.
const MAX_ID: usize = 128;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Declaration {
    schema_version: u32,
    pub(crate) id: String,
    pub(crate) baseline: bool,
    pub(crate) changes: Vec<Entry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entry {
    pub(crate) root: String,
    /// Null must be written out, so that a lost line is not taken for it.
    #[serde(deserialize_with = "Option::deserialize")]
    pub(crate) previous: Option<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub(crate) after: Option<Digest>,
    pub(crate) decision: Decision,
}

impl Declaration {
    /// Declares the way from the ends of the chains to `current`.
    pub(crate) fn new(id: &str, ends: &Ends, current: &Roots, decision: Decision) -> Self {
        let entry = |Transition { key, after, .. }| Entry {
            root: key.into(),
            previous: ends.records.get(key).cloned(),
            after: after.map(|root| root.digest),
            decision,
        };
        Self {
            schema_version: SCHEMA_VERSION,
            id: id.into(),
            baseline: ends.records.is_empty(),
            changes: transitions(&ends.roots, current).map(entry).collect(),
        }
    }

    /// Reads one, and checks all that needs no other record.
    pub(crate) fn load(papers: &Papers) -> Result<Self> {
        let declaration: Self = papers.declaration()?;
        match declaration.fault(&papers.name) {
            Some(fault) => Err(Error::in_file(papers.primary_file(), fault)),
            None => Ok(declaration),
        }
    }

    fn fault(&self, name: &str) -> Option<String> {
        let Some(first) = self.changes.first() else { return Some("declares no change".into()) };
        let is_start =
            |one: &Entry| one.previous.is_none() && one.decision == Decision::SameVersion;
        let mut roots = HashSet::new();
        if self.id != name {
            Some(format!("declares the id {}, which is not its name", Json::of(&self.id)))
        } else if let Some(again) = self.changes.iter().find(|one| !roots.insert(&one.root)) {
            Some(format!("names the root {} twice", quoted(&again.root)))
        } else if self.changes.iter().any(|one| one.decision != first.decision) {
            Some("must have one decision for all its roots".into())
        } else if self.baseline && !self.changes.iter().all(is_start) {
            Some("is the baseline, so each root must have no `previous`, and `same-version`".into())
        } else {
            None
        }
    }
}

pub(crate) fn check_id(id: &str) -> Result<()> {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9'))
    };
    let is_date =
        |text: &str| text.parse::<jiff::civil::Date>().is_ok_and(|date| date.to_string() == text);
    let has_date =
        id.split_at_checked(10).is_some_and(|(date, slug)| is_date(date) && slug.starts_with('-'));
    if has_date && id.split('-').all(is_word) && id.len() <= MAX_ID {
        return Ok(());
    }
    Err(Error::refused(format!(
        "{} is no record id, which is a date and lowercase words, such as 2026-03-02-add-label",
        Json::of(id)
    )))
}

/// Makes a record's documents. Those that are there keep all that `prose` does not replace.
pub(crate) fn compose_record(
    papers: &Papers,
    declaration: &Declaration,
    prose: Option<&Prose>,
) -> Result<Vec<Document>> {
    let (declaration, placeholders) = (render(declaration), Prose::placeholders(papers.languages));
    let mut documents = Vec::new();
    for language in papers.languages {
        let sections: Vec<_> = prose.unwrap_or(&placeholders).sections(language).collect();
        let has_sections =
            |old: &Document| SECTIONS.iter().all(|title| old.section(title).is_some());
        let mut document = match papers.read(language)? {
            Some(old) if prose.is_none() => {
                documents.push(old.with_declaration(&declaration)?);
                continue;
            }
            Some(old) if has_sections(&old) => old.with_declaration(&declaration)?,
            Some(old) => {
                let reason = format!(
                    "lacks one of the headings {}, so edit its prose by hand",
                    SECTIONS.join(", ")
                );
                return Err(Error::in_file(old.file, reason));
            }
            None => {
                let headings =
                    SECTIONS.map(|title| format!("## {title}\n\n")).concat() + "## Changes";
                Document::compose(
                    papers.file(language),
                    &papers.name,
                    &headings,
                    RECORDS.tag,
                    &declaration,
                )?
            }
        };
        for (count, (title, text)) in (1..).zip(&sections) {
            let has_all = |one: &Document| {
                sections[..count]
                    .iter()
                    .all(|(title, text)| one.section(title).as_ref() == Some(text))
            };
            document = document.with_section(title, text).ok().filter(has_all).ok_or_else(|| {
                Error::refused(format!(
                    "the prose's {} in the language {language} would not stay in its section: it has \
                     a heading of that level, an open fence or a declaration",
                    title.to_lowercase()
                ))
            })?;
        }
        documents.push(document);
    }
    Ok(documents)
}

/// The generated region of a record or a release. It has only what is stable.
pub(crate) fn list_changes(comparison: &Comparison, phrases: &Phrases) -> String {
    let line = |change: &crate::Change| {
        let flag =
            change.requires_compatibility_review.then(|| format!(" ({})", phrases.needs_review));
        format!(
            "- `{}{}`: `{}`{}\n",
            quoted(&change.root),
            change.path,
            change.kind,
            flag.unwrap_or_default()
        )
    };
    let mut lines: Vec<_> = comparison.changes.iter().map(line).collect();
    lines.dedup();
    if lines.is_empty() { phrases.unchanged.into() } else { lines.concat() }
}
