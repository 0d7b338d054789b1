//! What a hook needs to know about the store without reading an object.
//!
//! A stat cache is a promise that certain objects are stored. The ledger makes
//! that promise checkable: it lists the packs, and if one of them has vanished
//! or changed, it is dropped and every cache with it. The next step then stores
//! everything afresh. Nothing in it is the only copy of anything.

use std::collections::BTreeMap;
use std::path::PathBuf;

use backtrail_fs::schema::Time;
use backtrail_fs::{
    Document, cache_document, ensure_private_dir, load_document, remove_leftovers, save_document,
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::cache::Checksum;
use crate::config::GitConfig;
use crate::index::IndexVersion;
use crate::packs::PackFiles;
use crate::{Result, SavedStep, Snapshot, Steps};

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Ledger {
    pub(crate) packs: PackFiles,
    pub(crate) work_trees: BTreeMap<String, WorkTreeState>,
    #[schemars(with = "Option<Time>")]
    pub(crate) expired_at: Option<Timestamp>,
    /// Whether a pack of the earlier ledger had vanished or changed its size.
    #[serde(skip)]
    pub(crate) found_damage: bool,
}

impl Document for Ledger {
    const FORMAT: u32 = 1;
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct WorkTreeState {
    pub(crate) cache: Checksum,
    /// The index that every record of the cache agrees with.
    pub(crate) index: Option<IndexVersion>,
    pub(crate) config: GitConfig,
    /// Valid only while its branch points at it.
    pub(crate) latest: Option<SavedStep>,
    /// Recent snapshots that have no step, with the time of each.
    #[schemars(with = "Vec<(Time, Snapshot)>")]
    pub(crate) loose: Vec<(Timestamp, Snapshot)>,
    #[schemars(with = "Time")]
    pub(crate) used_at: Timestamp,
}

/// The digest of a work tree's name that its branches and files are named after.
pub(crate) fn work_tree_key(name: &str) -> String {
    hex::encode(&Sha256::digest(name)[..8])
}

impl Steps {
    fn state_dir(&self) -> PathBuf {
        self.store.dir().join("state")
    }

    /// The path of one of a work tree's files.
    pub(crate) fn state_file(&self, work_tree: &str, extension: &str) -> PathBuf {
        self.state_dir().join(format!("{}.{extension}", work_tree_key(work_tree)))
    }

    fn ledger_path(&self) -> PathBuf {
        self.state_dir().join("ledger.json")
    }

    /// Reads the ledger as it is, for a caller that checks what it takes from it.
    pub(crate) fn peek_ledger(&self) -> Result<Ledger> {
        match load_document(&self.ledger_path()) {
            Err(backtrail_fs::Error::Malformed { .. }) => Ok(Ledger::default()),
            loaded => Ok(loaded?.unwrap_or_default()),
        }
    }

    /// Reads the ledger and brings its list of packs up to date. The caller holds the write lock.
    pub(crate) fn open_ledger(&self) -> Result<Ledger> {
        ensure_private_dir(&self.state_dir())?;
        remove_leftovers(&self.state_dir())?;
        let (ledger, packs) = (self.peek_ledger()?, self.pack_files()?);
        if ledger.packs.iter().all(|(name, stamp)| packs.get(name) == Some(stamp)) {
            return Ok(Ledger { packs, ..ledger });
        }
        // A copy of the repository has other times and inodes, and nothing wrong with it.
        let size = |files: &PackFiles, name: &str| files.get(name).map(|(size, ..)| *size);
        let found_damage =
            ledger.packs.keys().any(|name| size(&packs, name) != size(&ledger.packs, name));
        Ok(Ledger { packs, found_damage, ..Ledger::default() })
    }

    /// Saves a ledger that only gained something. After a power loss an older one is as good.
    pub(crate) fn save_ledger_lazily(&self, ledger: &Ledger) -> Result<()> {
        Ok(cache_document(&self.ledger_path(), ledger)?)
    }

    pub(crate) fn save_ledger(&self, ledger: &Ledger) -> Result<()> {
        Ok(save_document(&self.ledger_path(), ledger)?)
    }
}
