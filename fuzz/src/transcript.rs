use backtrail_transcript::recovery::{Dialect, Loader};
use backtrail_transcript::{LineReader, RecordParser};
use bstr::ByteSlice as _;
use serde_json::Value;

/// No whole record is lost to the damage around it, and recovery comes to an end.
pub(crate) fn read(input: &[u8]) {
    let (mut lines, mut parser, mut records) =
        (LineReader::new(input), RecordParser::new(), vec![]);
    while let Some(line) = lines.next_line().unwrap() {
        records.extend(parser.parse::<Value>(&line));
    }
    let whole = input.split_str("\n").filter_map(|line| serde_json::from_slice(line).ok());
    let mut found = records.iter();
    for record in whole.filter(Value::is_object) {
        assert!(found.any(|one| *one == record), "a record is lost");
    }
    for dialect in [Dialect::Journal, Dialect::ClaudeCode] {
        Loader::new(dialect).load(&input).unwrap();
        Loader::new(dialect).all_leaves().outline(&input).unwrap();
    }
}
