//! A work tree with its steps, and an independent reading of what is on disk.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backtrail_checkpoint::ephemeral::{EphemeralRequest, StepContext, StepKind};
use backtrail_git::{Repository, diff_trees};
use backtrail_steps::{
    Applied, ApplyOptions, Gap, Kept, KeptReason, Options, Plan, SavedStep, Settings, Snapshot,
    Steps, Taken,
};
use backtrail_testkit::{Sandbox, TestRepo, run};
use bstr::BString;

pub(crate) struct Fixture {
    repo: TestRepo,
    pub(crate) repository: Repository,
    pub(crate) steps: Steps,
}

impl Deref for Fixture {
    type Target = TestRepo;

    fn deref(&self) -> &TestRepo {
        &self.repo
    }
}

impl Fixture {
    /// A new repository in which `script` has run.
    pub(crate) fn new(script: &str) -> Self {
        let repo = Sandbox::new().init_repo("repo");
        repo.shell(script);
        Self::open(repo)
    }

    /// The same, with everything committed.
    pub(crate) fn committed(script: &str) -> Self {
        let fixture = Self::new(script);
        fixture.commit_all("first");
        fixture
    }

    pub(crate) fn open(repo: TestRepo) -> Self {
        let repository = Repository::discover(&repo.sandbox().env(), repo.root()).unwrap();
        let steps = open_steps(&repository, Settings::default());
        Self { repo, repository, steps }
    }

    pub(crate) fn with(self, settings: Settings) -> Self {
        Self { steps: open_steps(&self.repository, settings), ..self }
    }

    pub(crate) fn take(&self, kind: StepKind, context: StepContext, options: Options<'_>) -> Taken {
        let request = EphemeralRequest::WriteCheckpoint { kind, context };
        self.steps.take(&self.repository.head().unwrap(), request, options).unwrap()
    }

    pub(crate) fn save(&self) -> SavedStep {
        self.save_with(Options::default())
    }

    pub(crate) fn save_with(&self, options: Options<'_>) -> SavedStep {
        self.take(StepKind::Save, StepContext::default(), options).step.unwrap()
    }

    /// Takes a step whose files the stat cache will trust afterwards.
    pub(crate) fn save_settled(&self) -> SavedStep {
        settle();
        self.save()
    }

    pub(crate) fn apply(&self, plan: &Plan) -> Applied {
        self.steps.apply(plan, ApplyOptions::default()).unwrap()
    }

    pub(crate) fn rewind(&self, target: &SavedStep) -> Applied {
        self.apply(&self.steps.plan_rewind(target, &[]).unwrap())
    }

    pub(crate) fn redo(&self) -> Applied {
        self.apply(&self.steps.plan_redo().unwrap().expect("something to redo"))
    }

    /// The covered files, by path.
    pub(crate) fn files(&self, snapshot: Snapshot) -> Vec<BString> {
        let all = diff_trees(&mut self.steps.objects(), None, Some(snapshot.files())).unwrap();
        all.into_iter().map(|change| change.path).collect()
    }

    pub(crate) fn gaps(&self, snapshot: Snapshot) -> Vec<(String, Gap)> {
        let gaps = self.steps.uncovered(snapshot).unwrap().into_iter();
        gaps.map(|found| (found.path.to_string(), found.gap)).collect()
    }

    pub(crate) fn store(&self) -> PathBuf {
        self.repository.common_dir().join("backtrail/steps.git")
    }

    /// The store's files in `folder` whose names end in `suffix`.
    pub(crate) fn store_files(&self, folder: &str, suffix: &str) -> Vec<PathBuf> {
        let mut files = backtrail_fs::list_dir(&self.store().join(folder)).unwrap();
        files.retain(|path| path.to_string_lossy().ends_with(suffix));
        files
    }

    /// Runs git in the store.
    pub(crate) fn in_store(&self, args: &[&str]) -> String {
        run(self.sandbox().command(&self.store(), "git").args(args)).success().stdout
    }

    pub(crate) fn assert_store_is_sound(&self) {
        self.in_store(&["fsck", "--strict", "--full"]);
        let health = self.steps.verify().unwrap();
        assert!(health.is_sound(), "{health:?}");
    }

    pub(crate) fn disk(&self) -> Disk {
        read_disk(self.root())
    }
}

fn open_steps(repository: &Repository, settings: Settings) -> Steps {
    Steps::open(repository, &repository.common_dir().join("backtrail"), settings).unwrap()
}

/// Lets file times fall far enough behind the clock to be trusted.
pub(crate) fn settle() {
    std::thread::sleep(Duration::from_millis(35));
}

pub(crate) fn in_turn(turn: &str) -> StepContext {
    let mut context = StepContext::default();
    context.session_id = Some("session".into());
    context.turn_id = Some(turn.into());
    context
}

pub(crate) fn kept(path: &str, reason: KeptReason) -> Kept {
    Kept { path: path.into(), reason }
}

/// Bytes that do not compress.
pub(crate) fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum OnDisk {
    File(u32, BString),
    Link(PathBuf),
    Folder(u32),
    Special,
}

pub(crate) type Disk = BTreeMap<BString, OnDisk>;

/// Reads everything below `root` but its own `.git`.
pub(crate) fn read_disk(root: &Path) -> Disk {
    let mut disk = Disk::new();
    let mut pending = backtrail_fs::list_dir(root).unwrap();
    pending.retain(|path| *path != root.join(".git"));
    while let Some(path) = pending.pop() {
        let metadata = path.symlink_metadata().unwrap();
        let permissions = metadata.permissions().mode() & 0o7777;
        let state = if metadata.is_dir() {
            pending.extend(backtrail_fs::list_dir(&path).unwrap());
            OnDisk::Folder(permissions)
        } else if metadata.is_symlink() {
            OnDisk::Link(fs::read_link(&path).unwrap())
        } else if metadata.is_file() {
            OnDisk::File(permissions, fs::read(&path).unwrap().into())
        } else {
            OnDisk::Special
        };
        disk.insert(path.strip_prefix(root).unwrap().as_os_str().as_bytes().into(), state);
    }
    disk
}
