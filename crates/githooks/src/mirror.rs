//! Where a hook goes that cannot take a block of shell code.
//!
//! The mirror of `hooks` is `hooks.backtrail`. A hook keeps its name there, and
//! its depth, so relative links and `../` still lead to the same places. The
//! script that runs it links its old neighbours in.

use std::fs;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};

use backtrail_fs::{Context as _, exists, list_dir, remove_file, sync_dir};

use crate::{Leftover, Result};

pub(crate) struct Mirror<'a> {
    folder: &'a Path,
    path: PathBuf,
}

impl<'a> Mirror<'a> {
    pub(crate) fn of(folder: &'a Path) -> Self {
        Self { folder, path: folder.with_added_extension("backtrail") }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Gives a hook a second name in the mirror, so that replacing the first loses nothing.
    pub(crate) fn keep(&self, name: &str) -> Result<()> {
        fs::create_dir_all(&self.path).context("create", &self.path)?;
        let kept = self.path.join(name);
        if exists(&kept) {
            self.release(&kept)?;
        }
        fs::hard_link(self.folder.join(name), &kept).context("keep the hook as", &kept)?;
        sync_dir(&self.path)?;
        Ok(sync_dir(self.path.parent().unwrap_or(&self.path))?)
    }

    /// Puts a kept hook in the place of `script`, and says whether there was one.
    pub(crate) fn restore(&self, name: &str, script: &Path) -> Result<bool> {
        let kept = self.path.join(name);
        if !exists(&kept) || self.is_neighbour_link(&kept) {
            return Ok(false);
        }
        fs::rename(&kept, script).context("restore", script)?;
        Ok(true)
    }

    /// Removes the mirror, after moving whatever is the user's to the hooks folder.
    pub(crate) fn dissolve(&self) -> Result<Vec<Leftover>> {
        let mut leftovers = Vec::new();
        if self.path.is_dir() {
            for entry in list_dir(&self.path)? {
                leftovers.extend(self.release(&entry)?);
            }
            fs::remove_dir(&self.path).context("remove", &self.path)?;
        }
        Ok(leftovers)
    }

    /// Frees a name in the mirror without losing anything.
    fn release(&self, entry: &Path) -> Result<Option<Leftover>> {
        let home = self.folder.join(entry.file_name().unwrap_or_default());
        let identity = |path: &Path| path.symlink_metadata().ok().map(|m| (m.dev(), m.ino()));
        if self.is_neighbour_link(entry) || identity(entry) == identity(&home) {
            remove_file(entry)?;
            return Ok(None);
        }
        let spare = (1..).map(|n| home.with_added_extension(format!("before-backtrail-{n}")));
        let mut names = std::iter::once(home.clone()).chain(spare);
        let path = names.find(|path| !exists(path)).expect("the names never run out");
        fs::create_dir_all(self.folder).context("create", self.folder)?;
        fs::rename(entry, &path).context("move", entry)?;
        Ok((path != home).then_some(Leftover::Replaced { path }))
    }

    fn is_neighbour_link(&self, entry: &Path) -> bool {
        let [folder, name] = [self.folder, entry].map(|path| path.file_name().unwrap_or_default());
        entry.read_link().is_ok_and(|target| target == Path::new("..").join(folder).join(name))
    }
}
