//! The directory that holds the corpus and the user's settings.

use std::path::{Path, PathBuf};

use backtrail_fs::{Environment, Homeless};

use crate::{Error, Note, Result};

/// The user's Backtrail directory, which need not exist yet.
#[derive(Clone, Debug)]
pub struct Home {
    dir: backtrail_fs::Home,
    notes: Vec<Note>,
}

impl Home {
    /// Decides where the home is. It starts no process and creates nothing.
    pub fn locate(env: &Environment) -> Result<Self> {
        let dir = backtrail_fs::Home::locate(env).map_err(|homeless| match homeless {
            Homeless::Unset => Error::NoHome,
            Homeless::Unsafe(path, source) => Error::UnsafeHome { path, source },
        })?;
        let note = dir.refused.clone().map(|(path, reason)| Note::OverrideIgnored { path, reason });
        Ok(Self { dir, notes: note.into_iter().collect() })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.dir.path
    }

    /// Whether `BACKTRAIL_HOME` chose it.
    pub fn is_override(&self) -> bool {
        self.dir.is_override
    }

    /// What the user should be told about the choice. A lane's notes do not repeat these.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The user's settings file.
    pub fn config_file(&self) -> PathBuf {
        self.dir.path.join("config.toml")
    }

    /// The folder for the fingerprints of purged values, by lane. It need not exist.
    pub fn purged_dir(&self) -> PathBuf {
        self.dir.path.join("purged")
    }

    /// Creates the home if it is missing, and proves that it is a directory of this user's.
    pub fn create(&self) -> Result<()> {
        Ok(self.dir.create()?)
    }
}
