//! Sending checkpoints to a destination.

use std::collections::BTreeSet;

use backtrail_checkpoint::backend::ContentId;
use backtrail_checkpoint::{Checkpoint, CheckpointId, CopyCheckpoint, Outcome, Session};
use backtrail_git::{Attendance, Direction};
use backtrail_redact::Redacted;
use backtrail_store_git::Snapshot;

use super::destination::{Connection, View, Write, is_general};
use super::gate::Gate;
use super::memory::Memory;
use super::{Destination, Skipped};
use crate::entire::copy_for_entire;
use crate::purge::{Purge, Purged};
use crate::work::WORKER_PATIENCE;
use crate::{Error, Recorder, Result, Settings, newer};

type StoreResult<T> = backtrail_checkpoint::Result<T>;

/// More purges than this in the course of one push are somebody's mischief.
const MAX_ROUNDS: usize = 4;

/// How to push.
#[derive(Clone, Copy, Debug)]
pub struct PushOptions {
    /// Sends every checkpoint, pushed commit or not, and whoever it was fetched from.
    pub all: bool,
    /// Only says what would leave. It does not connect.
    pub dry_run: bool,
    /// Whether git may ask for a password.
    pub attendance: Attendance,
}

/// What a push did, or would do.
#[derive(Debug, Default)]
pub struct Pushed {
    /// The checkpoints that the destination lacked, or had an earlier version of.
    pub sent: Vec<Outgoing>,
    /// Those that could not be sent. They are tried again next time.
    pub failed: Vec<Skipped>,
    /// Those that stay because they were fetched from somewhere else.
    pub foreign: Vec<CheckpointId>,
    /// How many stay because no pushed commit has them.
    pub held: usize,
    /// Whether transcripts go too.
    pub with_transcripts: bool,
}

/// A checkpoint as it leaves.
#[derive(Debug)]
pub struct Outgoing {
    /// Its name.
    pub id: CheckpointId,
    /// Its slots.
    pub sessions: Vec<Session>,
    /// The first of its prompts.
    pub prompt: Option<Redacted>,
    /// How many masks today's rules have added.
    pub masks: u64,
}

/// What one push is about.
struct Shipment<'a> {
    to: &'a Destination,
    store: &'a Snapshot,
    memory: &'a Memory,
    ids: &'a BTreeSet<CheckpointId>,
    all: bool,
}

impl Recorder {
    /// Sends what is due, after honouring the destination's purges and bringing it this clone's.
    pub fn push(&self, to: &Destination, options: PushOptions) -> Result<Pushed> {
        let _lock = (!options.dry_run).then(|| self.lock_sharing()).transpose()?;
        if !options.dry_run {
            self.settle_announcements()?;
        }
        let pushed = self.push_locked(to, options);
        if !options.dry_run {
            self.note_outcome(to, &pushed)?;
        }
        let mut pushed = pushed?;
        let shared = Memory::load(self.state(), to)?.shared;
        let failed = pushed.failed.iter().map(|one| &one.id);
        let named: BTreeSet<_> = pushed.sent.iter().map(|one| &one.id).chain(failed).collect();
        let is_held = |id: &&CheckpointId| !shared.contains(id) && !named.contains(id);
        if options.dry_run || pushed.sent.is_empty() {
            let stored = self.checkpoints().own().snapshot()?.find("")?;
            pushed.held =
                stored.iter().filter(is_held).count().saturating_sub(pushed.foreign.len());
        }
        Ok(pushed)
    }

