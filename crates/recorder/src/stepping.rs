//! Taking steps, for hooks and for commands.

use std::time::{Duration, Instant};

use backtrail_checkpoint::ephemeral::{EphemeralRequest, StepContext, StepKind};
use backtrail_steps::{
    Applied, ApplyOptions, Captured, GcReport, Options, Plan, Progress, SavedStep, Snapshot,
};
use bstr::BString;
use jiff::Timestamp;

use crate::activity::Activity;
use crate::ledger::Presence;
use crate::problems::ACKNOWLEDGE;
use crate::queue::{Job, Queue};
use crate::session::{LiveSession, Origin, Turn};
use crate::{Problem, Recorder, Result, Settings};

/// The longest that a step keeps the agent waiting. The worker saves what is left.
const STEP_BUDGET: Duration = Duration::from_secs(2);

impl Recorder {
    /// Saves the whole work tree, so that later steps are quick and later changes have an author.
    pub fn seed(&self, progress: Option<&dyn Fn(Progress)>) -> Result<Captured> {
        let captured = self.save_whole_tree(progress)?;
        self.lock_live_sessions().and_then(|_lock| self.observe_files(false))?;
        self.catch_up(Duration::ZERO)?;
        Ok(captured)
    }

    /// Takes a snapshot, however long that takes.
    pub(crate) fn save_whole_tree(&self, progress: Option<&dyn Fn(Progress)>) -> Result<Captured> {
        let captured = self.steps().snapshot(Options { progress, ..Options::default() })?;
        self.follow_up(&captured)?;
        Ok(captured)
    }

    /// Carries out a rewind, an undo or a redo. The lines that it brings back are nobody's new work.
    pub fn apply(&self, plan: &Plan, options: ApplyOptions) -> Result<Applied> {
        self.note_files("rewind", false);
        let applied = self.steps().apply(plan, options);
        self.note_files("rewind", true);
        Ok(applied?)
    }

    /// Has the files observed for a `command`, if recording is on. A failure must not hold it up.
    pub(crate) fn note_files(&self, command: &str, is_blind: bool) {
        let observed = self.watched_since().and_then(|since| match since {
            Some(_) => self.lock_live_sessions().and_then(|_lock| self.observe_files(is_blind)),
            None => Ok(()),
        });
        if let Err(error) = observed {
            let problem = Problem::past(&format!("Noting the files for `{command}`"), &error);
            self.problems().report(command, &problem).ok();
        }
    }

    /// Takes a step at the user's request.
    pub fn save(&self, message: Option<String>, progress: &dyn Fn(Progress)) -> Result<SavedStep> {
        let mut context = StepContext::default();
        context.message = message;
        let request = EphemeralRequest::WriteCheckpoint { kind: StepKind::Save, context };
        let options = Options { progress: Some(progress), ..Options::default() };
        let taken = self.steps().take(self.head(), request, options)?;
        self.follow_up(&taken.captured)?;
        // Its lines keep their authors, should they be discarded and then rewound to.
        self.note_files("save", false);
        Ok(taken.step.expect("only a shell step is ever skipped"))
    }

    /// Expires steps now. It refuses to go by the defaults that stand in for broken settings.
    pub fn expire_steps(&self, now: Timestamp) -> Result<GcReport> {
        Settings::load(self.repo().env(), Some(self.repo()))?;
        Ok(self.steps().gc(now)?)
    }

    /// Plans to undo a turn. If it was interrupted, the user's own edits since then stay.
    pub fn plan_undo(&self, mut turn: backtrail_steps::Turn) -> Result<Plan> {
        for live in LiveSession::load_running(self.state())? {
            let is_this_turn =
                |running: &&Turn| turn.first.step.context.turn_id.as_ref() == Some(&running.id);
            if let Some(running) = live.running_turn().filter(is_this_turn) {
                turn.bystanders.extend(self.bystanders(
                    &live.origin,
                    running,
                    Presence::Recorded,
                )?);
            }
        }
        Ok(self.steps().plan_undo(&turn)?)
    }

    /// Finds the files that hold another hand's work, which undoing the turn would take along.
    pub(crate) fn bystanders(
        &self,
        origin: &Origin,
        turn: &Turn,
        presence: Presence,
    ) -> Result<Vec<BString>> {
        let Some(visit) = turn.visit_to(self.repo().work_tree()) else { return Ok(Vec::new()) };
        let (Some(baseline), Some(activity)) =
            (visit.baseline, Activity::of(origin, turn, visit, presence)?)
        else {
            return Ok(Vec::new());
        };
        let now = self.steps().snapshot(within_budget())?.snapshot;
        let mut changes = self.steps().changes(baseline, now)?;
        // A deletion is only roughly dated, and bringing a file back loses nothing.
        changes.retain(|one| one.after.is_some() && activity.is_foreign(&self.path_of(&one.path)));
        Ok(changes.into_iter().map(|change| change.path).collect())
    }

    /// Takes a step within the time that a hook has. That of a forgotten session has only files.
    pub(crate) fn take_step(&self, request: EphemeralRequest) -> Result<Snapshot> {
        let (kind, mut context) = request.into_parts();
        if context.session_id.as_ref().is_some_and(|id| self.has_forgotten(id)) {
            context.forget_session();
        }
        let request = EphemeralRequest::WriteCheckpoint { kind, context };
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
