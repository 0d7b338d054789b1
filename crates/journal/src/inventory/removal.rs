//! The steps of a deletion: check, intent, receipt, detach, remove, complete.
//!
//! Each is durable before the next and can be repeated, so a retry joins wherever the store shows
//! that the last attempt stopped. The session's lock is always taken before that of the receipts.

use backtrail_fs::{Access, Dir};

use super::name::{INTENT, Request, TEMPORARY_PREFIX, TRANSCRIPT};
use super::proof::{ATTEMPTS, prove_entry, refuse, swapped};
use super::receipt::Receipt;
use super::receipts::{Ledger, MAX_RECEIPTS, Receipts};
use super::revision::Reviser;
use super::scan::{MAX_DETACHED, MAX_ENTRIES, Scan, open_detached};
use super::session::{Held, Session, State};
use super::stored::{self, Stored};
use super::{Cancel, Partition};
use crate::{Error, Result};

const ALTERED: &str = "has changed since its deletion began";

enum Progress {
    Done,
    /// Another process moved the session on between the scan and the lock.
    Overtaken,
}

/// One attempt to carry out a request.
pub(super) struct Removal<'a> {
    partition: &'a Partition,
    request: &'a Request,
    cancel: &'a Cancel,
    reviser: Reviser<'a>,
    /// Whether the session is hidden, by this attempt or an earlier one.
    pub(super) has_begun: bool,
}

impl<'a> Removal<'a> {
    pub(super) fn new(partition: &'a Partition, request: &'a Request, cancel: &'a Cancel) -> Self {
        let reviser = Reviser::new(partition, cancel);
        Self { partition, request, cancel, reviser, has_begun: false }
    }

    pub(super) fn run(&mut self) -> Result<()> {
        let id = &self.request.session_id;
        let dir = self.partition.open()?.ok_or_else(|| Error::NotFound(id.clone()))?;
        for _ in 0..ATTEMPTS {
            if let Progress::Done = self.join(&dir)? {
                return Ok(());
            }
        }
        Err(Error::Locked(id.clone()))
    }

    /// Finds how far the request has come, and goes on from there.
    fn join(&mut self, dir: &Dir) -> Result<Progress> {
        let id = &self.request.session_id;
        let scan = Scan::read(dir)?;
        let (state, underway) = (scan.state(id), scan.deletion(id));
        if let Some(other) = underway.filter(|underway| *underway != self.request) {
            return Err(deleting(other));
        }
        self.has_begun = underway.is_some() || state == Some(State::Doomed);
        if matches!(state, Some(State::Published | State::Doomed)) {
            self.delete_live(dir, &scan)
        } else if underway.is_some() {
            self.delete_detached(dir)
        } else if let Some(receipt) = self.completed(&scan.ledger) {
            receipt.confirm(dir, "delete.confirm").map(|()| Progress::Done)
        } else {
            Err(Error::NotFound(id.clone()))
        }
    }