    pub(super) fn push_locked(&self, to: &Destination, options: PushOptions) -> Result<Pushed> {
        // The tips come first, so that the worker has heard of every commit up to them.
        let tips = self.pushed_tips(to)?;
        let is_settled = self.is_caught_up()? || self.catch_up(WORKER_PATIENCE)? == 0;
        let mut memory = Memory::load(self.state(), to)?;
        let store = self.checkpoints().own().snapshot()?;
        let ids = match options.all {
            true => store.find("")?.into_iter().collect(),
            false => self.due_checkpoints(&memory, &tips, &store)?,
        };
        if options.dry_run {
            let shipment =
                Shipment { to, store: &store, memory: &memory, ids: &ids, all: options.all };
            let pretend =
                |gate: &mut Gate| shipment.send(gate, &ids, &mut |_| Ok(Outcome::Written));
            return self.with_gate(&memory, pretend).map(|(pushed, _)| pushed);
        }

        self.require_unmoved(to)?;
        if !options.all && memory.seen.is_none() {
            self.require_fetched(to, options.attendance).map_err(|error| to.failed(error))?;
        }
        // From here on a failure only leaves them waiting. What `--all` adds is not owed.
        if !options.all {
            (memory.waiting, memory.version) = (ids.clone(), store.version());
            memory.tips = if is_settled { tips } else { memory.tips };
            memory.save(self.state())?;
        }
        self.deliver(to, options, &ids, &mut memory).map_err(|error| to.failed(error))
    }

    fn deliver(
        &self,
        to: &Destination,
        options: PushOptions,
        ids: &BTreeSet<CheckpointId>,
        memory: &mut Memory,
    ) -> Result<Pushed> {
        let connection = self.connect(to, Direction::Push, options.attendance)?;
        for _ in 0..MAX_ROUNDS {
            let (earlier, purges) = (connection.last_seen()?, Purge::all(self.state())?);
            let store = self.checkpoints().own().snapshot()?;
            let shipment = Shipment { to, store: &store, memory, ids, all: options.all };
            let attempt = |gate: &mut Gate| {
                connection.send(|view, write| shipment.send_if_agreed(gate, &purges, view, write))
            };
            let (Some(mut pushed), clean) = self.with_gate(memory, attempt)? else {
                self.exchange_purges(to, &connection, earlier, options.attendance)?;
                continue;
            };
            if let Connection::S3(_) = connection {
                // A bucket takes a write even if a purge has begun since it was looked at.
                for purge in self.honour_purges(to, &connection, None)? {
                    self.purge_at(to, &connection, &purge, options.attendance)?;
                }
            }
            self.deliver_to_entire(to, options, ids, memory, &mut pushed)?;
            let failed: BTreeSet<_> = pushed.failed.iter().map(|one| one.id.clone()).collect();
            let left_out: BTreeSet<_> = failed.iter().chain(&pushed.foreign).collect();
            memory.shared.extend(ids.iter().filter(|id| !left_out.contains(id)));
            memory.seen = connection.last_seen()?.and_then(|tip| tip.version());
            memory.is_trusted = true;
            memory.failures.take_if(|_| failed.is_empty());
            (memory.waiting, memory.clean) = (failed, clean);
            return memory.save(self.state()).map(|()| pushed);
        }
        Err(Error::PurgesKeepComing)
    }

    /// Sends the same checkpoints to Entire's branch, for the teammates who use that.
    fn deliver_to_entire(
        &self,
        to: &Destination,
        options: PushOptions,
        ids: &BTreeSet<CheckpointId>,
        memory: &Memory,
        pushed: &mut Pushed,
    ) -> Result<()> {
        let branch = self.entire_branch_at(to, options.attendance)?;
        let Some(branch) = branch.filter(|_| !ids.is_empty()) else { return Ok(()) };
        let store = self.checkpoints().own().snapshot()?;
        let shipment = Shipment { to, store: &store, memory, ids, all: options.all };
        let (theirs, _) = self.with_gate(memory, |gate| {
            branch.update(|batch| {
                shipment.send_as(gate, ids, &mut |checkpoint| {
                    batch.write(&copy_for_entire(&checkpoint)?)
                })
            })
        })?;
        let is_new = |one: &Skipped| pushed.failed.iter().all(|known| known.id != one.id);
        let failed: Vec<_> = theirs.failed.into_iter().filter(is_new).collect();
        pushed.failed.extend(failed);
        Ok(())
    }

