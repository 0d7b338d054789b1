//! Reading transcripts, sound and damaged.

mod claude;
mod compaction;
mod damage;
mod files;
mod graph;
mod lines;
mod log;
mod metadata;
mod model;
mod model_view;
mod properties;
mod random_graphs;

use backtrail_transcript::{FindingCode, Findings, LineReader, RecordParser};
use serde_json::Value;

/// Reads a whole file, and returns its records and the code and line of each finding.
fn read(file: &[u8]) -> (Vec<Value>, Vec<(FindingCode, u64)>) {
    let mut lines = LineReader::new(file);
    let mut parser = RecordParser::new().with_envelope(&["sessionId"]);
    let mut records = Vec::new();
    while let Some(line) = lines.next_line().expect("memory can be read") {
        records.extend(parser.parse::<Value>(&line));
    }
    (records, codes(parser.findings()))
}

fn codes(findings: &Findings) -> Vec<(FindingCode, u64)> {
    findings.kept().iter().map(|found| (found.code, found.line)).collect()
}

#[test]
fn every_test_file_is_listed() {
    backtrail_testkit::assert_every_test_file_is_listed(env!("CARGO_MANIFEST_DIR"));
}
