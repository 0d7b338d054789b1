//! Records who wrote a new commit's lines, and links it.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use backtrail_checkpoint::record::{LineRecord, LineTurn};
use backtrail_checkpoint::{CheckpointId, trailer};
use backtrail_git::{Cause, Commit, Kind, ObjectFormat, ObjectId};
use jiff::Timestamp;

use crate::ledger::{Observation, Tracer, Writer};
use crate::lines::{Blobs, Delta, Past, Records, Store, Trust, describe_lines};
use crate::link::{Figures, Reservation, Work};
use crate::queue::{Job, Publication, Slot, Ticket};
use crate::{Author, Recorder, Result};

/// A commit that was made in this clone.
pub(super) struct NewCommit {
    pub(super) id: ObjectId,
    pub(super) commit: Rc<Commit>,
    /// Where `HEAD` was before.
    pub(super) from: Option<ObjectId>,
    /// The commit that was made next, on top of it or in its place.
    pub(super) next: Option<ObjectId>,
    pub(super) cause: Cause,
    pub(super) reservation: Option<Reservation>,
}

impl Recorder {
    /// Stores a commit's record, and returns the jobs that will put it into checkpoints.
    pub(super) fn record_commit(
        &self,
        tracer: &mut Tracer,
        seen: &Observation,
        made: &NewCommit,
    ) -> Result<Vec<Job>> {
        let NewCommit { id, commit, .. } = made;
        if made.cause.is_replay() {
            return self.record_replay(&mut tracer.records, &mut tracer.blobs, made);
        }
        let changes = Delta::changes_in(&mut tracer.blobs, commit)?;
        let delta = Delta::of_commit(&mut tracer.blobs, commit)?;
        let base = tracer.blobs.tree_of(made.from)?;
        tracer.expect_merged(&commit.parents);
        let time = Timestamp::from_second(commit.time).unwrap_or(seen.at);
        let next = tracer.blobs.tree_of(made.next)?.unwrap_or(commit.tree);
        let sequel = tracer.blobs.changes(Some(commit.tree), Some(next), Store::Repo)?;
        let versions = tracer.trace_stored(&changes, base, time, &sequel)?;
        let mut work = Work::of(tracer, &delta, &versions)?;
        add_makers(&mut work, tracer, seen, made)?;
        let checkpoint =
            made.reservation.as_ref().map_or_else(|| derived_id(*id), |r| r.id.clone());

        let mut record = LineRecord::new(id.to_string(), commit.time);
        record.patch_id = delta.patch_id();
        let mut past = Past::of_commit(&tracer.records, *id, commit.time, &delta);
        let mut turns = HashMap::new();
        for file in &delta.files {
            let version = versions.get(&file.path).cloned().unwrap_or_default();
            let writers: Vec<_> = version.writers().take(file.new.lines.len()).collect();
            let lines = file.is_added().into_iter().zip(&writers);
            let open: Vec<_> =
                lines.map(|(is_added, by)| is_added && *by == Writer::Earlier).collect();
            past.look_first_in(version.sources.iter().cloned());
            let mut authors = past.authors_in(file, &open, Trust::Expected)?;
            for (author, writer) in authors.iter_mut().zip(writers) {
                match tracer.ledger.turn(writer) {
                    Some(key) if work.contributors.contains_key(&key.session) => {
                        if let Entry::Vacant(place) = turns.entry(writer) {
                            let mut turn = key.describe()?;
                            turn.checkpoint_id = Some(checkpoint.clone());
                            place.insert(Rc::<LineTurn>::new(turn));
                        }
                        *author = Author::Agent(turns[&writer].clone());
                    }
                    None if writer == Writer::Human => *author = Author::Human,
                    _ => {}
                }
            }
            describe_lines(&mut record, file, &authors);
        }
        let mut links = past.links(self, commit, &[])?;
        if let Some(amended) = made.from.filter(|_| made.cause == Cause::Amend) {
            links.extend(links_of(&tracer.records, &mut tracer.blobs, amended)?);
        }
        links.extend((!work.contributors.is_empty()).then(|| checkpoint.clone()));
        record.checkpoints.extend(links);
        tracer.records.save(*id, &record)?;

        let at = made.reservation.as_ref().map_or(seen.at, |reservation| reservation.at);
        let figures = Figures { record: &record, work: &work, ledger: tracer.ledger, at };
        let branch = made.reservation.as_ref().map_or(&seen.branch, |reserved| &reserved.branch);
        let slot = |contributor: &crate::link::Contributor| {
            Job::Checkpoint(Slot {
                checkpoint: checkpoint.clone(),
                contributor: contributor.clone(),
                branch: branch.clone(),
                attribution: figures.of_session(&contributor.session),
                at_prompts: figures.at_prompts(&contributor.session),
                at,
            })
        };
        let mut jobs: Vec<_> = work.contributors.values().map(slot).collect();
        if !record.checkpoints.is_empty() || !record.turns.is_empty() {
            let combined = (jobs.len() > 1).then(|| (checkpoint.clone(), figures.combined()));
            jobs.push(Job::Publish(Publication { combined, ..Publication::new(*id) }));
        }
        tracer.retire(&delta)?;
        Ok(jobs)
    }

