//! How the records that are no messages fold.

use backtrail_transcript::recovery::Dialect::Journal;
use backtrail_transcript::recovery::{Metadata, Worktree};
use serde_json::{Value, json};

use crate::log::Log;

/// A record that is told from its like by `n`.
fn record(kind: &str, n: u32) -> Value {
    json!({"type": kind, "sessionId": "s", "n": n})
}

/// Folds records that a compaction follows, so that they lie in the part which is discarded.
fn fold(records: impl IntoIterator<Item = Value>) -> Metadata {
    let log = records.into_iter().fold(Log::of("a b"), Log::line).boundary("B").talk("sum");
    assert_eq!(log.sound(Journal), "B sum");
    log.load(Journal).metadata
}

fn snapshot(log: Log, message: &str, of: &str, n: u32) -> Log {
    log.line(json!({
        "type": "file-history-snapshot",
        "messageId": message,
        "snapshot": {"messageId": of, "n": n},
    }))
}

#[test]
fn a_file_without_metadata_has_none() {
    assert_eq!(fold([record("novel", 1)]), Metadata::default());
}

#[test]
fn each_session_keeps_the_last_of_a_type() {
    let kinds = "custom-title ai-title last-prompt task-summary tag agent-name agent-color \
                 agent-setting mode pr-link";
    let other = |kind| json!({"type": kind, "sessionId": "other"});
    let metadata = fold(kinds.split(' ').flat_map(|k| [record(k, 1), record(k, 2), other(k)]));
    for kind in kinds.split(' ') {
        assert_eq!(metadata.latest("s", kind), Some(&record(kind, 2)));
        assert_eq!(metadata.latest("other", kind), Some(&other(kind)));
        assert_eq!(metadata.latest("third", kind), None);
    }
}

#[test]
fn each_leaf_keeps_its_last_summary() {
    let summary = |leaf, text| json!({"type": "summary", "leafUuid": leaf, "summary": text});
    let metadata = fold([summary("a", "One"), summary("b", "Two"), summary("a", "Three")]);
    assert_eq!(json!(metadata.summaries), json!({"a": "Three", "b": "Two"}));
}

#[test]
fn a_work_tree_was_never_recorded_was_left_or_is_still_in_use() {
    let state = |tree| json!({"type": "worktree-state", "sessionId": "s", "worktreeSession": tree});
    let tree = json!({"path": "/tree"});
    let [inside, left] = [&tree, &Value::Null].map(state);
    assert_eq!(fold([]).worktree("s"), Worktree::NeverRecorded);
    assert_eq!(fold([inside.clone(), left.clone()]).worktree("s"), Worktree::Left);
    assert_eq!(fold([left, inside]).worktree("s"), Worktree::Inside(&tree));
}

#[test]
fn file_history_is_that_of_the_conversation_in_its_order() {
    let log = Log::of("a b old").under("b").talk("c d");
    let log = ["c", "old", "a"].into_iter().fold(log, |log, uuid| snapshot(log, uuid, uuid, 1));
    let history = |log: &Log| json!(log.load(Journal).metadata.file_history);
    let expected = |a, c| json!([{"messageId": "a", "n": a}, {"messageId": "c", "n": c}]);
    assert_eq!(history(&log), expected(1, 1));

    // An update is filed under the message that it replaces, or under the one that caused it.
    let update = || json!({"isSnapshotUpdate": true});
    let log = snapshot(snapshot(log, "c", "c", 2).with(update()), "d", "a", 3).with(update());
    assert_eq!(history(&log), expected(3, 2));
}

#[test]
fn replacements_are_grouped_by_agent_or_else_by_session() {
    let replace = |agent: Option<&str>, list: &[u32]| {
        let mut record = record("content-replacement", 0);
        (record["agentId"], record["replacements"]) = (agent.into(), list.into());
        record
    };
    let metadata = fold([replace(None, &[1, 2]), replace(Some("x"), &[3]), replace(None, &[1])]);
    assert_eq!(json!(metadata.session_replacements), json!({"s": [1, 2, 1]}));
    assert_eq!(json!(metadata.agent_replacements), json!({"x": [3]}));
}

#[test]
fn a_boundary_clears_the_context_collapse() {
    let commit = |n| record("marble-origami-commit", n);
    let state = |n| record("marble-origami-snapshot", n);
    assert_eq!(fold([commit(1), state(1)]), Metadata::default());

    let log = Log::of("a b").line(commit(1)).boundary("B").keeping("b", "b", "sum").talk("sum");
    let log = [commit(2), state(2), commit(2), state(3)].into_iter().fold(log, Log::line);
    let metadata = log.load(Journal).metadata;
    assert_eq!(metadata.collapse_commits, [commit(2), commit(2)]);
    assert_eq!(metadata.collapse_snapshot, Some(state(3)));
}

#[test]
fn logs_keep_every_record_and_attribution_the_last() {
    let kinds = ["queue-operation", "speculation-accept", "usage", "attribution-snapshot"];
    let all = |kind| [1, 1, 2].map(|n| record(kind, n));
    let metadata = fold(kinds.into_iter().flat_map(all));
    assert_eq!(metadata.queue_operations, all("queue-operation"));
    assert_eq!(metadata.speculation_accepts, all("speculation-accept"));
    assert_eq!(metadata.usage, all("usage"));
    assert_eq!(metadata.attribution, Some(record("attribution-snapshot", 2)));
}

#[test]
fn a_rejected_attachment_and_a_turn_count_once() {
    let rejected = |id| json!({"type": "attachment-quarantine", "attachmentId": id, "digest": "d"});
    let turn = |id, n| json!({"type": "turn-result", "turnId": id, "n": n});
    let metadata = fold([rejected("x"), rejected("y"), rejected("x")]);
    assert_eq!(json!(metadata.quarantined), json!([["x", "d"], ["y", "d"]]));
    let metadata = fold([turn("t", 1), turn("u", 2), turn("t", 3)]);
    assert_eq!(json!(metadata.turn_results), json!({"t": turn("t", 3), "u": turn("u", 2)}));
}
