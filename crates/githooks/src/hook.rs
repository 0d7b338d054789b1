use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A git hook that Backtrail can install.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "they are git's names")]
pub enum Hook {
    PrepareCommitMsg,
    CommitMsg,
    PostCommit,
    PostMerge,
    PostRewrite,
    PrePush,
}

impl Hook {
    /// Every hook that can be installed.
    pub const ALL: [Self; 6] = [
        Self::PrepareCommitMsg,
        Self::CommitMsg,
        Self::PostCommit,
        Self::PostMerge,
        Self::PostRewrite,
        Self::PrePush,
    ];

    /// The hooks that are installed unless others are asked for.
    pub const DEFAULT: [Self; 5] = [
        Self::PrepareCommitMsg,
        Self::CommitMsg,
        Self::PostCommit,
        Self::PostMerge,
        Self::PostRewrite,
    ];

    /// Git's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::PrepareCommitMsg => "prepare-commit-msg",
            Self::CommitMsg => "commit-msg",
            Self::PostCommit => "post-commit",
            Self::PostMerge => "post-merge",
            Self::PostRewrite => "post-rewrite",
            Self::PrePush => "pre-push",
        }
    }

    /// The hook that git knows by `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|hook| hook.name() == name)
    }

    pub(crate) fn reads_stdin(self) -> bool {
        matches!(self, Self::PostRewrite | Self::PrePush)
    }

    /// Whether git gives up when the hook fails.
    pub(crate) fn can_refuse(self) -> bool {
        matches!(self, Self::PrepareCommitMsg | Self::CommitMsg | Self::PrePush)
    }
}

impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
