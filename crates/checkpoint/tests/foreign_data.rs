//! Checkpoints that another program, or another version, wrote.

use backtrail_checkpoint::{HashCheck, Outcome, PersistentStore as _, Usage};
use serde_json::{Value, json};

use crate::memory::{ID, Memory, backfill, chain, drain, id, session, source, text};

fn record(session: &str, created_at: &str) -> Value {
    json!({"checkpoint_id": ID, "session_id": session, "created_at": created_at, "x": session,
        "token_usage": {"input_tokens": 1, "x": session}})
}

/// Slot 1 is skipped, slot 0 is the newest, and the root's list is short and wrong.
fn early_checkpoint() -> Memory {
    let store = Memory::default();
    let paths = json!({"metadata": "/a1/a1/2/metadata.json", "context": "/2/context.md"});
    let root = json!({"checkpoint_id": ID, "sessions": [paths], "x": [null], "commit_sha": "c0",
        "token_usage": {"y": 1}, "combined_attribution": {"agent_lines": 3, "x": 1}});
    store.plant("metadata.json", root);
    store.plant("0/metadata.json", record("new", "2026-01-01T09:00:00Z"));
    store.plant("2/metadata.json", record("old", "2026-01-01T10:00:00+05:00"));
    store.plant("2/full.log", "log");
    store.plant("2/prompt.txt", "one\n\n---\n\ntwo");
    store
}

#[test]
fn slots_are_found_by_folder_and_ordered_by_time() {
    let store = early_checkpoint();
    store.plant("007/notes", "no slot");
    let checkpoint = store.checkpoint();
    assert_eq!(checkpoint.sessions().iter().map(|s| s.slot).collect::<Vec<_>>(), [2, 0]);
    assert_eq!(checkpoint.created_at().to_string(), "2026-01-01T09:00:00Z");
    assert_eq!(drain(checkpoint.transcript(2)), b"log");
    assert_eq!(checkpoint.prompts(2).unwrap(), [text("one"), text("two")]);
    assert_eq!(checkpoint.verify(2).unwrap(), HashCheck::NoHash);
    store.plant("2/content_hash.txt", "sha256:00");
    assert_eq!(store.checkpoint().verify(2).unwrap(), HashCheck::Differs);
}

#[test]
fn unknown_keys_and_files_survive_writes() {
    let store = early_checkpoint();
    store.plant("lines/a.json", "theirs");
    store.plant("2/context.md", "derived");
    assert_eq!(store.send(backfill("old")), Outcome::Unchanged);

    let mut request = backfill("old");
    request.token_usage = Some(Usage::of_call(5, 0, 0, 0));
    store.send(request);
    store.send(session("new", 1));
    store.send(session("third", 2));

    let root = store.json("metadata.json");
    assert_eq!((&root["x"], &root["commit_sha"]), (&json!([null]), &json!("c0")));
    assert_eq!(root["token_usage"]["y"], 1);
    assert_eq!(root["combined_attribution"]["x"], 1);
    assert_eq!(root["sessions"][1]["metadata"], "/2/metadata.json");
    assert_eq!(root["sessions"][1]["context"], "/2/context.md");
    assert_eq!(store.json("0/metadata.json")["x"], "new");
    assert_eq!(store.json("2/metadata.json")["token_usage"]["x"], "old");
    assert_eq!(store.json("3/metadata.json")["session_id"], "third");
    assert_eq!(drain(store.checkpoint().file("lines/a.json")), b"theirs");
    assert_eq!(store.bytes("2/context.md"), b"derived");
}

#[test]
fn derived_files_go_only_when_the_transcript_changes() {
    let store = Memory::default();
    let mut request = session("s", 1);
    request.transcript = Some(source("one"));
    store.send(request);
    store.plant("0/transcript.jsonl", "{}");
    store.plant("0/assets/manifest.json", json!({"version": 1, "assets": [{"name": "a.png"}]}));

    let mut request = backfill("s");
    request.transcript = Some(source("one"));
    assert_eq!(store.send(request.clone()), Outcome::Unchanged);
    assert_eq!(store.checkpoint().asset_manifest(0).unwrap().unwrap().assets[0].name, "a.png");
    request.transcript = Some(source("two"));
    store.send(request);
    let expected = ["0/content_hash.txt", "0/full.jsonl", "0/metadata.json", "metadata.json"];
    assert_eq!(store.paths(), expected);
}

