//! The records of a transcript, with the fields that Backtrail reads.

use std::io::{self, Read};

use backtrail_transcript::recovery::parser;
use backtrail_transcript::{Findings, LineReader};
use serde::Deserialize;

use crate::field::{Field, Nested};
use crate::tally::Tokens;

/// The `model` of text that Claude Code writes in the model's name.
const SYNTHETIC: &str = "<synthetic>";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Record<'a> {
    #[serde(rename = "type")]
    pub kind: Field<'a>,
    pub subtype: Field<'a>,
    pub uuid: Field<'a>,
    pub parent_uuid: Field<'a>,
    pub timestamp: Field<'a>,
    pub session_id: Field<'a>,
    pub prompt_id: Field<'a>,
    pub git_branch: Field<'a>,
    pub message: Nested<'a, ApiMessage<'a>>,
    pub tool_use_result: Nested<'a, Outcome<'a>>,
    pub attachment: Nested<'a, Attachment<'a>>,
    pub origin: Nested<'a, Origin<'a>>,
    pub is_meta: Field<'a>,
    pub is_compact_summary: Field<'a>,
    pub is_api_error_message: Field<'a>,
    pub is_sidechain: Field<'a>,
    pub agent_id: Field<'a>,
    pub request_session_id: Field<'a>,
    pub forked_from: Field<'a>,
    pub tool_call_ended: Field<'a>,
    /// Of a `system` or `queue-operation` record.
    pub content: Field<'a>,
    pub operation: Field<'a>,
    pub custom_title: Field<'a>,
    pub ai_title: Field<'a>,
    pub summary: Field<'a>,
    pub leaf_uuid: Field<'a>,
    pub explicit: Field<'a>,
    pub logical_parent_uuid: Field<'a>,
    pub compact_metadata: Field<'a>,
    pub snip_metadata: Field<'a>,
    pub plan_content: Field<'a>,
    pub turn_position: Field<'a>,
    /// Of a `progress` record.
    pub data: Nested<'a, Progress<'a>>,
    #[serde(rename = "parentToolUseID")]
    pub parent_tool_use_id: Field<'a>,
    /// Of a placeholder.
    pub reason: Field<'a>,
    /// Of a journal's `usage` record.
    pub usage: Field<'a>,
    /// A journal's binding, which names the model as a response does.
    pub provider: Nested<'a, ApiMessage<'a>>,
}

/// A prompt, some tool results, or one block of a response.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct ApiMessage<'a> {
    pub id: Field<'a>,
    pub model: Field<'a>,
    pub stop_reason: Field<'a>,
    pub content: Content<'a>,
    pub usage: Nested<'a, ApiUsage<'a>>,
}

pub(super) type Content<'a> = Nested<'a, Block<'a>>;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Block<'a> {
    #[serde(rename = "type")]
    pub kind: Field<'a>,
    pub text: Field<'a>,
    pub thinking: Field<'a>,
    pub id: Field<'a>,
    pub name: Field<'a>,
    pub input: Field<'a>,
    pub tool_use_id: Field<'a>,
    pub content: Field<'a>,
    pub is_error: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct ApiUsage<'a> {
    input_tokens: Field<'a>,
    cache_creation_input_tokens: Field<'a>,
    cache_read_input_tokens: Field<'a>,
    output_tokens: Field<'a>,
    /// Backtrail's own names, which a journal may use.
    cache_creation_tokens: Field<'a>,
    cache_read_tokens: Field<'a>,
    cache_creation: Nested<'a, CacheCreation<'a>>,
    speed: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct CacheCreation<'a> {
    ephemeral_1h_input_tokens: Field<'a>,
}

/// The structured form of a tool's result.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Outcome<'a> {
    pub status: Field<'a>,
    pub agent_id: Field<'a>,
    pub agent_type: Field<'a>,
    pub persisted_output_path: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Attachment<'a> {
    #[serde(rename = "type")]
    pub kind: Field<'a>,
    pub prompt: Content<'a>,
    pub command_mode: Field<'a>,
    pub origin: Nested<'a, Origin<'a>>,
    pub is_meta: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Origin<'a> {
    pub kind: Field<'a>,
}

/// Older versions report each hook, and each record of a subagent, this way.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Progress<'a> {
    pub agent_id: Field<'a>,
    pub hook_name: Field<'a>,
    pub message: Nested<'a, SubagentRecord<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct SubagentRecord<'a> {
    pub message: Nested<'a, ApiMessage<'a>>,
}

