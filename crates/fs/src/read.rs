use std::fs::File;
use std::io::Read as _;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::{Context as _, Error, Result};

/// Opens a regular file for reading, or returns `None` if nothing is there.
///
/// A final link is not followed and a FIFO does not block: both are errors.
pub fn open_regular(path: &Path) -> Result<Option<File>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = match rustix::fs::open(path, flags, Mode::empty()) {
        Err(Errno::NOENT) => return Ok(None),
        Err(Errno::LOOP) => return Err(Error::NotARegularFile { path: path.into() }),
        opened => File::from(opened.context("open", path)?),
    };
    if !file.metadata().context("inspect", path)?.is_file() {
        return Err(Error::NotARegularFile { path: path.into() });
    }
    Ok(Some(file))
}

/// Reads a whole regular file, or returns `None` if nothing is there.
///
/// A file of more than `limit` bytes is an error, never a truncation.
pub fn read_capped(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let Some(file) = open_regular(path)? else { return Ok(None) };
    let too_large = || Error::TooLarge { path: path.into(), limit };
    let length = file.metadata().context("inspect", path)?.len();
    if length > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(length as usize + 1);
    file.take(limit.saturating_add(1)).read_to_end(&mut bytes).context("read", path)?;
    if bytes.len() as u64 > limit {
        return Err(too_large());
    }
    Ok(Some(bytes))
}
