//! Backtrail is killed, or finds no space, at each call that changes the disk, and at random.
//!
//! The tests that need Linux and its tools are ignored by default. Each tries a seeded sample, of the
//! size that `BACKTRAIL_FAULTS` gives for each victim. `BACKTRAIL_VICTIM` names the only one to try.

#![expect(clippy::print_stderr, reason = "a long run says what it has tried")]

mod crowd;
mod fault;
mod stories;
mod truncation;

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::time::Duration;
use std::{env, thread};

use backtrail_testkit::{Sandbox, run};
use fastrand::Rng;

use self::fault::{Fault, Point, ending, points};
use self::stories::Victim;

fn sample_size() -> usize {
    env::var("BACKTRAIL_FAULTS").map_or(3, |size| size.parse().unwrap())
}

/// Plays each victim's story with each of its faults, and returns how many runs were killed.
fn try_all(threads: usize, faults_of: impl Fn(Victim, &mut Rng) -> Vec<Fault>) -> usize {
    let (mut trials, mut rng) = (Vec::new(), Rng::with_seed(1));
    let only = env::var("BACKTRAIL_VICTIM").ok();
    let is_chosen = |victim: &Victim| only.as_ref().is_none_or(|it| *it == format!("{victim:?}"));
    for victim in Victim::ALL.into_iter().filter(is_chosen) {
        trials.extend(faults_of(victim, &mut rng).into_iter().map(|fault| (victim, fault)));
    }
    let endings = try_each(threads, trials, |(victim, fault)| ending(&victim.suffer(fault)));
    let killed = endings.iter().filter(|code| matches!(code, Some(124 | 137))).count();
    eprintln!("{} runs met a fault, and {killed} of them were killed.", endings.len());
    killed
}

/// Runs every case, and only then fails if any has.
fn try_each<C: Debug + Send, T: Send>(
    threads: usize,
    cases: Vec<C>,
    test: impl Fn(&C) -> T + Sync,
) -> Vec<T> {
    let (count, cases, results) = (cases.len(), Mutex::new(cases), Mutex::new(Vec::new()));
    let next = || cases.lock().unwrap().pop();
    let work = || {
        while let Some(case) = next() {
            match catch_unwind(AssertUnwindSafe(|| test(&case))) {
                Ok(result) => results.lock().unwrap().push(result),
                Err(_) => eprintln!("That was {case:?}."),
            }
        }
    };
    thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
    let results = results.into_inner().unwrap();
    assert!(results.len() == count, "{} of {count} failed", count - results.len());
    results
}

fn some_points(victim: Victim, rng: &mut Rng, is_wanted: fn(&Point) -> bool) -> Vec<Point> {
    let all = points(&victim.suffer(&Fault::None));
    assert!(!all.is_empty(), "{victim:?} writes nothing");
    rng.choose_multiple(all.into_iter().filter(is_wanted), sample_size())
}

#[test]
#[ignore = "needs strace"]
fn a_kill_before_any_write_loses_nothing() {
    let faults = |victim, rng: &mut Rng| {
        some_points(victim, rng, |_| true).into_iter().map(Fault::KillAt).collect()
    };
    assert!(try_all(4, faults) > 0);
}

#[test]
#[ignore = "needs strace"]
fn a_write_that_finds_no_space_loses_nothing() {
    try_all(4, |victim, rng| {
        some_points(victim, rng, Point::can_lack_space).into_iter().map(Fault::NoSpaceAt).collect()
    });
}

#[test]
#[ignore = "needs timeout"]
fn a_kill_at_any_time_loses_nothing() {
    let faults = |victim, rng: &mut Rng| {
        // About as long as each takes on a busy machine.
        let longest = match victim {
            Victim::Worker | Victim::Push | Victim::Purge => 400_000,
            Victim::Rewind => 100_000,
            _ => 40_000,
        };
        let fault = |_| Fault::KillAfter(Duration::from_micros(rng.u64(1000..longest)));
        (0..sample_size()).map(fault).collect()
    };
    assert!(try_all(4, faults) > 0);
}

#[test]
#[ignore = "needs `unshare`, and root or user namespaces"]
fn a_read_only_home_loses_nothing() {
    try_all(4, |_, _| vec![Fault::ReadOnlyHome]);
}

#[test]
#[ignore = "needs faketime"]
fn a_clock_that_jumps_loses_nothing() {
    try_all(4, |_, _| vec![Fault::Clock(-400), Fault::Clock(400)]);
}

#[test]
#[ignore = "needs `unshare`, and root or user namespaces"]
fn a_full_disk_loses_nothing() {
    const INSIDE: &str = "BACKTRAIL_ON_A_SMALL_DISK";
    if env::var_os(INSIDE).is_some() {
        let faults = |_, rng: &mut Rng| {
            rng.choose_multiple(0..24, sample_size().div_ceil(3))
                .into_iter()
                .map(Fault::FullDisk)
                .collect()
        };
        try_all(1, faults);
        return;
    }
    let sandbox = Sandbox::new();
    let mut command = std::process::Command::new("unshare");
    let script = r#"mount -t tmpfs -o size=32m tmpfs "$TMPDIR" && exec "$@""#;
    command.args(["--map-root-user", "--mount", "sh", "-c", script, "-"]);
    command.arg(env::current_exe().unwrap()).args([
        "--ignored",
        "--nocapture",
        "a_full_disk_loses_nothing",
    ]);
    let output = run(command.env(INSIDE, "1").env("TMPDIR", sandbox.root())).success();
    assert!(output.stdout.contains("1 passed"), "{output}");
    eprint!("{}", output.stderr);
}
