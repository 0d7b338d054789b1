//! Blocks that leave one place and turn up in another, in one step or in two.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use backtrail_attribution::{BLOCK, Found, Pool, Text, follow};
use backtrail_git::{Change, ObjectId};
use backtrail_steps::{Options, Snapshot};
use bstr::BString;

use super::book::Cut;
use super::trace::{Outcome, Subject};
use super::{Pace, Tracer, Version, Writer};
use crate::Result;
use crate::lines::{BlobChange, Delta, Store, key_path, path_key};

/// How many removals are remembered, in case their lines are put back somewhere.
const MAX_CUTS: usize = 16;
/// How many of a turn's files are searched for copies of what it has just removed.
const MAX_COPIES: usize = 64;
/// How many other files are searched for lines that have left them.
const MAX_DONORS: usize = 64;

/// Lines that have been removed lately, with their writers.
#[derive(Default)]
pub(super) struct Removed {
    pub(super) pool: Pool<Writer>,
    /// The keys of the files that they were in, then or before.
    pub(super) sources: BTreeSet<String>,
}

impl Removed {
    fn add(&mut self, path: &[u8], version: &Version, text: &Text, kept: &[bool]) {
        if kept.contains(&false) {
            let lines = text.lines.iter().zip(kept).zip(version.writers());
            self.pool.add(lines.map(|((line, kept), by)| (line.hash, (!kept).then_some(by))));
            self.sources.insert(path_key(path));
            self.sources.extend(version.sources.iter().cloned());
        }
    }
}

/// Picks the files to search for lines that have left them, and first those that are gone.
pub(super) fn likeliest_donors(mut changes: Vec<BlobChange>) -> Vec<BlobChange> {
    changes.sort_by_key(|(_, [_, after])| after.is_some());
    changes.truncate(MAX_DONORS);
    changes
}

