use backtrail_checkpoint::record::{
    Attribution, FileLines, LineAuthor, LineRecord, LineRun, LinkedCommit, RedactionCounts,
    SessionMetrics, SkillEvent, Summary,
};
use backtrail_checkpoint::{
    BackfillAttribution, BackfillSummary, HashCheck, Outcome, PersistentStore as _, Usage,
    WriteRequest, WriteSession,
};
use proptest::prelude::*;
use serde_json::json;

use crate::memory::{ID, Memory, backfill, drain, id, session, source, text};

fn masks(count: u64) -> Option<RedactionCounts> {
    let mut counts = RedactionCounts::default();
    counts.replacements = count;
    Some(counts)
}

fn full_session(name: &str, second: i64) -> WriteSession {
    let mut request = session(name, second);
    request.record.branch = Some(format!("branch-{name}"));
    request.record.files_touched = vec![name.into(), "shared".into()];
    request.record.token_usage = Some(Usage::of_call(1, 2, 3, 4));
    request.record.redaction = masks(2);
    request.transcript = Some(source(format!("{name}\n")));
    request.prompts = vec![text("one"), text("two")];
    request.linked_commits = vec![LinkedCommit::new(name), LinkedCommit::new("both")];
    request
}

fn summarize(name: &str) -> BackfillSummary {
    let mut summary = Summary::default();
    summary.intent = text("tidy up");
    BackfillSummary::new(id(), name.parse().unwrap(), summary)
}

#[test]
fn the_root_record_sums_up_the_slots() {
    let store = Memory::default();
    store.send(full_session("z", 1));
    let mut review = full_session("a", 2);
    review.record.kind = Some("agent_review".into());
    review.record.cli_version = Some("v2".into());
    (review.transcript, review.prompts) = (Some(source("")), Vec::new());
    store.send(review);

    let expected = json!({
        "cli_version": "v2", "checkpoint_id": ID, "strategy": "manual-commit", "branch": "branch-a",
        "checkpoints_count": 2, "files_touched": ["a", "shared", "z"],
        "sessions": [
            {"metadata": "/0/metadata.json", "transcript": "/0/full.jsonl",
                "content_hash": "/0/content_hash.txt", "prompt": "/0/prompt.txt"},
            {"metadata": "/1/metadata.json", "prompt": ""},
        ],
        "token_usage": {"input_tokens": 2, "cache_creation_tokens": 4, "cache_read_tokens": 6,
            "output_tokens": 8, "api_call_count": 2},
        "redaction": {"replacements": 4, "layers": {}},
        "linked_commits": [{"sha": "z"}, {"sha": "both"}, {"sha": "a"}],
        "has_review": true, "backtrail_format": 1,
    });
    assert_eq!(store.json("metadata.json"), expected);
    assert_eq!(store.bytes("0/prompt.txt"), b"one\n\n---\n\ntwo");
    assert_eq!(store.checkpoint().verify(1).unwrap(), HashCheck::NoTranscript);

    let mut uncounted = full_session("a", 2);
    uncounted.record.redaction = None;
    store.send(uncounted);
    assert_eq!(store.checkpoint().root().redaction, None);
    assert!(store.checkpoint().root().has_review);
}

#[test]
fn a_session_replaces_its_own_slot() {
    let store = Memory::default();
    store.send(full_session("a", 1));
    store.send(full_session("b", 2));
    let before = store.checkpoint();
    store.send(session("a", 3));

    let after = store.checkpoint();
    assert_eq!(after.sessions().iter().map(|s| s.slot).collect::<Vec<_>>(), [1, 0]);
    assert!(after.transcript(0).unwrap().is_none() && after.prompts(0).unwrap().is_empty());
    assert_eq!(drain(after.transcript(1)), b"b\n");
    assert_eq!(after.root().linked_commits.len(), 3);
    assert_eq!(drain(before.transcript(0)), b"a\n");
    assert_eq!(after.prompts(2).unwrap_err().to_string(), "checkpoint a1b2c3d4e5f6 has no slot 2");
}

#[test]
fn a_backfill_replaces_only_what_it_gives() {
    let store = Memory::default();
    store.send(full_session("a", 1));
    store.send(full_session("b", 2));
    let other = store.bytes("1/metadata.json");
    assert_eq!(store.send(backfill("a")), Outcome::Unchanged);

    let mut request = backfill("a");
    request.transcript = Some(source("a\nmore\n"));
    let mut expected = store.json("0/metadata.json");
    store.send(request);
    assert_eq!(store.json("0/metadata.json"), expected);
    assert_eq!(store.checkpoint().prompts(0).unwrap().len(), 2);

    let mut metrics = SessionMetrics::default();
    metrics.turn_count = 3;
    let mut request = backfill("a");
    request.prompts = vec![text("three")];
    request.skill_events = vec![SkillEvent::default()];
    request.token_usage = Some(Usage::of_call(10, 0, 0, 0));
    request.session_metrics = Some(metrics);
    request.redaction = masks(5);
    request.model = Some("m".into());
    request.save_step_count = Some(2);
    store.send(request.clone());
    expected["skill_events"] = json!(request.skill_events);
    expected["skill_events_version"] = json!(1);
    expected["token_usage"] = json!(request.token_usage);
    expected["session_metrics"] = json!({"turn_count": 3});
    expected["redaction"]["replacements"] = json!(5);
    expected["model"] = json!("m");
    expected["save_step_count"] = json!(2);
    assert_eq!(store.json("0/metadata.json"), expected);

    let checkpoint = store.checkpoint();
    assert_eq!(drain(checkpoint.transcript(0)), b"a\nmore\n");
    assert_eq!(checkpoint.prompts(0).unwrap(), [text("three")]);
    assert_eq!(checkpoint.root().token_usage.as_ref().unwrap().input_tokens, 11);
    assert_eq!(checkpoint.root().redaction, masks(7));
    assert_eq!(store.bytes("1/metadata.json"), other);
}

