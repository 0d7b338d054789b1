//! Turns, and taking one out while later work stays.

use std::collections::HashSet;
use std::io::Write as _;

use backtrail_checkpoint::ephemeral::{Step, StepKind};
use backtrail_fs::Context as _;
use backtrail_git::{Kind, ObjectId};
use bstr::BString;

use crate::draft::Draft;
use crate::reader::Difference;
use crate::redo::Action;
use crate::rewind::covered_only_by;
use crate::snapshot::{Node, ancestors};
use crate::{
    Error, Gap, KeptReason, Options, Plan, Result, SavedStep, Scope, Snapshot, Steps, Warning,
};

/// The steps of one prompt and the work that it caused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    /// Its first step.
    pub first: SavedStep,
    /// Its last step.
    pub last: SavedStep,
    /// Whether no [`StepKind::Turn`] step has ended it for good: it is running, or was cut off.
    pub is_open: bool,
    /// The paths that its steps say are not its work.
    pub bystanders: Vec<BString>,
    /// Its final state, unless it is open and nothing has followed it yet.
    end: Option<Snapshot>,
}

impl Turn {
    /// Finds the turn of `step` in a history, which is newest first.
    pub fn find(history: &[SavedStep], step: &Step) -> Option<Self> {
        let members: Vec<_> = history.iter().filter(|saved| same_turn(&saved.step, step)).collect();
        let (first, last) = (*members.last()?, *members.first()?);
        let is_open = members
            .iter()
            .map(|saved| &saved.step)
            .find(|step| matches!(step.kind, StepKind::Prompt | StepKind::Shell | StepKind::Turn))
            .is_none_or(|latest| latest.kind != StepKind::Turn || latest.context.continues);
        let ends_it = |later: &&SavedStep| {
            let Step { kind, created_at, work_tree, context, .. } = &later.step;
            let is_next =
                *kind == StepKind::Prompt && context.session_id == step.context.session_id;
            *work_tree == step.work_tree
                && *created_at > last.step.created_at
                && (is_next || *kind == StepKind::Rewind)
        };
        let end = if is_open { history.iter().rev().find(ends_it) } else { Some(last) };
        let bystanders = members.iter().flat_map(|saved| &saved.step.context.bystanders);
        Some(Self {
            first: first.clone(),
            last: last.clone(),
            is_open,
            bystanders: bystanders.cloned().collect(),
            end: end.map(|saved| saved.snapshot),
        })
    }

    /// Its final state, unless it is open and nothing has followed it yet.
    pub fn end(&self) -> Option<Snapshot> {
        self.end
    }
}

fn turn_key(step: &Step) -> Option<(&str, Option<&str>, &str)> {
    Some((&step.work_tree, step.context.session_id.as_deref(), step.context.turn_id.as_deref()?))
}

fn same_turn(a: &Step, b: &Step) -> bool {
    turn_key(a).is_some() && turn_key(a) == turn_key(b)
}

impl Steps {
    /// Finds the turn that a step belongs to.
    pub fn turn_of(&self, step: &Step) -> Result<Turn> {
        let history = self.history(Scope::AllWorkTrees)?;
        Turn::find(&history, step).ok_or_else(|| Error::NotInATurn { id: step.id.clone() })
    }

    /// The state at the end of a turn.
    ///
    /// An open turn ends at its session's next prompt, at the next rewind, or else now.
    pub fn end_of(&self, turn: &Turn) -> Result<Snapshot> {
        turn.end.map_or_else(|| Ok(self.snapshot(Options::default())?.snapshot), Ok)
    }

