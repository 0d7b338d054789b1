//! Seeded random work trees, compared byte for byte and with git's own listing.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::{PermissionsExt as _, symlink};
use std::path::{Path, PathBuf};

use backtrail_steps::{KeptReason, Options, SavedStep, Settings};
use bstr::{BString, ByteSlice as _};
use fastrand::Rng;

use crate::fixture::{Disk, Fixture, OnDisk, settle};

const SEEDS: std::ops::Range<u64> = 0..6;
/// Few, so that files, links and folders keep taking each other's places.
const NAMES: &[&[u8]] = &[
    b"a",
    b"a.o",
    b"b",
    b".env",
    b"sp ace\n\"",
    "\u{5b57}".as_bytes(),
    // The file systems of macOS refuse a name that is not UTF-8.
    if cfg!(target_os = "macos") { b"[x]" } else { b"\xff[x]" },
];
const RULES: &[&str] = &[
    "a", "/a", "a/", "!a", "*.o", "!*.o", "b/*", "!b/a", "**/b/a", "a/**", "/*", "!*/", ".env",
    "sp\\ *", "?\\[x]", "[ab]", "# a", "b  ", "a/**/b", "*/a.o",
];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn remove(path: &Path) {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).unwrap(),
        Ok(_) => fs::remove_file(path).unwrap(),
        Err(_) => {}
    }
}

/// Picks a path, and makes real folders of everything above it.
fn random_path(rng: &mut Rng, root: &Path) -> PathBuf {
    let mut path = root.join(OsStr::from_bytes(pick(rng, NAMES)));
    for _ in 0..rng.usize(..3) {
        if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            remove(&path);
            fs::create_dir(&path).unwrap();
        }
        path.push(OsStr::from_bytes(pick(rng, NAMES)));
    }
    path
}

fn mutate(f: &Fixture, rng: &mut Rng, with_rules: bool) {
    for _ in 0..rng.usize(1..14) {
        let path = random_path(rng, f.root());
        let is_file = path.symlink_metadata().is_ok_and(|found| found.is_file());
        let chmod = |mode| fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        match rng.u8(..12) {
            0 => remove(&path),
            1 => {
                remove(&path);
                symlink(pick(rng, &["a", "../b", "nowhere", "."]), &path).unwrap();
            }
            2 => {
                remove(&path);
                fs::create_dir(&path).unwrap();
                chmod(pick(rng, &[0o755, 0o700, 0o1777]));
            }
            3 => _ = fs::rename(&path, f.path("b")),
            4 | 5 if with_rules => {
                let rules: Vec<_> = (0..rng.usize(..4)).map(|_| pick(rng, RULES)).collect();
                fs::write(
                    path.with_file_name(".gitignore"),
                    rules.join(pick(rng, &["\n", "\r\n"])),
                )
                .unwrap();
            }
            _ => {
                if !is_file {
                    remove(&path);
                }
                fs::write(&path, pick(rng, &["", "x\n", "y\n", "x\r\n", "\0\0"])).unwrap();
                chmod(pick(rng, &[0o644, 0o644, 0o755, 0o600, 0o664, 0o4711]));
            }
        }
    }
    match rng.u8(..6) {
        0 => _ = f.git(&["add", "--all", "--force"]),
        1 => _ = f.git(&["read-tree", "--empty"]),
        2 => {}
        _ => settle(),
    }
}

fn is_within(path: &[u8], folder: &[u8]) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest[0] == b'/')
}

/// Rewinds, and checks every path against the disk as it was then and before the rewind.
fn rewind_and_check(f: &Fixture, (target, then): &(SavedStep, Disk), with_rules: bool) -> usize {
    let before = f.disk();
    let applied = f.rewind(target);
    let after = f.disk();
    if !with_rules {
        assert_eq!((&after, &applied.kept), (then, &vec![]));
    }
    let gaps = f.steps.uncovered(target.snapshot).unwrap();
    for path in before.keys().chain(then.keys()).chain(after.keys()) {
        let (was, is) = (before.get(path), after.get(path));
        if gaps.iter().any(|gap| is_within(path, &gap.path)) {
            assert_eq!(is, was, "{path:?} is not in the step, and was touched");
        } else if is != then.get(path) {
            let is_named = applied
                .kept
                .iter()
                .any(|kept| is_within(path, &kept.path) || is_within(&kept.path, path));
            assert!(is == was && is_named, "{path:?} is {is:?} after {applied:?}");
        }
    }
    assert!(
        applied
            .kept
            .iter()
            .all(|kept| !matches!(kept.reason, KeptReason::Failed(_) | KeptReason::Changed))
    );
    applied.written.len() + applied.deleted.len()
}

#[test]
fn rewind_and_redo_restore_every_byte() {
    let mut touched = 0;
    for seed in SEEDS {
        let (f, mut rng, with_rules) = (Fixture::new(""), Rng::with_seed(seed), seed % 3 != 0);
        let mut saved = Vec::new();
        for _ in 0..8 {
            mutate(&f, &mut rng, with_rules);
            saved.push((f.save(), f.disk()));
            mutate(&f, &mut rng, with_rules);
            let mut stack = Vec::new();
            for _ in 0..rng.usize(1..3) {
                stack.push(f.disk());
                touched += rewind_and_check(&f, &saved[rng.usize(..saved.len())], with_rules);
            }
            while let Some(disk) = stack.pop() {
                f.redo();
                assert_eq!(f.disk(), disk, "seed {seed}");
            }
        }
        f.assert_store_is_sound();
    }
    assert!(touched > 300, "the trees hardly differ: {touched}");
}

#[test]
fn coverage_is_what_git_lists_with_or_without_the_cache() {
    let mut ignored = 0;
    for seed in SEEDS {
        let f = Fixture::new("").with(Settings { include_ignored: vec![], ..Settings::default() });
        let mut rng = Rng::with_seed(1000 + seed);
        for round in 0..25 {
            mutate(&f, &mut rng, true);
            let captured = f.steps.snapshot(Options::default()).unwrap();
            let listed = f
                .try_git(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"])
                .success();
            let disk = f.disk();
            let is_file =
                |path: &BString| matches!(disk.get(path), Some(OnDisk::File(..) | OnDisk::Link(_)));
            let listed: BTreeSet<_> =
                listed.raw_stdout.split_str("\0").map(BString::from).filter(is_file).collect();
            assert_eq!(
                BTreeSet::from_iter(f.files(captured.snapshot)),
                listed,
                "seed {seed}, round {round}"
            );
            ignored += captured.skipped.ignored;
            if round % 8 == 7 {
                fs::remove_dir_all(f.store().join("state")).unwrap();
                assert_eq!(
                    f.steps.snapshot(Options::default()).unwrap().snapshot,
                    captured.snapshot
                );
            }
        }
    }
    assert!(ignored > 100, "the rules hardly matter: {ignored}");
}
