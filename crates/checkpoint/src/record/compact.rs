use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::field::{is_blank, is_default, non_empty, or_default};
use super::{Document, Unknown};
use crate::Redacted;

/// One line of a slot's `transcript.jsonl`, an agent-neutral copy of the transcript.
///
/// Backtrail does not write that file, since no two checkpoints could share it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct CompactLine {
    /// 1.
    #[serde(rename = "v", deserialize_with = "or_default")]
    pub version: u32,
    /// The agent's slug, such as `claude-code`.
    #[serde(deserialize_with = "or_default")]
    pub agent: String,
    /// The program that wrote it.
    #[serde(deserialize_with = "or_default")]
    pub cli_version: String,
    /// `user` or `assistant`.
    #[serde(rename = "type", deserialize_with = "or_default")]
    pub role: String,
    /// When it was said, as the agent wrote that.
    #[serde(rename = "ts", skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<Value>,
    /// The message's id.
    #[serde(deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub id: Option<String>,
    /// The model that wrote it.
    #[serde(deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub model: Option<String>,
    /// Input that was not cached.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub input_tokens: u64,
    /// What the model wrote.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub output_tokens: u64,
    /// Input that was read from the cache.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub cache_read_tokens: u64,
    /// Input that was written to the cache.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub cache_write_tokens: u64,
    /// The part of that which is kept for five minutes.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub cache_write_5m_tokens: u64,
    /// The part of that which is kept for an hour.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub cache_write_1h_tokens: u64,
    /// Output that was spent on thinking.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub reasoning_tokens: u64,
    /// What was said.
    #[serde(deserialize_with = "or_default")]
    pub content: CompactContent,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Document for CompactLine {
    /// Renders it on one line, with a final newline.
    fn to_json(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec(self).expect("every key is a string");
        bytes.push(b'\n');
        bytes
    }
}

/// What a [`CompactLine`] says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(untagged)]
#[non_exhaustive]
pub enum CompactContent {
    /// Nothing.
    #[default]
    Empty,
    /// Plain text.
    Text(Redacted),
    /// Text, tool calls and images.
    Blocks(Vec<CompactBlock>),
}

/// A part of a message. An image's own keys are in `unknown`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct CompactBlock {
    /// `text`, `tool_use` or `image`. A user's text has none.
    #[serde(rename = "type", deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub kind: Option<String>,
    /// The id of a user's text or of a tool call.
    #[serde(deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub id: Option<String>,
    /// The text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<Redacted<String>>,
    /// The tool that was called.
    #[serde(deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub name: Option<String>,
    /// The tool's input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Redacted<Value>>,
    /// The tool's answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<CompactResult>,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// A tool's answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct CompactResult {
    /// What it printed.
    #[serde(deserialize_with = "or_default")]
    pub output: Redacted,
    /// `success` or `error`.
    #[serde(deserialize_with = "or_default")]
    pub status: String,
    /// The file that it read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<CompactFile>,
    /// How many matches a search had.
    #[serde(
        rename = "matchCount",
        deserialize_with = "or_default",
        skip_serializing_if = "is_default"
    )]
    pub match_count: u64,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// A file that a tool read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct CompactFile {
    /// Its path.
    #[serde(rename = "filePath", deserialize_with = "or_default")]
    pub path: Redacted,
    /// How many lines were read.
    #[serde(
        rename = "numLines",
        deserialize_with = "or_default",
        skip_serializing_if = "is_default"
    )]
    pub line_count: u64,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}
