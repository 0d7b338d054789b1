use std::fs::{self, DirBuilder, File};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt as _, MetadataExt as _};
use std::path::{Path, PathBuf};

use crate::{Context as _, Dir, PRIVATE_DIR, Result};

/// What [`ensure_dir`] does with the mode of a directory that already exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExistingMode {
    /// Leaves it as it is.
    Keep,
    /// Takes away the permissions that the requested mode lacks.
    Narrow,
}

/// Creates one directory level, then proves that it is a real directory of this user's.
///
/// The proof is made on an open handle, so a link is never followed. A new
/// directory gets `mode` whatever the umask.
pub fn ensure_dir(path: &Path, mode: u32, existing: ExistingMode) -> Result<()> {
    let created = match DirBuilder::new().mode(mode).create(path) {
        Ok(()) => true,
        Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
        Err(error) => return Err(error).context("create", path),
    };
    let dir = Dir::open(path)?.ok_or(ErrorKind::NotFound).context("open", path)?;
    let present = dir.metadata()?.mode() & 0o777;
    let wanted = match existing {
        _ if created => mode,
        ExistingMode::Keep => present,
        ExistingMode::Narrow => present & mode,
    };
    if wanted != present {
        dir.set_mode(wanted)?;
    }
    match path.parent() {
        Some(parent) if created => sync_dir(parent),
        _ => Ok(()),
    }
}

/// Creates and proves one directory level that only this user can enter.
pub fn ensure_private_dir(path: &Path) -> Result<()> {
    ensure_dir(path, PRIVATE_DIR, ExistingMode::Narrow)
}

/// Makes the creations, renames and removals in a directory durable.
pub fn sync_dir(path: &Path) -> Result<()> {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    File::open(path).and_then(|dir| dir.sync_all()).context("sync", path)
}

/// Makes all that has been written to the file system of `path` durable, at one go.
pub fn sync_file_system(path: &Path) -> Result<()> {
    let dir = File::open(path).context("sync", path)?;
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(&dir).context("sync", path)?;
    #[cfg(not(target_os = "linux"))]
    rustix::fs::sync();
    dir.sync_all().context("sync", path)
}

/// Whether anything has this name, even a link that leads nowhere.
pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether this name belongs to this user. A link is not followed.
pub fn is_own(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.uid() == uzers::get_effective_uid())
}

/// Lists a directory's entries in name order. A missing directory has none.
pub fn list_dir(path: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.context("list", path)?,
    };
    let mut paths =
        entries.map(|entry| Ok(entry.context("list", path)?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Adds up the lengths of the files at or below `path`, following no link.
pub fn tree_size(path: &Path) -> Result<u64> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => list_dir(path)?.iter().map(|p| tree_size(p)).sum(),
        Ok(metadata) => Ok(metadata.len()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(0),
        Err(error) => Err(error).context("inspect", path),
    }
}

/// Resolves the links in as much of a path as exists.
pub fn resolve_links(path: &Path) -> PathBuf {
    let resolved = path.ancestors().find_map(|above| {
        let rest = path.strip_prefix(above).ok()?;
        Some(above.canonicalize().ok()?.components().chain(rest.components()).collect())
    });
    resolved.unwrap_or_else(|| path.to_owned())
}
