//! The steps of a turn.

use backtrail_agents::ReplyMark;
use backtrail_checkpoint::ephemeral::{EphemeralRequest, StepContext, StepKind};
use backtrail_steps::Snapshot;
use jiff::Timestamp;

use crate::git_use::GitUse;
use crate::ledger::{AtWork, Files, Presence};
use crate::queue::{Capture, Job, Queue};
use crate::session::{LiveSession, Origin, Turn, Visit};
use crate::{Recorder, Result};

/// How many characters of a prompt or a command label a step.
const LABEL_LENGTH: usize = 240;

/// What a session was doing before one of its steps.
enum Before {
    Nothing,
    /// Something that no hook announced.
    Unannounced,
    Working(Box<AtWork>),
}

impl Recorder {
    pub(super) fn begin_turn(
        &self,
        live: &mut LiveSession,
        id: Option<&str>,
        prompt: Option<&str>,
    ) -> Result<()> {
        live.origin.work_tree = self.repo().work_tree().to_owned();
        live.origin.branch.clone_from(&self.head().branch);
        let is_kept = !self.has_forgotten(&live.origin.key.session_id);
        let turn = live.turn.insert(Turn {
            id: id.map_or_else(backtrail_fs::random_hex::<6>, str::to_owned),
            prompt: prompt.filter(|_| is_kept).map(|prompt| label(prompt, LABEL_LENGTH)),
            started_at: Timestamp::now(),
            start_offset: live.origin.transcript_length(),
            running: true,
            command_started_at: None,
            git_use: GitUse::None,
            visits: Vec::new(),
        });
        let before = if prompt.is_some() { Before::Nothing } else { Before::Unannounced };
        self.begin_visit(&live.origin, turn, before)
    }

    pub(super) fn before_shell(&self, live: &mut LiveSession, command: &str) -> Result<()> {
        let stepped = match &mut live.turn {
            // Recording began in mid-turn.
            None => self.begin_turn(live, None, None),
            Some(turn) if turn.visit_to(self.repo().work_tree()).is_none() => {
                let guest = AtWork::new(self, &live.origin, turn, Presence::Present);
                self.begin_visit(&live.origin, turn, Before::Working(guest.into()))
            }
            Some(turn) => self.step_before_shell(&live.origin, turn, command),
        };
        // Another hook may have made the agent carry on after the end of its turn.
        if let Some(turn) = &mut live.turn {
            (turn.running, turn.command_started_at) = (true, Some(Timestamp::now()));
            let is_observed = self.settings().step_before_shell();
            let unobserved = if is_observed { GitUse::None } else { turn.git_use };
            turn.git_use = GitUse::of(command).max(unobserved);
        }
        stepped
    }

    fn step_before_shell(&self, origin: &Origin, turn: &mut Turn, command: &str) -> Result<()> {
        if !self.settings().step_before_shell() {
            return self.remember_secrets(&[]).map(drop);
        }
        let mut context = step_context(origin, Some(turn));
        context.command = Some(label(command, LABEL_LENGTH));
        let step =
            self.take_step(EphemeralRequest::WriteCheckpoint { kind: StepKind::Shell, context });
        let files = step.as_ref().map_or(Files::Skipped, |snapshot| Files::Seen(*snapshot));
        let mut seen = self.observe(files, Some(&origin.key))?;
        let visit = turn.visit_to_mut(self.repo().work_tree());
        let last = visit.and_then(|visit| visit.observed.replace((files, seen.mark)));
        // Among other turns, it matters when a command began.
        if last != Some((files, seen.mark)) || !seen.at_work.is_empty() {
            seen.at_work.push(AtWork::new(self, origin, turn, Presence::Present));
            Queue::of(self.state()).push_lightly(&Job::Observe(seen))?;
        }
        step.map(drop)
    }

    pub(super) fn end_task(&self, live: &mut LiveSession, agent_id: &str) -> Result<()> {
        let context = step_context(&live.origin, live.turn.as_ref());
        let request = EphemeralRequest::WriteTask {
            tool_use_id: None,
            agent_id: Some(agent_id.into()),
            context,
        };
        let step = self.take_step(request);
        // It has outlived its turn, whose end did not say so.
        let noted = match live.turn.as_mut().filter(|turn| !turn.running) {
            Some(turn) => self.note_end(&live.origin, turn, Presence::Present, None, &step),
            None => Ok(()),
        };
        step.and(noted)
    }

    pub(super) fn end_turn(
        &self,
        live: &mut LiveSession,
        continues: bool,
        reply: Option<&ReplyMark>,
    ) -> Result<()> {
        if live.origin.work_tree == self.repo().work_tree() {
            live.origin.branch.clone_from(&self.head().branch);
        }
        let mut context = step_context(&live.origin, live.turn.as_ref());
        context.continues = continues;
        let mut left = Ok(());
        if let Some(turn) = &mut live.turn {
            left = self.leave_work_trees(&live.origin, turn, Presence::Present, reply, &context);
            if turn.visit_to(self.repo().work_tree()).is_some() {
                return left;
            }
        }
        // There is no step here from before its work, but there can be one from after it.
        context.turn_id = None;
        let step =
            self.take_step(EphemeralRequest::WriteCheckpoint { kind: StepKind::Turn, context });
        let noted = match &mut live.turn {
            Some(turn) => self.note_end(&live.origin, turn, Presence::Present, reply, &step),
            None => self.note(&live.origin, &step, Before::Unannounced).map(drop),
        };
        step.and(noted).and(left)
    }

