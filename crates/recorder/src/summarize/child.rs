//! Runs a program that may hang, print without end or leave processes behind.

use std::fs::File;
use std::io::{self, Seek as _, Write as _};
use std::os::unix::fs::FileExt as _;
use std::os::unix::process::CommandExt as _;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

const MAX_STDOUT: u64 = 64 << 10;
/// Progress displays go there, so it has more room.
const MAX_STDERR: u64 = 16 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// How a run ended.
pub(super) enum Ending {
    Exited { status: ExitStatus, stdout: Vec<u8>, stderr: Vec<u8> },
    TimedOut,
    TooLong,
}

/// Runs `command` in `dir` on `input`. When this returns, all that it started has been killed.
pub(super) fn run(
    mut command: Command,
    dir: &Path,
    input: &[u8],
    timeout: Duration,
) -> io::Result<Ending> {
    // Unlike a pipe, a file blocks neither side, whoever else has inherited it.
    let nameless = || tempfile::tempfile_in(dir);
    let (mut stdin, stdout, stderr) = (nameless()?, nameless()?, nameless()?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    command.current_dir(dir).stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);

    let (mut group, start) = (Group::spawn(command)?, Instant::now());
    loop {
        let status = group.member.try_wait()?;
        let (printed, logged) = (stdout.metadata()?.len(), stderr.metadata()?.len());
        if printed > MAX_STDOUT || logged > MAX_STDERR {
            return Ok(Ending::TooLong);
        }
        if let Some(status) = status {
            let (stdout, stderr) = (read(&stdout, printed)?, read(&stderr, logged)?);
            return Ok(Ending::Exited { status, stdout, stderr });
        }
        if start.elapsed() >= timeout {
            return Ok(Ending::TimedOut);
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// Reads the start of a file whose position is shared with other processes.
fn read(file: &File, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, 0).map(|()| bytes)
}

/// A process group that ends when this is dropped, or when this process dies.
struct Group {
    /// A shell that kills the group once its input closes. No signal to ours would reach it.
    leader: Child,
    member: Child,
}

impl Group {
    fn spawn(mut command: Command) -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh")
            .args(["-c", "trap '' HUP INT TERM; read line; kill -s KILL 0"])
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        match command.process_group(leader.id().cast_signed()).spawn() {
            Ok(member) => Ok(Self { leader, member }),
            // Waiting closes its input.
            Err(error) => leader.wait().and(Err(error)),
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // The leader has not been waited for, so no other group can have its number.
        kill_process_group(Pid::from_child(&self.leader), Signal::KILL).ok();
        // It may have left the group.
        self.member.kill().ok();
        self.member.wait().ok();
        self.leader.wait().ok();
    }
}
