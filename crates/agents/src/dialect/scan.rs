//! From bytes to records, and from records to entries.

use std::io::{self, Read};

use backtrail_transcript::{
    FindingCode, Findings, LineReader, MAX_LINE_LENGTH, RecordParser, parse_document,
};
use serde_json::{Value, json};

use super::entry::Gap;
use super::values::{count, string, time, word};
use super::{Dialect, Entry, Fact, Link, Translator};
use crate::placeholder::{OMITTED, PAUSED, PLACEHOLDER};

/// The key by which a record in a fork names the session that counts it.
pub(crate) const INHERITED: &str = "backtrailInheritedFrom";
/// The only key of the record that stands for a line of plain text.
pub(crate) const PROSE: &str = "backtrailProse";
/// The `type` of a record of tokens that only a hook was told.
pub(crate) const USAGE: &str = "backtrail-usage";
/// A file in which none of this many records is an agent's own is not that agent's.
const TELLING_RECORDS: usize = 64;
const TELLING_BYTES: usize = 1024;

/// Hands over each record, with an entry that has only its place. `each` says whether to go on.
///
/// An indented document that the dialect owns is one record, at line 1.
pub(crate) fn records(
    dialect: &dyn Dialect,
    part: &mut dyn Read,
    first_line: u64,
    each: &mut dyn FnMut(Value, Entry) -> io::Result<bool>,
) -> io::Result<Findings> {
    let mut start = Vec::new();
    part.take(TELLING_BYTES as u64).read_to_end(&mut start)?;
    let whole = start.chain(part);
    if first_line == 1 && is_document(dialect, &start) {
        return document(whole, each);
    }
    let mut lines = LineReader::starting_at(whole, 0, first_line);
    let mut parser = RecordParser::new().with_envelope(dialect.envelope());
    'lines: while let Some(line) = lines.next_line()? {
        let prose = str::from_utf8(line.bytes).ok().filter(|text| dialect.is_prose(text));
        let (records, leads) = match prose.filter(|_| !line.too_long) {
            Some(text) => (vec![json!({ PROSE: text.trim_matches(['\u{feff}', '\r']) })], true),
            None => parser.parse_with_lead::<Value>(&line),
        };
        let is_salvaged = !leads || records.len() > 1;
        let end = line.terminated.then_some(line.end);
        for record in records {
            if !each(record, Entry { line: line.number, end, is_salvaged, ..Entry::default() })? {
                break 'lines;
            }
        }
    }
    Ok(parser.into_findings())
}

fn is_document(dialect: &dyn Dialect, start: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&start[..start.len().min(TELLING_BYTES)]);
    let start = start.trim_start_matches('\u{feff}').trim_start();
    start.lines().next().map(str::trim_end) == Some("{") && dialect.owns_document(start)
}

fn document(
    whole: impl Read,
    each: &mut dyn FnMut(Value, Entry) -> io::Result<bool>,
) -> io::Result<Findings> {
    let (mut bytes, mut findings) = (Vec::new(), Findings::default());
    whole.take(MAX_LINE_LENGTH as u64 + 1).read_to_end(&mut bytes)?;
    // The closing brace has no LF after it, so a stored copy lacks it while the session may go on.
    let parsed = parse_document(&bytes).or_else(|code| {
        bytes.push(b'}');
        parse_document(&bytes).map_err(|_| code)
    });
    match parsed {
        _ if bytes.len() > MAX_LINE_LENGTH => findings.push(FindingCode::LineTooLong, 1),
        Ok(record) => drop(each(record, Entry { line: 1, ..Entry::default() })?),
        Err(code) => findings.push(code, 1),
    }
    Ok(findings)
}

/// Hands over each entry. `each` says whether to go on.
pub(super) fn entries_while(
    dialect: &dyn Dialect,
    part: &mut dyn Read,
    first_line: u64,
    mut each: impl FnMut(Entry) -> io::Result<bool>,
) -> io::Result<Findings> {
    let (mut translator, mut ready, mut goes_on) = (dialect.translator(), Vec::new(), true);
    let mut drain = |ready: &mut Vec<Entry>| {
        for entry in ready.drain(..) {
            goes_on = goes_on && each(entry)?;
        }
        Ok(goes_on)
    };
    let findings = records(dialect, part, first_line, &mut |record, entry| {
        translate(&mut *translator, &record, entry, &mut ready);
        drain(&mut ready)
    })?;
    translator.finish(&mut ready);
    drain(&mut ready).map(|_| findings)
}

/// Hands over every entry.
pub(super) fn entries(
    dialect: &dyn Dialect,
    part: &mut dyn Read,
    first_line: u64,
    mut each: impl FnMut(Entry) -> io::Result<()>,
) -> io::Result<Findings> {
    entries_while(dialect, part, first_line, |entry| each(entry).map(|()| true))
}

/// Reads Backtrail's own records, and leaves the others to `translator`.
pub(super) fn translate(
    translator: &mut dyn Translator,
    record: &Value,
    mut entry: Entry,
    out: &mut Vec<Entry>,
) {
    entry.time = time(&record["timestamp"]);
    entry.is_inherited = record[INHERITED].is_string();
    let fact = match word(&record["type"]) {
        PLACEHOLDER if record["reason"] == PAUSED => Fact::Gap(Gap::Paused),
        PLACEHOLDER => Fact::Gap(Gap::Restated),
        OMITTED => Fact::Gap(Gap::Omitted),
        USAGE => {
            entry.is_sum = true;
            let tokens = [0, 1, 2, 3].map(|at| count(&record["tokens"][at]));
            Fact::Tokens(string(&record["id"]), tokens)
        }
        _ => return translator.read(record, entry, out),
    };
    entry.id = string(&record["id"]);
    entry.link = string(&record["parentId"]).map_or(Link::Previous, Link::Parent);
    entry.facts.push(fact);
    translator.finish(out);
    out.push(entry);
}

pub(super) fn recognizes(dialect: &dyn Dialect, mut start: &[u8]) -> bool {
    let (mut is_own, mut seen) = (is_document(dialect, start), 0);
    if !is_own {
        let mut judge = |record: Value, _| {
            (is_own, seen) = (dialect.owns(&record), seen + 1);
            Ok(!is_own && seen < TELLING_RECORDS)
        };
        records(dialect, &mut start, 1, &mut judge).expect("memory can be read");
    }
    is_own
}
