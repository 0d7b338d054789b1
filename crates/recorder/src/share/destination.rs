//! Where checkpoints are shared, and one way to talk to either kind of place.

use std::collections::BTreeMap;

use backtrail_checkpoint::backend::FileSet;
use backtrail_checkpoint::{
    CheckpointId, Error as StoreError, Outcome, PersistentStore as _, SessionId, WriteRequest,
};
use backtrail_git::{Attendance, Direction, Endpoint, without_credentials};
use backtrail_store_git::{ENTIRE_BRANCH, Edit, MarkerFor, REF, Remote, Snapshot};
use backtrail_store_s3::{S3Error, S3Store};
use jiff::Timestamp;

use super::memory::Memory;
use crate::{Error, Recorder, Result};

type StoreResult<T> = backtrail_checkpoint::Result<T>;
/// Sends one request to a destination.
pub(super) type Write<'a> = dyn FnMut(&WriteRequest) -> StoreResult<Outcome> + 'a;

/// A git remote, a git URL or an `s3://` URL.
#[derive(Clone, Debug)]
pub struct Destination {
    name: String,
    /// Where it is pushed to, unless it is a bucket.
    endpoint: Option<Endpoint>,
}

impl Destination {
    /// The remote's name, or else its URL without credentials.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its URL or path, without credentials.
    pub fn location(&self) -> String {
        self.endpoint.as_ref().map_or_else(|| self.name.clone(), Endpoint::location)
    }

    pub(super) fn remote(&self) -> Option<&str> {
        self.endpoint.as_ref()?.remote()
    }

    pub(crate) fn failed(&self, source: impl Into<Error>) -> Error {
        match source.into() {
            error @ (Error::Checkpoint(StoreError::Backend(_)) | Error::Git(_)) => {
                Error::Destination { name: self.name.clone(), source: Box::new(error) }
            }
            error => error,
        }
    }
}

impl Recorder {
    /// Finds what a remote's name, a URL or a path stands for. It does not connect.
    pub fn destination(&self, name: &str) -> Result<Destination> {
        if name.starts_with("s3://") {
            let name = without_credentials(name.trim_end_matches('/'));
            return Ok(Destination { name, endpoint: None });
        }
        let mut endpoint = self.repo().endpoint(name, Direction::Push)?;
        if endpoint.remote().is_none() {
            // A remote's URL means that remote, and so only the commits that it has.
            for remote in self.repo().remotes()? {
                let named = self.repo().endpoint(&remote, Direction::Push).ok();
                endpoint = named.filter(|named| named.is_at(&endpoint)).unwrap_or(endpoint);
            }
        }
        let name = endpoint.remote().map_or_else(|| endpoint.location(), str::to_owned);
        Ok(Destination { name, endpoint: Some(endpoint) })
    }

    /// The destination in the settings, if the user has chosen one.
    pub fn chosen_destination(&self) -> Result<Option<Destination>> {
        let settings = crate::Settings::load(self.repo().env(), Some(self.repo()))?;
        settings.sharing().remote().map(|name| self.destination(name)).transpose()
    }

    /// Where `fetch` looks unless it is told: there, or where it last did, or at the code's remote.
    pub fn default_source(&self) -> Result<Destination> {
        if let Some(chosen) = self.chosen_destination()? {
            return Ok(chosen);
        }
        let remotes = self.repo().remotes()?;
        let usual = remotes.iter().find(|name| *name == "origin" || remotes.len() == 1);
        let name = self.last_fetch()?.map(|last| last.from).or(usual.cloned());
        self.destination(&name.ok_or(Error::NoSource)?)
    }

    /// The chosen destination, and the others that this clone has pushed to or fetched from.
    pub fn known_destinations(&self) -> Result<Vec<Destination>> {
        let mut all = Vec::from_iter(self.chosen_destination()?);
        for (name, location) in Memory::places(self.state())? {
            // The remote may have been removed since, or lead elsewhere now.
            let named = self.destination(&name).ok().filter(|one| one.location() == location);
            if all.iter().all(|one| one.location() != location) {
                all.push(named.map_or_else(|| self.destination(&location), Ok)?);
            }
        }
        Ok(all)
    }

    pub(crate) fn connect(
        &self,
        destination: &Destination,
        direction: Direction,
        attendance: Attendance,
    ) -> Result<Connection> {
        Ok(match self.open_ref(destination, REF, direction, attendance)? {
            Some(remote) => Connection::Git(Box::new(remote)),
            None => Connection::S3(Box::new(S3Store::open(self.repo().env(), &destination.name)?)),
        })
    }

    /// Entire's branch at a destination, if this clone writes for Entire and that can have one.
    pub(crate) fn entire_branch_at(
        &self,
        destination: &Destination,
        attendance: Attendance,
    ) -> Result<Option<Remote>> {
        if !self.settings().writes_entire() {
            return Ok(None);
        }
        self.open_ref(destination, ENTIRE_BRANCH, Direction::Push, attendance)
    }

