//! What a hook notes about a work tree, for the worker to make sense of.

use std::path::PathBuf;

use backtrail_agents::ReplyMark;
use backtrail_fs::schema::Time;
use backtrail_git::ObjectId;
use backtrail_steps::{Options, Snapshot};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TurnKey;
use crate::git_use::GitUse;
use crate::queue::{Job, Queue};
use crate::session::{LiveSession, Moment, Origin, Turn};
use crate::setup::all_agents;
use crate::{Recorder, Result, SessionKey};

/// Older stashes have been seen, or date from before recording.
const MAX_STASHES: usize = 8;

/// A work tree at one moment, with who has been at work since it was last observed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Observation {
    pub(crate) work_tree: PathBuf,
    /// Git's name for it.
    pub(crate) name: String,
    #[schemars(with = "Time")]
    pub(crate) at: Timestamp,
    pub(crate) head: Option<ObjectId>,
    pub(crate) branch: Option<String>,
    /// How far the reflog of `HEAD` reached.
    pub(crate) mark: u64,
    /// The commits that git was bringing in.
    pub(crate) incoming: Vec<ObjectId>,
    pub(crate) fetched: Option<ObjectId>,
    pub(crate) stashes: Vec<ObjectId>,
    pub(crate) files: Files,
    pub(crate) at_work: Vec<AtWork>,
    /// Whether somebody who is not among those may have changed files.
    pub(crate) is_blind: bool,
    /// Since when the agents' hooks have been running without a gap, if they are.
    #[schemars(with = "Option<Time>")]
    pub(crate) watched_since: Option<Timestamp>,
    /// When the work tree was made, unless it is the main one.
    #[schemars(with = "Option<Time>")]
    pub(crate) born_at: Option<Timestamp>,
    /// Whether git's hook says that `HEAD` has just been committed.
    pub(crate) is_commit: bool,
}

/// What was seen of the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Files {
    Seen(Snapshot),
    /// No turn began or ended, so they could wait.
    Skipped,
    /// The step failed.
    Missed,
}

impl Files {
    pub(crate) fn of_step<E>(step: &Result<Snapshot, E>) -> Self {
        step.as_ref().map_or(Self::Missed, |snapshot| Self::Seen(*snapshot))
    }
}

/// How it is known that an agent was at work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Presence {
    /// It is running this very hook.
    Present,
    /// It is running this very hook, but to say that it exits, perhaps long after its turn.
    Exiting,
    /// There is only its transcript to go by. It may have been interrupted or killed.
    Recorded,
}

/// A turn that had not been seen to end.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct AtWork {
    /// Its session. The turn in it counts as running.
    pub(crate) moment: Moment,
    #[schemars(with = "Time")]
    pub(crate) started_at: Timestamp,
    pub(crate) presence: Presence,
    /// Whether the work tree has been observed since the turn began or came to it.
    pub(crate) is_here: bool,
    /// When its latest shell command was let go ahead.
    #[schemars(with = "Option<Time>")]
    pub(crate) command_started_at: Option<Timestamp>,
    /// What that command has git do.
    pub(crate) git_use: GitUse,
    /// Whether its transcript may lag: it is about to run a command, or in one.
    pub(crate) is_busy: bool,
    /// Whether the observation marks its end.
    pub(crate) ends: bool,
    /// The reply that ended it, which may not be on disk yet.
    pub(crate) awaited_reply: Option<ReplyMark>,
}

impl AtWork {
    pub(crate) fn new(
        recorder: &Recorder,
        origin: &Origin,
        turn: &Turn,
        presence: Presence,
    ) -> Self {
        let mut moment = Moment::new(origin, Some(turn));
        moment.turn.iter_mut().for_each(|turn| turn.running = true);
        Self {
            moment,
            started_at: turn.started_at,
            presence,
            is_here: turn.visit_to(recorder.repo().work_tree()).is_some(),
            command_started_at: turn.command_started_at,
            git_use: turn.git_use,
            is_busy: presence == Presence::Present,
            ends: false,
            awaited_reply: None,
        }
    }

