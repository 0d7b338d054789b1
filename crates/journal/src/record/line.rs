//! The header, and what the writer adds to every message and note.

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::SessionId;
use crate::layout::FORMAT;
use crate::provider::Binding;

/// The first record of a file.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(crate) struct Header {
    #[serde(rename = "type")]
    kind: HeaderKind,
    #[cfg_attr(feature = "schemars", schemars(extend("const" = FORMAT)))]
    format: u32,
    timestamp: Time,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
enum HeaderKind {
    Journal,
}

impl Header {
    pub(crate) fn new(time: Timestamp) -> Self {
        Self { kind: HeaderKind::Journal, format: FORMAT, timestamp: Time(time) }
    }
}

/// A time in UTC, to the millisecond.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schemars", schemars(with = "backtrail_fs::schema::Time", inline))]
pub(crate) struct Time(pub Timestamp);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:.3}", self.0))
    }
}

/// Where and when a message is written.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) struct Position<'a> {
    parent_uuid: Option<&'a str>,
    /// For a boundary, the message that it follows.
    #[serde(skip_serializing_if = "Option::is_none")]
    logical_parent_uuid: Option<&'a str>,
    timestamp: Time,
    is_sidechain: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_id: Option<&'a str>,
}

impl<'a> Position<'a> {
    pub(crate) const KEYS: [&'static str; 5] =
        ["parentUuid", "logicalParentUuid", "timestamp", "isSidechain", "agentId"];

    pub(crate) fn new(
        (parent_uuid, logical_parent_uuid): (Option<&'a str>, Option<&'a str>),
        time: Timestamp,
        agent_id: Option<&'a str>,
    ) -> Self {
        let (timestamp, is_sidechain) = (Time(time), agent_id.is_some());
        Self { parent_uuid, logical_parent_uuid, timestamp, is_sidechain, agent_id }
    }
}

/// When a note is written, and in a sidechain by which agent.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) struct Dating<'a> {
    pub timestamp: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<&'a str>,
}

/// The keys of [`Owner`], [`Origin`] and [`Labels`], which replace those that a record arrives with.
pub(crate) const STAMP_KEYS: [&str; 8] =
    ["sessionId", "provider", "cwd", "entrypoint", "userType", "version", "gitBranch", "slug"];

/// The session that a record belongs to.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) struct Owner<'a> {
    pub session_id: &'a SessionId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<Binding>,
}

/// Where a message or a header was written, and by which program.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(crate) struct Origin<'a> {
    pub cwd: &'a str,
    pub entrypoint: &'a str,
}

/// What else the program says of itself there.
#[derive(Default, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) struct Labels<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git_branch: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_type: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slug: Option<&'a str>,
}
