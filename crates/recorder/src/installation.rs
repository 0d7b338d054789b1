//! The agents' hooks in one scope: a clone's settings, or the user's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use backtrail_agents::{Agent, Inspection, Scope, Site, Weight};
use backtrail_fs::schema::Time;
use backtrail_fs::{Document, load_document, remove_document, remove_file, save_document};
use backtrail_githooks::Launcher;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::setup::all_agents;
use crate::{Result, StateDir};

/// Agents, each with the settings files that hold its hooks.
pub type HookedAgents = Vec<(&'static dyn Agent, Vec<PathBuf>)>;

/// The state of one agent's hooks in one scope.
#[derive(Debug)]
pub struct AgentStatus {
    /// The agent.
    pub agent: &'static dyn Agent,
    /// Whose settings hold the hooks.
    pub scope: Scope,
    /// What those settings say.
    pub hooks: Inspection,
}

/// What the user has enabled.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Record {
    agents: BTreeSet<String>,
    /// The agents' settings files that hold our hooks.
    files: Vec<PathBuf>,
    /// When the last known gap in the hooks ended.
    #[schemars(with = "Option<Time>")]
    since: Option<Timestamp>,
}

impl Document for Record {
    const FORMAT: u32 = 1;
}

/// The hooks of one scope, whether or not they are there.
#[derive(Debug)]
pub(crate) struct Installation<'a> {
    pub(crate) site: Site<'a>,
    pub(crate) state: &'a StateDir,
}

impl Installation<'_> {
    /// Whether the user has enabled it. Its hooks do nothing otherwise.
    pub(crate) fn exists(&self) -> bool {
        self.state.installation().exists()
    }

    pub(crate) fn launcher(&self, program: &Path) -> Result<Launcher> {
        Ok(Launcher::new(program, self.state.missed_hook_marker())?)
    }

    /// Installs or mends the hooks of the enabled agents, and of `more`.
    ///
    /// A first installation may take over from hooks that have been in force since `covered_since`.
    pub(crate) fn install(
        &self,
        program: &Path,
        more: &[&'static dyn Agent],
        covered_since: Option<Timestamp>,
    ) -> Result<HookedAgents> {
        let earlier = self.load()?;
        let is_first = earlier.is_none();
        let mut record = earlier.unwrap_or(Record { since: covered_since, ..Record::default() });
        record.agents.extend(more.iter().map(|agent| agent.name().to_owned()));
        if record.agents.is_empty() {
            record.agents.extend(self.likely_agents().iter().map(|agent| agent.name().to_owned()));
        }
        let had_gap = !is_first && self.inspect(&record)?.iter().any(|s| !s.hooks.is_working());
        let deleted: Vec<_> = record.files.drain(..).filter(|file| !file.exists()).collect();

        let launcher = self.launcher(program)?;
        let mut hooked = HookedAgents::new();
        for agent in record.agents() {
            let launch = |args: &[&str]| launcher.command(args);
            let is_named =
                record.agents.len() == 1 || more.iter().any(|it| it.name() == agent.name());
            match agent.install(self.site, self.state.path(), &launch) {
                // One agent's broken settings must not keep the others unrecorded.
                Err(_) if !is_named && self.reports_a_fault(agent) => {}
                files => hooked.push((agent, files?)),
            }
        }
        record.files = hooked.iter().flat_map(|(_, files)| files).cloned().collect();
        // A file that has not come back went with its work tree.
        if had_gap || record.since.is_none() || deleted.iter().any(|file| file.exists()) {
            record.since = Some(Timestamp::now());
        }
        save_document(&self.state.installation(), &record)?;
        Ok(hooked)
    }

    /// Makes the hooks do nothing, even those that a running agent has already loaded.
    pub(crate) fn switch_off(&self) -> Result<bool> {
        Ok(remove_document(&self.state.installation())?)
    }

    /// Takes the hooks out of every agent's settings, and says whether there were any.
    pub(crate) fn remove_hooks(&self) -> Result<bool> {
        // One agent's broken settings must not keep the hooks in another's.
        let results: Vec<_> =
            all_agents().map(|agent| agent.uninstall(self.site, self.state.path())).collect();
        Ok(results.into_iter().collect::<Result<Vec<_>, _>>()?.contains(&true))
    }

    /// Inspects the hooks of each enabled agent.
    pub(crate) fn agents(&self) -> Result<Vec<AgentStatus>> {
        self.inspect(&self.load()?.unwrap_or_default())
    }

    /// A settings file that held hooks and is gone.
    pub(crate) fn deleted_file(&self) -> Result<Option<PathBuf>> {
        Ok(self.load()?.and_then(|record| record.files.into_iter().find(|file| !file.exists())))
    }

    /// Since when the hooks have been in force, unless there is a sign that they are not.
    pub(crate) fn since(&self) -> Result<Option<Timestamp>> {
        let is_whole = |record: &Record| {
            record.files.iter().all(|file| file.exists())
                && !self.state.missed_hook_marker().exists()
        };
        Ok(self.load()?.filter(is_whole).and_then(|record| record.since))
    }

    /// Clears the report of a missed hook, and remembers that there was a gap until now.
    pub(crate) fn acknowledge_missed_hook(&self) -> Result<()> {
        let marker = self.state.missed_hook_marker();
        if marker.exists()
            && let Some(record) = self.load()?
        {
            let record = Record { since: Some(Timestamp::now()), ..record };
            save_document(&self.state.installation(), &record)?;
        }
        remove_file(&marker)?;
        Ok(())
    }

    /// Whether `status` will name what keeps an agent's hooks out.
    fn reports_a_fault(&self, agent: &dyn Agent) -> bool {
        let notes = agent.inspect(self.site).map(|hooks| hooks.notes).unwrap_or_default();
        notes.iter().any(|note| note.weight == Weight::Fault)
    }

    fn load(&self) -> Result<Option<Record>> {
        Ok(load_document(&self.state.installation())?)
    }

    fn inspect(&self, record: &Record) -> Result<Vec<AgentStatus>> {
        let status = |agent: &'static dyn Agent| {
            Ok(AgentStatus { agent, scope: self.site.scope(), hooks: agent.inspect(self.site)? })
        };
        record.agents().map(status).collect()
    }

    fn likely_agents(&self) -> Vec<&'static dyn Agent> {
        let mut agents: Vec<_> = all_agents().filter(|agent| agent.detect(self.site)).collect();
        // The user may be about to install one, and its hooks do no harm meanwhile.
        if agents.is_empty() {
            agents.extend(all_agents().next());
        }
        agents
    }
}

impl Record {
    fn agents(&self) -> impl Iterator<Item = &'static dyn Agent> {
        all_agents().filter(|agent| self.agents.contains(agent.name()))
    }
}
