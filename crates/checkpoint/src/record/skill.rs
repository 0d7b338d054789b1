use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Unknown;
use super::field::{is_blank, is_default, non_empty, or_default};
use crate::Redacted;

/// One invocation of a skill.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct SkillEvent {
    /// Tells it from the other events of the session.
    #[serde(deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub id: Option<String>,
    /// `prompt_invocation` or `tool_invocation`.
    #[serde(deserialize_with = "or_default")]
    pub event_type: String,
    /// What was invoked.
    #[serde(deserialize_with = "or_default")]
    pub skill: Skill,
    /// How that is known.
    #[serde(deserialize_with = "or_default")]
    pub source: SkillSource,
    /// The turn in which it happened.
    #[serde(deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub turn_id: Option<String>,
    /// When it happened.
    #[serde(deserialize_with = "non_empty", skip_serializing_if = "is_default")]
    #[cfg_attr(
        feature = "schemars",
        schemars(schema_with = "super::field::or_empty::<backtrail_fs::schema::Time>")
    )]
    pub timestamp: Option<Timestamp>,
    /// Where the transcript shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transcript_anchor: Option<TranscriptAnchor>,
    /// Details in the agent's own terms.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub native: BTreeMap<String, Redacted>,
    /// How a viewer may fold it away.
    #[serde(deserialize_with = "or_default")]
    pub collapse: SkillCollapse,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// A skill that an agent can invoke.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct Skill {
    /// Its name.
    #[serde(deserialize_with = "or_default")]
    pub name: Redacted,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// The evidence for a skill event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct SkillSource {
    /// The agent's slug, such as `claude-code`.
    #[serde(deserialize_with = "or_default")]
    pub agent: String,
    /// `skill_tool_use`, `prompt_slash_command` or `input_slash_command`.
    #[serde(deserialize_with = "or_default")]
    pub signal: String,
    /// `explicit`.
    #[serde(deserialize_with = "or_default")]
    pub confidence: String,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// A place in a transcript.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct TranscriptAnchor {
    /// What `start` and `end` count, such as `line`.
    #[serde(deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub unit: Option<String>,
    /// Where it starts.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub start: u64,
    /// Where it ends.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub end: u64,
    /// The ids of its records.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub entry_ids: Vec<String>,
    /// The id of its tool call.
    #[serde(deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub tool_use_id: Option<String>,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// How a viewer may fold a skill event away.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct SkillCollapse {
    /// `user_message` or `tool_pair`.
    #[serde(deserialize_with = "or_default")]
    pub target: String,
    /// What to show instead.
    #[serde(deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub label: Option<Redacted>,
    /// Whether it starts folded.
    #[serde(deserialize_with = "or_default")]
    pub default_collapsed: bool,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}
