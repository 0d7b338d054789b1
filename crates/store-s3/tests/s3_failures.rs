//! Servers that die, refuse or misbehave.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use backtrail_checkpoint::{Outcome, PersistentStore as _};
use backtrail_fs::random_hex;
use backtrail_store_s3::{S3Error, S3Store};
use backtrail_testkit::Message;

use crate::fixture::{Fixture, ID, chain, id, random_lines, session};
use crate::relay::is;

#[test]
#[ignore = "needs the server from .ci/install-s3"]
fn a_server_that_is_killed_in_mid_write_keeps_all_or_nothing() {
    let fixture = Fixture::new();
    let mut expected = vec!["before".to_owned()];
    fixture.send(session(ID, "first", "before"));
    // It dies with other uploads in flight, or just after it has taken the manifest.
    for (name, folder, fatal, is_kept) in [("a", "/content/", 3, false), ("b", ID, 2, true)] {
        let count = AtomicUsize::new(1);
        let store = fixture.open_through(move |server, request| {
            let is_fatal = is(&request, "PUT", folder) && count.fetch_add(1, SeqCst) == fatal;
            let answer = server.send(request).ok();
            if is_fatal {
                server.kill();
            }
            answer.filter(|_| !is_fatal)
        });
        let transcript = random_lines((3 << 20) + fatal);
        let request = session(ID, name, &transcript).into();
        let error = store.write(&request).unwrap_err();
        assert!(matches!(S3Error::of(&error), Some(S3Error::Unreachable { .. })), "{error:?}");

        fixture.server.restart();
        let before = expected.clone();
        expected.push(transcript);
        assert!(fixture.transcripts(ID) == *if is_kept { &expected } else { &before });
        assert_eq!(store.write(&request).unwrap() == Outcome::Unchanged, is_kept);
        assert!(fixture.transcripts(ID) == expected);
    }
}

#[test]
#[ignore = "needs the server from .ci/install-s3"]
fn passing_faults_and_lost_answers_are_ridden_out() {
    let (fixture, count, manifests) = (Fixture::new(), AtomicUsize::new(0), AtomicUsize::new(0));
    let store = fixture.open_through(move |server, request| {
        if count.fetch_add(1, SeqCst) % 8 == 0 {
            return Some(Message::new("HTTP/1.1 503 Slow Down", ""));
        }
        let is_lost = is(&request, "PUT", ".json")
            && request.line.contains(ID)
            && manifests.fetch_add(1, SeqCst) == 0;
        server.send(request).ok().filter(|_| !is_lost)
    });
    assert_eq!(store.write(&session(ID, "s", "once").into()).unwrap(), Outcome::Written);
    assert_eq!(fixture.transcripts(ID), ["once"]);
}

#[test]
#[ignore = "needs the server from .ci/install-s3"]
fn a_server_that_ignores_a_condition_is_refused() {
    let fixture = Fixture::new();
    for header in ["if-none-match", "if-match"] {
        let store = fixture.open_through(move |server, mut request| {
            request.headers.remove(header);
            server.send(request).ok()
        });
        for error in [
            store.write(&session(ID, "s", "x").into()).unwrap_err(),
            store.add_marker(ID, b"x").unwrap_err(),
            store.rewrite(&mut |_, _, _| Ok([].into())).unwrap_err(),
        ] {
            assert!(matches!(S3Error::of(&error), Some(S3Error::NoConditionalWrites { .. })));
        }
    }
    assert_eq!(fixture.server.keys(""), ["format.json"]);
}

#[test]
#[ignore = "needs the server from .ci/install-s3"]
fn errors_name_their_cause() {
    let fixture = Fixture::new();
    let (env, url, wrong) = (fixture.server.env(), fixture.server.url(""), random_hex::<12>());
    for (env, url, cause) in [
        (env.clone().with("AWS_ACCESS_KEY_ID", &wrong), &*url, "denied (InvalidAccessKeyId)"),
        (env.clone().with("AWS_SECRET_ACCESS_KEY", &wrong), &url, "denied (SignatureDoesNotMatch)"),
        (env.clone().with("AWS_SESSION_TOKEN", &wrong), &url, "denied (InvalidTokenId)"),
        (env.clone(), "s3://absent/x", "the bucket of s3://absent/x/ does not exist"),
    ] {
        let store = S3Store::open(&env, url).unwrap();
        for error in [
            store.find("").unwrap_err(),
            store.read(&id(ID)).unwrap_err(),
            store.write(&session(ID, "s", "x").into()).unwrap_err(),
        ] {
            assert!(chain(&error).ends_with(cause), "{}", chain(&error));
            assert!(!format!("{error:?} {store:?}").contains(&wrong));
        }
    }
    fixture.server.kill();
    let message = chain(&fixture.open().find("").unwrap_err());
    assert!(message.starts_with("cannot reach s3://checkpoints/: "), "{message}");
    assert!(message.contains("Connection refused"), "{message}");
}
