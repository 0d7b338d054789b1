//! Moves a session's recording on to a file that was planted for it.

use std::path::PathBuf;
use std::time::Duration;

use backtrail_fs::Lock;

use super::capture::Occasion;
use super::progress::Progress;
use crate::session::{LiveSession, Origin};
use crate::{Recorder, Result, SessionKey};

const PATIENCE: Duration = Duration::from_secs(15);

impl Recorder {
    /// The agent's file that this clone has last recorded a session from.
    pub(crate) fn recorded_transcript(&self, key: &SessionKey) -> Result<Option<PathBuf>> {
        Ok(Progress::load(self.state(), key)?.origin.and_then(|origin| origin.transcript))
    }

    /// Has `publish` put the file of `origin` in place, and stores it as the session's next generation.
    ///
    /// Left to a hook, a shorter file in another folder would be taken for a stub.
    pub(crate) fn hand_over<T>(
        &self,
        origin: &Origin,
        publish: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let key = &origin.key;
        if self.lane()?.latest(&key.agent, &key.session_id)?.is_none() {
            return publish();
        }
        // An agent that was killed has left its turn open, with offsets into the old file.
        let lock = self.lock_live_sessions()?;
        LiveSession::load(self.state(), key)?.map(|live| self.end_session(live)).transpose()?;
        drop(lock);
        self.catch_up(PATIENCE)?;

        let _lock = Lock::acquire(&self.state().lock("worker"), PATIENCE)?;
        let mut progress = Progress::load(self.state(), key)?;
        let is_new_here = progress.origin.is_none();
        let published = publish()?;
        let origin = progress.update_origin(origin);
        let fresh = self.capture_into(&self.lane()?, &origin, Occasion::Planted)?;
        // Its turns so far belong to the commits of the clone that it ran in.
        if let Some(record) = fresh.record.as_ref().filter(|_| is_new_here) {
            let end = record.body().end();
            progress.next_part =
                super::part::Part::read(&fresh, record, &progress.next_part, end)?.end;
        }
        progress.save(self.state(), key)?;
        Ok(published)
    }

    /// Lists the generations that a turn ran in, oldest first, if it is recent enough to be known.
    pub(crate) fn generations_of_turn(&self, key: &SessionKey, turn: &str) -> Result<Vec<String>> {
        Ok(Progress::load(self.state(), key)?.outline.generations_of(turn))
    }
}
