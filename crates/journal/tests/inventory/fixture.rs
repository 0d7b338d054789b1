//! A partition in a sandbox, and the little of a writer that these tests need.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::os::unix::fs::{DirBuilderExt as _, MetadataExt as _};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use backtrail_fs::{Access, list_dir};
use backtrail_journal::layout::TRANSCRIPT;
use backtrail_journal::{
    Cancel, Claim, DeleteStatus, Error, ListStatus, ListedSession, Page, Partition, Revision,
    SessionId, fault,
};
use backtrail_testkit::Sandbox;

pub(super) const LINE: &[u8] = b"{\"type\":\"user\",\"text\":\"private words\"}\n";

pub(super) fn id(text: &str) -> SessionId {
    text.parse().expect("a valid id")
}

/// Gives a claimed session a transcript and a sidechain.
pub(super) fn write(claim: &Claim) -> File {
    let create = |dir: &backtrail_fs::Dir, name| {
        let mut file =
            dir.create_file(name, Access::Append).expect("writable").expect("a new file");
        file.write_all(LINE).expect("writable");
        file
    };
    let transcript = create(claim.dir(), TRANSCRIPT);
    create(&claim.dir().ensure_dir("sidechains").expect("writable"), "helper.jsonl");
    transcript
}

pub(super) fn make_dir(path: &Path) {
    fs::DirBuilder::new().mode(0o700).recursive(true).create(path).expect("writable");
}

pub(super) fn names(dir: &Path) -> Vec<String> {
    let name = |path: PathBuf| path.file_name().expect("a child").to_string_lossy().into_owned();
    list_dir(dir).expect("readable").into_iter().map(name).collect()
}

/// The inode and content of all that is at or below `path`.
pub(super) fn snapshot(path: &Path) -> BTreeMap<PathBuf, (u64, Vec<u8>)> {
    let metadata = path.symlink_metadata().expect("it exists");
    let content = if metadata.is_file() { fs::read(path).expect("readable") } else { Vec::new() };
    let mut all = BTreeMap::from([(path.to_owned(), (metadata.ino(), content))]);
    if metadata.is_dir() {
        all.extend(list_dir(path).expect("readable").iter().flat_map(|child| snapshot(child)));
    }
    all
}

pub(super) struct Fixture {
    pub(super) root: PathBuf,
    pub(super) partition: Partition,
    sandbox: Option<Sandbox>,
}

impl Fixture {
    pub(super) fn new() -> Self {
        let sandbox = Sandbox::new();
        Self { sandbox: Some(sandbox.clone()), ..Self::at(sandbox.root()) }
    }

    pub(super) fn at(root: &Path) -> Self {
        let partition = Partition::new(&root.join("store"), &root.join("work")).expect("absolute");
        Self { root: root.into(), partition, sandbox: None }
    }

    /// Another workspace in the same home.
    pub(super) fn workspace(&self, name: &str) -> Self {
        let partition = Partition::new(&self.root.join("store"), &self.root.join(name));
        let (root, sandbox) = (self.root.clone(), self.sandbox.clone());
        Self { root, partition: partition.expect("absolute"), sandbox }
    }

    /// A path in the partition.
    pub(super) fn path(&self, relative: &str) -> PathBuf {
        self.partition.path().join(relative)
    }

    /// Runs a shell script in the partition.
    #[track_caller]
    pub(super) fn shell(&self, script: &str) {
        let sandbox = self.sandbox.as_ref().expect("the fixture has its own sandbox");
        sandbox.shell(&self.partition.path(), &format!("umask 077; {script}")).success();
    }

    /// Makes a closed session, and returns its revision.
    #[track_caller]
    pub(super) fn publish(&self, name: &str) -> Revision {
        write(&self.partition.create(&id(name)).expect("the id is free"));
        self.revision(name)
    }

    /// Lays out a session by hand, which is quick where there are to be many.
    pub(super) fn plant(&self, name: &str, modified: SystemTime) {
        make_dir(&self.path(name));
        fs::write(self.path(name).join(".lock"), "").expect("writable");
        let mut transcript = File::create(self.path(name).join(TRANSCRIPT)).expect("writable");
        transcript
            .write_all(LINE)
            .and_then(|()| transcript.set_modified(modified))
            .expect("writable");
    }

