use std::io::Read as _;
use std::path::PathBuf;

use backtrail_checkpoint::record::SessionRecord;
use backtrail_checkpoint::{
    CheckpointId, Outcome, PersistentStore as _, Redacted, Source, WriteRequest, WriteSession,
};
use backtrail_git::ObjectFormat;
use backtrail_store_git::{GitStore, REF};
use backtrail_testkit::Sandbox;
use jiff::Timestamp;

pub(crate) const ID: &str = "a1b2c3d4e5f6";

pub(crate) struct Fixture {
    pub(crate) store: GitStore,
    pub(crate) sandbox: Sandbox,
}

impl Fixture {
    pub(crate) fn new() -> Self {
        Self::with_format(ObjectFormat::Sha1)
    }

    pub(crate) fn with_format(format: ObjectFormat) -> Self {
        let sandbox = Sandbox::new();
        Self { store: GitStore::open(&sandbox.env(), sandbox.root(), format).unwrap(), sandbox }
    }

    /// The same repository, as another process would open it.
    pub(crate) fn reopen(&self) -> GitStore {
        let format = self.store.repo().object_format();
        GitStore::open(&self.sandbox.env(), self.sandbox.root(), format).unwrap()
    }

    pub(crate) fn send(&self, request: impl Into<WriteRequest>) -> Outcome {
        self.store.write(&request.into()).unwrap()
    }

    /// Runs a script in the repository, with the store's ref in `$REF`.
    #[track_caller]
    pub(crate) fn shell(&self, script: &str) -> String {
        let script = format!("REF={REF}; {script}");
        self.sandbox.shell(self.store.repo().dir(), &script).success().stdout
    }

    #[track_caller]
    pub(crate) fn assert_sound(&self) {
        assert_eq!(
            self.shell("git fsck --strict --no-progress 2>&1 | grep -v ^notice || true"),
            ""
        );
    }

    pub(crate) fn pack_files(&self) -> Vec<PathBuf> {
        backtrail_fs::list_dir(&self.store.repo().dir().join("objects/pack")).unwrap()
    }

    pub(crate) fn transcript(&self, checkpoint: &str) -> Vec<u8> {
        let checkpoint = self.store.read(&id(checkpoint)).unwrap().unwrap();
        let mut bytes = Vec::new();
        checkpoint.transcript(0).unwrap().unwrap().read_to_end(&mut bytes).unwrap();
        bytes
    }
}

pub(crate) fn id(text: &str) -> CheckpointId {
    text.parse().unwrap()
}

pub(crate) fn source(bytes: impl AsRef<[u8]>) -> Source {
    Redacted::assume_stored(bytes.as_ref()).into()
}

pub(crate) fn session(checkpoint: &str, name: &str, transcript: Source) -> WriteSession {
    let record = SessionRecord::new(id(checkpoint), name.parse().unwrap(), Timestamp::UNIX_EPOCH);
    let mut request = WriteSession::new(record);
    request.transcript = Some(transcript);
    request
}

/// Lines of random hex digits, which compress to a little over half.
pub(crate) fn random_lines(count: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..count).flat_map(|_| format!("{:032x}\n", rng.u128(..)).into_bytes()).collect()
}