    /// Finds this work tree's last turn that changed a file and is neither undone nor rewound.
    ///
    /// Making an uncovered path vanish counts, although undoing the turn cannot bring it back.
    pub fn last_turn(&self) -> Result<Option<Turn>> {
        let (mut past, mut reader) = (self.past(Scope::ThisWorkTree)?, self.reader());
        let (mut redone, mut undone, mut seen) = (HashSet::new(), HashSet::new(), HashSet::new());
        // The walk follows the work tree's ancestry: at a rewind it jumps to the target.
        let mut horizon = None;
        for position in 0.. {
            let Some(SavedStep { step, action, snapshot }) = past.get(position)?.cloned() else {
                break;
            };
            let is_target = horizon == Some(step.created_at);
            if horizon.is_some_and(|horizon| step.created_at > horizon) {
                continue;
            }
            match action.filter(|_| !is_target && !redone.contains(&step.id)) {
                Some(Action::Redo { of }) => _ = redone.insert(of),
                Some(Action::Undo { turn }) => _ = undone.insert(turn),
                Some(Action::Rewind { taken_at, whole: true, .. }) => horizon = Some(taken_at),
                _ => {}
            }
            let Some((_, session_id, turn_id)) = turn_key(&step) else { continue };
            if !seen.insert((session_id.map(str::to_owned), turn_id.to_owned())) {
                continue;
            }
            past.read_turn(session_id, turn_id)?;
            let mut turn = Turn::find(&past.steps, &step).expect("the step is in the history");
            if is_target && (turn.is_open || turn.last.step.id != step.id) {
                // The rest of the turn is already gone.
                turn.end = Some(snapshot);
            }
            if !undone.contains(&turn.first.step.id) {
                let (start, end) = (turn.first.snapshot, self.end_of(&turn)?);
                let bystanders: HashSet<_> = turn.bystanders.iter().collect();
                let is_its_work = |found: &Difference| {
                    let is_change = found.gap().is_none() && found.involves_file();
                    (is_change || found.is_loss()) && !bystanders.contains(&found.path)
                };
                if reader.differences(b"", Some(start), Some(end))?.iter().any(is_its_work) {
                    return Ok(Some(turn));
                }
            }
        }
        Ok(None)
    }

    /// Plans to take out a turn's changes and keep later work.
    ///
    /// If the two collide anywhere, the error is [`Error::Conflict`].
    pub fn plan_undo(&self, turn: &Turn) -> Result<Plan> {
        self.require_finished()?;
        let mut draft = Draft::new(self)?;
        draft.warnings.extend(turn.is_open.then_some(Warning::OpenTurn));
        draft
            .warnings
            .extend((turn.first.step.kind != StepKind::Prompt).then_some(Warning::LateStart));
        let (start, end) = (turn.first.snapshot, turn.end.unwrap_or(draft.present));
        let bystanders: HashSet<_> = turn.bystanders.iter().collect();
        let their_folders: HashSet<_> =
            bystanders.iter().flat_map(|path| ancestors(path)).collect();
        let hidden: HashSet<_> =
            covered_only_by(&mut draft.reader, start, end)?.into_iter().collect();
        let mut work = Vec::new();
        for difference in draft.reader.differences(b"", Some(start), Some(end))? {
            match difference.gap() {
                Some(Gap::Reserved) => {}
                Some(_) if hidden.contains(&difference.path) => {}
                Some(gap) => _ = draft.kept.insert(difference.path, KeptReason::NotInStep(gap)),
                None if bystanders.contains(&difference.path) => {
                    draft.kept.insert(difference.path, KeptReason::Bystander);
                }
                None if their_folders.contains(difference.path.as_slice())
                    && !difference.involves_file() => {}
                None => work.push(difference),
            }
        }
        let unseen = draft.reader.gaps(start)?.into_iter().filter(|found| !found.gap.is_expected());
        draft.kept.extend(unseen.map(|found| (found.path, KeptReason::NotInStep(found.gap))));
        draft.widen(work.iter().map(|difference| &difference.path).chain(&hidden))?;
        for path in hidden {
            self.revert_hidden(&mut draft, turn, path)?;
        }

        let mut conflicts = Vec::new();
        for difference in work {
            match self.revert(&mut draft, &difference)? {
                Reverted::To(state) => _ = draft.wanted.insert(difference.path, state),
                Reverted::Conflict => conflicts.push(difference.path),
            }
        }
        let plan = draft.finish(Action::Undo { turn: turn.first.step.id.clone() }, &turn.first)?;
        let obstructed = plan.kept.iter().filter(|kept| kept.reason == KeptReason::Obstructed);
        conflicts.extend(obstructed.map(|kept| kept.path.clone()));
        conflicts.sort();
        if conflicts.is_empty() { Ok(plan) } else { Err(Error::Conflict { paths: conflicts }) }
    }

