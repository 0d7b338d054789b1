//! Reads the values that most formats have. One of the wrong type reads as absent.

use jiff::Timestamp;
use serde_json::Value;

use super::{Entry, Reply};
use crate::tally::Tokens;
use crate::tools::Toolbox;

/// A string that is not empty.
pub(crate) fn string(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

pub(crate) fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// A date, or a number of milliseconds.
pub(crate) fn time(value: &Value) -> Option<Timestamp> {
    word(value).parse().ok().or_else(|| Timestamp::from_millisecond(value.as_i64()?).ok())
}

/// Spells a time as the agents do.
pub(crate) fn date(time: Timestamp) -> String {
    format!("{time:.3}")
}

/// The text of a string or of a list of blocks. An image reads as `[image]`.
pub(crate) fn text(content: &Value) -> String {
    fn of_block(block: &Value) -> Option<&str> {
        let is_image = word(&block["type"]).ends_with("image") || block["inlineData"].is_object();
        let is_thought = block["thought"] == true || block["type"] == "reasoning";
        let text = block.as_str().or(block["text"].as_str()).filter(|_| !is_thought);
        text.or(is_image.then_some("[image]"))
    }
    let blocks = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice);
    blocks.iter().filter_map(of_block).collect::<Vec<_>>().join("\n")
}

/// Joins the strings under one key of some blocks.
pub(crate) fn paragraphs(blocks: &Value, key: &str) -> String {
    list(blocks).iter().filter_map(|block| block[key].as_str()).collect::<Vec<_>>().join("\n\n")
}

/// Puts tokens in Backtrail's meaning, from an `input` that includes the cache's.
pub(crate) fn without_cache(input: u64, written: u64, read: u64, output: u64) -> Tokens {
    [input.saturating_sub(written).saturating_sub(read), written, read, output]
}

/// Reads a response in Anthropic's blocks.
pub(crate) fn anthropic_reply(content: &Value, tools: &Toolbox) -> Reply {
    let calls = list(content).iter().filter(|block| block["type"] == "tool_use");
    let call = |it: &Value| tools.call(word(&it["id"]), word(&it["name"]), it["input"].clone());
    let (text, reasoning) = (text(content), paragraphs(content, "thinking"));
    Reply { text, reasoning, calls: calls.map(call).collect(), ..Reply::default() }
}

/// Adds the results among Anthropic's blocks.
pub(crate) fn add_anthropic_results(content: &Value, entry: &mut Entry) {
    for block in list(content).iter().filter(|block| block["type"] == "tool_result") {
        let is_error = block["is_error"] == true;
        entry.add_result(word(&block["tool_use_id"]), text(&block["content"]), is_error);
    }
}
