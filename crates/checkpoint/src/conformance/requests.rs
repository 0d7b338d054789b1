//! What each request does.

use serde_json::json;

use super::elsewhere::Elsewhere;
use super::fixture::{
    ID, Subject, backfill, drain, full_session, id, masks, session, source, text,
};
use crate::record::{
    Attribution, FileLines, LineAuthor, LineRecord, LineRun, SessionMetrics, SkillEvent, Summary,
};
use crate::{
    Attachment, BackfillAttribution, BackfillKind, BackfillSummary, CopyCheckpoint, Error,
    HashCheck, Outcome, Usage, WriteRequest,
};

super::cases![
    the_root_record_sums_up_the_slots,
    a_session_replaces_its_own_slot,
    a_backfill_replaces_only_what_it_gives,
    a_backfill_needs_its_checkpoint_and_session,
    repeating_a_request_changes_nothing,
    a_record_that_could_not_be_read_back_is_refused,
    unknown_keys_survive_later_writes,
    a_kind_is_set_once,
    a_copy_arrives_whole,
];

fn summarize(name: &str) -> BackfillSummary {
    let summary = Summary { intent: text("tidy up"), ..Summary::default() };
    BackfillSummary::new(id(), name.parse().unwrap(), summary)
}

fn the_root_record_sums_up_the_slots(store: &Subject) {
    store.send(full_session("z", 1));
    let mut review = full_session("a", 2);
    review.record.kind = Some("agent_review".into());
    review.record.cli_version = Some("v2".into());
    (review.transcript, review.prompts) = (Some(source("")), Vec::new());
    store.send(review);

    // The paths start with the checkpoint's folder, which the backend chooses.
    let root = store.json("metadata.json");
    let first = root["sessions"][0]["metadata"].as_str().unwrap();
    let path = |name| format!("{}/{name}", first.strip_suffix("/0/metadata.json").unwrap());
    let expected = json!({
        "cli_version": "v2", "checkpoint_id": ID, "strategy": "manual-commit", "branch": "branch-a",
        "checkpoints_count": 2, "files_touched": ["a", "shared", "z"],
        "sessions": [
            {"metadata": path("0/metadata.json"), "transcript": path("0/full.jsonl"),
                "content_hash": path("0/content_hash.txt"), "prompt": path("0/prompt.txt")},
            {"metadata": path("1/metadata.json"), "prompt": ""},
        ],
        "token_usage": {"input_tokens": 2, "cache_creation_tokens": 4, "cache_read_tokens": 6,
            "output_tokens": 8, "api_call_count": 2},
        "redaction": {"replacements": 4, "layers": {}},
        "linked_commits": [{"sha": "z"}, {"sha": "both"}, {"sha": "a"}],
        "has_review": true, "backtrail_format": 1,
    });
    assert_eq!(root, expected);
    assert_eq!(store.bytes("0/prompt.txt"), b"one\n\n---\n\ntwo");
    assert_eq!(store.checkpoint().verify(1).unwrap(), HashCheck::NoTranscript);

    let mut uncounted = full_session("a", 2);
    uncounted.record.redaction = None;
    store.send(uncounted);
    assert_eq!(store.checkpoint().root().redaction, None);
    assert!(store.checkpoint().root().has_review);
}

fn a_session_replaces_its_own_slot(store: &Subject) {
    store.send(full_session("a", 1));
    store.send(full_session("b", 2));
    store.send(session("a", 3));

    let after = store.checkpoint();
    assert_eq!(after.sessions().iter().map(|s| s.slot).collect::<Vec<_>>(), [1, 0]);
    assert!(after.transcript(0).unwrap().is_none() && after.prompts(0).unwrap().is_empty());
    assert_eq!(drain(after.transcript(1)), b"b\n");
    assert_eq!(after.root().linked_commits.len(), 3);
    assert_eq!(after.prompts(2).unwrap_err().to_string(), "checkpoint a1b2c3d4e5f6 has no slot 2");
}

