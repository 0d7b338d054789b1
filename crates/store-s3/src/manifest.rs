//! The one object of a checkpoint that changes.

use std::collections::BTreeMap;

use backtrail_checkpoint::CheckpointId;
use backtrail_checkpoint::backend::{Changes, ContentId};
use backtrail_fs::schema::Time;
use backtrail_fs::{Document, random_hex};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bucket::{Bucket, Entry, MAX_OBJECT_SIZE, Tag};
use crate::content::{self, Part};
use crate::error::{Result, S3Error};

const FOLDER: &str = "checkpoints/";
/// A manifest with no file is shorter than this, and one with a file is longer.
const EMPTY_SIZE: u64 = 128;

/// The files of a checkpoint. With none it stands for a checkpoint that does not exist: a manifest
/// is never deleted, since no delete can be made conditional on every server.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Manifest {
    /// Random, so that no two versions have the same bytes, and hence the same tag.
    revision: String,
    #[schemars(with = "Time")]
    pub(crate) written_at: Timestamp,
    pub(crate) files: BTreeMap<String, ContentId>,
    /// The version that was read, unless there was none.
    #[serde(skip)]
    pub(crate) tag: Option<Tag>,
}

impl Document for Manifest {
    const FORMAT: u32 = 1;
    const MAX_SIZE: u64 = MAX_OBJECT_SIZE;
}

impl Manifest {
    pub(crate) fn load(bucket: &Bucket, id: &CheckpointId) -> Result<Self> {
        Ok(Self::load_all(bucket, std::slice::from_ref(id))?.remove(0))
    }

    pub(crate) fn load_all(bucket: &Bucket, ids: &[CheckpointId]) -> Result<Vec<Self>> {
        let found = bucket.load_all::<Self>(&ids.iter().map(key).collect::<Vec<_>>())?;
        let check = |(id, found): (_, Option<(Self, Tag)>)| {
            let Some((manifest, tag)) = found else { return Ok(Self::default()) };
            manifest.check(bucket, id)?;
            Ok(Self { tag: Some(tag), ..manifest })
        };
        ids.iter().zip(found).map(check).collect()
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = Part> {
        self.files.values().filter_map(content::parts_of).flatten()
    }

    pub(crate) fn apply(&mut self, changes: Changes) {
        self.written_at = Timestamp::now();
        for (path, content) in changes {
            match content {
                Some(content) => self.files.insert(path, content),
                None => self.files.remove(&path),
            };
        }
    }

    /// Stores it as the next version, and tells whether it was in time to be that.
    pub(crate) fn publish(mut self, bucket: &Bucket, id: &CheckpointId) -> Result<bool> {
        self.check(bucket, id)?;
        self.revision = random_hex::<12>();
        Ok(bucket.replace(&key(id), self.tag.as_ref(), &self)?.is_some())
    }

    fn check(&self, bucket: &Bucket, id: &CheckpointId) -> Result<()> {
        if self.files.values().all(|content| content::parts_of(content).is_some()) {
            return Ok(());
        }
        Err(S3Error::Damaged { url: bucket.url(&key(id)) })
    }
}

/// Goes through the checkpoints that exist. A damaged one does, so that reading it reports it.
pub(crate) fn list(bucket: &Bucket) -> impl Iterator<Item = Result<(CheckpointId, Tag)>> {
    let identify = |Entry { name, size, tag }| {
        let Some(Ok(id)) = name.strip_suffix(".json").map(str::parse) else { return Ok(None) };
        match (size < EMPTY_SIZE).then(|| Manifest::load(bucket, &id)) {
            Some(Ok(manifest)) if manifest.files.is_empty() => Ok(None),
            Some(Err(error)) if error.is_outage() => Err(error),
            _ => Ok(Some((id, tag))),
        }
    };
    bucket.list(FOLDER).filter_map(move |entry| entry.and_then(identify).transpose())
}

fn key(id: &CheckpointId) -> String {
    format!("{FOLDER}{id}.json")
}
