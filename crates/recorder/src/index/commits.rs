//! From checkpoints to the commits that carry them now.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use backtrail_checkpoint::{CheckpointId, trailer};
use backtrail_git::ObjectId;
use backtrail_search::Turn;
use bstr::ByteSlice as _;
use jiff::{SignedDuration, Timestamp};

use crate::lines::Records;
use crate::{Recorder, Result};

/// A teammate's clock may be wrong by so much.
pub(crate) const SLACK: SignedDuration = SignedDuration::from_hours(48);
/// Every branch that holds code, as `git rev-list` takes them.
pub(crate) const BRANCHES: [&str; 4] =
    ["--exclude=entire/*", "--branches", "--exclude=*/entire/*", "--remotes"];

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

/// A commit, and the checkpoints that its message names.
pub(crate) struct Announced {
    pub(crate) link: CommitLink,
    pub(crate) checkpoints: Vec<CheckpointId>,
}

impl Recorder {
    /// Finds the commits of the checkpoints that some turns led to.
    pub fn commits_of_turns<'a>(
        &self,
        turns: impl Iterator<Item = &'a Turn> + Clone,
    ) -> Result<BTreeMap<CheckpointId, Vec<CommitLink>>> {
        let linked = turns.filter(|turn| !turn.checkpoints.is_empty());
        let since = linked.clone().map(|turn| turn.timestamp).min().flatten();
        self.commits_of(linked.flat_map(|turn| &turn.checkpoints), since)
    }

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
        for Announced { link, checkpoints } in self.announced_commits(limit, &BRANCHES)? {
            let mut linked = BTreeSet::from_iter(checkpoints);
            linked.extend(recorded.remove(&link.id).unwrap_or_default());
            for checkpoint in linked.into_iter().filter(|one| wanted.contains(one)) {
                found.entry(checkpoint).or_default().push(link.clone());
            }
        }
        Ok(found)
    }

    /// Lists the commits of `HEAD` and of `revisions`, oldest first. `limit` is a flag of git's.
    pub(crate) fn announced_commits(
        &self,
        limit: Option<String>,
        revisions: &[&str],
    ) -> Result<Vec<Announced>> {
        let listing = (self.repo().git())
            .args(["rev-list", "--no-commit-header", "--format=%H%x00%ct%x00%an%x00%B%x00"])
            .args(["--encoding=UTF-8", "--reverse"])
            .args(limit)
            .args(revisions)
            .args(self.head().commit.map(|head| head.to_string()))
            .arg("--")
            .run()?;
        let read = |[id, time, author, message]: &[&[u8]; 4]| {
            let second = time.to_str_lossy().parse().unwrap_or(0);
            let link = CommitLink {
                id: ObjectId::from_hex(id.trim_ascii())?,
                subject: message.lines().next().unwrap_or_default().to_str_lossy().into(),
                author: author.to_str_lossy().into(),
                time: Timestamp::from_second(second).unwrap_or_default(),
            };
            Ok(Announced { link, checkpoints: trailer::ids(message) })
        };
        let fields: Vec<_> = listing.split_str("\0").collect();
        fields.as_chunks().0.iter().map(read).collect()
    }
}
