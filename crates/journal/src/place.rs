use std::io::ErrorKind;
use std::sync::OnceLock;

use backtrail_fs::{Context as _, Dir};
use tempfile::TempDir;

use crate::Result;
use crate::inventory::Claim;

/// Where a session keeps its files.
pub(crate) enum Place {
    /// Its own directory in the store, which it holds the lock of.
    Stored(Box<Claim>),
    /// It stores nothing. Attachments go to a private directory, which is removed with it.
    Temporary(OnceLock<(Dir, TempDir)>),
}

impl Place {
    pub(crate) fn temporary() -> Self {
        Self::Temporary(OnceLock::new())
    }

    pub(crate) fn claim(&self) -> Option<&Claim> {
        match self {
            Self::Stored(claim) => Some(claim),
            Self::Temporary(_) => None,
        }
    }

    pub(crate) fn existing_dir(&self) -> Option<&Dir> {
        match self {
            Self::Stored(claim) => Some(claim.dir()),
            Self::Temporary(made) => made.get().map(|(dir, _)| dir),
        }
    }

    /// The directory for attachments, which is made now if it is a temporary one.
    pub(crate) fn dir(&self) -> Result<&Dir> {
        let made = match self {
            Self::Stored(claim) => return Ok(claim.dir()),
            Self::Temporary(made) => made,
        };
        if let Some((dir, _)) = made.get() {
            return Ok(dir);
        }
        let guard = TempDir::with_prefix("backtrail-journal-")
            .context("create a directory in", &std::env::temp_dir())?;
        let dir =
            Dir::open(guard.path())?.ok_or(ErrorKind::NotFound).context("open", guard.path())?;
        Ok(&made.get_or_init(|| (dir, guard)).0)
    }
}
