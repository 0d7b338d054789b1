//! `config.json`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::folder::{Folder, SCHEMA_VERSION, parse_own};
use crate::model::{Json, Types, quoted};
use crate::roots::{PropertyPath, Roots, Settings};
use crate::{Error, Result};

pub(crate) const CONFIG: &str = "config.json";

#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Config {
    /// It is checked before the rest is parsed.
    schema_version: u32,
    /// The first is the primary one.
    pub(crate) languages: Vec<String>,
    pub(crate) version_root: Option<String>,
    version_property: PropertyPath,
    pub(crate) first_version: u64,
    pub(crate) reserved_kinds: BTreeSet<String>,
    roots: BTreeMap<String, Settings>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            languages: vec!["en".into()],
            version_root: None,
            version_property: PropertyPath(vec!["version".into()]),
            first_version: 0,
            reserved_kinds: BTreeSet::new(),
            roots: BTreeMap::new(),
        }
    }
}

impl Config {
    pub(crate) fn load(folder: &Folder) -> Result<Option<Self>> {
        let Some(text) = folder.read(CONFIG)? else { return Ok(None) };
        let config: Self = parse_own(CONFIG, &text)?;
        let is_tag = |tag: &&String| {
            tag.starts_with(|c: char| c.is_ascii_alphabetic())
                && tag.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        let languages = config.languages.iter().filter(is_tag).map(|tag| tag.to_lowercase());
        if config.languages.is_empty()
            || BTreeSet::from_iter(languages).len() < config.languages.len()
        {
            let reason = "must list one or more different languages, by tags such as en or pt-BR";
            return Err(Error::in_file(CONFIG, reason));
        }
        if config.roots.values().any(|settings| settings.version_property.is_some()) {
            return Err(Error::in_file(CONFIG, "must have versionProperty beside versionRoot"));
        }
        Ok(Some(config))
    }

    pub(crate) fn settings(&self, key: &str) -> Settings {
        let is_version_root = self.version_root.as_deref() == Some(key);
        Settings {
            version_property: is_version_root.then(|| self.version_property.clone()),
            ..self.roots.get(key).cloned().unwrap_or_default()
        }
    }

    /// Checks what it says of the current roots. Settings may outlive a root that `has_been`.
    pub(crate) fn check(
        &self,
        roots: &Roots,
        types: &Types,
        has_been: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let mut named = self.roots.keys().filter(|key| !has_been(key)).chain(&self.version_root);
        if let Some(key) = named.find(|key| !roots.contains_key(*key)) {
            let reason = format!("names the root {}, but roots/ has no such file", Json::of(key));
            return Err(Error::in_file(CONFIG, reason));
        }
        for (key, root) in roots {
            let invalid = |reason| Error::InvalidSchema {
                place: format!("roots/{}.json", quoted(key)),
                reason,
            };
            let body = &root.settings.body;
            if !types.follow(root.digest, &body.0).iter().any(Option::is_some) {
                return Err(invalid(format!(
                    "has no property {body}, which {CONFIG} names as its body"
                )));
            }
            if let (Some(path), None) = (&root.settings.version_property, root.version(types)) {
                let reason = "is the version root, and needs a non-negative integer `const` at";
                return Err(invalid(format!("{reason} {path}")));
            }
        }
        Ok(())
    }
}
