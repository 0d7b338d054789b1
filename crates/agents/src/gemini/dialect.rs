//! Gemini's log of operations, and the single document of its older versions.

use std::path::Path;
use std::sync::LazyLock;

use backtrail_redact::Places;
use backtrail_transcript::MessageKind;
use serde_json::Value;

use super::{CHATS, Gemini, plant};
use crate::dialect::values::{count, list, string, text, time, without_cache, word};
use crate::dialect::{Dialect, Entry, Fact, INHERITED, Opening, Reply, Translator, Undo};
use crate::text::opening_tag;
use crate::tools::Toolbox;
use crate::{Identity, TitleSource};

const TOOLS: Toolbox = Toolbox {
    shell: &["run_shell_command"],
    edit: &["write_file", "replace"],
    read: &["read_file", "read_many_files", "list_directory"],
    search: &["glob", "grep_search", "search_file_content"],
    task: &["invoke_agent"],
    harmless: &[
        "complete_task",
        "write_todos",
        "web_fetch",
        "google_web_search",
        "ask_user",
        "activate_skill",
    ],
};
const HOOK_END: &str = "</hook_context>";
/// How the parts begin that Gemini adds after a prompt.
const APPENDED: [&str; 2] = ["\n<hook_context>", "\n--- Content from referenced files ---"];
/// A compression keeps far fewer messages than this.
const MAX_HELD: usize = 4096;

impl Dialect for Gemini {
    fn envelope(&self) -> &'static [&'static str] {
        &["id", "type", "timestamp"]
    }

    fn owns(&self, record: &Value) -> bool {
        is_header(record) || record["type"] == "gemini" || record["$set"]["lastUpdated"].is_string()
    }

    fn owns_document(&self, start: &str) -> bool {
        ["sessionId", "projectHash", "messages"]
            .iter()
            .all(|key| start.contains(&format!("\"{key}\":")))
    }

    fn replay(&self) -> Option<fn(Vec<Value>) -> Value> {
        Some(super::replay::replay)
    }

    fn translator(&self) -> Box<dyn Translator> {
        Box::new(Replayer::default())
    }

    fn tools(&self) -> &'static Toolbox {
        &TOOLS
    }

    fn spared(&self) -> &'static Places {
        static PLACES: LazyLock<Places> = LazyLock::new(|| {
            let ids = [
                "sessionId",
                "projectHash",
                "$set.sessionId",
                "$rewindTo",
                "$patch.removeIds[]",
                "$patch.orderIds[]",
            ];
            let mut places = ids.into_iter().fold(Places::new(), Places::id);
            for message in ["", "messages[].", "$set.messages[].", "$patch.updates[]."] {
                let at = |path| format!("{message}{path}");
                places =
                    (places.id(&at("id")).id(&at("toolCalls[].id")).id(&at("toolCalls[].agentId")))
                        .id(&at("toolCalls[].result[].functionResponse.id"))
                        .id(&at("content[].functionCall.id"))
                        .id(&at("content[].functionResponse.id"))
                        .encrypted(&at("content[].thoughtSignature"))
                        .image(&at("content[].inlineData.data"));
            }
            places
        });
        &PLACES
    }

    fn locate(&self, path: &Path, identity: &mut Identity) {
        if let Some(name) = &mut identity.side_name {
            *name = name.rsplit('/').next().unwrap_or_default().to_owned();
            identity.session_id = path
                .parent()
                .and_then(Path::file_name)
                .and_then(|id| id.to_str())
                .map(String::from);
        }
        let project = path.ancestors().find(|dir| dir.ends_with(CHATS)).and_then(Path::parent);
        identity.first_dir = project.and_then(plant::owner_of);
        identity.last_dir = identity.first_dir.clone();
    }

    fn is_disguised_copy(&self, record: &Value, in_run: &mut bool) -> bool {
        if !is_message(record) {
            *in_run = starts_run(record);
        }
        *in_run
    }
}

pub(super) fn is_header(record: &Value) -> bool {
    record["sessionId"].is_string() && record["projectHash"].is_string()
}

pub(super) fn is_message(record: &Value) -> bool {
    record["id"].is_string() && record["type"].is_string()
}

/// Whether the chat is being built anew, as on resuming and after a compression.
fn starts_run(record: &Value) -> bool {
    record["$set"]["sessionId"].is_string()
}

/// Tells the messages that a compression writes again, under new ids, from new ones.
///
/// Only the removal that follows them shows what they are.
#[derive(Default)]
struct Replayer {
    run: Option<Vec<Entry>>,
}

