//! The ephemeral store, which holds steps.
//!
//! A step is a save point: a whole work tree and a position in a session.
//! Steps are local, unredacted and expire, so nothing here may be shared.

use std::fmt;

pub use bstr::BString;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A store of the steps of one work tree.
pub trait EphemeralStore {
    /// Why an operation failed.
    type Error: std::error::Error + Send + Sync + 'static;

    /// Reads the step with this full id, unless it is unknown or has expired.
    fn read(&self, id: &str) -> Result<Option<Step>, Self::Error>;

    /// Lists the steps, newest first.
    fn list(&self) -> Result<Vec<Step>, Self::Error>;

    /// Saves the work tree as it is now.
    ///
    /// A step marks a position even if no file changed. The exception is a
    /// [`StepKind::Shell`] step, which is then skipped and gives `None`, unless it
    /// follows the end of its own turn.
    fn write(&self, request: EphemeralRequest) -> Result<Option<Step>, Self::Error>;
}

/// A write to an [`EphemeralStore`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EphemeralRequest {
    /// Takes a step of any kind.
    WriteCheckpoint {
        /// The occasion.
        kind: StepKind,
        /// What the step belongs to.
        context: StepContext,
    },
    /// Takes a [`StepKind::Task`] step.
    WriteTask {
        /// The tool call that started the subagent, if the agent names it.
        tool_use_id: Option<String>,
        /// The subagent, if the agent names it.
        agent_id: Option<String>,
        /// What the step belongs to.
        context: StepContext,
    },
}

impl EphemeralRequest {
    /// The kind and the context of the step that this request asks for.
    pub fn into_parts(self) -> (StepKind, StepContext) {
        match self {
            Self::WriteCheckpoint { kind, context } => (kind, context),
            Self::WriteTask { tool_use_id, agent_id, context } => {
                (StepKind::Task, StepContext { tool_use_id, agent_id, ..context })
            }
        }
    }
}

/// The occasion on which a step was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum StepKind {
    /// Before a turn.
    Prompt,
    /// After a turn.
    Turn,
    /// Before a shell command.
    Shell,
    /// After a subagent.
    Task,
    /// At the user's request.
    Save,
    /// Before a rewind, an undo or a redo changed any file.
    Rewind,
}

impl fmt::Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Prompt => "prompt",
            Self::Turn => "turn",
            Self::Shell => "shell",
            Self::Task => "task",
            Self::Save => "save",
            Self::Rewind => "rewind",
        })
    }
}

/// The record of one step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Step {
    /// Its id, which never changes. It is empty until the step is stored.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// The occasion.
    pub kind: StepKind,
    /// When it was taken: always later than the step before, even if the clock went back.
    #[cfg_attr(feature = "schemars", schemars(with = "backtrail_fs::schema::Time"))]
    pub created_at: Timestamp,
    /// The commit that `HEAD` named, unless there was none yet.
    pub base: Option<String>,
    /// The branch, unless `HEAD` was detached.
    pub branch: Option<String>,
    /// Git's internal name for the work tree. The main one's is empty.
    pub work_tree: String,
    /// Whether time ran out before every file was saved.
    pub partial: bool,
    /// How many files changed since the work tree's previous step.
    pub files: u64,
    /// What it does not cover.
    pub skipped: SkippedCounts,
    /// What it belongs to.
    #[serde(flatten)]
    pub context: StepContext,
}

impl Step {
    /// Starts the record of a step in the main work tree.
    pub fn new(kind: StepKind, created_at: Timestamp) -> Self {
        Self {
            id: String::new(),
            kind,
            created_at,
            base: None,
            branch: None,
            work_tree: String::new(),
            partial: false,
            files: 0,
            skipped: SkippedCounts::default(),
            context: StepContext::default(),
        }
    }
}

/// What the taker of a step knows about it. Start from [`Default`] and set fields.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StepContext {
    /// The user's description of a saved step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The agent's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The agent's own id for the session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    /// An id that the steps of one turn share, unique within the session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<String>,
    /// The start of the turn's prompt, unredacted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// The shell command that was about to run, unredacted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The length of the session's transcript at that moment, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transcript_offset: Option<u64>,
    /// The tool call that the step belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
    /// The subagent that the step belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
    /// Paths that changed during the turn by another hand, such as another
    /// session's. Undoing the turn leaves them alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "byte_paths")]
    #[cfg_attr(feature = "schemars", schemars(with = "Vec<byte_paths::Path>"))]
    pub bystanders: Vec<BString>,
    /// On a [`StepKind::Turn`] step: whether subagents go on working in the background.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
}

impl StepContext {
    /// Clears what was said and which session said it. What undoing the turn needs stays.
    #[doc(hidden)]
    pub fn forget_session(&mut self) {
        let Self { message, turn_id, bystanders, continues, .. } = std::mem::take(self);
        *self = Self { message, turn_id, bystanders, continues, ..Self::default() };
    }
}

/// Leaves out the free text, which may hold secrets.
impl fmt::Debug for StepContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StepContext")
            .field("agent", &self.agent)
            .field("session_id", &self.session_id)
            .field("turn_id", &self.turn_id)
            .finish_non_exhaustive()
    }
}

/// How many paths a step does not cover, by reason. A whole folder counts once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct SkippedCounts {
    /// Ignored by git's rules.
    pub ignored: u64,
    /// Nested repositories and submodules.
    pub nested: u64,
    /// Left out of a sparse checkout.
    pub sparse: u64,
    /// Over the limit on one file's size.
    pub too_large: u64,
    /// Over the limits on the number or total size of untracked files.
    pub too_many: u64,
    /// Not readable.
    pub unreadable: u64,
    /// Sockets, pipes and devices.
    pub special: u64,
    /// Not reached before the deadline.
    pub unreached: u64,
}

/// Stores a path as a string, or as an array of bytes if it is not UTF-8.
mod byte_paths {
    use bstr::BString;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
    #[serde(untagged)]
    pub(super) enum Path {
        Text(String),
        Bytes(Vec<u8>),
    }

    pub(super) fn serialize<S: Serializer>(paths: &[BString], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(paths.iter().map(|path| {
            String::from_utf8(path.to_vec())
                .map_or_else(|error| Path::Bytes(error.into_bytes()), Path::Text)
        }))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Vec<BString>, D::Error> {
        let paths = Vec::deserialize(from)?.into_iter().map(|path| match path {
            Path::Text(text) => text.into(),
            Path::Bytes(bytes) => bytes.into(),
        });
        Ok(paths.collect())
    }
}
