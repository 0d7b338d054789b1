//! A glance at what is staged, for those who cannot afford to start git.

use std::io::{BufRead, BufReader};
use std::time::SystemTime;

use backtrail_fs::open_regular;

use crate::{ObjectFormat, ObjectId, Repository};

/// The times, inode, mode, owner and size that begin an entry.
const STAT_LENGTH: usize = 40;
const HAS_MORE_FLAGS: u16 = 0x4000;
const STAGE: u16 = 0x3000;

impl Repository {
    /// Lists the staged blobs of the paths that are `wanted`, without starting a process.
    ///
    /// What it lists is staged, but it may leave out any path: it knows only the index's usual
    /// format, and passes over conflicts and entries with special flags.
    pub fn glance_at_index(&self, wanted: impl Fn(&[u8]) -> bool) -> Vec<(Vec<u8>, ObjectId)> {
        let named = self.env().get("GIT_INDEX_FILE").map(|path| self.work_tree().join(path));
        let path = named.unwrap_or_else(|| self.git_dir().join("index"));
        let mut found = Vec::new();
        let Ok(Some(file)) = open_regular(&path) else { return found };
        read_entries(BufReader::with_capacity(64 << 10, file), self.object_format(), |path, id| {
            // A split index leaves the names of some entries to the shared one.
            found.extend((!path.is_empty() && wanted(path)).then(|| (path.to_vec(), id)));
        });
        found
    }

    /// When a blob was last staged or otherwise stored, unless it has been packed.
    pub fn stored_at(&self, id: ObjectId) -> Option<SystemTime> {
        let digits = id.to_string();
        let path = self.common_dir().join("objects").join(&digits[..2]).join(&digits[2..]);
        path.metadata().ok()?.modified().ok()
    }
}

/// Reads the plain entries of versions 2 and 3, as far as they make sense.
fn read_entries(
    mut index: impl BufRead,
    format: ObjectFormat,
    mut visit: impl FnMut(&[u8], ObjectId),
) -> Option<()> {
    let mut header = [0; 12];
    index.read_exact(&mut header).ok()?;
    let [b'D', b'I', b'R', b'C', 0, 0, 0, 2 | 3, count @ ..] = header else { return None };
    let (mut fixed, mut path) = (vec![0; STAT_LENGTH + format.id_len() + 2], Vec::new());
    for _ in 0..u32::from_be_bytes(count) {
        index.read_exact(&mut fixed).ok()?;
        let (id, flags) = fixed[STAT_LENGTH..].split_last_chunk()?;
        let (flags, mut skipped) = (u16::from_be_bytes(*flags), [0; 8]);
        let more = if flags & HAS_MORE_FLAGS == 0 { 0 } else { 2 };
        index.read_exact(&mut skipped[..more]).ok()?;
        path.clear();
        let length = fixed.len() + more + index.read_until(0, &mut path).ok()?;
        let path = path.strip_suffix(b"\0")?;
        if flags & (HAS_MORE_FLAGS | STAGE) == 0 {
            visit(path, ObjectId::from_bytes(id).ok()?);
        }
        index.read_exact(&mut skipped[..length.next_multiple_of(8) - length]).ok()?;
    }
    Some(())
}
