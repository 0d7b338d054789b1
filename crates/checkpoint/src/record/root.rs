use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::field::{is_blank, is_default, non_empty, or_default};
use super::{Attribution, Document, RedactionCounts, Unknown};
use crate::{CheckpointId, Usage};

/// A checkpoint's `metadata.json`, which sums up its slots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[non_exhaustive]
pub struct RootRecord {
    /// The program that wrote the latest slot.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub cli_version: Option<String>,
    /// The checkpoint's name.
    pub checkpoint_id: CheckpointId,
    /// A label that a few writers added. It means nothing.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub checkpoint_version: Option<String>,
    /// `manual-commit`, or `auto-commit` in early data.
    #[serde(default, deserialize_with = "or_default")]
    pub strategy: String,
    /// The code branch, unless HEAD was detached.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub branch: Option<String>,
    /// For an import, a commit that places it in time. It is no link.
    #[serde(default, deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub commit_sha: Option<String>,
    /// The sum over the slots.
    #[serde(default, deserialize_with = "or_default")]
    pub checkpoints_count: u64,
    /// The sorted union over the slots.
    #[serde(default, deserialize_with = "or_default")]
    pub files_touched: Vec<String>,
    /// Where each slot's files are. In early data these can be wrong.
    #[serde(default, deserialize_with = "or_default")]
    pub sessions: Vec<SessionPaths>,
    /// The sum over the slots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_usage: Option<Usage>,
    /// The sum over the slots, if each one with a transcript has counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redaction: Option<RedactionCounts>,
    /// Commits that belong to the checkpoint without naming it in a trailer.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub linked_commits: Vec<LinkedCommit>,
    /// The share of all sessions together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub combined_attribution: Option<Attribution>,
    /// Whether a slot ever had the kind `agent_review`.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub has_review: bool,
    /// Whether a slot ever had the kind `agent_investigate`.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub has_investigation: bool,
    /// Whether a slot ever had the kind `imported`.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub imported: bool,
    /// For each session that the user has had forgotten, when its slot was or would be written.
    #[serde(
        rename = "backtrail_forgotten",
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "is_default"
    )]
    #[cfg_attr(feature = "schemars", schemars(with = "Vec<backtrail_fs::schema::Time>"))]
    pub forgotten: Vec<Timestamp>,
    /// 0 in a record that Backtrail did not write.
    #[serde(
        rename = "backtrail_format",
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "is_default"
    )]
    pub(crate) format: u32,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl RootRecord {
    /// The record of a checkpoint with no slots.
    pub fn new(checkpoint_id: CheckpointId) -> Self {
        Self {
            cli_version: None,
            checkpoint_id,
            checkpoint_version: None,
            strategy: String::new(),
            branch: None,
            commit_sha: None,
            checkpoints_count: 0,
            files_touched: Vec::new(),
            sessions: Vec::new(),
            token_usage: None,
            redaction: None,
            linked_commits: Vec::new(),
            combined_attribution: None,
            has_review: false,
            has_investigation: false,
            imported: false,
            forgotten: Vec::new(),
            format: super::FORMAT,
            unknown: Unknown::new(),
        }
    }
}

impl Document for RootRecord {}

/// The files of one slot, as paths from the top of the store with a leading slash.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct SessionPaths {
    /// The session record.
    #[serde(deserialize_with = "or_default")]
    pub metadata: String,
    /// The transcript's first chunk.
    #[serde(deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub transcript: Option<String>,
    /// The agent-neutral transcript.
    #[serde(deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub compact_transcript: Option<String>,
    /// The hash of the whole transcript.
    #[serde(deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub content_hash: Option<String>,
    /// The prompts. Empty if there are none.
    #[serde(deserialize_with = "or_default")]
    pub prompt: String,
    /// The list of images.
    #[serde(deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub assets_manifest: Option<String>,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// A link to a commit that counts like a trailer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct LinkedCommit {
    /// The commit's full id.
    #[serde(deserialize_with = "or_default")]
    pub sha: String,
    /// The repository that holds it, if that is another one.
    #[serde(deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub repo: Option<String>,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl LinkedCommit {
    /// Names a commit of this repository.
    pub fn new(sha: impl Into<String>) -> Self {
        Self { sha: sha.into(), ..Self::default() }
    }
}
