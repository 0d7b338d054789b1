//! A partition's `.receipts/`: what anyone may read of it, and what the holder of its lock does.

use backtrail_fs::{Access, Dir};

use super::Cancel;
use super::digest::Digest;
use super::name::{LOCK, RECEIPTS, Request};
use super::proof::{Opened, prove_entry, prove_private, refuse, swapped};
use super::receipt::{COMPLETE, Completion, RECORD, Receipt, Record, Slot};
use super::session::{Held, Session};
use super::stored;
use crate::{Error, Result};

pub(super) const MAX_RECEIPTS: usize = 512;
const KEPT: usize = 256;
const LOST_LOCK: &str = "is missing or was replaced, though there are receipts";

/// The receipts of a partition, checked.
#[derive(Debug, Default)]
pub(super) struct Ledger {
    /// Every entry but the lock.
    pub(super) slots: Vec<Slot>,
    /// In name order.
    pub(super) published: Vec<Receipt>,
}

impl Ledger {
    pub(super) fn read(partition: &Dir) -> Result<Self> {
        let mut ledger = Self::default();
        let Some(dir) = partition.dir(RECEIPTS)? else { return Ok(ledger) };
        prove_private(&dir)?;
        let mut names = dir.names(MAX_RECEIPTS + 2)?;
        names.retain(|name| name != LOCK);
        if names.len() > MAX_RECEIPTS {
            return refuse(dir.path(), "holds more than 512 receipts");
        }
        // The lock is made before anything else, so it is looked for after everything else.
        let lock = match Opened::at(&dir, LOCK)? {
            Some(lock) => lock,
            None if names.is_empty() => return Ok(ledger),
            None => return refuse(dir.path().join(LOCK), LOST_LOCK),
        };
        let (here, this_lock) = (Digest::of_identity(&partition.metadata()?), lock.digest());
        for name in names {
            let Some(slot) = Slot::parse(&name) else {
                return refuse(dir.path().join(name), "is not the name of a receipt");
            };
            ledger.slots.push(slot);
            let Some(receipt) = slot.read(&dir)? else { continue };
            // In a partition that was copied whole, as from a backup, every identity is new.
            let is_copy = receipt.record.partition != here;
            if is_copy && !receipt.is_complete {
                return refuse(dir.path().join(name), "is pending in another partition");
            } else if !is_copy && receipt.record.receipts_lock != this_lock {
                return refuse(lock.path, LOST_LOCK);
            }
            ledger.published.push(receipt);
        }
        prove_entry(&dir, LOCK, Some(lock.identity()))?;
        prove_entry(partition, RECEIPTS, Some(dir.identity()?))?;
        Ok(ledger)
    }

    pub(super) fn pending(&self) -> impl Iterator<Item = &Record> {
        self.published.iter().filter(|receipt| !receipt.is_complete).map(|receipt| &receipt.record)
    }

    pub(super) fn completed(&self) -> impl Iterator<Item = &Receipt> {
        self.published.iter().filter(|receipt| receipt.is_complete)
    }

    /// Whether `request` has a receipt, or the start of one.
    pub(super) fn knows(&self, request: &Request) -> bool {
        let key = request.key();
        self.slots.contains(&Slot::Temporary(key)) || self.slots.contains(&Slot::Published(key))
    }
}

/// The receipts of a partition, locked for one deletion.
pub(super) struct Receipts<'a> {
    partition: &'a Dir,
    dir: Dir,
    held: Held,
    cancel: &'a Cancel,
}

impl<'a> Receipts<'a> {
    /// Tries the lock, which is made only while nothing else is there.
    pub(super) fn lock(partition: &'a Dir, cancel: &'a Cancel) -> Result<Self> {
        cancel.before("delete.receipts", partition.path())?;
        let dir = partition.ensure_dir(RECEIPTS)?;
        if dir.names(1)?.is_empty() {
            cancel.before("delete.receipts.lock", dir.path())?;
            // Of two that get here at once, one makes the file and both try it.
            dir.create_file(LOCK, Access::Read)?;
        }
        let Some(held) = Held::take(&dir, Error::DeletionRunning)? else {
            return refuse(dir.path().join(LOCK), LOST_LOCK);
        };
        // An earlier attempt may have died between any of its steps and the sync for it.
        cancel.before("delete.receipts.sync", dir.path())?;
        dir.sync()?;
        partition.sync()?;
        let receipts = Self { partition, dir, held, cancel };
        receipts.prove().map(|()| receipts)
    }