    /// Stores the record of a commit that git made from others, if they have any.
    fn record_replay(
        &self,
        records: &mut Records,
        blobs: &mut Blobs,
        made: &NewCommit,
    ) -> Result<Vec<Job>> {
        let NewCommit { id, commit, .. } = made;
        let trust = if made.cause == Cause::Replay { Trust::Unrelated } else { Trust::Expected };
        let Some(record) = self.infer_record(records, blobs, *id, commit, trust)? else {
            return Ok(Vec::new());
        };
        let named = trailer::ids(&commit.message);
        // Anybody can work out the same from a trailer and the record of the original.
        let twins =
            Past::new(records, Some((*id, commit.time)), []).twins(record.patch_id.as_deref())?;
        let is_news = twins.is_empty() || record.checkpoints.iter().any(|id| !named.contains(id));
        records.save(*id, &record)?;
        let is_needed = !record.checkpoints.is_empty() || !record.turns.is_empty();
        let job = Job::Publish(Publication { is_news, ..Publication::new(*id) });
        Ok(Vec::from_iter(is_needed.then_some(job)))
    }

    /// Gives rewritten commits the links of those that they replace.
    ///
    /// This adds what their lines do not show, such as the link of a fixup that only deleted some.
    pub(super) fn carry_links(&self, ticket: &Ticket, pairs: &[[ObjectId; 2]]) -> Result<()> {
        let (mut records, mut blobs) = (Records::of(self.state()), Blobs::new(self));
        let mut changed = BTreeSet::new();
        for [old, new] in pairs {
            let Some(commit) = blobs.commit(*new)? else { continue };
            let had = links_of(&records, &mut blobs, *old)?;
            let lacking = &had - &links_of(&records, &mut blobs, *new)?;
            // A commit that became empty is said to be rewritten as the one before it.
            if lacking.is_empty() || !is_successor(&mut blobs, *old, &commit)? {
                continue;
            }
            let mut record = match records.get(*new)? {
                Some(record) => record.lines.clone(),
                None => {
                    let delta = Delta::of_commit(&mut blobs, &commit)?;
                    self.repeat_records(
                        &records,
                        &mut blobs,
                        *new,
                        &commit,
                        &delta,
                        Trust::Expected,
                    )?
                }
            };
            record.checkpoints =
                (&lacking | &record.checkpoints.into_iter().collect()).into_iter().collect();
            // The job comes first: if this one is done again, it finds nothing lacking.
            changed.insert(*new);
            let publish = |commit: &ObjectId| Job::Publish(Publication::new(*commit));
            ticket.follow_with(changed.iter().map(publish))?;
            records.save(*new, &record)?;
        }
        Ok(())
    }
}

/// Adds the sessions that git's hook found, or else the one that was running git.
fn add_makers(
    work: &mut Work,
    tracer: &Tracer,
    seen: &Observation,
    made: &NewCommit,
) -> Result<()> {
    if let Some(reservation) = &made.reservation {
        for reserved in &reservation.contributors {
            let contributor = work.add_session(&reserved.session);
            contributor.turns.extend(reserved.turns.iter().cloned());
            contributor.moment.clone_from(&reserved.moment);
        }
    } else if !seen.is_commit || made.id != seen.head.unwrap_or(made.id) {
        let words: &[_] = if made.cause == Cause::Merge { &["merge", "pull"] } else { &["commit"] };
        if let Some(maker) = tracer.runner_of_git(words)? {
            work.add(&maker.key());
        }
    }
    for turn in &seen.at_work {
        work.contributors.entry(turn.session().clone()).and_modify(|contributor| {
            contributor.moment.get_or_insert_with(|| turn.moment.clone());
        });
    }
    Ok(())
}

/// The checkpoints that a commit names, and those that name it.
fn links_of(records: &Records, blobs: &mut Blobs, id: ObjectId) -> Result<BTreeSet<CheckpointId>> {
    let named = blobs.commit(id)?.map(|commit| trailer::ids(&commit.message));
    let recorded = records.get(id)?.map(|record| record.lines.checkpoints.clone());
    Ok(named.into_iter().chain(recorded).flatten().collect())
}

/// Whether `new` is what became of `old`: the two change some file in common, or `old` none.
fn is_successor(blobs: &mut Blobs, old: ObjectId, new: &Commit) -> Result<bool> {
    let Some(old) = blobs.commit(old)? else { return Ok(false) };
    let (before, after) = (Delta::changes_in(blobs, &old)?, Delta::changes_in(blobs, new)?);
    let paths: BTreeSet<_> = after.iter().map(|change| &change.path).collect();
    Ok(before.is_empty() || before.iter().any(|change| paths.contains(&change.path)))
}

/// An id for the checkpoint of a commit that reserved none, the same however often it is asked for.
fn derived_id(commit: ObjectId) -> CheckpointId {
    let digest = ObjectFormat::Sha256.hash(Kind::Commit, commit.as_bytes());
    format!("{digest:.12}").parse().expect("twelve hex digits are an id")
}