    fn open_ref(
        &self,
        destination: &Destination,
        reference: &str,
        direction: Direction,
        attendance: Attendance,
    ) -> Result<Option<Remote>> {
        let endpoint = match (&destination.endpoint, destination.remote(), direction) {
            (None, ..) => return Ok(None),
            (_, Some(remote), Direction::Fetch) => self.repo().endpoint(remote, direction)?,
            (Some(endpoint), ..) => endpoint.clone(),
        };
        let store = self.checkpoints().own();
        Ok(Some(Remote::open(store, self.repo(), &endpoint, reference, attendance)?))
    }
}

/// The store at a destination.
pub(crate) enum Connection {
    Git(Box<Remote>),
    S3(Box<S3Store>),
}

/// What a destination holds. That of a git remote is one moment's.
#[derive(Clone, Copy)]
pub(crate) enum View<'a> {
    Git(&'a Snapshot),
    S3(&'a S3Store),
}

impl Connection {
    /// Looks at it as it is now.
    pub(crate) fn look<T>(&self, read: impl FnOnce(View) -> Result<T>) -> Result<T> {
        match self {
            Self::Git(remote) => read(View::Git(&remote.refresh()?)),
            Self::S3(store) => read(View::S3(store)),
        }
    }

    /// What this clone still has of it from the last time.
    pub(crate) fn last_seen(&self) -> Result<Option<Snapshot>> {
        match self {
            Self::Git(remote) => Ok(Some(remote.last_seen()?)),
            Self::S3(_) => Ok(None),
        }
    }

    /// Has `fill` write to it. A git remote takes all or nothing, and may have it start over.
    pub(super) fn send<T>(
        &self,
        mut fill: impl FnMut(View, &mut Write) -> StoreResult<T>,
    ) -> StoreResult<T> {
        match self {
            Self::Git(remote) => {
                remote.update(|batch| fill(View::Git(batch.base()), &mut |one| batch.write(one)))
            }
            Self::S3(store) => fill(View::S3(store), &mut |request| store.write(request)),
        }
    }

    /// Applies `edit` to all that it holds or has held, and leaves a marker unless it has that.
    pub(crate) fn rewrite(
        &self,
        edit: &mut Edit,
        unnamed: Option<&SessionId>,
        (name, marker): (&str, &MarkerFor),
    ) -> StoreResult<()> {
        match self {
            Self::Git(remote) => remote.rewrite(edit, unnamed, Some((name, marker))).map(drop),
            Self::S3(store) => {
                // Whoever sees the marker must find the copies cleaned.
                let changed = store.rewrite(edit)?;
                if !store.markers()?.contains_key(name) {
                    store.add_marker(name, &marker(&changed)?)?;
                    // Somebody who looked just before may have written meanwhile.
                    store.rewrite(edit)?;
                }
                Ok(())
            }
        }
    }
}

impl View<'_> {
    pub(crate) fn markers(self) -> StoreResult<BTreeMap<String, Vec<u8>>> {
        match self {
            Self::Git(snapshot) => snapshot.markers(),
            Self::S3(store) => store.markers(),
        }
    }

    pub(crate) fn files(self, id: &CheckpointId) -> StoreResult<FileSet> {
        match self {
            Self::Git(snapshot) => snapshot.files(id),
            Self::S3(store) => store.files(id),
        }
    }

    /// Hands over every version that it has kept, with its writer and its time if they are known.
    pub(crate) fn visit(
        self,
        each: &mut dyn FnMut(
            StoreResult<FileSet>,
            Option<String>,
            Option<Timestamp>,
        ) -> StoreResult<()>,
    ) -> StoreResult<()> {
        match self {
            Self::Git(snapshot) => snapshot.visit(&mut |files, commit| {
                each(
                    files,
                    Some(commit.author.to_string()),
                    Timestamp::from_second(commit.time).ok(),
                )
            }),
            Self::S3(store) => {
                store.visit(&mut |files, at| each(Ok(files.clone()), None, Some(at)))
            }
        }
    }
}

/// Whether an error would strike every other checkpoint too, so that there is no point in going on.
pub(crate) fn is_general(error: &StoreError) -> bool {
    use S3Error as S3;
    use backtrail_git::Error as Git;
    match error {
        StoreError::Source(_) => true,
        StoreError::Backend(inner) => {
            let is_damage = matches!(
                inner.downcast_ref(),
                Some(S3::Damaged { .. } | S3::File(_) | S3::Missing { .. } | S3::TooLarge { .. })
            ) || matches!(
                inner.downcast_ref(),
                Some(Git::Malformed { .. } | Git::Missing { .. } | Git::WrongKind { .. })
            );
            !is_damage
        }
        // A stream passes its store's error on inside an I/O error.
        StoreError::Read { source, .. } => {
            matches!(source.get_ref().and_then(|e| e.downcast_ref()), Some(S3::Unreachable { .. }))
        }
        _ => false,
    }
}
