use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Read};
use std::ops::Bound;
use std::sync::Arc;

use super::{ContentId, ContentReader};
use crate::record::Document;
use crate::{CheckpointId, Error, Result};

/// The most that is read into memory. Records of 100 MB exist.
pub(crate) const MAX_DOCUMENT_SIZE: u64 = 256 << 20;

pub(super) type Paths = BTreeMap<String, ContentId>;

/// The files of one checkpoint at one moment. It is cheap to clone.
#[derive(Clone)]
pub struct FileSet {
    id: CheckpointId,
    pub(super) paths: Arc<Paths>,
    pub(super) contents: Arc<dyn ContentReader>,
}

impl FileSet {
    /// Describes a checkpoint by paths such as `0/metadata.json`. With none, it does not exist.
    pub fn new(
        id: CheckpointId,
        paths: BTreeMap<String, ContentId>,
        contents: Arc<dyn ContentReader>,
    ) -> Self {
        Self { id, paths: Arc::new(paths), contents }
    }

    /// The checkpoint's name.
    pub fn id(&self) -> &CheckpointId {
        &self.id
    }

    /// Whether there are no files, so that the checkpoint does not exist.
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// What its files hold, in the order of their paths.
    #[doc(hidden)]
    pub fn content_ids(&self) -> impl Iterator<Item = &ContentId> {
        self.paths.values()
    }

    pub(crate) fn contains(&self, path: &str) -> bool {
        self.paths.contains_key(path)
    }

    pub(crate) fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        under(&self.paths, prefix)
    }

    pub(crate) fn open(&self, path: &str) -> Result<Box<dyn Read + Send>> {
        let id = self.paths.get(path).ok_or_else(|| self.missing(path))?;
        self.contents.open(id)?.ok_or_else(|| self.missing(path))
    }

    pub(crate) fn read(&self, path: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut content = self.open(path)?.take(MAX_DOCUMENT_SIZE + 1);
        content.read_to_end(&mut bytes).map_err(|error| self.unreadable(path, error))?;
        if content.limit() == 0 {
            return Err(self.too_large(path));
        }
        Ok(bytes)
    }

    pub(crate) fn document<T: Document>(&self, path: &str) -> Result<T> {
        self.parse(path, &self.read(path)?)
    }

    pub(crate) fn optional_document<T: Document>(&self, path: &str) -> Result<Option<T>> {
        self.contains(path).then(|| self.document(path)).transpose()
    }

    pub(super) fn parse<T: Document>(&self, path: &str, bytes: &[u8]) -> Result<T> {
        T::from_json(bytes).map_err(|source| Error::Document {
            checkpoint: self.id.clone(),
            path: path.into(),
            source,
        })
    }

    pub(crate) fn missing(&self, path: &str) -> Error {
        Error::MissingFile { checkpoint: self.id.clone(), path: path.into() }
    }

    pub(crate) fn unreadable(&self, path: &str, source: io::Error) -> Error {
        source.downcast().unwrap_or_else(|source| Error::Read {
            checkpoint: self.id.clone(),
            path: path.into(),
            source,
        })
    }

    pub(crate) fn too_large(&self, path: &str) -> Error {
        Error::TooLarge { checkpoint: self.id.clone(), path: path.into(), limit: MAX_DOCUMENT_SIZE }
    }
}

impl fmt::Debug for FileSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileSet").field("id", &self.id).finish_non_exhaustive()
    }
}

/// The rest of each path that starts with `prefix`, in order.
pub(super) fn under<'a>(paths: &'a Paths, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    let from = paths.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
    from.map_while(move |(path, _)| path.strip_prefix(prefix))
}
