//! Which checkpoints may go to a destination, and have not gone yet.

use std::collections::BTreeSet;

use backtrail_checkpoint::{CheckpointId, trailer};
use backtrail_git::ObjectId;
use backtrail_store_git::Snapshot;

use super::Destination;
use super::memory::Memory;
use crate::lines::Records;
use crate::{Recorder, Result};

/// What the keys of both trailers end with.
const TRAILER_END: &str = "-Checkpoint:";

impl Recorder {
    /// The tips of the commits that count as pushed, as far as `destination` is concerned.
    ///
    /// A remote that holds the code gets the checkpoints of its own commits and no others, since
    /// those may be on a more private one. Any other destination gets those of every remote's.
    pub(super) fn pushed_tips(&self, destination: &Destination) -> Result<BTreeSet<ObjectId>> {
        if let Some(remote) = destination.remote() {
            let tips = self.tips_at(Some(remote))?;
            if remote == "origin" || self.repo().shares_history(&tips)? {
                return Ok(tips);
            }
        }
        self.tips_at(None)
    }

    /// The tips at one remote, or at any.
    pub(super) fn tips_at(&self, remote: Option<&str>) -> Result<BTreeSet<ObjectId>> {
        let prefix = format!("refs/remotes/{}", remote.unwrap_or_default());
        let mut refs = self.repo().refs(&[&prefix])?;
        refs.retain(|name, _| !name.ends_with("/entire/checkpoints/v1"));
        Ok(refs.into_values().chain(self.untracked_tips(remote)?).collect())
    }

    /// Lists the checkpoints of newly pushed commits, and the shared ones that have changed.
    pub(super) fn due_checkpoints(
        &self,
        memory: &Memory,
        tips: &BTreeSet<ObjectId>,
        store: &Snapshot,
    ) -> Result<BTreeSet<CheckpointId>> {
        let mut due = BTreeSet::new();
        if !tips.is_subset(&memory.tips) {
            let records = Records::of(self.state());
            for (commit, message) in self.repo().commits_between(&memory.tips, tips, TRAILER_END)? {
                due.extend(trailer::ids(message));
                due.extend(records.links(commit)?);
            }
        }
        due.retain(|id| !memory.shared.contains(id));
        due.extend(changed(memory, store)?);
        let stored = due.into_iter().map(|id| Ok(store.contains(&id)?.then_some(id)));
        stored.filter_map(Result::transpose).collect()
    }
}

/// Lists the checkpoints that are waiting, and the shared ones that have changed since.
pub(super) fn changed(memory: &Memory, store: &Snapshot) -> Result<BTreeSet<CheckpointId>> {
    let mut ids = store.changed_since(memory.version)?.map_or_else(|| store.find(""), Ok)?;
    ids.retain(|id| memory.shared.contains(id));
    Ok(ids.into_iter().chain(memory.waiting.iter().cloned()).collect())
}
