//! What each line record adds up to.
//!
//! Reading thousands of records takes too long for a report, so their sums are kept in one file.
//! A sum is used only while its record's file is the very one that was added up.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt as _;

use backtrail_checkpoint::CheckpointId;
use backtrail_checkpoint::record::{LineAuthor, LineRecord};
use backtrail_fs::{Context as _, Document, cache_document, load_document};
use backtrail_git::ObjectId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Records, Share};
use crate::{Result, StateDir};

/// A file's inode, length and time.
type Stamp = (u64, u64, i64, i64);

/// Who wrote the lines that a commit added.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Sum {
    pub(crate) share: Share,
    /// An agent, a session, and how many of the lines that wrote.
    pub(crate) writers: Vec<(String, String, u64)>,
    pub(crate) checkpoints: Vec<CheckpointId>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Kept {
    commits: BTreeMap<ObjectId, (Stamp, Sum)>,
}

impl Document for Kept {
    const FORMAT: u32 = 1;
}

impl Sum {
    /// Gives the sum of each commit that has a record of its own.
    pub(crate) fn of_each(state: &StateDir, commits: &[ObjectId]) -> Result<Vec<Option<Self>>> {
        let (records, path) = (Records::of(state), state.line_sums());
        // It only saves time, so it is no fault if it cannot be read or written.
        let mut kept: Kept = load_document(&path).ok().flatten().unwrap_or_default();
        let (mut sums, mut has_changed) = (Vec::new(), false);
        for &commit in commits {
            let stamp = stamp_of(&records, commit)?;
            if stamp != kept.commits.get(&commit).map(|known| known.0) {
                match stamp.zip(records.take(commit)?) {
                    Some((stamp, it)) => kept.commits.insert(commit, (stamp, Self::of(&it.lines))),
                    None => kept.commits.remove(&commit),
                };
                has_changed = true;
            }
            sums.push(kept.commits.get(&commit).map(|known| known.1.clone()));
        }
        if has_changed {
            cache_document(&path, &kept).ok();
        }
        Ok(sums)
    }

    fn of(record: &LineRecord) -> Self {
        let mut writers = BTreeMap::<_, u64>::new();
        let runs = record.files.iter().flat_map(|file| &file.runs);
        for run in runs.filter(|run| run.author == LineAuthor::Agent) {
            if let Some(turn) = run.turn.and_then(|turn| record.turns.get(turn)) {
                let name = (&turn.agent, turn.session_id.without_date());
                *writers.entry(name).or_default() += run.hashes.len() as u64;
            }
        }
        let writers = writers.into_iter().map(|((agent, id), n)| (agent.clone(), id.into(), n));
        let checkpoints = record.checkpoints.clone();
        Self { share: Share::of(record), writers: writers.collect(), checkpoints }
    }
}

fn stamp_of(records: &Records, commit: ObjectId) -> Result<Option<Stamp>> {
    let path = records.path(commit);
    let file = match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        found => found.context("read", &path)?,
    };
    Ok(Some((file.ino(), file.len(), file.mtime(), file.mtime_nsec())))
}
