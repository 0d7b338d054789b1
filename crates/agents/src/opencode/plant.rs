//! Writes sessions for OpenCode, as documents that its own `import` takes into its database.

use std::path::{Path, PathBuf};

use backtrail_fs::{Environment, random_hex};
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use super::OpenCode;
use super::database::Database;
use super::mirror::{self, is_session};
use crate::dialect::plant::{Mender, Resume};
use crate::dialect::values::{date, list, word};
use crate::event::is_safe_id;
use crate::story::{Passage, Vocabulary};
use crate::{Relocation, Result, Story};

const VOCABULARY: Vocabulary = Vocabulary {
    shell: ["bash", "command"],
    read: ["read", "filePath"],
    write: ["write", "filePath", "content"],
    edit: ["edit", "filePath", "oldString", "newString"],
};
/// An id is a prefix of four characters, twelve digits that sort by time, and fourteen others.
const SORTING_LENGTH: usize = 16;

impl Resume for OpenCode {
    fn new_id(&self) -> String {
        // Newer sessions sort first.
        format!("ses_{:012x}{}", !clock(Timestamp::now()) & 0xffff_ffff_ffff, random_hex::<7>())
    }

    fn is_id(&self, id: &str) -> bool {
        id.starts_with("ses_") && is_safe_id(id)
    }

    fn place(&self, env: &Environment, _dir: &Path, id: &str) -> Result<PathBuf> {
        mirror::path(env, id)
    }

    fn files_of(&self, env: &Environment, id: &str) -> Result<Vec<PathBuf>> {
        Ok(Vec::from_iter(Some(mirror::path(env, id)?).filter(|path| path.is_file())))
    }

    fn loads(&self, env: &Environment, transcript: &Path, dir: &Path, id: &str) -> bool {
        info(env, id).map_or_else(
            || mirror::is_one_line(transcript),
            |info| info["directory"] == *dir.to_string_lossy(),
        )
    }

    fn command(&self, env: &Environment, _dir: &Path, id: &str) -> Vec<String> {
        if info(env, id).is_some() {
            return ["opencode", "--session", id].map(str::to_owned).into();
        }
        let file = mirror::path(env, id).unwrap_or_default().to_string_lossy().into_owned();
        let script = r#"opencode import "$0" && opencode --session "$1""#;
        ["sh", "-c", script, &file, id].map(str::to_owned).into()
    }

    fn header(&self, id: &str, dir: &str, time: Timestamp) -> Option<Value> {
        let time = time.as_millisecond();
        let info = json!({
            "id": id,
            "slug": "backtrail",
            "projectID": "global",
            "directory": dir,
            "title": format!("New session - {}", date(Timestamp::now())),
            "version": "0",
            "time": {"created": time, "updated": time},
        });
        Some(json!({ "info": info }))
    }

    fn mender(&self) -> Box<dyn Mender> {
        Box::new(Packer)
    }

    fn resettle(&self, record: &mut Value, _position: u64, how: &Relocation) -> bool {
        let (old, new) = (word(&record["info"]["id"]).to_owned(), how.session_id.as_str());
        if !is_session(&record["info"]) || record["info"]["parentID"].is_string() {
            return true;
        }
        let Some(info) = record["info"].as_object_mut() else { return true };
        info.retain(|key, _| !["revert", "share", "permission"].contains(&key.as_str()));
        info.insert("id".into(), new.into());
        how.set_dir(&mut record["info"]["directory"]);
        if old != new {
            record.get_mut("messages").into_iter().for_each(|messages| rename(messages, new));
        }
        true
    }

