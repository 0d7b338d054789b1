//! Tests of the redactor through its public API.
#![allow(clippy::unwrap_used)]

mod assignments;
mod damage;
mod false_hits;
mod json;
mod known_values;
mod personal;
mod private_keys;
mod rules;
mod samples;
mod vendors;

use std::sync::LazyLock;

use backtrail_redact::{Counts, Places, Redactor};

static BUILT_IN: LazyLock<Redactor> = LazyLock::new(Redactor::default);

/// Redacts text, and checks that doing so again changes nothing.
#[track_caller]
fn text_with(redactor: &Redactor, text: &str) -> String {
    let once = redactor.text(text).unwrap().into_inner();
    assert_eq!(*redactor.text(&once).unwrap(), once, "not idempotent");
    once
}

/// Redacts a line, and checks that doing so again changes nothing.
#[track_caller]
fn line_with(redactor: &Redactor, places: &Places, line: &str) -> String {
    let redact =
        |line: &[u8]| redactor.line(line, places, &mut Counts::default()).unwrap().to_vec();
    let once = redact(line.as_bytes());
    assert!(redact(&once) == once, "not idempotent");
    String::from_utf8(once).unwrap()
}

#[track_caller]
fn text(text: &str) -> String {
    text_with(&BUILT_IN, text)
}

#[track_caller]
fn line(line: &str) -> String {
    line_with(&BUILT_IN, &Places::new(), line)
}

/// Returns `text` as a JSON string inside `depth` objects, each serialized into the next.
fn nested(text: &str, depth: usize) -> String {
    (0..depth).fold(text.to_owned(), |text, _| serde_json::json!({ "text": text }).to_string())
}

/// Checks that `input` becomes `expected` as text, in JSON, and in JSON nested in JSON.
#[track_caller]
fn assert_redacts(input: &str, expected: &str) {
    assert_eq!(text(input), expected);
    for depth in 1..=3 {
        assert_eq!(line(&nested(input, depth)), nested(expected, depth), "at depth {depth}");
    }
}

#[test]
fn every_test_file_is_listed() {
    backtrail_testkit::assert_every_test_file_is_listed(env!("CARGO_MANIFEST_DIR"));
}

#[test]
fn a_redactor_can_be_shared_between_threads() {
    let token = samples::token(1);
    std::thread::scope(|scope| {
        let threads = [(); 2].map(|()| scope.spawn(|| text(&token)));
        assert_eq!(threads.map(|thread| thread.join().unwrap()), ["REDACTED"; 2]);
    });
}
