//! The steps of a turn.

use backtrail_checkpoint::ephemeral::{EphemeralRequest, StepContext, StepKind};
use backtrail_steps::Snapshot;
use bstr::BString;
use jiff::Timestamp;

use crate::activity::Evidence;
use crate::link::path_key;
use crate::queue::{Capture, Job, Queue, Span};
use crate::session::{LiveSession, Origin, Turn, Visit};
use crate::{Recorder, Result};

/// How many characters of a prompt or a command label a step.
const LABEL_LENGTH: usize = 240;

impl Recorder {
    pub(super) fn begin_turn(
        &self,
        live: &mut LiveSession,
        id: Option<&str>,
        prompt: &str,
    ) -> Result<()> {
        live.origin.work_tree = self.repo().work_tree().to_owned();
        let turn = live.turn.insert(Turn {
            id: id.map_or_else(backtrail_fs::random_hex::<6>, str::to_owned),
            prompt: label(prompt),
            start_offset: live.origin.transcript_length(),
            running: true,
            visits: Vec::new(),
        });
        self.begin_visit(&live.origin, turn)
    }

    pub(super) fn before_shell(&self, live: &mut LiveSession, command: &str) -> Result<()> {
        let turn = live.turn.as_mut();
        let mut context = match turn {
            Some(turn) if turn.visit_to(self.repo().work_tree()).is_none() => {
                return self.begin_visit(&live.origin, turn);
            }
            turn => step_context(&live.origin, turn.as_deref()),
        };
        if !self.settings().step_before_shell() {
            return self.remember_secrets(&[]).map(drop);
        }
        context.command = Some(label(command));
        self.take_step(EphemeralRequest::WriteCheckpoint { kind: StepKind::Shell, context })
            .map(drop)
    }

    pub(super) fn end_task(&self, live: &mut LiveSession, agent_id: &str) -> Result<()> {
        let context = step_context(&live.origin, live.turn.as_ref());
        let request = EphemeralRequest::WriteTask {
            tool_use_id: None,
            agent_id: Some(agent_id.into()),
            context,
        };
        let snapshot = self.take_step(request)?;
        // A subagent in the background outlives its turn, whose end will not cover this work.
        match live.turn.as_mut().filter(|turn| !turn.running) {
            Some(turn) => self.account_for(&live.origin, turn, snapshot, &[]),
            None => Ok(()),
        }
    }

    pub(super) fn end_turn(&self, live: &mut LiveSession) -> Result<()> {
        let Some(turn) = &mut live.turn else {
            // Recording began in mid-turn.
            let context = step_context(&live.origin, None);
            return self
                .take_step(EphemeralRequest::WriteCheckpoint { kind: StepKind::Turn, context })
                .map(drop);
        };
        self.leave_work_trees(&live.origin, turn, Evidence::Present)
    }

    /// Ends a turn that is still running although its end will never be announced.
    pub(crate) fn close_silent_turn(&self, live: &mut LiveSession) -> Result<()> {
        let Some(turn) = live.turn.as_mut().filter(|turn| turn.running) else { return Ok(()) };
        let closed = self.leave_work_trees(&live.origin, turn, Evidence::Recorded);
        Queue::of(self.state()).push(&Job::Capture(Capture::new(live.moment()))).and(closed)
    }

    fn begin_visit(&self, origin: &Origin, turn: &mut Turn) -> Result<()> {
        let since = Timestamp::now();
        let context = step_context(origin, Some(turn));
        let step =
            self.take_step(EphemeralRequest::WriteCheckpoint { kind: StepKind::Prompt, context });
        let (work_tree, baseline) = (self.repo().work_tree(), step.as_ref().ok().copied());
        let visit = turn.visits.push_mut(Visit {
            work_tree: work_tree.to_owned(),
            baseline,
            since,
            rivals: Vec::new(),
        });
        for mut other in LiveSession::load_all(self.state())? {
            let running =
                other.turn.as_mut().filter(|turn| turn.running && other.origin.key != origin.key);
            if let Some(theirs) = running.and_then(|turn| turn.visit_to_mut(work_tree)) {
                theirs.meet(origin);
                visit.meet(&other.origin);
                other.save(self.state())?;
            }
        }
        step.map(drop)
    }

    /// Takes the turn's last step in each work tree that it entered.
    fn leave_work_trees(&self, origin: &Origin, turn: &mut Turn, evidence: Evidence) -> Result<()> {
        turn.running = false;
        let work_trees: Vec<_> = turn.visits.iter().map(|visit| visit.work_tree.clone()).collect();
        let mut result = Ok(());
        for work_tree in work_trees {
            let left = self.in_work_tree(&work_tree, |tree| {
                // Not knowing whose a change is must not cost the step.
                let (bystanders, sorted) = match tree.bystanders(origin, turn, evidence) {
                    Ok(bystanders) => (bystanders, Ok(())),
                    Err(error) => (Vec::new(), Err(error)),
                };
                let mut context = step_context(origin, Some(turn));
                context.bystanders = tree.spared_by_undo(&bystanders);
                let step = tree.take_step(EphemeralRequest::WriteCheckpoint {
                    kind: StepKind::Turn,
                    context,
                })?;
                tree.account_for(origin, turn, step, &bystanders).and(sorted)
            });
            result = result.and(left.map(drop));
        }
        result
    }

    /// Queues what the turn has changed in this work tree up to `snapshot`.
    fn account_for(
        &self,
        origin: &Origin,
        turn: &mut Turn,
        snapshot: Snapshot,
        bystanders: &[BString],
    ) -> Result<()> {
        let Some(visit) = turn.visit_to_mut(self.repo().work_tree()) else { return Ok(()) };
        let at = Timestamp::now();
        visit.since = at;
        let Some(from) = visit.baseline.replace(snapshot).filter(|from| *from != snapshot) else {
            return Ok(());
        };
        Queue::of(self.state()).push(&Job::NoteEdits(Span {
            session: origin.key.clone(),
            turn: turn.id.clone(),
            work_tree: self.work_tree_name(),
            from,
            to: snapshot,
            head: self.head().commit,
            bystanders: bystanders.iter().map(|path| path_key(path)).collect(),
            at,
        }))
    }
}

fn label(text: &str) -> String {
    text.trim().chars().take(LABEL_LENGTH).collect()
}

fn step_context(origin: &Origin, turn: Option<&Turn>) -> StepContext {
    let mut context = StepContext::default();
    context.agent = Some(origin.key.agent.clone());
    context.session_id = Some(origin.key.session_id.clone());
    context.transcript_offset = Some(origin.transcript_length());
    context.turn_id = turn.map(|turn| turn.id.clone());
    context.prompt = turn.map(|turn| turn.prompt.clone());
    context
}
