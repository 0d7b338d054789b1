//! The times during which nothing is recorded.
//!
//! The agent goes on writing its transcript, so a pause is remembered for good
//! and applied to each record by its time, whenever and wherever that is read.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use backtrail_fs::schema::Time;
use backtrail_fs::{Document, load_document, save_document};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::session::LiveSession;
use crate::{Recorder, Result, SessionKey, StateDir};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Pauses {
    #[schemars(with = "Vec<Range<Time>>")]
    past: Vec<Range<Timestamp>>,
    #[schemars(with = "Option<Time>")]
    since: Option<Timestamp>,
    /// The sessions that may repeat, in any record, something that was said during a pause.
    heard: BTreeSet<SessionKey>,
}

impl Document for Pauses {
    const FORMAT: u32 = 1;
}

impl Pauses {
    pub(crate) fn load(state: &StateDir) -> Result<Self> {
        Ok(load_document(&state.pauses())?.unwrap_or_default())
    }

    /// Reads them for a hook, which takes its step even if that fails. No capture would go on.
    pub(crate) fn load_for_hook(state: &StateDir) -> Self {
        Self::load(state).unwrap_or_default()
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.since.is_some()
    }

    pub(crate) fn has_heard(&self, session: &SessionKey) -> bool {
        self.heard.contains(session)
    }

    /// Notes that a session may hold paused text. The caller holds the `live` lock.
    pub(crate) fn hear(&mut self, state: &StateDir, session: &SessionKey) -> Result<()> {
        if self.heard.insert(session.clone()) {
            save_document(&state.pauses(), self)?;
        }
        Ok(())
    }

    /// Every pause, with the present one lasting for ever.
    pub(crate) fn intervals(&self) -> Vec<Range<Timestamp>> {
        self.past.iter().cloned().chain(self.since.map(|since| since..Timestamp::MAX)).collect()
    }
}

/// When a file was created or last written, if that was during one of the `pauses`.
pub(crate) fn time_in_pause(path: &Path, pauses: &[Range<Timestamp>]) -> Option<Timestamp> {
    let times = path.metadata().into_iter().flat_map(|file| [file.created(), file.modified()]);
    let mut times = times.filter_map(|time| Timestamp::try_from(time.ok()?).ok());
    times.find(|time| pauses.iter().any(|pause| pause.contains(time)))
}

impl Recorder {
    /// Since when recording has been paused, if it is.
    pub fn paused_since(&self) -> Result<Option<Timestamp>> {
        Ok(Pauses::load(self.state())?.since)
    }

    /// Stops recording in this clone, and says whether it was running.
    pub fn pause(&self) -> Result<bool> {
        self.require_enabled()?;
        let _lock = self.lock_live_sessions()?;
        let mut pauses = Pauses::load(self.state())?;
        if pauses.is_paused() {
            return Ok(false);
        }
        // What has been done so far keeps its authors, but no failure may hold up the pause.
        let observed = self.observe_files(false);
        pauses.since = Some(Timestamp::now());
        save_document(&self.state().pauses(), &pauses)?;
        for live in LiveSession::load_all(self.state())? {
            // A turn that is running may go on without another hook.
            if live.running_turn().is_some() {
                pauses.hear(self.state(), &live.origin.key)?;
            }
            self.end_session(live)?;
        }
        observed.map(|()| true)
    }

    /// Starts recording again, and says whether it was paused.
    pub fn unpause(&self) -> Result<bool> {
        self.require_enabled()?;
        let _lock = self.lock_live_sessions()?;
        let mut pauses = Pauses::load(self.state())?;
        let Some(since) = pauses.since.take() else { return Ok(false) };
        pauses.past.push(since..Timestamp::now());
        save_document(&self.state().pauses(), &pauses)?;
        self.observe_files(true).map(|()| true)
    }
}
