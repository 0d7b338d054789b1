use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{fmt, thread};

use backtrail_checkpoint::backend::{self, Changes, ContentWriter, FileSet};
use backtrail_checkpoint::{
    Checkpoint, CheckpointId, Error, Outcome, PersistentStore, Result, WriteRequest,
};
use backtrail_fs::{Environment, random_bytes};
use jiff::Timestamp;

use crate::bucket::{Bucket, CONCURRENCY};
use crate::content::Reader;
use crate::manifest::{self, Manifest};
use crate::writer::{Knowledge, Writer};
use crate::{S3Error, format, markers, sweep};

/// Each round has a winner, so this many writers of one checkpoint are sure to get through.
const MAX_ATTEMPTS: u32 = 64;

/// Says how a checkpoint's files change, like `backend::forget`.
type Edit<'a> = dyn FnMut(&FileSet, &str, &mut dyn ContentWriter) -> Result<Changes> + 'a;

/// The checkpoints under one prefix of a bucket. Its own errors are [`S3Error`]s.
pub struct S3Store {
    bucket: Arc<Bucket>,
    is_checked: OnceLock<()>,
    known: Mutex<Knowledge>,
}

impl S3Store {
    /// Opens `s3://bucket[/prefix]` with the AWS settings of `env`. It sends no request.
    pub fn open(env: &Environment, url: &str) -> Result<Self> {
        let bucket = Arc::new(Bucket::open(env, url)?);
        Ok(Self { bucket, is_checked: OnceLock::new(), known: Mutex::default() })
    }

    /// Lists the checkpoints, each with a tag that changes whenever it does, and rarely otherwise.
    pub fn versions(&self) -> Result<BTreeMap<CheckpointId, String>> {
        manifest::list(&self.bucket).map(|entry| Ok(entry.map(|(id, tag)| (id, tag.0))?)).collect()
    }

    /// The files of a checkpoint, which are none if it does not exist. Their paths are unchecked.
    pub fn files(&self, id: &CheckpointId) -> Result<FileSet> {
        Ok(self.file_set(id, &Manifest::load(&self.bucket, id)?))
    }

    /// Reads every marker, by name.
    pub fn markers(&self) -> Result<BTreeMap<String, Vec<u8>>> {
        Ok(markers::all(&self.bucket)?)
    }

    /// Stores a document of at most 16 MiB for good, under a name of 12 hex digits.
    ///
    /// Adding it again does nothing. Adding other bytes under its name is an error.
    pub fn add_marker(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.check()?;
        Ok(markers::add(&self.bucket, name, bytes)?)
    }

    /// Shows every checkpoint, with the time of its last change by its writer's clock.
    ///
    /// No earlier manifest is kept, so this is one version of each. What only earlier versions held
    /// is not shown, though it stays in the bucket until the next [`rewrite`](Self::rewrite).
    pub fn visit(&self, visitor: &mut dyn FnMut(&FileSet, Timestamp) -> Result<()>) -> Result<()> {
        for batch in self.find("")?.chunks(CONCURRENCY) {
            for (id, manifest) in batch.iter().zip(Manifest::load_all(&self.bucket, batch)?) {
                if !manifest.files.is_empty() {
                    visitor(&self.file_set(id, &manifest), manifest.written_at)?;
                }
            }
        }
        Ok(())
    }

    /// Applies `edit` to every checkpoint, destroys all content that none needs any more, and
    /// returns those that changed. If it is cut off, calling it again does the rest.
    ///
    /// `edit` is called again for a checkpoint that somebody changes meanwhile. If it fails for one,
    /// the others are still rewritten and swept, and the first error is returned at the end.
    pub fn rewrite(&self, edit: &mut Edit) -> Result<Vec<CheckpointId>> {
        self.check()?;
        let (mut changed, mut failure) = (Vec::new(), None);
        for id in self.find("")? {
            match self.change(&id, edit) {
                Ok(Outcome::Unchanged) => {}
                Ok(_) => changed.push(id),
                Err(error)
                    if is_outage(&error)
                        || matches!(S3Error::of(&error), Some(S3Error::Busy { .. })) =>
                {
                    return Err(error);
                }
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        sweep::run(&self.bucket)?;
        failure.map_or(Ok(changed), Err)
    }

    fn check(&self) -> Result<()> {
        if self.is_checked.get().is_none() {
            format::check(&self.bucket)?;
            self.is_checked.set(()).ok();
        }
        Ok(())
    }

    fn file_set(&self, id: &CheckpointId, manifest: &Manifest) -> FileSet {
        FileSet::new(id.clone(), manifest.files.clone(), Arc::new(Reader(self.bucket.clone())))
    }

    /// Repeats `attempt` on the latest manifest until it gives an answer.
    fn until_settled<T>(
        &self,
        id: &CheckpointId,
        mut attempt: impl FnMut(Manifest) -> Result<Option<T>>,
    ) -> Result<T> {
        for round in 0..MAX_ATTEMPTS {
            let manifest = Manifest::load(&self.bucket, id)?;
            let tag = manifest.tag.clone();
            match attempt(manifest) {
                Ok(Some(answer)) => return Ok(answer),
                Ok(None) => {}
                // The version was superseded, and its content swept, while it was being read.
                Err(error) if is_loss(&error) && Manifest::load(&self.bucket, id)?.tag != tag => {}
                Err(error) => return Err(error),
            }
            let [chance] = random_bytes();
            thread::sleep(Duration::from_millis(25 << round.min(5)) * u32::from(chance) / 255);
        }
        Err(S3Error::Contended { checkpoint: id.clone(), attempts: MAX_ATTEMPTS }.into())
    }

    fn change(&self, id: &CheckpointId, edit: &mut Edit) -> Result<Outcome> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        self.until_settled(id, |mut manifest| {
            let mut writer = Writer::new(&self.bucket, id, &mut known);
            let outcome =
                edit(&self.file_set(id, &manifest), "", &mut writer).and_then(|changes| {
                    // Even with no change, since this mends a checkpoint that has lost a part.
                    writer.flush()?;
                    if changes.is_empty() {
                        return Ok(Some(Outcome::Unchanged));
                    }
                    manifest.apply(changes);
                    Ok(manifest.publish(&self.bucket, id)?.then_some(Outcome::Written))
                });
            if !outcome.as_ref().is_err_and(is_outage) {
                writer.finish();
            }
            outcome
        })
    }
}

impl PersistentStore for S3Store {
    fn find(&self, prefix: &str) -> Result<Vec<CheckpointId>> {
        Ok(self.versions()?.into_keys().filter(|id| id.has_prefix(prefix)).collect())
    }

    fn read(&self, id: &CheckpointId) -> Result<Option<Checkpoint>> {
        self.until_settled(id, |manifest| Checkpoint::load(self.file_set(id, &manifest)).map(Some))
    }

    fn write(&self, request: &WriteRequest) -> Result<Outcome> {
        self.check()?;
        self.change(request.checkpoint_id(), &mut |files, folder, writer| {
            backend::apply(request, files, folder, writer)
        })
    }
}

impl fmt::Debug for S3Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("S3Store").field("bucket", &self.bucket).finish_non_exhaustive()
    }
}

fn is_outage(error: &Error) -> bool {
    S3Error::of(error).is_some_and(S3Error::is_outage)
}

fn is_loss(error: &Error) -> bool {
    matches!(error, Error::MissingFile { .. })
        || matches!(S3Error::of(error), Some(S3Error::Missing { .. }))
}
