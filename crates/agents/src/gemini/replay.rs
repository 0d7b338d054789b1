//! Replays Gemini's log into the single document of its older versions.

use serde_json::{Map, Value};

use super::dialect::{is_header, is_message};
use crate::dialect::values::{list, text, word};

/// The session as Gemini would load it from `records`.
pub(super) fn replay(records: Vec<Value>) -> Value {
    let (mut head, mut messages) = (Map::new(), Map::new());
    let by_id = |message: &Value| (word(&message["id"]).to_owned(), message.clone());
    for record in &records {
        let set = if is_header(record) { record } else { &record["$set"] };
        if let Some(set) = set.as_object() {
            head.extend(set.clone());
            if let Some(Value::Array(listed)) = head.shift_remove("messages") {
                messages = listed.iter().filter(|it| is_message(it)).map(by_id).collect();
            }
        } else if is_message(record) {
            messages.extend([by_id(record)]);
        } else if let Some(first) = record["$rewindTo"].as_str() {
            messages = messages.into_iter().take_while(|(id, _)| id != first).collect();
        } else {
            patch(&mut messages, &record["$patch"]);
        }
    }
    head.insert("messages".into(), messages.into_values().filter_map(in_old_form).collect());
    head.into()
}

fn patch(messages: &mut Map<String, Value>, patch: &Value) {
    for update in [patch].into_iter().chain(list(&patch["updates"])) {
        let Some(message) = messages.get_mut(word(&update["id"])) else { continue };
        if let Some(content) = update.get("content") {
            message["content"] = content.clone();
        }
        let calls = message.get_mut("toolCalls").and_then(Value::as_array_mut);
        for call in calls.into_iter().flatten().filter_map(Value::as_object_mut) {
            let news = list(&update["toolCalls"]).iter().find(|it| it.get("id") == call.get("id"));
            call.extend(news.and_then(Value::as_object).cloned().unwrap_or_default());
        }
    }
    list(&patch["removeIds"]).iter().for_each(|id| drop(messages.shift_remove(word(id))));
    for id in list(&patch["orderIds"]) {
        let moved = messages.shift_remove_entry(word(id));
        messages.extend(moved);
    }
}

/// There, text is a string, and a tool's result is only in its call.
fn in_old_form(mut message: Value) -> Option<Value> {
    let parts = list(&message["content"]);
    let has = |key| move |part: &Value| part.get(key).is_some();
    if !parts.is_empty() && parts.iter().all(has("functionResponse")) {
        return None;
    }
    let has_calls = message["toolCalls"].is_array();
    let is_told = |part: &Value| has("text")(part) || has_calls && has("functionCall")(part);
    if message["content"].is_array() && parts.iter().all(is_told) {
        message["content"] = text(&message["content"]).into();
    }
    Some(message)
}
