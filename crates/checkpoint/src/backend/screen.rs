//! Checks a checkpoint that somebody else wrote, before anything of it is kept.

use std::collections::HashMap;
use std::io::{self, Read as _};

use super::rehash::{Rehasher, chunks_of};
use super::{ContentId, FileSet};
use crate::chunks::Hashing;
use crate::{AttachmentName, Checkpoint, Error, Result, layout};

/// Records and prompts are read into memory whenever a checkpoint is listed.
const MAX_RECORD_SIZE: u64 = 32 << 20;

/// Checks any number of checkpoints from one store. Content that they share is read once.
#[derive(Debug)]
pub struct Screen {
    max_size: u64,
    sizes: HashMap<ContentId, u64>,
    rehasher: Rehasher,
}

impl Screen {
    /// Lets through checkpoints whose files have at most `max_size` bytes together.
    pub fn new(max_size: u64) -> Self {
        Self { max_size, sizes: HashMap::new(), rehasher: Rehasher::default() }
    }

    /// Opens a checkpoint, if its names are safe, and its files are whole and within the limits.
    pub fn check(&mut self, files: &FileSet) -> Result<Option<Checkpoint>> {
        check_paths(files)?;
        let mut room = self.max_size;
        for path in files.under("") {
            room -= self.measure(files, path, room)?;
        }
        let Some(checkpoint) = Checkpoint::load(files.clone())? else { return Ok(None) };
        let id = files.id();
        let named = checkpoint.sessions.iter().map(|session| &session.record.checkpoint_id);
        if named.chain([&checkpoint.root.checkpoint_id]).any(|named| named != id) {
            return Err(Error::Misfiled { checkpoint: id.clone() });
        }
        checkpoint.line_records()?;
        checkpoint.tasks()?;
        for session in &checkpoint.sessions {
            let has_transcript = checkpoint.transcript(session.slot)?.is_some();
            if has_transcript && !session.record.is_foreign() {
                self.check_hash(files, session.slot)?;
            }
        }
        Ok(Some(checkpoint))
    }

    /// Reads a file through, or as far as it takes to see that it does not fit.
    fn measure(&mut self, files: &FileSet, path: &str, room: u64) -> Result<u64> {
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_record = matches!(name, layout::RECORD | layout::PROMPTS | layout::TASK_RECORD)
            && !path.starts_with(layout::ATTACHMENTS);
        let limit = if is_record { room.min(MAX_RECORD_SIZE) } else { room };
        let size = match self.sizes.get(&files.paths[path]) {
            Some(size) => *size,
            None => io::copy(&mut files.open(path)?.take(limit.saturating_add(1)), &mut io::sink())
                .map_err(|error| files.unreadable(path, error))?,
        };
        let checkpoint = files.id().clone();
        if size > room {
            return Err(Error::Oversized { checkpoint, limit: self.max_size, unit: "bytes" });
        } else if size > limit {
            return Err(Error::TooLarge { checkpoint, path: path.into(), limit });
        }
        self.sizes.insert(files.paths[path].clone(), size);
        Ok(size)
    }

    fn check_hash(&mut self, files: &FileSet, slot: u32) -> Result<()> {
        let found = self.rehasher.hash(files, &chunks_of(files, slot), |path, hasher| {
            let read = io::copy(&mut Hashing(files.open(path)?, hasher), &mut io::sink());
            read.map(drop).map_err(|error| files.unreadable(path, error))
        })?;
        if files.read(&layout::in_slot(slot, layout::HASH))?.trim_ascii() != found.as_bytes() {
            return Err(Error::WrongHash { checkpoint: files.id().clone(), slot });
        }
        Ok(())
    }
}

/// Refuses a path that could leave its folder, or that a git server would reject.
pub(super) fn check_paths(files: &FileSet) -> Result<()> {
    match files.under("").find(|path| path.parse::<AttachmentName>().is_err()) {
        Some(path) => Err(Error::UnsafePath { checkpoint: files.id().clone(), path: path.into() }),
        None => Ok(()),
    }
}
