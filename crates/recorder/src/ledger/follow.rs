//! Brings the ledger from one observation of a work tree to the next.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use backtrail_attribution::follow;
use backtrail_git::{Cause, Move, ObjectId};
use backtrail_steps::Snapshot;
use bstr::BString;
use jiff::Timestamp;

use super::book::{Signs, Tree};
use super::moves::likeliest_donors;
use super::precedent::Precedents;
use super::scene::Scene;
use super::trace::{Outcome, Subject};
use super::{Files, Ledger, Observation, Tracer, Version, Writer};
use crate::lines::{BlobChange, Blobs, Delta, Records, Store, key_path, path_key};
use crate::{Recorder, Result};

/// How many of the commits that were checked out between two snapshots are remembered.
const MAX_PASSED: usize = 24;

/// How much time there is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    /// A commit is waiting. It is enough to find the agents' lines.
    Hurried,
    Thorough,
}

impl<'a> Tracer<'a> {
    /// Starts on an observation. Until [`Tracer::finish`], the ledger lacks that work tree.
    pub(crate) fn begin(
        recorder: &'a Recorder,
        ledger: &'a mut Ledger,
        observation: &Observation,
        pace: Pace,
    ) -> Self {
        let Observation { born_at, watched_since, .. } = *observation;
        let known = ledger.trees.remove(&observation.name);
        // Git gives a new work tree the name of one that was removed.
        let mut tree = known.filter(|tree| born_at <= Some(tree.at)).unwrap_or_else(|| {
            let at = born_at.unwrap_or(Timestamp::UNIX_EPOCH);
            Tree {
                path: observation.work_tree.clone(),
                at,
                head: None,
                differs_from: None,
                mark: 0,
                snapshot: None,
                snapshot_at: at,
                is_blind: false,
                signs: Signs::None,
                fetched: None,
                passed: Vec::new(),
                cuts: Vec::new(),
                files: BTreeMap::new(),
            }
        });
        tree.path.clone_from(&observation.work_tree);
        tree.is_blind |=
            observation.is_blind || watched_since.is_none_or(|since| since > tree.snapshot_at);
        let Observation { incoming, fetched, stashes, .. } = observation;
        let is_popped = ledger.stashes.iter().any(|stash| !stashes.contains(stash));
        let may_be_applied = ledger.stashes != *stashes || !ledger.agents_stashes.is_empty();
        tree.signs.note(Signs::Movement, may_be_applied || tree.fetched != *fetched);
        tree.signs.note(Signs::Merge, is_popped || !incoming.is_empty());
        tree.fetched = *fetched;
        let scene = Scene::new(ledger, observation, tree.snapshot_at, tree.is_blind, pace);
        let near = incoming.iter().chain(fetched).chain(&tree.passed).copied().collect();
        Self {
            recorder,
            ledger,
            blobs: Blobs::new(recorder),
            records: Records::of(recorder.state()),
            tree,
            scene,
            precedents: Precedents {
                near,
                at: observation.at,
                mark: observation.mark,
                ..Precedents::default()
            },
            at: observation.at,
            pace,
            unseen: OnceCell::new(),
        }
    }

    /// Whether recording was off for some of the time since the last observation.
    pub(crate) fn follows_gap(&self, observation: &Observation) -> bool {
        observation.watched_since.is_some_and(|since| since > self.tree.at)
    }

    /// Lists how `HEAD` has moved since the last observation, given the whole reflog.
    pub(crate) fn new_moves(&mut self, observation: &Observation, log: &[Move]) -> Vec<Move> {
        // If git has expired entries, the marks mean nothing and there are only the ids.
        let after = |mark, head| {
            let exact = log.iter().position(|entry| entry.marks[1] == mark);
            let exact = exact.filter(|at| head == log[*at].to || mark == observation.mark);
            exact.or_else(|| log.iter().rposition(|entry| entry.to == head)).map(|at| at + 1)
        };
        let start =
            if self.tree.mark == 0 { Some(0) } else { after(self.tree.mark, self.tree.head) };
        let end = after(observation.mark, observation.head).unwrap_or(0);
        let start = start.unwrap_or(end).min(end);
        let mut reached: HashSet<_> = log[..start].iter().map(|entry| entry.to).collect();
        let mut moves = log[start..end].to_vec();
        for entry in &mut moves {
            // Within one second, the same commit can be made twice.
            if !reached.insert(entry.to) {
                entry.cause = Cause::Other;
            } else {
                self.foresee(entry);
            }
            let is_commit = matches!(entry.cause, Cause::Commit | Cause::Amend);
            self.tree.signs.note(Signs::Movement, entry.from != entry.to && !is_commit);
            self.tree.signs.note(Signs::Merge, entry.cause == Cause::Resolution);
        }
        moves
    }

    /// Notes that `HEAD` is about to reach a commit for the first time.
    pub(crate) fn foresee(&mut self, entry: &Move) {
        let Precedents { arrivals, later, .. } = &mut self.precedents;
        if entry.cause == Cause::Other { arrivals } else { later }.extend(entry.to);
    }

    /// Where `HEAD` was at the last observation.
    pub(crate) fn last_head(&self) -> Option<ObjectId> {
        self.tree.head
    }

    /// Notes that `HEAD` has been at a commit.
    pub(crate) fn pass(&mut self, commit: Option<ObjectId>) {
        let Some(commit) = commit else { return };
        self.precedents.later.remove(&commit);
        self.precedents.arrivals.remove(&commit);
        self.tree.head = Some(commit);
        for list in [&mut self.tree.passed, &mut self.precedents.near] {
            list.retain(|other| *other != commit);
            list.insert(0, commit);
            list.truncate(MAX_PASSED);
        }
    }

