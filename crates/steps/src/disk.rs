//! Looking at the work tree through folder handles, without following a link.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use backtrail_fs::Context as _;
use bstr::ByteSlice as _;
use jiff::Timestamp;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;

const SECOND: i64 = 1_000_000_000;
/// Longer than a tick of any clock that gives file times finer than a second.
pub(crate) const TICK: i64 = 20_000_000;

/// What proves that a file has not changed. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Stamp {
    pub(crate) changed: i64,
    pub(crate) modified: i64,
    pub(crate) size: u64,
    pub(crate) inode: u64,
    pub(crate) mode: u32,
}

impl From<Stat> for Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    fn from(stat: Stat) -> Self {
        let time = |seconds: i64, nanos: i64| seconds.wrapping_mul(SECOND).wrapping_add(nanos);
        Self {
            changed: time(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            modified: time(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            size: stat.st_size as u64,
            inode: stat.st_ino as u64,
            mode: stat.st_mode as u32,
        }
    }
}

impl Stamp {
    pub(crate) fn at(folder: impl AsFd, name: &[u8]) -> rustix::io::Result<Self> {
        rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).map(Self::from)
    }

    pub(crate) fn of(file: impl AsFd) -> rustix::io::Result<Self> {
        rustix::fs::fstat(file).map(Self::from)
    }

    /// The stamp of one of git's files, which may be a link. A missing one has the default.
    pub(crate) fn following(path: &Path) -> Self {
        rustix::fs::stat(path).map(Self::from).unwrap_or_default()
    }

    pub(crate) fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode as _)
    }

    pub(crate) fn is_folder(&self) -> bool {
        self.kind() == FileType::Directory
    }

    pub(crate) fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }
}

/// The file system's time at the start of a scan.
#[derive(Clone, Copy)]
pub(crate) struct Clock(i64);

impl Clock {
    /// Reads the time from a new file, since a file server's clock may be behind ours.
    pub(crate) fn read(new_file: &File) -> io::Result<Self> {
        let ours = Timestamp::now().as_nanosecond().try_into().unwrap_or(i64::MAX);
        Ok(Self(Stamp::of(new_file)?.modified.min(ours)))
    }

    /// Returns the stamp to remember, which matches nothing if the file is so
    /// fresh that it could change again without its times changing.
    pub(crate) fn vouch(self, stamp: Stamp) -> Stamp {
        let tick = if stamp.changed % SECOND == 0 { 2 * SECOND } else { TICK };
        let fresh = stamp.changed > self.0 - tick || stamp.modified.abs_diff(self.0) < tick as u64;
        if fresh { Stamp { changed: i64::MIN, ..stamp } } else { stamp }
    }
}

pub(crate) fn open_top(path: &Path) -> Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty()).context("open", path)?)
}

pub(crate) fn open_folder(parent: impl AsFd, name: &[u8]) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::openat(parent, name, flags, Mode::empty())
}

/// Opens a folder at any depth below `top`, unless the way leads through a
/// link or into another repository.
pub(crate) fn open_path(top: &OwnedFd, path: &[u8]) -> rustix::io::Result<OwnedFd> {
    let mut folder = open_folder(top, b".")?;
    for name in path.split_str("/").filter(|name| !name.is_empty()) {
        folder = open_folder(&folder, name)?;
        if is_repository(&folder) {
            return Err(Errno::PERM);
        }
    }
    Ok(folder)
}

/// Opens a regular file. A pipe that has taken its place does not block.
pub(crate) fn open_file(folder: impl AsFd, name: &[u8]) -> io::Result<(File, Stamp)> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::openat(folder, name, flags, Mode::empty())?);
    let stamp = Stamp::of(&file)?;
    if stamp.kind() != FileType::RegularFile {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    Ok((file, stamp))
}

pub(crate) fn read_link(folder: impl AsFd, name: &[u8]) -> io::Result<Vec<u8>> {
    Ok(rustix::fs::readlinkat(folder, name, Vec::new())?.into_bytes())
}

/// Whether a folder is the top of a work tree. Sandboxes leave empty `.git` folders, which are not.
pub(crate) fn is_repository(folder: &OwnedFd) -> bool {
    Stamp::at(folder, b".git").is_ok_and(|stamp| {
        !stamp.is_folder() || Stamp::at(folder, b".git/HEAD") != Err(Errno::NOENT)
    })
}
