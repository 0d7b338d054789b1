//! What holds for any input, however damaged or large.

use backtrail_redact::{Counts, Format, Places, Redactor, RuleSet};
use bstr::ByteSlice as _;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::samples::token;
use crate::{line, text};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "password", "API_KEY", "token", "Authorization", "Cookie", "Bearer ", "--password ", "=", ": ",
    "\"", "'", "`", "\\", "\\n", "\\u00e9", "\\ud83d", "\n", "\r\n", "\t", " ", ",", ";", "&", "{",
    "}", "[", "]", "(", "<", ">", "$", "hunter2", "a1B2c3D4e5F6g7H8i9J0k1L2", "é", "😀", "→", "12",
    "https://", "me:", "@", "/", "/home/dev", "REDACTED", "-----BEGIN ", "-----END ",
    "PRIVATE KEY-----", "Private-Lines: ", "curl -u ", "mysql -p", "@tcp(", "jdbc:oracle:thin:a/",
    "pin#", "me@example.org", "8.8.8.8", "+15551234567", "value", "eyJ", "sk-",
];

fn redactor() -> Redactor {
    use backtrail_redact::PersonalData::{Email, Ip, Phone};
    // This rule takes quotes, backslashes and parts of characters with it.
    let rules = RuleSet::from_toml("rules = [{ id = 'pin', regex = '(?s)pin#.{3}' }]").unwrap();
    Redactor::builder().home("/home/dev").rules(rules).personal_data([Email, Phone, Ip]).build()
}

fn words(rng: &mut Rng, secret: &str) -> String {
    let planted = format!("    {secret} ");
    let piece = |_| if rng.u8(..20) == 0 { &planted[..] } else { rng.choice(PIECES).unwrap() };
    let pieces: Vec<_> = (0..16).map(piece).collect();
    pieces[rng.usize(..16)..].concat()
}

fn value(rng: &mut Rng, secret: &str, depth: u8) -> Value {
    match rng.u8(if depth == 0 { 3..7 } else { 0..7 }) {
        0 => (0..rng.u8(..4)).map(|_| value(rng, secret, depth - 1)).collect(),
        1 => (0..rng.u8(..4)).map(|_| (key(rng, secret), value(rng, secret, depth - 1))).collect(),
        2 => value(rng, secret, depth - 1).to_string().into(),
        3 => rng.u32(..).into(),
        _ => words(rng, secret).into(),
    }
}

fn key(rng: &mut Rng, secret: &str) -> String {
    let known = ["password", "name", "value", "thinking", "signature", "Authorization"];
    if rng.bool() { rng.choice(known).unwrap().to_owned() } else { words(rng, secret) }
}

fn record(rng: &mut Rng, secret: &str) -> Vec<u8> {
    let members = (0..3).map(|_| (key(rng, secret), value(rng, secret, 3)));
    json!({"block": members.collect::<Value>()}).to_string().into_bytes()
}

#[track_caller]
fn check(redactor: &Redactor, input: &[u8], secret: &str) -> Vec<u8> {
    let places = Places::new().signed("block", "thinking", "signature");
    let redact =
        |line: &[u8]| redactor.line(line, &places, &mut Counts::default()).unwrap().to_vec();
    let output = redact(input);
    let context = format!("\n{}\n{}", input.as_bstr(), output.as_bstr());
    assert!(!output.contains_str(format!(" {secret}")), "leak: {context}");
    assert!(!output.contains(&b'\n'), "new line: {context}");
    assert_eq!(redact(&output).as_bstr(), output.as_bstr(), "not idempotent: {context}");
    output
}

#[test]
fn valid_json_stays_valid() {
    let (redactor, secret, mut rng) = (redactor(), token(0), Rng::with_seed(1));
    for _ in 0..3000 {
        let output = check(&redactor, &record(&mut rng, &secret), &secret);
        assert!(serde_json::from_slice::<Value>(&output).is_ok(), "{}", output.as_bstr());
    }
}

#[test]
fn damaged_lines_are_still_redacted() {
    let (redactor, secret, mut rng) = (redactor(), token(0), Rng::with_seed(2));
    for _ in 0..3000 {
        let mut line = record(&mut rng, &secret);
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(..=line.len());
            match rng.u8(..5) {
                0 => line.truncate(at),
                1 => drop(line.drain(..at)),
                2 => line.extend(record(&mut rng, &secret)),
                3 => drop(line.splice(at..at, [0; 3])),
                _ => line.insert(at, *rng.choice(b"\xff\x80\xe2\"\\{}").unwrap()),
            }
        }
        check(&redactor, &line, &secret);
    }
}

#[test]
fn text_keeps_its_lines() {
    let (redactor, secret, mut rng) = (redactor(), token(0), Rng::with_seed(3));
    for _ in 0..3000 {
        let input = words(&mut rng, &secret) + &words(&mut rng, &secret);
        let output = crate::text_with(&redactor, &input);
        assert!(!output.contains(&secret), "{input:?}");
        assert_eq!(output.matches('\n').count(), input.matches('\n').count(), "{input:?}");

        let streamed = |text: &str| {
            let mut stream = redactor.stream(Format::Text);
            let lines = text.split('\n').map(|line| stream.line(line.as_bytes()).unwrap().to_vec());
            String::from_utf8(bstr::join("\n", lines)).unwrap()
        };
        let output = streamed(&input);
        assert!(!output.contains(&secret), "{input:?}");
        assert_eq!(streamed(&output), output, "{input:?}");
    }
}

#[test]
fn any_depth_of_nesting() {
    for depth in [512, 100_000] {
        let nest = |inner: &str| {
            format!(r#"{}{{"password":"{inner}"}}{}"#, "[".repeat(depth), "]".repeat(depth))
        };
        assert!(line(&nest("hunter2")) == nest("REDACTED"), "at depth {depth}");
    }
}

#[test]
fn long_strings_have_no_blind_spots() {
    // A token every 80 bytes, so that some straddle any boundary inside the scanner.
    let long = |secret: &str| {
        let row = format!(r#"{secret} \"caf\u00e9\"\\ and some more text\n"#);
        format!(r#"{{"output":"{}"}}"#, row.repeat(16_000))
    };
    assert!(line(&long(&token(0))) == long("REDACTED"));
}

#[test]
fn a_secret_longer_than_the_scanner_sees_leaves_no_tail() {
    let endless = format!("see {}{}", token(0), "a1".repeat(700_000));
    assert!(text(&endless) == "see REDACTED");
}
