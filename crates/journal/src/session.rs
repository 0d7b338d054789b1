//! One open session: its queue, its files, and the timer between them.
//!
//! Locks are taken in the order `disk`, `place`, `front`. Only `front` is taken by an append, and
//! nobody holds it while waiting for the disk.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use backtrail_fs::{Context as _, Dir};
use jiff::Timestamp;
use serde_json::Value;

use crate::chain::Chain;
use crate::disk::{Disk, Job};
use crate::encode::Encoder;
use crate::files::Thread;
use crate::guard::lock;
use crate::inventory::Claim;
use crate::place::Place;
use crate::queue::{Gate, Queue};
use crate::sink::Outbox;
use crate::tail::Tail;
use crate::{Error, Event, Options, Result, SessionId, Ticket, Worktree};

/// How long a record waits for others to share its write.
const DELAY: Duration = Duration::from_millis(100);
const DELAY_WITH_SINK: Duration = Duration::from_millis(10);

pub(crate) struct Session {
    /// The id that it is listed under.
    pub id: SessionId,
    pub options: Options,
    pub encoder: Arc<Encoder>,
    /// Its transcript, unless it stores nothing.
    pub path: Option<PathBuf>,
    pub outboxes: Vec<Arc<Outbox>>,
    /// The work tree that the agent is in.
    pub worktree: Mutex<Option<Worktree>>,
    /// Held by an import, so that two cannot both take the last of the room.
    pub importing: Mutex<()>,
    disk: Mutex<Disk>,
    /// Empty once the session is closed.
    place: RwLock<Option<Place>>,
    front: Mutex<Front>,
    woken: Condvar,
}

struct Front {
    queue: Queue,
    deadline: Option<Instant>,
    /// Whether the timer sleeps until it is woken. If not, waking it would only cost time.
    is_timer_idle: bool,
    is_closed: bool,
}

/// What a session is made from.
pub(crate) struct Seed<'a> {
    pub id: SessionId,
    /// The id that its records are stamped with.
    pub stamp: SessionId,
    pub workspace: &'a Path,
    pub place: Place,
    /// What its transcript holds, if it has one.
    pub stored: Option<(Chain, Tail)>,
    /// Whether the sinks have had those messages.
    pub is_sent: bool,
}

impl Session {
    pub(crate) fn start(seed: Seed, options: Options) -> Result<Arc<Self>> {
        let Seed { id, stamp, workspace, place, stored, is_sent } = seed;
        let encoder = Arc::new(Encoder::new(&stamp, workspace, &options));
        let path = place.claim().map(|claim| Thread::Main.path(claim.dir()));
        let sent = stored.as_ref().filter(|_| is_sent).map(|(chain, _)| chain);
        let (gate, outboxes) = match path {
            None => (Gate::Off, Vec::new()),
            Some(_) => (
                if stored.is_some() { Gate::Open } else { Gate::Holding },
                Outbox::start_all(&options, sent.unwrap_or(&Chain::default()))
                    .context("start a thread for", workspace)?,
            ),
        };
        let mut disk = Disk::default();
        let progress = Arc::clone(&disk.progress);
        let mut queue = Queue::new(stamp, Arc::clone(&encoder), outboxes.clone(), progress, gate);
        if let Some((chain, tail)) = stored {
            queue.adopt(Thread::Main, chain);
            disk.adopt(Thread::Main);
            disk.tail = tail;
        }
        let session = Arc::new(Self {
            id,
            options,
            encoder,
            path,
            outboxes,
            worktree: Mutex::default(),
            importing: Mutex::default(),
            disk: disk.into(),
            place: Some(place).into(),
            front: Front { queue, deadline: None, is_timer_idle: false, is_closed: false }.into(),
            woken: Condvar::new(),
        });
        if gate != Gate::Off {
            let shared = Arc::clone(&session);
            let timer = thread::Builder::new().name("journal".into()).spawn(move || shared.tick());
            timer.context("start a thread for", workspace).inspect_err(|_| session.abandon())?;
        }
        Ok(session)
    }

    /// Changes the queue, and sees to it that new jobs are done soon.
    pub(crate) fn edit<T>(&self, change: impl FnOnce(&mut Queue) -> Result<T>) -> Result<T> {
        let mut front = lock(&self.front);
        if front.is_closed {
            return Err(Error::Closed);
        }
        let changed = change(&mut front.queue);
        if front.deadline.is_none() && front.queue.has_jobs() {
            let delay = if self.outboxes.is_empty() { DELAY } else { DELAY_WITH_SINK };
            front.deadline = Some(Instant::now() + delay);
            if front.is_timer_idle {
                self.woken.notify_one();
            }
        }
        changed
    }

