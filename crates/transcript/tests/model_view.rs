//! The view in which every call has exactly one result.

use backtrail_transcript::FindingCode::{CallWithoutResult, RepeatedResult, ResultWithoutCall};
use backtrail_transcript::recovery::Dialect::Journal;
use backtrail_transcript::recovery::{ModelView, Record};
use serde_json::json;

use crate::codes;
use crate::log::{Log, uuids};

fn two_calls() -> Log {
    Log::of("a").thinking("m", "think").call("m", "c1").call("m", "c2")
}

fn conversation(log: Log) -> Vec<Record> {
    log.load(Journal).conversation
}

#[test]
fn a_complete_conversation_is_its_own_view() {
    let records = conversation(two_calls().result("r2", "c2").result("r1", "c1").talk("b"));
    let view = ModelView::strict(&records).unwrap();
    assert_eq!((view.records, codes(&view.findings)), (records, vec![]));
}

#[test]
fn one_missing_result_becomes_an_error_of_unknown_outcome() {
    let records = conversation(two_calls().result("r2", "c2").talk("b"));
    let mut view = ModelView::of(&records);
    assert_eq!(codes(&view.findings), [(CallWithoutResult, 3)]);

    let added = view.records.remove(5);
    assert_eq!(view.records, records);
    assert_eq!((added.line, added.kind()), (0, "user"));
    let block = &added.value["message"]["content"][0];
    assert_eq!((&block["tool_use_id"], &block["is_error"]), (&json!("c1"), &json!(true)));
    assert!(block["content"].as_str().unwrap().contains("outcome is unknown"));

    let error = ModelView::strict(&records).unwrap_err();
    assert_eq!(error.call_ids, ["c1"]);
    assert_eq!(error.to_string(), "tool calls have no recorded result: c1");
}

#[test]
fn the_calls_of_a_response_with_no_result_are_left_out() {
    let view = ModelView::strict(&conversation(two_calls().talk("b"))).unwrap();
    assert_eq!(uuids(&view.records), "a think b");
    assert_eq!(codes(&view.findings), [(CallWithoutResult, 3), (CallWithoutResult, 4)]);
}

#[test]
fn a_result_with_no_call_and_a_second_result_are_left_out() {
    let log = Log::of("a").results("early", "c1").call("m", "c1").results("r1", "c1");
    let view = ModelView::of(&conversation(log.results("again", "c1").results("stray", "lost")));
    assert_eq!(uuids(&view.records), "a c1 r1");
    let expected = [(ResultWithoutCall, 2), (RepeatedResult, 5), (ResultWithoutCall, 6)];
    assert_eq!(codes(&view.findings), expected);
}

#[test]
fn a_record_keeps_its_other_results() {
    let view = ModelView::of(&conversation(two_calls().results("r", "c1 lost c1 c2")));
    let blocks = view.records[4].value["message"]["content"].as_array().unwrap();
    assert_eq!(blocks.iter().map(|block| &block["tool_use_id"]).collect::<Vec<_>>(), ["c1", "c2"]);
}

#[test]
fn a_call_with_no_id_is_left_out_since_nothing_can_answer_it() {
    let log = Log::of("a").call("m", "c1").part("m", "nameless", json!({"type": "tool_use"}));
    let view = ModelView::of(&conversation(log.results("r1", "c1")));
    assert_eq!(uuids(&view.records), "a c1 r1");
    assert_eq!(codes(&view.findings), [(CallWithoutResult, 3)]);
}