impl Translator for Replayer {
    fn read(&mut self, record: &Value, mut entry: Entry, out: &mut Vec<Entry>) {
        if is_message(record) {
            read_message(record, &mut entry);
            self.run.as_mut().unwrap_or(out).push(entry);
            return out.extend(self.run.take_if(|run| run.len() > MAX_HELD).unwrap_or_default());
        }
        let ids: Vec<_> = list(&record["$patch"]["removeIds"]).iter().filter_map(string).collect();
        let mut run = self.run.take().unwrap_or_default();
        let are_summarized = !ids.is_empty() && !run.is_empty();
        if are_summarized {
            mark_as_copies(&mut run);
        }
        out.append(&mut run);
        self.run = starts_run(record).then(Vec::new);

        let set = record.get("$set").unwrap_or(record);
        let place = entry.clone();
        if is_header(record) {
            let (id, is_subagent) = (string(&record["sessionId"]), record["kind"] == "subagent");
            let (session_id, subagent_id) = if is_subagent { (None, id) } else { (id, None) };
            entry.facts.push(Fact::Opening(Opening {
                session_id,
                subagent_id,
                ..Opening::default()
            }));
            entry.time = time(&record["startTime"]);
        } else if set["messages"].is_array() {
            entry.facts.push(Fact::Compaction { keeps_from: None });
        }
        entry
            .facts
            .extend(string(&set["summary"]).map(|it| Fact::Title(it, TitleSource::Generated)));
        entry.facts.extend(string(&record["$rewindTo"]).map(|id| Fact::Undo(Undo::From(id))));
        entry
            .facts
            .extend((!ids.is_empty()).then_some(Fact::Undo(Undo::These { ids, are_summarized })));
        out.push(entry);
        for message in list(&set["messages"]) {
            let mut entry = Entry { is_copy: !is_header(record), ..place.clone() };
            entry.is_inherited |= message[INHERITED].is_string();
            read_message(message, &mut entry);
            out.push(entry);
        }
    }

    fn finish(&mut self, out: &mut Vec<Entry>) {
        out.extend(self.run.take().unwrap_or_default());
    }
}

/// The first prompt of a run is the summary, and the rest is what the compression has kept.
fn mark_as_copies(run: &mut [Entry]) {
    let summary = run.iter().position(Entry::is_prompt);
    for (at, entry) in run.iter_mut().enumerate() {
        entry.is_copy = Some(at) != summary;
        if let (false, Some(Fact::Say(kind, _))) = (entry.is_copy, entry.facts.last_mut()) {
            *kind = MessageKind::Compaction;
        }
    }
}

fn read_message(message: &Value, entry: &mut Entry) {
    let (content, calls) = (&message["content"], list(&message["toolCalls"]));
    (entry.id, entry.time) = (string(&message["id"]), time(&message["timestamp"]));
    let said = text(content);
    match word(&message["type"]) {
        "user" => {
            list(content).iter().for_each(|part| add_result(part, false, entry));
            let (added, typed) = split_prompt(&said);
            entry.say(MessageKind::Context, added);
            entry.say(MessageKind::Prompt, typed.to_owned());
        }
        "gemini" => {
            let inline = list(content).iter().filter_map(|part| part.get("functionCall"));
            let made: Vec<_> =
                if calls.is_empty() { inline.collect() } else { calls.iter().collect() };
            let call =
                |it: &Value| TOOLS.call(word(&it["id"]), word(&it["name"]), it["args"].clone());
            let thought =
                |it: &Value| format!("{} {}", word(&it["subject"]), word(&it["description"]));
            let thoughts: Vec<_> = list(&message["thoughts"]).iter().map(thought).collect();
            entry.facts.extend(string(&message["model"]).map(Fact::Model));
            entry.facts.push(Fact::Reply(Reply {
                id: entry.id.clone(),
                text: said,
                reasoning: thoughts.join("\n\n").trim().to_owned(),
                calls: made.into_iter().map(call).collect(),
                is_whole: true,
            }));
            add_tokens(&message["tokens"], entry);
            calls.iter().for_each(|call| add_outcome(call, entry));
        }
        "info" if said == "Request cancelled." => entry.say(MessageKind::Interruption, said),
        "error" => entry.say(MessageKind::Error, said),
        _ => entry.say(MessageKind::Context, said),
    }
}

/// Tells what Gemini has put around a prompt, from hooks and `@` files, from what the user typed.
fn split_prompt(said: &str) -> (String, &str) {
    let (before, rest) = match opening_tag(said) {
        Some("session_context") => (said, ""),
        None if said == "System: Please continue." => (said, ""),
        Some("hook_context") => {
            said.split_at(said.find(HOOK_END).map_or(said.len(), |at| at + HOOK_END.len()))
        }
        _ => ("", said),
    };
    let end = APPENDED.iter().filter_map(|mark| rest.find(mark)).min();
    let (typed, after) = rest.split_at(end.unwrap_or(rest.len()));
    let added = format!("{before}{after}");
    (added.trim().to_owned(), if added.is_empty() { typed } else { typed.trim() })
}

fn add_tokens(tokens: &Value, entry: &mut Entry) {
    let sum = |keys: [&str; 2]| count(&tokens[keys[0]]).saturating_add(count(&tokens[keys[1]]));
    let (input, output) = (sum(["input", "tool"]), sum(["output", "thoughts"]));
    let counted = without_cache(input, 0, count(&tokens["cached"]), output);
    entry.facts.extend(tokens.is_object().then(|| Fact::Tokens(entry.id.clone(), counted)));
}

fn add_outcome(call: &Value, entry: &mut Entry) {
    let is_error = call["status"] != "success";
    list(&call["result"]).iter().for_each(|part| add_result(part, is_error, entry));
    // The message keeps its first time however often it is written.
    entry.time = entry.time.max(time(&call["timestamp"]));
    let ids = string(&call["id"]).zip(string(&call["agentId"]));
    entry.facts.extend(ids.map(|(call_id, agent_id)| Fact::Subagent { call_id, agent_id }));
}

fn add_result(part: &Value, is_error: bool, entry: &mut Entry) {
    let Some(result) = part.get("functionResponse") else { return };
    let (response, error) = (&result["response"], string(&result["response"]["error"]));
    let is_error = is_error || error.is_some();
    entry.add_result(
        word(&result["id"]),
        error.unwrap_or_else(|| text(&response["output"])),
        is_error,
    );
}