    /// Like [`Self::edit`], with the time. The caller's clock runs before any lock is taken.
    pub(crate) fn add<T>(&self, add: impl FnOnce(&mut Queue, Timestamp) -> Result<T>) -> Result<T> {
        let now = self.options.clock.now();
        self.edit(|queue| add(queue, now))
    }

    pub(crate) fn note(&self, thread: &Thread, record: Value) -> Result<Ticket> {
        self.add(|queue, now| queue.add_note(thread, record, now))
    }

    /// Does `work` while the session cannot be closed.
    pub(crate) fn with_place<T>(&self, work: impl FnOnce(&Place) -> Result<T>) -> Result<T> {
        work(
            self.place
                .read()
                .unwrap_or_else(PoisonError::into_inner)
                .as_ref()
                .ok_or(Error::Closed)?,
        )
    }

    /// Does `work` on the session's directory, if it has one, while no job runs.
    pub(crate) fn with_files<T>(
        &self,
        work: impl FnOnce(&mut Disk, Option<&Dir>) -> Result<T>,
    ) -> Result<T> {
        let mut disk = lock(&self.disk);
        self.drain(&mut disk)?;
        self.with_place(|place| work(&mut disk, place.claim().map(Claim::dir)))
    }

    /// Does the queued jobs, and does not sync.
    pub(crate) fn write(&self) -> Result<()> {
        self.drain(&mut lock(&self.disk))
    }

    pub(crate) fn flush(&self) -> Result<()> {
        self.with_files(|disk, _| disk.sync())
    }

    fn drain(&self, disk: &mut Disk) -> Result<()> {
        self.with_place(|place| {
            let mut front = lock(&self.front);
            front.deadline = None;
            disk.backlog.extend(front.queue.take_jobs());
            drop(front);
            place.claim().map_or(Ok(()), |claim| disk.drain(claim, &self.encoder))
        })
    }

    /// After a failed write the session takes nothing new but keeps its lock, for another try.
    pub(crate) fn close(&self) -> Result<()> {
        let gate = self.stop();
        let mut disk = lock(&self.disk);
        // A failed sync is never made good, so only a new writer can go on from there.
        let mut synced = Ok(());
        for job in [None, Some(Job::Refresh).filter(|_| gate == Gate::Open)] {
            disk.backlog.extend(job);
            match self.drain(&mut disk) {
                Err(Error::Closed | Error::SyncFailedBefore { .. }) => {}
                drained => drained?,
            }
            synced = synced.and(disk.sync());
        }
        synced.and(self.release(gate))
    }

    /// Lets go of a session that nobody can close any more.
    pub(crate) fn abandon(&self) {
        if let Err(error) = self.close() {
            self.release(Gate::Open).ok();
            self.options.report(Event::CloseFailed(error));
        }
    }

    fn stop(&self) -> Gate {
        let mut front = lock(&self.front);
        front.is_closed = true;
        self.woken.notify_one();
        let (gate, unsent) = (front.queue.gate(), self.outboxes.iter().map(|it| it.close()).sum());
        drop(front);
        if unsent > 0 {
            self.options.report(Event::Unsent(unsent));
        }
        gate
    }

    fn release(&self, gate: Gate) -> Result<()> {
        match self.place.write().unwrap_or_else(PoisonError::into_inner).take() {
            Some(Place::Stored(claim)) if gate == Gate::Holding => claim.discard(),
            _ => Ok(()),
        }
    }

    fn tick(&self) {
        while self.sleep(lock(&self.front)) {
            match self.write() {
                Ok(()) | Err(Error::Closed) => {}
                Err(error) => self.options.report(Event::WriteFailed(error)),
            }
        }
    }

    /// Waits for the deadline, or returns false once the session is closed.
    fn sleep(&self, mut front: MutexGuard<Front>) -> bool {
        while !front.is_closed {
            front.is_timer_idle = front.deadline.is_none();
            front = match front.deadline.map(|at| at.saturating_duration_since(Instant::now())) {
                Some(Duration::ZERO) => return true,
                Some(left) => {
                    self.woken.wait_timeout(front, left).unwrap_or_else(PoisonError::into_inner).0
                }
                None => self.woken.wait(front).unwrap_or_else(PoisonError::into_inner),
            };
        }
        false
    }
}
