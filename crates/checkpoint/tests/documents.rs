use backtrail_checkpoint::record::{
    AssetManifest, CompactLine, Document, DocumentError, RootRecord, SessionRecord, TaskCheckpoint,
    TaskRecord, TaskStep,
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::memory::{ID, session};

const TIME: &str = "2026-02-03T04:05:06.123456789Z";

type Rewrite = fn(&Value) -> Result<Value, DocumentError>;

fn rewrite<T: Document>(value: &Value) -> Result<Value, DocumentError> {
    let document = T::from_json(value.to_string().as_bytes())?;
    Ok(serde_json::from_slice(&document.to_json()).unwrap())
}

/// One of each document, with every field set.
fn samples() -> Vec<(Rewrite, Value)> {
    let figures = json!({"input_tokens": 1, "cache_creation_tokens": 2, "cache_read_tokens": 3,
        "output_tokens": 4, "api_call_count": 5, "model": "m"});
    let mut usage = figures.clone();
    usage["subagent_tokens"] = figures.clone();
    usage["subagent_tokens_complete"] = json!(false);
    usage["by_model"] = json!([figures]);
    let redaction = json!({"replacements": 3, "layers": {"pii": 3}, "custom_rules_active": true,
        "pii": {"email": 3}});
    let attribution = json!({"calculated_at": TIME, "agent_lines": 1, "agent_removed": 0,
        "human_added": 3, "human_modified": 4, "human_removed": 5, "total_committed": 6,
        "total_lines_changed": 7, "agent_percentage": 14.285714285714286, "metric_version": 2});
    let root = json!({
        "cli_version": "dev", "checkpoint_id": ID, "checkpoint_version": "branch-v1",
        "strategy": "manual-commit", "branch": "main", "commit_sha": "c0", "checkpoints_count": 2,
        "files_touched": ["a"], "token_usage": usage, "redaction": redaction,
        "sessions": [{"metadata": "/0/m", "transcript": "/0/f", "compact_transcript": "/0/t",
            "content_hash": "/0/h", "prompt": "", "assets_manifest": "/0/a"}],
        "linked_commits": [{"sha": "c1", "repo": "r"}], "combined_attribution": attribution,
        "has_review": true, "has_investigation": true, "imported": true, "backtrail_format": 1,
    });
    let skill = json!({"id": "e", "event_type": "tool_invocation", "skill": {"name": "n"},
        "source": {"agent": "pi", "signal": "skill_tool_use", "confidence": "explicit"},
        "turn_id": "t", "timestamp": TIME, "native": {"k": "v"},
        "transcript_anchor": {"unit": "line", "start": 1, "end": 2, "entry_ids": ["u"],
            "tool_use_id": "c"},
        "collapse": {"target": "tool_pair", "label": "l", "default_collapsed": false}});
    let summary = json!({"intent": "i", "outcome": "o", "friction": ["f"], "open_items": [],
        "learnings": {"repo": ["r"], "workflow": ["w"],
            "code": [{"path": "p", "line": 1, "end_line": 2, "finding": "f"}]}});
    let at_prompt = json!({"checkpoint_number": 1, "user_lines_added": 2, "user_lines_removed": 3,
        "agent_lines_added": 4, "agent_lines_removed": 5, "user_added_per_file": {"a": 2},
        "user_removed_per_file": {"a": 3}});
    let session = json!({
        "cli_version": "dev", "checkpoint_id": ID, "strategy": "manual-commit", "branch": "main",
        "commit_sha": "c0", "session_id": "s", "created_at": TIME, "checkpoints_count": 2,
        "save_step_count": 1, "files_touched": ["a"], "agent": "Pi", "model": "", "turn_id": "t",
        "is_task": true, "tool_use_id": "c", "checkpoint_transcript_start": 4,
        "transcript_lines_at_start": 4, "transcript_identifier_at_start": "u",
        "compact_transcript_start": 0, "token_usage": usage, "redaction": redaction,
        "skill_events_version": 1, "skill_events": [skill], "summary": summary,
        "session_metrics": {"duration_ms": 1, "turn_count": 2, "context_tokens": 3,
            "context_window_size": 4},
        "initial_attribution": attribution, "prompt_attributions": [at_prompt],
        "kind": "agent_review", "review_skills": ["r"], "review_prompt": "p",
        "investigate_run_id": ID, "investigate_topic": "t",
    });
    let task = json!({"tool_use_id": "c", "agent_id": "a", "subagent_type": "Explore",
        "task_description": "d", "files": ["a"], "token_usage": usage, "started_at": TIME,
        "completed_at": TIME, "transcript_unavailable_reason": "gone"});
    let line = |content: Value| {
        json!({"v": 1, "agent": "pi", "cli_version": "dev", "type": "assistant", "ts": TIME,
            "id": "m", "model": "m", "input_tokens": 1, "output_tokens": 2, "cache_read_tokens": 3,
            "cache_write_tokens": 4, "cache_write_5m_tokens": 5, "cache_write_1h_tokens": 6,
            "reasoning_tokens": 7, "content": content})
    };
    let blocks = json!([{"id": "u", "text": ""}, {"type": "tool_use", "name": "Read", "input": [1],
        "result": {"output": "o", "status": "success", "matchCount": 2,
            "file": {"filePath": "p", "numLines": 3}}}]);
    let assets = json!({"version": 1,
        "assets": [{"name": "img-1.png", "media_type": "image/png", "size": 1, "sha256": "00"}]});
    vec![
        (rewrite::<RootRecord>, root),
        (rewrite::<SessionRecord>, session),
        (rewrite::<TaskRecord>, task),
        (
            rewrite::<TaskCheckpoint>,
            json!({"session_id": "s", "tool_use_id": "c", "checkpoint_uuid": "u", "agent_id": ""}),
        ),
        (
            rewrite::<TaskStep>,
            json!({"type": "TodoWrite", "tool_use_id": "c", "timestamp": TIME, "data": [1]}),
        ),
        (rewrite::<AssetManifest>, assets),
        (rewrite::<CompactLine>, line(blocks)),
        (rewrite::<CompactLine>, line(json!("text"))),
        (rewrite::<CompactLine>, line(Value::Null)),
    ]
}

/// Calls `visit` on each object that has fixed keys, innermost first.
fn each_object(value: &mut Value, visit: &mut impl FnMut(&mut serde_json::Map<String, Value>)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_object(item, visit)),
        Value::Object(object) => {
            for (key, inner) in object.iter_mut() {
                if !matches!(&**key, "layers" | "pii" | "native") && !key.ends_with("per_file") {
                    each_object(inner, visit);
                }
            }
            visit(object);
        }
        _ => {}
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any::<String>().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((".{0,4}", inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(crate::seeded(64))]

    #[test]
    fn every_field_and_unknown_key_survives_a_rewrite(key in "x-.{0,6}", value in any_json()) {
        for (rewrite, mut sample) in samples() {
            each_object(&mut sample, &mut |object| drop(object.insert(key.clone(), value.clone())));
            prop_assert_eq!(rewrite(&sample), Ok(sample));
        }
    }

    #[test]
    fn whatever_can_be_read_is_stable_after_one_rewrite(seed: u64, value in any_json()) {
        let mut rng = fastrand::Rng::with_seed(seed);
        for (rewrite, mut sample) in samples() {
            each_object(&mut sample, &mut |object| {
                object.retain(|_, field| {
                    match rng.u8(..100) {
                        0 => field.clone_from(&value),
                        1..10 => *field = Value::Null,
                        _ => {}
                    }
                    rng.u8(..10) > 0
                });
            });
            if let Ok(once) = rewrite(&sample) {
                prop_assert_eq!(rewrite(&once), Ok(once));
            }
        }
    }
}

#[test]
fn no_field_of_the_format_is_merely_unknown() {
    fn debug<T: Document + std::fmt::Debug>(index: usize) -> String {
        format!("{:?}", T::from_json(samples()[index].1.to_string().as_bytes()).unwrap())
    }
    for text in [
        debug::<RootRecord>(0),
        debug::<SessionRecord>(1),
        debug::<TaskRecord>(2),
        debug::<TaskCheckpoint>(3),
        debug::<TaskStep>(4),
        debug::<AssetManifest>(5),
        debug::<CompactLine>(6),
    ] {
        assert_eq!(text.matches("unknown: ").count(), text.matches("unknown: {}").count());
    }
}

#[test]
fn empty_fields_are_left_out_unless_the_format_wants_them() {
    let mut record = session("s", 0).record;
    record.cli_version = Some(String::new());
    record.set_transcript_start(3);
    let expected = r#"{
  "checkpoint_id": "a1b2c3d4e5f6",
  "session_id": "s",
  "strategy": "manual-commit",
  "created_at": "1970-01-01T00:00:00Z",
  "checkpoints_count": 1,
  "files_touched": [],
  "model": "",
  "checkpoint_transcript_start": 3,
  "transcript_lines_at_start": 3,
  "backtrail_format": 1
}
"#;
    assert_eq!(String::from_utf8(record.to_json()).unwrap(), expected);
    assert_eq!(CompactLine::default().to_json().split_inclusive(|b| *b == b'\n').count(), 1);
}

