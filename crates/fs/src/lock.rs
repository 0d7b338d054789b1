use std::fs::{File, TryLockError};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};

use crate::{Context as _, Error, Result};

const LONGEST_PAUSE: Duration = Duration::from_millis(20);

type Take = fn(&File) -> std::result::Result<(), TryLockError>;

/// A lock between processes or threads, held until it is dropped.
///
/// The kernel releases it when its holder dies, so it is never stale. The lock
/// file stays: removing it would let two processes lock different files.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Takes the lock, or returns `None` if another holder has it.
    pub fn try_acquire(path: &Path) -> Result<Option<Self>> {
        Self::attempt(path, File::try_lock)
    }

    /// Takes the lock, waiting for at most `patience`.
    pub fn acquire(path: &Path, patience: Duration) -> Result<Self> {
        Self::wait(path, patience, File::try_lock)
    }

    /// Like [`Self::acquire`], but beside any others who share it.
    pub fn share(path: &Path, patience: Duration) -> Result<Self> {
        Self::wait(path, patience, File::try_lock_shared)
    }

    fn attempt(path: &Path, take: Take) -> Result<Option<Self>> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let file = rustix::fs::open(path, flags, Mode::RUSR | Mode::WUSR).context("open", path)?;
        Self::take(File::from(file), path, take)
    }

    /// Like [`Self::try_acquire`], for a lock file that is open. `path` names it in errors.
    pub fn try_hold(file: File, path: &Path) -> Result<Option<Self>> {
        Self::take(file, path, File::try_lock)
    }

    fn take(file: File, path: &Path, take: Take) -> Result<Option<Self>> {
        match take(&file) {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).context("lock", path),
        }
    }

    fn wait(path: &Path, patience: Duration, take: Take) -> Result<Self> {
        let start = Instant::now();
        let mut pause = Duration::from_micros(500);
        loop {
            if let Some(lock) = Self::attempt(path, take)? {
                return Ok(lock);
            }
            if start.elapsed() >= patience {
                return Err(Error::LockTimeout { path: path.into(), waited: patience });
            }
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while another thread's forked child still shares
        // the descriptor. If unlocking fails, closing releases the lock anyway.
        self.0.unlock().ok();
    }
}
