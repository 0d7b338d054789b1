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
    assert!(matches!(
        newer,
        Err(Error::NewerFormat { source: backtrail_fs::Newer { found: 3, supported: 2 }, .. })
    ));
}

#[test]
fn a_damaged_document_is_not_quoted() {
    let error = decode_document::<Counter>(Path::new("c"), br#"{"format":1,"count":"private"}"#);
    assert_eq!(error.unwrap_err().to_string(), "c is damaged at line 1, column 29");
}

fn open_root(sandbox: &Sandbox) -> Dir {
    Dir::open(sandbox.root()).expect("it is ours").expect("it exists")
}

#[test]
fn a_handle_creates_private_entries_and_replaces_none() {
    let sandbox = Sandbox::new();
    let dir = open_root(&sandbox).create_dir("dir").unwrap().unwrap();
    assert!(open_root(&sandbox).create_dir("dir").unwrap().is_none());
    let file = dir.create_file("a", Access::Append).unwrap().unwrap();
    assert!(dir.create_file("a", Access::Append).unwrap().is_none());
    assert_eq!((mode(dir.path()), mode(&dir.path().join("a"))), (0o700, 0o600));

    dir.create_file("b", Access::Read).unwrap();
    assert!(!dir.rename_new("a", &dir, "b").unwrap());
    assert!(dir.rename_new("a", &dir, "c").unwrap());
    assert_eq!(dir.names(usize::MAX).unwrap(), ["b", "c"]);
    assert_eq!(dir.names(1).unwrap().len(), 1);
    dir.rename("c", &dir, "b").unwrap();
    assert_eq!(dir.identity_of("b").unwrap(), Some(Identity::of(&file.metadata().unwrap())));
    assert_eq!(dir.identity_of("c").unwrap(), None);
}

#[test]
fn a_handle_opens_no_link_and_no_special_file() {
    let sandbox = Sandbox::new();
    let script = "touch one two; ln two twin; ln -s one link; ln -s home dir-link; mkfifo fifo";
    sandbox.shell(sandbox.root(), script).success();
    let root = open_root(&sandbox);
    for name in ["link", "fifo", "home"] {
        assert!(matches!(root.file(name, Access::Edit), Err(Error::NotARegularFile { .. })));
    }
    assert!(matches!(root.file("twin", Access::Read), Err(Error::HardLinked { .. })));
    for name in ["dir-link", "one", "fifo"] {
        assert!(matches!(root.ensure_dir(name), Err(Error::NotADirectory { .. })));
    }
    assert!(root.file("none", Access::Read).unwrap().is_none());
    assert_ne!(root.identity_of("link").unwrap(), root.identity_of("one").unwrap());
}

#[test]
fn a_handle_stays_with_its_directory_and_removes_nothing_beyond_it() {
    let sandbox = Sandbox::new();
    let root = open_root(&sandbox);
    let dir = root.ensure_dir("dir").unwrap();
    let script = "mkdir -p dir/a/b; ln -s ../../../home dir/a/b/link; mv dir moved; ln -s home dir";
    sandbox.shell(sandbox.root(), script).success();
    assert!(!root.remove_empty_dir("moved").unwrap());
    dir.remove("a").unwrap();
    dir.remove("a").unwrap();
    assert!(root.remove_empty_dir("moved").unwrap());
    assert!(sandbox.home().join(".gitconfig").exists() && !sandbox.path("moved").exists());
}

#[test]
fn an_open_lock_file_has_one_holder() {
    let sandbox = Sandbox::new();
    let path = sandbox.path("lock");
    let hold = || Lock::try_hold(fs::File::create(&path).unwrap(), &path).unwrap();
    let held = hold().unwrap();
    assert!(hold().is_none());
    drop(held);
    assert!(hold().is_some());
}
