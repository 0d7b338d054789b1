//! The store under test, and requests to send to it.

use std::io::Read as _;
use std::ops::Deref;

use jiff::Timestamp;
use serde_json::Value;

use crate::record::{LinkedCommit, RedactionCounts, SessionRecord};
use crate::{
    BackfillTranscript, Checkpoint, CheckpointId, ContentStream, Error, Outcome, PersistentStore,
    Redacted, Result, Source, Usage, WriteRequest, WriteSession,
};

pub(super) const ID: &str = "a1b2c3d4e5f6";

pub(super) type Open<'a> = &'a (dyn Fn() -> Box<dyn PersistentStore> + Sync);

/// One handle on the store under test.
pub(super) struct Subject<'a> {
    store: Box<dyn PersistentStore>,
    pub(super) open: Open<'a>,
}

impl<'a> Subject<'a> {
    pub(super) fn new(open: Open<'a>) -> Self {
        Self { store: open(), open }
    }

    pub(super) fn reopen(&self) -> Self {
        Self::new(self.open)
    }

    #[track_caller]
    pub(super) fn send(&self, request: impl Into<WriteRequest>) -> Outcome {
        self.write(&request.into()).unwrap()
    }

    /// Sends a request that must fail and leave the records as they are.
    #[track_caller]
    pub(super) fn refuse(&self, request: impl Into<WriteRequest>) -> Error {
        let records = || {
            let checkpoint = self.read(&id()).unwrap();
            (self.find("").unwrap(), checkpoint.map(|one| (one.root, one.sessions)))
        };
        let before = records();
        let error = self.write(&request.into()).unwrap_err();
        assert_eq!(records(), before, "a refused request has changed the store");
        error
    }

    #[track_caller]
    pub(super) fn checkpoint(&self) -> Checkpoint {
        self.read(&id()).unwrap().expect("the checkpoint was written")
    }

    #[track_caller]
    pub(super) fn bytes(&self, path: &str) -> Vec<u8> {
        drain(self.checkpoint().file(path))
    }

    #[track_caller]
    pub(super) fn json(&self, path: &str) -> Value {
        serde_json::from_slice(&self.bytes(path)).unwrap()
    }
}

impl Deref for Subject<'_> {
    type Target = dyn PersistentStore;

    fn deref(&self) -> &Self::Target {
        &*self.store
    }
}

pub(super) fn id() -> CheckpointId {
    ID.parse().unwrap()
}

pub(super) fn text(text: &str) -> Redacted {
    Redacted::assume_stored(text.to_owned())
}

pub(super) fn source(bytes: impl AsRef<[u8]>) -> Source {
    Redacted::assume_stored(bytes.as_ref()).into()
}

pub(super) fn masks(count: u64) -> Option<RedactionCounts> {
    Some(RedactionCounts { replacements: count, ..RedactionCounts::default() })
}

/// A request for a bare record.
pub(super) fn session(name: &str, second: i64) -> WriteSession {
    let created_at = Timestamp::from_second(second).unwrap();
    WriteSession::new(SessionRecord::new(id(), name.parse().unwrap(), created_at))
}

/// A request whose transcript is its name and a newline.
pub(super) fn full_session(name: &str, second: i64) -> WriteSession {
    let mut request = session(name, second);
    request.record.branch = Some(format!("branch-{name}"));
    request.record.files_touched = vec![name.into(), "shared".into()];
    request.record.token_usage = Some(Usage::of_call(1, 2, 3, 4));
    request.record.redaction = masks(2);
    request.transcript = Some(source(format!("{name}\n")));
    request.prompts = vec![text("one"), text("two")];
    request.linked_commits = vec![LinkedCommit::new(name), LinkedCommit::new("both")];
    request
}

pub(super) fn in_checkpoint(id: &str, mut request: WriteSession) -> WriteSession {
    request.record.checkpoint_id = id.parse().unwrap();
    request
}

pub(super) fn backfill(name: &str) -> BackfillTranscript {
    BackfillTranscript::new(id(), name.parse().unwrap())
}

#[track_caller]
pub(super) fn drain(stream: Result<Option<ContentStream>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.unwrap().expect("the file was written").read_to_end(&mut bytes).unwrap();
    bytes
}
