//! The steps of a turn.

use backtrail_checkpoint::ephemeral::{EphemeralRequest, StepContext, StepKind};
use backtrail_steps::Snapshot;
use bstr::BString;
use jiff::Timestamp;

use crate::activity::Evidence;
use crate::link::path_key;
use crate::queue::{Capture, Job, Queue, Span};
use crate::session::{LiveSession, Origin, Turn, Visit};
use crate::stepping::Bystanders;
use crate::{Recorder, Result};

/// How many characters of a prompt or a command label a step.
const LABEL_LENGTH: usize = 240;

impl Recorder {
    pub(super) fn begin_turn(
        &self,
        live: &mut LiveSession,
        id: Option<&str>,
        prompt: Option<&str>,
    ) -> Result<()> {
        live.origin.work_tree = self.repo().work_tree().to_owned();
        let turn = live.turn.insert(Turn {
            id: id.map_or_else(backtrail_fs::random_hex::<6>, str::to_owned),
            prompt: prompt.map(label),
            start_offset: live.origin.transcript_length(),
            running: true,
            command_started_at: None,
            visits: Vec::new(),
        });
        self.begin_visit(&live.origin, turn)
    }

    pub(super) fn before_shell(&self, live: &mut LiveSession, command: &str) -> Result<()> {
        let stepped = match &mut live.turn {
            // Recording began in mid-turn.
            None => self.begin_turn(live, None, None),
            Some(turn) if turn.visit_to(self.repo().work_tree()).is_none() => {
                self.begin_visit(&live.origin, turn)
            }
            Some(_) if !self.settings().step_before_shell() => self.remember_secrets(&[]).map(drop),
            Some(turn) => {
                let mut context = step_context(&live.origin, Some(turn));
                context.command = Some(label(command));
                self.take_step(EphemeralRequest::WriteCheckpoint { kind: StepKind::Shell, context })
                    .map(drop)
            }
        };
        // Another hook may have made the agent carry on after the end of its turn.
        if let Some(turn) = &mut live.turn {
            (turn.running, turn.command_started_at) = (true, Some(Timestamp::now()));
        }
        stepped
    }

    pub(super) fn end_task(&self, live: &mut LiveSession, agent_id: &str) -> Result<()> {
        let context = step_context(&live.origin, live.turn.as_ref());
        let request = EphemeralRequest::WriteTask {
            tool_use_id: None,
            agent_id: Some(agent_id.into()),
            context,
        };
        let snapshot = self.take_step(request)?;
        // It has outlived its turn, whose end did not say so.
        match live.turn.as_mut().filter(|turn| !turn.running) {
            Some(turn) => self.account_for(&live.origin, turn, snapshot, &[]),
            None => Ok(()),
        }
    }

    pub(super) fn end_turn(&self, live: &mut LiveSession, continues: bool) -> Result<()> {
        let mut context = step_context(&live.origin, live.turn.as_ref());
        context.continues = continues;
        let mut left = Ok(());
        if let Some(turn) = &mut live.turn {
            left = self.leave_work_trees(&live.origin, turn, Evidence::Present, &context);
            if turn.visit_to(self.repo().work_tree()).is_some() {
                return left;
            }
        }
        // There is no step here from before its work, but there can be one from after it.
        context.turn_id = None;
        self.take_step(EphemeralRequest::WriteCheckpoint { kind: StepKind::Turn, context })
            .and(left)
    }

    /// Ends a turn that is still running although its end will never be announced.
    pub(super) fn close_silent_turn(
        &self,
        live: &mut LiveSession,
        evidence: Evidence,
    ) -> Result<()> {
        let Some(turn) = live.turn.as_mut().filter(|turn| turn.running) else { return Ok(()) };
        let context = step_context(&live.origin, Some(turn));
        self.leave_work_trees(&live.origin, turn, evidence, &context)
    }

    /// Stops following a session that has not said that it is over. The caller holds the lock.
    pub(crate) fn end_session(&self, mut live: LiveSession) -> Result<()> {
        let closed = self.close_silent_turn(&mut live, Evidence::Recorded);
        Queue::of(self.state()).push(&Job::Capture(Capture::new(live.moment())))?;
        live.remove(self.state()).and(closed)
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
    fn leave_work_trees(
        &self,
        origin: &Origin,
        turn: &mut Turn,
        evidence: Evidence,
        context: &StepContext,
    ) -> Result<()> {
        turn.running = false;
        let work_trees: Vec<_> = turn.visits.iter().map(|visit| visit.work_tree.clone()).collect();
        let mut result = Ok(());
        for work_tree in work_trees {
            let left = self.in_work_tree(&work_tree, |tree| {
                // Not knowing whose a change is must not cost the step.
                let (bystanders, sorted) = match tree.bystanders(origin, turn, evidence) {
                    Ok(bystanders) => (bystanders, Ok(())),
                    Err(error) => (Bystanders::default(), Err(error)),
                };
                let mut context = context.clone();
                context.bystanders = bystanders.spared_by_undo;
                let step = tree.take_step(EphemeralRequest::WriteCheckpoint {
                    kind: StepKind::Turn,
                    context,
                })?;
                tree.account_for(origin, turn, step, &bystanders.foreign).and(sorted)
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

/// Cuts a text short, but never within a word: half a secret would no longer be recognised.
fn label(text: &str) -> String {
    let text = text.trim();
    let Some((end, _)) = text.char_indices().nth(LABEL_LENGTH) else { return text.to_owned() };
    format!("{}…", text[..end].trim_end_matches(|c: char| c.is_ascii_graphic()))
}

fn step_context(origin: &Origin, turn: Option<&Turn>) -> StepContext {
    let mut context = StepContext::default();
    context.agent = Some(origin.key.agent.clone());
    context.session_id = Some(origin.key.session_id.clone());
    context.transcript_offset = Some(origin.transcript_length());
    context.turn_id = turn.map(|turn| turn.id.clone());
    context.prompt = turn.and_then(|turn| turn.prompt.clone());
    context
}
