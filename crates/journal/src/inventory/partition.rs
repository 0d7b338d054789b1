use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt as _;
use std::path::{Component, Path, PathBuf};

use backtrail_fs::{
    Context as _, Dir, ExistingMode, PRIVATE_DIR, ensure_dir, ensure_private_dir, resolve_links,
};

use super::digest::Digest;
use super::proof::{prove_private, swapped};
use crate::layout::SESSIONS;
use crate::{Result, fault};

/// The sessions of one workspace in one home.
///
/// It holds nothing open: each call walks from the home again, and proves each level.
#[derive(Clone, Debug)]
pub struct Partition {
    home: PathBuf,
    workspace: PathBuf,
    pub(super) hash: Digest,
}

impl Partition {
    /// Fixes the home and the workspace. Neither has to exist, and nothing is created.
    pub fn new(home: &Path, workspace: &Path) -> Result<Self> {
        let workspace = normalise(workspace)?;
        let hash = Digest::of("workspace", &[workspace.as_os_str().as_bytes()]);
        Ok(Self { home: normalise(home)?, workspace, hash })
    }

    /// The workspace, absolute and without links.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// Where its directory is, once a session has been created.
    pub fn path(&self) -> PathBuf {
        self.home.join(SESSIONS).join(self.hash.to_string())
    }

    /// Makes and proves `<home>/sessions/`, and a home that is missing.
    pub fn create_root(&self) -> Result<()> {
        let missing: Vec<_> = self.home.ancestors().take_while(|level| !level.exists()).collect();
        for level in missing.into_iter().rev() {
            fault::point("create.home", level)?;
            ensure_dir(level, PRIVATE_DIR, ExistingMode::Keep)?;
        }
        let root = self.home.join(SESSIONS);
        fault::point("create.root", &root)?;
        Ok(ensure_private_dir(&root)?)
    }

    fn open_root(&self) -> Result<Option<Dir>> {
        Ok(Dir::open(&self.home)?.map(|home| home.dir(SESSIONS)).transpose()?.flatten())
    }

    /// Opens its directory, or returns `None` if there is none yet.
    pub(super) fn open(&self) -> Result<Option<Dir>> {
        let Some(root) = self.open_root()? else { return Ok(None) };
        let Some(dir) = root.dir(self.hash.to_string())? else { return Ok(None) };
        prove_private(&dir).map(|()| Some(dir))
    }

    pub(super) fn open_or_create(&self) -> Result<Dir> {
        if let Some(dir) = self.open()? {
            return Ok(dir);
        }
        self.create_root()?;
        let root = self.open_root()?.ok_or(ErrorKind::NotFound).context("open", &self.home)?;
        fault::point("create.partition", &self.path())?;
        let dir = root.ensure_dir(self.hash.to_string())?;
        prove_private(&dir).map(|()| dir)
    }

    /// Fails unless the way from the home still leads to `dir`.
    pub(super) fn prove(&self, dir: &Dir) -> Result<()> {
        match self.open()? {
            Some(found) if found.identity()? == dir.identity()? => Ok(()),
            _ => swapped(dir.path()),
        }
    }
}

/// Spells a path as the system resolves it, and by its letters where it no longer exists.
fn normalise(path: &Path) -> Result<PathBuf> {
    let mut normal = PathBuf::new();
    for component in std::path::absolute(path).context("resolve", path)?.components() {
        if component == Component::ParentDir {
            normal = resolve_links(&normal);
            normal.pop();
        } else {
            normal.push(component);
        }
    }
    Ok(resolve_links(&normal))
}
