//! The commits of a period, and who wrote their lines.
//!
//! One process lists them, and nothing is diffed or inferred: a commit counts by its own line
//! record, or else by the figures of the checkpoints that its message names.

use std::collections::{BTreeMap, HashMap};

use backtrail_checkpoint::CheckpointId;
use backtrail_checkpoint::record::LineAuthor;
use backtrail_search::Contribution;
use bstr::ByteSlice as _;
use jiff::Timestamp;

use super::{SessionName, Spent};
use crate::index::{Announced, BRANCHES, SLACK};
use crate::lines::{Records, Sum};
use crate::{Recorder, Result};

/// A commit of which something is on record.
pub(super) struct Counted {
    pub(super) time: Timestamp,
    pub(super) author: String,
    pub(super) sum: Sum,
}

struct Listed {
    time: Timestamp,
    author: String,
    /// Those in its trailers and in its record.
    checkpoints: Vec<CheckpointId>,
    /// What its record says, if it has one.
    recorded: Option<Sum>,
}

type Parts<'a> = HashMap<&'a str, Vec<&'a Contribution>>;

impl Recorder {
    /// Lists the commits in `HEAD`'s history that were made from `since` on and have a record.
    pub(super) fn counted_commits(
        &self,
        contributions: &[Contribution],
        since: Option<Timestamp>,
    ) -> Result<Vec<Counted>> {
        let (commits, mut parts) = (self.list(contributions, since, &[])?, by_id(contributions));
        // A checkpoint's figures count once, and not at all beside a line record that has them.
        for id in commits.iter().filter(|it| it.recorded.is_some()).flat_map(|it| &it.checkpoints) {
            parts.remove(id.as_str());
        }
        let count = |Listed { time, author, checkpoints, recorded }| {
            let sum = recorded.or_else(|| reported(&checkpoints, &mut parts))?;
            Some(Counted { time, author, sum })
        };
        Ok(commits.into_iter().filter_map(count).collect())
    }

    /// Gives each session the author of its first commit, on any branch, or else the user if their
    /// corpus has it.
    pub(super) fn authors_of_sessions(
        &self,
        spent: &Spent,
    ) -> Result<BTreeMap<SessionName, String>> {
        let (mut parts, mut authors) = (by_id(&spent.contributions), BTreeMap::new());
        for commit in self.list(&spent.contributions, None, &BRANCHES)? {
            let named = commit.checkpoints.iter().filter_map(|id| parts.remove(id.as_str()));
            for part in named.flatten() {
                let name = (part.agent.clone(), part.session_id.clone());
                authors.entry(name).or_insert_with(|| commit.author.clone());
            }
        }
        let signature = self.repo().git().args(["var", "GIT_AUTHOR_IDENT"]).run().ok();
        if let Some((user, _)) = signature.as_ref().and_then(|it| it.rsplit_once_str(" <")) {
            for session in spent.sessions.iter().filter(|session| session.is_in_corpus) {
                let name = (session.agent.clone(), session.id.clone());
                authors.entry(name).or_insert_with(|| user.to_str_lossy().into());
            }
        }
        Ok(authors)
    }

    /// Lists the commits of `HEAD` and of `revisions`, oldest first, but none from before the
    /// first thing was recorded.
    fn list(
        &self,
        contributions: &[Contribution],
        since: Option<Timestamp>,
        revisions: &[&str],
    ) -> Result<Vec<Listed>> {
        let (records, head) = (Records::of(self.state()), self.head().commit);
        let times = contributions.iter().map(|part| part.created_at.as_second());
        let first = times.chain(records.first_time()?).min();
        let Some(first) = first.filter(|_| head.is_some() || !revisions.is_empty()) else {
            return Ok(Vec::new());
        };
        let start =
            first.saturating_sub(SLACK.as_secs()).max(since.map_or(0, Timestamp::as_second)).max(0);
        let commits = self.announced_commits(Some(format!("--max-age={start}")), revisions)?;
        let sums =
            Sum::of_each(self.state(), &Vec::from_iter(commits.iter().map(|it| it.link.id)))?;
        let read = |(Announced { link, mut checkpoints }, recorded): (_, Option<Sum>)| {
            checkpoints.extend(recorded.iter().flat_map(|sum| &sum.checkpoints).cloned());
            Listed { time: link.time, author: link.author, checkpoints, recorded }
        };
        Ok(commits.into_iter().zip(sums).map(read).collect())
    }
}

/// Takes the figures that some checkpoints report out of `parts`, and adds them up.
fn reported(ids: &[CheckpointId], parts: &mut Parts) -> Option<Sum> {
    let mut sum = None;
    for parts in ids.iter().filter_map(|id| parts.remove(id.as_str())) {
        let Some(mut left) = parts.iter().filter_map(|part| Some(part.lines?.1)).max() else {
            continue;
        };
        let Sum { share, writers, .. } = sum.get_or_insert_default();
        for part in &parts {
            // Two of Entire's sessions may claim the same lines.
            let lines = part.lines.map_or(0, |(agent, _)| agent.min(left));
            writers.push((part.agent.clone(), part.session_id.clone(), lines));
            (share.agent, left) = (share.agent + lines, left - lines);
        }
        // Backtrail's figure for the rest includes the lines that are in doubt.
        let is_foreign = parts.iter().all(|part| part.is_foreign);
        share.add(if is_foreign { LineAuthor::Human } else { LineAuthor::Unknown }, left);
    }
    sum
}

fn by_id(contributions: &[Contribution]) -> Parts<'_> {
    let mut parts = Parts::new();
    for part in contributions {
        parts.entry(&part.checkpoint).or_default().push(part);
    }
    parts
}