    /// Reverts a path that the turn took out of coverage, unless later work may be in it.
    fn revert_hidden(&self, draft: &mut Draft<'_>, turn: &Turn, path: BString) -> Result<()> {
        let (start, now) = (draft.reader.state(turn.first.snapshot, &path)?, draft.now(&path)?);
        let is_unknown = now.and_then(Node::gap).is_some();
        if is_unknown || now == start || !self.changed_since(&path, turn.last.step.created_at) {
            draft.wanted.insert(path, start);
        } else {
            draft.kept.insert(path, KeptReason::LeftCoverage);
        }
        Ok(())
    }

    /// Works out what one path would be now, had the turn not changed it.
    fn revert(&self, draft: &mut Draft<'_>, change: &Difference) -> Result<Reverted> {
        let (path, start, end) = (&change.path, change.before, change.after);
        let now = draft.now(path)?;
        if now.and_then(Node::gap).is_some() {
            // Finishing the draft names the path as kept.
            return Ok(Reverted::To(start));
        }
        if let Some(state) = pick(start, end, now) {
            return Ok(Reverted::To(state));
        }
        if [start, end, now].iter().flatten().all(|node| node.is_folder()) {
            return Ok(Reverted::To(start.and(now)));
        }
        let [Some(start), Some(end), Some(now)] = [start, end, now].map(|node| match node {
            Some(Node::File { id, permissions }) => Some((id, permissions)),
            _ => None,
        }) else {
            return Ok(Reverted::Conflict);
        };
        let id = match pick(start.0, end.0, now.0) {
            None => self.merge_lines(draft, path, [now.0, end.0, start.0])?,
            id => id,
        };
        Ok(match id.zip(pick(start.1, end.1, now.1)) {
            Some((id, permissions)) => Reverted::To(Some(Node::File { id, permissions })),
            None => Reverted::Conflict,
        })
    }

    /// Merges our, the base and their content. Binary files never merge.
    fn merge_lines(
        &self,
        draft: &mut Draft<'_>,
        path: &[u8],
        sides: [ObjectId; 3],
    ) -> Result<Option<ObjectId>> {
        let dir = self.store.dir();
        let mut files = Vec::new();
        for id in sides {
            let content = draft.reader.blob(id, path)?;
            if content.contains(&0) {
                return Ok(None);
            }
            let mut file = tempfile::NamedTempFile::new_in(dir).context("create a file in", dir)?;
            file.write_all(&content).context("write a file in", dir)?;
            files.push(file);
        }
        let git = self.store.git().args(["merge-file", "--stdout", "--quiet"]);
        match git.args(files.iter().map(|file| file.path())).run() {
            // The exit code counts the conflicts.
            Err(backtrail_git::Error::Failed { code: Some(1..=127), .. }) => Ok(None),
            merged => {
                let merged = merged?;
                let id = self.store.object_format().hash(Kind::Blob, &merged);
                draft.merged.insert(id, merged);
                Ok(Some(id))
            }
        }
    }
}

enum Reverted {
    To(Option<Node>),
    Conflict,
}

/// Reverts a value, unless both the turn and later work changed it.
fn pick<T: PartialEq>(start: T, end: T, now: T) -> Option<T> {
    if now == end { Some(start) } else { (start == end || start == now).then_some(now) }
}
