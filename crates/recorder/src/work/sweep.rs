//! Looks after sessions whose hooks have gone quiet.

use std::cell::LazyCell;

use jiff::{SignedDuration, Timestamp};

use super::recording;
use crate::queue::{Capture, Queue};
use crate::session::LiveSession;
use crate::{Recorder, Result};

/// A session with no event for this long was killed, or will announce itself again.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(24);

impl Recorder {
    /// Stores what sessions have written since their last hook, for a reader who wants it now.
    ///
    /// This is how an interrupted or killed turn becomes visible. The caller is the worker.
    pub(super) fn sweep(&self) -> Result<()> {
        let sessions = LiveSession::load_all(self.state())?;
        // A job that is parked, or that arrived meanwhile, must come first.
        let jobs = Queue::of(self.state()).jobs()?;
        let lane = LazyCell::new(|| self.lane());
        for live in sessions.iter().filter(|live| live.turn.is_some()) {
            let (moment, key) = (live.moment(), &live.origin.key);
            let record = lane
                .as_ref()
                .ok()
                .and_then(|lane| lane.latest(&key.agent, &key.session_id).ok()?);
            let is_stored =
                moment.offset == record.map_or(0, |record| record.body().source_length());
            if !is_stored && !jobs.iter().any(|job| job.session() == Some(key)) {
                let capture = || self.follow_session(&Capture::new(moment));
                self.attempt(&key.to_string(), &recording(key), capture)?;
            }
        }
        Ok(())
    }

    /// Ends the sessions that have been silent for a day. The next worker does their last jobs.
    pub(super) fn forget_abandoned_sessions(&self) -> Result<()> {
        let is_abandoned =
            |live: &LiveSession| Timestamp::now().duration_since(live.seen_at) > ABANDONED_AFTER;
        if !LiveSession::load_all(self.state())?.iter().any(is_abandoned) {
            return Ok(());
        }
        let _lock = self.lock_live_sessions()?;
        let mut abandoned = LiveSession::load_all(self.state())?.into_iter().filter(is_abandoned);
        abandoned.try_for_each(|live| self.end_session(live))
    }
}
