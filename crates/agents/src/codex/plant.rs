//! Writes sessions for Codex. It finds a rollout by its name, and indexes it on its own.

use std::path::{Path, PathBuf};

use backtrail_fs::Environment;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::mend::Splicer;
use super::{Codex, rollouts};
use crate::dialect::first_record;
use crate::dialect::plant::{Mender, Resume};
use crate::dialect::values::{date, word};
use crate::ids::{new_dated_uuid, time_in_uuid};
use crate::story::{Action, Call, Passage};
use crate::{Base, Relocation, Result, Story};

impl Resume for Codex {
    fn new_id(&self) -> String {
        new_dated_uuid()
    }

    fn place(&self, env: &Environment, _dir: &Path, id: &str) -> Result<PathBuf> {
        let name = time_in_uuid(id).strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S");
        let new = rollouts::root(env)?.join(format!("{name}-{id}.jsonl"));
        Ok(self.files_of(env, id)?.pop().unwrap_or(new))
    }

    fn files_of(&self, env: &Environment, id: &str) -> Result<Vec<PathBuf>> {
        rollouts::named(env, id)
    }

    fn bases_of(&self, env: &Environment, transcript: &Path) -> Vec<Base> {
        rollouts::bases_of(env, transcript)
    }

    fn command(&self, env: &Environment, dir: &Path, id: &str) -> Vec<String> {
        let (dir, mut words) = (dir.to_string_lossy(), vec!["codex", "resume", id]);
        // Codex would go on in the recorded folder.
        let header =
            self.files_of(env, id).ok().and_then(|files| first_record(self, files.last()?));
        if header.is_some_and(|header| header["payload"]["cwd"] != *dir) {
            words.extend(["--cd", &dir]);
        }
        words.into_iter().map(str::to_owned).collect()
    }

    fn header(&self, id: &str, dir: &str, time: Timestamp) -> Option<Value> {
        let payload = json!({
            "id": id,
            "timestamp": date(time),
            "cwd": dir,
            "originator": "backtrail",
            "cli_version": "0.0.0",
            "source": "cli",
        });
        Some(record("session_meta", &payload, time))
    }

    fn mender(&self) -> Box<dyn Mender> {
        Box::new(Splicer::default())
    }

    fn resettle(&self, record: &mut Value, position: u64, how: &Relocation) -> bool {
        let kind = word(&record["type"]).to_owned();
        record["ordinal"] = position.into();
        let Some(payload) = record["payload"].as_object_mut() else { return true };
        let is_setting = kind == "turn_context" || payload.contains_key("thread_settings");
        let is_subagent = payload.contains_key("parent_thread_id");
        if position == 0 {
            // The copy holds all of its history.
            payload.retain(|key, _| {
                !["history_base", "forked_from_ordinal_exclusive"].contains(&key.as_str())
            });
            payload.retain(|key, _| !(how.is_foreign && key == "base_instructions"));
        }
        let own = (position == 0 && !is_subagent).then_some("id");
        for key in ["session_id", "thread_id"].into_iter().chain(own) {
            payload.get_mut(key).into_iter().for_each(|id| *id = how.session_id.as_str().into());
        }
        if position == 0 || is_setting {
            for field in ["/payload/cwd", "/payload/thread_settings/cwd"] {
                record.pointer_mut(field).into_iter().for_each(|dir| how.set_dir(dir));
            }
        }
        !(how.is_foreign && is_setting)
    }

    fn retell(&self, _env: &Environment, story: &Story) -> Vec<Value> {
        story.passages.iter().flat_map(records).collect()
    }
}

fn record(kind: &str, payload: &Value, time: Timestamp) -> Value {
    json!({"timestamp": date(time), "type": kind, "payload": payload})
}

fn records(passage: &Passage) -> Vec<Value> {
    let (role, block, event) = match passage.is_prompt {
        true => ("user", "input_text", "user_message"),
        false => ("assistant", "output_text", "agent_message"),
    };
    let mut records = Vec::new();
    if let Some(text) = passage.text() {
        let item =
            json!({"type": "message", "role": role, "content": [{"type": block, "text": text}]});
        records.push(record("response_item", &item, passage.time));
        // This is what the user is shown.
        records.push(record("event_msg", &json!({"type": event, "message": text}), passage.time));
    }
    let (calls, outputs): (Vec<_>, Vec<_>) = passage.calls.iter().map(items).unzip();
    records.extend(
        calls.iter().chain(&outputs).map(|item| record("response_item", item, passage.time)),
    );
    records
}

/// A call and its output.
fn items(call: &Call) -> (Value, Value) {
    let marked = |mark: &str, text: &str| -> String {
        text.lines().flat_map(|line| [mark, line, "\n"]).collect()
    };
    let function = |name: &str, input: Value| {
        ("function_call", name.to_owned(), "arguments", input.to_string())
    };
    let patch = |body: String| {
        (
            "custom_tool_call",
            "apply_patch".into(),
            "input",
            format!("*** Begin Patch\n*** {body}*** End Patch\n"),
        )
    };
    let (kind, name, key, input) = match &call.action {
        Action::Shell(command) => function("exec_command", json!({"cmd": command})),
        Action::Read(path) => {
            let command = format!("cat '{}'", path.replace('\'', r"'\''"));
            function("exec_command", json!({"cmd": command}))
        }
        Action::Write { path, content } => {
            patch(format!("Add File: {path}\n{}", marked("+", content)))
        }
        Action::Edit { path, old, new } => {
            patch(format!("Update File: {path}\n@@\n{}{}", marked("-", old), marked("+", new)))
        }
        Action::Other(name, input) => function(name, input.clone()),
    };
    // An output has no field for failure.
    let output =
        if call.is_error { format!("Error: {}", call.result) } else { call.result.clone() };
    (
        json!({"type": kind, "call_id": call.id, "name": name, key: input}),
        json!({"type": format!("{kind}_output"), "call_id": call.id, "output": output}),
    )
}
