//! Recording in every repository, through the agents' user settings alone.

use std::fs;
use std::os::unix::ffi::OsStrExt as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backtrail_agents::{Agent, Site};
use backtrail_corpus::Home;
use backtrail_fs::{
    Document, Environment, ensure_private_dir, load_document, remove_document, save_document,
};
use backtrail_git::Repository;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::installation::{HookedAgents, Installation};
use crate::session::LiveSession;
use crate::state::{documents_in, file_name};
use crate::{AgentStatus, Error, Recorder, Result, StateDir, discover_if_any};

/// Why the hooks in the user's settings leave a clone alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exemption {
    /// The user has run `disable` in it.
    Disabled,
    /// Its work tree holds the home folder, as one for dotfiles does. Any session that is in no
    /// project would land in it, and save the user's private files as steps.
    HoldsHome,
}

impl Exemption {
    pub(crate) fn of(repo: &Repository) -> Option<Self> {
        let home = repo.env().home().and_then(|home| home.canonicalize().ok());
        if StateDir::of(repo).opt_out().exists() {
            Some(Self::Disabled)
        } else {
            home.is_some_and(|home| home.starts_with(repo.work_tree())).then_some(Self::HoldsHome)
        }
    }
}

/// What [`Global::disable`] did.
#[derive(Debug)]
pub struct Disabled {
    /// Whether there was anything to turn off or to remove.
    pub was_enabled: bool,
    /// The work trees whose last turns could not be stored, and why.
    pub unfinished: Vec<(PathBuf, Error)>,
}

/// A work tree in which the user's hooks have recorded, and where sessions may have to be ended.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Visited {
    /// As bytes, since a path need not be UTF-8.
    work_tree: std::ffi::OsString,
}

impl Document for Visited {
    const FORMAT: u32 = 1;
}

/// The user's switch for every repository. It needs none itself.
#[derive(Debug)]
pub struct Global {
    env: Environment,
    home: Home,
    state: StateDir,
}

impl Global {
    /// Finds its state in Backtrail's home. Nothing is created.
    pub fn locate(env: &Environment) -> Result<Self> {
        let home = Home::locate(env)?;
        Ok(Self { env: env.clone(), state: StateDir::of_user(&home), home })
    }

    /// The same, only while it is on.
    pub fn if_enabled(env: &Environment) -> Option<Self> {
        Self::locate(env).ok().filter(Self::is_enabled)
    }

    /// Whether `enable --global` is in force.
    pub fn is_enabled(&self) -> bool {
        self.installation(None).exists()
    }

    /// Backtrail's home.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// Installs or mends hooks that run `program`. If a first installation fails, it is taken back.
    ///
    /// With no `agents`, it takes those already enabled, those detected, or else the first.
    pub fn enable(&self, program: &Path, agents: &[&'static dyn Agent]) -> Result<HookedAgents> {
        self.home.create()?;
        ensure_private_dir(self.state.path())?;
        let installation = self.installation(None);
        let was_enabled = installation.exists();
        let installed = installation.install(program, agents, None);
        if installed.is_err() && !was_enabled {
            // The first error is the one to report, and `disable` can finish this later.
            installation.remove_hooks().ok();
        }
        installed
    }

    /// Removes what `enable` added. Clones that have their own hooks go on recording.
    ///
    /// It waits at most `patience` for each clone's worker.
    pub fn disable(&self, patience: Duration) -> Result<Disabled> {
        let mut unfinished = Vec::new();
        // No hook has announced the commits since each clone's last turn.
        for path in documents_in(&self.state.visited()).unwrap_or_default() {
            if let Ok(Some(Visited { work_tree })) = load_document(&path)
                && let Err(error) = self.notice_commits_in(work_tree.as_ref())
            {
                unfinished.push((work_tree.into(), error));
            }
        }
        let installation = self.installation(None);
        let was_on = installation.switch_off()?;
        let removed = installation.remove_hooks();
        for path in documents_in(&self.state.visited())? {
            if let Ok(Some(Visited { work_tree })) = load_document(&path)
                && let Err(error) = self.leave(work_tree.as_ref(), patience)
            {
                unfinished.retain(|(other, _): &(PathBuf, _)| *other != Path::new(&work_tree));
                unfinished.push((work_tree.into(), error));
            }
            remove_document(&path)?;
        }
        // These fail, rightly, if anything is left in them.
        for folder in [&self.state.visited(), self.state.path()] {
            fs::remove_dir(folder).ok();
        }
        Ok(Disabled { was_enabled: removed? || was_on, unfinished })
    }

    /// Why a clone goes unrecorded although this is on.
    pub fn exemption(&self, repo: &Repository) -> Option<Exemption> {
        Exemption::of(repo).filter(|_| !StateDir::of(repo).installation().exists())
    }

    /// Inspects the hooks of each enabled agent.
    pub fn agents(&self) -> Result<Vec<AgentStatus>> {
        self.installation(None).agents()
    }

    /// The hooks, as they apply in `work_tree`.
    pub(crate) fn installation<'a>(&'a self, work_tree: Option<&'a Path>) -> Installation<'a> {
        Installation { site: Site::User { env: &self.env, work_tree }, state: &self.state }
    }

    /// Remembers that a hook has recorded in this work tree.
    pub(crate) fn note_visit(&self, work_tree: &Path) -> Result<()> {
        let path = self.state.visited().join(file_name(work_tree.as_os_str().as_bytes()));
        if !path.exists() {
            ensure_private_dir(&self.state.visited())?;
            save_document(&path, &Visited { work_tree: work_tree.into() })?;
        }
        Ok(())
    }

    fn notice_commits_in(&self, work_tree: &Path) -> Result<()> {
        let found = discover_if_any(&self.env, work_tree)?;
        let recorded = found.filter(|(repo, _)| StateDir::of(repo).path().exists());
        recorded.map_or(Ok(()), |(repo, head)| Recorder::new(repo, head)?.notice_commits())
    }

    /// Ends the sessions of a clone that no hook serves any more.
    ///
    /// Reading commands follow a live session's transcript, and would store what is said from now on.
    fn leave(&self, work_tree: &Path, patience: Duration) -> Result<()> {
        let Some((repo, head)) = discover_if_any(&self.env, work_tree)? else { return Ok(()) };
        let state = StateDir::of(&repo);
        if state.installation().exists() || LiveSession::load_all(&state)?.is_empty() {
            return Ok(());
        }
        let recorder = Recorder::new(repo, head)?;
        recorder.end_sessions()?;
        recorder.catch_up(patience).map(drop)
    }
}
