//! Creating and selecting a session, which both end with its lock held.

use std::io::ErrorKind;

use backtrail_fs::{Access, Dir};

use super::name::{FORKING, LOCK, TEMPORARY_PREFIX, TRANSCRIPT};
use super::proof::{ATTEMPTS, prove_entry, prove_private, swapped};
use super::scan::{MAX_ENTRIES, Scan};
use super::session::{Forking, Held, Session, State};
use super::{Cancel, Partition, stored};
use crate::layout::ATTACHMENTS;
use crate::{Error, Result, SessionId, fault};

impl Partition {
    /// Makes a session's directory and takes its lock. It is listed once it has a transcript.
    ///
    /// A directory that a killed process left before its first message is taken over.
    pub fn create(&self, id: &SessionId) -> Result<Claim> {
        let partition = self.open_or_create()?;
        let scan = Scan::read(&partition)?;
        admit(&partition, &scan, id, usize::from(scan.state(id).is_none()))?;
        let claim = self.claim_empty(&partition, id)?;
        claim.or_discard(|claim| {
            // Nothing kept others from filling the partition, or from using and deleting the id.
            admit(&partition, &Scan::read_deletions(&partition)?, id, 0)?;
            fault::point("create.sync", partition.path())?;
            claim.partition_dir.sync()?;
            claim.reprove()
        })
    }

    /// Like [`Self::create`], but it stays unlisted and reserved until [`Claim::finish_fork`].
    pub fn create_fork(&self, id: &SessionId) -> Result<Claim> {
        let steps = ["fork.marker", "fork.marker.write", "fork.marker.sync"];
        let mark = |claim: &Claim| {
            stored::publish(&claim.dir, FORKING, &Forking {}, steps, &Cancel::new())
        };
        self.create(id)?.or_discard(mark)
    }

    /// Takes the lock of a selectable session, or of the first in the inventory's order.
    pub fn select(&self, id: Option<&SessionId>) -> Result<Claim> {
        let missing = || id.cloned().map_or(Error::NoSession, Error::NotFound);
        let partition = self.open()?.ok_or_else(missing)?;
        for _ in 0..ATTEMPTS {
            let scan = Scan::read(&partition)?;
            let chosen = match id {
                Some(id) => scan.selectable().map(|(id, _)| id).find(|found| *found == id),
                None => scan.first(),
            };
            let chosen = chosen.ok_or_else(missing)?;
            if let Some((session, held)) = Session::hold(&partition, chosen)?
                && session.state() == State::Published
            {
                return self.claim(chosen, session, held);
            }
        }
        Err(missing())
    }

    fn claim_empty(&self, partition: &Dir, id: &SessionId) -> Result<Claim> {
        for _ in 0..ATTEMPTS {
            match hold_empty(partition, id) {
                Ok(Some((session, held))) => return self.claim(id, session, held),
                Err(Error::Locked(_)) => break,
                // Its last holder discarded the directory between two of the steps.
                Ok(None) => {}
                Err(Error::Io { source, .. }) if source.kind() == ErrorKind::NotFound => {
                    self.prove(partition)?;
                }
                Err(error) => return Err(error),
            }
        }
        Err(Error::Reserved(id.clone()))
    }

    fn claim(&self, id: &SessionId, session: Session, held: Held) -> Result<Claim> {
        let Some(partition_dir) = self.open()? else { return swapped(self.path()) };
        let (partition, id, dir) = (self.clone(), id.clone(), session.dir);
        let claim = Claim { partition, partition_dir, id, dir, held };
        claim.reprove().map(|()| claim)
    }
}

/// Fails if `id` is reserved, or if there is no room for `added` more entries.
fn admit(partition: &Dir, scan: &Scan, id: &SessionId, added: usize) -> Result<()> {
    if scan.state(id).is_some_and(|state| state != State::Empty) || scan.deletion(id).is_some() {
        return Err(Error::Reserved(id.clone()));
    }
    if scan.entries + added > MAX_ENTRIES {
        return Err(Error::Full { path: partition.path().into(), what: "sessions" });
    }
    let mut earlier = scan.ledger.completed().filter(|it| it.record.request.session_id == *id);
    earlier.try_for_each(|receipt| receipt.confirm(partition, "create.confirm"))
}

