use std::collections::BTreeSet;
use std::fmt;

use backtrail_transcript::{Findings, Usage};
use jiff::Timestamp;
use schemars::JsonSchema;

use crate::LastResponse;

/// What a checkpoint or a listing needs to know about a part of a transcript.
///
/// The tokens, prompts and calls that a fork inherited are left out: they are its parent's.
#[derive(Clone, Default, PartialEq)]
pub struct Digest {
    /// The user's prompts.
    pub prompts: Vec<Prompt>,
    /// How many prompts there are, even if the list is abridged.
    pub prompt_count: u64,
    /// Whether a tool is called before the first prompt, so that the part begins within a turn.
    pub starts_mid_turn: bool,
    /// The tokens used.
    ///
    /// `subagent_tokens` counts only replies that are copied into this transcript,
    /// as older agents do. If the session has subagent files too, count those instead.
    pub usage: Usage,
    /// What the next part's digest needs in order to count no response twice.
    pub last_response: Option<LastResponse>,
    /// The model of the last call.
    pub model: Option<String>,
    /// The input of the last call, cached or not, in tokens.
    pub context_tokens: Option<u64>,
    /// The time of the first record of the conversation.
    pub first_timestamp: Option<Timestamp>,
    /// The time of the last record of the conversation.
    pub last_timestamp: Option<Timestamp>,
    /// The id of the first record that has one.
    pub first_uuid: Option<String>,
    /// The id of the last record that has one.
    pub last_uuid: Option<String>,
    /// The session that the last record names.
    pub session_id: Option<String>,
    /// The session from which the last inherited record was copied.
    pub parent_session_id: Option<String>,
    /// The best title in this part.
    pub title: Option<Title>,
    /// The git branch that the last record names.
    pub git_branch: Option<String>,
    /// The skills that the user or the model invoked.
    pub skill_uses: Vec<SkillUse>,
    /// The subagents that were started, or whose results arrived.
    pub subagent_calls: Vec<SubagentCall>,
    /// The side files that tool results refer to, by [name](crate::SideFile::name).
    pub spilled_files: BTreeSet<String>,
    /// The paths that edit tools wrote, as the tools were given them. Failed edits are left out.
    pub written_paths: BTreeSet<String>,
    /// Whether texts or lists were cut short, which happens past about 8 MiB of either.
    pub abridged: bool,
    /// The damage in the part.
    pub findings: Findings,
}

/// One of the user's prompts.
#[derive(Clone, PartialEq, Eq)]
pub struct Prompt {
    /// What the user wrote.
    pub text: String,
    /// The number of its line.
    pub line: u64,
    /// When it was given.
    pub timestamp: Option<Timestamp>,
}

/// A session's title, on one line.
#[derive(Clone, PartialEq, Eq)]
pub struct Title {
    /// The title.
    pub text: String,
    /// Where it comes from.
    pub source: TitleSource,
}

impl Title {
    /// Whether this title from later in the session should replace an `earlier` one.
    pub fn replaces(&self, earlier: &Self) -> bool {
        self.source >= earlier.source && self.source != TitleSource::FirstPrompt
    }
}

/// Where a title comes from, worst first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum TitleSource {
    /// It is the start of the first prompt.
    FirstPrompt,
    /// A model made it.
    Generated,
    /// The user chose it.
    Custom,
}

/// One invocation of a skill.
#[derive(Clone, PartialEq, Eq)]
pub struct SkillUse {
    /// The skill's name, without a slash.
    pub name: String,
    /// The model's call. The user's slash command has none.
    pub tool_use_id: Option<String>,
    /// The id of the record.
    pub uuid: Option<String>,
    /// The agent's id for the turn, as in [`EventKind::Prompt`](crate::EventKind::Prompt).
    pub turn_id: Option<String>,
    /// The number of the record's line.
    pub line: u64,
    /// When it was invoked.
    pub timestamp: Option<Timestamp>,
}

/// One call that started a subagent.
#[derive(Clone, Default, PartialEq)]
pub struct SubagentCall {
    /// The call's id. It is safe as a file name.
    pub tool_use_id: String,
    /// The subagent's id, which comes with the result. It is safe as a file name.
    pub agent_id: Option<String>,
    /// The kind of subagent.
    pub agent_type: Option<String>,
    /// The task, in a few words.
    pub description: Option<String>,
    /// When the call was made, unless that was before this part.
    pub started_at: Option<Timestamp>,
    /// When the subagent finished, if that was within this part.
    pub completed_at: Option<Timestamp>,
    /// The tokens of a subagent whose records are in this transcript.
    pub usage: Usage,
    /// The paths that such a subagent gave its edit tools.
    pub written_paths: BTreeSet<String>,
}

/// Implements `Debug` with only the named fields, since the others may hold secrets.
macro_rules! debug_without_text {
    ($($type:ident { $($field:ident),* })*) => {$(
        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($type))
                    $(.field(stringify!($field), &self.$field))*
                    .finish_non_exhaustive()
            }
        }
    )*};
}

debug_without_text! {
    Digest { prompt_count, usage, findings }
    Prompt { line, timestamp }
    Title { source }
    SkillUse { line, timestamp }
    SubagentCall { tool_use_id, agent_id, started_at, completed_at }
}
