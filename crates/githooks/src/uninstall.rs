//! Uninstalling.

use std::fs;
use std::path::{Path, PathBuf};

use backtrail_fs::{list_dir, remove_leftovers};
use backtrail_git::{ExcludeEntry, Repository};

use crate::folder::{self, Scope, holds_no_hooks, is_tracked};
use crate::manager::husky_script;
use crate::mirror::Mirror;
use crate::script::Script;
use crate::state::State;
use crate::{Hook, Result, lefthook};

/// Something that [`uninstall`] left for the user to look at.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Leftover {
    #[error("{} is tracked, so Backtrail's lines in it were left alone", path.display())]
    Tracked { path: PathBuf },
    #[error("{} was edited, so it stays, and runs your earlier hook from {}", path.display(), mirror.display())]
    Edited { path: PathBuf, mirror: PathBuf },
    #[error("a hook that has since been replaced is kept as {}", path.display())]
    Replaced { path: PathBuf },
}

/// Takes back what [`install`](crate::install) did, in every work tree, and keeps the user's later changes.
pub fn uninstall(repository: &Repository, state_dir: &Path) -> Result<Vec<Leftover>> {
    let state = State::new(repository, state_dir)?;
    let _lock = state_dir.is_dir().then(|| state.lock()).transpose()?;
    let record = state.load()?.unwrap_or_default();
    let mut leftovers = Vec::new();

    // The record may have been deleted, or the work tree moved, so look here too.
    let mut work_trees: Vec<_> = record.lefthook_trees.iter().map(|p| state.expand(p)).collect();
    work_trees.push(repository.work_tree().into());
    let mut folders: Vec<_> = record.folders.iter().map(|path| state.expand(path)).collect();
    let present = repository.git_path("hooks")?;
    if !folders.contains(&present) && Scope::of(repository, &present)? != Scope::Shared {
        folders.push(present);
    }

    for work_tree in &work_trees {
        let config = lefthook::local_config(work_tree);
        if !config.exists() || !is_tracked(repository, &config)? {
            lefthook::unregister(work_tree)?;
        }
    }
    for folder in folders.iter().filter(|folder| !holds_no_hooks(folder)) {
        if folder::leave(folder, &state)? {
            leftovers.extend(clear(repository, folder)?);
        }
    }
    for dir in record.created_dirs.iter().rev() {
        // This fails, rightly, if something else has come to live there.
        fs::remove_dir(state.expand(dir)).ok();
    }
    for pattern in &record.excludes {
        ExcludeEntry::new(repository, pattern).remove()?;
    }
    state.remove()?;
    Ok(leftovers)
}

/// Takes our blocks out of a folder's scripts, under whatever names other tools have given them.
fn clear(repository: &Repository, folder: &Path) -> Result<Vec<Leftover>> {
    remove_leftovers(folder)?;
    let mirror = Mirror::of(folder);
    let mut paths = list_dir(folder)?;
    paths.extend(Hook::ALL.into_iter().filter_map(|hook| husky_script(folder, hook)));
    let mut leftovers = Vec::new();
    let mut mirror_is_needed = false;
    for path in paths.into_iter().filter(|path| !path.is_symlink()) {
        let script = Script::read(path.clone())?;
        if script.has_block() && is_tracked(repository, &path)? {
            mirror_is_needed |= script.needs_mirror();
            leftovers.push(Leftover::Tracked { path });
            continue;
        }
        let was_edited = script.needs_mirror() && !script.is_ours();
        if script.has_block() {
            script.detach()?;
        }
        if was_edited {
            mirror_is_needed = true;
            leftovers.push(Leftover::Edited { path, mirror: mirror.path().into() });
        }
    }
    if !mirror_is_needed {
        leftovers.extend(mirror.dissolve()?);
    }
    Ok(leftovers)
}
