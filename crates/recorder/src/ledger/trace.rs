//! Finds the writer of each line in new versions of files.
//!
//! In order, a line is: one that stayed in place; one that `HEAD` has; one that was
//! moved; one that has come back from the shelf or from a commit; or else new.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use backtrail_attribution::{BLOCK, Text, follow};
use backtrail_git::ObjectId;
use backtrail_steps::Snapshot;
use bstr::BString;
use jiff::Timestamp;

use super::book::{Signs, Tree};
use super::moves::Removed;
use super::precedent::Precedents;
use super::recall::Findings;
use super::scene::{CLOCK_GRAIN, Scene, Verdict};
use super::{AtWork, Edit, Ledger, Pace, Version, Writer, change_time};
use crate::lines::{Blobs, Delta, FileDelta, Records, Store, path_key};
use crate::{Recorder, Result};

/// Works on one work tree, between its last observation and a new one.
pub(crate) struct Tracer<'a> {
    /// That work tree, or another of the clone if it is gone.
    pub(crate) recorder: &'a Recorder,
    pub(crate) ledger: &'a mut Ledger,
    pub(crate) blobs: Blobs,
    pub(crate) records: Records,
    /// Taken out of the ledger meanwhile.
    pub(super) tree: Tree,
    pub(super) scene: Scene,
    pub(super) precedents: Precedents,
    pub(super) at: Timestamp,
    pub(super) pace: Pace,
    /// The files as they are by now, once that has been asked.
    pub(super) unseen: OnceCell<Option<Snapshot>>,
}

/// What to trace.
pub(super) struct Subject<'a> {
    /// From what was last seen of some files to their new versions.
    pub(super) delta: &'a Delta,
    /// The tree that the new versions were made from.
    pub(super) base: Option<ObjectId>,
    pub(super) outcome: Outcome<'a>,
    /// The files to trace. The others only say where lines have left.
    pub(super) is_wanted: &'a dyn Fn(&BString) -> bool,
    /// The files in which a line that is new could be anybody's.
    pub(super) is_doubtful: &'a dyn Fn(&BString) -> bool,
}

/// Where the new versions are.
#[derive(Clone, Copy)]
pub(super) enum Outcome<'a> {
    /// In git, with these changes to the base.
    Stored(&'a [backtrail_git::Change]),
    Seen(Snapshot),
}

