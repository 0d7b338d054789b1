//! Cuts messages into passages, within one of which all the words of a query must be.

use backtrail_transcript::{Message, MessageKind, ToolCall};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

/// Longer text is cut, at a line's end if there is one near.
const MAX_LENGTH: usize = 32 << 10;
/// The next passage repeats so much, so that no phrase or secret is only there in halves.
const OVERLAP: usize = 256;

/// Whose words a passage has. They rank in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// A prompt, or a command to the agent's program.
    User,
    /// A reply.
    Assistant,
    /// The model's reasoning.
    Reasoning,
    /// A tool's input and result, or anything of a subagent's.
    Tool,
    /// What the agent's program added, such as the summary of a compaction.
    System,
}

impl Role {
    /// Every one, best first.
    pub const ALL: [Self; 5] =
        [Self::User, Self::Assistant, Self::Reasoning, Self::Tool, Self::System];

    /// Its name on the command line and in JSON.
    pub fn name(self) -> &'static str {
        ["user", "assistant", "reasoning", "tool", "system"][self as usize]
    }

    /// Finds one by its name.
    pub fn by_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.name() == name)
    }

    /// The table with the words of its passages.
    pub(crate) fn table(self) -> String {
        format!("{}_words", self.name())
    }
}

/// Hands over the passages of a message.
pub(crate) fn of_message(message: &Message, each: &mut dyn FnMut(Role, &str)) {
    let role = match message.kind {
        MessageKind::Prompt | MessageKind::Command => Role::User,
        MessageKind::Reply => Role::Assistant,
        MessageKind::StrayResult | MessageKind::CommandOutput => Role::Tool,
        MessageKind::Withheld | MessageKind::Interruption => return,
        _ => Role::System,
    };
    cut(&message.text, &mut |text| each(role, text));
    cut(&message.reasoning, &mut |text| each(Role::Reasoning, text));
    for call in &message.tool_calls {
        cut(&text_of(call), &mut |text| each(Role::Tool, text));
    }
}

fn text_of(call: &ToolCall) -> String {
    let mut text = format!("{} ", call.name);
    add_strings(&call.input, &mut text);
    text + call.result.as_deref().unwrap_or_default()
}

/// Names are left out, since every call of a tool has the same.
fn add_strings(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => text.extend([string, "\n"]),
        Value::Array(items) => items.iter().for_each(|item| add_strings(item, text)),
        Value::Object(fields) => fields.values().for_each(|field| add_strings(field, text)),
        _ => {}
    }
}

/// Hands over a text in pieces, unless it is blank.
pub(crate) fn cut(text: &str, each: &mut dyn FnMut(&str)) {
    let mut rest = text.trim();
    while rest.len() > MAX_LENGTH {
        let end = break_before(rest, MAX_LENGTH);
        each(&rest[..end]);
        rest = &rest[break_before(rest, end - OVERLAP)..];
    }
    if !rest.is_empty() {
        each(rest);
    }
}

/// Finds a place to cut at or a little before `limit`.
fn break_before(text: &str, limit: usize) -> usize {
    let (start, end) = (text.floor_char_boundary(limit - 1024), text.floor_char_boundary(limit));
    let near = &text[start..end];
    near.rfind('\n').or_else(|| near.rfind(' ')).map_or(end, |at| start + at + 1)
}
