//! Gemini CLI.
//!
//! Its shell turns git's hooks off, so its commits are found in the reflog and get no trailer.

mod dialect;
mod plant;
mod replay;

use std::path::{Path, PathBuf};

use backtrail_fs::Environment;

use crate::dialect::opening_of;
use crate::event::{folder_in, is_safe_id};
use crate::hooks::payload::{Payload, before_shell, turn_end};
use crate::hooks::settings_file::glance_at;
use crate::hooks::table::{Hook, Layout, Table};
use crate::hooks::{Form, Hooked, Installed, Setup, user_folder};
use crate::side_file::{collect, subagent_id};
use crate::{
    Agent, Event, EventKind, HookCall, Note, Partial, Planting, Result, SideFile, Site, Weight,
};

const CHATS: &str = "chats";
/// `PreCompress` is of no use: it comes before every model call, and the log keeps what is compressed.
const TABLE: Table = Table {
    layout: Layout::Grouped,
    hooks: &[
        Hook::new("SessionStart", 10_000),
        Hook::new("BeforeAgent", 30_000),
        Hook::new("BeforeTool", 30_000).on("run_shell_command"),
        Hook::new("AfterTool", 30_000).on("invoke_agent"),
        Hook::new("AfterAgent", 30_000),
        Hook::new("SessionEnd", 10_000),
    ],
};

#[derive(Debug)]
pub(crate) struct Gemini;

impl Hooked for Gemini {
    const SETUP: Setup = Setup {
        agent: "gemini",
        program: "gemini",
        project_folder: ".gemini",
        user_folder: home,
        files: &["settings.json"],
        form: Form::Table(&TABLE),
    };

    fn obstacles(&self, site: Site, installed: &Installed) -> Vec<Note> {
        let mut notes = Vec::new();
        let folders = site.work_tree().map(|tree| tree.join(".gemini")).into_iter();
        let files = folders.chain(home(site.env()).ok()).map(|dir| dir.join("settings.json"));
        let mut switches = files
            .filter_map(|file| Some((glance_at(&file)["hooksConfig"]["enabled"].as_bool()?, file)));
        if let Some((false, file)) = switches.next() {
            notes.push(Note::switched_off("hooksConfig.enabled", &file));
        }
        if site.work_tree().is_some_and(|tree| !is_trusted(site.env(), tree)) {
            let fix = "Start `gemini` here, and answer yes when it asks.";
            notes.push(Note::untrusted(self.display_name(), fix));
        }
        notes.extend(installed.is_in_project.then(|| Note {
            weight: Weight::Information,
            message:
                "Gemini CLI finds the hooks only if it starts at the top of the work tree".into(),
            fix: "To start it in a subfolder, run `backtrail enable --global`.".into(),
        }));
        notes
    }
}

impl Agent for Gemini {
    fn name(&self) -> &'static str {
        Self::SETUP.agent
    }

    fn display_name(&self) -> &'static str {
        "Gemini CLI"
    }

    fn parse_hook(&self, call: &HookCall) -> Result<Option<Event>> {
        let payload = Payload::parse(call.payload)?;
        let kind = match payload.required("hook_event_name")? {
            "SessionStart" => payload.session_start(),
            "BeforeAgent" => payload.prompt("turn_id"),
            "BeforeTool" if payload["tool_name"] == "run_shell_command" => {
                before_shell(&payload["tool_input"]["command"])
            }
            // It does not say which subagent.
            "AfterTool" if payload["tool_name"] == "invoke_agent" => {
                EventKind::TaskEnd { agent_id: "subagent".into() }
            }
            "AfterAgent" => turn_end(None),
            "SessionEnd" => EventKind::SessionEnd,
            _ => return Ok(None),
        };
        let mut event = payload.event(kind)?;
        // A resumed session starts with a scratch file, and a tool's hook may name a subagent's.
        let is_sure = !matches!(event.kind, EventKind::SessionStart { .. });
        event.transcript_path.take_if(|path| !is_sure || !is_session_file(path));
        Ok(Some(event))
    }

    fn project_dir(&self, env: &Environment) -> Option<PathBuf> {
        folder_in(env, "GEMINI_PROJECT_DIR")
    }

    fn transcript_root(&self, env: &Environment) -> Option<PathBuf> {
        Some(home(env).ok()?.join("tmp"))
    }

    fn find_transcripts(&self, root: &Path, _likely_in: Option<&[PathBuf]>) -> Partial<PathBuf> {
        let mut search = Partial::default();
        for project in search.list(root).iter().filter(|project| project.is_dir()) {
            let chats = search.list(&project.join(CHATS));
            search.found.extend(chats.into_iter().filter(|path| is_session_file(path)));
        }
        search
    }

    fn planting(&self) -> &dyn Planting {
        self
    }

    fn subagent_file(&self, agent_id: &str) -> String {
        format!("{agent_id}.jsonl")
    }

    fn side_files(&self, transcript: &Path) -> Result<Vec<SideFile>> {
        let mut files = Vec::new();
        let id = opening_of(self, transcript).and_then(|opening| opening.session_id);
        if let Some(id) = id.filter(|id| is_safe_id(id)) {
            collect(&transcript.with_file_name(id), String::new(), &mut files)?;
        }
        files.iter_mut().for_each(|file| file.name = file.name.trim_start_matches('/').to_owned());
        files.retain(|file| subagent_id(&file.name).is_some());
        Ok(files)
    }
}

fn home(env: &Environment) -> Result<PathBuf> {
    Ok(user_folder(env, "GEMINI_CLI_HOME", "")?.join(".gemini"))
}

fn is_session_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("session-"))
        && path.extension().is_some_and(|end| end == "jsonl" || end == "json")
}

/// Of the rules that cover `dir`, that of the deepest folder decides.
fn is_trusted(env: &Environment, dir: &Path) -> bool {
    let home = home(env).unwrap_or_default();
    let rules = glance_at(&home.join("trustedFolders.json"));
    let covering = rules.as_object().into_iter().flatten().filter(|(folder, rule)| {
        let folder = Path::new(folder);
        dir.starts_with(folder.parent().filter(|_| *rule == "TRUST_PARENT").unwrap_or(folder))
    });
    covering.max_by_key(|(folder, _)| folder.len()).is_some_and(|(_, rule)| rule != "DO_NOT_TRUST")
        || env.get("GEMINI_CLI_TRUST_WORKSPACE").is_some_and(|value| value == "true")
        || glance_at(&home.join("settings.json"))["security"]["folderTrust"]["enabled"] == false
}
