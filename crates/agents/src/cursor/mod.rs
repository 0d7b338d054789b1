//! Cursor, from its documented hooks and public captures. It has not been run.
//!
//! Its transcript is an export with no ids, times, tokens or tool results, and it resumes from a
//! database that is encrypted, so its sessions are recorded and never written.

mod prose;

use std::path::{Path, PathBuf};

use backtrail_fs::{Environment, list_dir};
use backtrail_redact::Places;
use backtrail_transcript::MessageKind;
use serde_json::Value;

use crate::dialect::plant::Resume;
use crate::dialect::values::{anthropic_reply, count, string, text, without_cache, word};
use crate::dialect::{Dialect, Entry, Fact, PROSE, Translator};
use crate::event::{folder_in, id_in, is_safe_id};
use crate::hooks::payload::{Payload, before_shell, turn_end};
use crate::hooks::table::{Hook, Layout, Table};
use crate::hooks::{Form, Hooked, Installed, Setup, below_home};
use crate::side_file::{SUBAGENTS, subagent_file, subagents_in};
use crate::text::inside;
use crate::tools::{Toolbox, path_of};
use crate::usage_log::UsageLog;
use crate::{
    Agent, Event, EventKind, Export, HookCall, Identity, Note, Partial, Planting, Result, SideFile,
    Site, Weight,
};

const TRANSCRIPTS: &str = "agent-transcripts";
const TABLE: Table = Table {
    layout: Layout::Flat { command: "command", timeout: "timeout" },
    hooks: &[
        Hook::new("sessionStart", 10),
        Hook::new("beforeSubmitPrompt", 30),
        Hook::new("preToolUse", 30),
        Hook::new("stop", 30),
        Hook::new("subagentStop", 30),
        Hook::new("preCompact", 30),
        Hook::new("sessionEnd", 10),
    ],
};
const TOOLS: Toolbox = Toolbox {
    shell: &["Shell"],
    edit: &["Write", "StrReplace", "Delete"],
    read: &["Read", "LS"],
    search: &["Grep", "Glob", "SemanticSearch"],
    task: &["Task"],
    harmless: &["TodoWrite", "WebSearch", "WebFetch", "ReadLints", "AskQuestion"],
};

#[derive(Debug)]
pub(crate) struct Cursor;

impl Hooked for Cursor {
    const SETUP: Setup = Setup {
        agent: "cursor",
        program: "cursor-agent",
        project_folder: ".cursor",
        user_folder: |env| below_home(env, ".cursor"),
        files: &["hooks.json"],
        form: Form::Table(&TABLE),
    };

    fn obstacles(&self, _site: Site, installed: &Installed) -> Vec<Note> {
        Vec::from_iter(installed.is_in_project.then(|| Note {
            weight: Weight::Information,
            message: "Cursor runs a project's hooks only in a trusted workspace".into(),
            fix: "Answer yes when it asks, or give `cursor-agent` the flag `--trust`.".into(),
        }))
    }
}

impl Agent for Cursor {
    fn name(&self) -> &'static str {
        Self::SETUP.agent
    }

    fn display_name(&self) -> &'static str {
        "Cursor"
    }

    fn parse_hook(&self, call: &HookCall) -> Result<Option<Event>> {
        let payload = Payload::parse(call.payload)?;
        let kind = match call.event.map_or_else(|| payload.required("hook_event_name"), Ok)? {
            "sessionStart" => payload.session_start(),
            "beforeSubmitPrompt" => payload.prompt("generation_id"),
            "preToolUse" if payload["tool_name"] == "Shell" => {
                before_shell(&payload["tool_input"]["command"])
            }
            // Without its UI, Cursor reports no prompt, so this may be the first sign of a turn.
            "preToolUse" if TOOLS.edit.contains(&word(&payload["tool_name"])) => {
                let call =
                    TOOLS.call("", word(&payload["tool_name"]), payload["tool_input"].clone());
                let path = path_of(&call).unwrap_or_default();
                EventKind::BeforeShell { command: format!("# {} {path}", call.name) }
            }
            "stop" => turn_end(None),
            "subagentStop" => {
                // The id can hold a line break.
                let id =
                    payload.required("subagent_id")?.lines().next().filter(|id| is_safe_id(id));
                EventKind::TaskEnd { agent_id: id.unwrap_or("subagent").to_owned() }
            }
            "preCompact" => EventKind::BeforeCompaction,
            "sessionEnd" => EventKind::SessionEnd,
            _ => return Ok(None),
        };
        let id = payload.id("parent_conversation_id").or_else(|_| payload.id("conversation_id"))?;
        let mut event = payload.event_in(id, kind);
        let root = string(&payload["workspace_roots"][0]).map(PathBuf::from);
        event.cwd = root.filter(|root| root.is_absolute());
        // The first prompt of a chat names no file.
        event.transcript_path = event.transcript_path.or_else(|| {
            let folder = self.transcript_root(call.env)?.join(slug(event.cwd.as_ref()?));
            Some(folder.join(format!("{TRANSCRIPTS}/{0}/{0}.jsonl", event.session_id)))
        });
        Ok(Some(event))
    }

    /// A workspace can have several roots.
    fn project_dir(&self, env: &Environment) -> Option<PathBuf> {
        folder_in(env, "CURSOR_PROJECT_DIR")
    }

    fn session_id(&self, env: &Environment) -> Option<String> {
        id_in(env, "CURSOR_CONVERSATION_ID")
    }

    fn user_message(&self, text: &str) -> String {
        serde_json::json!({ "user_message": text }).to_string()
    }

    fn export(&self, _env: &Environment, wanted: Export) -> Result<()> {
        let Export::Event(
            Event { transcript_path: Some(path), kind: EventKind::TurnEnd { .. }, .. },
            payload,
        ) = wanted
        else {
            return Ok(());
        };
        let payload = Payload::parse(payload)?;
        let Ok(turn) = payload.id("generation_id") else { return Ok(()) };
        let keys = ["input_tokens", "cache_write_tokens", "cache_read_tokens", "output_tokens"];
        let [input, written, read, output] = keys.map(|key| count(&payload[key]));
        UsageLog::beside(path).add(&turn, |_| without_cache(input, written, read, output))
    }

    fn subagents_have_own_ids(&self) -> bool {
        true
    }

    fn transcript_root(&self, env: &Environment) -> Option<PathBuf> {
        below_home(env, ".cursor/projects").ok()
    }

    fn find_transcripts(&self, root: &Path, _likely_in: Option<&[PathBuf]>) -> Partial<PathBuf> {
        let mut search = Partial::default();
        for project in search.list(root).iter().filter(|project| project.is_dir()) {
            for entry in search.list(&project.join(TRANSCRIPTS)) {
                let within = entry.join(entry.file_name().unwrap_or_default());
                let path =
                    if entry.is_dir() { within.with_added_extension("jsonl") } else { entry };
                let is_own = |end: &std::ffi::OsStr| {
                    end == "jsonl" || end == "txt" && !path.with_extension("jsonl").exists()
                };
                if path.extension().is_some_and(is_own) && path.exists() {
                    search.found.push(path);
                }
            }
        }
        search
    }

    fn planting(&self) -> &dyn Planting {
        self
    }

    fn side_files(&self, transcript: &Path) -> Result<Vec<SideFile>> {
        let own = transcript.parent().filter(|dir| dir.file_name() == transcript.file_stem());
        let mut files = subagents_in(own.unwrap_or(&transcript.with_extension("")))?;
        UsageLog::beside(transcript).list_in(&mut files).map(|()| files)
    }
}