impl<'a> Record<'a> {
    /// The message, if this is a record of the given type.
    pub(super) fn message_of(&self, kind: &str) -> Option<&ApiMessage<'a>> {
        self.message.get().filter(|_| self.kind.word() == kind)
    }

    /// The model that its response names, or else the one that its session is bound to.
    pub(super) fn model(&self) -> Option<&'a str> {
        [&self.message, &self.provider].into_iter().find_map(|it| it.get()?.model.id())
    }

    /// Whether it is a subagent's, from the versions that kept those in the main transcript.
    pub(super) fn is_inline_subagent(&self) -> bool {
        self.is_sidechain.is_true() && !self.agent_id.is_present()
    }

    /// Whether it shows that a fork copied it from another session.
    pub(super) fn is_inherited(&self) -> bool {
        let ids = self.request_session_id.id().zip(self.session_id.id());
        self.forked_from.is_present()
            || ids.is_some_and(|(made_in, stored_in)| made_in != stored_in)
    }
}

impl<'a> ApiMessage<'a> {
    pub(super) fn is_synthetic(&self) -> bool {
        self.model.word() == SYNTHETIC
    }

    pub(super) fn blocks(&self, kind: &str) -> impl Iterator<Item = &Block<'a>> {
        self.content.all().iter().filter(move |block| block.kind.word() == kind)
    }

    /// The tokens of the model call that made it, if one did.
    pub(super) fn tokens(&self) -> Option<Tokens> {
        let usage = self.usage.get().filter(|_| !self.is_synthetic())?;
        let fields = [
            usage.input_tokens.count(),
            usage.cache_creation_input_tokens.count().or(usage.cache_creation_tokens.count()),
            usage.cache_read_input_tokens.count().or(usage.cache_read_tokens.count()),
            usage.output_tokens.count(),
        ];
        Some(fields.map(Option::unwrap_or_default))
    }

    /// The tokens that were written to the cache for an hour.
    pub(super) fn hour_cache(&self) -> u64 {
        let count = || self.usage.get()?.cache_creation.get()?.ephemeral_1h_input_tokens.count();
        count().unwrap_or(0)
    }

    /// Whether it was made in fast mode, which has prices of its own.
    pub(super) fn is_fast(&self) -> bool {
        self.usage.get().is_some_and(|usage| usage.speed.word() == "fast")
    }
}

pub(super) trait Texts {
    /// The text of each block that has some, with a word in place of a picture or a document.
    fn texts(&self) -> Vec<String>;
}

impl Texts for Content<'_> {
    fn texts(&self) -> Vec<String> {
        if let Self::Text(text) = self {
            return vec![text.to_string()];
        }
        let text = |block: &Block| match block.kind.word() {
            "text" => block.text.text(),
            kind @ ("image" | "document") => Some(format!("[{kind}]")),
            "attachment" => Some(attachment_text(&block.name.text().unwrap_or_default())),
            _ => None,
        };
        self.all().iter().filter_map(text).collect()
    }
}

/// What stands for a journal's attachment with this display name.
pub(super) fn attachment_text(name: &str) -> String {
    format!("[attachment: {name}]")
}

/// The text of a field that holds a string or blocks.
pub(super) fn text_of(content: Field) -> String {
    content
        .text()
        .unwrap_or_else(|| content.parse::<Content>().unwrap_or_default().texts().join("\n"))
}

/// Hands over each record of a part, with its line's number.
pub(super) fn for_each(
    part: &mut dyn Read,
    first_line: u64,
    mut each: impl FnMut(&Record, u64) -> io::Result<()>,
) -> io::Result<Findings> {
    let (mut lines, mut parser) = (LineReader::starting_at(part, 0, first_line), parser());
    while let Some(line) = lines.next_line()? {
        for record in &parser.parse::<Record>(&line) {
            each(record, line.number)?;
        }
    }
    Ok(parser.into_findings())
}

pub(super) fn recognizes(mut start: &[u8]) -> bool {
    let mut recognized = false;
    let read = for_each(&mut start, 1, |record, _| {
        recognized |= match record.kind.word() {
            // Other agents use these types too, but not with Anthropic's message inside.
            "user" | "assistant" => {
                record.uuid.is_present()
                    && record.message.get().is_some_and(|m| !matches!(m.content, Nested::Absent))
            }
            "summary" | "last-prompt" => record.leaf_uuid.is_present(),
            "file-history-snapshot" | "queue-operation" => true,
            crate::placeholder::PLACEHOLDER => record.uuid.is_present(),
            _ => false,
        };
        Ok(())
    });
    read.is_ok() && recognized
}
