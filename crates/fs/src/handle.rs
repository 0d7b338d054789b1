//! Work relative to an open directory, which no later rename or link can redirect.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata, Permissions};
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::{MetadataExt as _, PermissionsExt as _};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use crate::{Context as _, Error, PRIVATE_DIR, PRIVATE_FILE, Result};

/// What tells one file from another, whatever its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    /// The file system.
    pub device: u64,
    /// The file within it.
    pub inode: u64,
}

impl Identity {
    /// That of an open file.
    pub fn of(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// What a file is opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reading.
    Read,
    /// Reading, and writing anywhere.
    Edit,
    /// Reading, and writing at the end.
    Append,
}

impl Access {
    fn flags(self) -> OFlags {
        let access = match self {
            Self::Read => OFlags::RDONLY,
            Self::Edit => OFlags::RDWR,
            Self::Append => OFlags::RDWR | OFlags::APPEND,
        };
        access | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC
    }
}

/// An open directory that is proved to be a real one of this user's.
///
/// Its methods take the name of a direct child, and follow no link. What they create is private
/// whatever the umask, and its name is durable after [`Self::sync`].
#[derive(Debug)]
pub struct Dir {
    file: File,
    path: PathBuf,
}

impl Dir {
    /// Opens the directory at `path`, or returns `None` if nothing is there.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        Self::open_at(rustix::fs::CWD, path.as_os_str(), path.into())
    }

    fn open_at(base: impl std::os::fd::AsFd, name: &OsStr, path: PathBuf) -> Result<Option<Self>> {
        let flags = Access::Read.flags() | OFlags::DIRECTORY;
        let file = match rustix::fs::openat(base, name, flags, Mode::empty()) {
            Err(Errno::NOENT) => return Ok(None),
            Err(Errno::LOOP | Errno::NOTDIR) => return Err(Error::NotADirectory { path }),
            opened => File::from(opened.context("open", &path)?),
        };
        let dir = Self { file, path };
        if dir.metadata()?.uid() != rustix::process::geteuid().as_raw() {
            return Err(Error::ForeignOwner { path: dir.path });
        }
        Ok(Some(dir))
    }

    /// Where it was when it was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its own metadata.
    pub fn metadata(&self) -> Result<Metadata> {
        self.file.metadata().context("inspect", &self.path)
    }

    /// Its own identity.
    pub fn identity(&self) -> Result<Identity> {
        Ok(Identity::of(&self.metadata()?))
    }

    /// The identity of what has a name now, if anything does. That of a link is the link's own.
    pub fn identity_of(&self, name: impl AsRef<OsStr>) -> Result<Option<Identity>> {
        #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
        let identity = |stat: rustix::fs::Stat| Identity {
            device: stat.st_dev as u64,
            inode: stat.st_ino as u64,
        };
        Ok(self.stat(name.as_ref())?.map(identity))
    }

    fn stat(&self, name: &OsStr) -> Result<Option<rustix::fs::Stat>> {
        match rustix::fs::statat(&self.file, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            found => found.map(Some).context("inspect", &self.path.join(name)),
        }
    }

