//! Rewriting packs while hooks go on adding new ones.
//!
//! `git repack` will not do. It can delete a pack whose ref is about to be
//! written, and the ledger must learn of a deletion before it happens. So the
//! packs to replace are chosen under the write lock, the new pack is made
//! without it, and the swap is made under it again.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use backtrail_fs::{Context as _, Lock, ensure_private_dir, list_dir, remove_file, sync_dir};

use crate::capture::PATIENCE;
use crate::disk::Stamp;
use crate::{Result, Steps};

/// More packs than this slow hooks and reads enough to be worth merging.
const MAX_PACKS: usize = 24;
const UPKEEP_PATIENCE: Duration = Duration::from_secs(300);

/// The size, modification time and inode of each pack and pack index, by file name.
pub(crate) type PackFiles = BTreeMap<String, (u64, i64, u64)>;

impl Steps {
    pub(crate) fn upkeep_lock_path(&self) -> PathBuf {
        self.store.dir().join("upkeep.lock")
    }

    pub(crate) fn lock_upkeep(&self) -> Result<Lock> {
        Ok(Lock::acquire(&self.upkeep_lock_path(), UPKEEP_PATIENCE)?)
    }

    fn pack_dir(&self) -> PathBuf {
        self.store.dir().join("objects/pack")
    }

    fn pack_dir_files(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
        let mut files = list_dir(&self.pack_dir())?;
        files.retain(|path| path.file_name().and_then(OsStr::to_str).is_some_and(&is_wanted));
        Ok(files)
    }

    pub(crate) fn pack_files(&self) -> Result<PackFiles> {
        let files = list_dir(&self.pack_dir())?.into_iter().filter_map(|path| {
            let name = path.file_name()?.to_str()?;
            let is_pack =
                name.starts_with("pack-") && (name.ends_with(".pack") || name.ends_with(".idx"));
            let stamp = is_pack.then(|| Stamp::following(&path))?;
            Some((name.to_owned(), (stamp.size, stamp.modified, stamp.inode)))
        });
        Ok(files.collect())
    }

    /// Merges the small packs once there are many. The caller holds the upkeep lock.
    pub(crate) fn merge_packs(&self) -> Result<()> {
        if self.pack_files()?.len() <= 2 * MAX_PACKS {
            return Ok(());
        }
        let mut files = {
            let _lock = self.store.lock(PATIENCE)?;
            self.pack_files()?
        };
        let is_indexed = |name: &&str| files.contains_key(&format!("{name}.idx"));
        let sizes = files.iter().filter_map(|(name, (size, ..))| {
            Some((*size, name.strip_suffix(".pack").filter(is_indexed)?.to_owned()))
        });
        let mut packs: Vec<_> = sizes.collect();
        packs.sort();
        // A pack that outweighs all smaller ones stays, so each byte is copied only a few times.
        let mut total: u64 = packs.iter().map(|(size, _)| size).sum();
        while let Some((size, name)) = packs.pop_if(|(size, _)| *size > total - *size) {
            total -= size;
            files.retain(|file, _| !file.starts_with(&name));
        }
        let input: String = packs.iter().map(|(_, name)| format!("{name}.pack\n")).collect();
        self.replace_packs(&files, &["pack-objects", "--stdin-packs"], input.as_bytes())
    }

    /// Replaces the packs in `old` by the one that a `git pack-objects` makes from `input`.
    ///
    /// The caller holds the upkeep lock, and listed `old` under the write lock.
    pub(crate) fn replace_packs(
        &self,
        old: &PackFiles,
        command: &[&str],
        input: &[u8],
    ) -> Result<()> {
        let (dir, staging) = (self.pack_dir(), self.store.dir().join("staging"));
        ensure_private_dir(&staging)?;
        let unfinished = self.pack_dir_files(|name| name.starts_with("tmp_"))?;
        for leftover in unfinished.into_iter().chain(list_dir(&staging)?) {
            remove_file(&leftover)?;
        }
        let git =
            self.store.git().args(command).args(["--quiet", "--non-empty", "--delta-base-offset"]);
        git.arg(staging.join("pack")).run_with_input(input)?;

        let _lock = self.store.lock(PATIENCE)?;
        let mut ledger = self.open_ledger()?;
        let made = list_dir(&staging)?;
        let made: Vec<_> = made.iter().filter_map(|path| path.file_name()?.to_str()).collect();
        // Git finds a pack through its index, so the index arrives last and leaves first.
        for name in made.iter().rev() {
            fs::rename(staging.join(name), dir.join(name)).context("write a pack in", &dir)?;
        }
        sync_dir(&dir)?;
        ledger.packs = self.pack_files()?;
        // A pack is named after its content, so git or a hook may have made an old one anew.
        let rewritten = ledger.packs.iter().filter(|(name, stamp)| old.get(*name) != Some(stamp));
        let mut doomed: BTreeSet<_> = old.keys().map(|name| stem(name)).collect();
        for name in rewritten.map(|(name, _)| name.as_str()).chain(made) {
            doomed.remove(stem(name));
        }
        ledger.packs.retain(|name, _| !doomed.contains(stem(name)));
        self.save_ledger(&ledger)?;
        for path in self.pack_dir_files(|name| doomed.contains(stem(name)))? {
            remove_file(&path)?;
        }
        Ok(())
    }
}

/// The name that a pack shares with its index.
fn stem(name: &str) -> &str {
    name.split_once('.').map_or(name, |(stem, _)| stem)
}
