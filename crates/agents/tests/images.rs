//! Images, where each agent puts them.

use backtrail_agents::find_images;
use serde_json::{Value, json};

const GIF: &str = "R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==";

/// The line of each image in some records, and its call.
fn found(records: &[Value]) -> Vec<(u64, Option<String>)> {
    let (text, mut all): (String, _) =
        (records.iter().map(|it| format!("{it}\n")).collect(), vec![]);
    find_images(&mut text.as_bytes(), 5..7, &mut |it| all.push((it.line, it.call)))
        .expect("it is in memory");
    all
}

#[test]
fn each_dialects_images_are_found_with_their_calls() {
    let url = format!("data:image/png;base64,{GIF}");
    let block = json!({"type": "image", "source": {"data": GIF}});
    let claude = [
        json!({"message": {"content": [block]}}),
        json!({"message": {"content": [{"tool_use_id": "c", "content": [block]}]}, "toolUseResult": [block]}),
    ];
    let codex = [
        json!({"payload": {"content": [{"image_url": url}]}}),
        json!({"payload": {"call_id": "c", "output": [{"image_url": url}]}}),
    ];
    let gemini = [
        json!({"content": [{"inlineData": {"data": GIF}}]}),
        json!({"content": [{"functionResponse": {"id": "c"}}, {"inlineData": {"data": GIF}}]}),
    ];
    let opencode = [
        json!({"parts": [{"type": "file", "url": url}]}),
        json!({"parts": [{"callID": "c", "state": {"attachments": [{"url": url}]}}]}),
    ];
    let pi = [
        json!({"message": {"content": [{"data": GIF}]}}),
        json!({"message": {"toolCallId": "c", "content": [{"data": GIF}]}}),
    ];
    for [prompt, result] in [claude, codex, gemini, opencode, pi] {
        assert_eq!(found(&[prompt.clone(), result, prompt]), [(5, None), (6, Some("c".into()))]);
    }
    let copilot = [
        json!({"data": {"assetId": "a", "data": GIF}}),
        json!({"data": {"toolCallId": "c", "result": {"binaryResultsForLlm": [{"assetId": "a"}]}}}),
    ];
    assert_eq!(found(&copilot), [(6, Some("c".into()))]);
}
