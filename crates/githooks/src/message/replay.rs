use backtrail_fs::read_capped;
use backtrail_git::Repository;
use bstr::ByteSlice as _;

use crate::Result;

const MAX_SIZE: u64 = 64 << 20;

/// Whether the commit being made repeats or reverts an earlier one.
///
/// That is so during a rebase, cherry-pick, revert or `am`, also for the commit
/// that ends a conflict. It is not so for a commit made by hand while a rebase
/// rests at `edit` or `break`.
pub fn is_replay(repository: &Repository) -> Result<bool> {
    let git_dir = repository.git_dir();
    if git_dir.join("rebase-apply").is_dir() {
        return Ok(true);
    }
    if git_dir.join("rebase-merge").is_dir() && !is_resting(repository)? {
        return Ok(true);
    }
    let Some(proposed) = read_capped(&git_dir.join("MERGE_MSG"), MAX_SIZE)? else {
        return Ok(false);
    };
    // A revert without conflicts leaves no other sign. Git never translates these words.
    let is_revert = proposed.lines().any(|line| line.starts_with(b"This reverts commit "));
    let is_merge = git_dir.join("MERGE_HEAD").exists() || git_dir.join("SQUASH_MSG").exists();
    Ok(is_revert && !is_merge
        || has_ref(repository, "CHERRY_PICK_HEAD")?
        || has_ref(repository, "REVERT_HEAD")?)
}

/// Whether an interactive rebase has handed control to the user, with nothing half applied.
fn is_resting(repository: &Repository) -> Result<bool> {
    // The rebase names itself to the commits that it starts.
    if repository.env().get("GIT_REFLOG_ACTION").is_some() {
        return Ok(false);
    }
    let dir = repository.git_dir().join("rebase-merge");
    let done = read_capped(&dir.join("done"), MAX_SIZE)?.unwrap_or_default();
    let command = done.lines().next_back().and_then(|line| line.split_str(" ").next());
    Ok(match command {
        Some(b"break" | b"b") => true,
        // Git writes this once the commit has been applied without conflicts.
        Some(b"edit" | b"e") => dir.join("amend").exists(),
        _ => false,
    })
}

fn has_ref(repository: &Repository, name: &str) -> Result<bool> {
    if repository.has_reftable() {
        return Ok(repository.resolve_commit(name)?.is_some());
    }
    Ok(repository.git_dir().join(name).exists())
}
