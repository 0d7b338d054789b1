//! Byte-exact save points of a work tree, and the ways back to them.
//!
//! This crate is internal to Backtrail and makes no promise of stability.
//!
//! # Taking a step
//!
//! A step is a commit in a private repository, `steps.git`, that holds every
//! byte it can restore and borrows nothing from the user's objects or index.
//! The work tree is scanned in-process against a stat cache, changed files go
//! into one new pack, and the folders above them get new trees. Usually no
//! process is started and no object is read.
//!
//! A [`Snapshot`] also records what it does *not* cover ([`Gap`]). A path that
//! it does not mention was therefore absent, and only such paths are deleted.
//!
//! # Going back
//!
//! Rewind, undo and redo each make a [`Plan`]. [`Steps::apply`] saves every
//! path of the plan as a step before it touches any, and checks each one again
//! just before replacing it.
//!
//! # Locks
//!
//! The *write lock* guards new packs, refs, caches and the ledger, and is held
//! only briefly, since hooks wait for it. The *upkeep lock* is held while packs
//! are rewritten and while a plan is applied. No hook takes it, and it is
//! always taken first.

mod apply;
mod cache;
mod capture;
mod census;
mod changes;
mod config;
mod disk;
mod draft;
mod error;
mod expire;
mod fill;
mod forget;
mod history;
mod index;
mod ledger;
mod moved;
mod packs;
mod past;
mod plan;
mod reader;
mod redo;
mod restore;
mod rewind;
mod rules;
mod scan;
mod schemas;
mod seal;
mod settings;
mod snapshot;
mod undo;

use std::path::Path;

use backtrail_checkpoint::ephemeral::{EphemeralRequest, EphemeralStore, Step};
use backtrail_fs::ensure_private_dir;
use backtrail_git::{ObjectReader, PrivateRepo, Repository};

pub use apply::{Applied, ApplyOptions, OnPath};
pub use capture::{Captured, Options, Progress, Taken};
pub use census::Health;
pub use changes::{Binary, Change, Patch, Uncovered, Version};
pub use error::{Error, Result, spell_path};
pub use expire::GcReport;
pub use history::{SavedStep, Scope};
pub use plan::{Blocker, Kept, KeptReason, Plan, Warning};
pub use schemas::stored_types;
pub use seal::is_dotenv;
pub use settings::Settings;
pub use snapshot::{Gap, Snapshot};
pub use undo::Turn;

/// The steps of one work tree.
///
/// Paths, given and returned, are slash-separated bytes relative to the top of
/// the work tree.
#[derive(Clone, Debug)]
pub struct Steps {
    repo: Repository,
    store: PrivateRepo,
    settings: Settings,
    /// Git's name for the work tree, as steps record it.
    work_tree: String,
}

impl Steps {
    /// Opens the store in `state_dir`, creating both if need be. It starts no process.
    pub fn open(repo: &Repository, state_dir: &Path, settings: Settings) -> Result<Self> {
        ensure_private_dir(state_dir)?;
        let dir = state_dir.join("steps.git");
        let store = PrivateRepo::open(repo.env(), &dir, repo.object_format())?;
        let work_tree = repo.work_tree_name().to_string_lossy().into_owned();
        Ok(Self { repo: repo.clone(), store, settings, work_tree })
    }

    /// Prepares to read the store's objects, such as those below [`Snapshot::files`].
    pub fn objects(&self) -> ObjectReader {
        self.store.objects()
    }
}

impl EphemeralStore for Steps {
    type Error = Error;

    fn read(&self, id: &str) -> Result<Option<Step>> {
        let mut steps = self.history(Scope::AllWorkTrees)?.into_iter().map(|saved| saved.step);
        Ok(steps.find(|step| step.id == id))
    }

    fn list(&self) -> Result<Vec<Step>> {
        Ok(self.history(Scope::ThisWorkTree)?.into_iter().map(|saved| saved.step).collect())
    }

    fn write(&self, request: EphemeralRequest) -> Result<Option<Step>> {
        let taken = self.take(&self.repo.head()?, request, Options::default())?;
        Ok(taken.step.map(|saved| saved.step))
    }
}
