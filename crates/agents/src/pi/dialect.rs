//! Pi's records. They form a tree, and the conversation is the path to the last of them.

use std::sync::LazyLock;

use backtrail_redact::Places;
use backtrail_transcript::MessageKind;
use jiff::Timestamp;
use serde_json::Value;

use super::Pi;
use crate::TitleSource;
use crate::dialect::values::{count, list, paragraphs, string, text, word};
use crate::dialect::{Dialect, Entry, Fact, Link, Opening, Reply, Translator};
use crate::tools::Toolbox;

const TOOLS: Toolbox = Toolbox {
    shell: &["bash"],
    edit: &["write", "edit"],
    read: &["read", "ls"],
    search: &["grep", "find"],
    task: &[],
    harmless: &[],
};

impl Dialect for Pi {
    fn envelope(&self) -> &'static [&'static str] {
        &["type", "id", "parentId"]
    }

    fn owns(&self, record: &Value) -> bool {
        match word(&record["type"]) {
            "session" => record["id"].is_string() && record["cwd"].is_string(),
            "message" => record["message"]["timestamp"].is_u64(),
            _ => false,
        }
    }

    fn translator(&self) -> Box<dyn Translator> {
        Box::new(Reader::default())
    }

    fn tools(&self) -> &'static Toolbox {
        &TOOLS
    }

    fn spared(&self) -> &'static Places {
        static PLACES: LazyLock<Places> = LazyLock::new(|| {
            let ids = ["id", "parentId", "firstKeptEntryId", "fromId", "targetId"];
            (ids.into_iter().fold(Places::new(), Places::id))
                .id("message.responseId")
                .id("message.toolCallId")
                .id("message.content[].id")
                .signed("message.content[]", "thinking", "thinkingSignature")
                .encrypted("message.content[].textSignature")
                .encrypted("message.content[].thoughtSignature")
                .image("message.content[].data")
        });
        &PLACES
    }
}

#[derive(Default)]
struct Reader {
    /// When the session was forked. The records that Pi copied into it are older.
    forked_at: Option<Timestamp>,
}

impl Translator for Reader {
    fn read(&mut self, record: &Value, mut entry: Entry, out: &mut Vec<Entry>) {
        entry.is_inherited |= entry.time.is_some() && entry.time < self.forked_at;
        entry.id = string(&record["id"]);
        // The first version of the format has no links.
        entry.link = match record.get("parentId") {
            Some(parent) => string(parent).map_or(Link::Root, Link::Parent),
            None => Link::Previous,
        };
        match word(&record["type"]) {
            "session" => {
                let source = record["parentSession"].as_str();
                let parent_id =
                    source.and_then(|path| path.strip_suffix(".jsonl")?.rsplit('_').next());
                self.forked_at = source.and(entry.time);
                let (session_id, parent_id) = (entry.id.take(), parent_id.map(str::to_owned));
                entry.facts.push(Fact::Opening(Opening {
                    session_id,
                    parent_id,
                    ..Opening::default()
                }));
                entry.facts.extend(string(&record["cwd"]).map(Fact::Folder));
            }
            "message" => read_message(&record["message"], &mut entry),
            "compaction" => {
                entry
                    .facts
                    .push(Fact::Compaction { keeps_from: string(&record["firstKeptEntryId"]) });
                entry.say(MessageKind::Compaction, text(&record["summary"]));
            }
            "branch_summary" => entry.say(MessageKind::Context, text(&record["summary"])),
            "custom_message" => entry.say(MessageKind::Context, text(&record["content"])),
            "model_change" => entry.facts.extend(string(&record["modelId"]).map(Fact::Model)),
            "session_info" => {
                let name = string(&record["name"]);
                entry.facts.extend(name.map(|name| Fact::Title(name, TitleSource::Custom)));
            }
            _ => {}
        }
        out.push(entry);
    }
}

fn read_message(message: &Value, entry: &mut Entry) {
    let (content, said) = (&message["content"], text(&message["content"]));
    match word(&message["role"]) {
        "user" => entry.say(MessageKind::Prompt, said),
        "toolResult" => {
            entry.add_result(word(&message["toolCallId"]), said, message["isError"] == true);
        }
        "bashExecution" => {
            entry.say(MessageKind::Command, format!("!{}", word(&message["command"])));
            entry.say(MessageKind::CommandOutput, text(&message["output"]));
        }
        "assistant" => {
            entry.facts.extend(string(&message["model"]).map(Fact::Model));
            let calls = list(content).iter().filter(|block| block["type"] == "toolCall");
            let call = |it: &Value| {
                TOOLS.call(word(&it["id"]), word(&it["name"]), it["arguments"].clone())
            };
            let (reasoning, calls) = (paragraphs(content, "thinking"), calls.map(call).collect());
            let reply = Reply { text: said, reasoning, calls, ..Reply::default() };
            entry.facts.extend((!list(content).is_empty()).then_some(Fact::Reply(reply)));
            let tokens = ["input", "cacheWrite", "cacheRead", "output"]
                .map(|key| count(&message["usage"][key]));
            let id = string(&message["responseId"]).or(entry.id.clone());
            entry.facts.extend((tokens != [0; 4]).then_some(Fact::Tokens(id, tokens)));
            match word(&message["stopReason"]) {
                "aborted" => entry.say(MessageKind::Interruption, text(&message["errorMessage"])),
                "error" => entry.say(MessageKind::Error, text(&message["errorMessage"])),
                _ => {}
            }
        }
        _ => entry.say(MessageKind::Context, said),
    }
}
