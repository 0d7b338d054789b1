//! Codex's rollouts. They are a list, in which most things stand twice: as the model is sent them,
//! and as the user is shown them.

use std::path::Path;
use std::sync::LazyLock;

use backtrail_redact::Places;
use backtrail_transcript::{MessageKind, ToolCall};
use serde_json::Value;

use super::Codex;
use super::calls::{self, TOOLS};
use crate::Identity;
use crate::dialect::values::{count, list, paragraphs, string, text, without_cache, word};
use crate::dialect::{Dialect, Entry, Fact, Opening, Reply, Translator, Undo};
use crate::ids::is_uuid;
use crate::tally::Tokens;
use crate::text::opening_tag;
use crate::tools::Toolbox;

/// How Codex opens the texts that it adds in the user's name, where it does not mark them.
const ADDED: [&str; 6] = [
    "environment_context",
    "user_instructions",
    "user_shell_command",
    "turn_aborted",
    "skill",
    "subagent_notification",
];
/// Stands for a summary that OpenAI's servers have made.
const SEALED: &str = "(Codex's summary is encrypted. Of the earlier turns, only prompts are left.)";
/// More calls than this are never under way at once.
const MAX_OPEN_CALLS: usize = 256;

impl Dialect for Codex {
    fn envelope(&self) -> &'static [&'static str] {
        &["timestamp", "type", "payload"]
    }

    fn owns(&self, record: &Value) -> bool {
        matches!(word(&record["type"]), "session_meta" | "response_item")
            && record["payload"].is_object()
    }

    fn translator(&self) -> Box<dyn Translator> {
        Box::new(Reader::default())
    }

    fn tools(&self) -> &'static Toolbox {
        &TOOLS
    }

    fn spared(&self) -> &'static Places {
        static PLACES: LazyLock<Places> = LazyLock::new(|| {
            let ids = [
                "session_id",
                "thread_id",
                "turn_id",
                "response_id",
                "forked_from_id",
                "parent_thread_id",
                "history_base.thread_id",
                "item.id",
                "item.agent_thread_id",
            ];
            let mut places =
                ids.iter().fold(Places::new(), |places, key| places.id(&format!("payload.{key}")));
            for item in ["payload", "payload.replacement_history[]"] {
                let at = |path| format!("{item}.{path}");
                places = (places.id(&at("id")).id(&at("call_id")))
                    .encrypted(&at("encrypted_content"))
                    .encrypted(&at("content[].encrypted_content"))
                    .image(&at("content[].image_url"))
                    .image(&at("output[].image_url"));
            }
            places
        });
        &PLACES
    }

    /// The summary of a compaction comes as a response that the user was not shown first.
    fn is_disguised_copy(&self, record: &Value, was_shown: &mut bool) -> bool {
        let payload = &record["payload"];
        let kinds = [&payload["type"], &payload["item"]["type"]].map(word);
        let shows = matches!(
            kinds,
            ["agent_message" | "agent_reasoning", _] | [_, "AgentMessage" | "Reasoning"]
        );
        let is_response = payload["role"] == "assistant" || !list(&payload["summary"]).is_empty();
        !std::mem::replace(was_shown, shows) && is_response
    }

    fn locate(&self, path: &Path, identity: &mut Identity) {
        // `rollout-<time>-<id>`, and after a rewind `_<another id>`.
        let name = path.file_name().and_then(|name| name.to_str()?.get(28..64));
        let id = name.filter(|id| is_uuid(id) && identity.side_name.is_none());
        identity.filed_as = id.map(String::from);
    }
}

#[derive(Default)]
struct Reader {
    /// The line on which the model's latest response began.
    response: u64,
    /// Whether anything but the model has spoken since.
    is_over: bool,
    /// The calls that have no output yet.
    open: Vec<OpenCall>,
    /// Whether tokens have records of their own, which `token_count` then only repeats.
    has_usage_records: bool,
    /// The ordinal at which a subagent's own history starts, after its copy of its parent's.
    own_start: u64,
    last: Entry,
}

struct OpenCall {
    id: String,
    calls: Vec<ToolCall>,
    /// Whether Codex has shown what it did, which says more.
    is_shown: bool,
}

