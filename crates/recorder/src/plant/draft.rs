//! A session's files, until the agent may see them.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt as _;
use std::path::{Path, PathBuf};

use backtrail_fs::{
    AtomicFile, Context as _, ExistingMode, PRIVATE_DIR, PRIVATE_FILE, ensure_dir, sync_dir,
};

use super::Planted;
use crate::Result;

/// A session that is written, and lacks only its transcript's name. Dropping it removes it.
#[derive(Debug)]
#[must_use = "the agent cannot see it before it is published"]
pub struct Draft {
    pub(super) planted: Planted,
    pub(super) transcript: AtomicFile,
    pub(super) made: Made,
}

impl Draft {
    /// Lets the agent see the session. It fails rather than replace a file.
    pub fn publish(mut self) -> Result<Planted> {
        let path = &self.planted.transcript_path;
        self.transcript.publish_new(path)?;
        self.made.0.clear();
        sync_dir(parent(path))?;
        Ok(self.planted)
    }
}

/// The files and folders that were made for a draft, in order. Dropping it removes them.
#[derive(Debug, Default)]
pub(super) struct Made(Vec<PathBuf>);

impl Made {
    /// Makes the folder of a transcript. The agent's own folders may be links.
    pub(super) fn folder_of<'p>(&mut self, transcript: &'p Path) -> Result<&'p Path> {
        let dir = parent(transcript);
        let missing: Vec<_> = dir.ancestors().take_while(|dir| !dir.exists()).collect();
        DirBuilder::new().recursive(true).mode(PRIVATE_DIR).create(dir).context("create", dir)?;
        self.0.extend(missing.into_iter().rev().map(Path::to_owned));
        Ok(dir)
    }

    /// Has `write` fill the side file `name`, unless the agent still has its own. No link is followed.
    pub(super) fn side_file(
        &mut self,
        folder: &Path,
        name: &str,
        write: impl FnOnce(&AtomicFile) -> Result<()>,
    ) -> Result<()> {
        let mut path = folder.to_owned();
        for part in name.split('/') {
            let is_new = !path.exists();
            ensure_dir(&path, PRIVATE_DIR, ExistingMode::Keep)?;
            self.0.extend(is_new.then(|| path.clone()));
            path.push(part);
        }
        if path.symlink_metadata().is_ok() {
            return Ok(());
        }
        let file = AtomicFile::new_in(parent(&path), PRIVATE_FILE)?;
        write(&file)?;
        file.publish_new(&path)?;
        self.0.push(path.clone());
        Ok(sync_dir(parent(&path))?)
    }
}

impl Drop for Made {
    fn drop(&mut self) {
        for path in self.0.iter().rev() {
            // A folder in which the agent has put something meanwhile stays.
            fs::remove_file(path).or_else(|_| fs::remove_dir(path)).ok();
        }
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().expect("a session's files are in a folder")
}
