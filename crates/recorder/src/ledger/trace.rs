//! Finds the writer of each line in new versions of files.
//!
//! In order, a line is: one that stayed in place; one that `HEAD` has; one that was
//! moved; one that has come back from the shelf or from a commit; or else new.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use backtrail_attribution::{BLOCK, Found, LONG_BLOCK, Pool, Text, align};
use backtrail_git::ObjectId;
use bstr::BString;
use jiff::Timestamp;

use super::book::Tree;
use super::precedent::Precedents;
use super::scene::{CLOCK_GRAIN, Scene};
use super::{AtWork, Edit, Ledger, Pace, Version, Writer, change_time};
use crate::lines::{Blobs, Delta, FileDelta, Past, Records, Store, key_path, path_key};
use crate::{Recorder, Result};

/// How many shelved versions of other files are searched.
const OTHERS_SEARCHED: usize = 16;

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
}

/// What to trace.
pub(super) struct Subject<'a> {
    /// From what was last seen of some files to their new versions.
    pub(super) delta: &'a Delta,
    /// The tree that the new versions were made from.
    pub(super) base: Option<ObjectId>,
    /// The files to trace. The others only say where lines have left.
    pub(super) is_wanted: &'a dyn Fn(&BString) -> bool,
    /// The files in which a line that is new could be anybody's.
    pub(super) is_doubtful: &'a dyn Fn(&BString) -> bool,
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
        self.precedents.near.extend(parents.iter().skip(1));
    }

    /// Whether it is worth tracing some changes in search of an agent's work.
    pub(crate) fn may_have_agents_work(&self, changes: &[backtrail_git::Change]) -> bool {
        let was_agents = |change: &backtrail_git::Change| {
            let key = path_key(&change.path);
            self.version(&key).into_iter().chain(self.elsewhere(&key)).any(Version::has_agents_work)
        };
        let may_have_given = |(key, version): (&String, &Version)| {
            version.has_agents_work() && self.has_changed(&key_path(key))
        };
        self.scene.has_suspects()
            || changes.iter().any(was_agents)
            || self.tree.files.iter().any(may_have_given)
    }

    /// Whether a file may have changed since the snapshot.
    pub(super) fn has_changed(&self, path: &[u8]) -> bool {
        change_time(&self.recorder.path_of(path)) >= self.tree.snapshot_at - CLOCK_GRAIN
    }

    /// Returns the new version of each wanted file. It changes nothing.
    pub(super) fn trace(&mut self, subject: &Subject) -> Result<BTreeMap<BString, Version>> {
        let mut moved = Pool::default();
        for file in &subject.delta.files {
            let lines = file.old.lines.iter().zip(&file.alignment.kept);
            let old = self.last_seen(file);
            let lines = lines.zip(old.writers());
            moved.add(lines.map(|((line, kept), writer)| (line.hash, (!kept).then_some(writer))));
        }
        let mut versions = BTreeMap::new();
        for file in subject.delta.files.iter().filter(|file| (subject.is_wanted)(&file.path)) {
            versions.insert(file.path.clone(), self.trace_file(subject, file, &moved)?);
        }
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
        moved: &Pool<Writer>,
    ) -> Result<Version> {
        let (old, key) = (self.last_seen(file), path_key(&file.path));
        let path = self.path_of(file);
        let restored = self.elsewhere(&key).find(|version| version.blob == file.after).cloned();
        if let Some(version) = restored.filter(|_| file.before != file.after)
            && !self.was_typed_again(file, &path)?
        {
            return Ok(version);
        }
        if let Some(version) = self.in_lfs(file, &old)? {
            return Ok(version);
        }

        let old_writers: Vec<_> = old.writers().take(file.old.lines.len()).collect();
        let sources = file.alignment.sources.iter();
        let mut writers: Vec<_> = sources.map(|source| source.map(|at| old_writers[at])).collect();
        let mut is_restored = self.mark_committed(subject.base, file, &mut writers)?;
        let (mut doubts, had) = (vec![None; writers.len()], file.old.hashes());
        absorb(moved, &file.new, &HashSet::new(), BLOCK, &mut writers, &mut doubts);

        let open: Vec<_> = writers.iter().map(Option::is_none).collect();
        let content = || match file.after {
            Some(id) => Ok(self.blobs.content(id, Store::Steps)?.unwrap_or_default()),
            None => Ok(Vec::new()),
        };
        let mut verdict = self.scene.judge(&path, &file.new, &open, content)?;
        if file.is_incomplete || (subject.is_doubtful)(&file.path) {
            (verdict.writers, verdict.editor) =
                (vec![Writer::Unknown; open.len()], Writer::Unknown);
        }
        let mut recalled = writers.clone();
        if open.contains(&true) {
            self.recall(file, &had, &mut recalled, &mut doubts)?;
        }

        let mut added = 0;
        for line in (0..open.len()).filter(|line| open[*line]) {
            let (writer, hash) = (verdict.writers[line], file.new.lines[line].hash);
            let is_new = match (recalled[line], doubts[line]) {
                (Some(_), _) if self.scene.may_involve_git() => false,
                (None, doubt) if doubt.is_none_or(|other| other == writer) => true,
                _ => self.scene.has_typed(writer, &path, hash)?,
            };
            writers[line] = if is_new { Some(writer) } else { recalled[line] };
            added += u64::from(is_new);
            is_restored |= !is_new && recalled[line].is_some();
        }
        let writers: Vec<_> = writers.iter().map(|one| one.unwrap_or(Writer::Unknown)).collect();
        let mut version = Version::new(file.after, &writers, old.edits);
        if added > 0 || !is_restored {
            let (before, after, removed) = (file.before, file.after, file.removed().count() as u64);
            version.add_edit(Edit {
                by: verdict.editor,
                before,
                after,
                added,
                removed,
                at: self.at,
            });
        }
        Ok(version)
    }

    fn path_of(&self, file: &FileDelta) -> PathBuf {
        self.tree.path.join(bstr::ByteSlice::to_path_lossy(file.path.as_slice()))
    }

    /// Whether an agent has written out a version that the file once had.
    fn was_typed_again(&self, file: &FileDelta, path: &std::path::Path) -> Result<bool> {
        if self.scene.may_involve_git() {
            return Ok(false);
        }
        let Some((_, first)) = file.added().find(|(_, line)| line.weight > 0) else {
            return Ok(true);
        };
        self.scene.anybody_typed(path, first.hash)
    }

    /// The version of a pointer in Git LFS, if it stands for the text that was last seen.
    fn in_lfs(&mut self, file: &FileDelta, old: &Version) -> Result<Option<Version>> {
        let Some(before) = file.before.filter(|_| file.new.is_whole && !file.old.is_whole) else {
            return Ok(None);
        };
        let content = self.blobs.content(before, Store::Steps)?.unwrap_or_default();
        let writer = old.edits.last().map_or(Writer::Earlier, |edit| edit.by);
        let is_same = Text::whole(&content) == *file.new;
        Ok(is_same.then(|| Version::new(file.after, &[writer], old.edits.clone())))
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
            writers.iter_mut().zip(align(&text.unwrap_or_default(), &file.new).sources)
        {
            if writer.is_none() && source.is_some() {
                (*writer, any) = (Some(Writer::Earlier), true);
            }
        }
        Ok(any)
    }

    /// A file's versions on the shelf, newest first, and in other work trees.
    fn elsewhere<'b>(&'b self, key: &'b str) -> impl Iterator<Item = &'b Version> {
        let shelved = self.ledger.shelf.iter().rev().filter(move |shelved| shelved.path == key);
        let in_trees = self.ledger.trees.values().filter_map(move |tree| tree.files.get(key));
        shelved.map(|shelved| &shelved.version).chain(in_trees)
    }

    /// Settles the open lines that have been in this file or another before.
    fn recall(
        &mut self,
        file: &FileDelta,
        had: &HashSet<u64>,
        writers: &mut [Option<Writer>],
        doubts: &mut [Option<Writer>],
    ) -> Result<()> {
        let keys = [path_key(&file.path), path_key(file.old_path())];
        let own: Vec<_> = keys[..1 + usize::from(keys[0] != keys[1])]
            .iter()
            .flat_map(|key| self.elsewhere(key))
            .cloned()
            .collect();
        absorb(&self.pool_of(&own)?, &file.new, had, BLOCK, writers, doubts);

        // With no turn running, these could only tell the user's lines from older ones.
        if writers.contains(&None) && (self.pace == Pace::Thorough || self.scene.has_suspects()) {
            let mut pool = Pool::default();
            self.precedents.add_near(&mut pool, &mut self.blobs, &file.path)?;
            if self.scene.may_involve_git() {
                let repo = self.recorder.repo();
                self.precedents.add_recent(&mut pool, repo, &mut self.blobs, &file.path)?;
                let recorded = Past::new(&self.records, None, []).pool(&keys[..1])?;
                absorb(&recorded.map(|_| Writer::Earlier), &file.new, had, BLOCK, writers, doubts);
            }
            absorb(&pool, &file.new, had, BLOCK, writers, doubts);
        }
        if writers.contains(&None) {
            let others = self.ledger.shelf.iter().rev().filter(|one| !keys.contains(&one.path));
            let others: Vec<_> =
                others.take(OTHERS_SEARCHED).map(|one| one.version.clone()).collect();
            let unheeded = &mut vec![None; writers.len()];
            absorb(&self.pool_of(&others)?, &file.new, had, LONG_BLOCK, writers, unheeded);
        }
        Ok(())
    }

    /// Gathers the uncommitted lines of some versions.
    fn pool_of(&mut self, versions: &[Version]) -> Result<Pool<Writer>> {
        let mut pool = Pool::default();
        for version in versions {
            let text = self.blobs.text(version.blob, Store::Steps)?.unwrap_or_default();
            let lines = text.lines.iter().zip(version.writers());
            pool.add(
                lines.map(|(line, by)| (line.hash, Some(by).filter(|by| *by != Writer::Earlier))),
            );
        }
        Ok(pool)
    }
}

/// Settles the open lines that a pool is sure of, and notes its doubts.
///
/// A line that the file `had` already starts no block: it has been written once more.
fn absorb(
    pool: &Pool<Writer>,
    text: &Text,
    had: &HashSet<u64>,
    enough: usize,
    writers: &mut [Option<Writer>],
    doubts: &mut [Option<Writer>],
) {
    let open: Vec<_> = writers.iter().map(Option::is_none).collect();
    let found = pool.find(text, &open, |hash| !had.contains(&hash), enough, Writer::eq);
    for (line, found) in found.into_iter().enumerate() {
        match found {
            Some(Found::Sure(writer)) => writers[line] = Some(writer),
            Some(Found::Perhaps(writer)) => doubts[line] = doubts[line].or(Some(writer)),
            None => {}
        }
    }
}
