//! Factory's Droid, from its documented hooks and public captures. It has not been run.
//!
//! What it needs in order to resume a session is not known, so none is written for it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use backtrail_fs::{Environment, list_dir};
use backtrail_redact::Places;
use backtrail_transcript::MessageKind;
use serde_json::Value;

use crate::dialect::plant::Resume;
use crate::dialect::values::{
    add_anthropic_results, anthropic_reply, count, list, string, text, word,
};
use crate::dialect::{Dialect, Entry, Fact, Link, Opening, Translator, opening_of};
use crate::event::{folder_in, is_safe_id};
use crate::hooks::payload::{self, Payload, before_shell, turn_end};
use crate::hooks::settings_file::read_settings;
use crate::hooks::table::{Hook, Layout, Table};
use crate::hooks::{Form, Hooked, Setup, user_folder};
use crate::side_file::{collect, subagent_file};
use crate::text::opening_tag;
use crate::tools::Toolbox;
use crate::usage_log::UsageLog;
use crate::{
    Agent, Event, EventKind, Export, HookCall, Partial, Planting, Result, SideFile, TitleSource,
};

const TABLE: Table = Table {
    layout: Layout::GroupedOrBare,
    hooks: &[
        Hook::new("SessionStart", 10),
        Hook::new("UserPromptSubmit", 30),
        Hook::new("PreToolUse", 30).on("Execute"),
        Hook::new("Stop", 30),
        Hook::new("SubagentStop", 30),
        Hook::new("PreCompact", 30),
        Hook::new("SessionEnd", 10),
    ],
};
const TOOLS: Toolbox = Toolbox {
    shell: &["Execute"],
    edit: &["Create", "Edit", "MultiEdit", "ApplyPatch"],
    read: &["Read", "LS"],
    search: &["Grep", "Glob"],
    task: &["Task"],
    harmless: &["TodoWrite", "WebSearch", "FetchUrl", "Skill", "AskUser", "ExitSpecMode"],
};

#[derive(Debug)]
pub(crate) struct Droid;

impl Hooked for Droid {
    const SETUP: Setup = Setup {
        agent: "droid",
        program: "droid",
        project_folder: ".factory",
        user_folder: |env| Ok(user_folder(env, "FACTORY_HOME_OVERRIDE", "")?.join(".factory")),
        // An event in the first hides the same event in the second.
        files: &["hooks.json", "settings.json"],
        form: Form::Table(&TABLE),
    };
}

impl Agent for Droid {
    fn name(&self) -> &'static str {
        Self::SETUP.agent
    }

    fn display_name(&self) -> &'static str {
        "Factory AI Droid"
    }

    fn parse_hook(&self, call: &HookCall) -> Result<Option<Event>> {
        let payload = Payload::parse(call.payload)?;
        let kind = match payload.required("hook_event_name")? {
            "SessionStart" => payload.session_start(),
            "UserPromptSubmit" => payload.prompt("message_id"),
            "PreToolUse" if payload["tool_name"] == "Execute" => {
                before_shell(&payload["tool_input"]["command"])
            }
            "Stop" => turn_end(payload::text(&payload["message_id"])),
            // It does not say which.
            "SubagentStop" => EventKind::TaskEnd { agent_id: "subagent".into() },
            "PreCompact" => EventKind::BeforeCompaction,
            "SessionEnd" => EventKind::SessionEnd,
            _ => return Ok(None),
        };
        payload.event(kind).map(Some)
    }

    fn project_dir(&self, env: &Environment) -> Option<PathBuf> {
        folder_in(env, "FACTORY_PROJECT_DIR")
    }

    /// Logs how far the running totals in the session's settings have grown.
    fn export(&self, _env: &Environment, wanted: Export) -> Result<()> {
        let Export::Event(Event { transcript_path: Some(path), kind, .. }, _) = wanted else {
            return Ok(());
        };
        if !matches!(kind, EventKind::TurnEnd { .. } | EventKind::SessionEnd) {
            return Ok(());
        }
        // Droid may be rewriting the file. The next reading makes up for this one.
        let settings = read_settings(&path.with_extension("settings.json")).unwrap_or_default();
        let Some(usage) = settings.get("tokenUsage") else { return Ok(()) };
        let keys = ["inputTokens", "cacheCreationTokens", "cacheReadTokens", "outputTokens"];
        let totals = keys.map(|key| count(&usage[key]));
        let id = totals.map(|total| total.to_string()).join("-");
        UsageLog::beside(path)
            .add(&id, |sum| [0, 1, 2, 3].map(|at| totals[at].saturating_sub(sum[at])))
    }

    fn transcript_root(&self, env: &Environment) -> Option<PathBuf> {
        Some((Self::SETUP.user_folder)(env).ok()?.join("sessions"))
    }

    fn find_transcripts(&self, root: &Path, _likely_in: Option<&[PathBuf]>) -> Partial<PathBuf> {
        Partial::at_depth(root, 1, |name| name.ends_with(".jsonl"))
    }

    fn planting(&self) -> &dyn Planting {
        self
    }

    fn side_files(&self, transcript: &Path) -> Result<Vec<SideFile>> {
        let (mut files, own) =
            (Vec::new(), opening_of(self, transcript).and_then(|it| it.session_id));
        let siblings = transcript.parent().filter(|_| own.is_some()).map(list_dir).transpose()?;
        for path in siblings.into_iter().flatten().filter(|path| path != transcript) {
            let opening = path
                .extension()
                .filter(|end| *end == "jsonl")
                .and_then(|_| opening_of(self, &path));
            let id = opening.filter(|it| it.session_id == own).and_then(|it| it.subagent_id);
            if let Some(id) = id.filter(|id| is_safe_id(id)) {
                collect(&path, subagent_file(&id), &mut files)?;
            }
        }
        UsageLog::beside(transcript).list_in(&mut files).map(|()| files)
    }
}

