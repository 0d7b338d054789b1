//! The credential validator, on the way in and on the way out.

use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use backtrail_journal::*;
use serde_json::json;

use crate::desk::*;

fn guarded(secret: &str) -> Options {
    options().validator(Validator::secrets([secret, ""]))
}

fn rejected<T: std::fmt::Debug>(outcome: Result<T>, secret: &str) -> Rejected {
    let error = outcome.unwrap_err();
    assert!(!format!("{error} {error:?}").contains(secret));
    let Error::Rejected(rejected) = error else { panic!("{error}") };
    rejected
}

#[test]
fn a_rejected_message_changes_nothing_and_its_id_stays_free() {
    let cases = [
        ("left\",\"right", user("b").with("x", "left").with("right", 1)),
        ("line\nbreak", user("b").with("x", "a line\nbreak")),
        ("hunter2", user("b").with("x", json!({"hunter2": 1}))),
        ("hunter2", user("hunter2").with("type", "invalid")),
    ];
    for (secret, message) in cases {
        let desk = Desk::new();
        let (journal, _) = desk.start(Start::New, guarded(secret));
        journal.append(&user("a")).unwrap();
        journal.flush().wait().unwrap();
        let before = desk.files();
        rejected(journal.submit(&[user("first"), message]), secret);
        journal.flush().wait().unwrap();
        assert_eq!(desk.files(), before);
        journal.submit(&[user("b"), user("first")]).unwrap();
        assert_eq!(uuids(&desk.reload(&journal).conversation), "a b first");
    }
}

#[test]
fn the_validator_sees_metadata_and_attachments_names() {
    let desk = Desk::new();
    let (journal, _) = desk.start(Start::New, guarded("hunter2"));
    rejected(journal.note(Note::Title("hunter2".into())), "hunter2");
    rejected(journal.import("hunter2.txt", vec![1]).wait(), "hunter2");
    assert!(desk.files().iter().all(|(_, bytes)| bytes.is_empty()));
}

#[test]
fn a_validator_that_accepts_changes_no_byte() {
    let written = [options(), guarded("hunter2")].map(|options| {
        let options = options.cwd("/work".as_ref()).clock(|| UNIX_EPOCH + Duration::from_secs(1));
        let desk = Desk::new();
        fs::read(desk.stored("s", options, &[user("a"), call("b", "r")])).unwrap()
    });
    assert_eq!(written[0], written[1]);
}

#[test]
fn a_stored_secret_fails_the_load_wherever_it_hides() {
    let cases = [
        ("hunter2", "{\"type\":\"other\",\"x\":\"hunter2\"}\n", Some(4)),
        ("hunter2", "{\"type\":\"other\",\"x\":\"hunte\\u00722\",\"x\":1}\n", Some(4)),
        ("hunter2", "\"hunter2\"\n", Some(4)),
        ("7\",\"y", "{\"x\": \"7\", \"y\": 1}\n", Some(4)),
        ("7\" }\n", "{\"x\":\"7\" }", Some(4)),
        // Only the result has two records side by side.
        ("\"test\"}],[\"a", "", None),
        ("was skipped", "damage\n", None),
    ];
    for (secret, added, line) in cases {
        let desk = Desk::new();
        scribble(&desk.stored("s", options(), &[user("a")]), added);
        let before = desk.files();
        for start in [Start::Continue, Start::Fork(id("s"))] {
            assert_eq!(
                rejected(desk.store.start(start, guarded(secret)).wait(), secret).line,
                line
            );
        }
        assert_eq!(desk.files(), before);
    }
}

#[test]
fn a_validator_that_panics_rejects() {
    let desk = Desk::new();
    desk.stored("s", options(), &[user("a")]);
    let panicking = options().validator(Validator::new(|_| panic!("hunter2")));
    assert!(
        rejected(desk.store.start(Start::Continue, panicking.clone()).wait(), "hunter2").panicked
    );
    assert!(rejected(desk.start(Start::New, panicking).0.append(&user("a")), "hunter2").panicked);
}

#[test]
fn a_secret_that_ends_with_the_line_is_rejected() {
    let (desk, secret) = (Desk::new(), "\"sessionId\":\"s\"}\n");
    let (journal, _) = desk.start(Start::New, guarded(secret).id(id("s")));
    journal.append(&reply("a")).unwrap();
    journal.flush().wait().unwrap();
    let before = desk.files();
    rejected(journal.note(Note::Tag("tag".into())), secret);
    journal.close().wait().unwrap();
    assert_eq!(desk.files(), before);
}

#[test]
fn a_turn_whose_error_repeats_the_key_is_finished_without_it() {
    let desk = Desk::new();
    let (journal, _) = desk.start(Start::New, guarded("hunter2"));
    let failure = Outcome::Failed("bad key hunter2".into());
    journal.begin_turn(&user("a")).unwrap().finish(failure).wait().unwrap();
    assert_eq!(
        column(&journal.transcript_path().unwrap(), "turn-result", "detail"),
        ["[withheld]"]
    );
}