/// Makes what is missing of an empty session, and takes its lock.
///
/// The lock decides between two that create one id, whichever of them made the directory.
fn hold_empty(partition: &Dir, id: &SessionId) -> Result<Option<(Session, Held)>> {
    fault::point("create.directory", partition.path())?;
    partition.create_dir(id.as_str())?;
    let Some(found) = Session::live(partition, id)? else { return Ok(None) };
    check_unused(&found, id)?;
    fault::point("create.lock", found.dir.path())?;
    found.dir.create_file(LOCK, Access::Read)?;

    let Some((session, held)) = Session::hold(partition, id)? else { return Ok(None) };
    check_unused(&session, id)?;
    clear(&session.dir, "create.clear")?;
    Ok(Some((session, held)))
}

fn check_unused(session: &Session, id: &SessionId) -> Result<()> {
    let is_litter = |name: &str| {
        [LOCK, TRANSCRIPT, ATTACHMENTS].contains(&name) || name.starts_with(TEMPORARY_PREFIX)
    };
    let names = session.dir.names(usize::MAX)?;
    if session.state() != State::Empty || !names.iter().all(|it| is_litter(&it.to_string_lossy())) {
        return Err(Error::Reserved(id.clone()));
    }
    prove_private(&session.dir)
}

/// Removes all from a session's directory but its lock and the marker of a fork.
fn clear(dir: &Dir, step: &'static str) -> Result<()> {
    for name in dir.names(usize::MAX)?.iter().filter(|name| *name != LOCK && *name != FORKING) {
        fault::point(step, dir.path())?;
        dir.remove(name)?;
    }
    Ok(())
}

/// A session's directory, with its lock held until this is dropped.
#[derive(Debug)]
pub struct Claim {
    partition: Partition,
    partition_dir: Dir,
    id: SessionId,
    dir: Dir,
    held: Held,
}

impl Claim {
    /// The session's id.
    pub fn id(&self) -> &SessionId {
        &self.id
    }

    /// The session's directory.
    pub fn dir(&self) -> &Dir {
        &self.dir
    }

    /// Fails unless the way from the home still leads to this very directory and lock.
    pub fn reprove(&self) -> Result<()> {
        self.partition.prove(&self.partition_dir)?;
        prove_entry(&self.partition_dir, self.id.as_str(), Some(self.dir.identity()?))?;
        prove_private(&self.dir)?;
        self.held.prove(&self.dir)
    }

    /// Publishes a fork, whose files the caller has synced.
    pub fn finish_fork(&self) -> Result<()> {
        self.reprove()?;
        self.unmark(["fork.finish.content", "fork.finish"])?;
        fault::point("fork.finish.sync", self.dir.path())?;
        Ok(self.dir.sync()?)
    }

    /// Removes the marker of a fork, but no sooner than what it hides is as it should be on disk.
    fn unmark(&self, [sync, remove]: [&'static str; 2]) -> Result<()> {
        fault::point(sync, self.dir.path())?;
        self.dir.sync()?;
        fault::point(remove, self.dir.path())?;
        Ok(self.dir.remove(FORKING)?)
    }

    /// Removes a session with nothing in its transcript, or an unfinished fork.
    ///
    /// A published session is only unlocked.
    pub fn discard(self) -> Result<()> {
        self.reprove()?;
        let Some(session) = Session::live(&self.partition_dir, &self.id)? else { return Ok(()) };
        if matches!(session.state(), State::Published | State::Doomed) {
            return Ok(());
        }
        clear(&self.dir, "create.discard")?;
        if session.is_forking {
            self.unmark(["fork.discard.sync", "fork.discard"])?;
        }
        fault::point("create.discard.lock", self.dir.path())?;
        self.dir.remove(LOCK)?;
        // With the lock gone another may take the directory over, and then it stays. Nothing is
        // synced: an empty directory that a crash brings back is harmless.
        fault::point("create.discard.directory", self.dir.path())?;
        self.partition_dir.remove_empty_dir(self.id.as_str())?;
        Ok(())
    }

    fn or_discard(self, prepare: impl FnOnce(&Self) -> Result<()>) -> Result<Self> {
        match prepare(&self) {
            Ok(()) => Ok(self),
            Err(error) => {
                // The first failure is the one to report, and what stays is never listed.
                self.discard().ok();
                Err(error)
            }
        }
    }
}
