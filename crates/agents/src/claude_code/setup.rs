//! Installs and removes the hooks.

use std::path::{Path, PathBuf};

use backtrail_fs::Environment;
use backtrail_git::Repository;

use super::{NAME, config_dir};
use crate::hooks::local_file::{LocalFile, usual_main_work_tree};
use crate::hooks::settings_file::SettingsFile;
use crate::hooks::table::{Hook, Layout, Listing, Table};
use crate::hooks::user_files::UserFiles;
use crate::hooks::{USER_HOOK_FLAG, path_mark};
use crate::{Launch, Result, Site};

/// Unlike `settings.json`, this also applies to sessions in subfolders and linked work trees.
const LOCAL_SETTINGS: &str = ".claude/settings.local.json";

/// Events that take a step get more seconds, since a large work tree may not be in the disk cache.
const TABLE: Table = Table {
    layout: Layout::Grouped,
    hooks: &[
        Hook::new("SessionStart", 10),
        Hook::new("UserPromptSubmit", 30),
        Hook::new("PreToolUse", 30).on("Bash"),
        Hook::new("Stop", 30),
        Hook::new("StopFailure", 30),
        Hook::new("SubagentStop", 30),
        Hook::new("PreCompact", 30),
        Hook::new("SessionEnd", 10),
    ],
};

/// The entries in either scope, for finding them.
pub(super) const ENTRIES: Listing = Listing { table: &TABLE, args: &[NAME], launch: None };

pub(super) fn install(site: Site, state_dir: &Path, launch: Launch) -> Result<Vec<PathBuf>> {
    let entries = Listing { launch: Some(launch), ..ENTRIES };
    match site {
        Site::Clone(repository) => install_in_clone(repository, state_dir, &entries),
        Site::User { env, .. } => {
            let (file, entries) =
                (user_file(env)?, Listing { args: &[NAME, USER_HOOK_FLAG], ..entries });
            UserFiles { agent: NAME, state_dir }.install(&file, &entries)?;
            Ok(vec![file])
        }
    }
}

pub(super) fn uninstall(site: Site, state_dir: &Path) -> Result<bool> {
    match site {
        Site::Clone(repository) => uninstall_from_clone(repository, state_dir),
        Site::User { env, .. } => {
            UserFiles { agent: NAME, state_dir }.uninstall(user_file(env).ok(), &ENTRIES)
        }
    }
}

/// The settings that apply to every session.
pub(super) fn user_file(env: &Environment) -> Result<PathBuf> {
    Ok(config_dir(env)?.join("settings.json"))
}

fn install_in_clone(
    repository: &Repository,
    state_dir: &Path,
    entries: &Listing,
) -> Result<Vec<PathBuf>> {
    let files = local_files(repository)?;
    files.iter().try_for_each(LocalFile::ensure_untracked)?;
    for file in &files {
        settings_file(repository, file, state_dir).install(entries, || file.hide())?;
    }
    Ok(files.iter().map(LocalFile::path).collect())
}

fn uninstall_from_clone(repository: &Repository, state_dir: &Path) -> Result<bool> {
    let files = local_files(repository)?;
    let mut found = false;
    for file in &files {
        found |= settings_file(repository, file, state_dir).uninstall(&ENTRIES)?;
    }
    files.iter().try_for_each(LocalFile::unhide)?;
    Ok(found)
}

/// The settings files that together serve every work tree. The first serves this one.
pub(super) fn local_files(repository: &Repository) -> Result<Vec<LocalFile<'_>>> {
    let listed = repository.work_trees()?;
    let work_trees = match usual_main_work_tree(repository) {
        // A bare repository has none, whatever its directory is called.
        Some(main) if listed.iter().any(|path| path == main) => vec![main.to_owned()],
        // A linked work tree cannot find a main one from the git directory, so each needs its own.
        _ => LocalFile::work_trees(repository)?,
    };
    Ok(work_trees.iter().map(|tree| LocalFile::new(repository, tree, LOCAL_SETTINGS)).collect())
}

fn settings_file(repository: &Repository, file: &LocalFile, state_dir: &Path) -> SettingsFile {
    // The usual name does not depend on a path, so that it survives moving the clone.
    let name = if usual_main_work_tree(repository) == Some(file.work_tree()) {
        format!("{NAME}-settings.json")
    } else {
        format!("{NAME}-settings-{}.json", path_mark(file.work_tree()))
    };
    SettingsFile::new(&file.path(), state_dir.join(name))
}
