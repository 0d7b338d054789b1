use std::fmt;
use std::path::PathBuf;

use backtrail_fs::Environment;

/// The largest hook payload that is read, in bytes.
pub const MAX_PAYLOAD: usize = 64 << 20;

/// One run of an agent's hook.
#[derive(Clone, Copy)]
pub struct HookCall<'a> {
    /// The hook's environment.
    pub env: &'a Environment,
    /// The event's name, if the hook's command has it as an argument.
    pub event: Option<&'a str>,
    /// What came on standard input.
    pub payload: &'a [u8],
}

/// Leaves out the payload, which may hold secrets.
impl fmt::Debug for HookCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HookCall").field("event", &self.event).finish_non_exhaustive()
    }
}

/// What an agent's hook reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The agent's id for the session. It is safe as a file name.
    pub session_id: String,
    /// The session's transcript, as an absolute path. The file may not exist yet.
    pub transcript_path: Option<PathBuf>,
    /// The agent's working directory, as an absolute path. It follows the agent's `cd`.
    pub cwd: Option<PathBuf>,
    /// How many tokens the model can hold, which only some events say.
    pub context_window_size: Option<u64>,
    /// What happened.
    pub kind: EventKind,
}

/// What happened in a session.
#[derive(Clone, PartialEq, Eq)]
pub enum EventKind {
    /// The session began, or began again.
    SessionStart {
        /// Why.
        source: StartSource,
    },
    /// A turn is about to begin.
    Prompt {
        /// The prompt, unredacted.
        text: String,
        /// The agent's id for the turn. It is safe as a file name.
        turn_id: Option<String>,
        /// Whether the agent wrote it itself, to report on a background task.
        injected: bool,
    },
    /// A shell command is about to run.
    BeforeShell {
        /// The command, unredacted.
        command: String,
    },
    /// The turn ended, with a reply or with a failed model call.
    TurnEnd {
        /// The text of the last reply, or another word for the record that ends the turn, if that
        /// may not be in the transcript yet.
        last_reply: Option<String>,
        /// Whether subagents go on working in the background.
        subagents_running: bool,
    },
    /// A subagent finished.
    TaskEnd {
        /// The agent's id for the subagent. It is safe as a file name.
        agent_id: String,
    },
    /// The conversation is about to be compacted, which may rewrite the transcript.
    BeforeCompaction,
    /// The session ended.
    SessionEnd,
}

/// Shows the kind alone, since the fields may hold secrets.
impl fmt::Debug for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SessionStart { .. } => "SessionStart",
            Self::Prompt { .. } => "Prompt",
            Self::BeforeShell { .. } => "BeforeShell",
            Self::TurnEnd { .. } => "TurnEnd",
            Self::TaskEnd { .. } => "TaskEnd",
            Self::BeforeCompaction => "BeforeCompaction",
            Self::SessionEnd => "SessionEnd",
        })
    }
}

/// Why a session started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartSource {
    /// It is new.
    Startup,
    /// It was resumed.
    Resume,
    /// It is a copy of another session.
    Fork,
    /// The user cleared the session before it.
    Clear,
    /// It was compacted, perhaps in mid-turn.
    Compact,
    /// The agent gave no reason that is known here.
    Other,
}

/// Whether an id can name a file, a ref or an argument without meaning something else.
pub fn is_safe_id(id: &str) -> bool {
    (1..=128).contains(&id.len())
        && id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        && !id.contains("..")
}

/// The id in a variable, if it is safe.
pub(crate) fn id_in(env: &Environment, variable: &str) -> Option<String> {
    env.get(variable)?.to_str().filter(|id| is_safe_id(id)).map(str::to_owned)
}

/// The folder in a variable, if it is absolute.
pub(crate) fn folder_in(env: &Environment, variable: &str) -> Option<PathBuf> {
    env.get(variable).map(PathBuf::from).filter(|dir| dir.is_absolute())
}
