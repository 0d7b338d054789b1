//! Removing a session for good.
//!
//! A session is first marked as forgotten, in the home and so for every lane. Writers look for the
//! mark under their lock, and the removal takes the same locks afterwards, so nothing comes back.

use std::fs;
use std::path::PathBuf;

use backtrail_fs::schema::Time;
use backtrail_fs::{
    Context as _, Document, ensure_private_dir, exists, list_dir, remove_file, save_document,
    sync_dir,
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::lane::{file_name, is_real_dir, session_id_of};
use crate::quarantine::REASON_SUFFIX;
use crate::session::check_session_id;
use crate::staging::beside;
use crate::{Error, Home, Lane, Result, layout};

const MARK_SUFFIX: &str = ".json";

/// Only its name counts.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Mark {
    #[schemars(with = "Time")]
    forgotten_at: Timestamp,
}

impl Document for Mark {
    const FORMAT: u32 = 1;
}

/// How much of one session a lane holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Holdings {
    /// The generations of its record, damaged ones included.
    pub generations: usize,
    /// Its staged and quarantined files.
    pub raw_files: usize,
}

impl Home {
    /// Keeps a session out of every lane from now on. [`Lane::remove`] takes out what is there.
    pub fn mark_forgotten(&self, session_id: &str) -> Result<()> {
        let path = self.mark(session_id)?;
        self.create()?;
        ensure_private_dir(&layout::forgotten(self.path()))?;
        if !exists(&path) {
            save_document(&path, &Mark { forgotten_at: Timestamp::now() })?;
        }
        Ok(())
    }

    /// Whether a session has been marked as forgotten. It costs one `stat`.
    pub fn has_forgotten(&self, session_id: &str) -> bool {
        self.mark(session_id).is_ok_and(|path| exists(&path))
    }

    /// The ids of the sessions that have been marked as forgotten.
    pub fn forgotten(&self) -> Result<Vec<String>> {
        let marks = list_dir(&layout::forgotten(self.path()))?;
        let ids = marks.iter().filter_map(|path| file_name(path).strip_suffix(MARK_SUFFIX));
        Ok(ids.map(String::from).collect())
    }

    fn mark(&self, session_id: &str) -> Result<PathBuf> {
        check_session_id(session_id)?;
        Ok(layout::forgotten(self.path()).join(format!("{session_id}{MARK_SUFFIX}")))
    }
}

impl Lane {
    /// Fails with [`Error::Forgotten`] if the session may not be stored. The caller holds a lock.
    pub(crate) fn admit(&self, session_id: &str) -> Result<()> {
        match self.home.has_forgotten(session_id) {
            true => Err(Error::Forgotten { session_id: session_id.into() }),
            false => Ok(()),
        }
    }

    /// The id of every session of which it holds anything, readable or not.
    pub fn session_ids(&self) -> Result<Vec<String>> {
        let dirs = self.record_dirs()?;
        let recorded = dirs.iter().filter_map(|dir| session_id_of(dir)).map(String::from);
        let raw = self.raw_files()?.into_iter().filter_map(|file| file.session_id);
        Ok(recorded.chain(raw).collect())
    }

    /// Counts what it holds of a session, or gives `None` if it has no trace of it.
    pub fn holdings(&self, session_id: &str) -> Result<Option<Holdings>> {
        let (dirs, mut held) = (self.dirs_of(session_id)?, Holdings::default());
        for dir in &dirs {
            held.generations += crate::header::Header::list(dir)?.len();
        }
        let raw = self.raw_files()?.into_iter();
        held.raw_files = raw.filter(|file| file.session_id.as_deref() == Some(session_id)).count();
        Ok((!dirs.is_empty() || held.raw_files > 0).then_some(held))
    }

    /// Deletes every generation of a session and its raw files, whichever agent they are under.
    ///
    /// It waits for a running capture. If it is cut off, calling it again deletes the rest.
    pub fn remove(&self, session_id: &str) -> Result<()> {
        // Staged bytes go first, since a capture would turn them into the other two.
        if is_real_dir(&self.staging_dir()) {
            let _lock = self.hold_staging()?;
            for entry in self.staged()?.items {
                if entry.sidecar.session_id == session_id {
                    remove_file(entry.path())?;
                }
            }
            self.tidy_staging()?;
            sync_dir(&self.staging_dir())?;
        }
        let _lock = is_real_dir(&self.records_dir()).then(|| self.hold_records()).transpose()?;
        for dir in self.dirs_of(session_id)? {
            fs::remove_dir_all(&dir).context("remove", &dir)?;
            sync_dir(&self.records_dir())?;
        }
        if is_real_dir(&self.quarantine_dir()) {
            for entry in self.quarantined()?.items {
                if entry.session_id == session_id {
                    remove_file(&entry.path)?;
                    remove_file(&beside(&entry.path, REASON_SUFFIX))?;
                }
            }
            self.tidy_quarantine()?;
            sync_dir(&self.quarantine_dir())?;
        }
        Ok(())
    }

    fn dirs_of(&self, session_id: &str) -> Result<Vec<PathBuf>> {
        let mut dirs = self.record_dirs()?;
        dirs.retain(|dir| session_id_of(dir) == Some(session_id));
        Ok(dirs)
    }

    fn record_dirs(&self) -> Result<Vec<PathBuf>> {
        let records = self.records_dir();
        let mut dirs = if is_real_dir(&records) { list_dir(&records)? } else { Vec::new() };
        dirs.retain(|dir| is_real_dir(dir));
        Ok(dirs)
    }
}