    fn completed<'l>(&self, ledger: &'l Ledger) -> Option<&'l Receipt> {
        ledger.completed().find(|receipt| receipt.record.request == *self.request)
    }

    fn delete_live(&mut self, dir: &Dir, scan: &Scan) -> Result<Progress> {
        let found = Session::hold(dir, &self.request.session_id)?;
        let Some((session, held)) =
            found.filter(|(it, _)| matches!(it.state(), State::Published | State::Doomed))
        else {
            return Ok(Progress::Overtaken);
        };
        self.has_begun |= session.intent.is_some();
        self.check_revision(&session)?;
        if scan.entries > MAX_ENTRIES {
            return Err(Error::Full { path: dir.path().into(), what: "entries" });
        }
        let receipts = Receipts::lock(dir, self.cancel)?;
        self.make_room(dir, &receipts)?;
        self.try_renaming(&session.dir)?;
        self.prove(dir, &session, &held)?;

        let steps = ["delete.intent", "delete.intent.write", "delete.intent.sync"];
        let written = stored::publish(&session.dir, INTENT, self.request, steps, self.cancel);
        self.has_begun |= !matches!(session.dir.identity_of(INTENT), Ok(None));
        written?;

        receipts.publish(self.request, &session)?;
        self.detach(dir, &session, &held, &receipts)?;
        self.finish(dir, Some(held), &receipts)
    }

    fn check_revision(&mut self, session: &Session) -> Result<()> {
        if let Some(Stored::Whole(other)) = &session.intent
            && other != self.request
        {
            return Err(deleting(other));
        }
        let reading = self.reviser.read(session)?;
        match &session.intent {
            _ if reading.is_stable && reading.revision == self.request.revision => Ok(()),
            None => Err(Error::Changed(self.request.session_id.clone())),
            Some(Stored::Whole(_)) => refuse(session.dir.path(), ALTERED),
            // The session is no longer listed, so this is the only way to learn its revision.
            Some(Stored::HalfWritten(_)) => {
                Err(deleting(&Request { revision: reading.revision, ..self.request.clone() }))
            }
        }
    }

    /// Fails unless all three bounds have room for the rest of this deletion.
    fn make_room(&self, dir: &Dir, receipts: &Receipts<'_>) -> Result<()> {
        receipts.sweep(&Ledger::read(dir)?)?;
        let scan = Scan::read_deletions(dir)?;
        let what = if scan.detached.len() >= MAX_DETACHED {
            "unfinished deletions"
        } else if scan.ledger.slots.len() >= MAX_RECEIPTS && !scan.ledger.knows(self.request) {
            "receipts"
        } else {
            // Where files have no time of birth, a session made anew can repeat a deleted revision.
            return self.completed(&scan.ledger).map_or(Ok(()), |old| receipts.retire(old));
        };
        Err(Error::Full { path: dir.path().into(), what })
    }

    /// Fails on a file system that cannot rename without replacing, which only a real rename shows.
    fn try_renaming(&self, dir: &Dir) -> Result<()> {
        let [from, to] = ["probe", "probed"].map(|name| format!("{TEMPORARY_PREFIX}{name}"));
        self.cancel.before("delete.probe", dir.path())?;
        dir.remove(&to)?;
        dir.create_file(&from, Access::Read)?;
        let renamed = dir.rename_new(&from, dir, &to);
        dir.remove(&from)?;
        dir.remove(&to)?;
        Ok(renamed.map(drop)?)
    }

    /// Fails unless the way from the home still leads to the files that were checked.
    fn prove(&self, dir: &Dir, session: &Session, held: &Held) -> Result<()> {
        self.partition.prove(dir)?;
        prove_entry(dir, self.request.session_id.as_str(), Some(session.dir.identity()?))?;
        prove_entry(&session.dir, TRANSCRIPT, Some(session.files()?.0.identity()))?;
        held.prove(&session.dir)
    }

    fn detach(
        &mut self,
        dir: &Dir,
        session: &Session,
        held: &Held,
        receipts: &Receipts<'_>,
    ) -> Result<()> {
        let (id, detached) = (&self.request.session_id, self.request.detached_name());
        self.cancel.before("delete.detach", dir.path())?;
        let Some(again) = Session::live(dir, id)? else { return swapped(session.dir.path()) };
        self.check_intact(&again)?;
        self.prove(dir, session, held)?;
        receipts.prove()?;
        if !dir.rename_new(id.as_str(), dir, &detached)? {
            return refuse(dir.path().join(detached), "is in the way");
        }
        self.cancel.before("delete.detach.sync", dir.path())?;
        Ok(dir.sync()?)
    }

    fn check_intact(&mut self, session: &Session) -> Result<()> {
        let is_meant = matches!(&session.intent, Some(Stored::Whole(it)) if it == self.request);
        match is_meant && self.reviser.read(session)?.revision == self.request.revision {
            true => Ok(()),
            false => refuse(session.dir.path(), ALTERED),
        }
    }

    fn delete_detached(&mut self, dir: &Dir) -> Result<Progress> {
        let id = &self.request.session_id;
        let held = match dir.dir(self.request.detached_name())? {
            Some(detached) => Held::take(&detached, Error::Locked(id.clone()))?,
            None => None,
        };
        let receipts = Receipts::lock(dir, self.cancel)?;
        // Nothing of a deletion moves while the receipts are locked, so this scan holds.
        let scan = Scan::read(dir)?;
        if scan.deletion(id) != Some(self.request) || scan.state(id) == Some(State::Doomed) {
            return Ok(Progress::Overtaken);
        }
        if scan.ledger.slots.len() >= MAX_RECEIPTS && !scan.ledger.knows(self.request) {
            return Err(Error::Full { path: dir.path().into(), what: "receipts" });
        }
        self.finish(dir, held, &receipts)
    }

    /// Removes what is left of the detached directory, and completes the receipt.
    fn finish(
        &mut self,
        dir: &Dir,
        held: Option<Held>,
        receipts: &Receipts<'_>,
    ) -> Result<Progress> {
        // It stays open to the end, so that no new directory can have its inode during the rescan.
        let detached = open_detached(dir, self.request)?;
        if let Some((session, receipt)) = &detached {
            if receipt.is_none() {
                self.check_intact(session)?;
                receipts.publish(self.request, session)?;
            }
            drop(held);
            self.remove(dir, &session.dir)?;
        }

        self.cancel.before("delete.remove.sync", dir.path())?;
        dir.sync()?;
        let scan = Scan::read(dir)?;
        let id = &self.request.session_id;
        if scan.detached.contains_key(id) || scan.state(id) == Some(State::Doomed) {
            return refuse(dir.path().join(id.as_str()), "came back while it was being deleted");
        }
        self.partition.prove(dir)?;
        receipts.sweep(&scan.ledger)?;
        receipts.trim(&scan.ledger)?;
        receipts.complete(self.request).map(|()| Progress::Done)
    }

    fn remove(&self, dir: &Dir, detached: &Dir) -> Result<()> {
        for name in detached.names(usize::MAX)? {
            self.cancel.before("delete.remove", detached.path())?;
            detached.remove(name)?;
        }
        let name = self.request.detached_name();
        self.cancel.before("delete.remove.directory", detached.path())?;
        prove_entry(dir, &name, Some(detached.identity()?))?;
        match dir.remove_empty_dir(&name)? {
            true => Ok(()),
            false => refuse(detached.path(), ALTERED),
        }
    }
}

fn deleting(request: &Request) -> Error {
    Error::Deleting { id: request.session_id.clone(), revision: request.revision.clone() }
}
