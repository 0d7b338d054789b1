//! The operations on a directory. Each validates everything before it writes anything.

mod recording;
mod state;

use std::path::{Path, PathBuf};

use backtrail_fs::Lock;

pub use self::recording::Draft;
use self::state::{ROOTS, State};
use crate::config::Config;
use crate::folder::{Files, Folder};
use crate::history::Shelf;
use crate::model::Json;
use crate::{Comparison, Decision, Error, Inventory, Result};

/// A folder with `roots/*.json`, perhaps a `config.json`, and their history.
#[derive(Clone, Debug)]
pub struct Directory(PathBuf);

/// What an operation has done.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// What a record acknowledges, or what a release has changed.
    pub comparison: Comparison,
    /// The files that were written, by their paths inside the directory.
    pub files: Vec<String>,
    /// What a record has decided.
    pub decision: Option<Decision>,
    /// How many roots there are now.
    pub root_count: usize,
    /// The current format version, if there is a version root.
    pub version: Option<u64>,
    /// A retired version that has no archive. Until it has, `check` fails.
    pub missing_archive: Option<u64>,
}

impl Report {
    fn new(state: &State, comparison: Comparison, files: Vec<String>) -> Self {
        let version = state.current.version();
        Self {
            comparison,
            files,
            decision: None,
            root_count: state.current.roots.len(),
            version,
            missing_archive: state.archives.first_missing(version),
        }
    }
}

impl Directory {
    /// Names the folder. Nothing is read until an operation runs.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    fn open(&self) -> Result<Shelf> {
        let folder = Folder::open(&self.0)?;
        Ok(Shelf { config: Config::load(&folder)?.unwrap_or_default(), folder })
    }

    fn open_to_write(&self) -> Result<(Shelf, Lock)> {
        let shelf = self.open()?;
        shelf.folder.lock().map(|lock| (shelf, lock))
    }

    /// Runs an operation that says which files to write.
    fn change(&self, plan: impl FnOnce(&State) -> Result<Files>) -> Result<Report> {
        let (shelf, _lock) = self.open_to_write()?;
        let state = State::load(&shelf, None)?;
        let written = shelf.folder.write(plan(&state)?)?;
        Ok(Report::new(&state, Comparison::default(), written))
    }

    /// Normalises the current roots, whatever the history says.
    pub fn inventory(&self) -> Result<Inventory> {
        let shelf = self.open()?;
        Inventory::scan(&shelf.folder, ROOTS, &shelf.config)
    }

    /// Verifies the history, its checkpoints, archives, releases and languages, the generated files
    /// and the current roots. It writes nothing.
    pub fn check(&self) -> Result<Report> {
        let shelf = self.open()?;
        let state = State::load(&shelf, None)?;
        let (_, pending) = state.pending()?;
        state.require_fresh(state.generated()?, &pending)?;
        state.require_settled(pending)?;
        state.archives.verify(&state.current)?;
        Ok(Report::new(&state, Comparison::default(), Vec::new()))
    }

    /// Refreshes the inventory, the catalogs and the generated regions. It acknowledges nothing.
    pub fn generate(&self) -> Result<Report> {
        self.change(|state| state.generated())
    }

    /// Marks the history as accepted for the current version, so that no record in it can be updated.
    pub fn finalize(&self) -> Result<Report> {
        self.change(|state| {
            let (version, (ends, pending)) = (version_for("finalizing", state)?, state.pending()?);
            state.require_settled(pending)?;
            state.checkpoints.add(version, ends.roots, &state.records)
        })
    }

    /// Saves a full snapshot of the current version. This comes before the bump.
    pub fn archive(&self, version: u64) -> Result<Report> {
        self.change(|state| {
            let current = version_for("an archive", state)?;
            if version != current {
                let reason =
                    format!("only the current version can be archived, and that is {current}");
                return Err(Error::refused(reason));
            }
            let pending = state.pending().map(|(_, pending)| pending).unwrap_or_default();
            let files = state.archives.add(version, &state.current)?;
            state.require_fresh(state.inventory_file(), &pending).map(|()| files)
        })
    }

    /// Appends a release, from the folder `from` that has its roots, or has them in `roots/`.
    ///
    /// `version` is needed if the version root of that time states none.
    pub fn release(
        &self,
        tag: &str,
        from: impl AsRef<Path>,
        version: Option<u64>,
    ) -> Result<Report> {
        let (shelf, _lock) = self.open_to_write()?;
        let state = State::load(&shelf, None)?;
        let release = read_release(from.as_ref(), &shelf.config)?;
        let version = match (release.version(), version) {
            (Some(stated), Some(given)) if stated != given => {
                return Err(Error::refused(format!(
                    "the roots of {tag} are of version {stated}, not {given}"
                )));
            }
            (None, None) if shelf.config.version_root.is_some() => {
                return Err(Error::refused(format!(
                    "the roots of {tag} state no version, so it must be given"
                )));
            }
            (stated, given) => stated.or(given),
        };
        let (files, changes) = state.releases.add(tag, version, &release)?;
        Ok(Report::new(&state, changes, shelf.folder.write(files)?))
    }

    /// Confirms that a document says the same in all languages.
    ///
    /// `name` is a record's id, an archive's `v<N>` or a tag, with its folder before it if need be.
    pub fn pair(&self, name: &str) -> Result<Report> {
        self.change(|state| {
            let wanted = name.strip_suffix(".md").unwrap_or(name);
            let found: Vec<_> =
                state.papers().filter(|one| one.name == wanted || one.stem() == wanted).collect();
            let papers = match &found[..] {
                [only] => only,
                [] => {
                    return Err(Error::refused(format!(
                        "no record, archive or release is called {}",
                        Json::of(name)
                    )));
                }
                [one, other, ..] => {
                    return Err(Error::refused(format!(
                        "say whether {} or {} is meant",
                        one.stem(),
                        other.stem()
                    )));
                }
            };
            let pairing = papers.pairing(&papers.documents()?);
            pairing
                .map(|file| Files::from([file]))
                .ok_or_else(|| Error::refused("there is only one language, so nothing to pair"))
        })
    }
}

fn version_for(purpose: &str, state: &State) -> Result<u64> {
    state
        .current
        .version()
        .ok_or_else(|| Error::refused(format!("{purpose} needs a versionRoot in config.json")))
}

/// Reads the roots of another time, with its own settings if it has any.
fn read_release(path: &Path, today: &Config) -> Result<Inventory> {
    let folder = Folder::open(path)?;
    let read = || {
        let is_directory = path.join(ROOTS).is_dir();
        let own = if is_directory { Config::load(&folder)? } else { None };
        let mut config = own.unwrap_or_else(|| today.clone());
        config.reserved_kinds.clear();
        Inventory::scan(&folder, if is_directory { ROOTS } else { "" }, &config)
    };
    let outside = |name: String| path.join(name).display().to_string();
    read().map_err(|error| match error {
        Error::InvalidSchema { place, reason } => {
            Error::InvalidSchema { place: outside(place), reason }
        }
        Error::InvalidFile { file, reason } => Error::InvalidFile { file: outside(file), reason },
        error => error,
    })
}
