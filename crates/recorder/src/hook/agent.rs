//! An agent's hooks: from its payload to the life of its session.

use std::io::Read;
use std::path::Path;

use backtrail_agents::{
    Agent, Event, EventKind, Export, HookCall, MAX_PAYLOAD, ONLY_FLAG, ReplyMark, Scope,
    StartSource, USER_HOOK_FLAG, clone_mark, is_built_in,
};
use backtrail_fs::Environment;
use backtrail_git::{Head, Repository};
use jiff::Timestamp;

use super::echo::is_echo;
use super::{Outcome, guarded, user};
use crate::ledger::Presence;
use crate::pause::Pauses;
use crate::queue::{Capture, Job, Queue};
use crate::session::{LiveSession, Origin};
use crate::summarize::is_summarizing;
use crate::{Error, Recorder, Result, SessionKey, StateDir, discover_if_any};

/// Handles the event that `agent` sends as `payload` to its hook.
///
/// The hook is `program`, running in `dir`, and `args` are those after the agent's name.
pub fn agent_hook(
    env: &Environment,
    dir: &Path,
    program: &Path,
    agent: &dyn Agent,
    args: &[&str],
    payload: impl Read,
) -> Outcome {
    let (mut scope, only, args) = match args {
        [USER_HOOK_FLAG, rest @ ..] => (Scope::User, None, rest),
        [ONLY_FLAG, mark, rest @ ..] => (Scope::Clone, Some(*mark), rest),
        rest => (Scope::Clone, None, rest),
    };
    // Hooks in the user's settings or in the agent's own code also run where nobody has asked for
    // them, and must not nag there.
    let is_asked_for = scope == Scope::Clone && only.is_none() && !is_built_in(agent);
    let mut bytes = Vec::new();
    let read = payload.take(MAX_PAYLOAD as u64 + 1).read_to_end(&mut bytes).map_err(Error::Payload);
    if is_summarizing(env) {
        return Outcome::default();
    }
    let call = HookCall { env, event: args.first().copied(), payload: &bytes };
    let event = match read.and_then(|_| Ok(agent.parse_hook(&call)?)) {
        Ok(None) => return Outcome::default(),
        Ok(Some(event)) => Ok(event),
        Err(error) => Err(error),
    };
    let greets = event.as_ref().is_ok_and(|event| {
        matches!(event.kind, EventKind::SessionStart { source } if source != StartSource::Compact)
    });
    let cwd = event.as_ref().ok().and_then(|event| event.cwd.as_deref());
    let project = agent.project_dir(env);
    let found = match locate(env, project.as_deref().or(cwd).unwrap_or(dir), cwd) {
        Ok(Some(found)) if only.is_none_or(|mark| mark == clone_mark(&found.0)) => found,
        Err(error) if is_asked_for || greets && only.is_none() => return Outcome::failed(&error),
        Ok(None) if is_asked_for => {
            let notes = vec!["Nothing is recorded, since this is not a git repository.".into()];
            return Outcome { notes, ..Outcome::default() };
        }
        Ok(_) | Err(_) => return Outcome::default(),
    };
    // Such an agent has one hook, whichever way recording was turned on.
    if is_built_in(agent) && !StateDir::of(&found.0).installation().exists() {
        scope = Scope::User;
    }
    let mut notes = Vec::new();
    let work = |recorder: &Recorder| {
        let event = event?;
        // An event that is recorded twice does less harm than one that is lost.
        if recorder.scopes().len() > 1 && is_echo(recorder.state(), scope, &bytes).unwrap_or(false)
        {
            return Ok(None);
        }
        let is_live =
            |other: &dyn Agent| recorder.is_live(&SessionKey::new(other, &event.session_id));
        let agent = agent.hand_on(&event, &is_live)?.unwrap_or(agent);
        let handled = recorder.handle(agent, &event, &bytes);
        // A turn can run hundreds of commands, and its start has said it all.
        if !matches!(event.kind, EventKind::BeforeShell { .. }) {
            notes = recorder.corpus_notes_quickly();
        }
        handled?;
        if greets {
            recorder.greeting(program, &event.session_id)
        } else {
            recorder.restore_agent_hooks(program)
        }
    };
    let outcome = match scope {
        Scope::Clone => guarded(found, agent.name(), work),
        Scope::User => user::guarded(found, agent, greets, work),
    };
    Outcome { notes, ..outcome }
}

/// Picks the work tree that an event concerns.
///
/// A session belongs to the clone in which it started. It is followed into that
/// clone's other work trees, but not into a submodule or another repository.
fn locate(
    env: &Environment,
    project: &Path,
    cwd: Option<&Path>,
) -> Result<Option<(Repository, Head)>> {
    let Some(home) = discover_if_any(env, project)? else { return Ok(None) };
    let Some(cwd) = cwd.filter(|cwd| *cwd != project) else { return Ok(Some(home)) };
    let here = discover_if_any(env, cwd)?;
    Ok(here.filter(|here| here.0.common_dir() == home.0.common_dir()).or(Some(home)))
}

