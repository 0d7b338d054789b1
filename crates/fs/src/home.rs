//! Backtrail's own directory, which holds the corpus, journals and the user's settings.
//!
//! A repository can set environment variables, through direnv or an agent's settings, and must
//! never be able to make a transcript committable. So neither `BACKTRAIL_HOME` nor `HOME` is taken
//! on trust.

use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt as _;
use std::path::{Component, Path, PathBuf};

use uzers::os::unix::UserExt as _;

use crate::{
    Environment, ExistingMode, PRIVATE_DIR, PRIVATE_FILE, Result, ensure_dir, exists, write_atomic,
};

/// Spotlight skips folders with this suffix, which keeps transcripts out of desktop search.
const DEFAULT_HOME: &str = ".backtrail.noindex";

/// The user's Backtrail directory, which need not exist yet.
#[derive(Clone, Debug)]
pub struct Home {
    /// Where it is.
    pub path: PathBuf,
    /// Whether `BACKTRAIL_HOME` chose it.
    pub is_override: bool,
    /// What `BACKTRAIL_HOME` named and why that was refused, which the user should be told.
    pub refused: Option<(PathBuf, Unsafe)>,
}

/// Why there is no home.
#[derive(Debug)]
pub enum Homeless {
    /// `HOME` is not an absolute path.
    Unset,
    /// The default place cannot be used.
    Unsafe(PathBuf, Unsafe),
}

/// Why a directory cannot be the home.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Unsafe {
    #[error("it is not an absolute path")]
    Relative,
    #[error("it is a link or a file, not a directory")]
    NotADirectory,
    #[error("it belongs to another user")]
    ForeignOwner,
    #[error("others can write to it")]
    Shared,
    #[error("it lies inside the git repository at {}", .0.display())]
    InRepository(PathBuf),
    #[error("it cannot be reached: {0}")]
    Unreachable(std::io::ErrorKind),
}

impl Home {
    /// Decides where the home is. It starts no process and creates nothing.
    pub fn locate(env: &Environment) -> std::result::Result<Self, Homeless> {
        let mut refused = None;
        if let Some(path) = env.get("BACKTRAIL_HOME").map(Path::new) {
            match check_override(path) {
                Ok(path) => return Ok(Self { path, is_override: true, refused }),
                Err(reason) => refused = Some((path.into(), reason)),
            }
        }
        let path = env.home().ok_or(Homeless::Unset)?.join(DEFAULT_HOME);
        match check_location(&path, account_home) {
            Ok(()) => Ok(Self { path, is_override: false, refused }),
            Err(reason) => Err(Homeless::Unsafe(path, reason)),
        }
    }

    /// Creates the home if it is missing, and proves that it is a directory of this user's.
    pub fn create(&self) -> Result<()> {
        let missing: Vec<_> = self.path.ancestors().take_while(|path| !exists(path)).collect();
        for level in missing.iter().rev() {
            ensure_dir(level, PRIVATE_DIR, ExistingMode::Keep)?;
        }
        let existing = if self.is_override { ExistingMode::Keep } else { ExistingMode::Narrow };
        ensure_dir(&self.path, PRIVATE_DIR, existing)?;

        // The user's home directory may itself be a repository.
        let ignore_file = self.path.join(".gitignore");
        let is_ours = !self.is_override || !missing.is_empty();
        if is_ours && !exists(&ignore_file) {
            write_atomic(&ignore_file, b"*\n", PRIVATE_FILE)?;
        }
        Ok(())
    }
}

fn check_override(path: &Path) -> std::result::Result<PathBuf, Unsafe> {
    if !path.is_absolute() {
        return Err(Unsafe::Relative);
    }
    // With a trailing slash, a link would be followed.
    let path: PathBuf = path.components().collect();
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => return Err(unreachable_because(error)),
        Ok(found) if !found.is_dir() => return Err(Unsafe::NotADirectory),
        Ok(found) if found.uid() != uzers::get_effective_uid() => return Err(Unsafe::ForeignOwner),
        Ok(found) if found.mode() & 0o022 != 0 => return Err(Unsafe::Shared),
        Ok(_) => {}
    }
    check_location(&path, account_home)?;
    Ok(path)
}

/// Refuses a place in any git directory, or in any work tree but one at the account's home.
fn check_location(
    path: &Path,
    account_home: impl Fn() -> Option<PathBuf>,
) -> std::result::Result<(), Unsafe> {
    let existing = path.ancestors().find(|level| exists(level)).unwrap_or(path);
    let mut to_create = path.components().skip(existing.components().count());
    if to_create.any(|component| component == Component::ParentDir) {
        return Err(Unsafe::Unreachable(ErrorKind::NotFound));
    }
    for level in existing.canonicalize().map_err(unreachable_because)?.ancestors() {
        let is_git_dir = ["HEAD", "objects", "refs"].iter().all(|name| exists(&level.join(name)));
        let is_work_tree = exists(&level.join(".git"));
        if is_git_dir || (is_work_tree && account_home().as_deref() != Some(level)) {
            return Err(Unsafe::InRepository(level.into()));
        }
    }
    Ok(())
}

/// The home directory in the user database, which no variable can change.
fn account_home() -> Option<PathBuf> {
    uzers::get_user_by_uid(uzers::get_effective_uid())?.home_dir().canonicalize().ok()
}

fn unreachable_because(error: io::Error) -> Unsafe {
    Unsafe::Unreachable(error.kind())
}

#[cfg(test)]
mod tests {
    use backtrail_testkit::Sandbox;

    use super::*;

    #[test]
    fn only_the_accounts_own_home_may_be_a_work_tree() {
        let dotfiles = Sandbox::new().init_repo("dotfiles");
        let refused = |path: PathBuf| Err(Unsafe::InRepository(path));
        let account = || Some(dotfiles.root().to_owned());
        assert_eq!(check_location(&dotfiles.path("store"), account), Ok(()));
        assert_eq!(
            check_location(&dotfiles.path("store"), || None),
            refused(dotfiles.root().into())
        );
        assert_eq!(
            check_location(&dotfiles.path(".git/x"), account),
            refused(dotfiles.path(".git"))
        );
    }
}
