//! Brings an index up to date: many threads read, and one writes.

use std::io::{self, Read};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use backtrail_agents::{Agent, Digest};
use backtrail_corpus::Lane;

use crate::reader::{Batch, Bookmark, Reader};
use crate::writer::{Owner, Writer};
use crate::{Error, Index, Result, Shelf, checkpoints, corpus};

/// The writer keeps up with no more.
const MAX_READERS: usize = 4;
/// So many batches may wait, which keeps the readers busy while the writer ends a transaction.
const MAX_QUEUED: usize = 64;

/// Hears how many transcripts are done, and of how many that are known to be due.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// What an index is made from.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    /// The lane that it belongs to.
    pub lane: &'a Lane,
    /// The checkpoints at hand. What other clones have added stays.
    pub shelves: &'a [&'a dyn Shelf],
}

/// Something that the index lacks, since it could not be read.
#[derive(Clone, Debug)]
pub struct Skipped {
    /// The session or checkpoint.
    pub subject: String,
    /// Why not, worded like an error.
    pub reason: String,
}

impl Skipped {
    /// Sums some up in a sentence, if there are any.
    pub fn sum_up(all: &[Self]) -> Option<String> {
        let Self { subject, reason } = all.first()?;
        Some(match all.len() {
            1 => format!("Not all of {subject} can be read: {reason}."),
            count => {
                format!("{count} records cannot be read in full, such as {subject}: {reason}.")
            }
        })
    }
}

impl Index {
    /// Opens a lane's index with all that the sources have. One that is damaged is built anew.
    ///
    /// If there is anything to add, it waits at most `patience` for another process's update.
    pub fn current(sources: Sources, patience: Duration, progress: Progress) -> Result<Self> {
        if let Some(mut index) = Self::open(sources.lane)? {
            if index.is_current(sources).unwrap_or(false) {
                return Ok(index);
            } else if Self::is_read_only(sources.lane) {
                index.is_stale = true;
                return Ok(index);
            }
        }
        let lock = Self::lock(sources.lane, patience)?;
        if let Some(index) = Self::open(sources.lane)? {
            match index.update(sources, progress) {
                Err(Error::Damaged) => {}
                updated => return updated.map(|()| index),
            }
        }
        let index = Self::create(sources.lane, &lock)?;
        index.update(sources, progress).map(|()| index)
    }

    /// Lists what it lacks.
    pub fn skipped(&self) -> Result<Vec<Skipped>> {
        let read = |row: &rusqlite::Row| Ok(Skipped { subject: row.get(0)?, reason: row.get(1)? });
        let (subject, reason) = ("the latest work".into(), "the index is read-only here".into());
        let mut all = Vec::from_iter(self.is_stale.then_some(Skipped { subject, reason }));
        all.extend(self.rows("SELECT subject, reason FROM skipped", [], read)?);
        Ok(all)
    }

    fn is_current(&self, sources: Sources) -> Result<bool> {
        let mut is_current = corpus::is_current(self, sources.lane)?;
        checkpoints::require_shelves(self)?;
        for shelf in sources.shelves {
            is_current = is_current && checkpoints::is_current(self, *shelf)?;
        }
        Ok(is_current)
    }

    /// An index that has text which its sources no longer have counts as damaged.
    fn update(&self, sources: Sources, progress: Progress) -> Result<()> {
        let mut update = Update { writer: Writer::begin(self)?, progress, done: 0 };
        checkpoints::require_shelves(self)?;
        corpus::update(&mut update, sources.lane)?;
        for shelf in sources.shelves {
            checkpoints::update(&mut update, sources.lane, *shelf)?;
        }
        update.writer.commit()
    }
}

/// One transcript to read.
pub(crate) trait Job: Sync {
    fn owner(&self) -> &Owner;

    /// Opens it, and hands it to `read` with what a [`Reader`] must know.
    fn open(&self, read: &mut dyn FnMut(Opened) -> io::Result<()>) -> Result<()>;
}

pub(crate) struct Opened<'a> {
    /// With none, it is read as plain text.
    pub(crate) agent: Option<&'static dyn Agent>,
    pub(crate) is_aside: bool,
    pub(crate) from: Bookmark,
    pub(crate) bytes: &'a mut dyn Read,
}

/// How a job ended: where its next reading begins, and what this one found.
pub(crate) type Outcome = Result<(Bookmark, Digest)>;

enum Report {
    Batch(Batch),
    End(Box<Outcome>),
}

pub(crate) struct Update<'a> {
    pub(crate) writer: Writer<'a>,
    progress: Progress<'a>,
    done: u64,
}

impl Update<'_> {
    /// Reads transcripts side by side. `finish` hears of each once all its batches are written.
    pub(crate) fn run<J: Job>(
        &mut self,
        jobs: &[J],
        mut finish: impl FnMut(&Writer, &J, Outcome) -> Result<()>,
    ) -> Result<()> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let (next, total) = (AtomicUsize::new(0), self.done + jobs.len() as u64);
        std::thread::scope(|scope| {
            let (sender, reports) = sync_channel(MAX_QUEUED);
            for _ in 0..cores.min(MAX_READERS).min(jobs.len()) {
                let (sender, next) = (sender.clone(), &next);
                scope.spawn(move || {
                    while let Some(job) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
                        let end = Report::End(Box::new(read(job, &sender)));
                        if sender.send((job, end)).is_err() {
                            break;
                        }
                    }
                });
            }
            drop(sender);
            for (job, report) in reports {
                match report {
                    Report::Batch(batch) => self.writer.add(job.owner(), batch)?,
                    Report::End(outcome) => {
                        finish(&self.writer, job, *outcome)?;
                        self.done += 1;
                        (self.progress)(self.done, total);
                    }
                }
            }
            Ok(())
        })
    }
}

fn read<'j, J: Job>(job: &'j J, sender: &SyncSender<(&'j J, Report)>) -> Outcome {
    let mut send = |batch| {
        sender.send((job, Report::Batch(batch))).map_err(|_| io::ErrorKind::BrokenPipe.into())
    };
    let mut found = Default::default();
    job.open(&mut |Opened { agent, is_aside, from, bytes }| {
        let reader = Reader::new(&job.owner().session_id, is_aside, from, &mut send);
        found = match agent {
            Some(agent) => reader.read(agent, bytes)?,
            None => reader.read_text(bytes)?,
        };
        Ok(())
    })?;
    Ok(found)
}
