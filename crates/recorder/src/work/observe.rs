//! Follows observations, and finds in each the commits that were made since the last.

use backtrail_git::{Cause, Head, Move, ObjectId, Repository};

use super::commit::NewCommit;
use crate::ledger::{Files, Ledger, Observation, Pace, Tracer};
use crate::lines::Store;
use crate::link::Reservation;
use crate::queue::{Job, Queue, Ticket};
use crate::recorder::find_work_tree;
use crate::{Recorder, Result};

/// Without a reflog, this many commits back are searched for reserved ids.
const MAX_UNLOGGED: usize = 64;

impl Recorder {
    /// Queues an observation of each work tree whose `HEAD` has moved unseen.
    pub(crate) fn notice_commits(&self) -> Result<()> {
        if self.paused_since()?.is_some() || !self.is_enabled() {
            return Ok(());
        }
        let (ledger, queue) = (Ledger::load(self.state())?, Queue::of(self.state()));
        for (repo, head) in self.unobserved(&ledger)? {
            queue.push(&Job::Observe(Self::new(repo, head)?.observe_from_command()?.0))?;
        }
        Ok(())
    }

    pub(super) fn has_observed_all(&self, ledger: &Ledger) -> Result<bool> {
        Ok(self.unobserved(ledger)?.is_empty())
    }

    /// Lists the work trees whose `HEAD` has moved since their last observation.
    fn unobserved(&self, ledger: &Ledger) -> Result<Vec<(Repository, Head)>> {
        let mut moved = Vec::new();
        for work_tree in self.repo().work_trees()? {
            let found = find_work_tree(self.repo().env(), &work_tree)?;
            let is_ours =
                |(repo, _): &(Repository, _)| repo.common_dir() == self.repo().common_dir();
            let Some((repo, head)) = found.filter(is_ours) else { continue };
            let (tree, mark) =
                (ledger.trees.get(&*repo.work_tree_name().to_string_lossy()), repo.moves_mark()?);
            if tree.is_none_or(|tree| tree.mark != mark || mark == 0 && tree.head != head.commit) {
                moved.push((repo, head));
            }
        }
        Ok(moved)
    }

    pub(super) fn follow_observation(&self, ticket: &Ticket, seen: &Observation) -> Result<()> {
        let followed = self.in_work_tree(&seen.work_tree, |tree| tree.follow(ticket, seen, true));
        let result =
            followed.and_then(|done| done.map_or_else(|| self.follow(ticket, seen, false), Ok));
        if result.as_ref().is_err_and(crate::Error::is_missing_object) {
            // The job will be dropped, and the next must not take its changes for its own.
            let mut ledger = Ledger::load(self.state())?;
            ledger.trees.entry(seen.name.clone()).and_modify(|tree| tree.is_blind = true);
            ledger.save(self.state())?;
        }
        result
    }

    /// `is_here` says whether this is the observed work tree, which may be gone.
    fn follow(&self, ticket: &Ticket, seen: &Observation, is_here: bool) -> Result<()> {
        let mut ledger = Ledger::load(self.state())?;
        if ledger.has_followed(seen) {
            return Ok(());
        }
        let has_moved =
            ledger.trees.get(&seen.name).is_none_or(|t| (t.mark, t.head) != (seen.mark, seen.head));
        let log = if is_here && has_moved { self.repo().moves()? } else { Vec::new() };
        self.copy_records()?;
        let mut tracer = Tracer::begin(self, &mut ledger, seen, Pace::Thorough);
        let mut moves = tracer.new_moves(seen, &log);
        if moves.is_empty() && tracer.last_head() != seen.head {
            moves = unlogged_moves(&mut tracer, seen)?;
        }

        let mut waiting =
            if moves.is_empty() { Vec::new() } else { Reservation::all(self.state(), seen)? };
        let (mut jobs, mut used) = (Vec::new(), Vec::new());
        // What was committed while nothing was recorded is left alone.
        let follows_gap = tracer.follows_gap(seen);
        if follows_gap && waiting.is_empty() {
            moves.drain(..moves.len().saturating_sub(1));
        }
        for (position, entry) in moves.iter().enumerate() {
            let is_superseded =
                moves.get(position + 1).is_some_and(|next| next.cause == Cause::Fold);
            tracer.pass(entry.from);
            if let Some(mut made) = new_commit(&mut tracer, entry, &log, &mut waiting)?
                && (made.reservation.is_some() || !follows_gap)
                && !(is_superseded && made.cause.is_replay())
            {
                jobs.extend(self.record_commit(&mut tracer, seen, &made)?);
                used.extend(made.reservation.take());
            }
            tracer.pass(entry.to);
        }
        if tracer.last_head().is_none() || seen.files != Files::Skipped && log.is_empty() {
            tracer.pass(seen.head);
        }
        tracer.finish(seen)?;
        ticket.follow_with(jobs)?;
        ledger.save(self.state())?;
        used.iter().try_for_each(|reservation| reservation.remove(self.state()))
    }
}