    pub(crate) fn session(&self) -> &SessionKey {
        &self.moment.origin.key
    }

    pub(crate) fn key(&self) -> TurnKey {
        let turn = self.moment.turn.as_ref().map(|turn| turn.id.clone());
        TurnKey { session: self.session().clone(), turn: turn.unwrap_or_default() }
    }
}

impl Recorder {
    /// Notes the work tree as it is now, with every running turn but `except`'s.
    pub(crate) fn observe(&self, files: Files, except: Option<&SessionKey>) -> Result<Observation> {
        let (repo, at) = (self.repo(), Timestamp::now());
        // A turn that ends meanwhile has queued an observation that reaches at least this far.
        let mark = repo.moves_mark()?;
        let mut at_work = Vec::new();
        for live in LiveSession::load_running(self.state())? {
            let turn = live.running_turn().filter(|_| Some(&live.origin.key) != except);
            at_work
                .extend(turn.map(|turn| AtWork::new(self, &live.origin, turn, Presence::Recorded)));
        }
        let mut stashes = repo.stashes()?;
        stashes.truncate(MAX_STASHES);
        Ok(Observation {
            work_tree: repo.work_tree().to_owned(),
            name: self.work_tree_name(),
            at,
            head: self.head().commit,
            branch: self.head().branch.clone(),
            mark,
            incoming: repo.incoming(),
            fetched: repo.fetched(),
            stashes,
            files,
            at_work,
            is_blind: false,
            watched_since: self.watched_since().unwrap_or_default(),
            born_at: repo.added_at().and_then(|time| time.try_into().ok()),
            is_commit: false,
        })
    }

    /// Queues an observation of the files that no hook is making. The caller holds the `live` lock.
    pub(crate) fn observe_files(&self, is_blind: bool) -> Result<()> {
        let files =
            Files::of_step(&self.steps().snapshot(Options::default()).map(|all| all.snapshot));
        Queue::of(self.state())
            .push(&Job::Observe(Observation { is_blind, ..self.observe(files, None)? }))
    }

    /// Notes the work tree from within a command, and finds the session that runs it, if one does.
    pub(crate) fn observe_from_command(&self) -> Result<(Observation, Option<LiveSession>)> {
        let mut observation = self.observe(Files::Skipped, None)?;
        let env = self.repo().env();
        let named: Vec<_> = all_agents()
            .filter_map(|agent| Some(SessionKey::new(agent, &agent.session_id(env)?)))
            .collect();
        // One agent may have started another, and a subagent may go by an id that no hook has told.
        let running = || observation.at_work.iter().map(|one| one.session());
        let only_one = |key: &SessionKey| {
            let mut its = running().filter(|session| session.agent == key.agent);
            let is_vague = key.agent().is_ok_and(|agent| agent.subagents_have_own_ids());
            its.next().filter(|_| is_vague && its.next().is_none())
        };
        let known = named.iter().find(|key| running().any(|session| session == *key));
        let key = known.or_else(|| named.iter().find_map(only_one));
        // The agents that call `hook generic` all name their session in one variable.
        let shares_id = |key: &&SessionKey| key.session_id == named[0].session_id;
        let idle = || named.iter().filter(shares_id).find(|key| self.is_live(key));
        let key = key.or_else(idle).or(named.first());
        let Some(key) = key.cloned() else { return Ok((observation, None)) };
        for runner in observation.at_work.iter_mut().filter(|one| *one.session() == key) {
            (runner.presence, runner.is_busy) = (Presence::Present, true);
        }
        let live = LiveSession::load(self.state(), &key)?;
        // It is an agent whose hooks do not reach us.
        observation.is_blind = live.is_none();
        Ok((observation, live))
    }
}
