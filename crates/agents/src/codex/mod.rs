//! OpenAI's Codex. It calls a transcript a rollout.

mod approval;
mod calls;
mod dialect;
mod mend;
mod plant;
mod rollouts;

use std::path::{Path, PathBuf};

use backtrail_fs::Environment;

use crate::event::id_in;
use crate::hooks::payload::{Payload, before_shell, turn_end};
use crate::hooks::table::{Hook, Layout, Table};
use crate::hooks::{Form, Hooked, Installed, Setup, user_folder};
use crate::{Agent, Event, EventKind, HookCall, Note, Partial, Planting, Result, SideFile, Site};

/// Any change to these voids every user's approval. Codex gives the last two 3 seconds at most.
const TABLE: Table = Table {
    layout: Layout::Grouped,
    hooks: &[
        Hook::new("SessionStart", 10),
        Hook::new("UserPromptSubmit", 30),
        Hook::new("PreToolUse", 30).on("Bash"),
        Hook::new("Stop", 30),
        Hook::new("SubagentStop", 30),
        Hook::new("PreCompact", 30),
        Hook::new("Interrupt", 3),
        Hook::new("SessionEnd", 3),
    ],
};

#[derive(Debug)]
pub(crate) struct Codex;

impl Hooked for Codex {
    const SETUP: Setup = Setup {
        agent: "codex",
        program: "codex",
        project_folder: ".codex",
        user_folder: home,
        files: &["hooks.json"],
        form: Form::Table(&TABLE),
    };

    fn obstacles(&self, site: Site, installed: &Installed) -> Vec<Note> {
        approval::obstacles(site, installed)
    }
}

impl Agent for Codex {
    fn name(&self) -> &'static str {
        Self::SETUP.agent
    }

    fn display_name(&self) -> &'static str {
        "Codex"
    }

    fn parse_hook(&self, call: &HookCall) -> Result<Option<Event>> {
        let payload = Payload::parse(call.payload)?;
        let is_subagent = payload["agent_id"].is_string();
        let kind = match payload.required("hook_event_name")? {
            "PreToolUse" if payload["tool_name"] == "Bash" => {
                before_shell(&payload["tool_input"]["command"])
            }
            "SubagentStop" => EventKind::TaskEnd { agent_id: payload.id("agent_id")? },
            _ if is_subagent => return Ok(None),
            "SessionStart" => payload.session_start(),
            "UserPromptSubmit" => payload.prompt("turn_id"),
            "Stop" | "Interrupt" => turn_end(None),
            "PreCompact" => EventKind::BeforeCompaction,
            "SessionEnd" => EventKind::SessionEnd,
            _ => return Ok(None),
        };
        let mut event = payload.event(kind)?;
        // It may be the subagent's own.
        event.transcript_path.take_if(|_| is_subagent);
        Ok(Some(event))
    }

    fn session_id(&self, env: &Environment) -> Option<String> {
        id_in(env, "CODEX_SESSION_ID").or_else(|| id_in(env, "CODEX_THREAD_ID"))
    }

    fn transcript_root(&self, env: &Environment) -> Option<PathBuf> {
        rollouts::root(env).ok()
    }

    fn find_transcripts(&self, root: &Path, _likely_in: Option<&[PathBuf]>) -> Partial<PathBuf> {
        rollouts::all(root)
    }

    fn planting(&self) -> &dyn Planting {
        self
    }

    fn side_files(&self, transcript: &Path) -> Result<Vec<SideFile>> {
        rollouts::subagents_of(transcript)
    }
}

fn home(env: &Environment) -> Result<PathBuf> {
    user_folder(env, "CODEX_HOME", ".codex")
}
