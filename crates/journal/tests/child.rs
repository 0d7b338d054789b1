//! Runs a job of this test binary in a process of its own, which can be killed for real.
//!
//! A job is an `#[ignore]` test that starts with `let Some(root) = child::root() else { return };`.

use std::os::unix::process::ExitStatusExt as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, mem, thread};

use backtrail_journal::fault;
use backtrail_testkit::Sandbox;
use rustix::process::{Signal, getpid, kill_process};

const ROOT: &str = "JOURNAL_TEST_ROOT";
const KILL_AT: &str = "JOURNAL_TEST_KILL_AT";
/// The file in the root to which a job writes the name of the point at which it dies.
const LAST_WORDS: &str = "killed-at";

/// Prepares to run `job`, the full path of a test, on the directory `root`.
pub(crate) fn command(job: &str, root: &Path) -> Command {
    let mut command = Command::new(env::current_exe().expect("the test binary has a path"));
    command.args(["--exact", job, "--ignored", "--nocapture"]);
    command.current_dir(root).env_clear().env(ROOT, root);
    command
}

/// The directory that this process is to work in, or `None` if it was not started as a job.
pub(crate) fn root() -> Option<PathBuf> {
    let root = PathBuf::from(env::var_os(ROOT)?);
    if let Ok(fatal) = env::var(KILL_AT) {
        let fatal: usize = fatal.parse().expect("a point's number");
        let (passed, last_words) = (AtomicUsize::new(0), root.join(LAST_WORDS));
        mem::forget(fault::install(&root, move |point| {
            if passed.fetch_add(1, Ordering::SeqCst) + 1 < fatal {
                return Ok(());
            }
            fs::write(&last_words, point)?;
            kill_process(getpid(), Signal::KILL)?;
            loop {
                thread::park();
            }
        }));
    }
    Some(root)
}

/// Kills `job` at its first point, then at its second, and so on until it finishes.
///
/// Each run gets a fresh root from `prepare`. After each kill, `check` gets that root and the
/// point's name. Returns the names.
#[expect(clippy::print_stdout, reason = "a failing test shows it")]
pub(crate) fn kill_at_each_point(
    job: &str,
    prepare: impl Fn(&Path),
    check: impl Fn(&Path, &str),
) -> Vec<String> {
    let mut points = Vec::new();
    loop {
        let sandbox = Sandbox::new();
        prepare(sandbox.root());
        let mut child = command(job, sandbox.root());
        child.env(KILL_AT, (points.len() + 1).to_string());
        let output = child.output().expect("the test binary runs");
        if output.status.success() {
            assert!(!points.is_empty(), "{job} is no job, or passes no point");
            return points;
        }
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.signal(), Some(Signal::KILL.as_raw()), "{job} failed: {said}");
        let point = fs::read_to_string(sandbox.path(LAST_WORDS)).expect("the job killed itself");
        println!("killed at {point}");
        check(sandbox.root(), &point);
        points.push(point);
    }
}
