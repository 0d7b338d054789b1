//! A session's files, until the agent may see them.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt as _;
use std::path::{Path, PathBuf};

use backtrail_agents::{Hold, Scaffold};
use backtrail_fs::{
    AtomicFile, Context as _, ExistingMode, PRIVATE_DIR, PRIVATE_FILE, ensure_dir, remove_file,
    sync_dir,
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
        self.made.paths.clear();
        sync_dir(parent(path))?;
        if let Some(marker) = &self.made.marker {
            remove_file(marker)?;
            sync_dir(parent(marker))?;
        }
        Ok(self.planted)
    }
}

/// The files and folders that were made for a draft. Dropping it removes them.
#[derive(Debug, Default)]
pub(super) struct Made {
    /// In order.
    paths: Vec<PathBuf>,
    /// The one that hides the session from its agent.
    marker: Option<PathBuf>,
    /// It is let go after the files are removed.
    _hold: Hold,
}

impl Made {
    pub(super) fn under(hold: Hold) -> Self {
        Self { paths: Vec::new(), marker: None, _hold: hold }
    }

    /// Makes the folder of a transcript. The agent's own folders may be links.
    pub(super) fn folder_of<'p>(&mut self, transcript: &'p Path) -> Result<&'p Path> {
        let dir = parent(transcript);
        let missing: Vec<_> = dir.ancestors().take_while(|dir| !dir.exists()).collect();
        DirBuilder::new().recursive(true).mode(PRIVATE_DIR).create(dir).context("create", dir)?;
        self.paths.extend(missing.into_iter().rev().map(Path::to_owned));
        Ok(dir)
    }

    /// Writes the files that the agent needs in the `folder` of a transcript.
    pub(super) fn scaffold(&mut self, folder: &Path, scaffold: Scaffold) -> Result<()> {
        self.marker = scaffold.marker.map(|name| folder.join(name));
        let marker = scaffold.marker.map(|name| (name.to_owned(), None));
        for (name, original) in marker.into_iter().chain(scaffold.files) {
            self.side_file(folder, &name, |file| {
                let Some(path) = &original else { return Ok(()) };
                let copied =
                    File::open(path).and_then(|mut from| io::copy(&mut from, &mut file.file()));
                Ok(copied.map(drop).context("copy", path)?)
            })?;
        }
        Ok(())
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
            self.paths.extend(is_new.then(|| path.clone()));
            path.push(part);
        }
        if path.symlink_metadata().is_ok() {
            return Ok(());
        }
        let file = AtomicFile::new_in(parent(&path), PRIVATE_FILE)?;
        write(&file)?;
        file.publish_new(&path)?;
        self.paths.push(path.clone());
        Ok(sync_dir(parent(&path))?)
    }
}

impl Drop for Made {
    fn drop(&mut self) {
        for path in self.paths.iter().rev() {
            // A folder in which the agent has put something meanwhile stays.
            fs::remove_file(path).or_else(|_| fs::remove_dir(path)).ok();
        }
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().expect("a session's files are in a folder")
}
