//! An index of the links that no trailer carries.
//!
//! Each is also in its checkpoint's `linked_commits`; this saves reading them all.

use std::collections::{BTreeMap, BTreeSet};

use backtrail_checkpoint::CheckpointId;
use backtrail_fs::{Document, save_document};
use backtrail_git::ObjectId;
use serde::{Deserialize, Serialize};

use crate::{Result, StateDir};

/// Only the worker stores this.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Untrailered {
    commits: BTreeMap<ObjectId, BTreeSet<CheckpointId>>,
}

impl Document for Untrailered {
    const FORMAT: u32 = 1;
}

impl Untrailered {
    pub(crate) fn load(state: &StateDir) -> Result<Self> {
        Ok(state.load(&state.commit_links())?.unwrap_or_default())
    }

    pub(crate) fn add(state: &StateDir, commit: ObjectId, checkpoint: &CheckpointId) -> Result<()> {
        let mut links = Self::load(state)?;
        links.commits.entry(commit).or_default().insert(checkpoint.clone());
        Ok(save_document(&state.commit_links(), &links)?)
    }

    pub(crate) fn of(&self, commit: ObjectId) -> impl Iterator<Item = &CheckpointId> {
        self.commits.get(&commit).into_iter().flatten()
    }
}
