//! The name of a repository's lane.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use backtrail_fs::{Document, cache_document, load_document, read_capped};
use backtrail_git::{ObjectId, Repository};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::session::path_id;

/// What a lane is filed under.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    /// The end of `HEAD`'s first-parent chain, which survives moving and cloning.
    Root(ObjectId),
    /// Stands in while there is no commit, or the clone is shallow: 32 hex digits.
    Provisional(String),
}

impl Key {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        match name.strip_prefix("pending-") {
            Some(digits) => is_provisional(digits).then(|| Self::Provisional(digits.into())),
            None => name.parse().ok().map(Self::Root),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root(root) => root.fmt(f),
            Self::Provisional(digits) => write!(f, "pending-{digits}"),
        }
    }
}

fn is_provisional(digits: &str) -> bool {
    digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// What earlier walks of a clone's history found.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Cache {
    /// Remembered so that moving the clone before its first commit strands nothing.
    provisional: String,
    /// By work tree, since each may be on a history of its own.
    chains: BTreeMap<String, Chain>,
}

impl Document for Cache {
    const FORMAT: u32 = 1;
}

/// A first-parent chain.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Chain {
    tip: ObjectId,
    end: ObjectId,
    /// Whether `end` is the boundary of a shallow clone, and so no root.
    shallow: bool,
}

/// Finds a work tree's key, walking only the history that it has not seen.
pub(crate) struct KeyFinder<'a> {
    repo: &'a Repository,
    path: PathBuf,
    stored: Option<Cache>,
    cache: Cache,
}

impl<'a> KeyFinder<'a> {
    pub(crate) fn load(repo: &'a Repository, state_dir: &Path) -> Self {
        let path = state_dir.join("root-commit.json");
        // All of it can be found again, so a cache that cannot be read is an empty one.
        let stored: Option<Cache> = load_document(&path).ok().flatten();
        let mut cache = stored.clone().unwrap_or_default();
        if !is_provisional(&cache.provisional) {
            cache.provisional = provisional_digits(repo);
        }
        Self { repo, path, stored, cache }
    }

    /// Every provisional key that this clone may have used, the present one first.
    pub(crate) fn provisional_keys(&self) -> Vec<Key> {
        let mut digits = vec![self.cache.provisional.clone(), provisional_digits(self.repo)];
        digits.dedup();
        digits.into_iter().map(Key::Provisional).collect()
    }

    pub(crate) fn last_known(&self) -> Key {
        match self.cache.chains.get(&self.work_tree()) {
            Some(chain) if !chain.shallow => Key::Root(chain.end),
            _ => Key::Provisional(self.cache.provisional.clone()),
        }
    }

    /// Whether the last walk from this work tree ended at the boundary of a shallow clone.
    pub(crate) fn was_shallow(&self) -> bool {
        self.cache.chains.get(&self.work_tree()).is_some_and(|chain| chain.shallow)
    }

    /// Brings the cache up to date with `head`, and returns the key.
    pub(crate) fn find(&mut self, head: Option<ObjectId>) -> Result<Key> {
        match head {
            Some(tip) => self.cache.chains.insert(self.work_tree(), self.chain_from(tip)?),
            None => self.cache.chains.remove(&self.work_tree()),
        };
        if self.stored.as_ref() != Some(&self.cache) {
            // Without the cache the answer is as right, only slower: reading a clone that is
            // read-only, or was never enabled, must work.
            cache_document(&self.path, &self.cache).ok();
        }
        Ok(self.last_known())
    }

    fn chain_from(&self, tip: ObjectId) -> Result<Chain> {
        let chains = &self.cache.chains;
        let known = match chains.get(&self.work_tree()).or_else(|| chains.values().next()) {
            Some(chain) if !chain.shallow || self.is_boundary(chain.end)? => Some(*chain),
            _ => None,
        };
        if let Some(chain) = known.filter(|chain| chain.tip == tip) {
            return Ok(chain);
        }
        // This prints nothing if the chain runs into the known one. Excluding all ancestors of the
        // known tip would also hide the root of an unrelated history that was merged into it.
        let end = (self.repo.git())
            .args(["rev-list", "--first-parent", "--exclude-first-parent-only", "--max-parents=0"])
            .args(["--ignore-missing", &tip.to_string()])
            .args(known.map(|chain| format!("^{}", chain.tip)))
            .arg("--")
            .run()?;
        if let Some(chain) = known.filter(|_| end.is_empty()) {
            return Ok(Chain { tip, ..chain });
        }
        let end = ObjectId::from_hex(end.trim_ascii())?;
        let shallow =
            self.is_boundary(end)? && !self.repo.objects().commit(end)?.parents.is_empty();
        Ok(Chain { tip, end, shallow })
    }

    fn is_boundary(&self, commit: ObjectId) -> Result<bool> {
        let list = read_capped(&self.repo.common_dir().join("shallow"), u64::MAX)?;
        Ok(memchr::memmem::find(&list.unwrap_or_default(), commit.to_string().as_bytes()).is_some())
    }

    fn work_tree(&self) -> String {
        self.repo.work_tree_name().to_string_lossy().into_owned()
    }
}

fn provisional_digits(repo: &Repository) -> String {
    let dir = repo.common_dir();
    path_id(dir.canonicalize().unwrap_or_else(|_| dir.into()))
}
