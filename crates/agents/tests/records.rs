//! Builders of Claude Code's records.

use jiff::Timestamp;
use serde_json::{Value, json};

/// The time of the record on this line of a [`transcript`].
pub(crate) fn time(line: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + line).expect("it is in range")
}

/// Writes records as a file, with the ids, parents and times that those of the conversation lack.
pub(crate) fn transcript(records: impl IntoIterator<Item = Value>) -> String {
    let (mut file, mut parent) = (String::new(), Value::Null);
    for (record, line) in records.into_iter().zip(1..) {
        let mut stamp = json!({"sessionId": "s"});
        let kind = record["type"].as_str().unwrap_or_default();
        let is_linked = ["user", "assistant", "system", "attachment", "progress"].contains(&kind);
        if is_linked || kind == "queue-operation" {
            stamp["timestamp"] = json!(time(line));
        }
        if is_linked {
            stamp["uuid"] = json!(format!("u{line}"));
            stamp["parentUuid"] = parent;
            parent = stamp["uuid"].clone();
        }
        file += &format!("{}\n", with(stamp, record));
    }
    file
}

pub(crate) fn with(mut record: Value, fields: Value) -> Value {
    let Value::Object(fields) = fields else { panic!("fields are an object") };
    record.as_object_mut().expect("a record is an object").extend(fields);
    record
}

pub(crate) fn user(content: Value) -> Value {
    json!({"type": "user", "message": {"role": "user", "content": content}})
}

pub(crate) fn prompt(text: &str) -> Value {
    user(json!(text))
}

pub(crate) fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// One block of the response `id`, which has 10 input tokens.
pub(crate) fn row(id: &str, output_tokens: u64, block: Value) -> Value {
    let usage = json!({"input_tokens": 10, "output_tokens": output_tokens});
    let message =
        json!({"id": id, "role": "assistant", "model": "m", "content": [block], "usage": usage});
    json!({"type": "assistant", "message": message})
}

pub(crate) fn reply(id: &str, words: &str) -> Value {
    row(id, 1, text(words))
}

pub(crate) fn synthetic(words: &str) -> Value {
    let mut record = reply("filler", words);
    record["message"]["model"] = json!("<synthetic>");
    record
}

pub(crate) fn call(response: &str, id: &str, tool: &str, input: Value) -> Value {
    row(response, 1, json!({"type": "tool_use", "id": id, "name": tool, "input": input}))
}

pub(crate) fn result(id: &str, content: &str, is_error: bool) -> Value {
    user(
        json!([{"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error}]),
    )
}

pub(crate) fn queue(operation: &str, content: Option<&str>) -> Value {
    json!({"type": "queue-operation", "operation": operation, "content": content})
}

pub(crate) fn slash_command(name: &str, arguments: &str) -> Value {
    prompt(&format!(
        "<command-message>{name}</command-message>\n<command-name>/{name}</command-name>\n\
         <command-args>{arguments}</command-args>"
    ))
}

/// Hangs a record under the one on a line of a [`transcript`].
pub(crate) fn under(line: usize, record: Value) -> Value {
    with(record, json!({"parentUuid": format!("u{line}")}))
}

pub(crate) fn boundary() -> Value {
    json!({"type": "system", "subtype": "compact_boundary", "parentUuid": null})
}

pub(crate) fn summary(words: &str) -> Value {
    with(prompt(words), json!({"isCompactSummary": true}))
}