impl Tracer<'_> {
    /// Gathers the lines that `delta` removes, of the writers that count.
    pub(super) fn removed_in(&self, delta: &Delta, counts: impl Fn(Writer) -> bool) -> Removed {
        let mut removed = Removed::default();
        for file in &delta.files {
            let version = self.last_seen(file);
            let lines = file.alignment.kept.iter().zip(version.writers());
            let kept: Vec<_> = lines.map(|(kept, by)| *kept || !counts(by)).collect();
            removed.add(file.old_path(), &version, &file.old, &kept);
        }
        removed
    }

    /// Lists the files besides the `named` ones that may have lost lines since the snapshot.
    ///
    /// `sequel` is what was committed next.
    pub(super) fn donors(
        &mut self,
        named: &BTreeSet<BString>,
        sequel: &[Change],
    ) -> Result<Vec<BlobChange>> {
        let is_donor = |(path, [before, _]): &BlobChange| before.is_some() && !named.contains(path);
        if self.pace == Pace::Thorough {
            let Some(now) = self.files_now() else { return Ok(Vec::new()) };
            let mut donors = BTreeSet::from_iter(self.changes_up_to(now, None)?);
            // By now the work tree may be on another branch, where those files are as they were.
            for (path, [before, after]) in sequel.iter().map(Delta::blobs_of) {
                let seen = self.last_known_blob(&path, [before, after])?;
                donors.extend((seen != after).then_some((path, [seen, after])));
            }
            return Ok(likeliest_donors(donors.into_iter().filter(is_donor).collect()));
        }
        // Only a file with uncommitted work can give a commit a link.
        let files = self.tree.files.iter().map(|(key, last)| (key_path(key), [last.blob; 2]));
        let files = files.filter(|file| is_donor(file) && self.has_changed(&file.0));
        let mut donors = Vec::new();
        for (path, [blob, _]) in files.take(MAX_DONORS).collect::<Vec<_>>() {
            let now = self.recorder.read_work_tree_file(&path).unwrap_or_default();
            let now = now.map(|content| self.blobs.give(content));
            donors.extend((now != blob).then_some((path, [blob, now])));
        }
        Ok(donors)
    }

    /// Gathers the lines that files lost unseen, since they came from git or the shelf.
    pub(super) fn removed_in_passing(&mut self, subject: &Subject) -> Result<Removed> {
        let mut removed = Removed::default();
        if self.pace == Pace::Hurried {
            return Ok(removed);
        }
        let (stored, snapshot) = match subject.outcome {
            Outcome::Stored(changes) => (changes, self.files_now()),
            Outcome::Seen(snapshot) => (&[][..], Some(snapshot)),
        };
        let mut changes = BTreeMap::new();
        if let Some(snapshot) = snapshot {
            let dirty = self.blobs.changes(subject.base, Some(snapshot.files()), Store::Steps)?;
            changes.extend(dirty.iter().map(Delta::blobs_of));
        }
        changes.extend(stored.iter().map(Delta::blobs_of));

        let (last, mut losses) = (self.tree.snapshot.map(|last| last.files()), Vec::new());
        for (path, [committed, after]) in changes {
            let (key, seen) = (path_key(&path), self.blobs.find(last, &path, Store::Steps)?);
            if committed != seen && self.tree.passed.len() > 1 {
                let superseded = seen.filter(|_| !self.tree.files.contains_key(&key));
                let versions = committed.into_iter().chain(superseded).map(Version::of);
                losses.extend(versions.map(|version| (path.clone(), version, after)));
            }
            let shelved = self.elsewhere(&key).next().filter(|_| seen != after);
            losses.extend(shelved.map(|version| (path, version.clone(), after)));
            if losses.len() >= MAX_DONORS {
                break;
            }
        }
        for (path, version, after) in losses {
            self.add_removal(&mut removed, &path, &version, after)?;
        }
        Ok(removed)
    }

    /// Takes a snapshot of the observed work tree, if it is still there and being recorded.
    fn files_now(&self) -> Option<Snapshot> {
        let is_here = self.tree.path == self.recorder.repo().work_tree();
        // A step that fails here will fail in the next turn too, and be reported then.
        let step = || {
            self.recorder.watched_since().ok()??;
            Some(self.recorder.steps().snapshot(Options::default()).ok()?.snapshot)
        };
        self.tree.snapshot.filter(|_| is_here).and_then(|_| *self.unseen.get_or_init(step))
    }

    fn add_removal(
        &mut self,
        removed: &mut Removed,
        path: &[u8],
        version: &Version,
        after: Option<ObjectId>,
    ) -> Result<()> {
        let old = self.blobs.text(version.blob, Store::Steps)?.unwrap_or_default();
        let new = self.blobs.text(after, Store::Steps)?.unwrap_or_default();
        removed.add(path, version, &old, &follow(&old, &new).kept);
        Ok(())
    }

    /// Adds the lines that whoever is at work now has removed before.
    pub(super) fn add_cuts(&mut self, removed: &mut Removed) -> Result<()> {
        let cuts = self.tree.cuts.iter().rev().filter(|cut| self.scene.is_at_work(cut.by));
        for cut in cuts.cloned().collect::<Vec<_>>() {
            self.add_removal(removed, &key_path(&cut.path), &cut.version, cut.after)?;
        }
        Ok(())
    }

    /// Remembers the removals in a snapshot's `delta`, given the new `versions` of its files.
    pub(super) fn note_cuts(
        &mut self,
        delta: &Delta,
        versions: &BTreeMap<BString, Version>,
    ) -> Result<()> {
        for file in &delta.files {
            if file.removed().map(|line| usize::from(line.weight)).sum::<usize>() < BLOCK {
                continue;
            }
            let mut version = self.last_seen(file);
            let by = match versions.get(&file.path) {
                Some(new) => new.edits.last().filter(|e| e.after == file.after).map(|edit| edit.by),
                // The block was all the uncommitted work that the file had.
                None if version.is_worth_keeping() && !self.has_signs_of_git() => {
                    Some(self.scene.remover(&self.path_of(&file.path))?)
                }
                None => None,
            };
            (version.blob, version.edits) = (file.before, Vec::new());
            let path = path_key(file.old_path());
            self.tree.cuts.extend(by.map(|by| Cut { by, path, version, after: file.after }));
        }
        self.tree.cuts.drain(..self.tree.cuts.len().saturating_sub(MAX_CUTS));
        Ok(())
    }

    /// Finds the blocks that a turn copied before `delta` removed the originals, and gives them back
    /// to their writers. The versions that change are added to `versions`.
    pub(super) fn reclaim_copies(
        &mut self,
        delta: &Delta,
        versions: &mut BTreeMap<BString, Version>,
    ) -> Result<()> {
        if self.pace == Pace::Hurried {
            return Ok(());
        }
        let is_copier = |by: Writer| matches!(by, Writer::Turn(_)) && self.scene.is_at_work(by);
        // The copy itself is no original, though it may have been moved on.
        let removed = self.removed_in(delta, |by| !is_copier(by));
        if removed.sources.is_empty() {
            return Ok(());
        }
        let holders = self.tree.files.iter().filter(|(_, version)| version.hands().any(is_copier));
        let paths: Vec<_> = holders.map(|(key, _)| key_path(key)).take(MAX_COPIES).collect();
        for path in paths {
            let known = versions.get(&path).or(self.tree.files.get(&path_key(&path)));
            let mut version = known.cloned().unwrap_or_default();
            let text = self.blobs.text(version.blob, Store::Steps)?.unwrap_or_default();
            let mut writers: Vec<_> = version.writers().take(text.lines.len()).collect();
            let open: Vec<_> = writers.iter().map(|by| is_copier(*by)).collect();
            let found = removed.pool.find(&text, &open, &HashSet::new(), BLOCK, Writer::eq);
            let mut has_changed = false;
            for (writer, found) in writers.iter_mut().zip(found) {
                if let Some(original) = found.and_then(Found::sure) {
                    (*writer, has_changed) = (original, true);
                }
            }
            if has_changed {
                version.set_writers(&writers);
                version.add_sources(&removed.sources);
                versions.insert(path, version);
            }
        }
        Ok(())
    }
}
