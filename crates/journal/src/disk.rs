//! Carries out the queue's jobs, in their order.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::Sender;

use backtrail_fs::{Access, Context as _, Dir};
use serde_json::Value;

use crate::appender::{Appender, write_all};
use crate::encode::Encoder;
use crate::files::Thread;
use crate::inventory::Claim;
use crate::tail::{Tail, Window};
use crate::ticket::Progress;
use crate::{Error, Removal, Result, tombstone};

/// How many files are kept open while they wait for a flush.
const MAX_OPEN: usize = 32;

pub(crate) enum Job {
    /// Adds whole lines to a file. The first job of a file has its header, and creates it.
    Append(Thread, Vec<u8>),
    /// Notes metadata for the next refresh.
    Remember(Value),
    /// Says that all up to this number is written.
    Reach(u64),
    /// Writes the metadata that pickers need again.
    Refresh,
    Remove(Thread, String, Sender<Result<Removal>>),
}

/// The files of a session, with the jobs that are not done yet.
#[derive(Default)]
pub(crate) struct Disk {
    pub backlog: VecDeque<Job>,
    pub tail: Tail,
    pub progress: Arc<Progress>,
    existing: BTreeSet<Thread>,
    open: BTreeMap<Thread, Appender>,
    unsynced: BTreeSet<Thread>,
    /// The file whose sync failed. The system may have dropped its pages and would not say so
    /// again, so no later flush can be trusted.
    doubted: Option<PathBuf>,
}

impl Disk {
    /// Notes a file that an earlier writer made.
    pub(crate) fn adopt(&mut self, thread: Thread) {
        self.existing.insert(thread);
    }

    /// Does the jobs. One that fails stays, with all that follow it.
    pub(crate) fn drain(&mut self, claim: &Claim, encoder: &Encoder) -> Result<()> {
        match self.work(claim, encoder) {
            // On a network file system a directory can be out of reach for a moment.
            Err(Error::Io { source, .. }) if is_unreachable(&source) => {
                claim.reprove().and_then(|()| self.work(claim, encoder))
            }
            drained => drained,
        }
    }

    pub(crate) fn sync(&mut self) -> Result<()> {
        if let Some(path) = self.doubted.clone() {
            return Err(Error::SyncFailedBefore { path });
        }
        for thread in std::mem::take(&mut self.unsynced) {
            let Some(file) = self.open.get(&thread) else { continue };
            file.sync().inspect_err(|_| self.doubted = Some(file.path().into()))?;
        }
        // A session can have more subagents than a process may have files.
        self.open.retain(|thread, _| *thread == Thread::Main);
        self.progress.flushed.store(self.progress.written.load(SeqCst), SeqCst);
        Ok(())
    }

    fn work(&mut self, claim: &Claim, encoder: &Encoder) -> Result<()> {
        while let Some(job) = self.backlog.pop_front() {
            match job {
                Job::Append(thread, mut lines) => {
                    self.gather(&thread, &mut lines);
                    if let Err(error) = self.append(claim, &thread, &mut lines) {
                        self.backlog.push_front(Job::Append(thread, lines));
                        return Err(error);
                    }
                }
                Job::Remember(record) => self.tail.remember(record),
                Job::Reach(number) => _ = self.progress.written.fetch_max(number, SeqCst),
                Job::Refresh => self.refresh(claim.dir(), encoder)?,
                Job::Remove(thread, uuid, reply) => {
                    // The caller may have stopped waiting.
                    let remove = |()| tombstone::remove(claim.dir(), &thread, &uuid);
                    reply.send(claim.reprove().and_then(remove)).ok();
                }
            }
        }
        Ok(())
    }

    /// Takes the appends to the same file that come next, so that one write does them all.
    fn gather(&mut self, thread: &Thread, lines: &mut Vec<u8>) {
        let mut reached = None;
        while let Some(job) = self.backlog.pop_front() {
            match job {
                Job::Append(next, more) if next == *thread => lines.extend(more),
                Job::Remember(record) => self.tail.remember(record),
                Job::Reach(number) => reached = reached.max(Some(number)),
                other => {
                    self.backlog.push_front(other);
                    break;
                }
            }
        }
        reached.into_iter().for_each(|number| self.backlog.push_front(Job::Reach(number)));
    }

    /// Writes `lines`. After a failure they are those that are not wholly in the file.
    fn append(&mut self, claim: &Claim, thread: &Thread, lines: &mut Vec<u8>) -> Result<()> {
        if !self.existing.contains(thread) {
            claim.reprove()?;
            thread.publish(claim.dir(), |file| write_all(file, lines, &mut 0))?;
            self.existing.insert(thread.clone());
            return Ok(());
        }
        if self.open.len() > MAX_OPEN {
            self.sync()?;
        }
        let length = self.open.get(thread).and_then(Appender::length);
        let file = match (length, self.open.entry(thread.clone())) {
            (Some(_), Entry::Occupied(open)) => open.into_mut(),
            (_, entry) => entry.insert_entry(Appender::open(claim, thread)?).into_mut(),
        };
        self.unsynced.insert(thread.clone());
        file.append(length.unwrap_or(0), lines)
    }

    fn refresh(&mut self, session: &Dir, encoder: &Encoder) -> Result<()> {
        let file = Thread::Main.open(session, Access::Read)?;
        self.tail.absorb(&Window::read(&file).context("read", &Thread::Main.path(session))?);
        let lines = self.tail.records().map(|record| encoder.note(record));
        let lines = lines.collect::<Result<Vec<_>>>()?.concat();
        if !lines.is_empty() {
            self.backlog.push_front(Job::Append(Thread::Main, lines));
        }
        Ok(())
    }
}

fn is_unreachable(error: &io::Error) -> bool {
    use ErrorKind::{NotFound, StaleNetworkFileHandle, TimedOut};
    matches!(error.kind(), NotFound | StaleNetworkFileHandle | TimedOut)
}