impl Recorder {
    fn handle(&self, agent: &dyn Agent, event: &Event, payload: &[u8]) -> Result<()> {
        let _lock = self.lock_live_sessions()?;
        let key = SessionKey::new(agent, &event.session_id);
        let mut pauses = Pauses::load_for_hook(self.state());
        if pauses.is_paused() {
            return pauses.hear(self.state(), &key);
        }
        // A fork repeats its parent, which may have been running during a pause.
        let forked = matches!(event.kind, EventKind::SessionStart { source: StartSource::Fork });
        if forked && !pauses.intervals().is_empty() {
            pauses.hear(self.state(), &key)?;
        }

        let mut live = self.live_session(key, event)?;
        // A step notes the transcript's length, and must be taken even if this fails.
        let exported = match self.has_forgotten(&event.session_id) {
            true => Ok(()),
            false => agent.export(self.repo().env(), Export::Event(event, payload)),
        };
        let recorded = self.record(&mut live, &event.kind).and(exported.map_err(Error::from));
        match event.kind {
            EventKind::SessionEnd => live.remove(self.state()).and(recorded),
            _ => live.save(self.state()).and(recorded),
        }
    }

    /// Whether a session is known to be running.
    pub(crate) fn is_live(&self, key: &SessionKey) -> bool {
        LiveSession::load(self.state(), key).is_ok_and(|live| live.is_some())
    }

    fn live_session(&self, key: SessionKey, event: &Event) -> Result<LiveSession> {
        let known = LiveSession::load(self.state(), &key)?;
        let mut live = known.unwrap_or_else(|| LiveSession {
            origin: Origin::new(key, self.repo().work_tree()),
            turn: None,
            seen_at: Timestamp::now(),
        });
        live.seen_at = Timestamp::now();
        live.origin.transcript = event.transcript_path.clone().or(live.origin.transcript);
        live.origin.context_window_size =
            event.context_window_size.or(live.origin.context_window_size);
        Ok(live)
    }

    /// Takes the event's step and queues its jobs. A failure of one does not prevent the other.
    fn record(&self, live: &mut LiveSession, event: &EventKind) -> Result<()> {
        let queue = |capture| Queue::of(self.state()).push(&Job::Capture(capture));
        match event {
            EventKind::SessionStart { .. } => self.remember_secrets(&[]).map(drop),
            EventKind::Prompt { text, turn_id, injected } => {
                let mut closed = Ok(());
                if live.running_turn().is_some() {
                    closed = self.close_silent_turn(live, Presence::Recorded);
                    closed = queue(Capture::new(live.moment())).and(closed);
                }
                let prompt = if *injected { "(a background task reported back)" } else { text };
                self.begin_turn(live, turn_id.as_deref(), Some(prompt)).and(closed)
            }
            EventKind::BeforeShell { command } => self.before_shell(live, command),
            EventKind::TurnEnd { last_reply, subagents_running } => {
                let awaited_reply = last_reply.as_deref().and_then(ReplyMark::of);
                let stepped = self.end_turn(live, *subagents_running, awaited_reply.as_ref());
                let queued = queue(Capture { awaited_reply, ..Capture::new(live.moment()) });
                // Nothing will announce the end of what they do, so the turn ends once more, silently.
                // So it does if the worker has not been told of this end.
                let is_untold = queued.is_err() || matches!(stepped, Err(Error::Fs(_)));
                if let Some(turn) = &mut live.turn {
                    turn.running = *subagents_running || is_untold;
                }
                queued.and(stepped)
            }
            EventKind::TaskEnd { agent_id } => {
                let stepped = self.end_task(live, agent_id);
                queue(Capture::new(live.moment())).and(stepped)
            }
            EventKind::BeforeCompaction => {
                let staged = self.stage(&live.origin);
                queue(Capture::new(live.moment())).and(staged)
            }
            EventKind::SessionEnd => {
                let (closed, staged) =
                    (self.close_silent_turn(live, Presence::Exiting), self.stage(&live.origin));
                queue(Capture { session_over: true, ..Capture::new(live.moment()) })
                    .and(closed)
                    .and(staged)
            }
        }
    }

    /// Gets ready for a new session, and returns what its user should know.
    fn greeting(&self, program: &Path, session_id: &str) -> Result<Option<String>> {
        self.restore_git_hooks(program)?;
        if Pauses::load_for_hook(self.state()).is_paused() {
            return Ok(Some(
                "Recording is paused. Run `backtrail unpause` to record again.".into(),
            ));
        }
        let (mut problems, mut sentences) = (self.current_problems()?, self.take_news());
        if self.has_forgotten(session_id) {
            sentences.push("This session was forgotten, so what is said in it is not kept.".into());
        }
        let latest = problems.pop();
        // Unredacted bytes are named however many problems there are.
        let named = problems.extract_if(.., |problem| problem.code == "staging");
        sentences.extend(named.map(|problem| problem.message));
        sentences.extend(latest.map(|latest| {
            let others = match problems.len() {
                0 => String::new(),
                more => format!(" (and {more} more)"),
            };
            format!("{}{others} See `backtrail status`.", latest.message)
        }));
        Ok((!sentences.is_empty()).then(|| sentences.join(" ")))
    }
}
