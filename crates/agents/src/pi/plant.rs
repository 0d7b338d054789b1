//! Writes sessions for Pi. It files them by folder, and works in the one that the header names.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use backtrail_fs::{Environment, random_hex};
use backtrail_redact::MASK;
use backtrail_transcript::FindingCode;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Pi, sessions};
use crate::dialect::plant::{Mender, Resume, Surgery, UNCALLED};
use crate::dialect::values::{date, list, string, text, word};
use crate::ids::{new_dated_uuid, time_in_uuid};
use crate::story::{Action, Passage, Vocabulary};
use crate::{Partial, Relocation, Result, Story};

const VOCABULARY: Vocabulary = Vocabulary {
    shell: ["bash", "command"],
    read: ["read", "path"],
    write: ["write", "path", "content"],
    edit: ["edit", "path", "oldText", "newText"],
};

impl Resume for Pi {
    fn new_id(&self) -> String {
        new_dated_uuid()
    }

    fn place(&self, env: &Environment, dir: &Path, id: &str) -> Result<PathBuf> {
        let slug = dir.to_string_lossy().trim_start_matches('/').replace(['/', '\\', ':'], "-");
        let folder = sessions(env)?.join(format!("--{slug}--"));
        let time = date(time_in_uuid(id)).replace([':', '.'], "-");
        let existing = Partial::at_depth(&folder, 0, |name| is_file_of(name, id)).found.pop();
        Ok(existing.unwrap_or_else(|| folder.join(format!("{time}_{id}.jsonl"))))
    }

    fn files_of(&self, env: &Environment, id: &str) -> Result<Vec<PathBuf>> {
        Ok(Partial::at_depth(&sessions(env)?, 1, |name| is_file_of(name, id)).found)
    }

    fn command(&self, _env: &Environment, _dir: &Path, id: &str) -> Vec<String> {
        ["pi", "--session", id].map(str::to_owned).into()
    }

    fn header(&self, id: &str, dir: &str, time: Timestamp) -> Option<Value> {
        Some(
            json!({"type": "session", "version": 3, "id": id, "timestamp": date(time), "cwd": dir}),
        )
    }

    fn mender(&self) -> Box<dyn Mender> {
        Box::new(Relinker::default())
    }

    fn resettle(&self, record: &mut Value, _position: u64, how: &Relocation) -> bool {
        if record["type"] == "session" {
            record["id"] = how.session_id.as_str().into();
            how.set_dir(&mut record["cwd"]);
        }
        true
    }

    fn retell(&self, _env: &Environment, story: &Story) -> Vec<Value> {
        let mut records = Vec::<Value>::new();
        for passage in &story.passages {
            for mut message in messages(passage) {
                message["timestamp"] = passage.time.as_millisecond().into();
                records.push(json!({
                    "type": "message",
                    "id": random_hex::<6>(),
                    "parentId": records.last().map(|last| &last["id"]),
                    "timestamp": date(passage.time),
                    "message": message,
                }));
            }
        }
        records
    }
}

fn is_file_of(name: &str, id: &str) -> bool {
    name.ends_with(&format!("_{id}.jsonl"))
}

fn blocks(text: Option<&str>) -> Vec<Value> {
    Vec::from_iter(text.map(|text| json!({"type": "text", "text": text})))
}

/// Pi crashes on a reply that has none.
fn no_usage() -> Value {
    let cost = json!({"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0});
    json!({"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 0, "cost": cost})
}

fn messages(passage: &Passage) -> Vec<Value> {
    let (mut content, mut results) = (blocks(passage.text()), Vec::new());
    if passage.is_prompt {
        return vec![json!({"role": "user", "content": content})];
    }
    for call in &passage.calls {
        let (name, mut input) = VOCABULARY.spell(&call.action);
        if let Action::Edit { path, old, new } = &call.action {
            input = json!({"path": path, "edits": [{"oldText": old, "newText": new}]});
        }
        content.push(json!({"type": "toolCall", "id": call.id, "name": name, "arguments": input}));
        results.push(json!({
            "role": "toolResult",
            "toolCallId": call.id,
            "toolName": name,
            "content": blocks(Some(&call.result)),
            "isError": call.is_error,
        }));
    }
    let reply = json!({
        "role": "assistant",
        "content": content,
        "api": Story::MODEL,
        "provider": Story::MODEL,
        "model": Story::MODEL,
        "usage": no_usage(),
        "stopReason": if results.is_empty() { "stop" } else { "toolUse" },
    });
    [vec![reply], results].concat()
}

/// Hangs each record whose parent is lost under the one before it.
#[derive(Default)]
struct Relinker {
    /// For each id so far, the record that its children follow.
    stand_ins: HashMap<String, Value>,
    last: Value,
    calls: HashSet<String>,
}

impl Relinker {
    fn parent_of(&self, record: &Value) -> Value {
        let parent = record["parentId"].as_str();
        parent.map_or(Value::Null, |id| self.stand_ins.get(id).unwrap_or(&self.last).clone())
    }
}

impl Mender for Relinker {
    fn skip(&mut self, placeholder: &Value) {
        let parent = self.parent_of(placeholder);
        self.stand_ins.extend(string(&placeholder["id"]).map(|id| (id, parent)));
    }

    fn mend(&mut self, record: &mut Value, surgery: &mut Surgery) -> bool {
        if record.get("parentId").is_some() {
            record["parentId"] = self.parent_of(record);
            self.last = record["id"].clone();
            self.stand_ins.insert(word(&self.last).to_owned(), self.last.clone());
        }
        let Some(message) = record.get_mut("message").filter(|it| it.is_object()) else {
            return true;
        };
        if message["role"] == "assistant" {
            if !message["usage"].is_object() {
                surgery.fatal(FindingCode::MissingField);
                message["usage"] = no_usage();
            }
            // Pi would pass reasoning that has lost its signature off as the reply's text.
            if let Some(content) = message["content"].as_array_mut() {
                let is_spoiled = |signature: &str| signature.is_empty() || signature.contains(MASK);
                content
                    .retain(|block| !block["thinkingSignature"].as_str().is_some_and(is_spoiled));
            }
            self.calls.extend(list(&message["content"]).iter().filter_map(|it| string(&it["id"])));
        } else if message["role"] == "toolResult"
            && !self.calls.contains(word(&message["toolCallId"]))
        {
            surgery.fatal(FindingCode::ResultWithoutCall);
            let content = format!("{UNCALLED}\n{}", text(&message["content"]));
            *message = json!({
                "role": "custom",
                "customType": "backtrail",
                "content": content,
                "display": true,
                "timestamp": message["timestamp"],
            });
        }
        true
    }
}