    /// Ends a turn that is still running although its end will never be announced.
    pub(super) fn close_silent_turn(
        &self,
        live: &mut LiveSession,
        presence: Presence,
    ) -> Result<()> {
        let Some(turn) = live.turn.as_mut().filter(|turn| turn.running) else { return Ok(()) };
        let context = step_context(&live.origin, Some(turn));
        self.leave_work_trees(&live.origin, turn, presence, None, &context)
    }

    /// Stops following a session that has not said that it is over. The caller holds the lock.
    pub(crate) fn end_session(&self, mut live: LiveSession) -> Result<()> {
        let closed = self.close_silent_turn(&mut live, Presence::Recorded);
        Queue::of(self.state()).push(&Job::Capture(Capture::new(live.moment())))?;
        live.remove(self.state()).and(closed)
    }

    fn begin_visit(&self, origin: &Origin, turn: &mut Turn, before: Before) -> Result<()> {
        let since = Timestamp::now();
        let context = step_context(origin, Some(turn));
        let step =
            self.take_step(EphemeralRequest::WriteCheckpoint { kind: StepKind::Prompt, context });
        let (work_tree, noted) = (self.repo().work_tree(), self.note(origin, &step, before));
        let visit = turn.visits.push_mut(Visit {
            work_tree: work_tree.to_owned(),
            baseline: step.as_ref().ok().copied(),
            since,
            observed: noted.as_ref().ok().copied(),
            rivals: Vec::new(),
        });
        for mut other in LiveSession::load_running(self.state())? {
            let running = other.turn.as_mut().filter(|_| other.origin.key != origin.key);
            if let Some(theirs) = running.and_then(|turn| turn.visit_to_mut(work_tree)) {
                theirs.meet(origin);
                visit.meet(&other.origin);
                other.save(self.state())?;
            }
        }
        step.and(noted).map(drop)
    }

    /// Takes the turn's last step in each work tree that it entered.
    fn leave_work_trees(
        &self,
        origin: &Origin,
        turn: &mut Turn,
        presence: Presence,
        reply: Option<&ReplyMark>,
        context: &StepContext,
    ) -> Result<()> {
        turn.running = false;
        let work_trees: Vec<_> = turn.visits.iter().map(|visit| visit.work_tree.clone()).collect();
        let mut result = Ok(());
        for work_tree in work_trees {
            let left = self.in_work_tree(&work_tree, |tree| {
                // Not knowing whose a change is must not cost the step.
                let bystanders = tree.bystanders(origin, turn, presence);
                let mut context = context.clone();
                context.bystanders = bystanders.as_ref().cloned().unwrap_or_default();
                let step = tree
                    .take_step(EphemeralRequest::WriteCheckpoint { kind: StepKind::Turn, context });
                let noted = tree.note_end(origin, turn, presence, reply, &step);
                step.and(noted).and(bystanders)
            });
            result = result.and(left.map(drop));
        }
        result
    }

    /// Queues an observation of this work tree at the end of a turn.
    fn note_end(
        &self,
        origin: &Origin,
        turn: &mut Turn,
        presence: Presence,
        reply: Option<&ReplyMark>,
        step: &Result<Snapshot>,
    ) -> Result<()> {
        let at_work = AtWork {
            is_busy: false,
            ends: true,
            awaited_reply: reply.cloned(),
            ..AtWork::new(self, origin, turn, presence)
        };
        if let (Some(visit), Ok(snapshot)) = (turn.visit_to_mut(self.repo().work_tree()), step) {
            (visit.baseline, visit.since) = (Some(*snapshot), Timestamp::now());
        }
        self.note(origin, step, Before::Working(at_work.into())).map(drop)
    }

    /// Queues an observation of a step at which a turn comes to this work tree or leaves it.
    fn note(
        &self,
        origin: &Origin,
        step: &Result<Snapshot>,
        before: Before,
    ) -> Result<(Files, u64)> {
        let mut seen = self.observe(Files::of_step(step), Some(&origin.key))?;
        match before {
            Before::Nothing => {}
            Before::Unannounced => seen.is_blind = true,
            Before::Working(at_work) => seen.at_work.push(*at_work),
        }
        let observed = (seen.files, seen.mark);
        Queue::of(self.state()).push(&Job::Observe(seen)).map(|()| observed)
    }
}

/// Cuts a text short, but never within a word: half a secret would no longer be recognised.
pub(crate) fn label(text: &str, length: usize) -> String {
    let text = text.trim();
    let Some((end, _)) = text.char_indices().nth(length) else { return text.to_owned() };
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
