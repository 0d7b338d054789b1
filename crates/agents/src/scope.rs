use std::path::Path;

use backtrail_fs::Environment;
use backtrail_git::Repository;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which of an agent's settings hold a set of hooks, and so which sessions run them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// A project's, for the sessions in one clone.
    Clone,
    /// The user's, for every session.
    User,
}

/// A [`Scope`], with what it takes to find its settings.
#[derive(Clone, Copy, Debug)]
pub enum Site<'a> {
    /// The clone of this work tree.
    Clone(&'a Repository),
    /// The user.
    User {
        /// Where the user's folders are.
        env: &'a Environment,
        /// The work tree in question, if any. It is never changed, but may overrule the user.
        work_tree: Option<&'a Path>,
    },
}

impl<'a> Site<'a> {
    /// Its scope.
    pub fn scope(self) -> Scope {
        match self {
            Self::Clone(_) => Scope::Clone,
            Self::User { .. } => Scope::User,
        }
    }

    /// The user's environment.
    pub fn env(self) -> &'a Environment {
        match self {
            Self::Clone(repository) => repository.env(),
            Self::User { env, .. } => env,
        }
    }

    /// The work tree in question, if any.
    pub fn work_tree(self) -> Option<&'a Path> {
        match self {
            Self::Clone(repository) => Some(repository.work_tree()),
            Self::User { work_tree, .. } => work_tree,
        }
    }
}
