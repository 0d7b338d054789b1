//! Uncovered paths that have vanished, and the places that they may have moved to.
//!
//! To a snapshot, `mv db db.bak` of an ignored file is a new file, which going back would delete.
//! A rename keeps a file's times, so a "new" file that is older than the step gives it away.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::MetadataExt as _;
use std::time::{Duration, SystemTime};

use bstr::{BString, ByteSlice as _};
use jiff::Timestamp;

use crate::disk::TICK;
use crate::draft::Draft;
use crate::reader::Difference;
use crate::snapshot::{Node, ancestors};
use crate::{KeptReason, Result, SavedStep, Snapshot, Steps};

impl Difference {
    /// Whether something that was there, uncovered, is gone.
    pub(crate) fn is_loss(&self) -> bool {
        self.after.is_none() && self.before.and_then(Node::gap).is_some_and(|gap| gap.holds_work())
    }
}

impl Steps {
    fn metadata(&self, path: &[u8]) -> Option<Metadata> {
        self.repo.work_tree().join(OsStr::from_bytes(path)).symlink_metadata().ok()
    }

    /// Whether a path has changed since `time`. A missing one goes by the nearest folder above it.
    pub(crate) fn changed_since(&self, path: &[u8], time: Timestamp) -> bool {
        let outermost_first: Vec<_> = [&b""[..]].into_iter().chain(ancestors(path)).collect();
        let mut nearest = [path].into_iter().chain(outermost_first.into_iter().rev());
        nearest.find_map(|path| self.metadata(path)).is_none_or(|found| {
            (found.ctime(), found.ctime_nsec())
                > (time.as_second(), time.subsec_nanosecond().into())
        })
    }
}

impl Draft<'_> {
    /// Tells the uncovered paths that are gone from those that are merely left alone.
    pub(crate) fn name_losses(&mut self, source: Snapshot) -> Result<()> {
        for (path, reason) in std::mem::take(&mut self.kept) {
            let reason = match reason {
                KeptReason::NotInStep(gap) if gap.holds_work() && self.now(&path)?.is_none() => {
                    if self.reader.state(source, &path)?.is_none() {
                        continue;
                    }
                    KeptReason::Gone(gap)
                }
                reason => reason,
            };
            self.kept.insert(path, reason);
        }
        Ok(())
    }

    /// Drops the edits that would take away what may be an uncovered path under a new name.
    pub(crate) fn spare_moved(
        &mut self,
        edits: &mut BTreeMap<BString, Difference>,
        source: &SavedStep,
    ) -> Result<()> {
        let (steps, taken_at) = (self.steps, source.step.created_at);
        let mut gaps = self.reader.gaps(source.snapshot)?;
        gaps.retain(|found| found.gap.holds_work() && steps.changed_since(&found.path, taken_at));
        // The times of this work tree's files say nothing about a step of another.
        if gaps.is_empty() || source.step.work_tree != steps.work_tree {
            return Ok(());
        }
        let any_vanished = gaps.iter().any(|found| steps.metadata(&found.path).is_none());
        let then = SystemTime::UNIX_EPOCH + taken_at.as_duration().unsigned_abs();
        let predates_step = |edit: &Difference| {
            let Some(found) = steps.metadata(&edit.path) else { return false };
            let (born, modified) = (found.created().ok(), found.modified().ok());
            if any_vanished {
                // Either sign will do, but a file that was edited in place is as old as ever.
                let born = born.filter(|_| edit.after.and_then(Node::blob).is_none());
                [born, modified].into_iter().flatten().any(|time| time < then)
            } else {
                // It may have been made anew, or lost a part. That is common, so this takes proof.
                let surely_before = then - Duration::from_nanos(TICK.unsigned_abs());
                [born, modified].iter().all(|time| time.is_some_and(|time| time < surely_before))
            }
        };
        // A covered file that was renamed is as old, and comes back under its own name.
        let restored: HashSet<_> = edits.values().filter_map(|edit| edit.after?.blob()).collect();
        let mut homes = BTreeSet::new();
        for edit in edits.values() {
            let holds_other_bytes =
                edit.before.and_then(Node::blob).is_some_and(|id| !restored.contains(&id));
            if holds_other_bytes && predates_step(edit) {
                let folder = ancestors(&edit.path)
                    .filter_map(|above| edits.get(above.as_bstr()))
                    .find(|above| above.removes_folder() && predates_step(above));
                homes.insert(folder.unwrap_or(edit).path.clone());
            }
        }
        homes.retain(|home| !self.named.contains(home));
        edits.retain(|path, _| {
            !ancestors(path).chain([path.as_slice()]).any(|path| homes.contains(path.as_bstr()))
        });
        self.kept.extend(homes.into_iter().map(|home| (home, KeptReason::Moved)));
        Ok(())
    }
}
