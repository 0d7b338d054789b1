//! The one reading of a partition. It changes nothing, hashes no transcript and keeps no file open.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt as _;
use std::thread;
use std::time::Duration;

use backtrail_fs::Dir;

use super::digest::{Digest, birth};
use super::name::{Name, RECEIPTS, Request};
use super::proof::{ATTEMPTS, Opened, prove_private, refuse, visit};
use super::receipt::Receipt;
use super::receipts::Ledger;
use super::session::{Session, State};
use super::stored::Stored;
use crate::{Error, Result, SessionId};

pub(super) const MAX_ENTRIES: usize = 4096;
pub(super) const MAX_DETACHED: usize = 512;
/// How many scans in a row must find the same fault before it is believed.
const WITNESSES: u32 = 4;

/// A modification time, in seconds and nanoseconds.
pub(super) type Modified = (i64, i64);

pub(super) fn modified(metadata: &Metadata) -> Modified {
    (metadata.mtime(), metadata.mtime_nsec())
}

/// The key of the inventory's order: newest first, then by id.
pub(super) fn order(id: &SessionId, modified: Modified) -> (Reverse<Modified>, SessionId) {
    (Reverse(modified), id.clone())
}

/// What is known of a live session.
#[derive(Debug)]
pub(super) struct Live {
    pub(super) state: State,
    pub(super) length: u64,
    modified: Modified,
    directory: Metadata,
}

/// All that a partition holds, checked.
#[derive(Debug, Default)]
pub(super) struct Scan {
    /// How many entries it has, with the one that `.receipts/` takes or will take.
    pub(super) entries: usize,
    pub(super) live: BTreeMap<SessionId, Live>,
    pub(super) detached: BTreeMap<SessionId, Request>,
    pub(super) ledger: Ledger,
}

impl Scan {
    pub(super) fn read(partition: &Dir) -> Result<Self> {
        Self::settle(partition, true)
    }

    /// Like [`Self::read`], but only counts the live sessions.
    pub(super) fn read_deletions(partition: &Dir) -> Result<Self> {
        Self::settle(partition, false)
    }

    /// Entries are read one after another, so together they can show what never was: a directory
    /// under both of its names, say. Such a fault is gone from the next scan, and a real one is not.
    fn settle(partition: &Dir, with_live: bool) -> Result<Self> {
        let (mut last, mut witnesses) = (None, 0);
        for _ in 1..ATTEMPTS {
            let (path, reason) = match Self::attempt(partition, with_live) {
                Err(Error::Unsafe { path, reason }) => (path, reason),
                settled => return settled,
            };
            witnesses = if last.as_ref() == Some(&path) { witnesses + 1 } else { 1 };
            if witnesses == WITNESSES {
                return refuse(path, reason);
            }
            last = Some(path);
            thread::sleep(Duration::from_millis(1 << witnesses));
        }
        Self::attempt(partition, with_live)
    }

    fn attempt(partition: &Dir, with_live: bool) -> Result<Self> {
        let names = partition.names(MAX_ENTRIES + 1)?;
        if names.len() > MAX_ENTRIES {
            return refuse(partition.path(), "holds more than 4,096 entries");
        }
        let entries = 1 + names.iter().filter(|name| *name != RECEIPTS).count();
        let (mut scan, mut others) = (Self { entries, ..Self::default() }, Vec::new());
        for name in names {
            match Name::parse(&name) {
                Some(Name::Session(id)) if with_live => scan.add_live(partition, id)?,
                Some(Name::Detached(request)) => scan.add_detached(partition, request)?,
                Some(Name::Other) => others.push(name),
                Some(Name::Session(_) | Name::Receipts) => {}
                None => {
                    let path = partition.path().join(name);
                    return refuse(path, "is not the name of a detached session");
                }
            }
        }
        // A listing can miss a directory that is being detached. Its receipt, read later, cannot.
        scan.ledger = Ledger::read(partition)?;
        scan.check_doubles(partition)?;
        scan.check_strays(partition, &others)?;
        Ok(scan)
    }

    fn add_live(&mut self, partition: &Dir, id: SessionId) -> Result<()> {
        let Some(session) = Session::live(partition, &id)? else { return Ok(()) };
        let transcript = session.transcript.as_ref().map(|transcript| &transcript.metadata);
        let live = Live {
            state: session.state(),
            length: transcript.map_or(0, Metadata::len),
            modified: transcript.map(modified).unwrap_or_default(),
            directory: session.metadata,
        };
        self.live.insert(id, live);
        Ok(())
    }