/// Describes the commit that a move made, if it made one, and takes its reservation.
fn new_commit(
    tracer: &mut Tracer,
    entry: &Move,
    log: &[Move],
    waiting: &mut Vec<Reservation>,
) -> Result<Option<NewCommit>> {
    let is_possible = entry.cause != Cause::Other || waiting.iter().any(|r| r.follows(entry.from));
    let Some(id) = entry.to.filter(|_| is_possible) else { return Ok(None) };
    let Some(commit) = tracer.blobs.commit(id)? else { return Ok(None) };
    let named = |one: &Reservation| one.is_named_in(&commit);
    let mut found = waiting.iter().position(|one| one.follows(entry.from) && named(one));
    if found.is_none() && entry.cause != Cause::Other && !entry.cause.is_replay() {
        let base = tracer.blobs.tree_of(entry.from)?;
        let changes = tracer.blobs.changes(base, Some(commit.tree), Store::Repo)?;
        let is_staged = |one: &Reservation| one.follows(entry.from) && one.has_staged(&changes);
        // The message of a commit that failed may have been used for a later one.
        found = waiting.iter().position(is_staged).or_else(|| waiting.iter().position(named));
    }
    let reservation = found.map(|position| waiting.remove(position));
    let cause = match (entry.cause, &reservation) {
        (Cause::Other, None) => return Ok(None),
        (cause, Some(_)) if cause == Cause::Other || cause.is_replay() => Cause::Commit,
        (cause, _) => cause,
    };
    let later = &log[log.partition_point(|other| other.marks[0] < entry.marks[1])..];
    let mut later = later.iter().take_while(|other| other.from == entry.to);
    let next = later.find(|other| matches!(other.cause, Cause::Commit | Cause::Amend));
    let next = next.and_then(|other| other.to);
    Ok(Some(NewCommit { id, commit, from: entry.from, next, cause, reservation }))
}

/// Makes up the moves that led to `HEAD`, where no reflog has them.
fn unlogged_moves(tracer: &mut Tracer, seen: &Observation) -> Result<Vec<Move>> {
    let mut moves = Vec::new();
    let mut next: Option<ObjectId> = seen.head;
    while let Some(id) = next.filter(|_| next != tracer.last_head() && moves.len() < MAX_UNLOGGED) {
        next = tracer.blobs.commit(id)?.and_then(|commit| commit.parents.first().copied());
        let cause = if seen.is_commit && moves.is_empty() { Cause::Commit } else { Cause::Other };
        moves.push(Move { from: next, to: Some(id), cause, marks: [seen.mark; 2] });
    }
    if next != tracer.last_head() {
        // It went somewhere else, or the last commit was amended.
        moves.truncate(1);
        moves.iter_mut().for_each(|last| last.from = tracer.last_head().or(last.from));
    }
    moves.reverse();
    moves.iter().for_each(|entry| tracer.foresee(entry));
    Ok(moves)
}
