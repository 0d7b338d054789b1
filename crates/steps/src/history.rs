//! Steps as commits, and finding them again.
//!
//! Steps with the same base and work tree form a chain on one branch. Expiry
//! cuts a chain with git's `shallow` file, so it rewrites no commit. A step's id
//! is that of its commit, unless its record has been rewritten and names the id.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use backtrail_checkpoint::ephemeral::Step;
use backtrail_fs::{Document, decode_document, encode_document, list_dir, read_capped};
use backtrail_git::{Commit, ObjectId, ObjectReader};
use bstr::ByteSlice as _;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::{Ledger, work_tree_key};
use crate::redo::Action;
use crate::{Error, Result, Snapshot, Steps};

pub(crate) const BRANCHES: &str = "refs/heads";
/// What errors call a commit's message.
const RECORD: &str = "the record of a step";

/// A step with the handle on its files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SavedStep {
    /// Its record.
    pub step: Step,
    /// Its files.
    pub snapshot: Snapshot,
    /// For a rewind step, what was done next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) action: Option<Action>,
}

impl Document for SavedStep {
    const FORMAT: u32 = 1;
}

impl SavedStep {
    pub(crate) fn to_commit(&self, tree: ObjectId, parent: Option<ObjectId>) -> Result<Commit> {
        let subject = format!("{}\n\n", self.step.kind);
        let message = [subject.into_bytes(), encode_document(Path::new(RECORD), self)?].concat();
        let time = self.step.created_at.as_second().max(0);
        Ok(Commit::new(tree, Vec::from_iter(parent), time, message.into()))
    }
}

/// Whose steps to list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The work tree that the store was opened for.
    ThisWorkTree,
    /// Every work tree of the repository.
    AllWorkTrees,
}

/// One commit of a chain.
#[derive(Clone)]
pub(crate) struct Link {
    pub(crate) id: ObjectId,
    pub(crate) tree: ObjectId,
    pub(crate) parent: Option<ObjectId>,
    pub(crate) saved: SavedStep,
}

/// The steps of one branch, newest first.
pub(crate) struct Chain {
    pub(crate) branch: String,
    pub(crate) links: Vec<Link>,
    /// Whether it ends at a commit that should be there and is not.
    pub(crate) is_broken: bool,
}

/// The full name of the branch that a step is added to.
pub(crate) fn branch_of(step: &Step) -> String {
    let base = step.base.as_deref().unwrap_or("0000000");
    format!("{BRANCHES}/{base:.7}-{:.6}", work_tree_key(&step.work_tree))
}

impl Steps {
    /// Finds the step, of any work tree, whose id starts with `prefix`.
    pub fn find(&self, prefix: &str) -> Result<SavedStep> {
        let digits = prefix.to_ascii_lowercase();
        let mut found = self.history(Scope::AllWorkTrees)?;
        found.retain(|saved| !digits.is_empty() && saved.step.id.starts_with(&digits));
        if found.len() > 1 {
            let candidates = found.into_iter().map(|saved| saved.step.id).collect();
            return Err(Error::AmbiguousStep { prefix: prefix.into(), candidates });
        }
        found.pop().ok_or_else(|| Error::NoSuchStep { prefix: prefix.into() })
    }

    /// This work tree's newest step. Usually no object is read.
    pub fn latest(&self) -> Result<Option<SavedStep>> {
        self.latest_in(&self.peek_ledger()?)
    }

    pub(crate) fn latest_in(&self, ledger: &Ledger) -> Result<Option<SavedStep>> {
        let noted = ledger.work_trees.get(&self.work_tree).and_then(|state| state.latest.as_ref());
        if let Some(saved) = noted
            && self
                .tip(&branch_of(&saved.step))?
                .is_some_and(|tip| tip.to_string() == saved.step.id)
        {
            return Ok(Some(saved.clone()));
        }
        Ok(self.newest(Scope::ThisWorkTree, 1)?.pop())
    }

    /// Reads a branch. One that is garbled has no tip, so that new steps can replace it.
    pub(crate) fn tip(&self, branch: &str) -> Result<Option<ObjectId>> {
        use backtrail_git::Error::{Fs, Malformed};
        match self.store.read_ref(branch) {
            Err(Malformed { .. } | Fs(backtrail_fs::Error::TooLarge { .. })) => Ok(None),
            tip => Ok(tip?),
        }
    }

    /// Lists the branches without git, which gives up at the first damaged one.
    pub(crate) fn tips(&self) -> Result<BTreeMap<String, Option<ObjectId>>> {
        let mut tips = BTreeMap::new();
        if self.store.dir().join("packed-refs").exists() {
            tips.extend(self.store.refs(BRANCHES)?.into_iter().map(|(name, id)| (name, Some(id))));
        }
        for path in list_dir(&self.store.dir().join(BRANCHES))? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if !name.starts_with('.') {
                let branch = format!("{BRANCHES}/{name}");
                let tip = self.tip(&branch)?;
                tips.insert(branch, tip);
            }
        }
        Ok(tips)
    }

    /// The commits whose parents have expired.
    pub(crate) fn cuts(&self) -> Result<HashSet<ObjectId>> {
        let cuts = read_capped(&self.store.dir().join("shallow"), u64::MAX)?.unwrap_or_default();
        Ok(cuts.lines().filter_map(|line| ObjectId::from_hex(line).ok()).collect())
    }

    pub(crate) fn chains(&self) -> Result<Vec<Chain>> {
        self.read_chains(self.tips()?)
    }

    pub(crate) fn read_chains(
        &self,
        tips: BTreeMap<String, Option<ObjectId>>,
    ) -> Result<Vec<Chain>> {
        let (cuts, mut objects) = (self.cuts()?, self.objects());
        let chains = tips.into_iter().map(|(branch, tip)| {
            let (links, is_broken) = read_links(&mut objects, tip, |link| cuts.contains(&link.id))?;
            Ok(Chain { branch, links, is_broken: is_broken || tip.is_none() })
        });
        chains.collect()
    }
}

/// Follows parents from `tip` up to a link that `is_last`, and says whether a commit was missing.
pub(crate) fn read_links(
    objects: &mut ObjectReader,
    tip: Option<ObjectId>,
    is_last: impl Fn(&Link) -> bool,
) -> Result<(Vec<Link>, bool)> {
    use backtrail_git::Error::{Failed, Missing};
    let (mut links, mut next) = (Vec::new(), tip);
    while let Some(id) = next {
        let commit = match objects.commit(id) {
            Err(Missing { .. }) => return Ok((links, true)),
            // If git still works, it was the commit that it could not read.
            Err(Failed { .. }) if objects.size(id.format().empty_tree()).is_ok() => {
                return Ok((links, true));
            }
            commit => commit?,
        };
        let record = commit.message.split_once_str("\n\n").unwrap_or_default().1;
        let mut saved: SavedStep = decode_document(Path::new(RECORD), record)?;
        if saved.step.id.is_empty() {
            saved.step.id = id.to_string();
        }
        let link = Link { id, tree: commit.tree, parent: commit.parents.first().copied(), saved };
        next = link.parent.filter(|_| !is_last(&link));
        links.push(link);
    }
    Ok((links, false))
}