impl Translator for Reader {
    fn read(&mut self, record: &Value, mut entry: Entry, out: &mut Vec<Entry>) {
        let (payload, ordinal) = (&record["payload"], record["ordinal"].as_u64());
        entry.id = ordinal.map(|ordinal| ordinal.to_string());
        entry.is_inherited |= ordinal.is_some_and(|ordinal| ordinal < self.own_start);
        self.has_usage_records |= record["metadata"]["history_sequence"].is_u64();
        match word(&record["type"]) {
            "session_meta" if entry.is_inherited && self.own_start > 0 => {}
            "session_meta" => {
                self.finish(out);
                self.own_start = count(&payload["subagent_history_start_ordinal"]);
                read_header(payload, &mut entry);
            }
            "turn_context" => {
                entry.facts.extend(string(&payload["cwd"]).map(Fact::Folder));
                entry.facts.extend(string(&payload["model"]).map(Fact::Model));
            }
            "response_item" => {
                if payload["role"] == "user" {
                    self.finish(out);
                }
                self.read_item(payload, &mut entry);
            }
            "event_msg" => self.read_event(payload, &mut entry),
            "token_usage_record" => {
                self.has_usage_records = true;
                entry
                    .facts
                    .push(Fact::Tokens(string(&payload["response_id"]), tokens(&payload["usage"])));
            }
            "compacted" => return compaction(payload, entry, out),
            _ => {}
        }
        self.last = Entry {
            line: entry.line,
            time: entry.time,
            is_inherited: entry.is_inherited,
            ..Entry::default()
        };
        out.push(entry);
    }

    /// Adds the calls that never got an output.
    fn finish(&mut self, out: &mut Vec<Entry>) {
        let calls: Vec<_> = self.open.drain(..).flat_map(|open| open.calls).collect();
        if !calls.is_empty() {
            let facts = vec![self.piece(Reply { calls, ..Reply::default() })];
            out.push(Entry { facts, ..self.last.clone() });
        }
    }
}

impl Reader {
    fn read_item(&mut self, item: &Value, entry: &mut Entry) {
        let mut reply = Reply::default();
        match word(&item["type"]) {
            "message" if item["role"] == "assistant" => reply.text = text(&item["content"]),
            "reasoning" => reply.reasoning = paragraphs(&item["summary"], "text"),
            "function_call" | "custom_tool_call" | "local_shell_call" => {
                if self.open.len() == MAX_OPEN_CALLS {
                    reply.calls = self.open.remove(0).calls;
                }
                let (id, calls) = (word(&item["call_id"]).to_owned(), calls::requested(item));
                self.open.push(OpenCall { id, calls, is_shown: false });
            }
            kind => {
                self.is_over = true;
                return match kind {
                    "message" => entry.say(kind_of(item), text(&item["content"])),
                    "agent_message" => entry.say(MessageKind::Notification, text(&item["content"])),
                    "function_call_output" | "custom_tool_call_output" => self.close(item, entry),
                    _ => {}
                };
            }
        }
        if std::mem::take(&mut self.is_over) {
            self.response = entry.line;
        }
        entry.facts.push(self.piece(reply));
    }

    fn close(&mut self, output: &Value, entry: &mut Entry) {
        let (id, (said, is_error)) = (word(&output["call_id"]), calls::outcome(&output["output"]));
        match self.open.iter().position(|open| open.id == id).map(|at| self.open.remove(at)) {
            Some(open) if open.is_shown && (!is_error || open.calls.is_empty()) => {}
            Some(open) => self.add_calls(open.calls, &said, is_error, entry),
            None => entry.add_result(id, said, is_error),
        }
    }

