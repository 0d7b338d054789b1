use std::io::Read as _;
use std::{fs, thread};

use backtrail_checkpoint::{Attachment, Error, HashCheck, Outcome, PersistentStore as _, Source};

use crate::fixture::{Fixture, ID, id, random_lines, session, source};

#[test]
fn concurrent_writers_and_maintenance_lose_nothing() {
    let fixture = Fixture::new();
    thread::scope(|scope| {
        for writer in 0..4 {
            let store = fixture.reopen();
            scope.spawn(move || {
                for number in 0..15 {
                    let name = format!("s{writer}-{number}");
                    store.write(&session(ID, &name, source(&name)).into()).unwrap();
                    store.maintain().unwrap();
                }
            });
        }
    });
    let checkpoint = fixture.store.read(&id(ID)).unwrap().unwrap();
    assert_eq!((checkpoint.sessions().len(), checkpoint.root().sessions.len()), (60, 60));
    for session in checkpoint.sessions() {
        let mut text = String::new();
        checkpoint.transcript(session.slot).unwrap().unwrap().read_to_string(&mut text).unwrap();
        assert_eq!(text, session.record.session_id.as_str());
    }
    assert_eq!(fixture.shell("git rev-list --count $REF"), "60\n");
    assert!(fixture.pack_files().len() < 60);
    fixture.assert_sound();
}

#[test]
fn a_failed_request_leaves_nothing_and_can_be_repeated() {
    let fixture = Fixture::new();
    let (transcript, late) = (random_lines(20_000), fixture.sandbox.path("late"));
    let mut request = session(ID, "s", source(&transcript).with_identity("stream"));
    request.attachments =
        vec![Attachment::new("a".parse().unwrap(), Source::redacted_file(&late, 1))];
    assert!(matches!(fixture.store.write(&request.clone().into()), Err(Error::Source(_))));
    assert!(fixture.pack_files().is_empty() && fixture.store.find("").unwrap().is_empty());

    fs::write(late, "x").unwrap();
    fixture.send(request);
    assert!(fixture.transcript(ID) == transcript);
    fixture.assert_sound();
}

#[test]
fn a_lost_chunk_is_reported_and_mended_by_repeating_the_request() {
    let fixture = Fixture::new();
    let request = session(ID, "s", source(random_lines(20_000)).with_identity("stream"));
    fixture.send(request.clone());
    fixture.shell(
        "set -e; mv objects/pack/*.pack all; rm objects/pack/*; git unpack-objects -q < all
        rm objects/$(git rev-parse $REF:a1/b2c3d4e5f6/0/full.jsonl.001 | sed 's|..|&/|')",
    );
    let store = fixture.reopen();
    let verify = || store.read(&id(ID)).unwrap().unwrap().verify(0);
    assert_eq!(
        verify().unwrap_err().to_string(),
        "\"0/full.jsonl.001\" is missing from checkpoint a1b2c3d4e5f6"
    );
    assert_eq!(store.write(&request.into()).unwrap(), Outcome::Unchanged);
    assert_eq!(verify().unwrap(), HashCheck::Matches);
}

#[test]
fn a_huge_line_is_streamed_and_damage_in_it_is_an_error() {
    let fixture = Fixture::new();
    let transcript = [vec![b'x'; 21 << 20], b"\nend\n".to_vec()].concat();
    fixture.send(session(ID, "s", source(&transcript)));
    let checkpoint = fixture.store.read(&id(ID)).unwrap().unwrap();
    let mut abandoned = checkpoint.transcript(0).unwrap().unwrap();
    abandoned.read_exact(&mut [0; 10]).unwrap();
    assert!(fixture.transcript(ID) == transcript);
    drop(abandoned);

    // The line is the pack's first object, and most of it.
    let pack = fixture.pack_files().into_iter().find(|p| p.extension().unwrap() == "pack").unwrap();
    let mut bytes = fs::read(&pack).unwrap();
    bytes[4000..4100].fill(0xff);
    fs::write(pack, bytes).unwrap();
    let checkpoint = fixture.reopen().read(&id(ID)).unwrap().unwrap();
    assert!(matches!(checkpoint.verify(0), Err(Error::Read { .. })));
}