fn a_backfill_replaces_only_what_it_gives(store: &Subject) {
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

    let mut request = backfill("a");
    request.prompts = vec![text("three")];
    request.skill_events = vec![SkillEvent::default()];
    request.token_usage = Some(Usage::of_call(10, 0, 0, 0));
    request.session_metrics = Some(SessionMetrics { turn_count: 3, ..SessionMetrics::default() });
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

fn a_backfill_needs_its_checkpoint_and_session(store: &Subject) {
    let absent = "checkpoint a1b2c3d4e5f6 does not exist";
    assert_eq!(store.refuse(backfill("a")).to_string(), absent);
    assert_eq!(store.refuse(summarize("a")).to_string(), absent);
    assert_eq!(store.refuse(BackfillAttribution::new(id())).to_string(), absent);
    store.send(full_session("a", 1));
    let stranger = "checkpoint a1b2c3d4e5f6 does not hold session b";
    assert_eq!(store.refuse(backfill("b")).to_string(), stranger);
    assert_eq!(store.refuse(summarize("b")).to_string(), stranger);
}

fn repeating_a_request_changes_nothing(store: &Subject) {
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
        assert_eq!(store.reopen().send(requests[0].clone()), Outcome::Unchanged);
    }
    let checkpoint = store.checkpoint();
    assert!(checkpoint.root().combined_attribution.is_some());
    assert_eq!(checkpoint.line_records().unwrap(), [lines]);
    assert!(matches!(store.refuse(astray), Error::InvalidCommit { .. }));
    assert_eq!(checkpoint.slot(0).unwrap().record.summary, None);
    assert_eq!(checkpoint.slot(1).unwrap().record.summary, Some(summarize("b").summary));
}

fn a_record_that_could_not_be_read_back_is_refused(store: &Subject) {
    let mut request = session("a", 1);
    request.record.unknown.insert("model".into(), json!("twice"));
    assert!(matches!(store.refuse(request), Error::Document { .. }));
}

fn unknown_keys_survive_later_writes(store: &Subject) {
    let mut request = full_session("a", 1);
    request.record.unknown.insert("future".into(), json!({"kept": [null, 1.5]}));
    request.linked_commits[0].unknown.insert("why".into(), json!("amended"));
    store.send(request);
    store.send(summarize("a"));
    store.reopen().send(full_session("a", 2));
    store.send(full_session("b", 3));
    assert_eq!(store.json("0/metadata.json")["future"], json!({"kept": [null, 1.5]}));
    assert_eq!(store.json("metadata.json")["linked_commits"][0]["why"], "amended");
}

fn a_kind_is_set_once(store: &Subject) {
    let review = BackfillKind::new(id(), "a".parse().unwrap(), Some("agent_review".into()));
    assert!(matches!(store.refuse(review.clone()), Error::UnknownCheckpoint { .. }));
    store.send(full_session("a", 1));
    assert_eq!(store.send(review.clone()), Outcome::Written);
    assert_eq!(store.send(review.clone()), Outcome::Unchanged);
    let checkpoint = store.checkpoint();
    assert!(checkpoint.root().has_review && checkpoint.sessions()[0].record.kind == review.kind);
}

fn a_copy_arrives_whole(store: &Subject) {
    let mut long = full_session("b", 2);
    long.transcript = Some(source("a line of the conversation\n".repeat(12_000)));
    long.attachments = vec![Attachment::new("out/1".parse().unwrap(), source("result"))];
    let original = Elsewhere::checkpoint([full_session("a", 1), long]);
    assert_eq!(store.send(CopyCheckpoint::sent(original.clone())), Outcome::Written);
    assert_eq!(store.reopen().send(CopyCheckpoint::sent(original.clone())), Outcome::Unchanged);

    let copy = store.checkpoint();
    assert_eq!(copy.sessions(), original.sessions());
    assert_eq!(copy.root().linked_commits, original.root().linked_commits);
    assert!(copy.files().under("").eq(original.files().under("")));
    for path in original.files().under("").filter(|path| *path != "metadata.json") {
        assert!(drain(copy.file(path)) == drain(original.file(path)), "{path} differs");
    }
    assert_eq!(store.send(CopyCheckpoint::sent(copy)), Outcome::Unchanged);
}