    #[track_caller]
    pub(super) fn sessions(&self) -> Vec<ListedSession> {
        let listing = self.partition.list(&Page::default().with_size(Page::MAX_SIZE));
        assert_eq!(listing.status, ListStatus::Ok, "{listing:?}");
        listing.sessions
    }

    #[track_caller]
    pub(super) fn ids(&self) -> Vec<String> {
        self.sessions().iter().map(|session| session.session_id.to_string()).collect()
    }

    #[track_caller]
    pub(super) fn revision(&self, name: &str) -> Revision {
        let found = self.sessions().into_iter().find(|session| session.session_id == id(name));
        found.expect("the session is listed").revision
    }

    #[expect(clippy::print_stdout, reason = "a failing test shows it")]
    pub(super) fn delete(&self, name: &str, revision: &Revision) -> DeleteStatus {
        let deletion = self.partition.delete(&id(name), revision, &Cancel::new());
        assert_eq!(deletion.explanation.is_none(), deletion.status == DeleteStatus::Deleted);
        if let Some(explanation) = deletion.explanation {
            println!("deleting {name}: {explanation}");
        }
        deletion.status
    }

    /// Makes every step called `point` fail, while the hook lives.
    pub(super) fn fail_at(&self, point: &'static str) -> fault::Hook {
        fault::install(&self.root, move |name| match name == point {
            true => Err(io::Error::other("injected")),
            false => Ok(()),
        })
    }

    /// Makes a session whose deletion has stopped before `point`, and returns its revision.
    #[track_caller]
    pub(super) fn half_delete(&self, name: &str, point: &'static str) -> Revision {
        let revision = self.publish(name);
        let _hook = self.fail_at(point);
        assert_eq!(self.delete(name, &revision), DeleteStatus::DeleteIncomplete);
        revision
    }

    #[track_caller]
    pub(super) fn assert_hidden_and_reserved(&self, name: &str) {
        assert!(!self.ids().contains(&name.to_owned()));
        assert!(matches!(self.partition.select(Some(&id(name))), Err(Error::NotFound(_))));
        assert!(matches!(self.partition.create(&id(name)), Err(Error::Reserved(_))));
    }

    /// The names in `.receipts/` other than its lock.
    pub(super) fn receipts(&self) -> Vec<String> {
        names(&self.path(".receipts")).into_iter().filter(|name| name != ".lock").collect()
    }

    /// Checks the state after a deletion stopped before `point`, and that a retry finishes it.
    #[track_caller]
    pub(super) fn assert_recovers(&self, name: &str, revision: &Revision, point: &str) {
        if is_before_intent(point) {
            assert_eq!(self.revision(name), *revision);
            self.partition.select(Some(&id(name))).expect("the session is selectable");
        } else if point != "delete.complete.sync" {
            self.assert_hidden_and_reserved(name);
        }
        assert_eq!(self.delete(name, revision), DeleteStatus::Deleted);
        assert!(!names(&self.partition.path()).iter().any(|left| left.contains(name)));
        assert!(self.receipts().iter().all(|receipt| !receipt.contains('-')));
        assert_ne!(self.publish(name), *revision);
    }

    /// Fills `.receipts/` with `count` completed receipts, as if copied from a backup.
    pub(super) fn plant_receipts(&self, count: usize) {
        type Files = Vec<(PathBuf, Vec<u8>)>;
        static RECEIPTS: LazyLock<Vec<Files>> = LazyLock::new(|| {
            let home = Fixture::new();
            let receipt = |n| {
                let fixture = home.workspace(&format!("work-{n}"));
                assert_eq!(fixture.delete("old", &fixture.publish("old")), DeleteStatus::Deleted);
                let dir = Path::new(".receipts").join(&fixture.receipts()[0]);
                let read = |path| fs::read(fixture.partition.path().join(path)).expect("readable");
                ["record", "complete"].map(|name| (dir.join(name), read(dir.join(name)))).into()
            };
            (0..256).map(receipt).collect()
        });
        for (path, content) in RECEIPTS[..count].iter().flatten() {
            let path = self.partition.path().join(path);
            make_dir(path.parent().expect("a receipt"));
            fs::write(path, content).expect("writable");
        }
        fs::write(self.path(".receipts/.lock"), "").expect("writable");
    }
}

/// Whether a first deletion that stops before `point` has yet to hide the session.
pub(super) fn is_before_intent(point: &str) -> bool {
    point.starts_with("delete.receipts") || ["delete.probe", "delete.intent"].contains(&point)
}
