//! Proves that an open file is what its name leads to, while others change the store.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt as _;
use std::path::PathBuf;

use backtrail_fs::{Access, Context as _, Dir, Identity};

use super::digest::Digest;
use crate::{Error, Result};

/// How often to start over when another process has changed what was being read.
pub(super) const ATTEMPTS: usize = 64;

const SWAPPED: &str = "was moved or replaced while it was in use";

pub(super) fn refuse<T>(path: impl Into<PathBuf>, reason: &'static str) -> Result<T> {
    Err(Error::Unsafe { path: path.into(), reason })
}

pub(super) fn swapped<T>(path: impl Into<PathBuf>) -> Result<T> {
    refuse(path, SWAPPED)
}

/// Fails unless `name` leads to the file `expected`, or like it to nothing.
pub(super) fn prove_entry(
    parent: &Dir,
    name: impl AsRef<OsStr>,
    expected: Option<Identity>,
) -> Result<()> {
    match parent.identity_of(name.as_ref())? == expected {
        true => Ok(()),
        false => swapped(parent.path().join(name.as_ref())),
    }
}

pub(super) fn prove_private(dir: &Dir) -> Result<()> {
    match dir.metadata()?.mode() & 0o077 {
        0 => Ok(()),
        _ => refuse(dir.path(), "is open to other users"),
    }
}

/// Reads the directory `name`, or returns `None` if nothing is there.
///
/// What `read` finds, good or bad, counts only if the directory still has that name afterwards
/// and nothing in it was [`swapped`].
pub(super) fn visit<T>(
    parent: &Dir,
    name: &str,
    read: impl Fn(Dir) -> Result<T>,
) -> Result<Option<T>> {
    for _ in 0..ATTEMPTS {
        let Some(dir) = parent.dir(name)? else { return Ok(None) };
        let identity = dir.identity()?;
        let found = read(dir);
        let is_steady = !matches!(found, Err(Error::Unsafe { reason: SWAPPED, .. }));
        if is_steady && parent.identity_of(name)? == Some(identity) {
            return found.map(Some);
        }
    }
    swapped(parent.path().join(name))
}

/// An open regular file with one name, and its metadata when it was opened.
#[derive(Debug)]
pub(super) struct Opened {
    pub(super) file: File,
    pub(super) metadata: Metadata,
    pub(super) path: PathBuf,
}

impl Opened {
    pub(super) fn at(dir: &Dir, name: &str) -> Result<Option<Self>> {
        let Some(file) = dir.file(name, Access::Read)? else { return Ok(None) };
        let path = dir.path().join(name);
        Ok(Some(Self { metadata: file.metadata().context("inspect", &path)?, file, path }))
    }

    pub(super) fn identity(&self) -> Identity {
        Identity::of(&self.metadata)
    }

    pub(super) fn digest(&self) -> Digest {
        Digest::of_identity(&self.metadata)
    }
}
