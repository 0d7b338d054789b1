//! Writes sessions for Copilot. It needs only the events.

use std::path::{Path, PathBuf};

use backtrail_fs::Environment;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Copilot, transcript};
use crate::dialect::first_record;
use crate::dialect::plant::{Mender, Resume, Surgery};
use crate::dialect::values::{date, list, word};
use crate::ids::new_uuid;
use crate::story::Vocabulary;
use crate::{Relocation, Result, Story};

const VOCABULARY: Vocabulary = Vocabulary {
    shell: ["bash", "command"],
    read: ["view", "path"],
    write: ["create", "path", "file_text"],
    edit: ["edit", "path", "old_str", "new_str"],
};
const REASONING: [&str; 4] =
    ["reasoningText", "reasoningOpaque", "reasoningBlocks", "encryptedContent"];

impl Resume for Copilot {
    fn place(&self, env: &Environment, _dir: &Path, id: &str) -> Result<PathBuf> {
        transcript(env, id)
    }

    fn files_of(&self, env: &Environment, id: &str) -> Result<Vec<PathBuf>> {
        Ok(Vec::from_iter(Some(transcript(env, id)?).filter(|path| path.is_file())))
    }

    /// Copilot would work in `dir`, but look for hooks in the project where the session began.
    fn loads(&self, _env: &Environment, transcript: &Path, dir: &Path, _id: &str) -> bool {
        let header = first_record(self, transcript).unwrap_or_default();
        let context = &header["data"]["context"];
        let Some(began) = context["cwd"].as_str().map(Path::new) else { return true };
        let top = |dir| Path::ancestors(dir).find(|dir| dir.join(".git").exists());
        began == dir || began.is_dir() && top(began).is_some() && top(began) == top(dir)
    }

    fn command(&self, _env: &Environment, _dir: &Path, id: &str) -> Vec<String> {
        vec!["copilot".into(), format!("--resume={id}")]
    }

    fn header(&self, id: &str, dir: &str, time: Timestamp) -> Option<Value> {
        let data = json!({
            "sessionId": id,
            "version": 1,
            "producer": "backtrail",
            "copilotVersion": "0.0.0",
            "startTime": date(time),
            "context": {"cwd": dir},
        });
        Some(event("session.start", &data, time))
    }

    fn mender(&self) -> Box<dyn Mender> {
        Box::new(Unsigner)
    }

    fn resettle(&self, record: &mut Value, _position: u64, how: &Relocation) -> bool {
        if record["type"] == "session.start" && record["data"].is_object() {
            record["data"]["sessionId"] = how.session_id.as_str().into();
            record.pointer_mut("/data/context/cwd").into_iter().for_each(|dir| how.set_dir(dir));
        }
        let is_setting =
            matches!(word(&record["type"]), "session.permissions_changed" | "system.message");
        !(how.is_foreign && is_setting)
    }

    fn retell(&self, _env: &Environment, story: &Story) -> Vec<Value> {
        let mut records = Vec::new();
        for passage in &story.passages {
            let mut add = |kind, data: Value| records.push(event(kind, &data, passage.time));
            if passage.is_prompt {
                add("user.message", json!({"content": passage.text}));
                continue;
            }
            let requests = passage.calls.iter().map(|call| {
                let (name, input) = VOCABULARY.spell(&call.action);
                json!({"toolCallId": call.id, "name": name, "arguments": input, "type": "function"})
            });
            let (id, requests): (_, Value) = (new_uuid(), requests.collect());
            add(
                "assistant.message",
                json!({"messageId": id, "content": passage.text, "toolRequests": requests}),
            );
            for call in &passage.calls {
                let (key, outcome) = match call.is_error {
                    true => ("error", json!({"message": call.result})),
                    false => ("result", json!({"content": call.result})),
                };
                let data = json!({"toolCallId": call.id, "success": !call.is_error, key: outcome});
                add("tool.execution_complete", data);
            }
        }
        records
    }
}

fn event(kind: &str, data: &Value, time: Timestamp) -> Value {
    json!({"type": kind, "data": data, "id": new_uuid(), "timestamp": date(time), "parentId": null})
}

/// Leaves out reasoning that has lost its signature.
struct Unsigner;

impl Mender for Unsigner {
    fn mend(&mut self, record: &mut Value, surgery: &mut Surgery) -> bool {
        let data = &record["data"];
        let blocks = list(&data["reasoningBlocks"]["blocks"]);
        if (data["reasoningOpaque"] == "" || blocks.iter().any(|block| block["signature"] == ""))
            && let Some(data) = record["data"].as_object_mut()
        {
            surgery.spoiled_reasoning();
            data.retain(|key, _| !REASONING.contains(&key.as_str()));
        }
        true
    }
}
