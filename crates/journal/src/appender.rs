//! Adds lines to an open file in as few system calls as can be trusted.

use std::fs::File;
use std::io::{self, ErrorKind, Write as _};
use std::os::unix::fs::{FileExt as _, MetadataExt as _};
use std::path::{Path, PathBuf};

use backtrail_fs::{Access, Context as _, Identity};

use crate::encode::MAX_WRITE;
use crate::files::Thread;
use crate::inventory::Claim;
use crate::{Result, fault};

/// The most room that is set aside beyond the end of a file.
const MAX_RESERVE: u64 = 1 << 20;

pub(crate) struct Appender {
    file: File,
    path: PathBuf,
    identity: Identity,
    /// The length at which the file is known to end with a line.
    sound_length: Option<u64>,
    /// The length up to which the disk has room set aside.
    reserved: u64,
}

impl Appender {
    /// Proves the way from the home, and opens the file.
    pub(crate) fn open(claim: &Claim, thread: &Thread) -> Result<Self> {
        claim.reprove()?;
        let (file, path) = (thread.open(claim.dir(), Access::Append)?, thread.path(claim.dir()));
        let identity = Identity::of(&file.metadata().context("inspect", &path)?);
        Ok(Self { file, path, identity, sound_length: None, reserved: 0 })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The file's length, if its name still leads to it and it has no other.
    pub(crate) fn length(&self) -> Option<u64> {
        let found = self.path.symlink_metadata().ok()?;
        (Identity::of(&found) == self.identity && found.nlink() == 1).then_some(found.len())
    }

    /// Writes `lines` to the file, which has `length` bytes. After a failure they are those that
    /// are not wholly in it.
    pub(crate) fn append(&mut self, length: u64, lines: &mut Vec<u8>) -> Result<()> {
        fault::point("append.write", &self.path)?;
        if self.sound_length.take() != Some(length) {
            self.end_line().context("write", &self.path)?;
        }
        let (end, mut done) = (length + lines.len() as u64, 0);
        self.reserve(end);
        let written = write_all(&self.file, lines, &mut done);
        // A line that lacks only its LF is whole, and the next write ends it.
        let whole = memchr::memrchr(b'\n', &lines[..lines.len().min(done + 1)]);
        lines.drain(..whole.map_or(0, |at| at + 1));
        written.context("write", &self.path)?;
        self.sound_length = Some(end);
        Ok(())
    }

    pub(crate) fn sync(&self) -> Result<()> {
        fault::point("append.sync", &self.path)?;
        Ok(self.file.sync_data().context("sync", &self.path)?)
    }

    /// Ends a line that a crash or another process has left unfinished.
    fn end_line(&self) -> io::Result<()> {
        let mut last = *b"\n";
        if let Some(at) = self.file.metadata()?.len().checked_sub(1) {
            self.file.read_exact_at(&mut last, at)?;
        }
        if last == *b"\n" { Ok(()) } else { (&self.file).write_all(b"\n") }
    }

    /// A sync is quicker if it has no blocks to allocate.
    fn reserve(&mut self, end: u64) {
        if end > self.reserved {
            self.reserved = end + MAX_RESERVE.min(end / 4);
            backtrail_fs::reserve(&self.file, end..self.reserved);
        }
    }
}

/// Writes in pieces that end with a line, so that another process's line never lands inside one.
pub(crate) fn write_all(mut file: &File, lines: &[u8], done: &mut usize) -> io::Result<()> {
    while *done < lines.len() {
        let piece = &lines[*done..lines.len().min(*done + MAX_WRITE - 1)];
        let piece = &piece[..memchr::memrchr(b'\n', piece).map_or(piece.len(), |at| at + 1)];
        match file.write(piece) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(count) => *done += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