#[test]
fn chunks_are_ordered_by_all_their_digits() {
    let store = early_checkpoint();
    store.plant("0/full.jsonl", 0);
    for number in 1..=1001 {
        store.plant(&format!("0/full.jsonl.{number:03}"), number);
    }
    let expected: Vec<_> = (0..=1001).map(|number| number.to_string()).collect();
    assert_eq!(drain(store.checkpoint().transcript(0)), expected.join("\n").as_bytes());
}

fn lines_and_start(store: &Memory) -> (String, u64) {
    let (stream, start) = store.checkpoint().conversation(0).unwrap().unwrap();
    (std::io::read_to_string(stream).unwrap(), start)
}

#[test]
fn a_document_is_joined_and_read_as_a_line_for_each_message() {
    let store = early_checkpoint();
    let mut opencode = record("new", "2026-01-01T09:00:00Z");
    (opencode["agent"], opencode["checkpoint_transcript_start"]) = (json!("OpenCode"), json!(2));
    store.plant("0/metadata.json", opencode);
    store.plant("0/full.jsonl", format!("{:#}\n", json!({"info": 1, "messages": ["a", "b"]})));
    assert_eq!(lines_and_start(&store), ("{\"info\":1}\n\"a\"\n\"b\"\n".into(), 3));

    store.plant("0/full.jsonl", json!({"messages": ["a", "b"]}));
    store.plant("0/full.jsonl.001", json!({"info": 2, "messages": ["c"]}));
    assert_eq!(drain(store.checkpoint().transcript(0)), br#"{"messages":["a","b","c"]}"#);
    assert_eq!(lines_and_start(&store), ("\"a\"\n\"b\"\n\"c\"\n".into(), 2));

    store.plant("0/full.jsonl.001", "{");
    assert!(store.checkpoint().transcript(0).unwrap_err().to_string().contains("is damaged"));
    // Entire cuts at lines what it cannot parse.
    store.plant("0/full.jsonl", "{\"messages\":[]}\n{}");
    assert_eq!(lines_and_start(&store), ("{\"messages\":[]}\n{}\n{".into(), 2));
}

#[test]
fn images_are_put_back_and_only_from_the_slots_own_folder() {
    let store = early_checkpoint();
    let stored = "\"entire-asset:assets/a.png\" \"base64,entire-asset:assets/a.png\"\n\n\
                  entire-asset:assets/lost.png entire-asset:assets/../metadata.json";
    store.plant("0/full.jsonl", stored);
    store.plant("0/assets/a.png", "image");
    let expected = stored.replace("entire-asset:assets/a.png", "aW1hZ2U=");
    assert_eq!(lines_and_start(&store).0, expected);
    assert_eq!(drain(store.checkpoint().transcript(0)), stored.as_bytes());
}

#[test]
fn older_task_records_are_converted() {
    let store = early_checkpoint();
    store.plant("tasks/call/checkpoint.json", json!({"session_id": "old", "agent_id": "a1"}));
    store.plant("tasks/call/agent-a1.jsonl", "work");
    let tasks = store.checkpoint().tasks().unwrap();
    assert_eq!(tasks[0].record.session_id.as_ref().unwrap().as_str(), "old");
    assert_eq!(drain(store.checkpoint().task_transcript(&tasks[0])), b"work");
}

#[test]
fn a_newer_format_is_neither_read_nor_overwritten() {
    for path in ["metadata.json", "2/metadata.json"] {
        let store = early_checkpoint();
        store.plant(path, json!({"backtrail_format": 2}));
        let expected = format!(
            "cannot use {path:?} of checkpoint {ID}: \
             it has format 2, and this version of Backtrail reads only up to 1"
        );
        assert_eq!(chain(&store.read(&id()).unwrap_err()), expected);
        assert_eq!(store.refuse(session("old", 1)), expected);
    }
}
