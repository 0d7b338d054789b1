use std::io::{Cursor, Read};
use std::sync::{Mutex, MutexGuard, PoisonError};

use backtrail_checkpoint::backend::{ContentId, ContentReader};
use backtrail_checkpoint::{Error, Result};
use backtrail_git::{ObjectId, ObjectReader, PrivateRepo};

/// A blob up to this size is held in memory, and a larger one is streamed.
const MAX_BUFFERED: u64 = 8 << 20;

/// Reads objects for a store and for every checkpoint opened from it, through one git process.
#[derive(Debug)]
pub(crate) struct Reader {
    repo: PrivateRepo,
    objects: Mutex<ObjectReader>,
}

impl Reader {
    pub(crate) fn new(repo: &PrivateRepo) -> Self {
        Self { repo: repo.clone(), objects: Mutex::new(repo.objects()) }
    }

    pub(crate) fn objects(&self) -> MutexGuard<'_, ObjectReader> {
        self.objects.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn blob(&self, id: ObjectId) -> backtrail_git::Result<Option<Box<dyn Read + Send>>> {
        let mut objects = self.objects();
        Ok(match objects.size(id)? {
            None => None,
            Some(..=MAX_BUFFERED) => Some(Box::new(Cursor::new(objects.blob(id)?))),
            Some(_) => Some(Box::new(self.repo.stream_blob(id)?)),
        })
    }
}

impl ContentReader for Reader {
    fn open(&self, id: &ContentId) -> Result<Option<Box<dyn Read + Send>>> {
        id.as_str().parse().and_then(|id| self.blob(id)).map_err(Error::backend)
    }
}