    /// Runs `work` with a gate that has today's rules, and returns what the next need not scan.
    fn with_gate<T>(
        &self,
        memory: &Memory,
        work: impl FnOnce(&mut Gate) -> StoreResult<T>,
    ) -> Result<(T, (String, Vec<ContentId>))> {
        let settings = Settings::load(self.repo().env(), Some(self.repo()))?;
        let (redactor, rules) = self.redactor_with_digest(&settings)?;
        let (purges, values) = (Purge::all(self.state())?, self.purged_values()?);
        let clean = if memory.clean.0 == rules { memory.clean.1.clone() } else { Vec::new() };
        let purged = Purged::new(&purges, values.as_ref());
        let mut gate = Gate::new(purged, &redactor, settings.sharing().transcripts, clean);
        Ok((work(&mut gate)?, (rules, gate.into_clean())))
    }
}

impl Shipment<'_> {
    /// Sends nothing unless both sides know of the same purges.
    fn send_if_agreed(
        &self,
        gate: &mut Gate,
        purges: &[Purge],
        view: View,
        write: &mut Write,
    ) -> StoreResult<Option<Pushed>> {
        if !Purge::are_same(purges, &view.markers()?, self.to) {
            return Ok(None);
        }
        let View::Git(tip) = view else {
            return self.send(gate, self.ids, write).map(Some);
        };
        // A ref that was deleted or rewound has lost what it was once sent.
        let mut ids = self.ids.clone();
        let moved = self.memory.seen.map(|seen| tip.changed_since(Some(seen))).transpose()?;
        for id in moved.flatten().map_or_else(|| self.store.find(""), Ok)? {
            if self.memory.shared.contains(&id) && !tip.contains(&id)? {
                ids.insert(id);
            }
        }
        self.send(gate, &ids, write).map(Some)
    }

    fn send(
        &self,
        gate: &mut Gate,
        ids: &BTreeSet<CheckpointId>,
        write: &mut Write,
    ) -> StoreResult<Pushed> {
        self.send_as(gate, ids, &mut |checkpoint| write(&CopyCheckpoint::sent(checkpoint).into()))
    }

    fn send_as(
        &self,
        gate: &mut Gate,
        ids: &BTreeSet<CheckpointId>,
        write: &mut dyn FnMut(Checkpoint) -> StoreResult<Outcome>,
    ) -> StoreResult<Pushed> {
        let mut pushed = Pushed { with_transcripts: gate.with_transcripts, ..Pushed::default() };
        for id in ids {
            match self.send_one(gate, id, write, &mut pushed) {
                Err(error) if is_general(&error) => return Err(error),
                Err(error) => {
                    pushed.failed.push(Skipped { id: id.clone(), reason: newer::reason(&error) });
                }
                Ok(()) => {}
            }
        }
        Ok(pushed)
    }

    fn send_one(
        &self,
        gate: &mut Gate,
        id: &CheckpointId,
        write: &mut dyn FnMut(Checkpoint) -> StoreResult<Outcome>,
        pushed: &mut Pushed,
    ) -> StoreResult<()> {
        let Some(stored) = self.store.read(id)? else { return Ok(()) };
        // A teammate chose where their conversation went.
        let is_fetched = stored.sessions().iter().any(|one| one.record.origin.is_some());
        if is_fetched && !self.all && !self.memory.shared.contains(id) {
            pushed.foreign.push(id.clone());
            return Ok(());
        }
        let is_shared = |id: &_| self.ids.contains(id) || self.memory.shared.contains(id);
        let Some((checkpoint, masks)) = gate.pass(stored.files(), &is_shared)? else {
            return Ok(());
        };
        if let Some(reason) = gate.objection(&checkpoint) {
            pushed.failed.push(Skipped { id: id.clone(), reason });
            return Ok(());
        }
        let sessions = checkpoint.sessions().to_vec();
        let prompts = sessions.first().map(|first| checkpoint.prompts(first.slot)).transpose()?;
        let prompt = prompts.into_iter().flatten().next();
        if write(checkpoint)? == Outcome::Written {
            pushed.sent.push(Outgoing { id: id.clone(), sessions, prompt, masks });
        }
        Ok(())
    }
}
