use backtrail_transcript::{Message, MessageKind, ToolCall, ToolKind, Usage};
use serde_json::{Value, json};

fn usage(value: Value) -> Usage {
    serde_json::from_value(value).expect("it is a usage record")
}

#[test]
fn usage_always_has_its_five_counts_and_keeps_unknown_keys() {
    let zero = json!({
        "input_tokens": 0, "cache_creation_tokens": 0, "cache_read_tokens": 0,
        "output_tokens": 0, "api_call_count": 0,
    });
    assert_eq!(json!(usage(json!({"by_model": null, "subagent_tokens": null}))), zero);

    let mut full = zero.clone();
    full["subagent_tokens"] = zero.clone();
    full["subagent_tokens"]["later"] = json!([1]);
    full["subagent_tokens_complete"] = json!(false);
    full["model"] = json!("m");
    full["by_model"] = json!([zero]);
    full["cost"] = json!({"usd": 0.5});
    assert_eq!(json!(usage(full.clone())), full);
}

#[test]
fn usage_adds_up_every_part_and_saturates() {
    let first = usage(json!({
        "input_tokens": u64::MAX, "output_tokens": 1, "api_call_count": 1, "model": "a",
        "subagent_tokens_complete": true, "by_model": [{"model": "a", "output_tokens": 1}],
    }));
    let second = usage(json!({
        "input_tokens": 5, "output_tokens": 2, "api_call_count": 2, "model": "b",
        "subagent_tokens": {"output_tokens": 7}, "subagent_tokens_complete": false,
        "by_model": [{"model": "b", "output_tokens": 1}, {"model": "a", "output_tokens": 1}],
    }));
    let expected = usage(json!({
        "input_tokens": u64::MAX, "output_tokens": 3, "api_call_count": 3,
        "subagent_tokens": {"output_tokens": 7}, "subagent_tokens_complete": false,
        "by_model": [{"model": "a", "output_tokens": 2}, {"model": "b", "output_tokens": 1}],
    }));
    assert_eq!([&first, &second].into_iter().sum::<Usage>(), expected);
    assert_eq!(Usage::default() + &first + Usage::default(), first);
    assert_eq!((second.total_tokens(), expected.total_tokens()), (14, u64::MAX));
}

#[test]
fn a_message_has_four_keys_and_a_silent_debug_form() {
    let mut message = Message::new(MessageKind::Reply, "private", 3);
    message.timestamp = Some("2026-01-02T03:04:05Z".parse().unwrap());
    message.tool_calls.push(ToolCall::new("t1", "Bash", ToolKind::Shell, json!("private")));
    let call = json!({
        "id": "t1", "name": "Bash", "kind": "shell", "subject": "", "input": "private",
        "result": null, "is_error": false,
    });
    assert_eq!(
        json!(message),
        json!({
            "role": "assistant", "text": "private", "tool_calls": [call],
            "timestamp": "2026-01-02T03:04:05Z",
        })
    );
    assert!(!format!("{message:?}").contains("private"));
}
