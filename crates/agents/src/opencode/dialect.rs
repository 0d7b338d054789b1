//! The records of a session's log, and the document that OpenCode exports.

use std::sync::LazyLock;

use backtrail_redact::Places;
use backtrail_transcript::MessageKind;
use jiff::Timestamp;
use serde_json::Value;

use super::OpenCode;
use super::mirror::is_session;
use crate::TitleSource;
use crate::dialect::values::{count, list, string, time, word};
use crate::dialect::{Dialect, Entry, Fact, Opening, Reply, Translator, Undo};
use crate::tools::Toolbox;

const TOOLS: Toolbox = Toolbox {
    shell: &["bash"],
    edit: &["write", "edit", "multiedit", "apply_patch", "patch"],
    read: &["read", "list"],
    search: &["grep", "glob", "codesearch"],
    task: &["task"],
    harmless: &["todowrite", "todoread", "webfetch", "websearch", "skill", "question", "lsp"],
};

impl Dialect for OpenCode {
    fn envelope(&self) -> &'static [&'static str] {
        &["info", "parts"]
    }

    fn owns(&self, record: &Value) -> bool {
        is_session(&record["info"])
            || record["info"]["role"].is_string() && record["parts"].is_array()
    }

    fn owns_document(&self, start: &str) -> bool {
        start.contains(r#""info":"#)
            && start.contains(r#""ses_"#)
            && !start.contains(r#""format":"#)
    }

    fn replay(&self) -> Option<fn(Vec<Value>) -> Value> {
        Some(super::plant::pack)
    }

    fn translator(&self) -> Box<dyn Translator> {
        Box::new(Reader::default())
    }

    fn tools(&self) -> &'static Toolbox {
        &TOOLS
    }

    fn spared(&self) -> &'static Places {
        static PLACES: LazyLock<Places> = LazyLock::new(|| {
            let mut places =
                Places::new().id("root").id("removed[]").id("undone[]").id("info.projectID");
            for message in ["", "messages[]."] {
                let at = |path: &str| format!("{message}{path}");
                for key in ["id", "sessionID", "parentID", "messageID", "callID", "tail_start_id"] {
                    places =
                        places.id(&at(&format!("info.{key}"))).id(&at(&format!("parts[].{key}")));
                }
                places = (places.signed(&at("parts[]"), "text", "metadata.anthropic.signature"))
                    .id(&at("parts[].state.metadata.sessionId"))
                    .id(&at("parts[].metadata.openai.itemId"))
                    .encrypted(&at("parts[].metadata.anthropic.redactedData"))
                    .encrypted(&at("parts[].metadata.openai.reasoningEncryptedContent"))
                    .encrypted(&at("parts[].metadata.google.thoughtSignature"))
                    .image(&at("parts[].url"));
            }
            places
        });
        &PLACES
    }
}

#[derive(Default)]
struct Reader {
    /// When the session was made. The messages that a fork has copied are older.
    made_at: Option<Timestamp>,
    /// The first message that the next summary leaves as it is.
    tail_start: Option<String>,
}

impl Translator for Reader {
    fn read(&mut self, record: &Value, mut entry: Entry, out: &mut Vec<Entry>) {
        let (info, place) = (&record["info"], entry.clone());
        if is_session(info) {
            let (id, parent) = (string(&info["id"]), string(&info["parentID"]));
            entry.facts.push(Fact::Opening(Opening {
                subagent_id: parent.as_ref().and(id.clone()),
                session_id: if parent.is_some() { string(&record["root"]).or(parent) } else { id },
                ..Opening::default()
            }));
            entry.facts.extend(string(&info["directory"]).map(Fact::Folder));
            self.made_at = time(&info["time"]["created"]);
            // A subagent's title is its task, which a pause must be able to cover.
            entry.time = self.made_at;
        } else if info.is_object() {
            self.read_message(record, &mut entry);
        }
        let title = string(&record["title"]).or_else(|| string(&info["title"]));
        let title = title.filter(|title| !title.starts_with("New session - "));
        entry.facts.extend(title.map(|title| Fact::Title(title, TitleSource::Generated)));
        let ids: Vec<_> = list(&record["removed"]).iter().filter_map(string).collect();
        entry.facts.extend(
            (!ids.is_empty()).then_some(Fact::Undo(Undo::These { ids, are_summarized: false })),
        );
        let undone = record["undone"].as_array().map(|ids| ids.iter().filter_map(string).collect());
        entry.facts.extend(undone.map(|ids| Fact::Undo(Undo::ForNow(ids))));
        out.push(entry);
        for message in list(&record["messages"]) {
            let mut entry = place.clone();
            self.read_message(message, &mut entry);
            out.push(entry);
        }
    }
}

