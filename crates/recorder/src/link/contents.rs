//! Compares an agent's edit with a commit's change, wherever the bytes of each are.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;
use std::path::PathBuf;

use backtrail_git::{Change, Kind, Mode, ObjectId, ObjectReader, Version};

use super::overlap::{Delta, Lines, is_opaque};
use crate::{Recorder, Result};

/// A larger file is compared by its id alone.
const MAX_COMPARED: u64 = 8 << 20;

/// Reads from the steps, the user's repository and the work tree.
pub(super) struct Contents<'a> {
    recorder: &'a Recorder,
    pub(super) steps: ObjectReader,
    repo: ObjectReader,
}

impl<'a> Contents<'a> {
    pub(super) fn new(recorder: &'a Recorder) -> Self {
        Self { recorder, steps: recorder.steps().objects(), repo: recorder.repo().objects() }
    }

    /// Whether `change` holds the edit between two blobs of the steps.
    pub(super) fn holds_edit(
        &mut self,
        change: &Change,
        before: Option<ObjectId>,
        after: Option<ObjectId>,
    ) -> Result<bool> {
        if after == change.after.map(|version| version.id) {
            return Ok(true);
        }
        match (read(&mut self.steps, before)?, read(&mut self.steps, after)?) {
            (Some(before), Some(after)) => self.holds(change, &before, &after),
            _ => Ok(false),
        }
    }

    /// Whether `change` holds the edit from a blob of the steps to the file as it is now.
    pub(super) fn holds_edit_in_progress(
        &mut self,
        change: &Change,
        before: Option<ObjectId>,
    ) -> Result<bool> {
        let Some(now) = self.work_tree_file(change) else {
            // The file is deleted, or too large to compare.
            return Ok(before != change.after.map(|version| version.id));
        };
        let id = Some(self.recorder.repo().object_format().hash(Kind::Blob, &now));
        if id == before || id == change.after.map(|version| version.id) {
            return Ok(id != before);
        }
        read(&mut self.steps, before)?.map_or(Ok(false), |before| self.holds(change, &before, &now))
    }

    /// Whether lines that an edit added are in the work tree and not in the commit.
    pub(super) fn leaves_part_of_edit(
        &mut self,
        change: &Change,
        before: Option<ObjectId>,
        after: Option<ObjectId>,
    ) -> Result<bool> {
        let before = read(&mut self.steps, before)?.unwrap_or_default();
        let after = read(&mut self.steps, after)?.unwrap_or_default();
        let committed = self.committed(change.after)?;
        let now = self.work_tree_file(change).unwrap_or_default();
        let left = Lines::of(&now).minus(&Lines::of(&committed));
        Ok(!is_opaque(&committed) && Delta::between(&before, &after).added.shared(&left) > 0)
    }

    fn holds(&mut self, change: &Change, before: &[u8], after: &[u8]) -> Result<bool> {
        let (old, new) = (self.committed(change.before)?, self.committed(change.after)?);
        if is_opaque(&new) {
            // A filter may have changed it on the way in. It was staged whole, from the file.
            return Ok(self.work_tree_file(change).is_some_and(|now| now == after));
        }
        Ok(Delta::between(before, after).is_part_of(&Delta::between(&old, &new)))
    }

    fn committed(&mut self, version: Option<Version>) -> Result<Vec<u8>> {
        let blob = version.filter(|version| version.mode != Mode::Submodule);
        Ok(read(&mut self.repo, blob.map(|version| version.id))?.unwrap_or_default())
    }

    fn work_tree_file(&self, change: &Change) -> Option<Vec<u8>> {
        let path = self.recorder.path_of(&change.path);
        match path.read_link() {
            Ok(target) => Some(target.as_os_str().as_bytes().to_vec()),
            Err(_) => backtrail_fs::read_capped(&path, MAX_COMPARED).ok()?,
        }
    }
}

impl Recorder {
    /// Where a path of git's is in this work tree.
    pub(crate) fn path_of(&self, path: &[u8]) -> PathBuf {
        self.repo().work_tree().join(OsStr::from_bytes(path))
    }
}

/// Reads a blob. An absent file is empty; one that has expired or is too large gives `None`.
fn read(objects: &mut ObjectReader, id: Option<ObjectId>) -> Result<Option<Vec<u8>>> {
    let Some(id) = id else { return Ok(Some(Vec::new())) };
    match objects.size(id)? {
        Some(size) if size <= MAX_COMPARED => Ok(Some(objects.blob(id)?)),
        _ => Ok(None),
    }
}
