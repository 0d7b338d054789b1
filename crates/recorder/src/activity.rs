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

use backtrail_agents::SideFormat;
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
    /// It is running this very hook, but to say that it exits, perhaps long after its turn.
    Exiting,
    /// There is only its transcript to go by.
    Recorded,
}

/// Who changed a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Author {
    Turn,
    /// The turn edited it, and so has somebody else.
    Both,
    Other,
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
            rivals_edits.extend(Traces::read(origin, *offset, visit.since)?.edits);
        }
        let is_silent = evidence != Evidence::Present && origin.transcript.is_some();
        if !is_silent && rivals_edits.is_empty() {
            return Ok(None);
        }
        let Traces { edits: own_edits, last_sign } =
            Traces::read(origin, turn.start_offset, visit.since)?;
        // A command that has no result when the agent exits has been running all along.
        let in_command = evidence == Evidence::Exiting
            && turn.command_started_at.is_some_and(|started| started >= last_sign);
        let until = last_sign.checked_add(AFTERGLOW).ok().filter(|_| is_silent && !in_command);
        Ok(Some(Self { until, own_edits, rivals_edits }))
    }

    pub(crate) fn author_of(&self, path: &Path) -> Author {
        let is_late = self.until.is_some_and(|until| change_time(path) > until);
        match (self.own_edits.contains(path), is_late || self.rivals_edits.contains(path)) {
            (_, false) => Author::Turn,
            (true, true) => Author::Both,
            (false, true) => Author::Other,
        }
    }
}

/// When a file last changed. A deletion is dated by the folder that it left.
pub(crate) fn change_time(path: &Path) -> Timestamp {
    let nearest = path.ancestors().find_map(|path| path.symlink_metadata().ok());
    let time = nearest.and_then(|file| Timestamp::new(file.ctime(), file.ctime_nsec() as i32).ok());
    time.unwrap_or_default()
}

/// What a session's transcripts show of its recent work.
struct Traces {
    /// The files that its edit tools wrote.
    edits: BTreeSet<PathBuf>,
    last_sign: Timestamp,
}

impl Traces {
    /// Reads the transcript from `offset`, and those of the subagents that wrote after `since`.
    fn read(origin: &Origin, offset: u64, since: Timestamp) -> Result<Self> {
        let mut traces = Self { edits: BTreeSet::new(), last_sign: since };
        let Some(transcript) = &origin.transcript else { return Ok(traces) };
        let agent = origin.key.agent()?;
        let mut subagents = agent.side_files(transcript)?;
        subagents.retain(|file| {
            file.format == SideFormat::JsonLines && change_time(&file.path) >= since
        });
        for (path, offset) in
            subagents.iter().map(|file| (&file.path, 0)).chain([(transcript, offset)])
        {
            let Some(mut file) = open_regular(path)? else { continue };
            let last_sign = agent.last_activity(&file, u64::MAX).context("read", path)?;
            traces.last_sign = traces.last_sign.max(last_sign.unwrap_or(since));
            file.seek(SeekFrom::Start(offset)).context("read", path)?;
            let digest = agent.digest(&mut file, 1, None).context("read", path)?;
            traces.edits.extend(digest.written_paths.into_iter().map(PathBuf::from));
        }
        Ok(traces)
    }
}