impl Resume for Droid {}

impl Dialect for Droid {
    fn envelope(&self) -> &'static [&'static str] {
        &["type", "id"]
    }

    fn owns(&self, record: &Value) -> bool {
        record["type"] == "session_start" && record["id"].is_string()
    }

    fn translator(&self) -> Box<dyn Translator> {
        Box::new(read as fn(&Value, &mut Entry))
    }

    fn tools(&self) -> &'static Toolbox {
        &TOOLS
    }

    fn spared(&self) -> &'static Places {
        static PLACES: LazyLock<Places> = LazyLock::new(|| {
            let ids = ["id", "parentId", "parent", "callingSessionId", "callingToolUseId"];
            (ids.into_iter().fold(Places::new(), Places::id))
                .id("message.content[].id")
                .id("message.content[].tool_use_id")
                .signed("message.content[]", "thinking", "signature")
                .encrypted("message.content[].data")
                .image("message.content[].source.data")
        });
        &PLACES
    }
}

fn read(record: &Value, entry: &mut Entry) {
    let (id, message) = (string(&record["id"]), &record["message"]);
    let content = &message["content"];
    match word(&record["type"]) {
        "session_start" => {
            let caller = string(&record["callingSessionId"]);
            entry.facts.push(Fact::Opening(Opening {
                subagent_id: caller.as_ref().and(id.clone()),
                session_id: caller.or(id),
                parent_id: string(&record["parent"]),
                base_id: None,
            }));
            entry.facts.extend(string(&record["cwd"]).map(Fact::Folder));
            let title = string(&record["title"]).filter(|title| title != "New Session");
            return entry
                .facts
                .extend(title.map(|title| Fact::Title(title, TitleSource::Generated)));
        }
        "compaction_state" => entry.say(MessageKind::Compaction, text(&record["summaryText"])),
        "message" if message["visibility"] == "user_only" => {
            entry.say(MessageKind::CommandOutput, text(content));
        }
        "message" if message["role"] == "assistant" => {
            entry.facts.push(Fact::Reply(anthropic_reply(content, &TOOLS)));
            entry.facts.extend(id.clone().map(Fact::End));
        }
        "message" => {
            add_anthropic_results(content, entry);
            let is_reminder =
                |block: &&Value| opening_tag(word(&block["text"])) == Some("system-reminder");
            let (added, typed): (Vec<_>, Vec<_>) = list(content).iter().partition(is_reminder);
            let join = |blocks: Vec<&Value>| text(&blocks.into_iter().cloned().collect());
            entry.say(MessageKind::Context, join(added));
            entry.say(MessageKind::Prompt, string(content).unwrap_or_else(|| join(typed)));
        }
        _ => {}
    }
    entry.link = string(&record["parentId"]).map_or(Link::Previous, Link::Parent);
    entry.id = id;
}
