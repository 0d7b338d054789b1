//! Taking something out of the bucket for good.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use backtrail_checkpoint::{CheckpointId, Error, PersistentStore as _, Result, backend};
use backtrail_store_s3::{S3Error, S3Store};
use backtrail_testkit::Message;
use serde_json::json;

use crate::fixture::{Fixture, ID, OTHER, id, open, random_lines, session};
use crate::relay::is;

const LEAK: &str = "what must go";

fn forget(store: &S3Store) -> Result<Vec<CheckpointId>> {
    let session = "leaky".parse().unwrap();
    store.rewrite(&mut |files, folder, writer| backend::forget(&session, files, folder, writer))
}

fn refusal() -> Option<Message> {
    Some(Message::new("HTTP/1.1 403 Forbidden", "<Code>AccessDenied</Code>"))
}

#[test]
#[ignore = "needs the server from .ci/install-s3"]
fn nothing_remains_even_if_it_is_cut_off() {
    let (fixture, shared) = (Fixture::new(), random_lines(600_000));
    fixture.send(session(ID, "leaky", &format!("{shared}{LEAK}, superseded")));
    fixture.send(session(ID, "leaky", &format!("{shared}{LEAK}, current")));
    fixture.send(session(ID, "kept", "kept"));
    fixture.send(session(OTHER, "kept", &shared));
    // This writer dies after its uploads, and leaves its claim behind.
    let doomed = fixture.open_through(|server, request| {
        let is_late = is(&request, "PUT", "000.json") || is(&request, "DELETE", "");
        if is_late { refusal() } else { server.send(request).ok() }
    });
    doomed.write(&session("000000000000", "leaky", LEAK).into()).unwrap_err();
    fixture.server.put("content/notes.txt", "not ours");
    assert_eq!((fixture.holders(LEAK).len(), fixture.server.keys("claims/").len()), (3, 1));

    let deletes = AtomicUsize::new(0);
    let cut_off = fixture.open_through(move |server, request| {
        let is_late = is(&request, "DELETE", "/content/") && deletes.fetch_add(1, SeqCst) > 0;
        if is_late { refusal() } else { server.send(request).ok() }
    });
    assert!(matches!(S3Error::of(&forget(&cut_off).unwrap_err()), Some(S3Error::Denied { .. })));
    assert!(!fixture.holders(LEAK).is_empty());

    assert_eq!(forget(&fixture.open()).unwrap(), []);
    assert_eq!([fixture.holders(LEAK), fixture.server.keys("claims/")].concat(), [""; 0]);
    assert_eq!(fixture.open().find("").unwrap(), [id(ID), id(OTHER)]);
    assert_eq!(fixture.transcripts(ID), ["kept"]);
    assert!(fixture.transcripts(OTHER) == [shared]);
    assert_eq!(fixture.server.get("content/notes.txt"), b"not ours");
}

#[test]
#[ignore = "needs the server from .ci/install-s3"]
fn a_failed_edit_or_a_dead_sweep_holds_up_nothing_else() {
    let fixture = Fixture::new();
    fixture.send(session(ID, "kept", "kept"));
    fixture.send(session(OTHER, "leaky", LEAK));
    let dead = json!({"format": 1, "revision": "", "lease_seconds": 1});
    fixture.server.put("sweep.json", dead.to_string());

    let error = fixture.open().rewrite(&mut |files, folder, writer| match files.id().as_str() {
        ID => Err(Error::NoFreeSlot { checkpoint: id(ID) }),
        _ => backend::forget(&"leaky".parse().unwrap(), files, folder, writer),
    });
    assert!(matches!(error, Err(Error::NoFreeSlot { .. })));
    assert_eq!(fixture.holders(LEAK), [""; 0]);

    fixture.send(session(ID, "leaky", LEAK));
    assert_eq!(forget(&fixture.open()).unwrap(), [id(ID)]);
}

#[test]
#[ignore = "needs the server from .ci/install-s3"]
fn a_writer_that_a_sweep_overtakes_starts_again() {
    let fixture = Fixture::new();
    fixture.send(session(OTHER, "first", "first"));
    for checkpoint in [ID, OTHER] {
        let is_first = AtomicBool::new(true);
        let store = fixture.open_through(move |server, request| {
            if is(&request, "PUT", &format!("{checkpoint}.json")) && is_first.swap(false, SeqCst) {
                forget(&open(server)).unwrap();
            }
            server.send(request).ok()
        });
        store.write(&session(checkpoint, "s", checkpoint).into()).unwrap();
        assert_eq!(fixture.transcripts(checkpoint).pop().unwrap(), checkpoint);
    }
}

#[test]
#[ignore = "needs the server from .ci/install-s3"]
fn nobody_counts_on_content_that_has_been_swept() {
    let fixture = Fixture::new();
    let store = fixture.open();
    store.write(&session(ID, "leaky", "again").into()).unwrap();
    // This reader's version is swept between its manifest and its records.
    let is_first = AtomicBool::new(true);
    let reader = fixture.open_through(move |server, request| {
        if is(&request, "GET", "/content/") && is_first.swap(false, SeqCst) {
            forget(&open(server)).unwrap();
        }
        server.send(request).ok()
    });
    assert!(reader.read(&id(ID)).unwrap().unwrap().sessions().is_empty());

    store.write(&session(OTHER, "s", "again").into()).unwrap();
    assert_eq!(fixture.transcripts(OTHER), ["again"]);
}

#[test]
#[ignore = "needs the server from .ci/install-s3"]
fn writers_and_sweeps_at_once_lose_nothing() {
    let fixture = Fixture::new();
    let checkpoint = |writer: usize, round: usize| format!("{writer:06}{round:06}");
    thread::scope(|scope| {
        let writers = [0, 1, 2, 3].map(|writer| {
            let store = fixture.open();
            scope.spawn(move || {
                // What one writer supersedes, another is about to count on.
                for (round, text) in (0..4).flat_map(|round| [(round, round + 1), (round, round)]) {
                    let request = session(&checkpoint(writer, round), "s", &text.to_string());
                    store.write(&request.into()).unwrap();
                }
            })
        });
        while !writers.iter().all(|writer| writer.is_finished()) {
            forget(&fixture.open()).unwrap();
        }
    });
    for (writer, round) in (0..16).map(|n| (n / 4, n % 4)) {
        assert_eq!(fixture.transcripts(&checkpoint(writer, round)), [round.to_string()]);
    }
}
