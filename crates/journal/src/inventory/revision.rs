use std::fmt;
use std::fs::Metadata;
use std::io::Read as _;
use std::os::unix::fs::MetadataExt as _;
use std::path::Path;
use std::str::FromStr;

use backtrail_fs::Context as _;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::digest::Digest;
use super::proof::refuse;
use super::session::Session;
use super::{Cancel, Partition};
use crate::{Error, Result};

const PER_PASS: u64 = 2 << 30;
const PER_OPERATION: u64 = 8 << 30;
const CHUNK: u64 = 256 << 10;

/// One state of one session, which a deletion must name.
///
/// It is opaque. It changes with the transcript's content, and when the transcript, the lock or
/// the directory is replaced, even by an exact copy.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Revision(pub(super) Digest);

impl FromStr for Revision {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Digest::parse(text).map(Self).ok_or(Error::InvalidRevision)
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Works out the revisions of one operation, within its bounds.
pub(super) struct Reviser<'a> {
    partition: &'a Partition,
    cancel: &'a Cancel,
    hashed: u64,
}

/// The outcome of reading a transcript once.
pub(super) struct Reading {
    pub(super) revision: Revision,
    /// False if bytes that were read may have changed meanwhile. An append changes none.
    pub(super) is_stable: bool,
}

/// Fails if `bytes` of transcript are more than one pass may hash.
pub(super) fn check_pass(path: &Path, bytes: u64) -> Result<()> {
    match bytes {
        ..=PER_PASS => Ok(()),
        _ => refuse(path, "holds more than 2 GiB of transcript"),
    }
}

impl<'a> Reviser<'a> {
    pub(super) fn new(partition: &'a Partition, cancel: &'a Cancel) -> Self {
        Self { partition, cancel, hashed: 0 }
    }

    /// Hashes as much of the transcript as there was when `session` was opened, once.
    pub(super) fn read(&mut self, session: &Session) -> Result<Reading> {
        let (transcript, lock) = session.files()?;
        let (before, path) = (&transcript.metadata, &transcript.path);
        check_pass(path, before.len())?;
        self.hashed += before.len();
        if self.hashed > PER_OPERATION {
            return refuse(path, "brings the transcript read by one call to over 8 GiB");
        }

        let (mut content, mut unread) = (Sha256::new(), (&transcript.file).take(before.len()));
        let mut chunk = vec![0; before.len().min(CHUNK) as usize];
        while let length @ 1.. = unread.read(&mut chunk).context("read", path)? {
            self.cancel.check()?;
            content.update(&chunk[..length]);
        }
        let after = transcript.file.metadata().context("inspect", path)?;
        let stamp = |metadata: &Metadata| (metadata.len(), metadata.ctime(), metadata.ctime_nsec());
        let is_stable =
            unread.limit() == 0 && (after.len() > before.len() || stamp(&after) == stamp(before));

        let directory = Digest::of_identity(&session.metadata);
        let content = Digest(content.finalize().into());
        let parts = [self.partition.hash, directory, transcript.digest(), lock.digest(), content];
        let revision = Revision(Digest::of("revision", &parts.each_ref().map(|part| &part.0[..])));
        Ok(Reading { revision, is_stable })
    }
}
