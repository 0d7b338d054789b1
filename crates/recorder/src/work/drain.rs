//! Storing what is staged, without a job that asks for it.

use std::collections::HashSet;

use backtrail_corpus::{Lane, RawFile, Session};

use super::capture::Occasion;
use crate::hook::catch_panic;
use crate::queue::Queue;
use crate::recorder::find_work_tree;
use crate::session::Origin;
use crate::{Error, Recorder, Result, SessionKey, describe};

/// What [`Recorder::drain`] did.
#[derive(Debug, Default)]
pub struct Drained {
    /// The staged files that have been taken in and removed.
    pub stored: Vec<RawFile>,
    /// The new files in the quarantine, with what could not be stored of those.
    pub quarantined: Vec<RawFile>,
    /// The files that are still staged, each with its obstacle.
    pub failed: Vec<RawFile>,
}

impl Recorder {
    /// Stores everything that is staged in this lane, whichever clone staged it.
    ///
    /// Jobs read no further than their own offsets, so this need not wait for them.
    pub fn drain(&self) -> Result<Drained> {
        let lane = self.lane()?;
        let mut before = lane.raw_files()?;
        for session in lane.staged_sessions()?.items {
            // Only the session's own clone knows its secrets, its rules and its pauses.
            let drained = match find_work_tree(self.repo().env(), &session.work_tree) {
                _ if !session.work_tree.exists() => self.drain_session(&lane, &session),
                Ok(None) => self.drain_session(&lane, &session),
                Ok(Some((repo, head))) => {
                    Self::new(repo, head).and_then(|owner| owner.drain_session(&lane, &session))
                }
                Err(error) => Err(error),
            };
            let Err(error) = drained else { continue };
            let is_its = |file: &&mut RawFile| file.session_id.as_ref() == Some(&session.id);
            for file in before.iter_mut().filter(is_its) {
                file.obstacle = Some(describe(&error));
            }
        }

        let mut quarantined = lane.raw_files()?;
        let remaining: HashSet<_> = quarantined.iter().map(|file| file.path.clone()).collect();
        quarantined
            .retain(|new| new.is_quarantined && before.iter().all(|old| old.path != new.path));
        let staged = before.into_iter().filter(|file| !file.is_quarantined);
        let (mut failed, stored): (Vec<_>, _) = staged.partition(|f| remaining.contains(&f.path));
        for file in &mut failed {
            file.obstacle.get_or_insert_with(|| "`backtrail status` in its clone says why".into());
        }
        Ok(Drained { stored, quarantined, failed })
    }

    /// Stores the staged bytes that no job is coming for, as when a hook was killed.
    ///
    /// All failures are one problem, which so goes away however its files do: they may be
    /// discarded, or drained by another clone.
    pub(super) fn drain_staged(&self) -> Result<()> {
        self.attempt("staging", "Storing staged transcripts", || self.drain_unclaimed()).map(drop)
    }

    /// Another clone's files are left to it while it exists, since only it knows their secrets.
    fn drain_unclaimed(&self) -> Result<()> {
        let (jobs, lane) = (Queue::of(self.state()).jobs()?, self.lane()?);
        let mut outcome = Ok(());
        for session in lane.staged_sessions()?.items {
            let key = key_of(&session);
            let is_ours =
                || Ok::<_, Error>(self.in_work_tree(&session.work_tree, |_| Ok(()))?.is_some());
            if !jobs.iter().any(|job| job.session() == Some(&key))
                && (!session.work_tree.exists() || is_ours()?)
            {
                outcome = outcome.and(catch_panic(|| self.drain_session(&lane, &session)));
            }
        }
        outcome
    }

    /// Takes a session's entries into the lane that has them, whichever its work tree uses now.
    fn drain_session(&self, lane: &Lane, session: &Session) -> Result<()> {
        if self.has_forgotten(&session.id) {
            return Ok(lane.remove(&session.id)?);
        }
        let origin = Origin::new(key_of(session), &session.work_tree);
        let capture = |tree: &Self| tree.capture_into(lane, &origin, Occasion::Ongoing).map(drop);
        self.in_work_tree(&session.work_tree, capture)?.map_or_else(|| capture(self), Ok)
    }
}

fn key_of(session: &Session) -> SessionKey {
    SessionKey { agent: session.agent.clone(), session_id: session.id.clone() }
}
