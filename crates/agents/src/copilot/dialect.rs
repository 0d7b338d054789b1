//! Copilot's events. They are a list, which holds those of subagents too.

use std::path::Path;
use std::sync::LazyLock;

use backtrail_redact::Places;
use backtrail_transcript::MessageKind;
use serde_json::Value;

use super::{Copilot, EVENTS};
use crate::dialect::values::{count, list, string, text, without_cache, word};
use crate::dialect::{Dialect, Entry, Fact, Opening, Reply, Translator};
use crate::ids::is_uuid;
use crate::tools::Toolbox;
use crate::{Identity, TitleSource};

const TOOLS: Toolbox = Toolbox {
    shell: &["bash", "powershell"],
    edit: &["create", "edit"],
    read: &["view"],
    search: &["grep", "glob", "rg"],
    task: &["task"],
    harmless: &["report_intent", "update_todo", "web_fetch", "web_search", "ask_user", "skill"],
};

impl Dialect for Copilot {
    fn envelope(&self) -> &'static [&'static str] {
        &["type", "data", "id"]
    }

    fn owns(&self, record: &Value) -> bool {
        matches!(word(&record["type"]), "session.start" | "user.message" | "assistant.message")
            && record["data"].is_object()
    }

    fn translator(&self) -> Box<dyn Translator> {
        Box::new(read as fn(&Value, &mut Entry))
    }

    fn tools(&self) -> &'static Toolbox {
        &TOOLS
    }

    fn spared(&self) -> &'static Places {
        static PLACES: LazyLock<Places> = LazyLock::new(|| {
            let ids = ["sessionId", "messageId", "toolCallId", "parentToolCallId", "apiCallId"];
            (ids.iter().fold(Places::new(), |places, key| places.id(&format!("data.{key}"))))
                .id("id")
                .id("parentId")
                .id("agentId")
                .id("data.usage.apiCallId")
                .id("data.toolRequests[].toolCallId")
                .signed("data", "reasoningText", "reasoningOpaque")
                .signed("data.reasoningBlocks.blocks[]", "thinking", "signature")
                .encrypted("data.reasoningBlocks.blocks[].data")
                .encrypted("data.encryptedContent")
        });
        &PLACES
    }

    fn locate(&self, path: &Path, identity: &mut Identity) {
        let folder = path.parent().filter(|_| path.ends_with(EVENTS));
        let name = folder.and_then(|folder| folder.file_name()?.to_str());
        identity.filed_as = name.filter(|name| is_uuid(name)).map(String::from);
    }
}

/// Names the end of a turn by its hook's time, which Copilot writes after the last reply.
pub(super) fn end_of_turn(time: &Value) -> Option<String> {
    time.as_u64().map(|millis| format!("agentStop {millis}"))
}

fn read(record: &Value, entry: &mut Entry) {
    let data = &record["data"];
    (entry.id, entry.is_aside) = (string(&record["id"]), record["agentId"].is_string());
    entry.agent_id = string(&record["agentId"]);
    match word(&record["type"]) {
        kind @ ("session.start" | "session.resume" | "session.context_changed") => {
            let opening = Opening { session_id: string(&data["sessionId"]), ..Opening::default() };
            entry.facts.extend((kind == "session.start").then_some(Fact::Opening(opening)));
            let context = data.get("context").unwrap_or(data);
            entry.facts.extend(string(&context["cwd"]).map(Fact::Folder));
            entry.facts.extend(string(&context["branch"]).map(Fact::Branch));
        }
        "user.message" if data["source"].is_string() => {
            entry.say(MessageKind::Context, text(&data["content"]));
        }
        "user.message" => entry.say(MessageKind::Prompt, text(&data["content"])),
        "assistant.message" => {
            let call = |it: &Value| {
                TOOLS.call(word(&it["toolCallId"]), word(&it["name"]), it["arguments"].clone())
            };
            entry.facts.extend(string(&data["model"]).map(Fact::Model));
            entry.facts.push(Fact::Reply(Reply {
                id: string(&data["apiCallId"]),
                text: text(&data["content"]),
                reasoning: text(&data["reasoningText"]),
                calls: list(&data["toolRequests"]).iter().map(call).collect(),
                is_whole: false,
            }));
        }
        "tool.execution_complete" => {
            let said =
                string(&data["result"]["content"]).or_else(|| string(&data["error"]["message"]));
            entry.add_result(
                word(&data["toolCallId"]),
                said.unwrap_or_default(),
                data["success"] == false,
            );
        }
        "session.usage_record" => add_tokens(&data["usage"], entry),
        "session.compaction_complete" if data["success"] != false => {
            entry.facts.push(Fact::Compaction { keeps_from: None });
            entry.say(MessageKind::Compaction, text(&data["summaryContent"]));
            add_tokens(&data["compactionTokensUsed"], entry);
        }
        "subagent.started" => {
            let ids = string(&data["toolCallId"]).zip(string(&record["agentId"]));
            entry.facts.extend(ids.map(|(call_id, agent_id)| Fact::Subagent { call_id, agent_id }));
        }
        "session.title_changed" => {
            let title = string(&data["title"]);
            entry.facts.extend(title.map(|title| Fact::Title(title, TitleSource::Generated)));
        }
        "hook.start" if data["hookType"] == "agentStop" => {
            entry.facts.extend(end_of_turn(&data["input"]["timestamp"]).map(Fact::End));
        }
        "abort" => entry.say(MessageKind::Interruption, "Interrupted.".into()),
        "session.error" => entry.say(MessageKind::Error, text(&data["message"])),
        _ => {}
    }
}

fn add_tokens(usage: &Value, entry: &mut Entry) {
    entry.facts.extend(string(&usage["model"]).map(Fact::Model));
    let keys = ["inputTokens", "cacheWriteTokens", "cacheReadTokens", "outputTokens"];
    let [input, written, read, output] = keys.map(|key| count(&usage[key]));
    let id = string(&usage["apiCallId"]).or(entry.id.clone());
    let tokens = Fact::Tokens(id, without_cache(input, written, read, output));
    entry.facts.extend(usage.is_object().then_some(tokens));
}
