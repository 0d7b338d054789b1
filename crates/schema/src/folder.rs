//! Reads and writes the files below one folder, by their paths inside it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write as _;
use std::path::{Path, PathBuf};

use backtrail_fs::{
    AtomicFile, Context as _, Lock, list_dir, read_capped, resolve_links, sync_dir,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::NORMALIZATION_VERSION;
use crate::{Error, Result};

/// The version of the tool's own JSON files.
pub(crate) const SCHEMA_VERSION: u32 = 1;
const MAX_SIZE: u64 = 64 << 20;
const MODE: u32 = 0o644;

#[derive(Clone, Debug)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let found = path.canonicalize().and_then(|path| fs::read_dir(&path).map(|_| Self(path)));
        found.map_err(|source| Error::Io { action: "open the folder", path: path.into(), source })
    }

    /// Keeps other writers out. The folder itself is locked, so that no file is left behind.
    pub(crate) fn lock(&self) -> Result<Lock> {
        let lock = File::open(&self.0).context("open", &self.0);
        let lock = lock.and_then(|folder| Lock::try_hold(folder, &self.0));
        let lock = lock.map_err(|error| Error::from_fs(".", error))?;
        lock.ok_or_else(|| Error::refused("another command is writing to this history"))
    }

    fn locate(&self, name: &str) -> Result<PathBuf> {
        Some(resolve_links(&self.0.join(name)))
            .filter(|path| path.starts_with(&self.0))
            .ok_or_else(|| Error::in_file(name, "is a link that leads out of the folder"))
    }

    /// The names in a subfolder, in order. Hidden files are editors' and git's.
    pub(crate) fn list(&self, subfolder: &str) -> Result<Vec<String>> {
        let paths = list_dir(&self.locate(subfolder)?).map_err(|e| Error::from_fs(subfolder, e))?;
        let names = paths.iter().filter_map(|path| Some(path.file_name()?.to_string_lossy()));
        Ok(names.filter(|name| !name.starts_with('.')).map(String::from).collect())
    }

    pub(crate) fn read(&self, name: &str) -> Result<Option<String>> {
        let bytes = read_capped(&self.locate(name)?, MAX_SIZE);
        bytes
            .map_err(|error| Error::from_fs(name, error))?
            .map(|bytes| decode(name, bytes))
            .transpose()
    }

    /// Reads a file that must be there.
    pub(crate) fn require(&self, name: &str) -> Result<String> {
        self.read(name)?.ok_or_else(|| Error::in_file(name, "is missing"))
    }

    /// Writes the files that differ, and lists them. A full disk stops it before any is replaced.
    pub(crate) fn write(&self, files: Files) -> Result<Vec<String>> {
        let mut staged = Vec::new();
        for (name, text) in files {
            if text.len() as u64 > MAX_SIZE {
                let reason = format!("would be larger than the limit of {} MiB", MAX_SIZE >> 20);
                return Err(Error::in_file(name, reason));
            }
            if self.read(&name).ok().flatten().as_ref() != Some(&text) {
                let path = self.locate(&name)?;
                if path.is_dir() {
                    return Err(Error::in_file(name, "is not a regular file"));
                }
                let file = AtomicFile::new_in(&self.0, MODE).and_then(|file| {
                    file.file().write_all(text.as_bytes()).context("write", &path).map(|()| file)
                });
                staged.push((file.map_err(|error| Error::from_fs(&name, error))?, path, name));
            }
        }
        let publish = |(file, path, name): (AtomicFile, PathBuf, String)| {
            let parent = path.parent().unwrap_or(&self.0);
            let made = fs::create_dir_all(parent).context("create", parent);
            let published = made.and_then(|()| file.publish(&path)).and_then(|()| sync_dir(parent));
            published.map_err(|error| Error::from_fs(&name, error)).map(|()| name)
        };
        staged.into_iter().map(publish).collect()
    }
}

/// Texts to write, by their paths.
pub(crate) type Files = BTreeMap<String, String>;

/// Reads a file that the caller has named, wherever it is. It may be a pipe.
pub(crate) fn read_given(path: &Path) -> Result<String> {
    use std::io::Read as _;
    let (name, mut bytes) = (path.display().to_string(), Vec::new());
    let read = File::open(path).and_then(|file| file.take(MAX_SIZE + 1).read_to_end(&mut bytes));
    if read.map_err(|source| Error::Io { action: "read", path: path.into(), source })? as u64
        > MAX_SIZE
    {
        let error = backtrail_fs::Error::TooLarge { path: path.into(), limit: MAX_SIZE };
        return Err(Error::from_fs(&name, error));
    }
    decode(&name, bytes)
}

/// Undoes what a checkout or an editor on Windows does to a text.
fn decode(name: &str, bytes: Vec<u8>) -> Result<String> {
    let text = String::from_utf8(bytes).map_err(|_| Error::in_file(name, "is not UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub(crate) fn parse<T: DeserializeOwned>(name: &str, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        let reason = match error.to_string().strip_prefix("recursion limit exceeded") {
            Some(place) => format!("is nested past the limit of 127 levels,{place}"),
            None if error.is_data() => format!("is not as expected: {error}"),
            None => format!("is not JSON: {error}"),
        };
        Error::in_file(name, reason)
    })
}

/// Parses one of the tool's own files. A newer one is refused as such, whatever else it holds.
pub(crate) fn parse_own<T: DeserializeOwned>(name: &str, text: &str) -> Result<T> {
    check_versions(name, text).and_then(|()| parse(name, text))
}

pub(crate) fn check_versions(name: &str, text: &str) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", expecting = "an object")]
    struct Versions {
        schema_version: Option<u64>,
        normalization_version: Option<u64>,
    }
    let versions: Versions = parse(name, text)?;
    for (key, found, supported) in [
        ("schemaVersion", versions.schema_version, SCHEMA_VERSION),
        ("normalizationVersion", versions.normalization_version, NORMALIZATION_VERSION),
    ] {
        match found {
            Some(0) => return Err(Error::in_file(name, format!("has {key} 0, which never was"))),
            Some(found) if found > supported.into() => {
                return Err(Error::NewerFormat { file: name.into(), key, found, supported });
            }
            _ => {}
        }
    }
    Ok(())
}

pub(crate) fn render(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("the files' keys are strings") + "\n"
}
