//! The versions of a file that git may have put in the work tree.
//!
//! A checkout, pull, squash or revert leaves lines that nobody wrote just now.

use std::collections::HashSet;
use std::rc::Rc;

use backtrail_attribution::{Pool, align};
use backtrail_git::{Commit, Move, ObjectId};
use jiff::Timestamp;

use super::Writer;
use crate::lines::{Blobs, Delta, Sides, Store};
use crate::queue::{Job, Queue};
use crate::{Recorder, Result};

/// How many of the repository's newest commits are looked at.
const RECENT: usize = 100;
/// How many of those that changed one file.
const MAX_PER_FILE: usize = 16;
/// How many of their changes, to any file.
const MAX_CHANGES: usize = 64;

/// The commits that lines may have come from at some moment.
#[derive(Debug, Default)]
pub(crate) struct Precedents {
    /// Those that were checked out or being merged. All their lines count.
    pub(crate) near: Vec<ObjectId>,
    /// Those that were made afterwards, perhaps from the very lines in question.
    pub(crate) later: HashSet<ObjectId>,
    /// Those that came from elsewhere afterwards. They count only if they are older.
    pub(crate) arrivals: HashSet<ObjectId>,
    pub(crate) at: Timestamp,
    /// How far the reflog reached at the observation.
    pub(crate) mark: u64,
    pub(crate) recent: Option<Vec<ObjectId>>,
    pub(crate) all_changes: Option<Pool<Writer>>,
}

impl Precedents {
    /// Leaves out from now on the commits that were made after `at`.
    pub(super) fn move_to(&mut self, at: Timestamp) {
        self.all_changes = None;
        if at.as_second() != self.at.as_second() {
            (self.at, self.recent) = (at, None);
        }
    }

    /// Leaves out the commits that `HEAD` first reached after the observation.
    fn leave_out_later(&mut self, log: &[Move]) {
        let (before, after) =
            log.split_at(log.partition_point(|entry| entry.marks[1] <= self.mark));
        let seen: HashSet<_> = before.iter().map(|entry| entry.to).collect();
        let unseen = after.iter().filter(|entry| !seen.contains(&entry.to));
        self.later.extend(unseen.filter_map(|entry| entry.to).filter(|id| !self.near.contains(id)));
    }

    /// The same without a reflog: the commits that still wait in the queue, and `HEAD` itself.
    fn leave_out_announced(&mut self, recorder: &Recorder) -> Result<()> {
        // A commit is `HEAD` before its hook queues it, so they are read in that order.
        let mut heads = Vec::from_iter(recorder.repo().resolve_commit("HEAD")?);
        for job in Queue::of(recorder.state()).jobs()? {
            if let Job::Observe(seen) = job {
                heads.extend(seen.head.filter(|_| seen.is_commit));
            }
        }
        self.later.extend(heads.into_iter().filter(|id| !self.near.contains(id)));
        Ok(())
    }

    /// Reads a commit, unless it may have been made from the lines in question.
    fn read(&self, blobs: &mut Blobs, id: ObjectId) -> Result<Option<Rc<Commit>>> {
        let commit = if self.later.contains(&id) { None } else { blobs.commit(id)? };
        Ok(commit.filter(|one| one.time < self.at.as_second() || !self.arrivals.contains(&id)))
    }

    /// Adds the versions of a file in the near commits.
    pub(super) fn add_near(
        &self,
        pool: &mut Pool<Writer>,
        blobs: &mut Blobs,
        path: &[u8],
    ) -> Result<()> {
        let mut seen = HashSet::new();
        for id in &self.near {
            let tree = self.read(blobs, *id)?.map(|commit| commit.tree);
            let blob = blobs.find(tree, path, Store::Repo)?.filter(|blob| seen.insert(*blob));
            let text = blobs.text(blob, Store::Repo)?.unwrap_or_default();
            pool.add(text.lines.iter().map(|line| (line.hash, Some(Writer::Earlier))));
        }
        Ok(())
    }

    /// Adds the lines that recent commits, on any branch, added to a file or removed from it.
    pub(super) fn add_recent(
        &mut self,
        pool: &mut Pool<Writer>,
        recorder: &Recorder,
        blobs: &mut Blobs,
        path: &[u8],
    ) -> Result<()> {
        let mut seen = HashSet::new();
        for commit in self.recent(recorder, blobs)? {
            let before = blobs.find_in(commit.parents.first().copied(), path)?;
            let after = blobs.find(Some(commit.tree), path, Store::Repo)?;
            if before != after && seen.insert((before, after)) {
                add_change(pool, blobs, [before, after])?;
            }
            if seen.len() == MAX_PER_FILE {
                break;
            }
        }
        Ok(())
    }

    /// The same for all files, as far back as that is cheap.
    pub(super) fn all_changes(
        &mut self,
        recorder: &Recorder,
        blobs: &mut Blobs,
    ) -> Result<&Pool<Writer>> {
        if self.all_changes.is_none() {
            let (mut pool, mut room) = (Pool::default(), MAX_CHANGES);
            for commit in self.recent(recorder, blobs)? {
                for change in Delta::changes_in(blobs, &commit)?.iter().take(room) {
                    add_change(&mut pool, blobs, Delta::blobs_of(change).1)?;
                    room -= 1;
                }
                if room == 0 {
                    break;
                }
            }
            self.all_changes = Some(pool);
        }
        Ok(self.all_changes.get_or_insert_default())
    }

    /// Reads the recent commits, newest first.
    fn recent(&mut self, recorder: &Recorder, blobs: &mut Blobs) -> Result<Vec<Rc<Commit>>> {
        if self.recent.is_none() {
            // A branch that was picked from may be gone by now.
            let repo = recorder.repo();
            let log = repo.moves()?;
            let earlier = log.iter().rev().filter(|entry| entry.marks[1] <= self.mark);
            let mut tips = self.near.clone();
            tips.extend(earlier.filter_map(|entry| entry.to).take(RECENT));
            self.recent = Some(repo.recent_commits(&tips, self.at.as_second(), RECENT)?);
            // Only now is the reflog sure to have every commit that has just been listed.
            match repo.moves()? {
                log if log.is_empty() => self.leave_out_announced(recorder)?,
                log => self.leave_out_later(&log),
            }
        }
        self.recent.iter().flatten().filter_map(|id| self.read(blobs, *id).transpose()).collect()
    }
}

/// Adds the lines that one change to a file added or removed.
fn add_change(pool: &mut Pool<Writer>, blobs: &mut Blobs, [before, after]: Sides) -> Result<()> {
    let old = blobs.text(before, Store::Repo)?.unwrap_or_default();
    let new = blobs.text(after, Store::Repo)?.unwrap_or_default();
    let alignment = align(&old, &new);
    let changed = |is_changed: bool| is_changed.then_some(Writer::Earlier);
    let added = new.lines.iter().zip(alignment.sources);
    pool.add(added.map(|(line, source)| (line.hash, changed(source.is_none()))));
    let removed = old.lines.iter().zip(alignment.kept);
    pool.add(removed.map(|(line, kept)| (line.hash, changed(!kept))));
    Ok(())
}
