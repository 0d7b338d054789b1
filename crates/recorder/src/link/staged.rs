//! Finds, while git waits, whether the commit that is being made needs a trailer.
//!
//! If this misses a session, the worker still links it, from the checkpoint's side.

use std::time::{Duration, Instant};

use backtrail_git::Change;
use jiff::Timestamp;

use super::{Contributor, Work};
use crate::ledger::{Observation, Pace, Tracer, Version};
use crate::lines::{Delta, path_key};
use crate::session::LiveSession;
use crate::{Recorder, Result};

/// The longest that a commit waits for observations that no worker has followed.
const PATIENCE: Duration = Duration::from_secs(1);

impl Recorder {
    /// Lists what is staged, with the session that is committing it or some whose work it is.
    ///
    /// It waits for no worker, and starts no process if no agent has been at work.
    pub(crate) fn staged_work(
        &self,
        now: &Observation,
        maker: Option<&LiveSession>,
    ) -> Result<(Vec<Change>, Vec<Contributor>)> {
        let mut work = Work::default();
        let mut staged = Vec::new();
        if let Some(maker) = maker {
            staged = self.repo().staged_changes(self.head().commit)?;
            let contributor = work.add_session(&maker.origin.key);
            contributor.turns.extend(maker.turn.iter().map(|turn| turn.id.clone()));
            contributor.moment = Some(maker.moment());
        } else if let Some(mut ledger) = self.present_ledger(Instant::now() + PATIENCE)?
            && (ledger.has_agents_work() || !now.at_work.is_empty())
        {
            staged = self.repo().staged_changes(self.head().commit)?;
            let mut tracer = Tracer::begin(self, &mut ledger, now, Pace::Hurried);
            work = work_in(&mut tracer, &staged)?;
        }
        Ok((staged, work.contributors.into_values().collect()))
    }
}

fn work_in(tracer: &mut Tracer, staged: &[Change]) -> Result<Work> {
    // Most often a file is staged just as a turn left it, and nothing need be read.
    let mut work = Work::default();
    for change in staged {
        let edits = tracer.version(&path_key(&change.path)).map(|version: &Version| &version.edits);
        let staged = change.after.map(|version| version.id);
        let last = edits.and_then(|edits| edits.last()).filter(|last| last.after == staged);
        if let Some(key) = last.and_then(|last| tracer.ledger.turn(last.by)) {
            work.add(key);
        }
    }
    if !work.contributors.is_empty() || !tracer.may_have_agents_work(staged)? {
        return Ok(work);
    }
    let base = tracer.blobs.tree_of(tracer.recorder.head().commit)?;
    let versions = tracer.trace_stored(staged, base, Timestamp::now())?;
    let delta = Delta::of_changes(&mut tracer.blobs, staged)?;
    Work::of(tracer, &delta, &versions)
}
