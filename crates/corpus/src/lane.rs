//! The way into a repository's part of the corpus, and the only module that spells its directories.

use std::path::{Path, PathBuf};
use std::time::Duration;

use backtrail_fs::{Lock, ensure_private_dir, list_dir};
use backtrail_git::{Head, Repository};

use crate::key::KeyFinder;
use crate::session::check_names;
use crate::{Home, Key, Note, Result};

pub(crate) const LOCK_FILE: &str = ".lock";
const RECORDS_PATIENCE: Duration = Duration::from_secs(120);
/// Hooks wait for this one, so nobody holds it while redacting.
const STAGING_PATIENCE: Duration = Duration::from_secs(5);

/// One repository's transcripts.
#[derive(Clone, Debug)]
pub struct Lane {
    key: Key,
    path: PathBuf,
    notes: Vec<Note>,
}

impl Home {
    /// Opens the lane of a work tree that is at `head`, creating it if need be.
    ///
    /// The first call walks the whole history. If `state_dir`, the clone's, exists, the answer is
    /// cached there and later calls walk only new commits. Once the root commit is known, whatever
    /// is in the clone's provisional lane is moved in.
    pub fn resolve(&self, repo: &Repository, head: &Head, state_dir: &Path) -> Result<Lane> {
        let mut finder = KeyFinder::load(repo, state_dir);
        let mut lane = self.open(finder.find(head.commit)?)?;
        for key in finder.provisional_keys() {
            if key != lane.key && self.lane(key.clone()).path.symlink_metadata().is_ok() {
                let note = lane.take_over(&self.lane(key));
                lane.notes.extend(note);
            }
        }
        if let Key::Provisional(_) = lane.key {
            lane.notes.push(Note::Provisional { key: lane.key.clone() });
        }
        Ok(lane)
    }

    /// Opens the lane that [`Self::resolve`] last found for this work tree, or the provisional one.
    ///
    /// This is for hooks: it starts no process, moves nothing and has no notes.
    pub fn resolve_quickly(&self, repo: &Repository, state_dir: &Path) -> Result<Lane> {
        self.open(KeyFinder::load(repo, state_dir).last_known())
    }

    /// The key of every lane.
    pub fn keys(&self) -> Result<Vec<Key>> {
        let paths = list_dir(&self.lanes_dir())?;
        Ok(paths.iter().filter_map(|path| Key::parse(path.file_name()?.to_str()?)).collect())
    }

    /// Opens a lane by its key, creating it if need be.
    pub fn open(&self, key: Key) -> Result<Lane> {
        self.create()?;
        ensure_private_dir(&self.lanes_dir())?;
        let lane = self.lane(key);
        lane.prove()?;
        Ok(lane)
    }

    fn lanes_dir(&self) -> PathBuf {
        self.path().join("transcripts")
    }

    fn lane(&self, key: Key) -> Lane {
        Lane { path: self.lanes_dir().join(key.to_string()), key, notes: Vec::new() }
    }
}

impl Lane {
    /// What it is filed under.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Its directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What the user should be told about it.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Creates and proves each level in turn, so that nothing is created below a bad one.
    pub(crate) fn prove(&self) -> Result<()> {
        for dir in [&self.path, &self.records_dir(), &self.staging_dir()] {
            ensure_private_dir(dir)?;
        }
        Ok(())
    }

    pub(crate) fn records_dir(&self) -> PathBuf {
        self.path.join("records")
    }

    /// The directory with every generation of one session.
    pub(crate) fn session_dir(&self, agent: &str, session_id: &str) -> Result<PathBuf> {
        check_names(agent, session_id)?;
        Ok(self.records_dir().join(format!("{agent}.{session_id}")))
    }

    pub(crate) fn staging_dir(&self) -> PathBuf {
        self.path.join("staging")
    }

    pub(crate) fn quarantine_dir(&self) -> PathBuf {
        self.path.join("quarantine")
    }

    /// Guards the records and the quarantine. Never take it with the staging lock held.
    pub(crate) fn lock_records(&self) -> Result<Lock> {
        Ok(Lock::acquire(&self.records_dir().join(LOCK_FILE), RECORDS_PATIENCE)?)
    }

    /// Guards adding and removing staged entries. Never take it with the records lock held.
    pub(crate) fn lock_staging(&self) -> Result<Lock> {
        Ok(Lock::acquire(&self.staging_dir().join(LOCK_FILE), STAGING_PATIENCE)?)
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