impl Tracer<'_> {
    /// The ledger's version of a file, by its key.
    pub(crate) fn version(&self, key: &str) -> Option<&Version> {
        self.tree.files.get(key)
    }

    /// The turn that ran a git command with one of `words` in it, if just one did.
    pub(crate) fn runner_of_git(&self, words: &[&str]) -> Result<Option<&AtWork>> {
        self.scene.runner_of_git(words)
    }

    /// Notes the parents of a commit as places that its lines may have come from.
    pub(crate) fn expect_merged(&mut self, parents: &[ObjectId]) {
        for parent in parents.iter().skip(1) {
            self.precedents.arrivals.remove(parent);
            self.precedents.near.push(*parent);
        }
    }

    /// Whether it is worth tracing some changes in search of an agent's work.
    pub(crate) fn may_have_agents_work(
        &mut self,
        changes: &[backtrail_git::Change],
    ) -> Result<bool> {
        let was_agents = |tracer: &Self, path: &BString| {
            let key = path_key(path);
            tracer
                .version(&key)
                .into_iter()
                .chain(tracer.elsewhere(&key))
                .any(Version::has_agents_work)
        };
        let named: BTreeSet<_> = changes.iter().map(|change| change.path.clone()).collect();
        Ok(self.scene.has_suspects()
            || named.iter().any(|path| was_agents(self, path))
            || self.donors(&named, &[])?.iter().any(|(path, _)| was_agents(self, path)))
    }

    /// Whether there is reason to expect lines that have come back.
    pub(super) fn has_signs_of_git(&self) -> bool {
        self.tree.signs > Signs::None || self.scene.is_blind || self.scene.has_git_command()
    }

    /// Whether a file may have changed since the snapshot.
    pub(super) fn has_changed(&self, path: &[u8]) -> bool {
        change_time(&self.path_of(path)) >= self.tree.snapshot_at - CLOCK_GRAIN
    }

    /// Returns the new version of each wanted file, and of any other whose writers it corrects.
    pub(super) fn trace(&mut self, subject: &Subject) -> Result<BTreeMap<BString, Version>> {
        let mut removed = self.removed_in(subject.delta, |_| true);
        self.add_cuts(&mut removed)?;
        let (mut versions, mut passing) = (BTreeMap::new(), None);
        for file in subject.delta.files.iter().filter(|file| (subject.is_wanted)(&file.path)) {
            let version = self.trace_file(subject, file, &removed, &mut passing)?;
            versions.insert(file.path.clone(), version);
        }
        self.reclaim_copies(subject.delta, &mut versions)?;
        Ok(versions)
    }

    /// The ledger's version of a file's old side. If it has none, all its lines are earlier ones.
    pub(super) fn last_seen(&self, file: &FileDelta) -> Version {
        let known = self.tree.files.get(&path_key(file.old_path()));
        known.filter(|known| known.blob == file.before).cloned().unwrap_or_default()
    }

    fn trace_file(
        &mut self,
        subject: &Subject,
        file: &FileDelta,
        removed: &Removed,
        passing: &mut Option<Removed>,
    ) -> Result<Version> {
        let (mut version, key) = (self.last_seen(file), path_key(&file.path));
        let path = self.path_of(&file.path);
        let restored = self.elsewhere(&key).find(|version| version.blob == file.after).cloned();
        if let Some(restored) = restored.filter(|_| file.before != file.after)
            && !self.may_be_written_again(file, &path)?
        {
            return Ok(restored);
        }
        if self.is_in_lfs(file)? {
            let writer = version.edits.last().map_or(Writer::Earlier, |edit| edit.by);
            version.blob = file.after;
            version.set_writers(&[writer]);
            return Ok(version);
        }

        let old: Vec<_> = version.writers().take(file.old.lines.len()).collect();
        let kept = file.alignment.sources.iter().map(|source| source.map(|at| old[at]));
        let mut moved = Findings::new(kept.collect());
        let has_committed = self.mark_committed(subject.base, file, &mut moved.writers)?;
        if moved.absorb(&removed.pool, &file.new, &HashSet::new(), BLOCK) {
            version.add_sources(&removed.sources);
        }
        moved.keep_reordered(file, &old);
        version.add_sources(&file.previous_path.iter().map(|path| path_key(path)).collect());

        let open = moved.open();
        let is_doubtful = (subject.is_doubtful)(&file.path);
        let verdict = if file.is_incomplete || is_doubtful || self.was_stored_before(subject, file)
        {
            Verdict::all(Writer::Unknown, open.len())
        } else {
            let content = || file.after.map_or(Ok(None), |id| self.blobs.content(id, Store::Steps));
            self.scene.judge(&path, &file.new, &open, content)?
        };
        self.keep_reflowed(file, &old, &verdict, &mut moved)?;
        let open = moved.open();
        let (recalled, sources) = self.recall(subject, file, &moved, passing)?;
        let (writers, is_new) = self.weigh(file, &moved, &recalled, &verdict, has_committed)?;
        let has_recalled =
            (0..open.len()).any(|at| open[at] && !is_new[at] && recalled.writers[at].is_some());
        if has_recalled {
            version.add_sources(&sources);
        }

        version.blob = file.after;
        version.set_writers(&writers);
        let added = is_new.iter().filter(|is_new| **is_new).count() as u64;
        if is_doubtful && let Some(last) = version.edits.last_mut() {
            // It is that edit's result, as a filter has put it.
            last.after = file.after;
        } else if added > 0 || !(has_committed || has_recalled) {
            let (has, lines) = (file.new.hashes(), file.old.lines.iter().zip(&old));
            let overruled = lines
                .filter(|(line, by)| matches!(by, Writer::Turn(_)) && !has.contains(&line.hash));
            version.add_edit(Edit {
                by: verdict.editor,
                before: file.before,
                after: file.after,
                added,
                removed: file.removed().count() as u64,
                overruled: overruled.count() as u64,
                at: self.at,
            });
        }
        Ok(version)
    }

    /// Where a file is in the observed work tree.
    pub(super) fn path_of(&self, path: &[u8]) -> PathBuf {
        self.tree.path.join(bstr::ByteSlice::to_path_lossy(path))
    }

    /// Whether git had a version before the snapshot, so that no turn at work can have written it.
    ///
    /// It may have been staged, and then changed in the work tree.
    fn was_stored_before(&self, subject: &Subject, file: &FileDelta) -> bool {
        let matters = self.scene.has_suspects() && matches!(subject.outcome, Outcome::Stored(_));
        let blob = file.after.filter(|_| matters);
        let stored = blob.and_then(|id| self.recorder.repo().stored_at(id)?.try_into().ok());
        stored.is_some_and(|at: Timestamp| at < self.tree.snapshot_at - CLOCK_GRAIN)
    }

    /// Whether somebody may have written out a version that the file once had.
    fn may_be_written_again(&self, file: &FileDelta, path: &Path) -> Result<bool> {
        let weight: usize = file.added().map(|(_, line)| usize::from(line.weight)).sum();
        if (1..BLOCK).contains(&weight) && !self.has_signs_of_git() {
            return Ok(true);
        }
        if self.scene.may_involve_git() {
            return Ok(false);
        }
        let Some((_, first)) = file.added().find(|(_, line)| line.weight > 0) else {
            return Ok(true);
        };
        self.scene.anybody_typed(path, first.hash)
    }

    /// Whether a file is a pointer in Git LFS to the very text that was last seen.
    fn is_in_lfs(&mut self, file: &FileDelta) -> Result<bool> {
        let Some(before) = file.before.filter(|_| file.new.is_whole && !file.old.is_whole) else {
            return Ok(false);
        };
        Ok(Text::whole(&self.blobs.content(before, Store::Steps)?.unwrap_or_default()) == *file.new)
    }

    /// Settles the open lines that the base has, and says whether there were any.
    fn mark_committed(
        &mut self,
        base: Option<ObjectId>,
        file: &FileDelta,
        writers: &mut [Option<Writer>],
    ) -> Result<bool> {
        if !writers.contains(&None) {
            return Ok(false);
        }
        let blob = self.blobs.find(base, &file.path, Store::Repo)?;
        let blob = blob.or(self.blobs.find(base, file.old_path(), Store::Repo)?);
        let text = self.blobs.text(blob.filter(|_| blob != file.before), Store::Repo)?;
        let mut any = false;
        for (writer, source) in
            writers.iter_mut().zip(follow(&text.unwrap_or_default(), &file.new).sources)
        {
            if writer.is_none() && source.is_some() {
                (*writer, any) = (Some(Writer::Earlier), true);
            }
        }
        Ok(any)
    }
}
