//! Follows the versions that git has stored: in a commit, a stash or the index.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use backtrail_attribution::follow;
use backtrail_git::ObjectId;
use bstr::{BString, ByteSlice as _};
use jiff::Timestamp;

use super::trace::{Outcome, Subject};
use super::{Observation, Pace, Tracer, Version, Writer};
use crate::Result;
use crate::lines::{Delta, Sides, Store, path_key};

impl Tracer<'_> {
    /// Finds the writers of files that git has, as a commit, a stash or the index.
    ///
    /// `changes` lead to them from `base`, at about the time `at`. `sequel` is what was committed
    /// next, if that is known.
    pub(crate) fn trace_stored(
        &mut self,
        changes: &[backtrail_git::Change],
        base: Option<ObjectId>,
        at: Timestamp,
        sequel: &[backtrail_git::Change],
    ) -> Result<BTreeMap<BString, Version>> {
        let (mut versions, mut pairs) = (BTreeMap::new(), Vec::new());
        for (path, [before, after]) in changes.iter().map(Delta::blobs_of) {
            let seen = self.last_known_blob(&path, [before, after])?;
            if seen == after {
                let known = self.version(&path_key(&path)).cloned();
                versions.insert(path, known.unwrap_or_default());
            } else {
                pairs.push((path, [seen, after]));
            }
        }
        if pairs.is_empty() {
            return Ok(versions);
        }
        let wanted: BTreeSet<_> = pairs.iter().map(|(path, _)| path.clone()).collect();
        let doubtful = self.not_as_seen(&wanted)?;
        // A file that git has as it was last seen may have lost lines since it was staged.
        pairs.extend(self.donors(&wanted, sequel)?);
        self.precedents.move_to(at.min(self.at));
        let delta = Delta::new(&mut self.blobs, pairs, [Store::Steps, Store::Repo], follow)?;
        versions.extend(self.trace(&Subject {
            delta: &delta,
            base,
            outcome: Outcome::Stored(changes),
            is_wanted: &|path| wanted.contains(path),
            is_doubtful: &|path| doubtful.contains(path),
        })?);
        Ok(versions)
    }

    /// Finds what a file was before it changed from its base's version.
    ///
    /// With no uncommitted work that is the snapshot's version, unless commits have gone on from there.
    pub(super) fn last_known_blob(
        &mut self,
        path: &[u8],
        [before, after]: Sides,
    ) -> Result<Option<ObjectId>> {
        if let Some(known) = self.version(&path_key(path)) {
            return Ok(known.blob);
        }
        let Some(last) = self.tree.snapshot else { return Ok(before) };
        let seen = self.blobs.find(Some(last.files()), path, Store::Steps)?;
        if seen == before || seen == after && self.has_signs_of_git() {
            return Ok(seen);
        }
        for commit in &self.tree.passed {
            if self.blobs.find_in(Some(*commit), path)? == seen {
                return Ok(before);
            }
        }
        Ok(seen)
    }

    /// Picks the files of which the steps may not have seen what git stores.
    fn not_as_seen(&self, paths: &BTreeSet<BString>) -> Result<BTreeSet<BString>> {
        let Some(snapshot) = self.tree.snapshot.filter(|_| self.pace == Pace::Thorough) else {
            return Ok(BTreeSet::new());
        };
        let is_agents = |path: &&BString| {
            self.tree.files.get(&path_key(path)).is_some_and(Version::has_agents_work)
        };
        let mut doubtful = self.recorder.repo().filtered(paths.iter().filter(is_agents))?;
        let gaps = match self.recorder.steps().uncovered(snapshot).map_err(crate::Error::from) {
            Err(error) if error.is_missing_object() => Vec::new(),
            gaps => gaps?,
        };
        let gaps: HashSet<_> = gaps.iter().map(|gap| gap.path.as_slice()).collect();
        let is_uncovered = |path: &&BString| {
            path.find_iter("/").chain([path.len()]).any(|end| gaps.contains(&path[..end]))
        };
        doubtful.extend(paths.iter().filter(is_uncovered).cloned());
        Ok(doubtful)
    }

    /// Notes that the lines of a commit are no longer uncommitted.
    pub(crate) fn retire(&mut self, commit: &Delta) -> Result<()> {
        // What an earlier turn cut out is not coming back in this way.
        self.tree.cuts.retain(|cut| {
            cut.by != Writer::Unknown && (cut.by == Writer::Human || self.scene.is_at_work(cut.by))
        });
        // What a filter has made of the lines cannot be compared with them.
        let partial = commit.files.iter().filter(|file| {
            self.version(&path_key(&file.path)).is_some_and(|known| known.blob != file.after)
        });
        let filtered = self.recorder.repo().filtered(partial.map(|file| &file.path))?;
        for file in &commit.files {
            if let Some(old) = file.previous_path.as_ref().map(|path| path_key(path)) {
                // If the rename was not seen, the lines must not be found again under the old name.
                if let Some(version) = self.tree.files.remove(&old) {
                    self.ledger.shelve(&old, version, self.at);
                }
            }
            let key = path_key(&file.path);
            let Some(mut version) = self.tree.files.remove(&key) else { continue };
            let text = self.blobs.text(version.blob, Store::Steps)?.unwrap_or_default();
            // Lines that the parent has were committed elsewhere, in a commit that may be unseen yet.
            let (had, counts) = (file.old.hashes(), text.counts());
            if text.lines.iter().zip(version.writers()).any(|(line, by)| {
                by != Writer::Earlier && counts[&line.hash] == 1 && had.contains(&line.hash)
            }) {
                self.ledger.shelve(&key, version.clone(), self.at);
            }
            if version.blob == file.after || filtered.contains(&file.path) {
                continue;
            }
            let lines = follow(&file.new, &text).sources.into_iter().zip(version.writers());
            let writers: Vec<_> =
                lines.map(|(source, by)| source.map_or(by, |_| Writer::Earlier)).collect();
            let has_removals =
                file.new.lines.len() > writers.iter().filter(|by| **by == Writer::Earlier).count();
            version
                .edits
                .retain(|edit| writers.contains(&edit.by) || edit.added == 0 && has_removals);
            version.edits.iter_mut().for_each(|edit| edit.overruled = 0);
            version.set_writers(&writers);
            if version.is_worth_keeping() {
                self.tree.files.insert(key, version);
            }
        }
        Ok(())
    }

    /// Puts new stashes on the shelf, since no snapshot may have seen their lines.
    pub(super) fn shelve_stashes(&mut self, observation: &Observation) -> Result<()> {
        for id in observation.stashes.iter().rev() {
            let is_new = !self.ledger.stashes.contains(id);
            let Some(stash) = is_new.then(|| self.blobs.commit(*id)).transpose()?.flatten() else {
                continue;
            };
            let base = self.blobs.tree_of(stash.parents.first().copied())?;
            let mut changes = self.blobs.changes(base, Some(stash.tree), Store::Repo)?;
            let untracked = self.blobs.tree_of(stash.parents.get(2).copied())?;
            changes.extend(self.blobs.changes(None, untracked, Store::Repo)?);
            // All work trees share the stashes, and what another one wrote is not for this to say.
            let is_foreign = stash.parents.first().is_none_or(|id| !self.tree.passed.contains(id));
            let was_blind = self.scene.is_blind;
            self.scene.is_blind |= is_foreign;
            for (path, version) in self.trace_stored(&changes, base, self.at, &[])? {
                if version.has_agents_work() && !self.ledger.agents_stashes.contains(id) {
                    self.ledger.agents_stashes.push(*id);
                }
                if version.is_worth_keeping() {
                    self.ledger.shelve(&path_key(&path), version, self.at);
                }
            }
            self.scene.is_blind = was_blind;
        }
        self.ledger.agents_stashes.retain(|id| observation.stashes.contains(id));
        self.ledger.stashes.clone_from(&observation.stashes);
        Ok(())
    }
}