impl Reader {
    fn read_message(&mut self, message: &Value, entry: &mut Entry) {
        let (info, parts) = (&message["info"], list(&message["parts"]));
        let (created, completed) =
            (time(&info["time"]["created"]), time(&info["time"]["completed"]));
        (entry.id, entry.time) = (string(&info["id"]), created);
        entry.is_inherited |= created.is_some() && created < self.made_at;
        let texts = |kind: &str, is_added: bool| {
            let parts = parts
                .iter()
                .filter(|it| it["type"] == kind && (it["synthetic"] == true) == is_added);
            parts.map(|part| word(&part["text"])).collect::<Vec<_>>().join("\n\n")
        };
        if info["role"] == "user" {
            self.tail_start = parts.iter().find_map(|part| string(&part["tail_start_id"]));
            entry.say(MessageKind::Context, texts("text", true));
            return entry.say(MessageKind::Prompt, texts("text", false));
        }
        entry.facts.extend(string(&info["modelID"]).map(Fact::Model));
        if info["summary"] == true {
            if completed.is_some() && info["error"].is_null() {
                entry.facts.push(Fact::Compaction { keeps_from: self.tail_start.clone() });
                entry.say(MessageKind::Compaction, texts("text", false));
            }
        } else {
            let tools = || parts.iter().filter(|part| part["type"] == "tool");
            let call = |it: &Value| {
                TOOLS.call(word(&it["callID"]), word(&it["tool"]), it["state"]["input"].clone())
            };
            entry.facts.push(Fact::Reply(Reply {
                id: entry.id.clone(),
                text: texts("text", false),
                reasoning: texts("reasoning", false),
                calls: tools().map(call).collect(),
                is_whole: true,
            }));
            tools().for_each(|part| add_outcome(part, entry));
        }
        // Only the copy that is complete has them, and that is written once.
        let (tokens, cache) = (&info["tokens"], &info["tokens"]["cache"]);
        let output = count(&tokens["output"]).saturating_add(count(&tokens["reasoning"]));
        let tokens =
            [count(&tokens["input"]), count(&cache["write"]), count(&cache["read"]), output];
        if completed.is_some() && tokens != [0; 4] {
            entry.facts.push(Fact::Tokens(entry.id.clone(), tokens));
        }
        entry.time = entry.time.max(completed);
        let is_stopped = info["error"]["name"] == "MessageAbortedError";
        let kind = if is_stopped { MessageKind::Interruption } else { MessageKind::Error };
        entry.say(kind, word(&info["error"]["data"]["message"]).to_owned());
    }
}

fn add_outcome(part: &Value, entry: &mut Entry) {
    let (id, state) = (word(&part["callID"]), &part["state"]);
    match word(&state["status"]) {
        "completed" => entry.add_result(id, word(&state["output"]).to_owned(), false),
        "error" => entry.add_result(id, word(&state["error"]).to_owned(), true),
        _ => {}
    }
    let agent_id = string(&state["metadata"]["sessionId"]).filter(|_| part["tool"] == "task");
    entry
        .facts
        .extend(agent_id.map(|agent_id| Fact::Subagent { call_id: id.to_owned(), agent_id }));
}
