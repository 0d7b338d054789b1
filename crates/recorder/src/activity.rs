//! Tells the files that a turn changed from those that only changed during it, for `undo`.
//!
//! Where turns overlap, the edit calls in the transcripts decide. And an interrupted or
//! killed agent fires no hook, so the user may edit for hours before the turn
//! is closed; then a file's change time says whether the agent was still at work.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::Result;
use crate::ledger::{Deeds, Presence, change_time};
use crate::session::{Origin, Rival, Turn, Visit};

/// What is known of an agent's work during one visit.
#[derive(Debug)]
pub(crate) struct Activity {
    /// When it stopped, if it has.
    until: Option<Timestamp>,
    rivals_edits: HashSet<PathBuf>,
}

impl Activity {
    /// Reads the transcripts, or gives `None` if every change is the turn's.
    pub(crate) fn of(
        origin: &Origin,
        turn: &Turn,
        visit: &Visit,
        presence: Presence,
    ) -> Result<Option<Self>> {
        let read = |origin: &Origin, start| {
            Deeds::read(origin, start, visit.since, (origin.transcript_length(), Timestamp::MAX))
        };
        let mut rivals_edits = HashSet::new();
        for Rival { origin, offset } in &visit.rivals {
            rivals_edits.extend(read(origin, *offset)?.edits.into_keys());
        }
        let mut until = None;
        if presence != Presence::Present && origin.transcript.is_some() {
            let deeds = read(origin, turn.start_offset)?;
            // A command that has no result when the agent exits has been running all along.
            let in_command = presence == Presence::Exiting && deeds.is_in(turn.command_started_at);
            until = (!in_command).then(|| deeds.quiet_since());
        }
        Ok((until.is_some() || !rivals_edits.is_empty()).then_some(Self { until, rivals_edits }))
    }

    /// Whether a file holds work that is not the turn's.
    pub(crate) fn is_foreign(&self, path: &Path) -> bool {
        self.until.is_some_and(|until| change_time(path) > until)
            || self.rivals_edits.contains(path)
    }
}
