//! The cache of how far each stream has been stored or sent. Losing any of it costs only time.

use std::path::PathBuf;
use std::time::Duration;

use backtrail_fs::{Result, ensure_private_dir, list_dir, read_capped, remove_file, write_cache};
use backtrail_git::PrivateRepo;

/// Enough for the ids of a thousand chunks.
const MAX_SIZE: u64 = 1 << 20;
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub(crate) struct Notes(PathBuf);

impl Notes {
    pub(crate) fn of(repo: &PrivateRepo) -> Self {
        Self(repo.dir().join("stream-cache"))
    }

    pub(crate) fn read(&self, key: &str) -> Option<Vec<u8>> {
        read_capped(&self.0.join(key), MAX_SIZE).ok()?
    }

    pub(crate) fn write(&self, key: &str, note: &[u8]) -> Result<()> {
        ensure_private_dir(&self.0)?;
        write_cache(&self.0.join(key), note)
    }

    /// Removes every note. The state of a hash holds the last few bytes of its stream.
    pub(crate) fn clear(&self) -> Result<()> {
        list_dir(&self.0)?.iter().try_for_each(|path| remove_file(path).map(drop))
    }

    /// Removes the notes of streams that have ended, and what killed writers left.
    pub(crate) fn expire(&self) -> Result<()> {
        for path in list_dir(&self.0)? {
            let written = path.symlink_metadata().and_then(|metadata| metadata.modified());
            if written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LIFETIME)) {
                remove_file(&path)?;
            }
        }
        Ok(())
    }
}
