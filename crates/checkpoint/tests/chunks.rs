use std::io::Read as _;

use backtrail_checkpoint::{HashCheck, Source};
use backtrail_testkit::Sandbox;
use proptest::prelude::*;
use sha2::{Digest as _, Sha256};

use crate::memory::{Memory, drain, session, source};

const TARGET: usize = 256 << 10;

fn lines(lengths: &[usize]) -> Vec<u8> {
    let letters = (b'a'..=b'z').cycle();
    lengths.iter().zip(letters).map(|(n, c)| vec![c; *n]).collect::<Vec<_>>().join(&b'\n')
}

fn store_transcript(store: &Memory, transcript: Source) -> Vec<Vec<u8>> {
    let mut request = session("s", 1);
    request.transcript = Some(transcript);
    store.send(request);
    let paths = store.paths().into_iter().filter(|path| path.starts_with("0/full.jsonl"));
    paths.map(|path| store.bytes(&path)).collect()
}

/// Checks the stored bytes and their hash against `expected`, without printing megabytes.
#[track_caller]
fn assert_holds(store: &Memory, expected: &[u8]) {
    assert!(drain(store.checkpoint().transcript(0)) == expected);
    let hash = format!("sha256:{}", hex::encode(Sha256::digest(expected)));
    assert_eq!(store.bytes("0/content_hash.txt"), hash.as_bytes());
    assert_eq!(store.checkpoint().verify(0).unwrap(), HashCheck::Matches);
}

proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn chunks_join_exactly_and_survive_growth(
        lengths in prop::collection::vec(
            prop_oneof![0..3usize, 0..TARGET / 2, TARGET - 2..TARGET + 2, TARGET..2 * TARGET],
            2..12,
        ),
        part in any::<prop::sample::Index>(),
    ) {
        let whole = lines(&lengths);
        let start = &whole[..=part.index(whole.len())];
        let store = Memory::default();
        let early = store_transcript(&store, source(start).with_identity("stream"));
        assert_holds(&store, start);
        let late = store_transcript(&store, source(&whole).with_identity("stream"));
        assert_holds(&store, &whole);

        prop_assert!(late.join(&b'\n') == whole);
        prop_assert!(late.starts_with(&early[..early.len() - 1]));
        prop_assert!(late == store_transcript(&Memory::default(), source(&whole)));
        let (last, finished) = late.split_last().unwrap();
        for chunk in finished {
            prop_assert!(chunk.len() >= TARGET && !chunk[TARGET..].contains(&b'\n'));
        }
        prop_assert!(!last.get(TARGET..).unwrap_or_default().contains(&b'\n'));
    }
}

#[test]
fn an_empty_last_chunk_stands_for_the_final_newline() {
    let (store, transcript) = (Memory::default(), lines(&[TARGET, 0]));
    let chunks = store_transcript(&store, source(&transcript));
    assert_eq!(chunks.iter().map(Vec::len).collect::<Vec<_>>(), [TARGET, 0]);
    assert_holds(&store, &transcript);
}

#[test]
fn a_json_document_is_not_cut() {
    for agent in ["Gemini CLI", "OpenCode"] {
        let (store, transcript) = (Memory::default(), lines(&[TARGET; 3]));
        let mut request = session("s", 1);
        request.record.agent = Some(agent.into());
        request.transcript = Some(source(&transcript).with_identity("stream"));
        store.send(request);
        assert!(store.bytes("0/full.jsonl") == transcript);
        assert_holds(&store, &transcript);
    }
}

#[test]
fn only_the_tail_of_a_known_stream_is_read() {
    let (store, transcript) = (Memory::default(), lines(&[1000; 3000]));
    store_transcript(&store, source(&transcript[..2_900_000]).with_identity("stream"));
    store.state().bytes_put = 0;
    store_transcript(&store, source(&transcript).with_identity("stream"));
    assert!(store.state().bytes_put < 110_000 + TARGET as u64);
    assert_holds(&store, &transcript);
}

#[test]
fn a_damaged_or_stale_note_is_ignored() {
    let transcript = lines(&[1000; 600]);
    let changed_at = |offset: usize| {
        let mut other = transcript.clone();
        other[offset] = b'!';
        other
    };
    let primed = || {
        let store = Memory::default();
        store_transcript(&store, source(&transcript).with_identity("stream"));
        store
    };
    for other in [changed_at(0), changed_at(2 * TARGET), transcript[..TARGET + 9].to_vec()] {
        let store = primed();
        store_transcript(&store, source(&other).with_identity("stream"));
        assert_holds(&store, &other);
    }

    let store = primed();
    let (key, note) = store.state().notes.pop_first().unwrap();
    for index in (0..note.len()).step_by(23) {
        let mut damaged = note.clone();
        damaged[index] ^= 1;
        store.state().notes.insert(key.clone(), damaged);
        store_transcript(&store, source(&transcript).with_identity("stream"));
        assert_holds(&store, &transcript);
    }

    store.state().contents.retain(|_, bytes| bytes.len() < TARGET);
    store_transcript(&store, source(&transcript).with_identity("stream"));
    assert_holds(&store, &transcript);
}

#[test]
fn a_missing_chunk_is_an_error_wherever_it_was() {
    for path in ["0/full.jsonl", "0/full.jsonl.001", "0/full.jsonl.002"] {
        let message = format!("{path:?} is missing from checkpoint a1b2c3d4e5f6");
        let store = Memory::default();
        store_transcript(&store, source(lines(&[TARGET, TARGET, 5])));

        let bytes = store.bytes(path);
        store.state().contents.retain(|_, other| *other != bytes);
        assert_eq!(store.checkpoint().verify(0).unwrap_err().to_string(), message);
        if let Ok(Some(mut stream)) = store.checkpoint().transcript(0) {
            assert_eq!(stream.read_to_end(&mut Vec::new()).unwrap_err().to_string(), message);
        }

        store.remove(path);
        assert_eq!(store.checkpoint().transcript(0).unwrap_err().to_string(), message);
    }
}

#[test]
fn a_file_is_stored_up_to_the_given_length() {
    let (sandbox, store) = (Sandbox::new(), Memory::default());
    let path = sandbox.path("body");
    let with_length = |length| {
        let mut request = session("s", 1);
        request.transcript = Some(Source::redacted_file(&path, length));
        request
    };
    assert!(store.refuse(with_length(4)).ends_with("body does not exist"));
    std::fs::write(&path, "one\ntorn").unwrap();
    assert!(store.refuse(with_length(9)).ends_with("body is shorter than expected"));
    store.send(with_length(4));
    assert_holds(&store, b"one\n");

    let source = Source::redacted_file(&path, 8);
    let mut reader = source.open_at(0).unwrap();
    std::fs::write(&path, "one").unwrap();
    assert!(reader.read_to_end(&mut Vec::new()).is_err());
}