    /// Fails unless the lock that is held is still the partition's.
    pub(super) fn prove(&self) -> Result<()> {
        prove_entry(self.partition, RECEIPTS, Some(self.dir.identity()?))?;
        self.held.prove(&self.dir)
    }

    /// Publishes the receipt for deleting an intact `session`, or verifies the one that is there.
    pub(super) fn publish(&self, request: &Request, session: &Session) -> Result<()> {
        let (transcript, lock) = session.files()?;
        let record = Record {
            request: request.clone(),
            partition: Digest::of_identity(&self.partition.metadata()?),
            directory: Digest::of_identity(&session.metadata),
            transcript: transcript.digest(),
            lock: lock.digest(),
            receipts_lock: Digest::of_identity(&self.held.metadata),
        };
        let slot = Slot::Published(request.key());
        match slot.read(&self.dir)? {
            Some(found) if found.record == record && !found.is_complete => return Ok(()),
            Some(_) => return refuse(self.dir.path().join(slot.to_string()), "is for other files"),
            None => {}
        }
        let temporary = Slot::Temporary(request.key());
        self.cancel.before("delete.receipt", self.dir.path())?;
        let dir = self.dir.ensure_dir(temporary.to_string())?;
        let steps = ["delete.record", "delete.record.write", "delete.record.sync"];
        stored::publish(&dir, RECORD, &record, steps, self.cancel)?;
        self.rename(temporary, slot, ["delete.receipt.rename", "delete.receipt.sync"])
    }

    /// Writes, syncs and reads back the completion marker.
    pub(super) fn complete(&self, request: &Request) -> Result<()> {
        let receipt = request.key();
        let slot = Slot::Published(receipt);
        let path = self.dir.path().join(slot.to_string());
        self.prove()?;
        let Some(dir) = self.dir.dir(slot.to_string())? else { return swapped(path) };
        let steps = ["delete.complete", "delete.complete.write", "delete.complete.sync"];
        stored::publish(&dir, COMPLETE, &Completion { receipt }, steps, self.cancel)?;
        match slot.read(&self.dir)? {
            Some(Receipt { is_complete: true, .. }) => Ok(()),
            _ => swapped(path),
        }
    }

    /// Removes what interrupted retirements left.
    pub(super) fn sweep(&self, ledger: &Ledger) -> Result<()> {
        let mut retiring = ledger.slots.iter().filter(|slot| matches!(slot, Slot::Retiring(_)));
        retiring.try_for_each(|&slot| self.remove(slot))
    }

    /// Retires completed receipts in name order, until one more can be kept.
    pub(super) fn trim(&self, ledger: &Ledger) -> Result<()> {
        let excess = (ledger.completed().count() + 1).saturating_sub(KEPT);
        ledger.completed().take(excess).try_for_each(|receipt| self.retire(receipt))
    }

    pub(super) fn retire(&self, receipt: &Receipt) -> Result<()> {
        let key = receipt.record.request.key();
        let steps = ["delete.retire", "delete.retire.sync"];
        self.rename(Slot::Published(key), Slot::Retiring(key), steps)?;
        self.remove(Slot::Retiring(key))
    }

    fn rename(&self, from: Slot, to: Slot, [rename, sync]: [&'static str; 2]) -> Result<()> {
        self.cancel.before(rename, self.dir.path())?;
        if !self.dir.rename_new(from.to_string(), &self.dir, to.to_string())? {
            return refuse(self.dir.path().join(to.to_string()), "is in the way");
        }
        self.cancel.before(sync, self.dir.path())?;
        Ok(self.dir.sync()?)
    }

    fn remove(&self, slot: Slot) -> Result<()> {
        let Some(dir) = self.dir.dir(slot.to_string())? else { return Ok(()) };
        // A record without its marker would be a pending receipt, which is never retired.
        self.cancel.before("delete.sweep.record", dir.path())?;
        dir.remove(RECORD)?;
        dir.sync()?;
        self.cancel.before("delete.sweep.marker", dir.path())?;
        dir.remove(COMPLETE)?;
        self.cancel.before("delete.sweep.directory", dir.path())?;
        self.dir.remove_empty_dir(slot.to_string())?;
        Ok(self.dir.sync()?)
    }
}
