use std::fmt;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The person.
    User,
    /// The model.
    Assistant,
    /// The agent's program, even where it presented the text to the model as the user's.
    System,
}

/// What a message is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MessageKind {
    /// What the user asked of the model. A slash command reads as `/name arguments`.
    Prompt,
    /// What the user asked of the agent's program, such as `/exit` or `!ls`.
    Command,
    /// One response of the model.
    Reply,
    /// What a [`Command`](Self::Command) printed.
    CommandOutput,
    /// Text that was added for the model, such as a reminder or a skill's instructions.
    Context,
    /// Word from a background task or another agent.
    Notification,
    /// The summary that stands in for all earlier messages from here on.
    Compaction,
    /// The mark that the user stopped the turn.
    Interruption,
    /// A failed model call.
    Error,
    /// A tool's result whose call is not among the messages read.
    StrayResult,
    /// The notice that part of the conversation was not recorded.
    Withheld,
}

impl MessageKind {
    /// Who such a message is from.
    pub fn role(self) -> Role {
        match self {
            Self::Prompt | Self::Command => Role::User,
            Self::Reply => Role::Assistant,
            _ => Role::System,
        }
    }
}

/// One message of a conversation, whichever agent held it.
///
/// It serializes as `{role, text, tool_calls, timestamp}`.
#[derive(Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Message {
    /// Who it is from.
    pub role: Role,
    /// What it is.
    #[serde(skip)]
    pub kind: MessageKind,
    /// Its text. A reply that only calls tools has none.
    pub text: String,
    /// The model's reasoning, where the transcript has it in the clear.
    #[serde(skip)]
    pub reasoning: String,
    /// The tools that it called, with their results.
    pub tool_calls: Vec<ToolCall>,
    /// When it began.
    #[cfg_attr(feature = "schemars", schemars(with = "Option<String>", extend("format" = "date-time")))]
    pub timestamp: Option<Timestamp>,
    /// The model that wrote it.
    #[serde(skip)]
    pub model: Option<String>,
    /// The number of the line on which it begins, from 1.
    #[serde(skip)]
    pub line: u64,
}

impl Message {
    /// Makes a message that has only text.
    pub fn new(kind: MessageKind, text: impl Into<String>, line: u64) -> Self {
        Self {
            role: kind.role(),
            kind,
            text: text.into(),
            reasoning: String::new(),
            tool_calls: Vec::new(),
            timestamp: None,
            model: None,
            line,
        }
    }

    /// Whether the user wrote this to the model.
    pub fn is_prompt(&self) -> bool {
        self.kind == MessageKind::Prompt
    }
}

/// Leaves out the text, which may hold secrets.
impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message")
            .field("kind", &self.kind)
            .field("line", &self.line)
            .field("tool_calls", &self.tool_calls)
            .finish_non_exhaustive()
    }
}

/// What a tool does, whatever its agent calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolKind {
    /// Runs a command.
    Shell,
    /// Writes or changes a file.
    Edit,
    /// Reads a file.
    Read,
    /// Looks for files, or for text in them.
    Search,
    /// Starts a subagent.
    Task,
    /// Anything else.
    Other,
}

/// One call of a tool, with its result.
#[derive(Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ToolCall {
    /// The agent's id for the call.
    pub id: String,
    /// The agent's name for the tool.
    pub name: String,
    /// What the tool does.
    pub kind: ToolKind,
    /// What the call is about, on one line, such as the command or the file's path.
    pub subject: String,
    /// The arguments.
    pub input: Value,
    /// The text of the result, unless none was recorded.
    pub result: Option<String>,
    /// Whether the result reports a failure or a refusal.
    pub is_error: bool,
    /// When the result came.
    #[serde(skip)]
    pub finished_at: Option<Timestamp>,
}

impl ToolCall {
    /// Makes a call that has no subject and no result yet.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        kind: ToolKind,
        input: Value,
    ) -> Self {
        let (id, name) = (id.into(), name.into());
        Self {
            id,
            name,
            kind,
            subject: String::new(),
            input,
            result: None,
            is_error: false,
            finished_at: None,
        }
    }
}

/// Leaves out the input and the result, which may hold secrets.
impl fmt::Debug for ToolCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolCall").field("kind", &self.kind).finish_non_exhaustive()
    }
}
