//! The file primitives, on a real file system.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt as _, symlink};
use std::path::Path;
use std::time::Duration;

use backtrail_fs::*;
use backtrail_testkit::Sandbox;
use serde::{Deserialize, Serialize};

fn mode(path: &Path) -> u32 {
    path.metadata().expect("the path exists").permissions().mode() & 0o777
}

#[test]
fn a_wide_directory_is_narrowed_unless_it_is_to_be_kept() {
    let sandbox = Sandbox::new();
    let dir = sandbox.path("dir");
    ensure_private_dir(&dir).unwrap();
    assert_eq!(mode(&dir), 0o700);

    fs::set_permissions(&dir, Permissions::from_mode(0o755)).unwrap();
    ensure_dir(&dir, PRIVATE_DIR, ExistingMode::Keep).unwrap();
    assert_eq!(mode(&dir), 0o755);
    ensure_private_dir(&dir).unwrap();
    assert_eq!(mode(&dir), 0o700);
}

#[test]
fn a_link_is_never_taken_for_a_directory() {
    let sandbox = Sandbox::new();
    let (target, link) = (sandbox.path("target"), sandbox.path("link"));
    ensure_dir(&target, 0o755, ExistingMode::Keep).unwrap();
    symlink(&target, &link).unwrap();
    assert!(matches!(ensure_private_dir(&link), Err(Error::NotADirectory { .. })));
    assert_eq!(mode(&target), 0o755);
}

#[test]
fn reads_refuse_links_fifos_and_large_files() {
    let sandbox = Sandbox::new();
    let file = sandbox.path("file");
    assert!(read_capped(&file, 4).unwrap().is_none());
    write_atomic(&file, b"four", PRIVATE_FILE).unwrap();
    assert_eq!(read_capped(&file, 4).unwrap().unwrap(), b"four");
    assert!(matches!(read_capped(&file, 3), Err(Error::TooLarge { limit: 3, .. })));

    symlink(&file, sandbox.path("link")).unwrap();
    sandbox.shell(sandbox.root(), "mkfifo fifo").success();
    for name in ["link", "fifo"] {
        assert!(matches!(read_capped(&sandbox.path(name), 4), Err(Error::NotARegularFile { .. })));
    }
}

#[test]
fn only_our_own_leftovers_are_removed() {
    let sandbox = Sandbox::new();
    let dir = sandbox.path("dir");
    ensure_private_dir(&dir).unwrap();
    write_atomic(&dir.join(".tmp-theirs"), b"kept", PRIVATE_FILE).unwrap();
    std::mem::forget(AtomicFile::new_in(&dir, PRIVATE_FILE).unwrap());
    assert_eq!(list_dir(&dir).unwrap().len(), 2);
    remove_leftovers(&dir).unwrap();
    assert_eq!(list_dir(&dir).unwrap(), [dir.join(".tmp-theirs")]);
}

#[test]
fn without_a_lock_only_old_leftovers_are_removed() {
    let sandbox = Sandbox::new();
    let [old, fresh] = [(); 2].map(|()| AtomicFile::new_in(&sandbox.home(), PRIVATE_FILE).unwrap());
    old.file().set_modified(std::time::UNIX_EPOCH).unwrap();
    remove_abandoned(sandbox.root()).unwrap();
    assert!(old.publish(&sandbox.path("old")).is_err());
    fresh.publish(&sandbox.path("fresh")).unwrap();
}

#[test]
fn a_lock_has_one_holder() {
    let sandbox = Sandbox::new();
    let path = sandbox.path("lock");
    let held = Lock::try_acquire(&path).unwrap().unwrap();
    let waiting = Lock::acquire(&path, Duration::from_millis(5));
    assert!(matches!(waiting, Err(Error::LockTimeout { .. })));
    drop(held);
    assert!(Lock::try_acquire(&path).unwrap().is_some());
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Counter {
    count: u32,
}

impl Document for Counter {
    const FORMAT: u32 = 2;
}

#[test]
fn documents_carry_their_format() {
    let sandbox = Sandbox::new();
    let path = sandbox.path("counter.json");
    save_document(&path, &Counter { count: 7 }).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "{\"format\":2,\"count\":7}\n");
    assert_eq!(mode(&path), 0o600);
    assert_eq!(load_document(&path).unwrap(), Some(Counter { count: 7 }));

    let newer = decode_document::<Counter>(&path, br#"{"format":3,"count":[]}"#);
    assert!(matches!(newer, Err(Error::NewerFormat { found: 3, supported: 2, .. })));
}

#[test]
fn a_damaged_document_is_not_quoted() {
    let error = decode_document::<Counter>(Path::new("c"), br#"{"format":1,"count":"private"}"#);
    assert_eq!(error.unwrap_err().to_string(), "c is damaged at line 1, column 29");
}
