use serde::{Deserialize, Serialize};

use super::Unknown;
use super::field::{is_default, or_default};
use crate::Redacted;

/// An account of a session, written by a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct Summary {
    /// What the user wanted.
    #[serde(deserialize_with = "or_default")]
    pub intent: Redacted,
    /// What came of it.
    #[serde(deserialize_with = "or_default")]
    pub outcome: Redacted,
    /// What is worth remembering.
    #[serde(deserialize_with = "or_default")]
    pub learnings: Learnings,
    /// What got in the way.
    #[serde(deserialize_with = "or_default")]
    pub friction: Vec<Redacted>,
    /// What is left to do.
    #[serde(deserialize_with = "or_default")]
    pub open_items: Vec<Redacted>,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// What a session found out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct Learnings {
    /// About the repository as a whole.
    #[serde(deserialize_with = "or_default")]
    pub repo: Vec<Redacted>,
    /// About particular code.
    #[serde(deserialize_with = "or_default")]
    pub code: Vec<CodeLearning>,
    /// About ways of working.
    #[serde(deserialize_with = "or_default")]
    pub workflow: Vec<Redacted>,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// A finding about one place in the code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct CodeLearning {
    /// The file, as the model named it.
    #[serde(deserialize_with = "or_default")]
    pub path: Redacted,
    /// The first line, or 0.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub line: u64,
    /// The last line, or 0.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub end_line: u64,
    /// What was found.
    #[serde(deserialize_with = "or_default")]
    pub finding: Redacted,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}
