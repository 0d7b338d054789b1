//! What a rewind step remembers, and taking it back or finishing it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backtrail_checkpoint::ephemeral::StepContext;
use backtrail_fs::schema::Time;
use backtrail_fs::{Document, Lock, decode_document, load_document};
use bstr::BString;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::draft::Draft;
use crate::snapshot::Node;
use crate::{Error, KeptReason, Plan, Result, SavedStep, Scope, Steps, Warning};

/// The name of the [`Goals`] in a rewind step's tree.
pub(crate) const GOALS: &str = "goals.json";

/// What was done after a rewind step was taken. Steps are named by id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Rewind {
        target: String,
        #[schemars(with = "Time")]
        taken_at: Timestamp,
        whole: bool,
    },
    Undo {
        turn: String,
    },
    Redo {
        of: String,
    },
    Finish {
        of: String,
    },
}

impl Action {
    /// Whether it may follow an action that was cut off: it settles every path of that one.
    pub(crate) fn may_follow_unfinished(&self) -> bool {
        !matches!(self, Self::Undo { .. } | Self::Rewind { whole: false, .. })
    }
}

impl SavedStep {
    /// Names what was done after a rewind step. The step's prompt, if it has one, ends the phrase.
    pub fn what_followed(&self) -> String {
        match &self.action {
            Some(Action::Rewind { target, .. }) => format!("the rewind to step {target:.8}"),
            Some(Action::Undo { .. }) => "the undo of the turn".to_owned(),
            _ if self.step.context.prompt.is_some() => "the redo of the turn".to_owned(),
            _ => "the redo".to_owned(),
        }
    }
}

impl Plan {
    /// Describes the step that is taken first. A prompt stays apart from the message, to be redacted.
    pub(crate) fn context(&self) -> StepContext {
        let mut context = StepContext::default();
        context.message = Some(match &self.action {
            Action::Rewind { target, .. } => format!("before rewinding to {target:.8}"),
            Action::Undo { .. } => "before undoing the turn".to_owned(),
            Action::Redo { .. } => format!("before taking back {}", self.source.what_followed()),
            Action::Finish { .. } => format!("before finishing {}", self.source.what_followed()),
        });
        if !matches!(self.action, Action::Rewind { .. }) {
            context.prompt.clone_from(&self.source.step.context.prompt);
        }
        context
    }
}

/// The paths that an action touches, each with the state that it is to end in.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Goals {
    pub(crate) paths: Vec<(Vec<u8>, Option<Node>)>,
}

impl Document for Goals {
    const FORMAT: u32 = 1;
    const MAX_SIZE: u64 = 1 << 30;
}

/// Exists until every file has been changed, and names the step that was taken first.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Marker {
    pub(crate) step: String,
    /// What was unfinished before, and still is if `step` was never stored.
    pub(crate) earlier: Option<String>,
}

impl Document for Marker {
    const FORMAT: u32 = 1;
}

impl Steps {
    pub(crate) fn marker_path(&self) -> PathBuf {
        self.state_file(&self.work_tree, "rewinding")
    }

    /// If a rewind, undo or redo was cut off or failed in part, finds the step that it took first.
    ///
    /// [`Steps::plan_finish`] completes it, and [`Steps::plan_redo`] takes it back.
    pub fn interrupted(&self) -> Result<Option<SavedStep>> {
        if !self.marker_path().exists() {
            return Ok(None);
        }
        // Whoever holds the lock may be applying a plan right now, or merely tidying up.
        match Lock::acquire(&self.upkeep_lock_path(), Duration::from_secs(2)) {
            Err(backtrail_fs::Error::LockTimeout { .. }) => Ok(None),
            lock => lock.map(|_lock| self.marked_step())?,
        }
    }

    pub(crate) fn marked_step(&self) -> Result<Option<SavedStep>> {
        let Some(Marker { step, earlier }) = load_document(&self.marker_path())? else {
            return Ok(None);
        };
        for id in [step].into_iter().chain(earlier) {
            match self.find(&id) {
                // It was cut off before the step was stored, so no file was touched.
                Err(Error::NoSuchStep { .. }) => {}
                found => return found.map(Some),
            }
        }
        Ok(None)
    }

