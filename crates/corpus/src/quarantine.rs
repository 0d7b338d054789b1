//! Raw bytes that cannot go into a record, and that only the user may delete.

use std::io::{self, Read};
use std::path::PathBuf;

use backtrail_fs::schema::Time;
use backtrail_fs::{
    AtomicFile, Context as _, Document, PRIVATE_FILE, ensure_private_dir, load_document,
    remove_leftovers, save_document, sync_dir,
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::header::new_id;
use crate::lane::is_real_dir;
use crate::raw::raw_paths;
use crate::staging::{RAW_SUFFIX, beside};
use crate::{Error, Lane, Listing, Result, Session};

pub(crate) const REASON_SUFFIX: &str = ".reason.json";

/// A file of raw bytes in a lane's quarantine.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Quarantined {
    /// Where the bytes are.
    #[serde(skip)]
    pub path: PathBuf,
    /// How many there are.
    pub size: u64,
    /// The agent's name.
    pub agent: String,
    /// The agent's id for the session.
    pub session_id: String,
    /// The side file that they came from, or `None` for the main transcript.
    pub side_file: Option<String>,
    /// Which of its lines they are, from 1, if that is known.
    pub lines: Vec<u64>,
    /// Why they are here.
    pub reason: String,
    /// Since when.
    #[schemars(with = "Time")]
    pub quarantined_at: Timestamp,
}

impl Document for Quarantined {
    const FORMAT: u32 = 1;
}

impl Quarantined {
    pub(crate) fn load(path: PathBuf) -> Result<Self> {
        match load_document(&beside(&path, REASON_SUFFIX))? {
            Some(entry) => Ok(Self { path, ..entry }),
            None => Err(Error::Damaged { path, problem: "its reason file is missing" }),
        }
    }
}

/// A file on its way into the quarantine. Its maker holds the records lock.
pub(crate) struct Quarantine {
    dir: PathBuf,
    file: AtomicFile,
    size: u64,
}

impl Quarantine {
    pub(crate) fn start(lane: &Lane) -> Result<Self> {
        let dir = lane.quarantine_dir();
        ensure_private_dir(&dir)?;
        Ok(Self { file: AtomicFile::new_in(&dir, PRIVATE_FILE)?, dir, size: 0 })
    }

    pub(crate) fn add(&mut self, mut bytes: impl Read) -> Result<()> {
        self.size += io::copy(&mut bytes, &mut self.file.file()).context("write to", &self.dir)?;
        Ok(())
    }

    pub(crate) fn finish(
        self,
        session: &Session,
        side_file: Option<&str>,
        reason: String,
        lines: &[u64],
    ) -> Result<PathBuf> {
        let entry = Quarantined {
            path: self.dir.join(new_id() + RAW_SUFFIX),
            size: self.size,
            agent: session.agent.clone(),
            session_id: session.id.clone(),
            side_file: side_file.map(String::from),
            lines: lines.into(),
            reason,
            quarantined_at: Timestamp::now(),
        };
        save_document(&beside(&entry.path, REASON_SUFFIX), &entry)?;
        self.file.publish(&entry.path)?;
        sync_dir(&self.dir)?;
        Ok(entry.path)
    }
}

impl Lane {
    /// What is in the quarantine, oldest first.
    pub fn quarantined(&self) -> Result<Listing<Quarantined>> {
        Ok(raw_paths(&self.quarantine_dir())?.into_iter().map(Quarantined::load).collect())
    }

    /// Removes what a killed capture left unfinished. The caller holds the records lock.
    pub(crate) fn tidy_quarantine(&self) -> Result<()> {
        let dir = self.quarantine_dir();
        if is_real_dir(&dir) {
            remove_leftovers(&dir)?;
        }
        Ok(())
    }
}
