use std::collections::HashMap;
use std::path::Path;

use crate::classify::compare;
use crate::config::Config;
use crate::folder::{Folder, read_given};
use crate::model::{Digest, Types, quoted};
use crate::normalize::{Normalized, Provenance, normalize};
use crate::roots::{Root, Roots, version_of};
use crate::{Comparison, Error, Result};

pub(crate) const INVENTORY: &str = "inventory.json";
/// A file with one of these, in any case, is meant as a root.
const OTHER_SUFFIXES: [&str; 5] = ["json", "json5", "jsonc", "yaml", "yml"];

/// Some roots in their normalised form.
#[derive(Clone, Debug)]
pub struct Inventory {
    pub(crate) roots: Roots,
    pub(crate) types: Types,
    pub(crate) provenance: HashMap<Digest, Provenance>,
}

impl Inventory {
    /// Reads an `inventory.json`, or an archive's snapshot. A folder stands for the inventory in it.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let path = if path.is_dir() { path.join(INVENTORY) } else { path.into() };
        Self::from_snapshot(&path.display().to_string(), &read_given(&path)?)
    }

    /// The digest of a root, in hexadecimal.
    pub fn digest(&self, root: &str) -> Option<String> {
        self.roots.get(root).map(|root| root.digest.to_string())
    }

    /// The format version, if there is a version root.
    pub fn version(&self) -> Option<u64> {
        version_of(&self.roots, &self.types)
    }

    /// Says what has changed on the way to `after`.
    pub fn compare(&self, after: &Self) -> Comparison {
        let mut types = self.types.clone();
        types.join(&after.types);
        compare(&types, &self.roots, &after.roots)
    }

    /// Normalises the files whose paths are `prefix`, a key and `.json`.
    pub(crate) fn scan(folder: &Folder, prefix: &str, config: &Config) -> Result<Self> {
        let names = folder.list(prefix)?;
        let is_other_schema = |name: &&String| {
            let suffix = name.rsplit_once('.').unwrap_or_default().1;
            suffix != "json" && OTHER_SUFFIXES.contains(&&*suffix.to_lowercase())
        };
        if let Some(name) = names.iter().find(is_other_schema) {
            let reason = "would not be checked: a root is JSON, and its name ends in .json";
            return Err(Error::in_file(format!("{prefix}{}", quoted(name)), reason));
        }
        let keys: Vec<_> = names.iter().filter_map(|name| name.strip_suffix(".json")).collect();
        if keys.is_empty() {
            let place = if prefix.is_empty() { "the folder" } else { prefix };
            return Err(Error::refused(format!("there are no roots: {place} has no .json file")));
        }
        let files: Vec<_> = keys.iter().map(|key| format!("{prefix}{key}.json")).collect();
        let Normalized { roots, types, provenance } =
            normalize(folder, &files, &config.reserved_kinds)?;
        let root = |(key, digest): (&str, _)| {
            (key.into(), Root { settings: config.settings(key), digest })
        };
        Ok(Self { roots: keys.into_iter().zip(roots).map(root).collect(), types, provenance })
    }
}