    fn add_detached(&mut self, partition: &Dir, request: Request) -> Result<()> {
        if open_detached(partition, &request)?.is_none() {
            return Ok(());
        }
        if let Some(twin) = self.detached.insert(request.session_id.clone(), request) {
            return refuse(partition.path().join(twin.detached_name()), "is detached twice");
        }
        match self.detached.len() {
            ..=MAX_DETACHED => Ok(()),
            _ => refuse(partition.path(), "holds more than 512 detached sessions"),
        }
    }

    /// An empty directory beside a detached one is a creation that has yet to see it and back out.
    fn check_doubles(&self, partition: &Dir) -> Result<()> {
        let is_live = |id: &&SessionId| self.state(id).is_some_and(|state| state != State::Empty);
        match self.detached.keys().find(is_live) {
            Some(id) => refuse(partition.path().join(id.as_str()), "is both live and detached"),
            None => Ok(()),
        }
    }

    /// Looks for the directory of a pending deletion under a name that is not its own.
    fn check_strays(&self, partition: &Dir, others: &[OsString]) -> Result<()> {
        const STRAY: &str = "is a session that was renamed while it was being deleted";
        let owners: BTreeMap<_, _> =
            self.ledger.pending().map(|it| (it.directory, &it.request.session_id)).collect();
        if owners.is_empty() {
            return Ok(());
        }
        // Without a time of birth, a new session that reuses the inode would look the same.
        for (id, live) in self.live.iter().filter(|(_, live)| birth(&live.directory).is_some()) {
            if owners.get(&Digest::of_identity(&live.directory)).is_some_and(|owner| *owner != id) {
                return refuse(partition.path().join(id.as_str()), STRAY);
            }
        }
        for name in others {
            if let Ok(Some(dir)) = partition.dir(name)
                && owners.contains_key(&Digest::of_identity(&dir.metadata()?))
            {
                return refuse(dir.path(), STRAY);
            }
        }
        Ok(())
    }

    pub(super) fn state(&self, id: &SessionId) -> Option<State> {
        self.live.get(id).map(|live| live.state)
    }

    /// The deletion of `id` that has a detached directory or a pending receipt.
    pub(super) fn deletion(&self, id: &SessionId) -> Option<&Request> {
        let mut pending = self.ledger.pending().map(|record| &record.request);
        self.detached.get(id).or_else(|| pending.find(|request| request.session_id == *id))
    }

    /// The sessions that can be listed and selected, by id.
    pub(super) fn selectable(&self) -> impl Iterator<Item = (&SessionId, &Live)> {
        let live = self.live.iter();
        live.filter(|(id, live)| live.state == State::Published && self.deletion(id).is_none())
    }

    pub(super) fn first(&self) -> Option<&SessionId> {
        self.selectable().min_by_key(|(id, live)| order(id, live.modified)).map(|(id, _)| id)
    }
}

/// Opens the detached directory of `request` with its receipt, and checks that all three agree.
pub(super) fn open_detached(
    partition: &Dir,
    request: &Request,
) -> Result<Option<(Session, Option<Receipt>)>> {
    visit(partition, &request.detached_name(), |dir| {
        prove_private(&dir)?;
        let session = Session::read(dir)?;
        let receipt = Receipt::find(partition, request)?;
        let Session { transcript, lock, intent, .. } = &session;
        let is = |file: &Option<Opened>, digest| file.iter().all(|file| file.digest() == digest);
        let is_foreign = |intent: &Stored<_>| !matches!(intent, Stored::Whole(it) if it == request);
        let reason = match &receipt {
            _ if session.is_forking || intent.iter().any(is_foreign) => "disagrees with its name",
            None if intent.is_none() || session.files().is_err() => "is partial, with no receipt",
            Some(Receipt { is_complete: true, .. }) => "remains, though its deletion is complete",
            Some(Receipt { record, .. })
                if record.directory != Digest::of_identity(&session.metadata)
                    || !is(transcript, record.transcript)
                    || !is(lock, record.lock) =>
            {
                "disagrees with its receipt"
            }
            _ => return Ok((session, receipt)),
        };
        refuse(session.dir.path(), reason)
    })
}
