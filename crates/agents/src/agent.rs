use std::fmt;
use std::path::{Path, PathBuf};

use backtrail_fs::Environment;

use crate::{
    Event, Headless, HookCall, Inspection, Launch, Partial, Planting, Result, SideFile, Site,
    Subagent, Transcripts, side_file,
};

/// How one agent is made to run Backtrail's hooks.
///
/// They may be installed in either [`Scope`](crate::Scope), or in both: the one
/// never reads as, replaces or removes the other. The defaults suit an
/// agent that calls `hook generic` of its own accord.
pub trait Installer {
    /// Whether the user seems to have this agent. The agent is never run.
    fn detect(&self, _site: Site) -> bool {
        false
    }

    /// Has the agent run a shell command at each event, and returns the settings files that say so.
    ///
    /// The command must contain `backtrail`, and `hook` with its arguments, by which it is known
    /// again; it replaces an earlier one. The user's settings stay, a clone's `git status`
    /// shows nothing, and `state_dir` keeps what [`uninstall`](Self::uninstall) needs.
    fn install(&self, _site: Site, _state_dir: &Path, _launch: Launch) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// Removes the hooks from every file of that scope, and says whether there were any.
    ///
    /// Settings that the user has not changed since get their exact bytes back.
    fn uninstall(&self, _site: Site, _state_dir: &Path) -> Result<bool> {
        Ok(false)
    }

    /// Finds out whether the hooks are installed and will run.
    fn inspect(&self, _site: Site) -> Result<Inspection> {
        Ok(Inspection::default())
    }
}

/// Which session's files are wanted.
#[derive(Clone, Copy, Debug)]
pub enum Export<'a> {
    /// That of an event, which came as this payload.
    Event(&'a Event, &'a [u8]),
    /// The one with this id, if there is one.
    Session(&'a str),
}

/// One coding agent: its set-up, its hook events and its files.
pub trait Agent: Installer + Transcripts + fmt::Debug + Sync {
    /// Its name on the command line and in settings, such as `claude-code`.
    fn name(&self) -> &'static str;

    /// Its name for people and in checkpoints, such as `Claude Code`.
    fn display_name(&self) -> &'static str;

    /// Reads what a hook was sent. An event that Backtrail has no use for is `None`.
    fn parse_hook(&self, call: &HookCall) -> Result<Option<Event>>;

    /// The agent whose session an event is of, if that is another which shares this one's hook.
    ///
    /// `is_live` says whether an agent is known to have the session running.
    fn hand_on(
        &self,
        _event: &Event,
        _is_live: &dyn Fn(&dyn Agent) -> bool,
    ) -> Result<Option<&'static dyn Agent>> {
        Ok(None)
    }

    /// The folder that the session was started in, from the environment of the agent's hook.
    fn project_dir(&self, _env: &Environment) -> Option<PathBuf> {
        None
    }

    /// The session that is running this command, from the environment of a git hook.
    fn session_id(&self, _env: &Environment) -> Option<String> {
        None
    }

    /// Whether [`session_id`](Self::session_id) gives another id within a subagent.
    fn subagents_have_own_ids(&self) -> bool {
        false
    }

    /// What a hook must print to show `text` to the user and not to the model.
    fn user_message(&self, text: &str) -> String {
        serde_json::json!({ "systemMessage": text }).to_string()
    }

    /// Brings up to date the files that Backtrail writes for an agent which keeps none of the kind.
    fn export(&self, _env: &Environment, _wanted: Export) -> Result<()> {
        Ok(())
    }

    /// Removes the text that [`export`](Self::export) has written of a session.
    fn forget(&self, _env: &Environment, _session_id: &str) -> Result<()> {
        Ok(())
    }

    /// The ids of the sessions in some folders whose files [`export`](Self::export) would write.
    fn exportable(&self, _env: &Environment, _folders: &[PathBuf]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The folder below which it keeps the transcripts of every project, if that can be told.
    fn transcript_root(&self, env: &Environment) -> Option<PathBuf>;

    /// Lists the transcripts below that `root`.
    ///
    /// Given `likely_in`, it may leave out those that seem, unread, to be of other folders.
    fn find_transcripts(&self, root: &Path, likely_in: Option<&[PathBuf]>) -> Partial<PathBuf>;

    /// How to hand a session back to it.
    fn planting(&self) -> &dyn Planting;

    /// How to ask it a question, if it can be kept from doing anything else.
    fn headless(&self) -> Option<Headless> {
        None
    }

    /// The name of the side file with a subagent's transcript.
    fn subagent_file(&self, agent_id: &str) -> String {
        side_file::subagent_file(agent_id)
    }

    /// Lists the other files of a transcript's session, in name order. Links are left out.
    fn side_files(&self, transcript: &Path) -> Result<Vec<SideFile>> {
        side_file::subagents_in(&transcript.with_extension(""))
    }

    /// Describes the subagent whose transcript is the side file `name`, if it is one.
    ///
    /// `meta` is the content of the side file that [`Subagent::meta_name`] names.
    fn subagent(&self, name: &str, _meta: Option<&[u8]>) -> Option<Subagent> {
        side_file::subagent_id(name).map(Subagent::with_id)
    }
}
