//! Finds, while git waits, whether the commit that is being made needs a trailer.
//!
//! If this misses a session, the worker still links it, from the checkpoint's side.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use backtrail_git::{Change, ObjectId};
use bstr::ByteSlice as _;
use jiff::Timestamp;

use super::{Contributor, Work};
use crate::hook::catch_panic;
use crate::ledger::{Ledger, Observation, Pace, Tracer, Version};
use crate::lines::{Delta, key_path, path_key};
use crate::queue::Queue;
use crate::session::LiveSession;
use crate::{Recorder, Result};

/// The longest that a commit waits for its lines to be compared.
const PATIENCE: Duration = Duration::from_secs(2);

impl Recorder {
    /// Finds the session that is committing, or some whose work is staged.
    ///
    /// It waits for no worker. It starts no process if no agent has been at work, nor if a file is
    /// staged just as a turn left it.
    pub(crate) fn staged_work(
        &self,
        now: &Observation,
        maker: Option<&LiveSession>,
    ) -> Result<Vec<Contributor>> {
        let mut work = Work::default();
        if let Some(maker) = maker {
            let contributor = work.add_session(&maker.origin.key);
            contributor.turns.extend(maker.turn.iter().map(|turn| turn.id.clone()));
            contributor.moment = Some(maker.moment());
        } else {
            // An observation is in the ledger before it leaves the queue.
            let is_behind = !Queue::of(self.state()).tickets()?.is_empty();
            let ledger = Ledger::load(self.state())?;
            work = self.work_at_a_glance(&ledger, now);
            if work.contributors.is_empty()
                && (is_behind || ledger.has_agents_work() || !now.at_work.is_empty())
            {
                work = self.work_found_in_time(now)?;
            }
        }
        Ok(work.contributors.into_values().collect())
    }

    /// Compares lines on a thread that is left behind if it takes too long. It stores nothing.
    fn work_found_in_time(&self, now: &Observation) -> Result<Work> {
        let (repo, head, now) = (self.repo().clone(), self.head().clone(), now.clone());
        let search = move || {
            let recorder = Self::new(repo, head)?;
            let mut ledger = recorder.present_ledger()?;
            if !ledger.has_agents_work() && now.at_work.is_empty() {
                return Ok(Work::default());
            }
            let staged = recorder.repo().staged_changes(now.head)?;
            work_in(&mut Tracer::begin(&recorder, &mut ledger, &now, Pace::Hurried), &staged)
        };
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(catch_panic(search)).ok());
        receiver.recv_timeout(PATIENCE).unwrap_or_else(|_| Ok(Work::default()))
    }

    fn work_at_a_glance(&self, ledger: &Ledger, now: &Observation) -> Work {
        let mut work = Work::default();
        let tree = ledger.trees.get(&now.name);
        if let Some(tree) = tree.filter(|tree| now.head.is_some() && tree.differs_from == now.head)
        {
            let files: BTreeMap<_, _> =
                tree.files.iter().map(|(key, version)| (key_path(key), version)).collect();
            for (path, id) in self.repo().glance_at_index(|path| files.contains_key(path.as_bstr()))
            {
                add_last_editor(&mut work, ledger, files[path.as_bstr()], Some(id));
            }
        }
        work
    }
}

/// Adds the turn that left a file just as it is `staged`, if one did.
fn add_last_editor(work: &mut Work, ledger: &Ledger, version: &Version, staged: Option<ObjectId>) {
    let last = version.edits.last().filter(|last| last.after == staged && version.blob == staged);
    if let Some(key) = last.and_then(|last| ledger.turn(last.by)) {
        work.add(key);
    }
}

fn work_in(tracer: &mut Tracer, staged: &[Change]) -> Result<Work> {
    let mut work = Work::default();
    for change in staged {
        if let Some(version) = tracer.version(&path_key(&change.path)) {
            add_last_editor(&mut work, tracer.ledger, version, change.after.map(|side| side.id));
        }
    }
    if !work.contributors.is_empty() || !tracer.may_have_agents_work(staged)? {
        return Ok(work);
    }
    let base = tracer.blobs.tree_of(tracer.recorder.head().commit)?;
    let versions = tracer.trace_stored(staged, base, Timestamp::now(), &[])?;
    let delta = Delta::of_changes(&mut tracer.blobs, staged)?;
    Work::of(tracer, &delta, &versions)
}
