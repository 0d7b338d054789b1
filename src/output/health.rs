//! What `status`, `doctor` and `gc` print.

use std::borrow::Cow;

use backtrail_agents::{Scope, Weight};
use backtrail_fs::schema::Time;
use backtrail_recorder::{ActiveSession, AgentStatus, Problem, Recorder};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::error::CommandResult;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Status<'a> {
    pub(crate) enabled: bool,
    pub(crate) global: bool,
    pub(crate) scopes: Vec<Scope>,
    pub(crate) paused: bool,
    pub(crate) agents: Vec<Agent<'a>>,
    pub(crate) sessions: Vec<Session<'a>>,
    pub(crate) corpus: Option<Corpus>,
    pub(crate) sharing: Option<Sharing<'a>>,
    pub(crate) problems: &'a [Problem],
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Agent<'a> {
    agent: &'static str,
    installed: bool,
    needs: Vec<Need<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Need<'a> {
    message: &'a str,
    hint: &'a str,
}

impl<'a> Agent<'a> {
    /// One for each agent that can have hooks, whether it has any or not.
    pub(crate) fn all(statuses: &'a [AgentStatus]) -> Vec<Self> {
        let describe = |agent: &'static str| {
            let scopes = || statuses.iter().filter(|status| status.agent.name() == agent);
            let needs = scopes().flat_map(|status| &status.hooks.notes);
            let needs = needs.filter(|note| note.weight == Weight::Permission);
            Self {
                agent,
                installed: scopes().any(|status| status.hooks.is_working()),
                needs: needs.map(|note| Need { message: &note.message, hint: &note.fix }).collect(),
            }
        };
        backtrail_agents::installable().map(|agent| describe(agent.name())).collect()
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Session<'a> {
    session_id: &'a str,
    agent: &'a str,
    worktree: Cow<'a, str>,
    in_turn: bool,
    #[schemars(with = "Time")]
    updated_at: Timestamp,
}

impl<'a> Session<'a> {
    pub(crate) fn new(session: &'a ActiveSession) -> Self {
        Self {
            session_id: &session.key.session_id,
            agent: &session.key.agent,
            worktree: session.work_tree.to_string_lossy(),
            in_turn: session.in_turn,
            updated_at: session.seen_at,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Corpus {
    home: String,
    #[serde(rename = "override")]
    is_override: bool,
    key: String,
    lane: String,
    pulled_in: bool,
}

impl Corpus {
    pub(crate) fn of(recorder: &Recorder) -> CommandResult<Self> {
        let (home, lane) = (recorder.home()?, recorder.lane()?);
        Ok(Self {
            home: home.path().to_string_lossy().into(),
            is_override: home.is_override(),
            key: lane.key().to_string(),
            lane: lane.path().to_string_lossy().into(),
            pulled_in: lane.is_pulled_in(),
        })
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Sharing<'a> {
    remote: &'a str,
    url: String,
    transcripts: bool,
    due: usize,
    held: usize,
    busy: bool,
}

impl<'a> Sharing<'a> {
    pub(crate) fn new(sharing: &'a backtrail_recorder::Sharing) -> Self {
        Self {
            remote: sharing.destination.name(),
            url: sharing.destination.location(),
            transcripts: sharing.with_transcripts,
            due: sharing.due,
            held: sharing.held,
            busy: sharing.is_busy,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Doctor<'a> {
    pub(crate) problems: &'a [Problem],
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Gc {
    pub(crate) expired: usize,
    pub(crate) freed_bytes: u64,
    pub(crate) steps: Total,
    pub(crate) checkpoints: Total,
    pub(crate) sessions: Total,
}

/// How many things there are of one kind, and their size.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Total {
    pub(crate) count: usize,
    pub(crate) bytes: u64,
}
