//! Where git runs hooks, and whose folder that is.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use backtrail_fs::{Context as _, list_dir, random_hex, remove_file};
use backtrail_git::{Error as GitError, Git, Repository};

use crate::Result;
use crate::state::State;

/// In a shared folder, holds a link to the state of each repository that needs our blocks.
const USERS: &str = ".backtrail-repositories";

/// Who can see a hooks folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// It is in the git directory.
    Private,
    /// It is in this work tree of the repository, where `git status` looks.
    WorkTree(PathBuf),
    /// It is elsewhere, so other repositories may use it.
    Shared,
}

impl Scope {
    pub(crate) fn of(repository: &Repository, folder: &Path) -> Result<Self> {
        if folder.starts_with(repository.common_dir()) {
            return Ok(Self::Private);
        }
        Ok(match Repository::discover(repository.env(), nearest_dir(folder)) {
            // The mirror of a work tree's top would lie outside it.
            Ok(owner)
                if owner.common_dir() == repository.common_dir() && owner.work_tree() != folder =>
            {
                Self::WorkTree(owner.work_tree().into())
            }
            Ok(_) | Err(GitError::NotARepository { .. }) => Self::Shared,
            Err(error) => return Err(error.into()),
        })
    }
}

/// Whether any repository, the user's dotfiles included, tracks this file.
pub(crate) fn is_tracked(repository: &Repository, path: &Path) -> Result<bool> {
    if path.starts_with(repository.common_dir()) {
        return Ok(false);
    }
    let git = Git::new(repository.env(), nearest_dir(path.parent().unwrap_or(path)));
    match git.args(["--literal-pathspecs", "ls-files", "--"]).arg(path).run() {
        Err(GitError::Failed { stderr, .. }) if stderr.contains("not a git repository") => {
            Ok(false)
        }
        listed => Ok(!listed?.is_empty()),
    }
}

/// Whether `core.hooksPath` names something that can hold no hooks, such as `/dev/null`.
pub(crate) fn holds_no_hooks(folder: &Path) -> bool {
    folder.metadata().is_ok_and(|found| !found.is_dir())
}

/// Notes in a shared folder that this repository needs the blocks there.
pub(crate) fn join(folder: &Path, state: &State) -> Result<()> {
    let users = folder.join(USERS);
    let is_ours = |link: &PathBuf| link.read_link().is_ok_and(|target| target == state.dir());
    if !list_dir(&users)?.iter().any(is_ours) {
        fs::create_dir_all(&users).context("create", &users)?;
        let link = users.join(random_hex::<8>());
        symlink(state.dir(), &link).context("create", &link)?;
    }
    Ok(())
}

/// Withdraws this repository, and those that are gone, and says whether none is left.
pub(crate) fn leave(folder: &Path, state: &State) -> Result<bool> {
    let users = folder.join(USERS);
    let mut is_last = true;
    for link in list_dir(&users)? {
        if link.read_link().is_ok_and(|target| target != state.dir() && target.is_dir()) {
            is_last = false;
        } else {
            remove_file(&link)?;
        }
    }
    if is_last && users.is_dir() {
        fs::remove_dir(&users).context("remove", &users)?;
    }
    Ok(is_last)
}

fn nearest_dir(path: &Path) -> &Path {
    path.ancestors().find(|dir| dir.is_dir()).unwrap_or(path)
}