    fn retell(&self, env: &Environment, story: &Story) -> Vec<Value> {
        // OpenCode goes on with the model of the last prompt.
        let model = Database::open(env).ok().flatten().and_then(|database| database.latest_model());
        let model = model
            .unwrap_or_else(|| json!({"providerID": "anthropic", "modelID": "claude-sonnet-4-5"}));
        let (mut messages, mut prompt) = (Vec::new(), Value::Null);
        for passage in &story.passages {
            let (id, at) = (new_id("msg", passage.time, 0), passage.time.as_millisecond());
            let mut info = match passage.is_prompt {
                true => json!({"role": "user", "time": {"created": at}, "model": model}),
                false => json!({
                    "role": "assistant",
                    "time": {"created": at, "completed": at},
                    "parentID": prompt,
                    "mode": "build",
                    "path": {"cwd": story.dir, "root": story.dir},
                    "cost": 0,
                    "tokens": {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}},
                    "modelID": Story::MODEL,
                    "providerID": Story::MODEL,
                    "finish": if passage.calls.is_empty() { "stop" } else { "tool-calls" },
                }),
            };
            (info["id"], info["sessionID"], info["agent"]) =
                (json!(id), json!(story.session_id), json!("build"));
            if passage.is_prompt {
                prompt = json!(id);
            }
            let mut parts = parts(passage);
            for (number, part) in (1..).zip(&mut parts) {
                part["id"] = new_id("prt", passage.time, number).into();
                (part["sessionID"], part["messageID"]) = (json!(story.session_id), json!(id));
            }
            messages.push(json!({"info": info, "parts": parts}));
        }
        messages
    }
}

fn info(env: &Environment, id: &str) -> Option<Value> {
    Database::open(env).ok()??.info(id).ok()?
}

fn clock(time: Timestamp) -> u64 {
    time.as_millisecond().unsigned_abs() << 12
}

fn new_id(prefix: &str, time: Timestamp, number: u64) -> String {
    format!("{prefix}_{:012x}{}", (clock(time) + number) & 0xffff_ffff_ffff, random_hex::<7>())
}

fn parts(passage: &Passage) -> Vec<Value> {
    let (text, at) = (
        passage.text().map(|text| json!({"type": "text", "text": text})),
        passage.time.as_millisecond(),
    );
    let calls = passage.calls.iter().map(|call| {
        let (name, input) = VOCABULARY.spell(&call.action);
        let (status, key) =
            if call.is_error { ("error", "error") } else { ("completed", "output") };
        let state = json!({
            "status": status,
            "input": input,
            key: call.result,
            "title": name,
            "metadata": {},
            "time": {"start": at, "end": at},
        });
        json!({"type": "tool", "tool": name, "callID": call.id, "state": state})
    });
    text.into_iter().chain(calls).collect()
}

/// Gives the messages and parts of a fork ids of their own, in the same order. Ids are global.
fn rename(messages: &mut Value, session: &str) {
    for message in messages.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        let holders = message.values_mut().flat_map(|member| match member {
            Value::Array(parts) => parts.as_mut_slice(),
            info => std::slice::from_mut(info),
        });
        for (key, value) in holders.filter_map(Value::as_object_mut).flatten() {
            let Some(old) = value.as_str() else { continue };
            match key.as_str() {
                "sessionID" => *value = session.into(),
                "id" | "messageID" | "parentID" | "tail_start_id" => {
                    let tail = hex::encode(&Sha256::digest(format!("{session}{old}"))[..7]);
                    *value = format!("{old:.SORTING_LENGTH$}{tail}").into();
                }
                _ => {}
            }
        }
    }
}

/// Replays a log into one document.
struct Packer;

impl Mender for Packer {
    fn rework(&self) -> Option<fn(Vec<Value>) -> Vec<Value>> {
        Some(|records| vec![pack(records)])
    }
}

pub(super) fn pack(records: Vec<Value>) -> Value {
    let (mut document, mut messages) = (json!({}), serde_json::Map::new());
    for record in &records {
        if is_session(&record["info"]) {
            document = record.clone();
        } else if record["title"].is_string() && document["info"].is_object() {
            document["info"]["title"] = record["title"].clone();
        }
        list(&record["removed"]).iter().for_each(|id| drop(messages.shift_remove(word(id))));
        let held = list(&record["messages"])
            .iter()
            .chain([record])
            .filter(|it| it["info"]["role"].is_string());
        messages
            .extend(held.map(|message| (word(&message["info"]["id"]).to_owned(), message.clone())));
    }
    let undone = records.iter().rev().find_map(|record| record.get("undone"));
    undone.into_iter().flat_map(list).for_each(|id| drop(messages.shift_remove(word(id))));
    for parts in
        messages.values_mut().filter_map(|message| message.get_mut("parts")?.as_array_mut())
    {
        // Redaction empties the signature of reasoning that it has changed.
        parts.retain(|part| part["metadata"]["anthropic"]["signature"] != "");
    }
    document["messages"] = messages.into_iter().map(|(_, message)| message).collect();
    document
}
