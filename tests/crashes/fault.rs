//! Ways to make one run of Backtrail go wrong. Each is a command that the run is wrapped in.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::time::Duration;

use backtrail_testkit::Sandbox;

/// The system calls that change what is on disk.
const CALLS: &str = "/^(rename|link|unlink|mkdir|rmdir|symlink|f?chmod|ftruncate|p?write|\
                     f(data)?sync|syncfs|openat$)";
/// It follows threads, and lets go of other programs.
const STRACE: &str = "strace -f -b execve -qq";

/// The `number`th time that a thread makes a system call.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Point {
    call: String,
    number: usize,
}

impl Point {
    pub(super) fn can_lack_space(&self) -> bool {
        !["unlink", "rmdir", "chmod"].iter().any(|part| self.call.contains(part))
    }
}

#[derive(Clone, Debug)]
pub(super) enum Fault {
    /// Nothing goes wrong, and its [`points`] are noted.
    None,
    /// It is killed just before a call.
    KillAt(Point),
    /// It is killed, together with the gits that it has started.
    KillAfter(Duration),
    /// One call finds no space.
    NoSpaceAt(Point),
    /// The disk, which must be a small one, has only so many pages left.
    FullDisk(u32),
    ReadOnlyHome,
    /// The clock is off by so many days, for this run alone.
    Clock(i32),
}

impl Fault {
    fn script(&self) -> String {
        let inject = |Point { call, number }: &Point, what: &str| {
            let injection = format!("-e trace={call} -e inject={call}:{what}:when={number}");
            format!(r#"{STRACE} -o /dev/null {injection} "$@""#)
        };
        match self {
            Self::None => format!(r#"{STRACE} -y -o ~/../calls -e 'trace={CALLS}' "$@""#),
            Self::KillAt(point) => inject(point, "signal=KILL"),
            Self::KillAfter(delay) => format!(r#"timeout -s KILL {} "$@""#, delay.as_secs_f32()),
            Self::NoSpaceAt(point) => inject(point, "error=ENOSPC"),
            Self::FullDisk(pages) => format!(
                r#"head -c 1G /dev/zero >~/../filler 2>&-; truncate -s -{} ~/../filler
                   "$@"; (code=$?; rm ~/../filler; exit $code)"#,
                pages * 4096
            ),
            Self::ReadOnlyHome => r#"unshare --map-root-user --mount sh -ec '
                home=~/.backtrail.noindex; mount --bind -o ro "$home" "$home"; exec "$@"' - "$@""#
                .into(),
            Self::Clock(days) => format!(r#"DONT_FAKE_MONOTONIC=1 faketime -f {days:+}d "$@""#),
        }
    }

    /// Adds the command `faulty` to a sandbox.
    pub(super) fn install(&self, sandbox: &Sandbox) {
        let script = format!(
            "#!/bin/sh\n{}\ncode=$?; echo $code >~/../ending; mv ~/../ending ~/../ended; exit $code\n",
            self.script()
        );
        // A file that this process had open for writing could not be run by a child of another thread.
        fs::write(sandbox.path("faulty"), script).unwrap();
        fs::set_permissions(sandbox.path("faulty"), fs::Permissions::from_mode(0o755)).unwrap();
        sandbox.shell(sandbox.root(), "cp faulty bin/faulty").success();
    }

    /// Whether the run may fail in a way that it notices, and so leave a problem.
    pub(super) fn is_noticed(&self) -> bool {
        matches!(self, Self::NoSpaceAt(_) | Self::FullDisk(_) | Self::ReadOnlyHome)
    }
}

/// The exit code of `faulty`, once it has ended.
pub(super) fn ending(sandbox: &Sandbox) -> Option<i32> {
    fs::read_to_string(sandbox.path("ended")).ok()?.trim().parse().ok()
}

/// The calls by which a run with [`Fault::None`] has changed the sandbox.
pub(super) fn points(sandbox: &Sandbox) -> Vec<Point> {
    let (log, root) = (fs::read(sandbox.path("calls")).unwrap(), sandbox.root().to_str().unwrap());
    let (log, mut counts, mut points) =
        (String::from_utf8_lossy(&log), HashMap::new(), BTreeSet::new());
    for line in log.lines() {
        let Some((start, arguments)) = line.split_once('(') else { continue };
        let [thread, call] = Vec::from_iter(start.split_whitespace())[..] else { continue };
        let number = counts.entry((thread, call)).or_insert(0);
        *number += 1;
        let place = arguments.split(',').take(if call.contains("write") { 1 } else { 4 });
        let is_ours = place.into_iter().any(|argument| argument.contains(root));
        if is_ours && (call != "openat" || arguments.contains("O_CREAT")) {
            points.insert(Point { call: call.into(), number: *number });
        }
    }
    points.into_iter().collect()
}
