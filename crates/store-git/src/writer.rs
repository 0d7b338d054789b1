use std::io::Read;

use backtrail_checkpoint::backend::{ContentId, ContentWriter};
use backtrail_checkpoint::{Error, Result};
use backtrail_git::{Effort, Kind, ObjectId, PackWriter, PrivateRepo};

use crate::notes::Notes;
use crate::reader::Reader;

/// Enough for the chunks of a transcript's first 3 GiB.
const MAX_BUFFERED: u64 = 20 << 20;

/// Collects the new content of one request in a pack.
pub(crate) struct Writer<'a> {
    repo: &'a PrivateRepo,
    reader: &'a Reader,
    pub(crate) pack: PackWriter,
    /// Whether the pack has a blob that the repository lacks.
    pub(crate) has_new_blob: bool,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(repo: &'a PrivateRepo, reader: &'a Reader) -> backtrail_git::Result<Self> {
        Ok(Self { repo, reader, pack: repo.pack(Effort::Thorough)?, has_new_blob: false })
    }

    fn has(&self, id: ObjectId) -> backtrail_git::Result<bool> {
        Ok(self.reader.objects().size(id)?.is_some())
    }

    /// A blob that fits in memory is looked up first, which spares compressing it again. A second
    /// copy of a larger one stays until the packs are merged.
    fn add(&mut self, length: u64, content: &mut dyn Read) -> backtrail_git::Result<ObjectId> {
        if length > MAX_BUFFERED {
            let id = self.pack.add_stream(length, content)?;
            self.has_new_blob |= !self.has(id)?;
            return Ok(id);
        }
        let mut bytes = Vec::with_capacity(length as usize);
        content.read_to_end(&mut bytes).map_err(backtrail_git::Error::Source)?;
        let id = self.repo.object_format().hash(Kind::Blob, &bytes);
        if !self.has(id)? {
            self.has_new_blob = true;
            self.pack.add(Kind::Blob, &bytes)?;
        }
        Ok(id)
    }
}

impl ContentWriter for Writer<'_> {
    fn put(&mut self, length: u64, content: &mut dyn Read) -> Result<ContentId> {
        match self.add(length, content) {
            Ok(id) => Ok(ContentId::new(id.to_string())),
            Err(backtrail_git::Error::Source(error)) => Err(Error::Source(error)),
            Err(error) => Err(Error::backend(error)),
        }
    }

    fn contains(&mut self, id: &ContentId) -> Result<bool> {
        let id = id.as_str().parse().ok();
        let id = id.filter(|id: &ObjectId| id.format() == self.repo.object_format());
        id.map_or(Ok(false), |id| {
            Ok(self.pack.contains(id) || self.has(id).map_err(Error::backend)?)
        })
    }

    fn recognises(&mut self, id: &ContentId) -> Result<bool> {
        self.contains(id)
    }

    /// If the request then fails, the note names objects that do not exist, and is ignored.
    fn remember(&mut self, key: &str, note: Vec<u8>) {
        // A cache that cannot be written is no reason to lose a checkpoint.
        Notes::of(self.repo).write(key, &note).ok();
    }

    fn recall(&mut self, key: &str) -> Option<Vec<u8>> {
        Notes::of(self.repo).read(key)
    }
}
