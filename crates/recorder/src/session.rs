//! What the hooks know about the sessions that are running.

use std::fmt;
use std::path::{Path, PathBuf};

use backtrail_agents::Agent;
use backtrail_fs::schema::Time;
use backtrail_fs::{
    Document, load_document, remove_document, remove_file, remove_leftovers, save_document,
    write_cache,
};
use backtrail_steps::Snapshot;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::git_use::GitUse;
use crate::ledger::Files;
use crate::state::{documents_in, set_aside_as};
use crate::{Error, Result, StateDir};

/// Names one conversation with one agent.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct SessionKey {
    /// The agent's name on the command line.
    pub agent: String,
    /// The agent's own id for the session.
    pub session_id: String,
}

impl SessionKey {
    pub(crate) fn new(agent: &dyn Agent, session_id: &str) -> Self {
        Self { agent: agent.name().to_owned(), session_id: session_id.to_owned() }
    }

    pub(crate) fn agent(&self) -> Result<&'static dyn Agent> {
        backtrail_agents::by_name(&self.agent)
            .ok_or_else(|| Error::UnknownAgent { name: self.agent.clone() })
    }
}

impl fmt::Display for SessionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} session {}", self.agent, self.session_id)
    }
}

/// All that a worker needs in order to find a session's files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Origin {
    pub(crate) key: SessionKey,
    pub(crate) transcript: Option<PathBuf>,
    /// The work tree in which its latest turn began.
    pub(crate) work_tree: PathBuf,
    /// The branch there when a turn last began or ended. By the worker's time it may be another.
    pub(crate) branch: Option<String>,
    pub(crate) context_window_size: Option<u64>,
}

impl Origin {
    /// Describes a session whose files are not known yet.
    pub(crate) fn new(key: SessionKey, work_tree: &Path) -> Self {
        let work_tree = work_tree.to_owned();
        Self { key, transcript: None, work_tree, branch: None, context_window_size: None }
    }

    /// The transcript's length now. One that is not written yet has none.
    pub(crate) fn transcript_length(&self) -> u64 {
        let metadata = self.transcript.as_ref().and_then(|path| path.metadata().ok());
        metadata.map_or(0, |metadata| metadata.len())
    }
}

/// One prompt and the work that it causes.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Turn {
    pub(crate) id: String,
    /// The start of the prompt, unredacted, unless recording began after it.
    pub(crate) prompt: Option<String>,
    #[schemars(with = "Time")]
    pub(crate) started_at: Timestamp,
    /// The transcript's length when the turn began.
    pub(crate) start_offset: u64,
    /// Whether the agent or one of its subagents may still be at work.
    pub(crate) running: bool,
    /// When its latest shell command was let go ahead.
    #[schemars(with = "Option<Time>")]
    pub(crate) command_started_at: Option<Timestamp>,
    /// What that command has git do.
    pub(crate) git_use: GitUse,
    /// The work trees that it has entered.
    pub(crate) visits: Vec<Visit>,
}

impl Turn {
    pub(crate) fn visit_to(&self, work_tree: &Path) -> Option<&Visit> {
        self.visits.iter().find(|visit| visit.work_tree == work_tree)
    }

    pub(crate) fn visit_to_mut(&mut self, work_tree: &Path) -> Option<&mut Visit> {
        self.visits.iter_mut().find(|visit| visit.work_tree == work_tree)
    }
}

/// A turn's presence in one work tree.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Visit {
    pub(crate) work_tree: PathBuf,
    /// The state after which changes may be the turn's. `None` if that step failed.
    pub(crate) baseline: Option<Snapshot>,
    /// When the baseline was taken.
    #[schemars(with = "Time")]
    pub(crate) since: Timestamp,
    /// The files and the reflog's mark at the turn's latest observation.
    pub(crate) observed: Option<(Files, u64)>,
    /// The other sessions that have had a turn here meanwhile.
    pub(crate) rivals: Vec<Rival>,
}

impl Visit {
    /// Notes that another session is at work here from now on.
    pub(crate) fn meet(&mut self, other: &Origin) {
        if !self.rivals.iter().any(|rival| rival.origin.key == other.key) {
            self.rivals.push(Rival { origin: other.clone(), offset: other.transcript_length() });
        }
    }
}

