//! A ref of checkpoints in another repository.
//!
//! Histories are never merged. A change is made on top of the remote's tip, which the private
//! repository keeps a copy of, and is pushed only if that is still the tip. Otherwise it is made
//! again on the new one. So none of the local history is ever sent.

use std::thread;
use std::time::Duration;

use backtrail_checkpoint::{
    Checkpoint, CheckpointId, Error, Outcome, PersistentStore, Result, SessionId, WriteRequest,
};
use backtrail_git::{Attendance, Endpoint, Kind, ObjectFormat, ObjectId, Repository, Transport};
use bstr::BString;

use crate::overlap::Overlap;
use crate::rewrite::{Edit, Rewriter};
use crate::store::PATIENCE;
use crate::{Batch, GitStore, Snapshot};

/// The copies of remotes' refs lie below this.
pub(crate) const COPIES: &str = "refs/remotes";
/// Each lost race means that somebody else got through, so this is the size of the crowd.
const MAX_RACES: u32 = 64;
/// A server may also refuse a push because another has the ref locked, and then fails itself.
const MAX_REFUSALS: u32 = 2;

/// Makes the bytes of a purge marker, given the checkpoints that the purge has changed.
pub type MarkerFor<'a> = dyn Fn(&[CheckpointId]) -> Result<Vec<u8>> + 'a;

/// The checkpoints on one ref of another repository.
#[derive(Debug)]
pub struct Remote {
    store: GitStore,
    transport: Transport,
    reference: String,
    /// The ref that holds the copy.
    copy: String,
    author: Option<BString>,
}

impl Remote {
    /// Prepares to reach `reference` at `endpoint` with the settings of the user's `repo`.
    pub fn open(
        store: &GitStore,
        repo: &Repository,
        endpoint: &Endpoint,
        reference: &str,
        attendance: Attendance,
    ) -> Result<Self> {
        let transport = Transport::new(repo, store.repo(), endpoint, attendance);
        let name = format!("{} {reference}", endpoint.location());
        Ok(Self {
            store: store.clone(),
            transport: transport.map_err(Error::backend)?,
            reference: reference.into(),
            copy: format!(
                "{COPIES}/{:.16}",
                ObjectFormat::Sha256.hash(Kind::Blob, name.as_bytes())
            ),
            author: repo.identity(),
        })
    }

    /// The way to the other repository.
    pub fn transport(&self) -> &Transport {
        &self.transport
    }

    /// The remote as it was last seen. It does not connect.
    pub fn last_seen(&self) -> Result<Snapshot> {
        self.store.snapshot_at(self.store.repo().read_ref(&self.copy).map_err(Error::backend)?)
    }

    /// The remote as it is now.
    pub fn refresh(&self) -> Result<Snapshot> {
        self.store.snapshot_at(self.fetch().map_err(Error::backend)?)
    }

    /// Pushes what `fill` adds to the tip, and returns what it says.
    ///
    /// `fill` runs again each time that somebody else has pushed first.
    pub fn update<T>(&self, mut fill: impl FnMut(&mut Batch) -> Result<T>) -> Result<T> {
        self.replace(|base| {
            let mut batch = Batch::new(self.store.repo(), base)?;
            let value = fill(&mut batch)?;
            Ok((batch.commit(self.author.as_ref())?, value))
        })
    }

    /// Replaces the remote's whole history with what `edit` makes of each version of each
    /// checkpoint, adds a marker in the same push, and returns the checkpoints that changed.
    ///
    /// The commits no longer name the `unnamed` session. [`GitStore::destroy_unused`] removes the
    /// old history from this clone.
    pub fn rewrite(
        &self,
        edit: &mut Edit,
        unnamed: Option<&SessionId>,
        marker: Option<(&str, &MarkerFor)>,
    ) -> Result<Vec<CheckpointId>> {
        self.replace(|base| {
            let (tip, changed) = Rewriter::new(self.store.repo(), base, edit, unnamed)?.run()?;
            let rewritten = self.store.snapshot_at(tip.or(base.version()))?;
            let mut batch = Batch::new(self.store.repo(), &rewritten)?;
            if let Some((name, marker)) = marker
                && !rewritten.markers()?.contains_key(name)
            {
                batch.add_marker(name, &marker(&changed)?)?;
            }
            Ok((batch.commit(self.author.as_ref())?.or(tip), changed))
        })
    }

    /// Moves the remote's ref to the commit that `build` makes from its tip, if it makes one.
    fn replace<T>(
        &self,
        mut build: impl FnMut(&Snapshot) -> Result<(Option<ObjectId>, T)>,
    ) -> Result<T> {
        let (repo, mut races, mut refusals) = (self.store.repo(), 0, 0);
        let mut base = self.refresh()?;
        loop {
            let lock = repo.lock(PATIENCE).map_err(Error::backend)?;
            let (commit, value) = build(&base)?;
            let Some(commit) = commit else { return Ok(value) };
            let overlap = Overlap::between(repo, &self.copy, &base, commit)?;
            drop(lock);
            let pushed =
                self.transport.push(commit, &self.reference, base.version(), overlap.common);
            let Err(error) = pushed else {
                overlap.arrived();
                return repo.write_ref(&self.copy, commit).map(|()| value).map_err(Error::backend);
            };
            if matches!(error, backtrail_git::Error::TimedOut { .. }) {
                return Err(Error::backend(error));
            }
            // Those who have collided must not do so again.
            let spread = u64::from(races.min(8) + 1) * 50;
            let [a, b] = backtrail_fs::random_bytes();
            thread::sleep(Duration::from_millis(u64::from(u16::from_le_bytes([a, b])) % spread));
            let Ok(now) = self.refresh() else { return Err(Error::backend(error)) };
            match now.version() {
                // Only the answer was lost.
                Some(tip) if tip == commit => return Ok(value),
                tip if tip != base.version() => races += 1,
                _ if error.to_string().contains("lock") => refusals += 1,
                _ => return Err(Error::backend(error)),
            }
            if races > MAX_RACES || refusals > MAX_REFUSALS {
                return Err(Error::backend(error));
            }
            base = now;
        }
    }

    fn fetch(&self) -> backtrail_git::Result<Option<ObjectId>> {
        let (repo, name) = (self.store.repo(), self.reference.as_str());
        let (known, tip) = (repo.read_ref(&self.copy)?, self.transport.refs(&[name])?.remove(name));
        match tip {
            _ if tip == known => Ok(tip),
            None => repo.delete_ref(&self.copy).map(|()| None),
            Some(_) => {
                self.transport.fetch(&[format!("+{name}:{}", self.copy)], known.as_slice())?;
                repo.read_ref(&self.copy)
            }
        }
    }
}

impl PersistentStore for Remote {
    fn find(&self, prefix: &str) -> Result<Vec<CheckpointId>> {
        self.refresh()?.find(prefix)
    }

    fn read(&self, id: &CheckpointId) -> Result<Option<Checkpoint>> {
        self.refresh()?.read(id)
    }

    fn write(&self, request: &WriteRequest) -> Result<Outcome> {
        self.update(|batch| batch.write(request))
    }
}