    /// Takes in the rest of the observation, after its commits, and hands the work tree back.
    pub(crate) fn finish(mut self, observation: &Observation) -> Result<()> {
        self.shelve_stashes(observation)?;
        match observation.files {
            Files::Seen(snapshot) => {
                self.follow_snapshot(snapshot, observation.head)?;
                let tree = &mut self.tree;
                (tree.snapshot, tree.snapshot_at, tree.is_blind) = (Some(snapshot), self.at, false);
                (tree.passed, tree.signs) = (Vec::from_iter(observation.head), Signs::None);
                self.ledger.guests.retain(|(path, _)| *path != observation.work_tree);
            }
            Files::Missed => self.tree.is_blind = true,
            Files::Skipped => {}
        }
        if observation.at_work.iter().any(|turn| turn.ends) {
            for other in self.recorder.repo().work_trees()? {
                if other != observation.work_tree {
                    let guests = self.scene.guests_of(&other)?;
                    self.ledger.guests.extend(guests.into_iter().map(|turn| (other.clone(), turn)));
                }
            }
        }
        self.compare_with(observation.head)?;
        (self.tree.at, self.tree.mark) = (self.at, observation.mark);
        self.ledger.trees.insert(observation.name.clone(), self.tree);
        Ok(())
    }

    /// Notes whether every file in the ledger differs from `HEAD`'s, so that a hook need not ask.
    fn compare_with(&mut self, head: Option<ObjectId>) -> Result<()> {
        self.tree.differs_from = None;
        if self.pace == Pace::Thorough && !self.tree.files.is_empty() {
            let base = self.blobs.tree_of(head)?;
            for (key, version) in &self.tree.files {
                if self.blobs.find(base, &key_path(key), Store::Repo)? == version.blob {
                    return Ok(());
                }
            }
            self.tree.differs_from = head;
        }
        Ok(())
    }

    fn follow_snapshot(&mut self, snapshot: Snapshot, head: Option<ObjectId>) -> Result<()> {
        let changes = self.changes_up_to(snapshot, head)?;
        if changes.is_empty() {
            return Ok(());
        }
        let base = self.blobs.tree_of(head)?;
        let (mut pairs, mut wanted, mut donors) = (Vec::new(), BTreeSet::new(), Vec::new());
        for (path, [mut before, after]) in changes {
            let committed = self.blobs.find(base, &path, Store::Repo)?;
            let is_known = self.tree.files.contains_key(&path_key(&path));
            // Only its mode has changed if it is as it was.
            if committed != after || before == after {
                if !is_known && before != after {
                    before = self.last_known_blob(&path, [committed, after])?;
                }
                wanted.insert(path.clone());
            } else if !is_known {
                donors.extend(before.map(|_| (path, [before, after])));
                continue;
            }
            pairs.push((path, [before, after]));
        }
        // What a commit took out of one file may be uncommitted in another.
        if !wanted.is_empty() {
            pairs.extend(likeliest_donors(donors));
        }
        let paths: Vec<_> = pairs.iter().map(|(path, _)| path.clone()).collect();
        self.precedents.move_to(self.at);
        let delta = Delta::new(&mut self.blobs, pairs, [Store::Steps; 2], follow)?;
        let is_wanted = &|path: &BString| wanted.contains(path);
        let outcome = Outcome::Seen(snapshot);
        let mut versions = self.trace(&Subject {
            delta: &delta,
            base,
            outcome,
            is_wanted,
            is_doubtful: &|_| false,
        })?;

        self.note_cuts(&delta, &versions)?;
        let mut losers = HashSet::new();
        for file in &delta.files {
            let old = self.last_seen(file);
            let mut lines = file.alignment.kept.iter().zip(old.writers());
            if lines.any(|(kept, writer)| !kept && writer != Writer::Earlier) {
                losers.insert(file.old_path());
            }
        }
        for path in paths {
            let (key, new) = (path_key(&path), versions.remove(&path));
            let old = self.tree.files.remove(&key);
            if let Some(old) = old.filter(|_| new.is_none() || losers.contains(&path)) {
                self.ledger.shelve(&key, old, self.at);
            }
            self.tree.files.extend(new.filter(Version::is_worth_keeping).map(|new| (key, new)));
        }
        self.tree.files.extend(versions.into_iter().map(|(path, other)| (path_key(&path), other)));
        Ok(())
    }

    /// Lists the files that differ from the last snapshot's, with their blobs.
    pub(super) fn changes_up_to(
        &mut self,
        snapshot: Snapshot,
        head: Option<ObjectId>,
    ) -> Result<Vec<BlobChange>> {
        let steps = self.recorder.steps();
        match self.tree.snapshot {
            Some(last) if last == snapshot => Ok(Vec::new()),
            Some(last) => match steps.changes(last, snapshot).map_err(crate::Error::from) {
                // It has expired. What has changed since then counts as there before recording.
                Err(error) if error.is_missing_object() => Ok(Vec::new()),
                changes => {
                    let blobs = |change: backtrail_steps::Change| {
                        (change.path, [change.before, change.after].map(|side| Some(side?.id)))
                    };
                    Ok(changes?.into_iter().map(blobs).collect())
                }
            },
            None if self.tree.is_blind => Ok(Vec::new()),
            // A new work tree began as a commit. What is absent may be merely not covered.
            None => {
                let base = self.blobs.tree_of(head)?;
                let changes = self.blobs.changes(base, Some(snapshot.files()), Store::Steps)?;
                Ok(changes.iter().filter(|one| one.after.is_some()).map(Delta::blobs_of).collect())
            }
        }
    }
}