#[test]
fn nulls_old_names_and_zone_offsets_are_understood() {
    let stored = json!({"checkpoint_id": ID, "session_id": "s", "branch": "", "files_touched": null,
        "created_at": "2026-01-01T10:00:00+02:00", "steps_count": 4, "transcript_lines_at_start": 9,
        "transcript_uuid_at_start": "u", "redaction": {"layers": null},
        "summary": {"friction": null, "learnings": {"code": null}}});
    let record = SessionRecord::from_json(stored.to_string().as_bytes()).unwrap();
    assert_eq!(record.created_at.to_string(), "2026-01-01T08:00:00Z");
    assert_eq!((record.checkpoints_count, record.transcript_start()), (4, 9));
    assert_eq!(record.transcript_identifier_at_start.as_deref(), Some("u"));
    assert_eq!((record.branch, record.files_touched), (None, Vec::new()));
}

#[test]
fn errors_give_a_position_and_no_text() {
    let error = |json: &str| RootRecord::from_json(json.as_bytes()).unwrap_err().to_string();
    assert_eq!(error("{\n\"private"), "the JSON is damaged at line 2, column 8");
    assert_eq!(
        error(r#"{"checkpoints_count": "private"}"#),
        "a value is missing, repeated or invalid at line 1, column 31"
    );
    assert_eq!(
        error(r#"{"checkpoint_id": 7, "backtrail_format": 2}"#),
        "it has format 2, and this version of Backtrail reads only up to 1"
    );
}
