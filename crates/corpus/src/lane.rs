//! One repository's part of the corpus: its directories and its locks.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backtrail_fs::{
    Context as _, Lock, ensure_private_dir, exists, remove_document, remove_file, sync_dir,
};

use crate::layout::{LOCK_FILE, LanePaths, Shelf, ShelfKind};
use crate::session::{check_names, path_id};
use crate::{Home, Key, Note, Result};

pub(crate) const RECORDS_PATIENCE: Duration = Duration::from_secs(120);
/// Hooks wait for this one, so nobody holds it while redacting.
const STAGING_PATIENCE: Duration = Duration::from_secs(5);

/// One repository's transcripts.
#[derive(Clone, Debug)]
pub struct Lane {
    pub(crate) home: Home,
    pub(crate) shelf: Shelf,
    pub(crate) paths: LanePaths,
    pub(crate) notes: Vec<Note>,
    key: Key,
}

impl Lane {
    pub(crate) fn new(home: Home, shelf: Shelf, key: Key) -> Self {
        Self { paths: shelf.lane(&key), home, shelf, key, notes: Vec::new() }
    }

    /// What it is filed under.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Its directory.
    pub fn path(&self) -> &Path {
        &self.paths.top
    }

    /// The folder for its search index, which need not exist.
    pub fn index_dir(&self) -> &Path {
        &self.paths.index
    }

    /// Guards changing and deleting its search index.
    pub fn lock_index(&self, patience: Duration) -> Result<Lock> {
        ensure_private_dir(&self.paths.locks)?;
        Ok(Lock::acquire(&self.paths.locks.join("index"), patience)?)
    }

    /// Deletes its search index, which is derived. The caller holds [`Self::lock_index`].
    pub fn remove_index(&self, _lock: &Lock) -> Result<()> {
        if is_real_dir(self.index_dir()) {
            fs::remove_dir_all(self.index_dir()).context("remove", self.index_dir())?;
        } else if !remove_file(self.index_dir())? {
            return Ok(());
        }
        Ok(sync_dir(self.path())?)
    }

    /// The home that it was found through.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// Whether it lies in a checkout, and not in the home.
    pub fn is_pulled_in(&self) -> bool {
        self.shelf.kind == ShelfKind::Checkout
    }

    /// What the user should be told about it.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Whether it exists and has no tombstone.
    pub(crate) fn is_in_use(&self) -> bool {
        exists(self.path()) && !exists(&self.paths.tombstone)
    }

    pub(crate) fn records_dir(&self) -> PathBuf {
        self.paths.records.clone()
    }

    /// The directory with every generation of one session.
    pub(crate) fn session_dir(&self, agent: &str, session_id: &str) -> Result<PathBuf> {
        check_names(agent, session_id)?;
        Ok(self.paths.records.join(format!("{agent}.{session_id}")))
    }

    pub(crate) fn staging_dir(&self) -> PathBuf {
        self.paths.staging.clone()
    }

    pub(crate) fn quarantine_dir(&self) -> PathBuf {
        self.paths.quarantine.clone()
    }

    /// Guards the records and the quarantine. Never take it with the staging lock held.
    pub(crate) fn lock_records(&self) -> Result<Lock> {
        self.revive(self.hold_records()?)
    }

    /// Guards one session's record, and shares the records lock with captures of other sessions.
    ///
    /// Sessions are spread over 256 lock files, which can then stay for ever and name nobody.
    pub(crate) fn lock_session(&self, session_id: &str) -> Result<[Lock; 2]> {
        let records = self.paths.records.join(LOCK_FILE);
        // What is unfinished in the quarantine is a leftover only while no capture is running.
        if exists(&self.paths.quarantine)
            && let Some(_alone) = Lock::try_acquire(&records)?
        {
            self.tidy_quarantine()?;
        }
        ensure_private_dir(&self.paths.locks)?;
        // On some file systems, ids that differ only in case share a directory.
        let own = self.paths.locks.join(&path_id(session_id.to_ascii_lowercase())[..2]);
        let own = Lock::acquire(&own, RECORDS_PATIENCE)?;
        Ok([self.revive(Lock::share(&records, RECORDS_PATIENCE)?)?, own])
    }

    /// Guards adding and removing staged entries. Never take it with the records lock held.
    pub(crate) fn lock_staging(&self) -> Result<Lock> {
        self.revive(self.hold_staging()?)
    }

    /// The records lock, for a caller that adds nothing.
    pub(crate) fn hold_records(&self) -> Result<Lock> {
        Ok(Lock::acquire(&self.paths.records.join(LOCK_FILE), RECORDS_PATIENCE)?)
    }

    /// The staging lock, for a caller that adds nothing.
    pub(crate) fn hold_staging(&self) -> Result<Lock> {
        Ok(Lock::acquire(&self.paths.staging.join(LOCK_FILE), STAGING_PATIENCE)?)
    }

    /// Removes a provisional lane's tombstone before a write, so that the next move looks again.
    fn revive(&self, lock: Lock) -> Result<Lock> {
        if matches!(self.key, Key::Provisional(_)) && remove_document(&self.paths.tombstone)? {
            sync_dir(self.path())?;
        }
        Ok(lock)
    }
}

/// The session id in the name of a session's directory.
pub(crate) fn session_id_of(dir: &Path) -> Option<&str> {
    Some(dir.file_name()?.to_str()?.split_once('.')?.1)
}

/// The last component of a path that this crate made, and so of a name in ASCII.
pub(crate) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Whether it is a directory, and not a link to one.
pub(crate) fn is_real_dir(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}
