use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Write as _};
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::{Context as _, PRIVATE_FILE, Result, list_dir, open_regular, sync_dir};

const TEMPORARY_PREFIX: &str = ".backtrail-tmp-";
const ABANDONED_AFTER: Duration = Duration::from_hours(1);

/// A file that appears under its name whole or not at all.
///
/// Dropping it before it is published removes it. If the process is killed
/// first, [`remove_leftovers`] does.
#[derive(Debug)]
pub struct AtomicFile(NamedTempFile);

impl AtomicFile {
    /// Starts a file in `dir`, which must be on the file system of its final name.
    pub fn new_in(dir: &Path, mode: u32) -> Result<Self> {
        let file = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .tempfile_in(dir)
            .context("create a file in", dir)?;
        file.as_file()
            .set_permissions(Permissions::from_mode(mode))
            .context("set the mode of", file.path())?;
        Ok(Self(file))
    }

    /// The open file, for reading and writing.
    pub fn file(&self) -> &File {
        self.0.as_file()
    }

    /// Syncs the content and gives it its name, replacing any file there.
    ///
    /// The name itself is durable once the caller has called [`sync_dir`].
    pub fn publish(self, path: &Path) -> Result<()> {
        self.file().sync_all().context("sync", path)?;
        self.rename(path)
    }

    /// Publishes several files in order, and waits for the disk for all of them at once.
    pub fn publish_all(files: Vec<(Self, PathBuf)>) -> Result<()> {
        let sync = |(file, path): &(Self, PathBuf)| file.file().sync_all().context("sync", path);
        thread::scope(|scope| {
            let Some((first, rest)) = files.split_first() else { return Ok(()) };
            let start = |file| thread::Builder::new().spawn_scoped(scope, move || sync(file));
            let helpers: Vec<_> = rest.iter().map(start).collect();
            sync(first)?;
            helpers.into_iter().zip(rest).try_for_each(|(helper, file)| match helper {
                Ok(helper) => helper.join().expect("syncing does not panic"),
                Err(_) => sync(file),
            })
        })?;
        files.into_iter().try_for_each(|(file, path)| file.rename(&path))
    }

    /// Like [`Self::publish`], but fails if anything has that name.
    pub fn publish_new(self, path: &Path) -> Result<()> {
        self.file().sync_all().context("sync", path)?;
        self.0.persist_noclobber(path).map(drop).context("create", path)
    }

    fn rename(self, path: &Path) -> Result<()> {
        let replaced = open_regular(path).unwrap_or_default();
        let Err(refused) = self.0.persist(path) else {
            replaced.into_iter().for_each(close_aside);
            return Ok(());
        };
        // Some network file systems replace no file that is open.
        match replaced.map(drop) {
            Some(()) => refused.file.persist(path).map(drop).context("write", path),
            None => Err(refused).context("write", path),
        }
    }

    fn holding(path: &Path, bytes: &[u8], mode: u32) -> Result<Self> {
        let file = Self::new_in(parent(path), mode)?;
        file.file().write_all(bytes).context("write", path)?;
        Ok(file)
    }
}

/// Replaces the file at `path` atomically and durably.
pub fn write_atomic(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    AtomicFile::holding(path, bytes, mode)?.publish(path)?;
    sync_dir(parent(path))
}

/// Replaces a private file atomically, without waiting for the disk.
///
/// After a power loss the file may be old, empty or garbled, so this is only
/// for data that its reader checks and can rebuild.
pub fn write_cache(path: &Path, bytes: &[u8]) -> Result<()> {
    AtomicFile::holding(path, bytes, PRIVATE_FILE)?.rename(path)
}

/// Removes a file, and says whether it was there.
pub fn remove_file(path: &Path) -> Result<bool> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        removed => removed.map(|()| true).context("remove", path),
    }
}

/// Removes the unpublished files that killed writers left in `dir`.
///
/// The caller must hold the lock that those writers take.
pub fn remove_leftovers(dir: &Path) -> Result<()> {
    for path in list_dir(dir)?.iter().filter(|path| is_unpublished(path)) {
        remove_file(path)?;
    }
    Ok(())
}

/// Removes the unpublished files anywhere below `dir` that nobody has written to for an hour.
///
/// This is for writers that share no lock.
pub fn remove_abandoned(dir: &Path) -> Result<()> {
    let is_old = |file: fs::Metadata| {
        file.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
    };
    for entry in fs::read_dir(dir).context("list", dir)? {
        let entry = entry.context("list", dir)?;
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            remove_abandoned(&path)?;
        } else if is_unpublished(&path) && entry.metadata().is_ok_and(is_old) {
            remove_file(&path)?;
        }
    }
    Ok(())
}

/// Closes a file that has lost its name, on another thread if that is possible.
///
/// Its blocks are freed at its last close, which on some disks takes longer than writing it did.
fn close_aside(file: File) {
    static CLOSER: LazyLock<SyncSender<File>> = LazyLock::new(|| {
        let (sender, files) = sync_channel(4);
        thread::Builder::new().spawn(|| files.into_iter().for_each(drop)).ok();
        sender
    });
    CLOSER.try_send(file).ok();
}

fn is_unpublished(path: &Path) -> bool {
    path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes())
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}
