use std::sync::{Arc, Mutex};
use std::thread;

use backtrail_checkpoint::{PersistentStore as _, conformance};
use backtrail_store_s3::S3Store;
use backtrail_testkit::S3Server;
use jiff::Timestamp;

use crate::fixture::{Fixture, ID, OTHER, chain, id, random_lines, session};

#[test]
#[ignore = "needs the server from .ci/install-s3"]
fn it_keeps_the_contract() {
    let (server, mut count) = (S3Server::start(), 0);
    conformance::check(|| {
        count += 1;
        let (env, url) = (server.env(), server.url(&format!("a team/é+{count}")));
        move || S3Store::open(&env, &url).unwrap()
    })
    .unwrap();
}

#[test]
#[ignore = "needs the server from .ci/install-s3"]
fn one_more_checkpoint_uploads_little_and_lists_nothing() {
    let (fixture, transcript) = (Fixture::new(), random_lines(25 << 20));
    let part = |missing: usize| &transcript[..transcript.len() - missing];
    fixture.send(session(ID, "s", part(100_000)));

    let log = Arc::new(Mutex::new(Vec::new()));
    let store = fixture.open_through({
        let log = log.clone();
        move |server, request| {
            log.lock().unwrap().push((request.line.clone(), request.body.len()));
            server.send(request).ok()
        }
    });
    // A new handle asks for each chunk. After that it knows them.
    for (checkpoint, missing, most_requests) in [("bbbbbbbbbbbb", 50_000, 130), (OTHER, 0, 15)] {
        store.write(&session(checkpoint, "s", part(missing)).into()).unwrap();
        let requests = std::mem::take(&mut *log.lock().unwrap());
        assert!(requests.len() <= most_requests, "{requests:?}");
        assert!(requests.iter().map(|(_, length)| length).sum::<usize>() < 300_000);
        assert!(!requests.iter().any(|(line, _)| line.contains("list-type")));
    }
    assert!(fixture.transcripts(OTHER) == [transcript]);
    assert_eq!(fixture.server.keys("claims/"), [""; 0]);
}

#[test]
#[ignore = "needs the server from .ci/install-s3"]
fn a_listing_has_every_page_and_shows_what_changed() {
    let fixture = Fixture::new();
    fixture.send(session(OTHER, "s", "one"));
    let (server, manifest) =
        (&fixture.server, fixture.server.get(&format!("checkpoints/{OTHER}.json")));
    thread::scope(|scope| {
        for numbers in [0..250, 250..500, 500..750, 750..1001] {
            scope.spawn(|| {
                numbers.for_each(|n| server.put(&format!("checkpoints/{n:012}.json"), &manifest));
            });
        }
    });
    server.put("checkpoints/notes.txt", "not ours");

    let (store, start) = (fixture.open(), Timestamp::now());
    let before = store.versions().unwrap();
    assert_eq!(before.len(), 1002);
    fixture.send(session(OTHER, "s", "two"));
    let mut after = store.versions().unwrap();
    after.retain(|id, tag| before[id] != *tag);
    assert_eq!(Vec::from_iter(after.into_keys()), [id(OTHER)]);

    let mut visited = Vec::new();
    store
        .visit(&mut |files, at| {
            visited.push((files.id().clone(), at >= start));
            Ok(())
        })
        .unwrap();
    assert_eq!(
        visited,
        Vec::from_iter(before.into_keys().map(|one| (one.clone(), one == id(OTHER))))
    );
    assert!(
        store.files(&id(ID)).unwrap().is_empty() && !store.files(&id(OTHER)).unwrap().is_empty()
    );
}

#[test]
#[ignore = "needs the server from .ci/install-s3"]
fn a_marker_is_written_once() {
    let fixture = Fixture::new();
    let (store, largest) = (fixture.open(), vec![7; 16 << 20]);
    assert!(store.markers().unwrap().is_empty());
    for _ in 0..2 {
        store.add_marker(ID, b"").unwrap();
        store.add_marker(OTHER, &largest).unwrap();
    }
    let refuse = |name, bytes| chain(&store.add_marker(name, bytes).unwrap_err());
    assert!(
        refuse(ID, b"other").ends_with("markers/a1b2c3d4e5f6 already exists with other content")
    );
    assert!(refuse("../sweep.json", b"").contains("12 lowercase hex digits"));
    let too_large = vec![0; largest.len() + 1];
    assert!(refuse("000000000000", &too_large).contains("larger than the limit"));
    fixture.server.put("markers/README", "not ours");
    assert!(
        fixture.open().markers().unwrap() == [(ID.into(), vec![]), (OTHER.into(), largest)].into()
    );
}
