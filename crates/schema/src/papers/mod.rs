//! The documents of one record, archive or release, in all languages.

mod document;
mod prose;

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use self::document::Document;
use self::prose::PLACEHOLDER;
pub use self::prose::Prose;
pub(crate) use self::prose::SECTIONS;
use crate::folder::{Files, Folder, SCHEMA_VERSION, parse_own, render};
use crate::model::Digest;
use crate::phrases::{Phrases, phrases};
use crate::{Error, Inventory, Result};

/// What documents are about.
pub(crate) struct Genre {
    pub(crate) folder: &'static str,
    /// The word after `json` on the declaration's fence.
    pub(crate) tag: &'static str,
    /// What the primary document must have.
    pub(crate) sections: &'static [&'static str],
}

/// The hashes of the prose that was last confirmed to say the same in each language.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Pairing {
    schema_version: u32,
    documents: BTreeMap<String, Digest>,
}

/// The files that share one name.
#[derive(Clone)]
pub(crate) struct Papers<'a> {
    pub(crate) folder: &'a Folder,
    pub(crate) languages: &'a [String],
    pub(crate) genre: &'static Genre,
    pub(crate) name: String,
}

/// The Markdown file of a language. The primary one has no tag in its name.
pub(crate) fn in_language(stem: &str, language: &str, languages: &[String]) -> String {
    if language == languages[0] { format!("{stem}.md") } else { format!("{stem}.{language}.md") }
}

impl Papers<'_> {
    pub(crate) fn stem(&self) -> String {
        format!("{}/{}", self.genre.folder, self.name)
    }

    pub(crate) fn file(&self, language: &str) -> String {
        in_language(&self.stem(), language, self.languages)
    }

    pub(crate) fn primary_file(&self) -> String {
        self.file(&self.languages[0])
    }

    pub(crate) fn snapshot_file(&self) -> String {
        format!("{}.schema.json", self.stem())
    }

    fn pair_file(&self) -> Option<String> {
        (self.languages.len() > 1).then(|| format!("{}.pair.json", self.stem()))
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = String> {
        let documents = self.languages.iter().map(|language| self.file(language));
        documents.chain([self.snapshot_file()]).chain(self.pair_file())
    }

    pub(crate) fn read(&self, language: &str) -> Result<Option<Document>> {
        let file = self.file(language);
        self.folder.read(&file)?.map(|text| Document::parse(file, text, self.genre.tag)).transpose()
    }

    fn require(&self, language: &str) -> Result<Document> {
        self.read(language)?.ok_or_else(|| Error::in_file(self.file(language), "is missing"))
    }

    pub(crate) fn declaration<T: DeserializeOwned>(&self) -> Result<T> {
        let primary = self.require(&self.languages[0])?;
        parse_own(&primary.file, &primary.declaration).map_err(|error| match error {
            Error::InvalidFile { file, reason } => {
                Error::in_file(file, format!("has a declaration that {reason}"))
            }
            error => error,
        })
    }

    pub(crate) fn snapshot(&self) -> Result<Inventory> {
        let file = self.snapshot_file();
        Inventory::from_snapshot(&file, &self.folder.require(&file)?)
    }

    /// Reads every language, and checks that they declare the same.
    pub(crate) fn documents(&self) -> Result<Vec<Document>> {
        let documents = self.languages.iter().map(|language| self.require(language));
        let documents = documents.collect::<Result<Vec<_>>>()?;
        match documents.iter().find(|one| one.declaration != documents[0].declaration) {
            Some(other) => Err(Error::in_file(
                &other.file,
                format!("has another declaration than {}", documents[0].file),
            )),
            None => Ok(documents),
        }
    }

    /// Checks that the prose is written, and confirmed to say the same in all languages.
    pub(crate) fn verify(&self) -> Result<()> {
        let documents = self.documents()?;
        if let Some(one) = documents.iter().find(|one| one.prose().contains(PLACEHOLDER)) {
            return Err(Error::in_file(
                &one.file,
                format!("still has a placeholder, `{PLACEHOLDER}`"),
            ));
        }
        for title in self.genre.sections {
            if documents[0].section(title).is_none_or(|text| text.is_empty()) {
                return Err(Error::in_file(
                    &documents[0].file,
                    format!("needs text under the heading {title}"),
                ));
            }
        }
        // A translation may have headings of its own.
        let is_text = |line: &str| !line.trim().is_empty() && !line.starts_with('#');
        if let Some(one) = documents.iter().find(|one| !one.prose().lines().any(is_text)) {
            return Err(Error::in_file(&one.file, "has no prose"));
        }
        let Some(file) = self.pair_file() else { return Ok(()) };
        let remedy = format!("once all languages say the same, `pair {}` confirms it", self.stem());
        let text = self.folder.read(&file)?;
        let text = text.ok_or_else(|| Error::in_file(&file, format!("is missing: {remedy}")))?;
        let confirmed: Pairing = parse_own(&file, &text)?;
        let hashes = self.hashes(&documents);
        match hashes
            .iter()
            .find(|(language, hash)| confirmed.documents.get(*language) != Some(hash))
        {
            Some((language, _)) => {
                Err(Error::in_file(self.file(language), format!("has been edited: {remedy}")))
            }
            None => Ok(()),
        }
    }

    /// Only the prose counts, so that rewriting a declaration or a region confirms nothing.
    fn hashes(&self, documents: &[Document]) -> BTreeMap<String, Digest> {
        self.languages
            .iter()
            .cloned()
            .zip(documents.iter().map(|one| Digest::of(&one.prose())))
            .collect()
    }

    /// The file that confirms these documents, if there are several languages.
    pub(crate) fn pairing(&self, documents: &[Document]) -> Option<(String, String)> {
        let pairing = Pairing { schema_version: SCHEMA_VERSION, documents: self.hashes(documents) };
        self.pair_file().map(|file| (file, render(&pairing)))
    }

    /// Makes documents whose one section says what the tool itself knows.
    pub(crate) fn compose(
        &self,
        declaration: &impl Serialize,
        text: impl Fn(&Phrases) -> &str,
    ) -> Result<Vec<Document>> {
        let document = |language: &String| {
            let prose = format!("## {}\n\n{}", self.genre.sections[0], text(phrases(language)));
            let title = format!("`{}`", self.name);
            Document::compose(
                self.file(language),
                &title,
                &prose,
                self.genre.tag,
                &render(declaration),
            )
        };
        self.languages.iter().map(document).collect()
    }

    /// The files of new documents, with their generated regions.
    pub(crate) fn fill(
        &self,
        documents: &[Document],
        region: impl Fn(&Phrases) -> String,
    ) -> Files {
        let file = |(one, language): (&Document, &String)| {
            (one.file.clone(), one.text_with(|| region(phrases(language))))
        };
        documents.iter().zip(self.languages).map(file).collect()
    }

    /// The same for the documents that are there.
    pub(crate) fn refresh(&self, region: impl Fn(&Phrases) -> String) -> Result<Files> {
        let mut files = Files::new();
        for language in self.languages {
            if let Some(one) = self.read(language)? {
                files.insert(one.file.clone(), one.text_with(|| region(phrases(language))));
            }
        }
        Ok(files)
    }
}