    /// Lists its entries in name order, but no more than `limit` of them.
    pub fn names(&self, limit: usize) -> Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in rustix::fs::Dir::read_from(&self.file).context("list", &self.path)? {
            let entry = entry.context("list", &self.path)?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if names.len() == limit {
                break;
            } else if name != "." && name != ".." {
                names.push(name.to_owned());
            }
        }
        names.sort();
        Ok(names)
    }

    /// Opens a directory in it, or returns `None` if nothing is there.
    pub fn dir(&self, name: impl AsRef<OsStr>) -> Result<Option<Self>> {
        Self::open_at(&self.file, name.as_ref(), self.path.join(name.as_ref()))
    }

    /// Makes a directory in it, or returns `None` if the name is taken.
    pub fn create_dir(&self, name: impl AsRef<OsStr>) -> Result<Option<Self>> {
        let (name, path) = (name.as_ref(), self.path.join(name.as_ref()));
        match rustix::fs::mkdirat(&self.file, name, Mode::RWXU) {
            Err(Errno::EXIST) => return Ok(None),
            made => made.context("create", &path)?,
        }
        let dir = self.dir(name)?.ok_or(Errno::NOENT).context("open", &path)?;
        dir.set_mode(PRIVATE_DIR)?;
        Ok(Some(dir))
    }

    /// Opens a directory in it, which is made durably if it is missing.
    pub fn ensure_dir(&self, name: impl AsRef<OsStr>) -> Result<Self> {
        let name = name.as_ref();
        match self.create_dir(name)? {
            Some(made) => self.sync().map(|()| made),
            None => self.dir(name)?.ok_or(Errno::NOENT).context("open", &self.path.join(name)),
        }
    }

    pub(crate) fn set_mode(&self, mode: u32) -> Result<()> {
        self.file
            .set_permissions(Permissions::from_mode(mode))
            .context("set the mode of", &self.path)
    }

    /// Opens a regular file that has no other name, or returns `None` if nothing is there.
    pub fn file(&self, name: impl AsRef<OsStr>, access: Access) -> Result<Option<File>> {
        let (name, path) = (name.as_ref(), self.path.join(name.as_ref()));
        let file = match rustix::fs::openat(&self.file, name, access.flags(), Mode::empty()) {
            Err(Errno::NOENT) => return Ok(None),
            Err(Errno::LOOP | Errno::ISDIR | Errno::NXIO) => {
                return Err(Error::NotARegularFile { path });
            }
            opened => File::from(opened.context("open", &path)?),
        };
        match file.metadata().context("inspect", &path)? {
            found if !found.is_file() => Err(Error::NotARegularFile { path }),
            found if found.nlink() > 1 => Err(Error::HardLinked { path }),
            _ => Ok(Some(file)),
        }
    }

    /// Makes an empty file in it, or returns `None` if the name is taken.
    pub fn create_file(&self, name: impl AsRef<OsStr>, access: Access) -> Result<Option<File>> {
        let (name, path) = (name.as_ref(), self.path.join(name.as_ref()));
        let flags = access.flags() | OFlags::CREATE | OFlags::EXCL;
        let file = match rustix::fs::openat(&self.file, name, flags, Mode::RUSR | Mode::WUSR) {
            Err(Errno::EXIST) => return Ok(None),
            made => File::from(made.context("create", &path)?),
        };
        file.set_permissions(Permissions::from_mode(PRIVATE_FILE))
            .context("set the mode of", &path)?;
        Ok(Some(file))
    }

    /// Gives an entry another name, perhaps in another directory, replacing any file there.
    pub fn rename(&self, name: impl AsRef<OsStr>, to: &Self, new: impl AsRef<OsStr>) -> Result<()> {
        rustix::fs::renameat(&self.file, name.as_ref(), &to.file, new.as_ref())
            .context("rename", &self.path.join(name.as_ref()))
    }

    /// Like [`Self::rename`], but does nothing and returns false if the new name is taken.
    pub fn rename_new(
        &self,
        name: impl AsRef<OsStr>,
        to: &Self,
        new: impl AsRef<OsStr>,
    ) -> Result<bool> {
        let (name, new) = (name.as_ref(), new.as_ref());
        match rustix::fs::renameat_with(&self.file, name, &to.file, new, RenameFlags::NOREPLACE) {
            Err(Errno::EXIST | Errno::NOTEMPTY) => Ok(false),
            renamed => renamed.map(|()| true).context("rename", &self.path.join(name)),
        }
    }

    /// Removes an entry with all that is below it, if it is there.
    pub fn remove(&self, name: impl AsRef<OsStr>) -> Result<()> {
        let name = name.as_ref();
        let Some(stat) = self.stat(name)? else { return Ok(()) };
        let mut flags = AtFlags::empty();
        if FileType::from_raw_mode(stat.st_mode) == FileType::Directory
            && let Some(dir) = self.dir(name)?
        {
            dir.names(usize::MAX)?.iter().try_for_each(|name| dir.remove(name))?;
            flags = AtFlags::REMOVEDIR;
        }
        match rustix::fs::unlinkat(&self.file, name, flags) {
            Err(Errno::NOENT) => Ok(()),
            removed => removed.context("remove", &self.path.join(name)),
        }
    }

    /// Removes a directory, but does nothing and returns false if anything is in it.
    pub fn remove_empty_dir(&self, name: impl AsRef<OsStr>) -> Result<bool> {
        match rustix::fs::unlinkat(&self.file, name.as_ref(), AtFlags::REMOVEDIR) {
            Err(Errno::NOTEMPTY | Errno::EXIST) => Ok(false),
            Err(Errno::NOENT) => Ok(true),
            removed => removed.map(|()| true).context("remove", &self.path.join(name.as_ref())),
        }
    }

    /// Makes the creations, renames and removals in it durable.
    pub fn sync(&self) -> Result<()> {
        self.file.sync_all().context("sync", &self.path)
    }
}
