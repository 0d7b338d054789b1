use std::io::{Cursor, Read};
use std::sync::{Mutex, MutexGuard, PoisonError};

use backtrail_checkpoint::backend::{ContentId, ContentReader};
use backtrail_checkpoint::{Error, Result};
use backtrail_git::{ObjectId, ObjectReader, PrivateRepo, Repository};

/// A blob up to this size is held in memory, and a larger one is streamed.
const MAX_BUFFERED: u64 = 8 << 20;

/// A repository that holds checkpoints.
#[derive(Clone, Debug)]
pub(crate) enum Host {
    Private(PrivateRepo),
    /// Entire keeps its checkpoints beside the code. The private repository is the way to them.
    User(Repository, PrivateRepo),
}

impl Host {
    fn objects(&self) -> ObjectReader {
        match self {
            Self::Private(repo) => repo.objects(),
            Self::User(repo, private) => private.objects_of(repo),
        }
    }
}

/// Reads objects for a store and for every checkpoint opened from it, through one git process.
#[derive(Debug)]
pub(crate) struct Reader {
    host: Host,
    objects: Mutex<ObjectReader>,
}

impl Reader {
    pub(crate) fn new(host: Host) -> Self {
        Self { objects: Mutex::new(host.objects()), host }
    }

    pub(crate) fn objects(&self) -> MutexGuard<'_, ObjectReader> {
        self.objects.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets go of the packs that git has open, for which it would vouch even once they are gone.
    pub(crate) fn restart(&self) {
        *self.objects() = self.host.objects();
    }

    /// The commits up to `tip`, parents first.
    pub(crate) fn history(&self, tip: ObjectId) -> Result<Vec<ObjectId>> {
        match &self.host {
            Host::Private(repo) => repo.history(tip),
            Host::User(repo, _) => repo.history(tip),
        }
        .map_err(Error::backend)
    }

    /// When a folder, or with `""` anything, last changed up to `tip`, in seconds since the epoch.
    pub(crate) fn last_change(&self, tip: ObjectId, folder: &str) -> Result<i64> {
        let git = match &self.host {
            Host::Private(repo) => repo.git(),
            Host::User(repo, _) => repo.git(),
        };
        let git = git.args(["rev-list", "--max-count=1", &tip.to_string(), "--"]);
        let last = git.args((!folder.is_empty()).then_some(folder)).run();
        let last = last.and_then(|id| ObjectId::from_hex(id.trim_ascii()));
        Ok(last.and_then(|id| self.objects().commit(id)).map_err(Error::backend)?.time)
    }

    fn blob(&self, id: ObjectId) -> backtrail_git::Result<Option<Box<dyn Read + Send>>> {
        let mut objects = self.objects();
        Ok(match (objects.size(id)?, &self.host) {
            (None, _) => None,
            (Some(..=MAX_BUFFERED), _) => Some(Box::new(Cursor::new(objects.blob(id)?))),
            (_, Host::Private(repo)) => Some(Box::new(repo.stream_blob(id)?)),
            (_, Host::User(repo, _)) => Some(Box::new(repo.stream_blob(id)?)),
        })
    }
}

impl ContentReader for Reader {
    fn open(&self, id: &ContentId) -> Result<Option<Box<dyn Read + Send>>> {
        id.as_str().parse().and_then(|id| self.blob(id)).map_err(Error::backend)
    }
}
