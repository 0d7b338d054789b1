//! The lines that differ between two states of some files.

use std::rc::Rc;

use backtrail_attribution::{Alignment, Line, Text, align, pair_renames};
use backtrail_git::{Commit, Kind, Mode, ObjectFormat, ObjectId};
use bstr::{BString, ByteSlice as _, ByteVec as _};

use super::{Blobs, Store};
use crate::Result;

/// Spells any path as text, and no two alike.
pub(crate) fn path_key(path: &[u8]) -> String {
    path.escape_bytes().to_string()
}

/// The inverse of [`path_key`].
pub(crate) fn key_path(key: &str) -> BString {
    Vec::unescape_bytes(key).into()
}

/// A file's blobs before and after a change.
pub(crate) type Sides = [Option<ObjectId>; 2];
/// The same with its path.
pub(crate) type BlobChange = (BString, Sides);

/// One file's change.
#[derive(Debug)]
pub(crate) struct FileDelta {
    pub(crate) path: BString,
    /// Its old path, if it was renamed.
    pub(crate) previous_path: Option<BString>,
    pub(crate) before: Option<ObjectId>,
    pub(crate) after: Option<ObjectId>,
    pub(crate) old: Rc<Text>,
    pub(crate) new: Rc<Text>,
    pub(crate) alignment: Alignment,
    /// Whether a version could not be read, and was taken to be empty.
    pub(crate) is_incomplete: bool,
}

impl FileDelta {
    pub(crate) fn old_path(&self) -> &BString {
        self.previous_path.as_ref().unwrap_or(&self.path)
    }

    /// For each new line, whether the change added it.
    pub(crate) fn is_added(&self) -> Vec<bool> {
        self.alignment.sources.iter().map(Option::is_none).collect()
    }

    /// The added lines, with their positions.
    pub(crate) fn added(&self) -> impl Iterator<Item = (usize, &Line)> {
        self.new
            .lines
            .iter()
            .enumerate()
            .filter(|(line, _)| self.alignment.sources[*line].is_none())
    }

    pub(crate) fn removed(&self) -> impl Iterator<Item = &Line> {
        self.old.lines.iter().zip(&self.alignment.kept).filter(|(_, kept)| !**kept).map(|(l, _)| l)
    }
}

/// Some files' changes, with renamed files paired.
#[derive(Debug, Default)]
pub(crate) struct Delta {
    pub(crate) files: Vec<FileDelta>,
}

impl Delta {
    /// Compares the two blobs of each path, looking for them in the two `stores`.
    pub(crate) fn new(
        blobs: &mut Blobs,
        changes: impl IntoIterator<Item = BlobChange>,
        stores: [Store; 2],
        compare: fn(&Text, &Text) -> Alignment,
    ) -> Result<Self> {
        let mut files = Vec::new();
        for (path, [before, after]) in changes {
            let (old, new) = (blobs.text(before, stores[0])?, blobs.text(after, stores[1])?);
            files.push(FileDelta {
                is_incomplete: old.is_none() || new.is_none(),
                path,
                previous_path: None,
                before,
                after,
                old: old.unwrap_or_default(),
                new: new.unwrap_or_default(),
                alignment: Alignment::default(),
            });
        }
        let those = |is_one: fn(&FileDelta) -> bool| -> Vec<_> {
            (0..files.len()).filter(|file| is_one(&files[*file])).collect()
        };
        let (deleted, added) = (those(|f| f.after.is_none()), those(|f| f.before.is_none()));
        let olds: Vec<_> = deleted.iter().map(|file| &*files[*file].old).collect();
        let news: Vec<_> = added.iter().map(|file| &*files[*file].new).collect();
        for (old, new) in pair_renames(&olds, &news) {
            let old = &mut files[deleted[old]];
            let (path, before, text) = (old.path.clone(), old.before.take(), old.old.clone());
            let new = &mut files[added[new]];
            (new.previous_path, new.before, new.old) = (Some(path), before, text);
        }
        files.retain(|file| file.before.or(file.after).is_some());
        for file in &mut files {
            file.alignment = compare(&file.old, &file.new);
        }
        Ok(Self { files })
    }

    /// Compares changes within the user's repository. Submodules are left out.
    pub(crate) fn of_changes(blobs: &mut Blobs, changes: &[backtrail_git::Change]) -> Result<Self> {
        Self::new(blobs, changes.iter().map(Self::blobs_of), [Store::Repo; 2], align)
    }

    pub(crate) fn blobs_of(change: &backtrail_git::Change) -> BlobChange {
        let sides = [change.before, change.after];
        let blobs = sides.map(|side| side.filter(|v| v.mode != Mode::Submodule).map(|v| v.id));
        (change.path.clone(), blobs)
    }

    /// Lists the files that a commit changed. Those of a merge differ from every parent's.
    pub(crate) fn changes_in(
        blobs: &mut Blobs,
        commit: &Commit,
    ) -> Result<Vec<backtrail_git::Change>> {
        let first = blobs.tree_of(commit.parents.first().copied())?;
        let mut changes = blobs.changes(first, Some(commit.tree), Store::Repo)?;
        for parent in commit.parents.iter().skip(1) {
            let tree = blobs.tree_of(Some(*parent))?;
            let theirs = blobs.changes(tree, Some(commit.tree), Store::Repo)?;
            changes.retain(|ours| theirs.binary_search_by(|one| one.path.cmp(&ours.path)).is_ok());
        }
        Ok(changes)
    }

    /// Compares a commit with its parents. A merge adds and removes only what no parent did.
    pub(crate) fn of_commit(blobs: &mut Blobs, commit: &Commit) -> Result<Self> {
        let changes = Self::changes_in(blobs, commit)?;
        let mut delta = Self::of_changes(blobs, &changes)?;
        for parent in commit.parents.iter().skip(1) {
            let tree = blobs.tree_of(Some(*parent))?;
            for file in &mut delta.files {
                let mut theirs = blobs.find(tree, &file.path, Store::Repo)?;
                theirs = theirs.or(blobs.find(tree, file.old_path(), Store::Repo)?);
                let theirs = blobs.text(theirs, Store::Repo)?.unwrap_or_default();
                let (sources, had) = (align(&theirs, &file.new).sources, theirs.hashes());
                for (ours, theirs) in file.alignment.sources.iter_mut().zip(sources) {
                    *ours = ours.or(theirs);
                }
                for (kept, line) in file.alignment.kept.iter_mut().zip(&file.old.lines) {
                    *kept |= !had.contains(&line.hash);
                }
            }
        }
        Ok(delta)
    }

    /// Hashes what it does, whatever the whitespace and wherever in each file.
    pub(crate) fn patch_id(&self) -> Option<String> {
        let mut bytes = Vec::new();
        for file in &self.files {
            let added = file.added().map(|(_, line)| (b'+', line.hash));
            let mut lines: Vec<_> = added.chain(file.removed().map(|l| (b'-', l.hash))).collect();
            lines.sort_unstable();
            if !lines.is_empty() || file.previous_path.is_some() {
                bytes.extend([file.old_path(), &b"\0"[..], &file.path, b"\0"].concat());
            }
            for (sign, hash) in lines {
                bytes.push(sign);
                bytes.extend(hash.to_be_bytes());
            }
        }
        (!bytes.is_empty())
            .then(|| format!("{:.32}", ObjectFormat::Sha256.hash(Kind::Blob, &bytes)))
    }
}
