//! What a clone remembers about each destination, so that a push costs only what is new.
//!
//! Losing it costs time: everything that is due is then offered again.

use std::collections::BTreeSet;
use std::path::PathBuf;

use backtrail_checkpoint::CheckpointId;
use backtrail_checkpoint::backend::ContentId;
use backtrail_fs::schema::Time;
use backtrail_fs::{Document, save_document};
use backtrail_git::ObjectId;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Destination;
use crate::state::{documents_in, file_name};
use crate::{Result, StateDir};

/// Only the holder of the sharing lock writes it.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Memory {
    name: String,
    location: String,
    /// The pushed commits up to these have been looked at.
    pub(super) tips: BTreeSet<ObjectId>,
    /// So have the changes to the checkpoints up to this version of the store.
    pub(super) version: Option<ObjectId>,
    /// Those that were found to be due then, and have not arrived.
    pub(super) waiting: BTreeSet<CheckpointId>,
    /// Those that the destination has.
    pub(super) shared: IdList,
    /// The tip of a git remote after the last push.
    pub(super) seen: Option<ObjectId>,
    /// Whether its purges are carried out here, as they are once this clone has pushed to it.
    pub(super) is_trusted: bool,
    /// How many attempts in a row have failed, and when the last did.
    #[schemars(with = "Option<(u32, Time)>")]
    pub(super) failures: Option<(u32, Timestamp)>,
    /// Chunks in which a redactor has found nothing, newest last, and a digest of its rules.
    pub(super) clean: (String, Vec<ContentId>),
}

impl Document for Memory {
    const FORMAT: u32 = 1;
}

impl Memory {
    pub(super) fn load(state: &StateDir, of: &Destination) -> Result<Self> {
        let stored: Self = state.load(&path(state, "to", &of.location()))?.unwrap_or_default();
        Ok(Self { name: of.name().into(), location: of.location(), ..stored })
    }

    pub(super) fn save(&self, state: &StateDir) -> Result<()> {
        Ok(save_document(&path(state, "to", &self.location), self)?)
    }

    /// The name and the location of each destination that has had any checkpoint.
    pub(super) fn places(state: &StateDir) -> Result<Vec<(String, String)>> {
        let mut places = Vec::new();
        for path in documents_in(&state.sharing())? {
            if path.file_prefix().is_some_and(|kind| kind == "to") {
                let used = state.load::<Self>(&path)?.filter(|one| !one.shared.0.is_empty());
                places.extend(used.map(|one| (one.name, one.location)));
            }
        }
        Ok(places)
    }
}

/// Where one `kind` of document about a destination is kept.
pub(super) fn path(state: &StateDir, kind: &str, location: &str) -> PathBuf {
    state.sharing().join(format!("{kind}.{}", file_name(location.as_bytes())))
}

/// Sorted ids in one string, each after a space. Even 100,000 load and save at once.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(super) struct IdList(String);

impl IdList {
    pub(super) fn contains(&self, id: &CheckpointId) -> bool {
        self.position(id).is_ok()
    }

    pub(super) fn extend<'a>(&mut self, ids: impl IntoIterator<Item = &'a CheckpointId>) {
        let (mut merged, mut copied) = (String::with_capacity(self.0.len()), 0);
        for id in BTreeSet::from_iter(ids) {
            if let Err(at) = self.position(id) {
                merged.extend([&self.0[copied..at.max(copied)], " ", id.as_str()]);
                copied = at.max(copied);
            }
        }
        self.0 = merged + &self.0[copied..];
    }

    /// The offset of the space before an id, or where that would go.
    fn position(&self, id: &CheckpointId) -> Result<usize, usize> {
        let (bytes, mut low, mut high) = (self.0.as_bytes(), 0, self.0.len());
        while low < high {
            let before = bytes[low..=low.midpoint(high)].iter().rposition(|byte| *byte == b' ');
            let start = low + before.unwrap_or(0);
            let word = bytes[start + 1..].split(|byte| *byte == b' ').next().unwrap_or_default();
            match word.cmp(id.as_str().as_bytes()) {
                std::cmp::Ordering::Equal => return Ok(start),
                std::cmp::Ordering::Less => low = start + 1 + word.len(),
                std::cmp::Ordering::Greater => high = start,
            }
        }
        Err(low)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_ids_behaves_like_a_set() {
        let mut rng = fastrand::Rng::with_seed(6);
        let id = |rng: &mut fastrand::Rng| -> CheckpointId {
            let (number, width) = (rng.u8(..60), if rng.bool() { 12 } else { 26 });
            format!("{number:0width$}").parse().unwrap()
        };
        let (mut list, mut set) = (IdList::default(), BTreeSet::new());
        for _ in 0..60 {
            let new: Vec<_> = (0..rng.u8(..4)).map(|_| id(&mut rng)).collect();
            list.extend(&new);
            set.extend(new);
            assert!(list.0.split(' ').skip(1).eq(set.iter().map(CheckpointId::as_str)));
            let other = id(&mut rng);
            assert_eq!(list.contains(&other), set.contains(&other));
        }
    }
}
