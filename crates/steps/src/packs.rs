//! Rewriting packs while hooks go on adding new ones.
//!
//! `git repack` will not do. It can delete a pack whose ref is about to be
//! written, and the ledger must learn of a deletion before it happens. So the
//! packs to replace are chosen under the write lock, the new pack is made
//! without it, and the swap is made under it again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use backtrail_fs::{Lock, list_dir, remove_file, sync_dir};
use bstr::ByteSlice as _;

use crate::capture::PATIENCE;
use crate::disk::Stamp;
use crate::{Result, Steps};

/// More packs than this slow hooks and reads enough to be worth merging.
const MAX_PACKS: usize = 24;
const UPKEEP_PATIENCE: Duration = Duration::from_secs(300);

/// The size and modification time of each pack and pack index, by file name.
pub(crate) type PackFiles = BTreeMap<String, (u64, i64)>;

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

    pub(crate) fn pack_files(&self) -> Result<PackFiles> {
        let files = list_dir(&self.pack_dir())?.into_iter().filter_map(|path| {
            let name = path.file_name()?.to_str()?;
            let is_pack =
                name.starts_with("pack-") && (name.ends_with(".pack") || name.ends_with(".idx"));
            let stamp = is_pack.then(|| Stamp::following(&path))?;
            Some((name.to_owned(), (stamp.size, stamp.modified)))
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
        let sizes = files.iter().filter_map(|(name, (size, _))| {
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
        self.replace_packs(&files, &["--stdin-packs"], input.as_bytes())
    }

    /// Replaces the packs in `old` by one that `git pack-objects` makes from `input`.
    ///
    /// The caller holds the upkeep lock, and listed `old` under the write lock.
    pub(crate) fn replace_packs(&self, old: &PackFiles, how: &[&str], input: &[u8]) -> Result<()> {
        let dir = self.pack_dir();
        let named = |prefixes: &BTreeSet<&str>| -> Result<Vec<PathBuf>> {
            let mut files = list_dir(&dir)?;
            files.retain(|path| {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                name.starts_with("tmp_")
                    || prefixes.contains(name.split('.').next().unwrap_or_default())
            });
            Ok(files)
        };
        // What a killed `git pack-objects` leaves.
        for path in named(&BTreeSet::new())? {
            remove_file(&path)?;
        }
        let git = self.store.git().args([
            "pack-objects",
            "--quiet",
            "--non-empty",
            "--delta-base-offset",
        ]);
        let made = git.args(how).arg(dir.join("pack")).run_with_input(input)?;
        sync_dir(&dir)?;

        // The new pack can be the same as an old one, and then has its name.
        let made: Vec<_> = made.lines().map(|hash| format!("pack-{}", hash.as_bstr())).collect();
        let stems = old.keys().filter_map(|name| name.split('.').next());
        let doomed = named(&stems.filter(|stem| !made.iter().any(|name| name == stem)).collect())?;
        let _lock = self.store.lock(PATIENCE)?;
        let mut ledger = self.open_ledger()?;
        ledger.packs.retain(|name, _| !doomed.contains(&dir.join(name)));
        self.save_ledger(&ledger)?;
        // In name order, each index goes before its pack.
        for path in doomed {
            remove_file(&path)?;
        }
        Ok(())
    }
}
