//! What one session's directory holds, live or detached.

use std::fs::Metadata;

use backtrail_fs::{Access, Context as _, Dir, Document, Identity, Lock};
use serde::{Deserialize, Serialize};

use super::name::{FORKING, INTENT, LOCK, Request, TRANSCRIPT};
use super::proof::{Opened, prove_entry, prove_private, refuse, visit};
use super::stored::Stored;
use crate::layout::{ATTACHMENTS, BLOBS, MANIFESTS, SIDECHAINS, UPLOADS};
use crate::{Error, Result, SessionId};

/// The marker of an unfinished fork.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(super) struct Forking {}

impl Document for Forking {
    const FORMAT: u32 = 1;
}

impl Document for Request {
    const FORMAT: u32 = 1;
}

/// Where a live session is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// Nothing is in its transcript yet.
    Empty,
    Forking,
    Published,
    /// It has an intent, if only half of one.
    Doomed,
}

/// A session's directory and files, as they all were at one moment.
#[derive(Debug)]
pub(super) struct Session {
    pub(super) dir: Dir,
    pub(super) metadata: Metadata,
    pub(super) transcript: Option<Opened>,
    pub(super) lock: Option<Opened>,
    pub(super) intent: Option<Stored<Request>>,
    pub(super) is_forking: bool,
}

impl Session {
    /// Opens and checks the live session `id`, or returns `None` if nothing has that name.
    pub(super) fn live(partition: &Dir, id: &SessionId) -> Result<Option<Self>> {
        visit(partition, id.as_str(), |dir| {
            let session = Self::read(dir)?;
            session.check_live(id).map(|()| session)
        })
    }

    /// Opens what is in `dir`, and checks only that each file is of the right kind.
    pub(super) fn read(dir: Dir) -> Result<Self> {
        // A marker comes before the transcript and goes after it, so it is read first both times.
        let names = [FORKING, INTENT, LOCK, TRANSCRIPT];
        let [forking, intent, lock, transcript] = names.map(|name| Opened::at(&dir, name));
        let files = [forking?, intent?, lock?, transcript?];
        for (name, file) in names.iter().zip(&files) {
            prove_entry(&dir, name, file.as_ref().map(Opened::identity))?;
        }
        dir.dir(SIDECHAINS)?;
        if let Some(attachments) = dir.dir(ATTACHMENTS)? {
            [BLOBS, MANIFESTS, UPLOADS]
                .iter()
                .try_for_each(|name| attachments.dir(name).map(drop))?;
        }
        let [forking, intent, lock, transcript] = files;
        Ok(Self {
            is_forking: forking.as_ref().map(Stored::<Forking>::read).transpose()?.is_some(),
            intent: intent.as_ref().map(Stored::read).transpose()?,
            metadata: dir.metadata()?,
            dir,
            transcript,
            lock,
        })
    }

    fn check_live(&self, id: &SessionId) -> Result<()> {
        if self.state() == State::Empty {
            return Ok(());
        }
        prove_private(&self.dir)?;
        let reason = match &self.intent {
            Some(_) if self.is_forking => "is being both forked and deleted",
            Some(_) if !self.has_content() => "is being deleted, but has no transcript",
            Some(Stored::Whole(intent)) if intent.session_id != *id => {
                "holds the intent to delete another session"
            }
            _ if self.has_content() && self.lock.is_none() => "has a transcript, but no lock",
            _ => return Ok(()),
        };
        refuse(self.dir.path(), reason)
    }

    fn has_content(&self) -> bool {
        self.transcript.as_ref().is_some_and(|transcript| transcript.metadata.len() > 0)
    }

    pub(super) fn state(&self) -> State {
        match self {
            Self { intent: Some(_), .. } => State::Doomed,
            Self { is_forking: true, .. } => State::Forking,
            _ if self.has_content() => State::Published,
            _ => State::Empty,
        }
    }

    /// Its transcript and its lock, which it must have.
    pub(super) fn files(&self) -> Result<(&Opened, &Opened)> {
        match (&self.transcript, &self.lock) {
            (Some(transcript), Some(lock)) => Ok((transcript, lock)),
            _ => refuse(self.dir.path(), "lacks its transcript or its lock"),
        }
    }

    /// Takes the lock of the live session `id`, then reads the session under it.
    ///
    /// Returns `None` if the session has gone, or is another one by now.
    pub(super) fn hold(partition: &Dir, id: &SessionId) -> Result<Option<(Self, Held)>> {
        let Some(dir) = partition.dir(id.as_str())? else { return Ok(None) };
        let Some(held) = Held::take(&dir, Error::Locked(id.clone()))? else { return Ok(None) };
        let is_ours =
            |found: &Self| found.lock.as_ref().map(Opened::identity) == Some(held.identity);
        Ok(Self::live(partition, id)?.filter(is_ours).map(|session| (session, held)))
    }
}

/// A directory's `.lock`, held until this is dropped.
#[derive(Debug)]
pub(super) struct Held {
    _lock: Lock,
    identity: Identity,
    pub(super) metadata: Metadata,
}

impl Held {
    /// Fails with `busy` if another holder has it, and returns `None` if there is no such file.
    pub(super) fn take(dir: &Dir, busy: Error) -> Result<Option<Self>> {
        let Some(file) = dir.file(LOCK, Access::Edit)? else { return Ok(None) };
        let path = dir.path().join(LOCK);
        let metadata = file.metadata().context("inspect", &path)?;
        let lock = Lock::try_hold(file, &path)?.ok_or(busy)?;
        Ok(Some(Self { _lock: lock, identity: Identity::of(&metadata), metadata }))
    }

    /// Fails unless this is still the lock of `dir`.
    pub(super) fn prove(&self, dir: &Dir) -> Result<()> {
        prove_entry(dir, LOCK, Some(self.identity))
    }
}
