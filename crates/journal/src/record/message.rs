//! What each kind of message has of its own.

use backtrail_fs::random_uuid;
use serde::{Deserialize, Serialize};

use super::Given;
use crate::Attachment;

/// The `type` of a message. One of type `progress` is accepted, and never stored.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    User,
    Assistant,
    System,
    Attachment,
}

/// What every message begins with.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(crate) struct Head {
    #[serde(rename = "type")]
    kind: Kind,
    pub uuid: String,
}

impl Head {
    pub(crate) fn new(kind: Kind) -> Self {
        Self { kind, uuid: random_uuid() }
    }
}

/// A new message, before the writer places it.
#[derive(Serialize)]
pub(crate) struct Whole<'a, Body> {
    #[serde(flatten)]
    pub head: &'a Head,
    #[serde(flatten)]
    pub body: Body,
}

/// What the journal sets in a caller's message.
#[derive(Default, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) struct Marks<'a> {
    /// On a prompt, the turn that it begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_compact_summary: Option<bool>,
}

/// A prompt, or the result of a tool.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(untagged)]
pub(crate) enum User<'a> {
    Text {
        message: Said<&'a str>,
    },
    #[serde(rename_all = "camelCase")]
    Parts {
        message: Said<Vec<Block>>,
        #[cfg_attr(feature = "schemars", schemars(extend("const" = WITH_ATTACHMENTS)))]
        record_version: u64,
    },
    Result {
        message: Said<[Answer<'a>; 1]>,
        #[serde(rename = "sourceToolAssistantUUID")]
        caller: &'a str,
    },
}

/// The `recordVersion` of a user's message that may hold attachments.
pub(crate) const WITH_ATTACHMENTS: u64 = 2;

#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "role", rename_all = "lowercase")]
#[cfg_attr(feature = "schemars", schemars(inline))]
pub(crate) enum Said<Content> {
    User { content: Content },
}

#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "lowercase")]
pub(crate) enum Block {
    Text {
        text: String,
    },
    #[serde(untagged)]
    Attachment(Attachment),
}

#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Answer<'a> {
    ToolResult { tool_use_id: &'a str, is_error: bool, content: Given },
}

/// What a model said.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(crate) struct Assistant<'a> {
    pub message: Reply<'a>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "role", rename_all = "lowercase")]
pub(crate) enum Reply<'a> {
    Assistant {
        content: Given,
        #[serde(flatten)]
        response: Response<'a>,
    },
}

/// The API response that a reply is from.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(crate) struct Response<'a> {
    pub id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<&'a str>,
}

/// Something that the agent or the journal puts in the conversation.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "subtype", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub(crate) enum System<'a> {
    Snip {
        snip_metadata: Snip<'a>,
    },
    TurnDuration {
        message_count: usize,
    },
    CompactBoundary {
        compact_metadata: Compaction<'a>,
    },
    #[serde(untagged)]
    Text {
        subtype: &'a str,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) struct Snip<'a> {
    pub removed_uuids: Vec<&'a str>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) struct Compaction<'a> {
    /// The summary that is written with the boundary.
    pub summary_uuid: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preserved_segment: Option<Preserved<'a>>,
}

/// The stored chain of messages that follows a summary.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(crate) struct Preserved<'a> {
    #[serde(rename = "headUuid")]
    pub head: &'a str,
    #[serde(rename = "anchorUuid")]
    pub anchor: &'a str,
    #[serde(rename = "tailUuid")]
    pub tail: &'a str,
}
