//! Sharing that nobody has to ask for, and how it stands.

use std::thread;
use std::time::{Duration, Instant};

use backtrail_fs::{Lock, ensure_private_dir};
use backtrail_git::Attendance;
use jiff::{SignedDuration, Timestamp};

use super::memory::Memory;
use super::{Destination, PushOptions, Pushed, announcements};
use crate::problems::sentence;
use crate::{Error, Problem, Recorder, Result, describe};

/// How the worker runs git.
pub(super) const UNATTENDED: Attendance = Attendance::Unattended(Duration::from_secs(10 * 60));
const CODE: &str = "share-failed";

/// Where a clone's checkpoints go, and how many have not gone.
#[derive(Debug)]
pub struct Sharing {
    /// Where they go.
    pub destination: Destination,
    /// Whether their transcripts do.
    pub with_transcripts: bool,
    /// How many may go, and have not yet.
    pub due: usize,
    /// How many stay, since no pushed commit has them or they were fetched from elsewhere.
    pub held: usize,
    /// Whether a worker is at it, or waits for git to finish a push.
    pub is_busy: bool,
}

impl Recorder {
    /// Says how sharing stands, if a destination is chosen. It does not connect.
    ///
    /// It waits at most `patience` for a worker that is sharing.
    pub fn sharing(&self, patience: Duration) -> Result<Option<Sharing>> {
        let Some(destination) = self.chosen_destination()? else { return Ok(None) };
        let start = Instant::now();
        let is_busy = loop {
            match self.is_sharing()? {
                true if start.elapsed() < patience => thread::sleep(Duration::from_millis(20)),
                is_busy => break is_busy,
            }
        };
        let memory = Memory::load(self.state(), &destination)?;
        let store = self.checkpoints().own().snapshot()?;
        let due = self.due_checkpoints(&memory, &self.pushed_tips(&destination)?, &store)?;
        let mut held = store.find("")?;
        held.retain(|id| !memory.shared.contains(id) && !due.contains(id));
        let with_transcripts = self.settings().sharing().transcripts;
        Ok(Some(Sharing {
            destination,
            with_transcripts,
            due: due.len(),
            held: held.len(),
            is_busy,
        }))
    }

    /// Sends what is due to the chosen destination. The caller is a worker, with no lock.
    pub(crate) fn share_in_background(&self) -> Result<()> {
        if self.settings().sharing().remote().is_none() || !self.is_enabled() {
            return Ok(());
        }
        ensure_private_dir(&self.state().sharing())?;
        // One worker queues behind the one that is sharing, and will see all that later ones would.
        let Some(place) = Lock::try_acquire(&self.state().lock("sharing-next"))? else {
            return Ok(());
        };
        let _lock = loop {
            self.await_pushes()?;
            let announced = announcements(self.state())?;
            let lock = self.lock_sharing()?;
            if announcements(self.state())?.iter().all(|path| announced.contains(path)) {
                break lock;
            }
        };
        drop(place);
        let is_announced = self.settle_announcements()?;
        let Some(to) = self.chosen_destination()? else { return Ok(()) };
        if self.is_worth_trying(&to, is_announced)? {
            let options = PushOptions { all: false, dry_run: false, attendance: UNATTENDED };
            self.note_outcome(&to, &self.push_locked(&to, options))?;
        }
        Ok(())
    }

    /// Keeps the failure of a push as a problem, or resolves that.
    pub(crate) fn note_outcome(&self, to: &Destination, pushed: &Result<Pushed>) -> Result<()> {
        let failure = match pushed {
            Ok(pushed) => pushed.failed.first().map(|one| one.reason.clone()),
            Err(error) => Some(describe(error)),
        };
        // A destination that the user has only tried out is not retried.
        if !self.is_chosen(to) {
            return Ok(());
        }
        let Some(failure) = failure else {
            return self.problems().resolve(CODE, "");
        };
        let mut memory = Memory::load(self.state(), to)?;
        let count = memory.failures.map_or(0, |(count, _)| count).saturating_add(1);
        memory.failures = Some((count, Timestamp::now()));
        memory.save(self.state())?;
        let message = sentence(&format!("sharing failed, and will be tried again: {failure}"));
        let hint = match pushed {
            Err(Error::Destination { .. }) | Ok(_) => None,
            Err(error) => error.hint(),
        };
        let hint =
            hint.unwrap_or("Run `backtrail push` to try now. It can ask for a password.".into());
        self.problems().report("", &Problem::new(CODE, message, hint)).map(drop)
    }

    /// Whether there is anything to send. After a few failures it waits, unless the user pushes.
    fn is_worth_trying(&self, to: &Destination, is_announced: bool) -> Result<bool> {
        let mut memory = Memory::load(self.state(), to)?;
        if let Some((count, at)) = memory.failures {
            let pause = SignedDuration::from_mins((1 << count.min(8)) >> 2);
            return Ok(is_announced || Timestamp::now().duration_since(at).abs() >= pause);
        }
        // That push may have deleted the ref, as `git push --mirror` does.
        if is_announced && memory.seen.is_some() {
            return Ok(true);
        }
        let (tips, store) = (self.pushed_tips(to)?, self.checkpoints().own().snapshot()?);
        if !tips.is_subset(&memory.tips) && !self.is_caught_up()? {
            return Ok(true);
        }
        if !self.due_checkpoints(&memory, &tips, &store)?.is_empty() {
            return Ok(true);
        }
        if (&tips, store.version()) != (&memory.tips, memory.version) {
            (memory.tips, memory.version) = (tips, store.version());
            memory.save(self.state())?;
        }
        Ok(false)
    }

    fn is_sharing(&self) -> Result<bool> {
        let is_taken =
            |name| Lock::try_acquire(&self.state().lock(name)).map(|lock| lock.is_none());
        Ok(!announcements(self.state())?.is_empty() || is_taken("sharing")?)
    }
}
