//! Turning the states that paths should end in into edits that lose nothing.

use std::collections::{BTreeMap, HashSet};

use backtrail_checkpoint::ephemeral::Step;
use backtrail_git::{Head, ObjectId};
use bstr::{BString, ByteSlice as _};

use crate::reader::{Difference, Reader};
use crate::redo::Action;
use crate::scan::Forced;
use crate::snapshot::{Node, USUAL_FOLDER, ancestors, join, split};
use crate::{
    Blocker, Gap, Kept, KeptReason, Options, Plan, Result, SavedStep, Snapshot, Steps, Warning,
};

/// A plan in the making.
pub(crate) struct Draft<'a> {
    pub(crate) steps: &'a Steps,
    pub(crate) reader: Reader,
    pub(crate) present: Snapshot,
    /// The state that each path should end in.
    pub(crate) wanted: BTreeMap<BString, Option<Node>>,
    /// The paths that the user asked for by name.
    pub(crate) named: Vec<BString>,
    pub(crate) kept: BTreeMap<BString, KeptReason>,
    pub(crate) warnings: Vec<Warning>,
    pub(crate) merged: BTreeMap<ObjectId, Vec<u8>>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(steps: &'a Steps) -> Result<Self> {
        Ok(Self {
            steps,
            present: steps.snapshot(Options::default())?.snapshot,
            reader: steps.reader(),
            wanted: BTreeMap::new(),
            named: Vec::new(),
            kept: BTreeMap::new(),
            warnings: Vec::new(),
            merged: BTreeMap::new(),
        })
    }

    /// Makes the present snapshot cover those of `paths` that only a rule or a limit left out.
    pub(crate) fn widen<'p>(&mut self, paths: impl Iterator<Item = &'p BString>) -> Result<()> {
        let mut hidden = Vec::new();
        for path in paths {
            if self.now(path)?.and_then(Node::gap).is_some_and(Gap::is_by_rule) {
                hidden.push(path);
            }
        }
        if !hidden.is_empty() {
            self.present =
                self.steps.snapshot_with(&Forced::new(hidden), Options::default())?.snapshot;
        }
        Ok(())
    }

    /// The present state of a path.
    pub(crate) fn now(&mut self, path: &[u8]) -> Result<Option<Node>> {
        self.reader.state(self.present, path)
    }

    /// Turns the wanted states into edits that can be made, going back to `source`.
    pub(crate) fn finish(mut self, action: Action, source: &SavedStep) -> Result<Plan> {
        let mut edits = self.possible_edits()?;
        self.name_losses(source.snapshot)?;
        if matches!(action, Action::Rewind { .. } | Action::Undo { .. }) {
            self.spare_moved(&mut edits, source)?;
        }
        self.spare_occupied_folders(&mut edits)?;
        self.add_missing_folders(&mut edits, source.snapshot)?;
        let edits: Vec<_> = edits.into_values().collect();

        let repo = &self.steps.repo;
        let head = repo.head()?;
        let touched: HashSet<_> = edits.iter().map(|edit| &edit.path).collect();
        let staged = repo.staged_changes(head.commit)?.into_iter().map(|change| change.path);
        let staged: Vec<_> = staged.filter(|path| touched.contains(path)).collect();
        if !staged.is_empty() {
            self.warnings.push(Warning::Staged(staged));
        }
        let (from, to) = (source.step.base.clone(), head.commit.map(|commit| commit.to_string()));
        if from != to {
            self.warnings.push(Warning::HeadMoved { from, to });
        }
        let (written, deleted) = summarize(&edits);
        Ok(Plan {
            written,
            deleted,
            kept: self.kept.into_iter().map(|(path, reason)| Kept { path, reason }).collect(),
            warnings: self.warnings,
            blockers: self.steps.blockers(&source.step, &head)?,
            source: source.clone(),
            action,
            edits,
            merged: self.merged,
        })
    }

    /// Keeps the wanted states that differ from the present, where both are known.
    fn possible_edits(&mut self) -> Result<BTreeMap<BString, Difference>> {
        let mut edits = BTreeMap::new();
        for (path, after) in std::mem::take(&mut self.wanted) {
            let before = self.now(&path)?;
            match (before.and_then(Node::gap), after.and_then(Node::gap)) {
                (Some(Gap::Reserved), _) | (_, Some(Gap::Reserved)) => {}
                (_, Some(gap)) => _ = self.kept.insert(path, KeptReason::NotInStep(gap)),
                (Some(gap), _) => _ = self.kept.insert(path, KeptReason::NotSaved(gap)),
                _ if before == after => {}
                _ => _ = edits.insert(path.clone(), Difference { path, before, after }),
            }
        }
        Ok(edits)
    }

    /// A folder goes only if everything in it does.
    fn spare_occupied_folders(&mut self, edits: &mut BTreeMap<BString, Difference>) -> Result<()> {
        let leaving = edits.values().filter(|edit| edit.removes_folder());
        let deepest_first: Vec<_> = leaving.rev().map(|edit| edit.path.clone()).collect();
        for path in deepest_first {
            let content = self.reader.find(self.present, &path)?.and_then(Node::content);
            let listing = self.reader.listing(content)?;
            let goes = |name: &BString| {
                edits.get(&join(&path, name)).is_some_and(|edit| edit.after.is_none())
            };
            if !listing.keys().all(goes)
                && edits.remove(&path).is_some_and(|edit| edit.after.is_some())
            {
                self.kept.insert(path, KeptReason::Obstructed);
            }
        }
        Ok(())
    }

    /// A path can be created only if every path above it ends up as a folder.
    fn add_missing_folders(
        &mut self,
        edits: &mut BTreeMap<BString, Difference>,
        source: Snapshot,
    ) -> Result<()> {
        let created = edits.values().filter(|edit| edit.before.is_none());
        for path in created.map(|edit| edit.path.clone()).collect::<Vec<_>>() {
            for above in ancestors(&path) {
                let before = self.now(above)?;
                match edits.get(above.as_bstr()).map_or(before, |edit| edit.after) {
                    Some(node) if node.is_folder() => {}
                    Some(_) => {
                        edits.remove(&path);
                        self.kept.insert(path.clone(), KeptReason::Obstructed);
                        break;
                    }
                    None => {
                        let usual = Node::Folder { content: None, permissions: USUAL_FOLDER };
                        let saved =
                            self.reader.state(source, above)?.filter(|node| node.is_folder());
                        let after = saved.or(Some(usual));
                        edits
                            .insert(above.into(), Difference { path: above.into(), before, after });
                    }
                }
            }
        }
        Ok(())
    }
}

