use std::fs;

use backtrail_checkpoint::{PersistentStore as _, Source};

use crate::fixture::{Fixture, ID, random_lines, session, source};

#[test]
fn storage_grows_with_the_session_and_not_with_its_checkpoints() {
    let transcript = random_lines(120_000);
    let once = Fixture::new();
    once.send(session(ID, "s", source(&transcript)));

    let often = Fixture::new();
    for step in 1..=8 {
        let part = source(&transcript[..transcript.len() * step / 8]);
        often.send(session(&format!("{step:012}"), "s", part));
    }
    assert!(often.transcript("000000000008") == transcript);
    // Whole copies would take 4.5 times as much.
    assert!(often.store.size().unwrap().bytes < once.store.size().unwrap().bytes * 3 / 2);
}

#[test]
fn the_cache_outlives_the_process_and_may_be_lost() {
    let fixture = Fixture::new();
    let (path, transcript) = (fixture.sandbox.path("body"), random_lines(30_000));
    let store_as = |checkpoint, content: &[u8]| {
        fs::write(&path, content).unwrap();
        let source = Source::redacted_file(&path, content.len() as u64).with_identity("stream");
        let request = session(checkpoint, "s", source).into();
        fixture.reopen().write(&request).unwrap();
        assert!(fixture.transcript(checkpoint) == transcript[..content.len()]);
    };
    store_as("000000000001", &transcript[..900_000]);

    // If these bytes were read again, they would show.
    let mut marked = transcript.clone();
    marked[10_000..700_000].fill(b'!');
    fixture.store.maintain().unwrap();
    store_as("000000000002", &marked);

    fixture.shell("rm -r stream-cache; touch stream-cache");
    let before = fixture.store.size().unwrap().bytes;
    store_as("000000000003", &transcript);
    assert!(fixture.store.size().unwrap().bytes < before + 10_000);
}

#[test]
fn maintenance_expires_old_notes() {
    let fixture = Fixture::new();
    fixture.send(session(ID, "s", source(random_lines(10_000)).with_identity("stream")));
    fixture.shell("touch -t 200001010000 stream-cache/old");
    fixture.store.maintain().unwrap();
    assert_eq!(fixture.shell("ls stream-cache").lines().map(str::len).collect::<Vec<_>>(), [64]);
}
