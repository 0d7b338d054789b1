//! Mends the content of one message, which the model's API would refuse.

use backtrail_transcript::FindingCode;
use serde_json::{Value, json};

use super::images;
use crate::claude_code::record::attachment_text;

/// A real signature is several times as long.
const MIN_SIGNATURE_LENGTH: usize = 64;
const NO_OUTPUT: &str = "(The tool failed, and no message was recorded.)";

/// Something that was wrong with a message.
pub(super) struct Fault {
    pub code: FindingCode,
    pub message: String,
    /// Whether the agent sends it as it is, and never gets over the refusal.
    pub is_fatal: bool,
}

/// Mends messages, and keeps their faults until they are taken.
pub(super) struct Mender {
    /// How many images the conversation has.
    pub images: usize,
    pub faults: Vec<Fault>,
}

impl Mender {
    /// Mends a message's content, and says whether any is left.
    pub(super) fn content(&mut self, content: &mut Value, is_reply: bool) -> bool {
        let blocks = match content {
            Value::String(text) if !is_reply && !text.trim().is_empty() => return true,
            Value::String(text) if !text.trim().is_empty() => {
                *content = json!([text_block(text)]);
                self.note(FindingCode::MissingField, false);
                return true;
            }
            Value::Array(blocks) if !blocks.is_empty() => blocks,
            other => {
                self.note(FindingCode::EmptyMessage, !is_reply && other.is_string());
                return false;
            }
        };
        // Models do write a blank line as a block of its own, and the agent expects that.
        if is_reply && matches!(&blocks[..], [only] if is_blank(only)) {
            return true;
        }
        blocks.retain_mut(|block| self.block(block, is_reply));
        let is_other = |block: &Value| block["type"] != "tool_result";
        if !blocks.is_sorted_by_key(is_other) {
            blocks.sort_by_key(is_other);
            self.note(FindingCode::MisplacedResult, true);
        }
        !blocks.is_empty()
    }

    /// Says whether the block stays.
    fn block(&mut self, block: &mut Value, is_reply: bool) -> bool {
        match block["type"].as_str() {
            None => self.note(FindingCode::MissingField, false),
            Some("text") if is_blank(block) => {
                self.note(FindingCode::EmptyText, is_reply && block["text"] != "");
            }
            Some("thinking") if !is_signature(&block["signature"]) => {
                self.note(FindingCode::UnusableReasoning, false);
            }
            Some("redacted_thinking") if !is_signature(&block["data"]) => {
                self.note(FindingCode::UnusableReasoning, false);
            }
            Some(kind) => {
                match kind {
                    "tool_use" => self.input(&mut block["input"]),
                    "tool_result" => self.result(block),
                    "image" => self.image(block),
                    _ => {}
                }
                return true;
            }
        }
        false
    }

    fn input(&mut self, input: &mut Value) {
        if input.is_object() {
            return;
        }
        self.note(FindingCode::InputNotObject, false);
        let parsed = input.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        *input = match (parsed.filter(Value::is_object), input.take()) {
            (Some(object), _) => object,
            (None, Value::Null) => json!({}),
            (None, other) => json!({"input": other}),
        };
    }

    fn result(&mut self, result: &mut Value) {
        if let Some(Value::Array(blocks)) = result.get_mut("content") {
            let count = blocks.len();
            blocks.retain(|block| !is_blank(block));
            if blocks.len() < count {
                self.note(FindingCode::EmptyText, true);
            }
            blocks.iter_mut().filter(|block| block["type"] == "image").for_each(|b| self.image(b));
        }
        let content = &result["content"];
        let is_empty =
            content.is_null() || content == "" || content.as_array().is_some_and(Vec::is_empty);
        if is_empty && result["is_error"] == true {
            result["content"] = NO_OUTPUT.into();
            self.note(FindingCode::EmptyResult, true);
        }
    }

    fn image(&mut self, block: &mut Value) {
        let fault = images::mend(block, self.images);
        self.faults.extend(fault.map(|(code, message)| Fault { code, message, is_fatal: false }));
    }

    pub(super) fn note(&mut self, code: FindingCode, is_fatal: bool) {
        self.faults.push(Fault { code, message: code.message().to_owned(), is_fatal });
    }
}

/// Takes from a journal's redacted record what no longer holds, and says whether there was any.
///
/// Reasoning may have lost its signature, and the bytes of attachments are never recorded.
pub(super) fn drop_spoiled(record: &mut Value) -> bool {
    let Some(Value::Array(blocks)) = record.pointer_mut("/message/content") else { return false };
    let count = blocks.len();
    blocks.retain(|block| block["type"] != "thinking" || block["signature"] != "");
    let mut is_spoiled = blocks.len() < count;
    for block in blocks.iter_mut().filter(|block| block["type"] == "attachment") {
        *block = text_block(&attachment_text(block["name"].as_str().unwrap_or_default()));
        is_spoiled = true;
    }
    is_spoiled
}

/// Turns a result with no call into blocks that any user message may have.
pub(super) fn quote(mut result: Value) -> Vec<Value> {
    let outcome = if result["is_error"] == true { "error" } else { "result" };
    let heading = text_block(&format!("[A tool's {outcome}, whose call is not on record:]"));
    let body = match result["content"].take() {
        Value::Array(blocks) => blocks,
        Value::String(text) => vec![text_block(&text)],
        Value::Null => Vec::new(),
        other => vec![text_block(&other.to_string())],
    };
    let as_plain = |block: Value| match block["type"].as_str() {
        Some("text" | "image" | "document") => block,
        _ => text_block(&block.to_string()),
    };
    [heading]
        .into_iter()
        .chain(body.into_iter().filter(|block| !is_blank(block)).map(as_plain))
        .collect()
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn is_blank(block: &Value) -> bool {
    block["type"] == "text" && block["text"].as_str().is_none_or(|text| text.trim().is_empty())
}

/// Only the vendor can verify a signature, so this goes by its form: whole, standard base64.
fn is_signature(value: &Value) -> bool {
    value.as_str().is_some_and(|text| {
        let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || b"+/".contains(&byte);
        text.len() >= MIN_SIGNATURE_LENGTH
            && text.len() % 4 == 0
            && text.trim_end_matches('=').bytes().all(is_digit)
    })
}
