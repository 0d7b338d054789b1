//! Opens a new, resumed or forked session.

use std::sync::Arc;

use backtrail_fs::{Access, Context as _, Dir};
use serde::Deserialize as _;

use crate::blobs::Blobs;
use crate::disk::Job;
use crate::encode::Encoder;
use crate::files::{Thread, remove_leftover};
use crate::fork::fork;
use crate::guard::lock;
use crate::inventory::{Claim, Partition};
use crate::load::{Loaded, load};
use crate::place::Place;
use crate::session::{Seed, Session};
use crate::{
    Error, Note, Options, Restored, Result, SessionId, Start, Worktree, WorktreeOutcome, tombstone,
};

/// A session that is open, but whose work tree is not dealt with yet.
pub(crate) struct Prepared {
    session: Arc<Session>,
    restored: Restored,
    saved: Option<Worktree>,
}

/// Does all that can fail. `live` is the session that the caller has open, if any.
pub(crate) fn prepare(
    partition: &Partition,
    start: &Start,
    options: Options,
    live: Option<&Session>,
) -> Result<Prepared> {
    let opening = Opening { partition, options };
    match (start, live) {
        (Start::New, _) => opening.create(),
        (Start::Continue, _) => opening.resume(partition.select(None)?),
        (Start::Resume(id), _) => opening.resume(partition.select(Some(id))?),
        // Its lock is ours already.
        (Start::Fork(id), Some(live)) if live.id == *id && live.path.is_some() => {
            live.with_files(|_, dir| match dir {
                Some(dir) if Thread::Main.find(dir, Access::Read)?.is_some() => opening.fork(dir),
                _ => Err(Error::NotFound(id.clone())),
            })
        }
        (Start::Fork(id), _) => opening.fork(partition.select(Some(id))?.dir()),
    }
}

struct Opening<'a> {
    partition: &'a Partition,
    options: Options,
}

impl Opening<'_> {
    fn new_id(&self) -> SessionId {
        self.options.id.clone().unwrap_or_else(SessionId::random)
    }

    fn create(self) -> Result<Prepared> {
        let id = self.new_id();
        let place = match self.options.is_persistent() {
            true => Place::Stored(self.partition.create(&id)?.into()),
            false => Place::temporary(),
        };
        let (stamp, workspace) = (id.clone(), self.partition.workspace());
        let seed = Seed { id, stamp, workspace, place, stored: None, is_sent: false };
        let session = Session::start(seed, self.options)?;
        Ok(Prepared { session, restored: Restored::default(), saved: None })
    }

    fn resume(self, claim: Claim) -> Result<Prepared> {
        let mut loaded = load(claim.dir(), &Thread::Main, &self.options)?;
        let id = claim.id().clone();
        let stamp = self.options.id.clone().or(loaded.stamp.take()).unwrap_or_else(|| id.clone());
        let saved = loaded.tail.get("worktree-state");
        let saved = saved.and_then(|record| Worktree::deserialize(&record["worktreeSession"]).ok());
        let place = if self.options.is_persistent() {
            tidy(claim.dir(), &Thread::Main, &loaded)?;
            Blobs(claim.dir()).collect()?;
            Place::Stored(claim.into())
        } else {
            self.borrow(claim.dir(), &loaded, &id)?
        };
        let restored = Restored::of(&mut loaded);
        let session = self.open((id, stamp), place, loaded, true)?;
        // So that the title is within the end of the file even if no message follows.
        let refreshed = session.edit(|queue| Ok(queue.add_job(Job::Refresh)));
        refreshed.and_then(|_| session.write()).inspect_err(|_| session.abandon())?;
        Ok(Prepared { session, restored, saved })
    }

    fn fork(self, source: &Dir) -> Result<Prepared> {
        let (id, mut original) = (self.new_id(), load(source, &Thread::Main, &self.options)?);
        let (place, copy) = if self.options.is_persistent() {
            let (claim, copy) = fork(self.partition, &id, (source, &original), &self.options)?;
            (Place::Stored(claim.into()), Some(copy))
        } else {
            (self.borrow(source, &original, &id)?, None)
        };
        let mut restored = Restored::of(&mut original);
        let mut loaded = copy.unwrap_or(original);
        if place.claim().is_some() {
            restored.conversation = std::mem::take(&mut loaded.conversation);
            restored.metadata.session_replacements =
                std::mem::take(&mut loaded.rest.metadata.session_replacements);
        }
        let session = self.open((id.clone(), id), place, loaded, false)?;
        session
            .edit(|queue| Ok(queue.send(&Thread::Main, restored.conversation.iter().cloned())))?;
        Ok(Prepared { session, restored, saved: None })
    }

    /// Gives a session that stores nothing its own copy of the attachments.
    fn borrow(&self, source: &Dir, loaded: &Loaded, id: &SessionId) -> Result<Place> {
        let place = Place::temporary();
        if loaded.conversation.iter().any(|message| !message.attachments().is_empty()) {
            let encoder = Encoder::new(id, self.partition.workspace(), &self.options);
            Blobs(source).copy(&loaded.conversation, Blobs(place.dir()?), &encoder)?;
        }
        Ok(place)
    }

    fn open(
        self,
        (id, stamp): (SessionId, SessionId),
        place: Place,
        loaded: Loaded,
        is_sent: bool,
    ) -> Result<Arc<Session>> {
        let attachments = place.existing_dir().map(|dir| Blobs(dir).index()).transpose()?;
        let (workspace, stored) = (self.partition.workspace(), Some((loaded.chain, loaded.tail)));
        let session =
            Session::start(Seed { id, stamp, workspace, place, stored, is_sent }, self.options)?;
        session.edit(|queue| {
            queue.attachments = attachments.unwrap_or_default();
            Ok(())
        })?;
        Ok(session)
    }
}

/// Clears away what a killed writer left of a file that has been loaded and found sound.
pub(crate) fn tidy(session: &Dir, thread: &Thread, loaded: &Loaded) -> Result<()> {
    remove_leftover(session)?;
    // It may have written without flushing, and a later flush vouches for all before it.
    thread.open(session, Access::Edit)?.sync_data().context("sync", &thread.path(session))?;
    let removal = loaded.unfinished.as_ref().map(|uuid| tombstone::remove(session, thread, uuid));
    removal.transpose().map(drop)
}

impl Prepared {
    /// Enters the work tree. If that cannot be recorded, the session is closed.
    pub(crate) fn finish(self) -> Result<(Arc<Session>, Restored)> {
        let Self { session, mut restored, saved } = self;
        restored.worktree = WorktreeOutcome::restore(saved, &session.options);
        let (live, change) = match restored.worktree.clone() {
            WorktreeOutcome::Requested(worktree) => (Some(worktree.clone()), Some(Some(worktree))),
            WorktreeOutcome::Entered(worktree) => (Some(worktree), None),
            WorktreeOutcome::Gone(_) => (None, Some(None)),
            WorktreeOutcome::None | WorktreeOutcome::NotEntered(_) => (None, None),
        };
        restored.drop_caches = live.is_some() || change.is_some();
        *lock(&session.worktree) = live;
        if let Some(state) = change {
            let record = Note::Worktree(state).into_record();
            record
                .and_then(|it| session.note(&Thread::Main, it))
                .inspect_err(|_| session.abandon())?;
        }
        Ok((session, restored))
    }
}
