use std::io::{self, Read};

use backtrail_transcript::{FindingCode, LineReader, MAX_LINE_LENGTH, RecordParser};
use serde_json::Value;

#[test]
fn only_lf_ends_a_line() {
    let file = "a\r\nb\u{2028}c\u{2029}d\u{85}e\rf\n\nlast";
    let mut lines = LineReader::starting_at(file.as_bytes(), 100, 7);
    for expected in [
        ("a\r", 100, 7, true),
        ("b\u{2028}c\u{2029}d\u{85}e\rf", 103, 8, true),
        ("", 118, 9, true),
        ("last", 119, 10, false),
    ] {
        let line = lines.next_line().unwrap().unwrap();
        let text = str::from_utf8(line.bytes).unwrap();
        assert_eq!((text, line.offset, line.number, line.terminated), expected);
    }
    assert_eq!(lines.next_line().unwrap(), None);
}

#[test]
fn a_giant_line_is_skipped_and_the_rest_is_kept() {
    let length = MAX_LINE_LENGTH as u64 + 1_000_000;
    let file = b"{}\n".chain(io::repeat(b'x').take(length)).chain(&b"\n{}\n"[..]);
    let (mut lines, mut parser) = (LineReader::new(file), RecordParser::new());
    let mut seen = Vec::new();
    while let Some(line) = lines.next_line().unwrap() {
        seen.push((line.offset, line.too_long, parser.parse::<Value>(&line).len()));
    }
    assert_eq!(seen, [(0, false, 1), (3, true, 0), (length + 4, false, 1)]);
    let [finding] = parser.findings().kept() else { panic!("expected one finding") };
    assert_eq!((finding.code, finding.line), (FindingCode::LineTooLong, 2));
}

/// Answers each read with the next of these.
struct Scripted(Vec<io::Result<&'static [u8]>>);

impl Read for Scripted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.remove(0)?.read(buffer)
    }
}

#[test]
fn the_rest_of_an_unfinished_line_is_not_a_line() {
    let mut lines = LineReader::new(Scripted(vec![Ok(b"{\"a\":"), Ok(b""), Ok(b"{}}\n")]));
    assert!(!lines.next_line().unwrap().unwrap().terminated);
    assert_eq!(lines.next_line().unwrap(), None);
}

#[test]
fn an_interrupted_read_is_retried_and_a_failed_one_loses_nothing() {
    let (interrupted, failed) = (io::ErrorKind::Interrupted.into(), io::Error::other("disk"));
    let mut lines =
        LineReader::new(Scripted(vec![Err(interrupted), Ok(b"a"), Err(failed), Ok(b"b\n")]));
    assert_eq!(lines.next_line().unwrap_err().to_string(), "disk");
    assert_eq!(lines.next_line().unwrap().unwrap().bytes, b"ab");
}
