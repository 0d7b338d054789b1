//! GitHub's Copilot CLI.

mod dialect;
mod plant;

use std::path::{Path, PathBuf};

use backtrail_fs::Environment;

use crate::dialect::values::list;
use crate::event::{folder_in, id_in};
use crate::hooks::payload::{Payload, before_shell, turn_end};
use crate::hooks::settings_file::glance_at;
use crate::hooks::table::{Hook, Layout, Table};
use crate::hooks::{Form, Hooked, Installed, Setup, user_folder};
use crate::{Agent, Error, Event, EventKind, HookCall, Note, Partial, Planting, Result, Site};

const EVENTS: &str = "events.jsonl";
const TABLE: Table = Table {
    layout: Layout::Flat { command: "bash", timeout: "timeoutSec" },
    hooks: &[
        Hook::new("sessionStart", 10),
        Hook::new("userPromptSubmitted", 30),
        Hook::new("preToolUse", 30),
        Hook::new("agentStop", 30),
        Hook::new("subagentStop", 30),
        Hook::new("preCompact", 30),
        Hook::new("sessionEnd", 10),
    ],
};

#[derive(Debug)]
pub(crate) struct Copilot;

impl Hooked for Copilot {
    const SETUP: Setup = Setup {
        agent: "copilot",
        program: "copilot",
        project_folder: ".github",
        user_folder: |env| user_folder(env, "COPILOT_HOME", ".copilot"),
        files: &["hooks/backtrail.json"],
        form: Form::Table(&TABLE),
    };

    fn obstacles(&self, site: Site, installed: &Installed) -> Vec<Note> {
        let Some(tree) = site.work_tree().filter(|_| installed.is_in_project) else {
            return vec![];
        };
        let folder = (Self::SETUP.user_folder)(site.env()).unwrap_or_default();
        let config = glance_at(&folder.join("config.json"));
        let folders =
            ["trustedFolders", "trusted_folders"].iter().flat_map(|key| list(&config[key]));
        let is_trusted = folders.filter_map(|it| it.as_str()).any(|it| tree.starts_with(it))
            || site.env().get("COPILOT_ALLOW_ALL").is_some_and(|value| value == "true");
        let fix = "Start `copilot` here, and tell it to remember the folder.";
        Vec::from_iter((!is_trusted).then(|| Note::untrusted(self.display_name(), fix)))
    }
}

impl Agent for Copilot {
    fn name(&self) -> &'static str {
        Self::SETUP.agent
    }

    fn display_name(&self) -> &'static str {
        "Copilot CLI"
    }

    fn parse_hook(&self, call: &HookCall) -> Result<Option<Event>> {
        let payload = Payload::parse(call.payload)?;
        // A subagent reports its prompt and its stop as if it were a session.
        let parent = payload.id("parentAgentId").ok();
        let kind = match call.event.ok_or(Error::UnknownEvent)? {
            "sessionStart" => payload.session_start(),
            "userPromptSubmitted" if parent.is_none() => payload.prompt("turnId"),
            "preToolUse" if payload["toolName"] == "bash" => {
                // Older versions send the arguments as JSON in a string.
                let text =
                    payload["toolArgs"].as_str().and_then(|it| serde_json::from_str(it).ok());
                before_shell(&text.as_ref().unwrap_or(&payload["toolArgs"])["command"])
            }
            "agentStop" if parent.is_none() => {
                turn_end(dialect::end_of_turn(&payload["timestamp"]))
            }
            "subagentStop" => EventKind::TaskEnd { agent_id: payload.id("agentId")? },
            "preCompact" => EventKind::BeforeCompaction,
            "sessionEnd" => EventKind::SessionEnd,
            _ => return Ok(None),
        };
        let mut event = payload.event_in(parent.map_or_else(|| payload.id("sessionId"), Ok)?, kind);
        event.transcript_path = transcript(call.env, &event.session_id).ok();
        Ok(Some(event))
    }

    fn project_dir(&self, env: &Environment) -> Option<PathBuf> {
        folder_in(env, "COPILOT_PROJECT_DIR")
    }

    fn session_id(&self, env: &Environment) -> Option<String> {
        id_in(env, "COPILOT_AGENT_SESSION_ID")
    }

    fn subagents_have_own_ids(&self) -> bool {
        true
    }

    fn transcript_root(&self, env: &Environment) -> Option<PathBuf> {
        sessions(env).ok()
    }

    fn find_transcripts(&self, root: &Path, _likely_in: Option<&[PathBuf]>) -> Partial<PathBuf> {
        let mut search = Partial::at_depth(root, 1, |name| name == EVENTS);
        // Older versions have no folder for a session.
        search.found.extend(Partial::at_depth(root, 0, |name| name.ends_with(".jsonl")).found);
        search
    }

    fn planting(&self) -> &dyn Planting {
        self
    }
}

fn sessions(env: &Environment) -> Result<PathBuf> {
    Ok((Copilot::SETUP.user_folder)(env)?.join("session-state"))
}

fn transcript(env: &Environment, id: &str) -> Result<PathBuf> {
    Ok(sessions(env)?.join(id).join(EVENTS))
}
