//! Carrying out a plan, and copying a step into an empty folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use backtrail_checkpoint::ephemeral::StepKind;
use backtrail_fs::{Context as _, encode_document, list_dir, remove_document, save_document};
use backtrail_git::{Kind, Mode, ObjectId, Tree, TreeEntry};
use bstr::BString;

use crate::capture::Capture;
use crate::disk::open_top;
use crate::draft::summarize;
use crate::reader::{Difference, Reader};
use crate::redo::{Action, GOALS, Goals, Marker};
use crate::restore::Restorer;
use crate::rewind::Filter;
use crate::scan::Forced;
use crate::snapshot::Node;
use crate::{Error, Gap, Kept, KeptReason, Options, Plan, Result, SavedStep, Steps};

/// A function that is told a path.
pub type OnPath<'a> = &'a dyn Fn(&[u8]);

/// How to apply a plan.
#[derive(Clone, Copy, Default)]
pub struct ApplyOptions<'a> {
    /// Whether to go on in spite of the plan's blockers.
    pub force: bool,
    /// Called with each path just before it is checked and changed.
    pub progress: Option<OnPath<'a>>,
}

/// What was done. The lists are like those of a [`Plan`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Applied {
    /// What was created or replaced.
    pub written: Vec<BString>,
    /// What was deleted.
    pub deleted: Vec<BString>,
    /// What stayed as it was.
    pub kept: Vec<Kept>,
    /// The id of the step that holds what was there before. An export has none.
    pub saved_as: Option<String>,
}

impl Applied {
    fn new(done: &[Difference], mut kept: Vec<Kept>, saved_as: Option<String>) -> Self {
        let (written, deleted) = summarize(done);
        kept.sort_by(|a, b| a.path.cmp(&b.path));
        Self { written, deleted, kept, saved_as }
    }

    /// Whether the system refused a change. A plan then stays [interrupted](Steps::interrupted).
    pub fn has_failures(&self) -> bool {
        self.kept.iter().any(|kept| matches!(kept.reason, KeptReason::Failed(_)))
    }
}

impl Steps {
    /// Saves every path that a plan touches as a step, then changes the files.
    ///
    /// An error means that no file was touched, unless [`Steps::interrupted`] now says otherwise.
    pub fn apply(&self, plan: &Plan, options: ApplyOptions<'_>) -> Result<Applied> {
        if let Some(blocker) = plan.blockers.first().filter(|_| !options.force) {
            return Err(Error::Blocked(blocker.clone()));
        }
        let _upkeep = self.lock_upkeep()?;
        let mut reader = self.reader();
        verify_content(&mut reader, &plan.edits, &plan.merged)?;
        let top = open_top(self.repo.work_tree())?;
        let restorer = Restorer::new(top, reader, options.progress);
        let cut_off = self.marked_step()?;
        if let Some(cut_off) = &cut_off {
            if !plan.action.may_follow_unfinished() {
                return Err(Error::Unfinished);
            }
            restorer.remove_leftovers(self.goals(cut_off)?.iter().map(|(path, _)| path));
        }

        let head = self.repo.head()?;
        let forced = Forced::new(plan.edits.iter().map(|edit| &edit.path));
        let mut capture = self.capture(&forced, Options::default())?;
        let (edits, mut kept) = still_valid(plan, &mut capture)?;
        let context = plan.context();
        let rewind = (plan.action.clone(), store_goals(&mut capture, &edits, &plan.merged)?);
        let previous = capture.previous()?;
        let saved =
            capture.commit(&head, StepKind::Rewind, context, previous.as_ref(), Some(rewind))?;
        let marked = match &plan.action {
            Action::Finish { of } => of,
            _ => &saved.step.id,
        };
        let earlier = cut_off.map(|saved| saved.step.id);
        save_document(&self.marker_path(), &Marker { step: marked.clone(), earlier })?;
        capture.publish(Some(&saved))?;

        let (done, refused) = restorer.run(edits)?;
        kept.extend(refused.into_iter().chain(plan.kept.iter().cloned()));
        let applied = Applied::new(&done, kept, Some(saved.step.id));
        if !applied.has_failures() {
            remove_document(&self.marker_path())?;
        }
        Ok(applied)
    }

    /// Writes a step, or what it has at or below `paths`, into a new or empty folder.
    pub fn export(&self, step: &SavedStep, dir: &Path, paths: &[BString]) -> Result<Applied> {
        if dir.is_file() || !list_dir(dir)?.is_empty() {
            return Err(Error::NotEmpty { path: dir.into() });
        }
        let mut reader = self.reader();
        let filter = Filter::new(paths, &mut reader, &[step.snapshot])?;
        let (mut edits, mut kept) = (Vec::new(), Vec::new());
        for edit in reader.differences(b"", None, Some(step.snapshot))? {
            match edit.gap() {
                _ if !filter.selects(&edit.path) && !filter.lies_below(&edit.path) => {}
                Some(Gap::Reserved) => {}
                Some(gap) => {
                    kept.push(Kept { path: edit.path, reason: KeptReason::NotInStep(gap) });
                }
                None => edits.push(edit),
            }
        }
        verify_content(&mut reader, &edits, &BTreeMap::new())?;
        fs::create_dir_all(dir).context("create", dir)?;
        let (done, refused) = Restorer::new(open_top(dir)?, reader, None).run(edits)?;
        kept.extend(refused);
        Ok(Applied::new(&done, kept, None))
    }
}

/// Proves that everything to be written can be read.
fn verify_content(
    reader: &mut Reader,
    edits: &[Difference],
    merged: &BTreeMap<ObjectId, Vec<u8>>,
) -> Result<()> {
    for edit in edits {
        if let Some(id) = edit.after.and_then(Node::blob).filter(|id| !merged.contains_key(id)) {
            reader.blob(id, &edit.path)?;
        }
    }
    Ok(())
}

/// Sets aside the edits of paths that are no longer as the user saw them in the plan.
fn still_valid(plan: &Plan, capture: &mut Capture<'_>) -> Result<(Vec<Difference>, Vec<Kept>)> {
    let snapshot = capture.snapshot();
    let (mut edits, mut kept) = (Vec::new(), Vec::new());
    for edit in &plan.edits {
        let now = capture.reader.state(snapshot, &edit.path)?;
        if now == edit.before {
            edits.push(edit.clone());
        } else {
            let reason = now.and_then(Node::gap).map_or(KeptReason::Changed, KeptReason::NotSaved);
            kept.push(Kept { path: edit.path.clone(), reason });
        }
    }
    // Half of an undo is of no use.
    if matches!(plan.action, Action::Undo { .. }) && !kept.is_empty() {
        return Err(Error::StalePlan { paths: kept.into_iter().map(|kept| kept.path).collect() });
    }
    Ok((edits, kept))
}

/// Stores what it takes to finish or take back the edits, as entries of the step's tree.
fn store_goals(
    capture: &mut Capture<'_>,
    edits: &[Difference],
    merged: &BTreeMap<ObjectId, Vec<u8>>,
) -> Result<Tree> {
    let paths = edits.iter().map(|edit| (edit.path.to_vec(), edit.after)).collect();
    let goals = encode_document(Path::new(GOALS), &Goals { paths })?;
    let named = merged.iter().map(|(id, content)| (format!("merged-{id}"), content));
    let mut entries = Vec::new();
    for (name, content) in named.chain([(GOALS.to_owned(), &goals)]) {
        let id = capture.pack.add(Kind::Blob, content)?;
        entries.push(TreeEntry { name: name.into(), mode: Mode::File, id });
    }
    Ok(Tree { entries })
}
