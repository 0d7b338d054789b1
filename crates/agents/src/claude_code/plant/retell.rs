//! Writes another agent's conversation as Claude Code would have.

use serde_json::{Value, json};

use crate::Story;
use crate::dialect::values::date;
use crate::ids::new_uuid;
use crate::story::Vocabulary;

const VOCABULARY: Vocabulary = Vocabulary {
    shell: ["Bash", "command"],
    read: ["Read", "file_path"],
    write: ["Write", "file_path", "content"],
    edit: ["Edit", "file_path", "old_string", "new_string"],
};

pub(super) fn retell(story: &Story) -> Vec<Value> {
    let mut records = Vec::<Value>::new();
    for passage in &story.passages {
        let mut add = |message: Value| {
            records.push(json!({
                "parentUuid": records.last().map(|last| &last["uuid"]),
                "isSidechain": false,
                "type": message["role"],
                "message": message,
                "uuid": new_uuid(),
                "timestamp": date(passage.time),
                "cwd": story.dir,
                "sessionId": story.session_id,
            }));
        };
        if passage.is_prompt {
            add(json!({"role": "user", "content": passage.text}));
            continue;
        }
        let text = passage.text().map(|text| json!({"type": "text", "text": text}));
        let calls = passage.calls.iter().map(|call| {
            let (name, input) = VOCABULARY.spell(&call.action);
            json!({"type": "tool_use", "id": call.id, "name": name, "input": input})
        });
        add(json!({
            "id": format!("msg_{}", new_uuid().replace('-', "")),
            "type": "message",
            "role": "assistant",
            "model": Story::MODEL,
            "content": text.into_iter().chain(calls).collect::<Value>(),
            "stop_reason": if passage.calls.is_empty() { "end_turn" } else { "tool_use" },
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }));
        for call in &passage.calls {
            let result = json!({
                "type": "tool_result",
                "tool_use_id": call.id,
                "content": call.result,
                "is_error": call.is_error,
            });
            add(json!({"role": "user", "content": [result]}));
        }
    }
    records
}
