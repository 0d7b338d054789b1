use std::io::{self, Seek as _};

use tempfile::SpooledTempFile;

use super::files::{MAX_DOCUMENT_SIZE, Paths, under};
use super::{Changes, ContentId, ContentWriter, FileSet};
use crate::record::Document;
use crate::{Error, Result};

/// How much of a file whose length is not known yet is held in memory.
const MAX_SPOOLED: usize = 8 << 20;

/// A checkpoint's files while a request changes them.
pub(super) struct Draft<'a> {
    pub(super) base: &'a FileSet,
    pub(super) writer: &'a mut dyn ContentWriter,
    paths: Paths,
}

impl<'a> Draft<'a> {
    pub(super) fn new(base: &'a FileSet, writer: &'a mut dyn ContentWriter) -> Self {
        Self { base, writer, paths: Paths::clone(&base.paths) }
    }

    pub(super) fn contains(&self, path: &str) -> bool {
        self.paths.contains_key(path)
    }

    /// Whether the file differs from what is stored.
    pub(super) fn has_changed(&self, path: &str) -> bool {
        self.paths.get(path) != self.base.paths.get(path)
    }

    pub(super) fn is_unchanged(&self) -> bool {
        self.paths == *self.base.paths
    }

    /// Adds or replaces a file. It never takes the place of a folder, nor the other way round.
    pub(super) fn set(&mut self, path: String, id: ContentId) -> Result<()> {
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        let is_folder = under(&self.paths, &format!("{path}/")).next().is_some();
        if let Some(path) = folders.find(|f| self.contains(f)).or(is_folder.then_some(&path)) {
            let checkpoint = self.base.id().clone();
            return Err(Error::PathConflict { checkpoint, path: path.into() });
        }
        self.paths.insert(path, id);
        Ok(())
    }

    /// Stores a file that readers take into memory.
    pub(super) fn write(&mut self, path: String, mut bytes: &[u8]) -> Result<()> {
        let length = bytes.len() as u64;
        if length > MAX_DOCUMENT_SIZE {
            return Err(self.base.too_large(&path));
        }
        let id = self.writer.put(length, &mut bytes)?;
        self.set(path, id)
    }

    pub(super) fn write_document<T: Document>(&mut self, path: String, document: &T) -> Result<()> {
        let bytes = document.to_json();
        // What could not be read back, such as a known key in `unknown`, would spoil the checkpoint.
        self.base.parse::<T>(&path, &bytes)?;
        self.write(path, &bytes)
    }

    /// Adds or replaces a file with one of another checkpoint's, which may be in another store.
    pub(super) fn adopt(&mut self, path: String, from: &FileSet, source: &str) -> Result<()> {
        let id = from.paths.get(source).ok_or_else(|| from.missing(source))?;
        if self.writer.recognises(id)? {
            return self.set(path, id.clone());
        }
        let mut spool = spool();
        io::copy(&mut from.open(source)?, &mut spool).map_err(|e| from.unreadable(source, e))?;
        let id = self.put_spooled(spool)?;
        self.set(path, id)
    }

    /// Stores what has been written to a [`spool`].
    pub(super) fn put_spooled(&mut self, mut spool: SpooledTempFile) -> Result<ContentId> {
        let length = spool.stream_position().and_then(|end| spool.rewind().map(|()| end));
        self.writer.put(length.map_err(Error::Source)?, &mut spool)
    }

    /// Removes the files in a folder whose names, from there on, are `unwanted`.
    pub(super) fn remove(&mut self, folder: &str, unwanted: impl Fn(&str) -> bool) {
        self.paths.retain(|path, _| !path.strip_prefix(folder).is_some_and(&unwanted));
    }

    /// Moves the files of one folder into another.
    pub(super) fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        let files: Vec<_> = self.paths.extract_if(.., |path, _| path.starts_with(from)).collect();
        files.into_iter().try_for_each(|(path, id)| self.set(path.replacen(from, to, 1), id))
    }

    pub(super) fn into_changes(self) -> Changes {
        let paths = self.base.paths.keys().chain(self.paths.keys());
        let changed = paths.filter(|path| self.has_changed(path));
        changed.map(|path| (path.clone(), self.paths.get(path).cloned())).collect()
    }
}

/// Holds content until its length is known.
pub(super) fn spool() -> SpooledTempFile {
    SpooledTempFile::new(MAX_SPOOLED)
}
