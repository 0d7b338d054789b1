//! Planning to go back to a step.

use backtrail_checkpoint::ephemeral::Step;
use bstr::{BString, ByteSlice as _};

use crate::draft::Draft;
use crate::reader::Reader;
use crate::redo::Action;
use crate::snapshot::{Node, is_within};
use crate::{Error, KeptReason, Plan, Result, SavedStep, Snapshot, Steps};

impl Steps {
    /// Plans to make the work tree as it was at a step: all of it, or what is at or below `paths`.
    pub fn plan_rewind(&self, target: &SavedStep, paths: &[BString]) -> Result<Plan> {
        let mut draft = Draft::new(self)?;
        let goal = target.snapshot;
        let filter = Filter::new(paths, &mut draft.reader, &[goal, draft.present])?;
        let whole = filter.selects(b"");
        if !whole {
            self.require_finished()?;
        }
        draft.named.clone_from(&filter.0);
        let hidden = covered_only_by(&mut draft.reader, goal, draft.present)?;
        draft.widen(hidden.iter().filter(|path| filter.selects(path)))?;

        for difference in draft.reader.differences(b"", Some(draft.present), Some(goal))? {
            let hides_selected = difference.gap().is_some() && filter.lies_below(&difference.path);
            if filter.selects(&difference.path) || hides_selected {
                draft.wanted.insert(difference.path, difference.after);
            }
        }
        // A gap on both sides is no difference, but what is in it may well have changed.
        for found in draft.reader.gaps(goal)? {
            let is_named = filter.lies_below(&found.path);
            if is_named || (filter.selects(&found.path) && !found.gap.is_expected()) {
                draft.kept.insert(found.path, KeptReason::NotInStep(found.gap));
            }
        }
        let Step { id, created_at, .. } = &target.step;
        draft.finish(Action::Rewind { target: id.clone(), taken_at: *created_at, whole }, target)
    }
}

/// Lists the paths that `snapshot` covers and that lie in a gap of `other`.
///
/// A gap that cannot be looked into, such as a nested repository, is listed as one path.
pub(crate) fn covered_only_by(
    reader: &mut Reader,
    snapshot: Snapshot,
    other: Snapshot,
) -> Result<Vec<BString>> {
    let mut paths = Vec::new();
    for difference in reader.differences(b"", Some(other), Some(snapshot))? {
        let is_covered = difference.after.is_some_and(|node| node.gap().is_none());
        if let Some(gap) = difference.gap().filter(|_| is_covered) {
            let content = reader.find(snapshot, &difference.path)?.and_then(Node::content);
            let content = content.filter(|_| gap.is_by_rule());
            let below = reader.differences(&difference.path, None, content)?.into_iter();
            paths.extend(below.filter(|below| below.gap().is_none()).map(|below| below.path));
            paths.push(difference.path);
        }
    }
    Ok(paths)
}

/// The paths that the user named. Naming none selects everything.
pub(crate) struct Filter(Vec<BString>);

impl Filter {
    /// Fails for a path that none of `snapshots` knows, which is probably a typing error.
    pub(crate) fn new(
        paths: &[BString],
        reader: &mut Reader,
        snapshots: &[Snapshot],
    ) -> Result<Self> {
        let mut cleaned = Vec::new();
        for path in paths {
            let names = path.split_str("/").filter(|name| !matches!(*name, b"" | b"."));
            let clean = BString::from(bstr::join("/", names));
            let mut is_known = false;
            for snapshot in snapshots {
                is_known |= reader.find(*snapshot, &clean)?.is_some();
            }
            if !is_known {
                return Err(Error::NoSuchPath { path: path.clone() });
            }
            cleaned.push(clean);
        }
        Ok(Self(cleaned))
    }

    pub(crate) fn selects(&self, path: &[u8]) -> bool {
        self.0.is_empty() || self.0.iter().any(|named| is_within(path, named))
    }

    /// Whether a named path is at or below `path`.
    pub(crate) fn lies_below(&self, path: &[u8]) -> bool {
        self.0.iter().any(|named| is_within(named, path))
    }
}
