//! Another store for a copy to come from, whose content ids mean nothing to the one under test.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::sync::Arc;

use super::fixture::id;
use crate::backend::{self, ContentId, ContentReader, ContentWriter, FileSet};
use crate::{Checkpoint, Error, Result, WriteSession};

#[derive(Clone, Default)]
pub(super) struct Elsewhere(BTreeMap<ContentId, Vec<u8>>);

impl Elsewhere {
    /// The checkpoint that these requests make. Each must be for another session.
    pub(super) fn checkpoint(requests: impl IntoIterator<Item = WriteSession>) -> Checkpoint {
        let (mut store, mut paths) = (Self::default(), BTreeMap::new());
        for request in requests {
            let files = FileSet::new(id(), paths.clone(), Arc::new(store.clone()));
            let changes = backend::apply(&request.into(), &files, "", &mut store).unwrap();
            paths.extend(changes.into_iter().map(|(path, content)| (path, content.unwrap())));
        }
        Checkpoint::load(FileSet::new(id(), paths, Arc::new(store))).unwrap().unwrap()
    }
}

impl ContentReader for Elsewhere {
    fn open(&self, id: &ContentId) -> Result<Option<Box<dyn Read + Send>>> {
        Ok(self.0.get(id).map(|bytes| Box::new(Cursor::new(bytes.clone())) as _))
    }
}

impl ContentWriter for Elsewhere {
    fn put(&mut self, _: u64, content: &mut dyn Read) -> Result<ContentId> {
        let mut bytes = Vec::new();
        content.read_to_end(&mut bytes).map_err(Error::Source)?;
        let known = self.0.iter().find(|(_, other)| **other == bytes).map(|(id, _)| id.clone());
        let id = known.unwrap_or_else(|| ContentId::new(format!("piece {}", self.0.len())));
        self.0.insert(id.clone(), bytes);
        Ok(id)
    }

    fn contains(&mut self, id: &ContentId) -> Result<bool> {
        Ok(self.0.contains_key(id))
    }
}
