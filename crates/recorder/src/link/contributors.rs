//! Finds the sessions behind the commit that is being made.

use std::collections::{BTreeMap, BTreeSet};

use backtrail_git::Change;
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::Uncommitted;
use super::contents::Contents;
use crate::activity::{Activity, Evidence, change_time};
use crate::queue::{Job, Queue};
use crate::session::{LiveSession, Moment};
use crate::{Recorder, Result, SessionKey};

/// File times come from a coarser clock than ours.
const CLOCK_GRAIN: SignedDuration = SignedDuration::from_secs(1);

/// A session that a commit is linked to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Contributor {
    pub(crate) session: SessionKey,
    /// The commit's files that hold its work.
    pub(crate) files: BTreeSet<String>,
    /// Where it stood at the commit, unless it had ended.
    pub(crate) moment: Option<Moment>,
}

type Shares = BTreeMap<SessionKey, BTreeSet<String>>;

impl Recorder {
    /// Lists the sessions whose work is staged, and the one that is running `git commit`.
    ///
    /// It waits for no worker, and starts no process if no agent has been at work.
    pub(crate) fn contributors(&self) -> Result<Vec<Contributor>> {
        // An edit moves from a running turn to the queue to the stored list, and is in the next
        // before it leaves the last. Reading them in that order cannot miss it.
        let live = LiveSession::load_all(self.state())?;
        let uncommitted = self.uncommitted_with_queued_edits()?;
        let maker = self.session_running_this_command(&live);
        let idle = live.iter().all(|live| live.running_turn().is_none());
        if maker.is_none() && uncommitted.is_empty() && idle {
            return Ok(Vec::new());
        }

        let staged = self.repo().staged_changes(self.head().commit)?;
        let mut contents = Contents::new(self);
        let mut shares = Shares::from_iter(maker.cloned().map(|key| (key, BTreeSet::new())));
        for (change, edit) in uncommitted.candidates(&staged) {
            let file = change.path.to_string();
            let known = shares.get(&edit.session).is_some_and(|files| files.contains(&file));
            if !known && contents.holds_edit(change, edit.before, edit.after)? {
                shares.entry(edit.session.clone()).or_default().insert(file);
            }
        }
        for session in &live {
            let key = &session.origin.key;
            for change in
                self.work_in_progress(session, maker == Some(key), &staged, &mut contents)?
            {
                shares.entry(key.clone()).or_default().insert(change.path.to_string());
            }
        }
        let moment = |key: &SessionKey| Some(live.iter().find(|l| l.origin.key == *key)?.moment());
        let contributors = shares.into_iter().map(|(session, files)| Contributor {
            moment: moment(&session),
            session,
            files,
        });
        Ok(contributors.collect())
    }

    fn uncommitted_with_queued_edits(&self) -> Result<Uncommitted> {
        let jobs = Queue::of(self.state()).jobs()?;
        let name = self.work_tree_name();
        let mut uncommitted = Uncommitted::load(self.state(), &name)?;
        for job in jobs {
            match job {
                Job::NoteEdits(span) if span.work_tree == name => uncommitted.add(self, &span)?,
                _ => continue,
            };
        }
        Ok(uncommitted)
    }

    fn session_running_this_command<'a>(&self, live: &'a [LiveSession]) -> Option<&'a SessionKey> {
        live.iter().map(|live| &live.origin.key).find(|key| {
            let running = key.agent().ok().and_then(|agent| agent.session_id(self.repo().env()));
            running.as_ref() == Some(&key.session_id)
        })
    }

    /// The staged changes that a turn has made since its last step was accounted for.
    fn work_in_progress<'a>(
        &self,
        session: &LiveSession,
        is_maker: bool,
        staged: &'a [Change],
        contents: &mut Contents,
    ) -> Result<Vec<&'a Change>> {
        let Some(turn) = session.running_turn() else { return Ok(Vec::new()) };
        let Some(visit) = turn.visit_to(self.repo().work_tree()) else { return Ok(Vec::new()) };
        // Somebody else's commit may come long after the turn was interrupted or killed.
        let evidence = if is_maker { Evidence::Present } else { Evidence::Recorded };
        let activity = Activity::of(&session.origin, turn, visit, evidence)?;
        let is_candidate = |change: &&Change| {
            let path = self.path_of(&change.path);
            change_time(&path) >= visit.since - CLOCK_GRAIN
                && activity.as_ref().is_none_or(|activity| activity.accounts_for(&path))
        };
        let mut work = Vec::new();
        for change in staged.iter().filter(is_candidate) {
            let before = match &visit.baseline {
                Some(baseline) => contents.steps.find(baseline.files(), &change.path)?,
                None => None,
            };
            if contents.holds_edit_in_progress(change, before.map(|entry| entry.id))? {
                work.push(change);
            }
        }
        Ok(work)
    }
}
