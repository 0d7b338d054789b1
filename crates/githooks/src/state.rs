//! What the hooks keep in the repository's state directory.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backtrail_fs::{
    Context as _, Document, Lock, PRIVATE_FILE, ensure_private_dir, load_document, save_document,
    write_atomic,
};
use backtrail_git::Repository;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::launcher::quote;
use crate::{Error, Hook, Launcher, Result};

const PATIENCE: Duration = Duration::from_secs(10);

/// What `uninstall` cannot tell from the files. Each entry is saved before the change is made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Record {
    pub(crate) hooks: BTreeSet<Hook>,
    /// Hooks folders. A shared one is here only if the user agreed.
    pub(crate) folders: BTreeSet<PathBuf>,
    pub(crate) created_dirs: BTreeSet<PathBuf>,
    pub(crate) excludes: BTreeSet<String>,
    /// Work trees whose lefthook configuration names us.
    pub(crate) lefthook_trees: BTreeSet<PathBuf>,
}

impl Document for Record {
    const FORMAT: u32 = 1;
}

/// The `git-hooks` folder of the state directory.
pub(crate) struct State {
    dir: PathBuf,
    /// The same, from the common git directory.
    relative: String,
    base: PathBuf,
}

impl State {
    pub(crate) fn new(repository: &Repository, state_dir: &Path) -> Result<Self> {
        let common = repository.common_dir();
        let dir = state_dir.join("git-hooks");
        let relative = dir.strip_prefix(common).ok().and_then(Path::to_str).map(str::to_owned);
        let relative =
            relative.ok_or_else(|| Error::StateOutsideRepository { path: state_dir.into() })?;
        Ok(Self { dir, relative, base: common.parent().unwrap_or(common).into() })
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// Takes the lock that installing and uninstalling need.
    pub(crate) fn lock(&self) -> Result<Lock> {
        ensure_private_dir(self.dir.parent().expect("it is in the state directory"))?;
        Ok(Lock::acquire(&self.dir.with_extension("lock"), PATIENCE)?)
    }

    pub(crate) fn load(&self) -> Result<Option<Record>> {
        Ok(load_document(&self.record_path())?)
    }

    pub(crate) fn save(&self, record: &Record) -> Result<()> {
        ensure_private_dir(&self.dir)?;
        Ok(save_document(&self.record_path(), record)?)
    }

    pub(crate) fn remove(&self) -> Result<()> {
        if self.dir.is_dir() {
            fs::remove_dir_all(&self.dir).context("remove", &self.dir)?;
        }
        Ok(())
    }

    /// A path as it is recorded: relative if it moves with the repository, or is copied with it.
    pub(crate) fn shorten(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.base).unwrap_or(path).into()
    }

    pub(crate) fn expand(&self, recorded: &Path) -> PathBuf {
        self.base.join(recorded)
    }

    /// The file that [`portable_call`](Self::portable_call) reads.
    pub(crate) fn launcher_path(&self, hook: Hook) -> PathBuf {
        self.dir.join(hook.name())
    }

    pub(crate) fn write_launcher(&self, hook: Hook, launcher: &Launcher) -> Result<()> {
        let text = format!("# format 1\n{}\n", launcher.git_command(hook));
        write_if_changed(&self.launcher_path(hook), text.as_bytes())
    }

    /// A call for scripts that other repositories or other people may run.
    ///
    /// It names no path of this machine, does nothing where Backtrail is not
    /// enabled, and starts no process to find that out. Git sets `GIT_DIR` for
    /// a hook unless it is `.git`.
    pub(crate) fn portable_call(&self, hook: Hook) -> String {
        format!(
            "backtrail=${{GIT_DIR:-.git}}; \
             [ ! -f \"$backtrail/commondir\" ] || backtrail=$backtrail/../..; \
             backtrail=$backtrail/{}; [ ! -r \"$backtrail\" ] || . \"$backtrail\"",
            quote(&format!("{}/{hook}", self.relative)),
        )
    }

    fn record_path(&self) -> PathBuf {
        self.dir.join("installed.json")
    }
}

/// Writes a private file, unless it already has these bytes.
pub(crate) fn write_if_changed(path: &Path, bytes: &[u8]) -> Result<()> {
    if !fs::read(path).is_ok_and(|present| present == bytes) {
        write_atomic(path, bytes, PRIVATE_FILE)?;
    }
    Ok(())
}
