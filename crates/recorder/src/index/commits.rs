//! From checkpoints to the commits that carry them now.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use backtrail_checkpoint::{CheckpointId, trailer};
use backtrail_git::ObjectId;
use bstr::ByteSlice as _;
use jiff::{SignedDuration, Timestamp};

use crate::lines::Records;
use crate::{Recorder, Result};

/// A teammate's clock may be wrong by so much.
const SLACK: SignedDuration = SignedDuration::from_hours(48);

/// Where that was not enough, so many of the latest commits are read whatever their dates.
const LATEST: usize = 3000;

/// A commit that is linked to a checkpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommitLink {
    /// Its id.
    pub id: ObjectId,
    /// The first line of its message.
    pub subject: String,
    /// Its author's name.
    pub author: String,
    /// When it was committed.
    pub time: Timestamp,
}

impl Recorder {
    /// Finds the commits of some checkpoints on any branch, oldest first.
    ///
    /// Little of the history before `since`, when the first of their turns began, is read.
    pub fn commits_of<'a>(
        &self,
        checkpoints: impl IntoIterator<Item = &'a CheckpointId>,
        since: Option<Timestamp>,
    ) -> Result<BTreeMap<CheckpointId, Vec<CommitLink>>> {
        let mut wanted = BTreeSet::from_iter(checkpoints);
        let Some(since) = since.and_then(|time| time.checked_sub(SLACK).ok()) else {
            return self.find_commits(&wanted, None);
        };
        let mut found =
            self.find_commits(&wanted, Some(format!("--max-age={}", since.as_second().max(0))))?;
        wanted.retain(|id| !found.contains_key(*id));
        found.extend(self.find_commits(&wanted, Some(format!("--max-count={LATEST}")))?);
        Ok(found)
    }

    fn find_commits(
        &self,
        wanted: &BTreeSet<&CheckpointId>,
        limit: Option<String>,
    ) -> Result<BTreeMap<CheckpointId, Vec<CommitLink>>> {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        if wanted.is_empty() {
            return Ok(found);
        }
        let (records, mut recorded) = (Records::of(self.state()), HashMap::<_, Vec<_>>::new());
        for id in wanted {
            for record in records.with(id.as_str())? {
                recorded.insert(record.commit, record.lines.checkpoints.clone());
            }
        }
        let listing = (self.repo().git())
            .args(["rev-list", "--no-commit-header", "--format=%H%x00%ct%x00%an%x00%B%x00"])
            .args(["--encoding=UTF-8", "--reverse"])
            .args(limit)
            .args(["--exclude=entire/*", "--branches", "--exclude=*/entire/*", "--remotes"])
            .args(self.head().commit.map(|head| head.to_string()))
            .arg("--")
            .run()?;
        let fields: Vec<_> = listing.split_str("\0").collect();
        for [id, time, author, message] in fields.as_chunks().0 {
            let id = ObjectId::from_hex(id.trim_ascii())?;
            let mut linked = BTreeSet::from_iter(trailer::ids(message));
            linked.extend(recorded.remove(&id).unwrap_or_default());
            for checkpoint in linked.into_iter().filter(|one| wanted.contains(one)) {
                let second = time.to_str_lossy().parse().unwrap_or(0);
                found.entry(checkpoint).or_default().push(CommitLink {
                    id,
                    subject: message.lines().next().unwrap_or_default().to_str_lossy().into(),
                    author: author.to_str_lossy().into(),
                    time: Timestamp::from_second(second).unwrap_or_default(),
                });
            }
        }
        Ok(found)
    }
}
