//! Any other agent, which calls `hook generic` itself and writes a transcript in Backtrail's form.
//!
//! `docs/agents.md` is the contract.

use std::path::{Path, PathBuf};

use backtrail_fs::Environment;
use backtrail_redact::Places;
use backtrail_transcript::MessageKind;
use serde_json::Value;

use crate::dialect::plant::Resume;
use crate::dialect::values::{count, list, string, text, word};
use crate::dialect::{Dialect, Entry, Fact, Opening, Reply, Translator};
use crate::event::id_in;
use crate::hooks::protocol;
use crate::journal::{self, Journal};
use crate::tools::Toolbox;
use crate::{Agent, Event, HookCall, Installer, Partial, Planting, Result};

/// The name of the agent that stands for all others. It has no hooks to install.
pub const GENERIC: &str = "generic";
const HEADER: &str = "backtrail-session";
pub(crate) const TOOLS: Toolbox = Toolbox {
    shell: &["shell"],
    edit: &["write", "edit"],
    read: &["read"],
    search: &["search"],
    task: &[],
    harmless: &[],
};

#[derive(Debug)]
pub(crate) struct Generic;

impl Agent for Generic {
    fn name(&self) -> &'static str {
        GENERIC
    }

    fn display_name(&self) -> &'static str {
        "Other agent"
    }

    fn parse_hook(&self, call: &HookCall) -> Result<Option<Event>> {
        protocol::parse(call.payload).map(Some)
    }

    fn hand_on(
        &self,
        event: &Event,
        is_live: &dyn Fn(&dyn Agent) -> bool,
    ) -> Result<Option<&'static dyn Agent>> {
        let is_journal = match &event.transcript_path {
            Some(path) => journal::is_journal(path)?,
            None => is_live(&Journal),
        };
        Ok(is_journal.then_some(&Journal))
    }

    fn session_id(&self, env: &Environment) -> Option<String> {
        id_in(env, "BACKTRAIL_SESSION_ID")
    }

    fn transcript_root(&self, _env: &Environment) -> Option<PathBuf> {
        None
    }

    fn find_transcripts(&self, _root: &Path, _likely_in: Option<&[PathBuf]>) -> Partial<PathBuf> {
        Partial::default()
    }

    fn planting(&self) -> &dyn Planting {
        self
    }
}

impl Installer for Generic {}

impl Resume for Generic {}

impl Dialect for Generic {
    fn envelope(&self) -> &'static [&'static str] {
        &["role", "timestamp"]
    }

    fn owns(&self, record: &Value) -> bool {
        record["type"] == HEADER && record["version"] == 1
    }

    fn translator(&self) -> Box<dyn Translator> {
        Box::new(read as fn(&Value, &mut Entry))
    }

    fn tools(&self) -> &'static Toolbox {
        &TOOLS
    }

    fn spared(&self) -> &'static Places {
        static PLACES: std::sync::LazyLock<Places> = std::sync::LazyLock::new(|| {
            Places::new().id("session_id").id("id").id("tool_calls[].id").id("call_id")
        });
        &PLACES
    }
}

fn read(record: &Value, entry: &mut Entry) {
    entry.id = string(&record["id"]);
    let said = text(&record["text"]);
    match word(&record["role"]) {
        _ if record["type"] == HEADER => {
            let session_id = string(&record["session_id"]);
            entry.facts.push(Fact::Opening(Opening { session_id, ..Opening::default() }));
            entry.facts.extend(string(&record["cwd"]).map(Fact::Folder));
        }
        "user" => entry.say(MessageKind::Prompt, said),
        "system" => entry.say(MessageKind::Context, said),
        "tool" => entry.add_result(word(&record["call_id"]), said, record["is_error"] == true),
        "assistant" => {
            let call =
                |it: &Value| TOOLS.call(word(&it["id"]), word(&it["name"]), it["input"].clone());
            let calls = list(&record["tool_calls"]).iter().map(call).collect();
            let (reasoning, usage) = (text(&record["reasoning"]), &record["usage"]);
            entry.facts.extend(string(&record["model"]).map(Fact::Model));
            entry.facts.push(Fact::End(said.clone()));
            entry.facts.push(Fact::Reply(Reply {
                text: said,
                reasoning,
                calls,
                ..Reply::default()
            }));
            let keys =
                ["input_tokens", "cache_creation_tokens", "cache_read_tokens", "output_tokens"];
            let tokens = Fact::Tokens(entry.id.clone(), keys.map(|key| count(&usage[key])));
            entry.facts.extend(usage.is_object().then_some(tokens));
        }
        _ => {}
    }
}