#[test]
fn a_backfill_needs_its_checkpoint_and_session() {
    let store = Memory::default();
    let absent = "checkpoint a1b2c3d4e5f6 does not exist";
    assert_eq!(store.refuse(backfill("a")), absent);
    assert_eq!(store.refuse(summarize("a")), absent);
    assert_eq!(store.refuse(BackfillAttribution::new(id())), absent);
    store.send(full_session("a", 1));
    let stranger = "checkpoint a1b2c3d4e5f6 does not hold session b";
    assert_eq!(store.refuse(backfill("b")), stranger);
    assert_eq!(store.refuse(summarize("b")), stranger);
}

#[test]
fn repeating_a_request_changes_nothing() {
    let store = Memory::default();
    let mut finish = backfill("b");
    finish.transcript = Some(source("longer"));
    finish.skill_events = vec![SkillEvent::default()];
    let mut lines = LineRecord::new("c".repeat(40), 1);
    let run = lines.files.push_mut(FileLines::default()).runs.push_mut(LineRun::new(
        3,
        LineAuthor::Human,
        None,
    ));
    run.hashes = vec![1, u64::MAX];
    let mut attribute = BackfillAttribution::new(id());
    (attribute.combined, attribute.lines) = (Some(Attribution::default()), Some(lines.clone()));
    let mut astray = attribute.clone();
    astray.lines.as_mut().unwrap().commit = "../0/metadata".into();
    let requests: [WriteRequest; _] = [
        full_session("a", 1).into(),
        full_session("b", 1).into(),
        finish.into(),
        summarize("b").into(),
        attribute.into(),
    ];
    for request in &requests {
        assert_eq!(store.send(request.clone()), Outcome::Written);
        assert_eq!(store.send(request.clone()), Outcome::Unchanged);
        assert_eq!(store.send(requests[0].clone()), Outcome::Unchanged);
    }
    let checkpoint = store.checkpoint();
    assert!(checkpoint.root().combined_attribution.is_some());
    assert_eq!(checkpoint.line_records().unwrap(), [lines]);
    assert!(store.refuse(astray).contains("no valid commit id"));
    assert_eq!(checkpoint.slot(0).unwrap().record.summary, None);
    assert_eq!(checkpoint.slot(1).unwrap().record.summary, Some(summarize("b").summary));
}

#[test]
fn a_record_that_could_not_be_read_back_is_refused() {
    let mut request = session("a", 1);
    request.record.unknown.insert("model".into(), json!("twice"));
    assert!(Memory::default().refuse(request).contains("repeated"));
}

#[test]
fn listing_is_newest_first_and_names_the_unreadable() {
    let store = Memory::default();
    for (name, second) in [("aaaaaaaaaaaa", 2), ("bbbbbbbbbbbb", 3), ("cccccccccccc", 1)] {
        let mut request = session("s", second);
        request.record.checkpoint_id = name.parse().unwrap();
        store.send(request);
    }
    store.plant("metadata.json", "{");
    let listing = store.list().unwrap();
    let ids: Vec<_> = listing.checkpoints.iter().map(|c| &c.id.as_str()[..1]).collect();
    assert_eq!(ids, ["b", "a", "c"]);
    assert_eq!(listing.unreadable.iter().map(|u| u.id.as_str()).collect::<Vec<_>>(), [ID]);
}

#[test]
fn debug_output_has_no_recorded_text() {
    let (mut first, mut second) = (session("s", 1), backfill("s"));
    (first.prompts, first.transcript) = (vec![text("private")], Some(source("private")));
    (second.prompts, second.transcript) = (first.prompts.clone(), first.transcript.clone());
    assert!(!format!("{first:?} {second:?}").contains("private"));
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn prompts_come_back_exactly(prompts in prop::collection::vec("(\n\n|---|é|\n\n---\n\n){0,4}", 0..4)) {
        let store = Memory::default();
        let mut request = session("s", 1);
        request.prompts = prompts.iter().map(|prompt| text(prompt)).collect();
        store.send(request.clone());
        prop_assert_eq!(store.checkpoint().prompts(0).unwrap(), request.prompts);
    }
}