/// A session whose turn overlaps another's.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Rival {
    pub(crate) origin: Origin,
    /// Its transcript's length when the overlap began.
    pub(crate) offset: u64,
}

/// A session that has not ended. Only the holder of the `live` lock changes one.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct LiveSession {
    pub(crate) origin: Origin,
    /// Its latest turn.
    pub(crate) turn: Option<Turn>,
    #[schemars(with = "Time")]
    pub(crate) seen_at: Timestamp,
}

impl Document for LiveSession {
    const FORMAT: u32 = 1;
}

impl LiveSession {
    pub(crate) fn load(state: &StateDir, key: &SessionKey) -> Result<Option<Self>> {
        state.load(&state.live_session(key))
    }

    /// Reads them all. One that is damaged is left to its own session's next hook.
    pub(crate) fn load_all(state: &StateDir) -> Result<Vec<Self>> {
        let paths = documents_in(&state.live_sessions())?;
        Ok(paths.iter().filter_map(|path| load_document(path).ok()?).collect())
    }

    /// Reads those that are in a turn, at a cost that the others do not add to.
    pub(crate) fn load_running(state: &StateDir) -> Result<Vec<Self>> {
        let marks = documents_in(&state.running())?;
        let paths =
            marks.iter().filter_map(|mark| Some(state.live_sessions().join(mark.file_name()?)));
        let sessions = paths.filter_map(|path| load_document::<Self>(&path).ok()?);
        Ok(sessions.filter(|live| live.running_turn().is_some()).collect())
    }

    pub(crate) fn save(&self, state: &StateDir) -> Result<()> {
        let mark = self.mark(state);
        if self.running_turn().is_some() && !mark.exists() {
            write_cache(&mark, b"")?;
        }
        save_document(&state.live_session(&self.origin.key), self)?;
        if self.running_turn().is_none() {
            remove_file(&mark)?;
        }
        Ok(())
    }

    pub(crate) fn remove(&self, state: &StateDir) -> Result<()> {
        remove_document(&state.live_session(&self.origin.key))?;
        remove_file(&self.mark(state))?;
        Ok(())
    }

    /// Removes the only text that is kept of a session here. The caller holds the lock.
    pub(crate) fn forget_prompt(state: &StateDir, key: &SessionKey) -> Result<()> {
        if let Some(mut live) = Self::load(state, key)? {
            live.turn.iter_mut().for_each(|turn| turn.prompt = None);
            live.save(state)?;
        }
        remove_file(&set_aside_as(&state.live_session(key)))?;
        Ok(remove_leftovers(&state.live_sessions())?)
    }

    fn mark(&self, state: &StateDir) -> PathBuf {
        state.running().join(state.live_session(&self.origin.key).file_name().unwrap_or_default())
    }

    pub(crate) fn running_turn(&self) -> Option<&Turn> {
        self.turn.as_ref().filter(|turn| turn.running)
    }

    /// Notes where the session stands now.
    pub(crate) fn moment(&self) -> Moment {
        Moment::new(&self.origin, self.turn.as_ref())
    }
}

/// Where a session stood when a hook ran. The worker, which comes later, reads no further.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Moment {
    pub(crate) origin: Origin,
    /// The transcript's length.
    pub(crate) offset: u64,
    /// The latest turn.
    pub(crate) turn: Option<TurnMark>,
}

impl Moment {
    pub(crate) fn new(origin: &Origin, turn: Option<&Turn>) -> Self {
        let turn = turn.map(|turn| TurnMark {
            id: turn.id.clone(),
            start_offset: turn.start_offset,
            prompt_seen: turn.prompt.is_some(),
            running: turn.running,
        });
        Self { origin: origin.clone(), offset: origin.transcript_length(), turn }
    }
}

/// A turn, without its text.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct TurnMark {
    pub(crate) id: String,
    pub(crate) start_offset: u64,
    pub(crate) prompt_seen: bool,
    pub(crate) running: bool,
}
