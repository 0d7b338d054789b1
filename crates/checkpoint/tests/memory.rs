//! The smallest possible backend, and requests to send to it.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::sync::{Arc, Mutex, MutexGuard};

use backtrail_checkpoint::backend::{self, ContentId, ContentReader, ContentWriter, FileSet};
use backtrail_checkpoint::record::SessionRecord;
use backtrail_checkpoint::{
    BackfillTranscript, Checkpoint, CheckpointId, ContentStream, Error, Outcome, PersistentStore,
    Redacted, Result, Source, WriteRequest, WriteSession,
};
use jiff::Timestamp;
use serde_json::Value;
use sha2::{Digest as _, Sha256};

pub(crate) const ID: &str = "a1b2c3d4e5f6";

#[derive(Clone, Default)]
pub(crate) struct Memory {
    state: Arc<Mutex<State>>,
    /// Writers take turns.
    turn: Arc<Mutex<()>>,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) checkpoints: BTreeMap<CheckpointId, BTreeMap<String, ContentId>>,
    pub(crate) contents: BTreeMap<ContentId, Vec<u8>>,
    pub(crate) notes: BTreeMap<String, Vec<u8>>,
    pub(crate) bytes_put: u64,
}

impl Memory {
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(crate) fn send(&self, request: impl Into<WriteRequest>) -> Outcome {
        self.write(&request.into()).unwrap()
    }

    pub(crate) fn refuse(&self, request: impl Into<WriteRequest>) -> String {
        let before = self.state().checkpoints.clone();
        let error = self.write(&request.into()).unwrap_err();
        assert_eq!(self.state().checkpoints, before);
        chain(&error)
    }

    pub(crate) fn checkpoint(&self) -> Checkpoint {
        self.read(&id()).unwrap().unwrap()
    }

    pub(crate) fn paths(&self) -> Vec<String> {
        self.state().checkpoints[&id()].keys().cloned().collect()
    }

    pub(crate) fn bytes(&self, path: &str) -> Vec<u8> {
        let state = self.state();
        state.contents[&state.checkpoints[&id()][path]].clone()
    }

    pub(crate) fn json(&self, path: &str) -> Value {
        serde_json::from_slice(&self.bytes(path)).unwrap()
    }

    /// Stores a file as another program would.
    pub(crate) fn plant(&self, path: &str, text: impl ToString) {
        let text = text.to_string();
        let content = self.clone().put(text.len() as u64, &mut text.as_bytes()).unwrap();
        self.state().checkpoints.entry(id()).or_default().insert(path.into(), content);
    }

    pub(crate) fn remove(&self, path: &str) {
        self.state().checkpoints.get_mut(&id()).unwrap().remove(path).unwrap();
    }

    fn files(&self, id: &CheckpointId) -> FileSet {
        let paths = self.state().checkpoints.get(id).cloned().unwrap_or_default();
        FileSet::new(id.clone(), paths, Arc::new(self.clone()))
    }
}

impl ContentReader for Memory {
    fn open(&self, id: &ContentId) -> Result<Option<Box<dyn Read + Send>>> {
        Ok(self.state().contents.get(id).map(|bytes| Box::new(Cursor::new(bytes.clone())) as _))
    }
}

impl ContentWriter for Memory {
    fn put(&mut self, length: u64, content: &mut dyn Read) -> Result<ContentId> {
        let mut bytes = Vec::new();
        content.read_to_end(&mut bytes).map_err(Error::Source)?;
        assert_eq!(bytes.len() as u64, length);
        let id = ContentId::new(hex::encode(Sha256::digest(&bytes)));
        let mut state = self.state();
        state.bytes_put += length;
        state.contents.insert(id.clone(), bytes);
        Ok(id)
    }

    fn contains(&mut self, id: &ContentId) -> Result<bool> {
        Ok(self.state().contents.contains_key(id))
    }

    fn remember(&mut self, key: &str, note: Vec<u8>) {
        self.state().notes.insert(key.into(), note);
    }

    fn recall(&mut self, key: &str) -> Option<Vec<u8>> {
        self.state().notes.get(key).cloned()
    }
}

impl PersistentStore for Memory {
    fn find(&self, prefix: &str) -> Result<Vec<CheckpointId>> {
        Ok(self.state().checkpoints.keys().filter(|id| id.has_prefix(prefix)).cloned().collect())
    }

    fn read(&self, id: &CheckpointId) -> Result<Option<Checkpoint>> {
        Checkpoint::load(self.files(id))
    }

    fn write(&self, request: &WriteRequest) -> Result<Outcome> {
        let _turn = self.turn.lock().unwrap();
        let id = request.checkpoint_id();
        let changes = backend::apply(request, &self.files(id), "", &mut self.clone())?;
        let outcome = if changes.is_empty() { Outcome::Unchanged } else { Outcome::Written };
        let mut state = self.state();
        let files = state.checkpoints.entry(id.clone()).or_default();
        for (path, content) in changes {
            match content {
                Some(content) => files.insert(path, content),
                None => files.remove(&path),
            };
        }
        Ok(outcome)
    }
}

pub(crate) fn id() -> CheckpointId {
    ID.parse().unwrap()
}

pub(crate) fn text(text: &str) -> Redacted {
    Redacted::assume_stored(text.to_owned())
}

pub(crate) fn source(bytes: impl AsRef<[u8]>) -> Source {
    Redacted::assume_stored(bytes.as_ref()).into()
}

pub(crate) fn session(name: &str, second: i64) -> WriteSession {
    let created_at = Timestamp::from_second(second).unwrap();
    WriteSession::new(SessionRecord::new(id(), name.parse().unwrap(), created_at))
}

pub(crate) fn backfill(name: &str) -> BackfillTranscript {
    BackfillTranscript::new(id(), name.parse().unwrap())
}

pub(crate) fn drain(stream: Result<Option<ContentStream>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.unwrap().unwrap().read_to_end(&mut bytes).unwrap();
    bytes
}

/// An error's message with those of its causes.
pub(crate) fn chain(error: &(dyn std::error::Error + 'static)) -> String {
    let errors = std::iter::successors(Some(error), |error| error.source());
    errors.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