impl Difference {
    pub(crate) fn removes_folder(&self) -> bool {
        self.before.is_some_and(Node::is_folder) && !self.after.is_some_and(Node::is_folder)
    }
}

/// Lists edits as the user sees them: what is written, and what is deleted.
pub(crate) fn summarize(edits: &[Difference]) -> (Vec<BString>, Vec<BString>) {
    let parents: HashSet<_> = edits.iter().map(|edit| split(&edit.path).0).collect();
    let (mut written, mut deleted) = (Vec::new(), Vec::new());
    for Difference { path, before, after } in edits {
        let is_bare = !parents.contains(path.as_slice());
        let was_folder = before.is_some_and(Node::is_folder);
        match after {
            Some(Node::Folder { .. }) if is_bare || was_folder => written.push(join(path, b"")),
            Some(Node::Folder { .. }) => {}
            Some(_) => written.push(path.clone()),
            None if was_folder && is_bare => deleted.push(join(path, b"")),
            None => {}
        }
        if before.and_then(Node::blob).is_some() && after.and_then(Node::blob).is_none() {
            deleted.push(path.clone());
        }
    }
    (written, deleted)
}

impl Steps {
    fn operation_in_progress(&self) -> Result<Option<&'static str>> {
        let files =
            [("rebase-merge", "rebase"), ("rebase-apply", "rebase"), ("MERGE_HEAD", "merge")];
        if let Some((_, name)) =
            files.iter().find(|(file, _)| self.repo.git_dir().join(file).exists())
        {
            return Ok(Some(name));
        }
        // These two are refs, which need not be files.
        for (reference, name) in [("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")] {
            if self.repo.resolve_commit(reference)?.is_some() {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    fn blockers(&self, step: &Step, head: &Head) -> Result<Vec<Blocker>> {
        let mut blockers = Vec::from_iter(self.operation_in_progress()?.map(Blocker::InProgress));
        if step.work_tree != self.work_tree {
            blockers.push(Blocker::OtherWorkTree);
        }
        if step.branch != head.branch {
            blockers
                .push(Blocker::OtherBranch { from: step.branch.clone(), to: head.branch.clone() });
        }
        Ok(blockers)
    }
}
