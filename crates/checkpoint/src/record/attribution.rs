use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Unknown;
use super::field::{is_default, or_default};

/// How the lines of a commit divide between agents and people.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct Attribution {
    /// When it was worked out.
    #[serde(deserialize_with = "or_default")]
    #[cfg_attr(feature = "schemars", schemars(with = "backtrail_fs::schema::Time"))]
    pub calculated_at: Timestamp,
    /// Lines that an agent added.
    #[serde(deserialize_with = "or_default")]
    pub agent_lines: u64,
    /// Lines that an agent removed. The first metric lacks it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_removed: Option<u64>,
    /// Lines that a person added.
    #[serde(deserialize_with = "or_default")]
    pub human_added: u64,
    /// Lines that a person changed.
    #[serde(deserialize_with = "or_default")]
    pub human_modified: u64,
    /// Lines that a person removed.
    #[serde(deserialize_with = "or_default")]
    pub human_removed: u64,
    /// Lines that the commit adds.
    #[serde(deserialize_with = "or_default")]
    pub total_committed: u64,
    /// Lines that the commit adds, changes or removes. The first metric lacks it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_lines_changed: Option<u64>,
    /// The agents' share, from 0 to 100.
    #[serde(deserialize_with = "or_default")]
    pub agent_percentage: f64,
    /// 2 if the share is of all changed lines, 0 if it is of the added ones.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub metric_version: u32,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// Line counts taken at one prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct PromptAttribution {
    /// The prompt's number. Up to 1, it covers edits from before the session.
    #[serde(deserialize_with = "or_default")]
    pub checkpoint_number: u64,
    /// Lines that the user added since the last step.
    #[serde(deserialize_with = "or_default")]
    pub user_lines_added: u64,
    /// Lines that the user removed since the last step.
    #[serde(deserialize_with = "or_default")]
    pub user_lines_removed: u64,
    /// Lines that the agent has added so far.
    #[serde(deserialize_with = "or_default")]
    pub agent_lines_added: u64,
    /// Lines that the agent has removed so far.
    #[serde(deserialize_with = "or_default")]
    pub agent_lines_removed: u64,
    /// `user_lines_added` by path.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub user_added_per_file: BTreeMap<String, u64>,
    /// `user_lines_removed` by path.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub user_removed_per_file: BTreeMap<String, u64>,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}
