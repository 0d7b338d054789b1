//! Tells an agent's changes from the user's in a turn whose end was not announced.
//!
//! An interrupted or killed agent fires no hook, and the user may edit for hours
//! before the next one. The transcript says which files the agent's edit tools
//! wrote, and when it was last at work; any other file's change time says on
//! which side of that it falls.

use std::collections::BTreeSet;
use std::io::{Seek as _, SeekFrom};
use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};

use backtrail_fs::{Context as _, open_regular};
use jiff::{SignedDuration, Timestamp};

use crate::Result;
use crate::session::{Origin, Turn, Visit};

/// A tool goes on writing for a moment after the last record about it.
const AFTERGLOW: SignedDuration = SignedDuration::from_secs(2);
/// File times come from a coarser clock than ours.
const CLOCK_GRAIN: SignedDuration = SignedDuration::from_secs(1);

/// What is known of an agent's work during one visit.
#[derive(Debug)]
pub(crate) struct Activity {
    period: RangeInclusive<Timestamp>,
    edited: BTreeSet<PathBuf>,
}

impl Activity {
    /// The activity of an agent that is known to be at work still.
    pub(crate) fn ongoing(visit: &Visit) -> Self {
        Self { period: visit.since - CLOCK_GRAIN..=Timestamp::MAX, edited: BTreeSet::new() }
    }

    /// The activity that the transcript shows.
    pub(crate) fn recorded(origin: &Origin, turn: &Turn, visit: &Visit) -> Result<Self> {
        let Some(path) = &origin.transcript else { return Ok(Self::ongoing(visit)) };
        let (mut last_sign, mut edited) = (visit.since, BTreeSet::new());
        if let Some(mut file) = open_regular(path)? {
            let agent = origin.key.agent()?;
            last_sign =
                agent.last_activity(&file, u64::MAX).context("read", path)?.unwrap_or(last_sign);
            file.seek(SeekFrom::Start(turn.start_offset)).context("read", path)?;
            let digest = agent.digest(&mut file, 1, None).context("read", path)?;
            edited.extend(digest.written_paths.into_iter().map(PathBuf::from));
        }
        let end = last_sign.checked_add(AFTERGLOW).unwrap_or(Timestamp::MAX);
        Ok(Self { period: visit.since - CLOCK_GRAIN..=end, edited })
    }

    /// Whether the agent may have changed `path`. A deletion is dated by the folder that it left.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        let nearest = path.ancestors().find_map(|path| path.symlink_metadata().ok());
        let changed =
            nearest.and_then(|file| Timestamp::new(file.ctime(), file.ctime_nsec() as i32).ok());
        self.edited.contains(path) || changed.is_some_and(|time| self.period.contains(&time))
    }
}
