//! Taking steps, for hooks and for commands.

use std::time::{Duration, Instant};

use backtrail_checkpoint::ephemeral::{EphemeralRequest, StepContext, StepKind};
use backtrail_steps::{Captured, GcReport, Options, Plan, Progress, SavedStep, Snapshot};
use bstr::BString;
use jiff::Timestamp;

use crate::activity::{Activity, Author, Evidence};
use crate::problems::ACKNOWLEDGE;
use crate::queue::{Job, Queue};
use crate::session::{LiveSession, Origin, Turn};
use crate::{Problem, Recorder, Result, Settings};

/// The longest that a step keeps the agent waiting. The worker saves what is left.
const STEP_BUDGET: Duration = Duration::from_secs(2);

/// The files that changed during a turn by another hand.
#[derive(Debug, Default)]
pub(crate) struct Bystanders {
    /// Those that hold none of the turn's work.
    pub(crate) foreign: Vec<BString>,
    /// Those that hold work which undoing the turn would take along.
    pub(crate) spared_by_undo: Vec<BString>,
}

impl Recorder {
    /// Saves the whole work tree, however long that takes, so that later steps are quick.
    pub fn seed(&self, progress: Option<&dyn Fn(Progress)>) -> Result<Captured> {
        let captured = self.steps().snapshot(Options { progress, ..Options::default() })?;
        self.follow_up(&captured)?;
        Ok(captured)
    }

    /// Takes a step at the user's request.
    pub fn save(&self, message: Option<String>, progress: &dyn Fn(Progress)) -> Result<SavedStep> {
        let mut context = StepContext::default();
        context.message = message;
        let request = EphemeralRequest::WriteCheckpoint { kind: StepKind::Save, context };
        let options = Options { progress: Some(progress), ..Options::default() };
        let taken = self.steps().take(self.head(), request, options)?;
        self.follow_up(&taken.captured)?;
        Ok(taken.step.expect("only a shell step is ever skipped"))
    }

    /// Expires steps now. It refuses to go by the defaults that stand in for broken settings.
    pub fn expire_steps(&self, now: Timestamp) -> Result<GcReport> {
        Settings::load(self.repo().env(), Some(self.repo()))?;
        Ok(self.steps().gc(now)?)
    }

    /// Plans to undo a turn. If it was interrupted, the user's own edits since then stay.
    pub fn plan_undo(&self, mut turn: backtrail_steps::Turn) -> Result<Plan> {
        for live in LiveSession::load_all(self.state())? {
            let is_this_turn =
                |running: &&Turn| turn.first.step.context.turn_id.as_ref() == Some(&running.id);
            if let Some(running) = live.running_turn().filter(is_this_turn) {
                turn.bystanders.extend(
                    self.bystanders(&live.origin, running, Evidence::Recorded)?.spared_by_undo,
                );
            }
        }
        Ok(self.steps().plan_undo(&turn)?)
    }

    /// Finds the files that have changed during a turn by another hand.
    pub(crate) fn bystanders(
        &self,
        origin: &Origin,
        turn: &Turn,
        evidence: Evidence,
    ) -> Result<Bystanders> {
        let mut bystanders = Bystanders::default();
        let Some(visit) = turn.visit_to(self.repo().work_tree()) else { return Ok(bystanders) };
        let (Some(baseline), Some(activity)) =
            (visit.baseline, Activity::of(origin, turn, visit, evidence)?)
        else {
            return Ok(bystanders);
        };
        let now = self.steps().snapshot(within_budget())?.snapshot;
        for change in self.steps().changes(baseline, now)? {
            let author = activity.author_of(&self.path_of(&change.path));
            // A deletion is only roughly dated, and bringing a file back loses nothing.
            if author != Author::Turn && change.after.is_some() {
                bystanders.spared_by_undo.push(change.path.clone());
            }
            if author == Author::Other {
                bystanders.foreign.push(change.path);
            }
        }
        Ok(bystanders)
    }

    /// Takes a step within the time that a hook has.
    pub(crate) fn take_step(&self, request: EphemeralRequest) -> Result<Snapshot> {
        let captured = match self.steps().take(self.head(), request, within_budget()) {
            Ok(taken) => taken.captured,
            // The transcript is still recorded, and must be redacted as well as ever.
            Err(error) => return self.remember_secrets(&[]).and(Err(error.into())),
        };
        // The step stands, and its turn must know of it.
        if let Err(error) = self.follow_up(&captured) {
            self.problems().report("step", &Problem::past("The work after a step", &error))?;
        }
        Ok(captured.snapshot)
    }

    /// Acts on what a snapshot has found out.
    fn follow_up(&self, captured: &Captured) -> Result<()> {
        if captured.partial {
            Queue::of(self.state())
                .push(&Job::Seed { work_tree: self.repo().work_tree().to_owned() })?;
        }
        if captured.found_damage {
            let message = "Part of the store of steps has vanished, so older steps may be damaged.";
            self.problems()
                .report("steps", &Problem::new("steps-damaged", message, ACKNOWLEDGE))?;
        }
        let env_files: Vec<_> = captured.env_files.iter().map(|path| self.path_of(path)).collect();
        self.remember_secrets(&env_files).map(drop)
    }
}

fn within_budget() -> Options<'static> {
    Options { deadline: Some(Instant::now() + STEP_BUDGET), ..Options::default() }
}
