use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::folder::{parse, read_given};
use crate::model::Json;
use crate::{Error, Result};

/// The sections of a record.
pub(crate) const SECTIONS: [&str; 3] = ["Summary", "Compatibility", "Verification"];
/// Marks what the author has yet to write.
pub(super) const PLACEHOLDER: &str = "TODO(schema)";

const PROMPTS: [&str; 3] = [
    "Say what has changed, and why.",
    "Say how new readers treat old data, and how old readers treat new data.",
    "List the checks that were really run.",
];

/// The author's explanation of a record, in each language.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prose(BTreeMap<String, Sections>);

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "an object with a summary, compatibility and verification"
)]
struct Sections {
    summary: String,
    compatibility: String,
    verification: String,
}

impl Prose {
    /// Reads a JSON object that has `summary`, `compatibility` and `verification` for each language.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        parse(&path.as_ref().display().to_string(), &read_given(path.as_ref())?).map(Self)
    }

    /// Adds a language.
    ///
    /// `compatibility` says how new readers treat old data and how old readers treat new data.
    /// `verification` lists the checks that were really run.
    #[must_use]
    pub fn with(
        mut self,
        language: &str,
        summary: &str,
        compatibility: &str,
        verification: &str,
    ) -> Self {
        let [summary, compatibility, verification] =
            [summary, compatibility, verification].map(String::from);
        self.0.insert(language.into(), Sections { summary, compatibility, verification });
        self
    }

    pub(crate) fn placeholders(languages: &[String]) -> Self {
        let [summary, compatibility, verification] =
            PROMPTS.map(|prompt| format!("{PLACEHOLDER}: {prompt}"));
        let add = |prose: Self, language: &String| {
            prose.with(language, &summary, &compatibility, &verification)
        };
        languages.iter().fold(Self::default(), add)
    }

    pub(crate) fn check(&self, languages: &[String]) -> Result<()> {
        if let Some(extra) = self.0.keys().find(|language| !languages.contains(language)) {
            let language = Json::of(extra);
            return Err(Error::refused(format!(
                "the prose has the language {language}, which is not configured"
            )));
        }
        for language in languages {
            if let Some((title, _)) = self.sections(language).find(|(_, text)| text.is_empty()) {
                let key = title.to_lowercase();
                return Err(Error::refused(format!(
                    "the prose has no {key} in the language {language}"
                )));
            }
        }
        Ok(())
    }

    /// Each section's title and text.
    pub(crate) fn sections(&self, language: &str) -> impl Iterator<Item = (&'static str, String)> {
        let texts =
            self.0.get(language).map(|one| [&*one.summary, &one.compatibility, &one.verification]);
        SECTIONS
            .into_iter()
            .zip(texts.unwrap_or_default().map(|text| text.trim().replace("\r\n", "\n")))
    }
}
