//! Turning recording on and off.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use backtrail_agents::Agent;
use backtrail_fs::{Document, load_document, remove_file, save_document};
use backtrail_githooks::{Launcher, Leftover};
use serde::{Deserialize, Serialize};

use crate::problems::ACKNOWLEDGE;
use crate::session::LiveSession;
use crate::{Problem, Recorder, Result, StateDir};

/// What the user has enabled. Hooks do nothing without it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Installation {
    agents: BTreeSet<String>,
    /// The agents' settings files that hold our hooks.
    files: Vec<PathBuf>,
}

impl Document for Installation {
    const FORMAT: u32 = 1;
}

impl Installation {
    pub(crate) fn load(state: &StateDir) -> Result<Option<Self>> {
        Ok(load_document(&state.installation())?)
    }

    pub(crate) fn includes(&self, agent: &dyn Agent) -> bool {
        self.agents.contains(agent.name())
    }
}

/// How to enable recording.
#[derive(Debug)]
pub struct EnableOptions<'a> {
    /// The absolute path of the program that the hooks will run.
    pub program: &'a Path,
    /// The agents to add. With none, those already enabled, those detected, or else the first.
    pub agents: Vec<&'static dyn Agent>,
    /// Whether a hooks folder that other repositories use may be changed.
    pub shared_hooks: bool,
}

/// What `enable` did.
#[derive(Debug)]
pub struct Enabled {
    /// Each agent, with the settings files that hold its hooks.
    pub agents: Vec<(&'static dyn Agent, Vec<PathBuf>)>,
    /// What git will run.
    pub git_hooks: backtrail_githooks::Inspection,
}

impl Recorder {
    /// Installs the hooks of git and of the agents, or mends them.
    ///
    /// If a first installation fails, it is taken back.
    pub fn enable(&self, options: &EnableOptions) -> Result<Enabled> {
        let earlier = Installation::load(self.state())?;
        let was_enabled = earlier.is_some();
        let mut installation = earlier.unwrap_or_default();
        installation.agents.extend(options.agents.iter().map(|agent| agent.name().to_owned()));
        if installation.agents.is_empty() {
            let mut agents: Vec<_> =
                all_agents().filter(|agent| agent.detect(self.repo().env(), self.repo())).collect();
            // The user may be about to install one, and its hooks do no harm meanwhile.
            if agents.is_empty() {
                agents.extend(all_agents().next());
            }
            installation.agents.extend(agents.iter().map(|agent| agent.name().to_owned()));
        }
        let installed = self.install(installation, options);
        if installed.is_err() && !was_enabled {
            // The first error is the one to report, and `disable` can finish this later.
            self.disable().ok();
        }
        installed
    }

    fn install(&self, mut installation: Installation, options: &EnableOptions) -> Result<Enabled> {
        let state = self.state().path();
        let launcher = self.launcher(options.program)?;
        let git_options = backtrail_githooks::Options {
            shared_folder: options.shared_hooks,
            ..Default::default()
        };
        let git_hooks = backtrail_githooks::install(self.repo(), state, &launcher, &git_options)?;
        let mut agents = Vec::new();
        for agent in all_agents().filter(|agent| installation.includes(*agent)) {
            agents.push((
                agent,
                agent.install(self.repo(), state, &launcher.command(&[agent.name()]))?,
            ));
        }
        installation.files = agents.iter().flat_map(|(_, files)| files).cloned().collect();
        save_document(&self.state().installation(), &installation)?;
        Ok(Enabled { agents, git_hooks })
    }

    /// Puts git's hooks back where a hook manager has dropped them or a new work tree lacks them.
    pub(crate) fn restore_git_hooks(&self, program: &Path) -> Result<()> {
        if self.git_hooks()?.obstacles().any(|(_, obstacle)| obstacle.install_mends()) {
            let options = backtrail_githooks::Options::default();
            backtrail_githooks::install(
                self.repo(),
                self.state().path(),
                &self.launcher(program)?,
                &options,
            )?;
        }
        Ok(())
    }

    /// Puts the agents' hooks back if their file has been deleted, and returns what to tell the user.
    ///
    /// The file is ignored, so `git clean -x` removes it, and nothing else would ever say so.
    pub fn restore_agent_hooks(&self, program: &Path) -> Result<Option<String>> {
        let Some(installation) = Installation::load(self.state())? else { return Ok(None) };
        let Some(gone) = installation.files.iter().find(|file| !file.exists()).cloned() else {
            return Ok(None);
        };
        self.install(
            installation,
            &EnableOptions { program, agents: Vec::new(), shared_hooks: false },
        )?;
        if !gone.exists() {
            // Its work tree is gone as well.
            return Ok(None);
        }
        let message = format!(
            "{} had been deleted, so sessions may have gone unrecorded. Backtrail's hooks are back in it.",
            gone.display()
        );
        self.problems().report("agents", &Problem::new("hooks-deleted", &message, ACKNOWLEDGE))?;
        Ok(Some(message))
    }

    fn launcher(&self, program: &Path) -> Result<Launcher> {
        Ok(Launcher::new(program, self.state().missed_hook_marker())?)
    }

    /// Removes what `enable` added, and returns what had to stay. The recorded data is kept.
    pub fn disable(&self) -> Result<Vec<Leftover>> {
        // A turn that is running now will never report its end. Nothing that goes wrong with it
        // may stop the user from turning Backtrail off.
        let ended = self.lock_live_sessions().and_then(|_lock| {
            LiveSession::load_all(self.state())?
                .into_iter()
                .try_for_each(|live| self.end_session(live))
        });
        remove_file(&self.state().installation())?;
        let leftovers = backtrail_githooks::uninstall(self.repo(), self.state().path())?;
        for agent in all_agents() {
            agent.uninstall(self.repo(), self.state().path())?;
        }
        ended.map(|()| leftovers)
    }
}

pub(crate) fn all_agents() -> impl Iterator<Item = &'static dyn Agent> {
    backtrail_agents::all().iter().copied()
}
