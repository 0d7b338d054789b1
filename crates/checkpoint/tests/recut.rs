//! Transcripts as Entire would have stored them.

use std::io::Read;

use backtrail_checkpoint::backend::recut;
use backtrail_checkpoint::record::SessionRecord;
use backtrail_checkpoint::{CopyCheckpoint, HashCheck, Outcome, Packed};
use serde_json::{Value, json};

use crate::memory::{Memory, drain, session, source};

/// Stores a transcript, and copies it into another store with chunks of `size` bytes.
fn copied(agent: &str, transcript: &str, size: u64) -> Memory {
    let (from, to, mut request) = (Memory::default(), Memory::default(), session("one", 1));
    request.record.agent = Some(agent.into());
    request.transcript = Some(source(transcript));
    from.send(request);
    let pack = |_: &SessionRecord, lines: &mut dyn Read| {
        let messages: Vec<Value> =
            std::io::read_to_string(lines)?.lines().map(Into::into).collect();
        Ok(Packed::new(json!({"info": 1, "messages": messages})).map(|packed| (packed, 2)))
    };
    let copy = CopyCheckpoint::mirrored(recut(&from.checkpoint(), size, &pack).unwrap());
    assert_eq!([to.send(copy.clone()), to.send(copy)], [Outcome::Written, Outcome::Unchanged]);
    assert_eq!(to.checkpoint().verify(0).unwrap(), HashCheck::Matches);
    to
}

fn chunks(store: &Memory) -> Vec<Vec<u8>> {
    let paths = store.paths().into_iter().filter(|path| path.starts_with("0/full.jsonl"));
    paths.map(|path| store.bytes(&path)).collect()
}

#[test]
fn small_chunks_are_joined_up_to_the_size() {
    let transcript = format!("{}\n", "x".repeat(150 << 10)).repeat(6);
    let whole = copied("Claude Code", &transcript, transcript.len() as u64);
    assert!(chunks(&whole) == [transcript.as_bytes()]);

    let split = copied("Claude Code", &transcript, 700 << 10);
    let lengths: Vec<_> = chunks(&split).iter().map(|chunk| chunk.len() >> 10).collect();
    assert_eq!(lengths, [600, 300]);
    assert!(drain(split.checkpoint().transcript(0)) == transcript.as_bytes());
}

#[test]
fn a_document_is_split_into_documents_and_counts_messages() {
    let store = copied("OpenCode", "a\nb\nc\n", 32);
    let expected = [r#"{"info":1,"messages":["a","b"]}"#, r#"{"info":1,"messages":["c"]}"#];
    assert_eq!(chunks(&store), expected.map(str::as_bytes));
    assert_eq!(store.json("0/metadata.json")["checkpoint_transcript_start"], 2);
    assert_eq!(store.checkpoint().conversation(0).unwrap().unwrap().1, 3);
}
