//! One work tree, with the stores of its clone.

use std::path::Path;
use std::time::Duration;

use backtrail_checkpoint::Stores;
use backtrail_corpus::{Home, Lane};
use backtrail_fs::{Environment, Lock};
use backtrail_git::{Head, Repository};
use backtrail_steps::Steps;
use backtrail_store_git::GitStore;

use crate::problems::Problems;
use crate::{Checkpoints, Error, Global, Result, Settings, StateDir};

/// Longer than the hooks of a few sessions take in a row, and shorter than an agent's time-out.
const LIVE_LOCK_PATIENCE: Duration = Duration::from_secs(8);

/// The way in to everything that Backtrail keeps for a work tree.
#[derive(Debug)]
pub struct Recorder {
    repo: Repository,
    head: Head,
    state: StateDir,
    global: Option<Global>,
    settings: Settings,
    settings_are_sound: bool,
    stores: Stores<Checkpoints, Steps>,
}

impl Recorder {
    /// Opens the work tree that holds `dir`, and creates the clone's stores if need be.
    pub fn open(env: &Environment, dir: &Path) -> Result<Self> {
        let (repo, head) = Repository::discover_with_head(env, dir)?;
        Self::new(repo, head)
    }

    pub(crate) fn new(repo: Repository, head: Head) -> Result<Self> {
        let state = StateDir::of(&repo);
        state.create()?;
        // A slip in the settings must not cost a step or block a rewind. Redaction reads them
        // again and refuses, which is how the slip gets reported.
        let settings = Settings::load(repo.env(), Some(&repo));
        let (settings_are_sound, settings) = (settings.is_ok(), settings.unwrap_or_default());
        let own = GitStore::open(repo.env(), state.path(), repo.object_format())?;
        let stores = Stores::new(
            Checkpoints::new(&repo, own, settings.writes_entire().then(|| state.entire_backlog())),
            Steps::open(&repo, state.path(), settings.steps().clone())?,
        );
        // With no usable home the user has no switch; recording reports that itself.
        let global = Global::locate(repo.env()).ok();
        Ok(Self { repo, head, state, global, settings, settings_are_sound, stores })
    }

    /// The user's repository.
    pub fn repo(&self) -> &Repository {
        &self.repo
    }

    /// Where `HEAD` was when this was opened.
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// The clone's private directory.
    pub fn state(&self) -> &StateDir {
        &self.state
    }

    /// The steps of this work tree.
    pub fn steps(&self) -> &Steps {
        self.stores.ephemeral()
    }

    /// The checkpoints of this clone.
    pub fn checkpoints(&self) -> &Checkpoints {
        self.stores.persistent()
    }

    /// The user's Backtrail directory.
    pub fn home(&self) -> Result<Home> {
        let located = self.global.as_ref().map(|global| global.home().clone());
        Ok(located.map_or_else(|| Home::locate(self.repo.env()), Ok)?)
    }

    /// This repository's part of the corpus.
    pub fn lane(&self) -> Result<Lane> {
        let lane = self.home()?.resolve(&self.repo, &self.head, self.state.path())?;
        // The move is made, and a full disk must not turn that into a failure.
        self.keep_news(&lane).ok();
        Ok(lane)
    }

    /// The lane as it was last resolved, for a hook.
    pub(crate) fn lane_quickly(&self) -> Result<Lane> {
        Ok(self.home()?.resolve_quickly(&self.repo, &self.head, self.state.path())?)
    }

    /// Every lane of this user's, with those that lie in this clone's work trees.
    pub fn lanes(&self) -> Result<Vec<Lane>> {
        Ok(self.home()?.lanes(&self.repo.work_trees()?)?)
    }

    /// The user's switch for every repository, if it is on. This clone may be exempt.
    pub fn global(&self) -> Option<&Global> {
        self.global.as_ref().filter(|global| global.is_enabled())
    }

    pub(crate) fn require_enabled(&self) -> Result<()> {
        if self.is_enabled() { Ok(()) } else { Err(Error::NotEnabled) }
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn settings_are_sound(&self) -> bool {
        self.settings_are_sound
    }

    pub(crate) fn problems(&self) -> Problems {
        Problems::of(&self.state)
    }

    pub(crate) fn work_tree_name(&self) -> String {
        self.repo.work_tree_name().to_string_lossy().into_owned()
    }

    pub(crate) fn lock_live_sessions(&self) -> Result<Lock> {
        Ok(Lock::acquire(&self.state.lock("live"), LIVE_LOCK_PATIENCE)?)
    }

    /// Runs `action` in another work tree of this clone, or gives `None` if that is gone.
    pub(crate) fn in_work_tree<T>(
        &self,
        work_tree: &Path,
        action: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<Option<T>> {
        if work_tree == self.repo.work_tree() {
            return action(self).map(Some);
        }
        match find_work_tree(self.repo.env(), work_tree)? {
            Some((repo, head)) if repo.common_dir() == self.repo.common_dir() => {
                action(&Self::new(repo, head)?).map(Some)
            }
            _ => Ok(None),
        }
    }
}

/// Finds the work tree that holds `dir`, if any does.
pub fn discover_if_any(env: &Environment, dir: &Path) -> Result<Option<(Repository, Head)>> {
    match Repository::discover_with_head(env, dir) {
        Err(backtrail_git::Error::NotARepository { .. }) => Ok(None),
        found => Ok(Some(found?)),
    }
}

/// The same for the top of a work tree, which usually takes no process.
pub(crate) fn find_work_tree(env: &Environment, top: &Path) -> Result<Option<(Repository, Head)>> {
    Repository::at_top(env, top).map_or_else(|| discover_if_any(env, top), |found| Ok(Some(found)))
}
