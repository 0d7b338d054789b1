//! The time and memory of other processes, detached ones included.
//!
//! The kernel charges a process with its children's use once it has waited for them. A worker
//! outlives the hook that started it, so this process adopts it and then waits.

use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike as _;
use rustix::io::Errno;
use rustix::process::{WaitOptions, wait};

use crate::Result;

/// What some work took.
#[derive(Clone, Copy)]
pub(super) struct Cost {
    /// The wall time until it returned.
    pub(super) blocking: Duration,
    /// The CPU time of every process that it started, to their end.
    pub(super) total: Duration,
}

#[cfg(target_os = "linux")]
pub(super) fn adopt_orphans() -> Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn adopt_orphans() -> Result<()> {
    Err("the benchmark needs Linux, where it can wait for detached workers".into())
}

/// Waits until every descendant has ended.
pub(super) fn settle() -> Result<()> {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((_, status))) if status.exit_status() != Some(0) => {
                return Err(format!("a detached process failed: {status:?}").into());
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(Errno::CHILD) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
    }
}

/// Runs `work` with no other descendant alive, and waits for those that it leaves behind.
pub(super) fn cost(work: impl FnOnce() -> Result<()>) -> Result<Cost> {
    settle()?;
    let (spent, start) = (cpu_time()?, Instant::now());
    work()?;
    let blocking = start.elapsed();
    settle()?;
    Ok(Cost { blocking, total: cpu_time()? - spent })
}

/// The most bytes that any one descendant so far has had resident.
///
/// A child starts at this process's own peak, so the caller must stay small.
pub(super) fn peak_memory() -> Result<u64> {
    settle()?;
    Ok(u64::try_from(getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss())? * 1024)
}

pub(super) fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn cpu_time() -> Result<Duration> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let microseconds = (usage.user_time() + usage.system_time()).num_microseconds();
    Ok(Duration::from_micros(microseconds.try_into()?))
}
