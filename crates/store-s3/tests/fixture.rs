use std::io::Read as _;
use std::sync::Arc;

use backtrail_checkpoint::record::SessionRecord;
use backtrail_checkpoint::{
    CheckpointId, Error, HashCheck, PersistentStore as _, Redacted, Source, WriteRequest,
    WriteSession,
};
use backtrail_store_s3::S3Store;
use backtrail_testkit::{Message, S3Server};
use flate2::read::GzDecoder;
use jiff::Timestamp;

use crate::relay;

pub(crate) const ID: &str = "a1b2c3d4e5f6";
pub(crate) const OTHER: &str = "ffffffffffff";

/// A server whose whole bucket is one store.
pub(crate) struct Fixture {
    pub(crate) server: Arc<S3Server>,
}

impl Fixture {
    pub(crate) fn new() -> Self {
        Self { server: Arc::new(S3Server::start()) }
    }

    pub(crate) fn open(&self) -> S3Store {
        open(&self.server)
    }

    /// A handle whose requests go to `answer`, which may send them on.
    pub(crate) fn open_through(
        &self,
        answer: impl Fn(&S3Server, Message) -> Option<Message> + Send + Sync + 'static,
    ) -> S3Store {
        // The relay outlives the test, and the server must not.
        let server = Arc::downgrade(&self.server);
        let endpoint = relay::serve(move |request| answer(&*server.upgrade()?, request));
        let env = self.server.env().with("AWS_ENDPOINT_URL_S3", endpoint);
        S3Store::open(&env, &self.server.url("")).unwrap()
    }

    pub(crate) fn send(&self, request: impl Into<WriteRequest>) {
        self.open().write(&request.into()).unwrap();
    }

    /// The transcripts of a checkpoint, by slot, checked against their hashes.
    pub(crate) fn transcripts(&self, checkpoint: &str) -> Vec<String> {
        let checkpoint = self.open().read(&id(checkpoint)).unwrap().unwrap();
        let read = |slot| {
            assert_eq!(checkpoint.verify(slot).unwrap(), HashCheck::Matches);
            std::io::read_to_string(checkpoint.transcript(slot).unwrap().unwrap()).unwrap()
        };
        (0..checkpoint.sessions().len() as u32).map(read).collect()
    }

    /// The keys of the objects that hold `text`, compressed or not.
    pub(crate) fn holders(&self, text: &str) -> Vec<String> {
        let holds = |key: &String| {
            let mut bytes = self.server.get(key);
            GzDecoder::new(bytes.clone().as_slice()).read_to_end(&mut bytes).ok();
            String::from_utf8_lossy(&bytes).contains(text)
        };
        self.server.keys("").into_iter().filter(holds).collect()
    }
}

/// A relay's thread may still hold the server when the process ends.
impl Drop for Fixture {
    fn drop(&mut self) {
        self.server.kill();
    }
}

pub(crate) fn open(server: &S3Server) -> S3Store {
    S3Store::open(&server.env(), &server.url("")).unwrap()
}

pub(crate) fn id(text: &str) -> CheckpointId {
    text.parse().unwrap()
}

pub(crate) fn source(bytes: impl AsRef<[u8]>) -> Source {
    Redacted::assume_stored(bytes.as_ref()).into()
}

pub(crate) fn session(checkpoint: &str, name: &str, transcript: &str) -> WriteSession {
    let record = SessionRecord::new(id(checkpoint), name.parse().unwrap(), Timestamp::UNIX_EPOCH);
    let mut request = WriteSession::new(record);
    request.transcript = Some(source(transcript).with_identity(name));
    request
}

/// Lines of random hex digits, which compress to a little over half.
pub(crate) fn random_lines(length: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(length as u64);
    (0..length / 33).map(|_| format!("{:032x}\n", rng.u128(..))).collect()
}

/// An error's message with those of its causes.
pub(crate) fn chain(error: &Error) -> String {
    let errors = std::iter::successors(Some(error as &dyn std::error::Error), |e| e.source());
    errors.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
