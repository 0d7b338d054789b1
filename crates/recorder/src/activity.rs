//! Tells a turn's own changes from those that only happened during it.
//!
//! What changes within a turn is the agent's, with two exceptions. Where turns
//! overlap, the edit calls in the transcripts decide. And an interrupted or
//! killed agent fires no hook, so the user may edit for hours before the turn
//! is closed; then a file's change time says whether the agent was still at work.

use std::collections::BTreeSet;
use std::io::{Seek as _, SeekFrom};
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};

use backtrail_fs::{Context as _, open_regular};
use jiff::{SignedDuration, Timestamp};

use crate::Result;
use crate::session::{Origin, Rival, Turn, Visit};

/// A tool goes on writing for a moment after the last record about it.
const AFTERGLOW: SignedDuration = SignedDuration::from_secs(2);

/// How it is known that an agent was at work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Evidence {
    /// It is running this very hook.
    Present,
    /// There is only its transcript to go by.
    Recorded,
}

/// What is known of an agent's work during one visit.
#[derive(Debug)]
pub(crate) struct Activity {
    /// When it stopped, if it has.
    until: Option<Timestamp>,
    own_edits: BTreeSet<PathBuf>,
    rivals_edits: BTreeSet<PathBuf>,
}

impl Activity {
    /// Reads the transcripts, or gives `None` if every change is the turn's.
    pub(crate) fn of(
        origin: &Origin,
        turn: &Turn,
        visit: &Visit,
        evidence: Evidence,
    ) -> Result<Option<Self>> {
        let mut rivals_edits = BTreeSet::new();
        for Rival { origin, offset } in &visit.rivals {
            rivals_edits.extend(edits(origin, *offset)?);
        }
        let until = match (evidence, &origin.transcript) {
            (Evidence::Recorded, Some(path)) => {
                let last_sign = last_sign_of_life(origin, path)?.unwrap_or(visit.since);
                last_sign.checked_add(AFTERGLOW).ok()
            }
            _ => None,
        };
        if until.is_none() && rivals_edits.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { until, own_edits: edits(origin, turn.start_offset)?, rivals_edits }))
    }

    /// Whether a change to `path` is the agent's.
    pub(crate) fn accounts_for(&self, path: &Path) -> bool {
        let in_time = || self.until.is_none_or(|until| change_time(path) <= until);
        self.own_edits.contains(path) || (!self.rivals_edits.contains(path) && in_time())
    }
}

/// When a file last changed. A deletion is dated by the folder that it left.
pub(crate) fn change_time(path: &Path) -> Timestamp {
    let nearest = path.ancestors().find_map(|path| path.symlink_metadata().ok());
    let time = nearest.and_then(|file| Timestamp::new(file.ctime(), file.ctime_nsec() as i32).ok());
    time.unwrap_or_default()
}

fn last_sign_of_life(origin: &Origin, transcript: &Path) -> Result<Option<Timestamp>> {
    let Some(file) = open_regular(transcript)? else { return Ok(None) };
    Ok(origin.key.agent()?.last_activity(&file, u64::MAX).context("read", transcript)?)
}

/// The files that a session's edit tools have written since its transcript had `offset` bytes.
fn edits(origin: &Origin, offset: u64) -> Result<BTreeSet<PathBuf>> {
    let Some(path) = &origin.transcript else { return Ok(BTreeSet::new()) };
    let Some(mut file) = open_regular(path)? else { return Ok(BTreeSet::new()) };
    file.seek(SeekFrom::Start(offset)).context("read", path)?;
    let digest = origin.key.agent()?.digest(&mut file, 1, None).context("read", path)?;
    Ok(digest.written_paths.into_iter().map(PathBuf::from).collect())
}