    /// Fails with [`Error::Unfinished`] while a rewind, undo or redo is only partly done.
    pub fn require_finished(&self) -> Result<()> {
        self.marked_step()?.map_or(Ok(()), |_| Err(Error::Unfinished))
    }

    /// Plans to take back the last rewind or undo that is still in force, if there is one.
    ///
    /// Each path that it touched goes back to what it was, and no other.
    pub fn plan_redo(&self) -> Result<Option<Plan>> {
        let cut_off = self.marked_step()?;
        let was_cut_off = cut_off.is_some();
        let Some(saved) = cut_off.map_or_else(|| self.last_in_force(), |saved| Ok(Some(saved)))?
        else {
            return Ok(None);
        };
        let goals = self.goals(&saved)?;
        let mut draft = Draft::new(self)?;
        draft.widen(goals.iter().map(|(path, _)| path))?;
        let mut later_work = Vec::new();
        for (path, goal) in goals {
            let (original, now) = (draft.reader.state(saved.snapshot, &path)?, draft.now(&path)?);
            let is_file = now.and_then(Node::blob).is_some();
            if now != goal && now != original && (is_file || (now.is_none() && !was_cut_off)) {
                later_work.push(path.clone());
            }
            draft.wanted.insert(path, original);
        }
        if !later_work.is_empty() {
            draft.warnings.push(Warning::LaterWork(later_work));
        }
        draft.finish(Action::Redo { of: saved.step.id.clone() }, &saved).map(Some)
    }

    /// Plans to complete what was cut off, if anything was. Files edited since stay.
    pub fn plan_finish(&self) -> Result<Option<Plan>> {
        let Some(saved) = self.marked_step()? else { return Ok(None) };
        let goals = self.goals(&saved)?;
        let mut draft = Draft::new(self)?;
        draft.widen(goals.iter().map(|(path, _)| path))?;
        for (path, goal) in goals {
            let (original, now) = (draft.reader.state(saved.snapshot, &path)?, draft.now(&path)?);
            if now.and_then(Node::blob).is_some() && now != original && now != goal {
                draft.kept.insert(path, KeptReason::Changed);
            } else {
                draft.wanted.insert(path, goal);
            }
        }
        draft.finish(Action::Finish { of: saved.step.id.clone() }, &saved).map(Some)
    }

    /// Rewinds and undos form a stack, from which each redo takes the top.
    fn last_in_force(&self) -> Result<Option<SavedStep>> {
        let mut taken_back = HashSet::new();
        for saved in self.history(Scope::ThisWorkTree)? {
            match &saved.action {
                _ if taken_back.contains(&saved.step.id) => {}
                Some(Action::Redo { of }) => _ = taken_back.insert(of.clone()),
                Some(Action::Rewind { .. } | Action::Undo { .. }) => return Ok(Some(saved)),
                Some(Action::Finish { .. }) | None => {}
            }
        }
        Ok(None)
    }

    pub(crate) fn goals(&self, saved: &SavedStep) -> Result<Vec<(BString, Option<Node>)>> {
        let mut objects = self.objects();
        let mut links = self.chains()?.into_iter().flat_map(|chain| chain.links);
        let link = links.find(|link| link.saved.step.id == saved.step.id);
        let tree = link.ok_or_else(|| Error::NoSuchStep { prefix: saved.step.id.clone() })?.tree;
        let entry = objects.find(tree, GOALS.as_bytes())?;
        let entry =
            entry.ok_or(Error::Damaged { what: "a rewind step does not list its paths" })?;
        let Goals { paths } = decode_document(Path::new(GOALS), &objects.blob(entry.id)?)?;
        Ok(paths.into_iter().map(|(path, goal)| (path.into(), goal)).collect())
    }
}
