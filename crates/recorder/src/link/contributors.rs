//! Finds the sessions behind the commit that is being made.

use std::collections::{BTreeMap, BTreeSet};

use backtrail_git::Change;
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::Uncommitted;
use super::contents::Contents;
use crate::activity::{Activity, Author, Evidence, change_time};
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
    /// Its turns that worked on those files, or made the commit.
    pub(crate) turns: BTreeSet<String>,
    /// Where it stood at the commit, unless it had ended.
    pub(crate) moment: Option<Moment>,
}

/// The contributors that have been found so far.
#[derive(Default)]
struct Shares(BTreeMap<SessionKey, Contributor>);

impl Shares {
    fn of(&mut self, session: &SessionKey) -> &mut Contributor {
        self.0.entry(session.clone()).or_insert_with(|| Contributor {
            session: session.clone(),
            files: BTreeSet::new(),
            turns: BTreeSet::new(),
            moment: None,
        })
    }

    fn has(&self, session: &SessionKey, change: &Change) -> bool {
        self.0.get(session).is_some_and(|share| share.files.contains(&change.path.to_string()))
    }
}

impl Recorder {
    /// Lists what is staged, with the sessions whose work it is and the one that is committing it.
    ///
    /// It waits for no worker, and starts no process if no agent has been at work.
    pub(crate) fn contributors(&self) -> Result<(Vec<Change>, Vec<Contributor>)> {
        // An edit moves from a running turn to the queue to the stored list, and is in the next
        // before it leaves the last. Reading them in that order cannot miss it.
        let live = LiveSession::load_all(self.state())?;
        let uncommitted = self.uncommitted_with_queued_edits()?;
        let maker = self.session_running_this_command(&live);
        let idle = live.iter().all(|live| live.running_turn().is_none());
        if maker.is_none() && uncommitted.is_empty() && idle {
            return Ok(Default::default());
        }

        let staged = self.repo().staged_changes(self.head().commit)?;
        let (mut contents, mut shares) = (Contents::new(self), Shares::default());
        for (change, edit) in uncommitted.candidates(&staged) {
            if !shares.has(&edit.session, change)
                && contents.holds_edit(change, edit.before, edit.after)?
            {
                shares.of(&edit.session).files.insert(change.path.to_string());
            }
        }
        for session in &live {
            let (key, is_maker) = (&session.origin.key, maker == Some(&session.origin.key));
            let work = self.work_in_progress(session, is_maker, &staged, &mut contents)?;
            if is_maker || !work.is_empty() {
                let share = shares.of(key);
                share.files.extend(work.iter().map(|change| change.path.to_string()));
                share.turns.extend(session.turn.iter().map(|turn| turn.id.clone()));
            }
            shares.0.entry(key.clone()).and_modify(|share| share.moment = Some(session.moment()));
        }
        // A first attempt that a later turn replaced is part of the story too.
        for (change, edit) in uncommitted.candidates(&staged) {
            if shares.has(&edit.session, change) {
                shares.of(&edit.session).turns.insert(edit.turn.clone());
            }
        }
        Ok((staged, shares.0.into_values().collect()))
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
                && activity
                    .as_ref()
                    .is_none_or(|activity| activity.author_of(&path) != Author::Other)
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
