//! What is stored comes back, byte for byte, or the write fails as a whole.

use std::env;

use super::fixture::{ID, Subject, backfill, drain, in_checkpoint, session, source};
use crate::record::TaskRecord;
use crate::{Attachment, Error, HashCheck, Outcome, Source, Task, WriteSession};

super::cases![
    transcripts_come_back_exactly,
    a_growing_transcript_leaves_earlier_checkpoints_alone,
    side_files_come_back_exactly,
    a_failed_source_leaves_nothing,
];

/// The least length of a finished chunk.
const CHUNK: usize = 256 << 10;

/// Lines of these lengths, with no newline after the last.
fn lines(lengths: &[usize]) -> Vec<u8> {
    let letters = (b'a'..=b'z').cycle();
    lengths.iter().zip(letters).map(|(n, c)| vec![c; *n]).collect::<Vec<_>>().join(&b'\n')
}

fn with_transcript(transcript: Source) -> WriteSession {
    WriteSession { transcript: Some(transcript), ..session("s", 1) }
}

#[track_caller]
fn assert_holds(store: &Subject, checkpoint: &str, expected: &[u8]) {
    let checkpoint = store.read(&checkpoint.parse().unwrap()).unwrap().unwrap();
    let stored = drain(checkpoint.transcript(0));
    assert!(stored == expected, "{} bytes came back as {} others", expected.len(), stored.len());
    assert_eq!(checkpoint.verify(0).unwrap(), HashCheck::Matches);
}

/// Each replaces the one before, so chunks that are left over show too.
fn transcripts_come_back_exactly(store: &Subject) {
    for transcript in [
        lines(&[CHUNK, 0, 0, CHUNK, CHUNK + 1, 5]),
        lines(&[CHUNK, 0]),
        lines(&[CHUNK - 1, 0, 3]),
        lines(&[CHUNK]),
        b"\r\n\0\xff\xfe no final newline".to_vec(),
        b"\n".to_vec(),
    ] {
        store.send(with_transcript(source(&transcript)));
        assert_holds(&store.reopen(), ID, &transcript);
    }
}

fn a_growing_transcript_leaves_earlier_checkpoints_alone(store: &Subject) {
    let whole = lines(&[CHUNK, 9, CHUNK, 9, 0]);
    let parts =
        [5, CHUNK + 1, CHUNK + 5, whole.len()].map(|end| (format!("{end:012}"), &whole[..end]));
    let handles = [store, store, &store.reopen(), store];
    for ((checkpoint, part), handle) in parts.iter().zip(handles) {
        handle
            .send(in_checkpoint(checkpoint, with_transcript(source(part).with_identity("grows"))));
    }
    for (checkpoint, part) in &parts {
        assert_holds(store, checkpoint, part);
    }
}

fn side_files_come_back_exactly(store: &Subject) {
    // More than a backend is likely to take in one piece. The period divides no power of two.
    let large = (0..=250).collect::<Vec<u8>>().repeat(36_000);
    let files = [("a b/é%2F#?+&.txt", &b"odd"[..]), ("empty", b""), ("large", &large)];
    let mut task = TaskRecord::new("call".parse().unwrap());
    task.agent_id = Some("agent".parse().unwrap());
    let mut request = session("s", 1);
    request.tasks = vec![Task::new(task, Some(source("work")))];
    request.attachments =
        files.map(|(name, bytes)| Attachment::new(name.parse().unwrap(), source(bytes))).into();
    store.send(request);
    store.send(session("s", 2));

    let (checkpoint, session) = (store.reopen().checkpoint(), "s".parse().unwrap());
    let names = checkpoint.attachments(&session);
    assert_eq!(names.iter().map(|name| name.as_str()).collect::<Vec<_>>(), files.map(|f| f.0));
    for (name, (_, bytes)) in names.iter().zip(files) {
        assert!(drain(checkpoint.attachment(&session, name)) == bytes, "{name} has changed");
    }
    assert_eq!(drain(checkpoint.task_transcript(&checkpoint.tasks().unwrap()[0])), b"work");
}

/// The transcript is stored before the attachment fails, and must not be counted on afterwards.
fn a_failed_source_leaves_nothing(store: &Subject) {
    let absent = env::temp_dir().join(backtrail_fs::random_hex::<16>());
    let broken = vec![Attachment::new("a".parse().unwrap(), Source::redacted_file(absent, 1))];
    let transcript = lines(&[CHUNK, CHUNK, 1]);
    let request = with_transcript(source(&transcript).with_identity("stream"));
    let error = store.refuse(WriteSession { attachments: broken.clone(), ..request.clone() });
    assert!(matches!(error, Error::Source(_)), "{error:?}");
    assert_eq!(store.send(request), Outcome::Written);

    let mut request = backfill("s");
    (request.transcript, request.attachments) = (Some(source("other")), broken);
    let error = store.refuse(request);
    assert!(matches!(error, Error::Source(_)), "{error:?}");
    assert_holds(&store.reopen(), ID, &transcript);
}