impl Resume for Cursor {}

impl Dialect for Cursor {
    fn envelope(&self) -> &'static [&'static str] {
        &["role", "message"]
    }

    fn owns(&self, record: &Value) -> bool {
        matches!(word(&record["role"]), "user" | "assistant")
            && record["message"]["content"].is_array()
            && record["type"].is_null()
            || record[PROSE] == "<user_query>"
    }

    fn is_prose(&self, line: &str) -> bool {
        let is_record = line.trim_start_matches(['\u{feff}', '\0', ' ']).starts_with("{\"");
        !(is_record && (line.contains("\"role\"") || line.contains("\"backtrail")))
    }

    fn translator(&self) -> Box<dyn Translator> {
        Box::new(prose::Reader::default())
    }

    fn tools(&self) -> &'static Toolbox {
        &TOOLS
    }

    fn spared(&self) -> &'static Places {
        static PLACES: std::sync::LazyLock<Places> =
            std::sync::LazyLock::new(|| Places::new().id("id").id("message.content[].id"));
        &PLACES
    }

    fn locate(&self, path: &Path, identity: &mut Identity) {
        let stem =
            |path: &Path| path.file_stem()?.to_str().filter(|id| is_safe_id(id)).map(String::from);
        identity.session_id = stem(path);
        if let Some(owner) =
            path.parent().filter(|dir| dir.ends_with(SUBAGENTS)).and_then(Path::parent)
        {
            (identity.side_name, identity.session_id) =
                (stem(path).map(|id| subagent_file(&id)), stem(owner));
            identity.main_transcript = stem(owner).map(|id| owner.join(id + ".jsonl"));
        }
        let project =
            path.ancestors().find(|dir| dir.ends_with(TRANSCRIPTS)).and_then(Path::parent);
        let name = project.and_then(|project| project.file_name()?.to_str());
        identity.first_dir = name.and_then(|name| folder_with_slug(Path::new("/"), name));
        identity.last_dir = identity.first_dir.clone();
    }
}

fn read(record: &Value, entry: &mut Entry) {
    let content = &record["message"]["content"];
    match word(&record["role"]) {
        "user" => add_prompt(&text(content), entry),
        "assistant" => entry.facts.push(Fact::Reply(anthropic_reply(content, &TOOLS))),
        _ => {}
    }
}

fn add_prompt(said: &str, entry: &mut Entry) {
    entry.say(MessageKind::Prompt, inside(said, "user_query").unwrap_or(said).to_owned());
}

/// Cursor's name for a workspace.
fn slug(dir: &Path) -> String {
    let path = dir.to_string_lossy();
    path.trim_start_matches('/').replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

/// Finds the workspace with this name at or below `dir`. Nothing else says where a chat was held.
fn folder_with_slug(dir: &Path, wanted: &str) -> Option<PathBuf> {
    let own = slug(dir);
    if own == wanted {
        return Some(dir.to_owned());
    }
    let leads_there = own.is_empty() || wanted.starts_with(&(own + "-"));
    let children = leads_there.then(|| list_dir(dir).ok()).flatten()?;
    children.iter().find_map(|child| folder_with_slug(child, wanted))
}