    fn read_event(&mut self, event: &Value, entry: &mut Entry) {
        let (item, info) = (&event["item"], &event["info"]);
        match word(&event["type"]) {
            "item_completed" if item["type"] == "SubAgentActivity" && item["kind"] == "started" => {
                let ids = string(&item["id"]).zip(string(&item["agent_thread_id"]));
                entry
                    .facts
                    .extend(ids.map(|(call_id, agent_id)| Fact::Subagent { call_id, agent_id }));
            }
            "item_completed" => {
                let Some((calls, said, is_error)) = calls::shown(item) else { return };
                for open in &mut self.open {
                    if item["id"] == open.id {
                        open.calls.clear();
                    }
                    open.is_shown |= open.calls.first().is_none_or(|call| call.name == "exec");
                }
                self.add_calls(calls, &said, is_error, entry);
            }
            // The event is repeated, and the running total tells one response from the next.
            "token_count"
                if !self.has_usage_records && info["last_usage_includes_reasoning"].is_null() =>
            {
                let id = info["total_token_usage"]["total_tokens"]
                    .as_u64()
                    .map(|total| total.to_string());
                let last = tokens(&info["last_token_usage"]);
                entry.facts.extend((last != [0; 4]).then_some(Fact::Tokens(id, last)));
            }
            "thread_rolled_back" => {
                entry.facts.push(Fact::Undo(Undo::Turns(count(&event["num_turns"]))));
            }
            "turn_aborted" => entry.say(MessageKind::Interruption, "Interrupted.".into()),
            "error" => entry.say(MessageKind::Error, text(&event["message"])),
            _ => {}
        }
    }

    fn add_calls(&self, calls: Vec<ToolCall>, result: &str, is_error: bool, entry: &mut Entry) {
        let ids: Vec<_> = calls.iter().map(|call| call.id.clone()).collect();
        entry.facts.push(self.piece(Reply { calls, ..Reply::default() }));
        ids.iter().for_each(|id| entry.add_result(id, result.to_owned(), is_error));
    }

    fn piece(&self, reply: Reply) -> Fact {
        Fact::Reply(Reply { id: Some(self.response.to_string()), ..reply })
    }
}

fn read_header(header: &Value, entry: &mut Entry) {
    let spawn = &header["source"]["subagent"]["thread_spawn"];
    let parent = string(&header["parent_thread_id"]).or_else(|| string(&spawn["parent_thread_id"]));
    let (id, base) = (string(&header["id"]), &header["history_base"]);
    if let Some(last) = count(&base["end_ordinal_exclusive"]).checked_sub(1) {
        entry.facts.push(Fact::Undo(Undo::After(last.to_string())));
    }
    let root = string(&header["session_id"]).filter(|root| Some(root) != id.as_ref());
    entry.facts.push(Fact::Opening(Opening {
        subagent_id: parent.as_ref().and(id.clone()),
        session_id: if parent.is_some() { root.or(parent) } else { id },
        parent_id: string(&header["forked_from_id"]),
        base_id: string(&base["thread_id"]),
    }));
    entry.facts.extend(string(&header["cwd"]).map(Fact::Folder));
    entry.facts.extend(string(&header["git"]["branch"]).map(Fact::Branch));
}

/// A compaction keeps some prompts, and nothing else of the conversation.
fn compaction(payload: &Value, mut entry: Entry, out: &mut Vec<Entry>) {
    let (place, summary) =
        (Entry { id: None, is_copy: true, ..entry.clone() }, text(&payload["message"]));
    entry.facts.push(Fact::Compaction { keeps_from: None });
    entry.say(
        MessageKind::Compaction,
        if summary.is_empty() { SEALED.into() } else { summary.clone() },
    );
    out.push(entry);
    for item in
        list(&payload["replacement_history"]).iter().filter(|it| kind_of(it) == MessageKind::Prompt)
    {
        let (mut kept, said) = (place.clone(), text(&item["content"]));
        if summary.is_empty() || !said.ends_with(&summary) {
            kept.say(MessageKind::Prompt, said);
            out.push(kept);
        }
    }
}

fn kind_of(message: &Value) -> MessageKind {
    let said = word(&message["content"][0]["text"]);
    let kinds = list(&message["internal_chat_message_metadata_passthrough"]["content_item_kinds"]);
    let is_typed = match kinds {
        [] => {
            !said.starts_with("# AGENTS.md instructions")
                && opening_tag(said).is_none_or(|tag| !ADDED.contains(&tag))
        }
        kinds => kinds.iter().any(|kind| word(kind).starts_with("user.")),
    };
    if message["role"] == "user" && is_typed { MessageKind::Prompt } else { MessageKind::Context }
}

fn tokens(usage: &Value) -> Tokens {
    let keys = ["input_tokens", "cache_write_input_tokens", "cached_input_tokens", "output_tokens"];
    let [input, written, read, output] = keys.map(|key| count(&usage[key]));
    without_cache(input, written, read, output)
}
