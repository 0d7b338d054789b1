//! Gets Backtrail's hooks into an agent's settings, and reads what they are sent.

pub(crate) mod local_file;
pub(crate) mod payload;
mod plugin;
pub(crate) mod protocol;
pub(crate) mod settings_file;
mod setup;
pub(crate) mod table;
pub(crate) mod user_files;

use std::os::unix::ffi::OsStrExt as _;
use std::path::{Path, PathBuf};

use backtrail_fs::Environment;
use backtrail_git::Repository;

pub(crate) use self::setup::{Form, Hooked, Installed, Setup};
use crate::{Error, Result};

/// The argument by which a hook in the user's settings tells itself from a clone's.
pub const USER_HOOK_FLAG: &str = "--global";
/// The argument before a [`clone_mark`], in a hook that stands in the user's settings for one clone.
pub const ONLY_FLAG: &str = "--only";

/// Renders the shell command that runs `backtrail hook` with some arguments.
pub type Launch<'a> = &'a dyn Fn(&[&str]) -> String;

/// Names a clone in one plain word.
pub fn clone_mark(repository: &Repository) -> String {
    path_mark(repository.common_dir())
}

/// Names a path in one plain word.
pub(crate) fn path_mark(path: &Path) -> String {
    format!("{:08x}", crc32fast::hash(path.as_os_str().as_bytes()))
}

/// An agent's folder: the one that `variable` names, or else `usual` below the home folder.
pub(crate) fn user_folder(
    env: &Environment,
    variable: &'static str,
    usual: &str,
) -> Result<PathBuf> {
    let Some(dir) = env.get(variable).map(PathBuf::from) else { return below_home(env, usual) };
    Some(dir).filter(|dir| dir.is_absolute()).ok_or(Error::NoUserSettings { variable })
}

pub(crate) fn below_home(env: &Environment, path: &str) -> Result<PathBuf> {
    env.home().map(|home| home.join(path)).ok_or(Error::NoUserSettings { variable: "HOME" })
}
