use backtrail_transcript::FindingCode::*;
use backtrail_transcript::{Line, MAX_DEPTH, MAX_FINDINGS, RecordParser, parse_document};
use serde_json::{Value, json};

use crate::read;

#[test]
fn marks_line_ends_and_blank_lines_are_no_damage() {
    let file = "\u{feff}{\"n\":1}\r\n\n \t\r\n\u{a0}{\"n\":2}\u{3000}\n{\"n\":3}";
    let expected = vec![json!({"n": 1}), json!({"n": 2}), json!({"n": 3})];
    assert_eq!(read(file.as_bytes()), (expected, vec![]));
}

#[test]
fn half_a_surrogate_pair_becomes_a_replacement_character() {
    let (records, findings) = read(br#"{"t":"\ud83d \uDE00 \ud83d\ud83d\ude00 \\ud83d \\\ud83d"}"#);
    assert_eq!(records, [json!({"t": "\u{fffd} \u{fffd} \u{fffd}😀 \\ud83d \\\u{fffd}"})]);
    assert_eq!(findings, [(LoneSurrogate, 1)]);
}

#[test]
fn invalid_utf8_becomes_a_replacement_character() {
    let expected = (vec![json!({"t": "a\u{fffd}b"})], vec![(InvalidUtf8, 1)]);
    assert_eq!(read(b"{\"t\":\"a\xf0\x9fb\"}\n"), expected);
}

#[test]
fn unicode_line_separators_stay_in_their_string() {
    let record = json!({"t": "a\u{2028}b\u{2029}c\u{85}d"});
    assert_eq!(read(record.to_string().as_bytes()), (vec![record], vec![]));
}

#[test]
fn zero_filled_gaps_are_stepped_over() {
    let (records, findings) = read(b"{\"n\":1}\0\0\n\0\0\0\n\0\0{\"n\":2}\0{\"n\":3}\n\0\0");
    assert_eq!(records, [json!({"n": 1}), json!({"n": 2}), json!({"n": 3})]);
    assert_eq!(findings, [1, 2, 3, 4].map(|line| (NulBytes, line)));
}

#[test]
fn a_record_glued_to_a_torn_one_is_salvaged() {
    let (records, findings) =
        read(b"{\"t\":\"cut \xf0\x9f{\"n\":1}\n{\"t\":\"a, {\"n\":2}\n{\"t\":");
    assert_eq!(records, [json!({"n": 1}), json!({"n": 2})]);
    assert_eq!(findings, [(InvalidUtf8, 1), (TornRecord, 1), (TornRecord, 2), (UnfinishedLine, 3)]);
}

#[test]
fn an_inner_object_is_never_taken_for_a_record() {
    for line in [
        r#"{"message":{"type":"user"}"#,
        r#"{"content":[{"type":"a"},{"type":"b"}"#,
        r#"{"t":"cut{"message":{"type":"user"}"#,
        r#"{"t":"fn main() {}"#,
        r#"{"type":"b"}],"uuid":"1"}"#,
        r#"xt"},{"type":"b"}"#,
    ] {
        let (records, findings) = read(format!("{line}\n").as_bytes());
        assert_eq!((records, findings.len()), (vec![], 1), "{line}");
    }
}

#[test]
fn where_a_value_is_due_only_the_envelope_tells_a_record() {
    let line = br#"{"message":{"sessionId":"s"}"#;
    assert_eq!(read(line).0, [json!({"sessionId": "s"})]);
    assert!(RecordParser::new().parse::<Value>(&Line::new(line, 1)).is_empty());
}

#[test]
fn two_records_on_a_line_are_both_read() {
    let expected = (vec![json!({"n": 1}), json!({"n": 2})], vec![(JoinedRecords, 1)]);
    assert_eq!(read(b"{\"n\":1} {\"n\":2}\n"), expected);
}

#[test]
fn other_values_are_not_records() {
    assert_eq!(read(b"null\n[1]\ntext\n"), (vec![], [1, 2, 3].map(|n| (Malformed, n)).to_vec()));
}

#[test]
fn nesting_is_limited_by_name_and_fits_a_small_stack() {
    let nested = |depth| format!("{}0{}\n", r#"{"a":"#.repeat(depth), "}".repeat(depth));
    let brackets_in_text = json!({"t": "\"[".repeat(2000)}).to_string();
    let file =
        [nested(MAX_DEPTH), nested(MAX_DEPTH + 1), nested(100_000), brackets_in_text].concat();
    let reader = std::thread::Builder::new().stack_size(2 << 20).spawn(move || {
        let (records, findings) = read(file.as_bytes());
        assert_eq!(format!("{}\n", records[0]), nested(MAX_DEPTH));
        (records.len(), findings)
    });
    assert_eq!(reader.unwrap().join().unwrap(), (2, vec![(TooDeep, 2), (TooDeep, 3)]));
}

#[test]
fn utf16_and_indented_files_are_named() {
    for text in ["\u{feff}{\"n\":1}\n{\"n\":2}\n", "{\"n\":1}\n{\"n\":2}\n"] {
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let file: Vec<u8> = text.encode_utf16().flat_map(to_bytes).collect();
            assert_eq!(read(&file), (vec![], vec![(Utf16, 1)]));
        }
    }
    let (records, findings) = read(format!("{:#}", json!({"a": [{}, {"b": 1}]})).as_bytes());
    assert_eq!((records, findings[0]), (vec![], (PrettyPrinted, 1)));
}

#[test]
fn findings_are_capped_and_quote_nothing() {
    #[derive(Debug, serde::Deserialize)]
    struct Typed {
        #[serde(rename = "n")]
        _n: u8,
    }
    let mut parser = RecordParser::new();
    for number in 1..=1500 {
        assert!(parser.parse::<Typed>(&Line::new(b"{\"n\":\"private\xff\"}", number)).is_empty());
    }
    assert!(!format!("{parser:?}").contains("private"));
    let findings = parser.into_findings();
    assert_eq!((findings.kept().len(), findings.omitted()), (MAX_FINDINGS, 3000 - 1024));
    assert_eq!(
        json!(findings)[1],
        json!({"code": "unexpected_shape", "line": 1, "message": UnexpectedShape.message()})
    );
    assert_eq!(parse_document::<Typed>(br#"{"n":"private"}"#).unwrap_err(), UnexpectedShape);
}
