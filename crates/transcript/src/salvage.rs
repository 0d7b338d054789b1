//! Finds the whole records in a damaged line.
//!
//! A crash leaves the start of a record, and the next writer appends to it. So
//! whole records lie at the start of a line or at its end, and whatever is
//! between them is given up: an object in there may be part of a torn record.

use std::collections::HashMap;

use serde::de::IgnoredAny;

use crate::FindingCode;
use crate::json::{is_escaped, trim};

/// Returns the text of each whole record, and what is wrong with the rest if there is any.
pub(crate) fn salvage<'a>(text: &'a str, envelope: &[&str]) -> (Vec<&'a str>, Option<FindingCode>) {
    let mut records = Vec::new();
    let mut rest = trim(text);
    while let Some((record, after)) = split_first_record(rest) {
        records.push(record);
        rest = after;
    }

    let mut trailing = Vec::new();
    while let Some((before, record)) = split_last_record(rest) {
        if may_be_inner(before, rest) && !has_envelope(record, envelope) {
            break;
        }
        trailing.push(record);
        rest = before;
    }
    records.extend(trailing.into_iter().rev());

    let damage = match rest {
        "" => None,
        _ if is_torn(rest) => Some(FindingCode::TornRecord),
        _ => Some(FindingCode::Malformed),
    };
    (records, damage)
}

fn split_first_record(text: &str) -> Option<(&str, &str)> {
    if !text.starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let (record, after) = text.split_at(values.byte_offset());
    let after = trim(after);
    // Such an object belongs to a record whose start is lost.
    (!after.starts_with([',', ']', '}'])).then_some((record, after))
}

fn split_last_record(text: &str) -> Option<(&str, &str)> {
    if !text.ends_with('}') {
        return None;
    }
    let bytes = text.as_bytes();
    let (mut depth, mut in_string) = (0_usize, false);
    let start = (0..bytes.len()).rev().find(|&at| {
        match bytes[at] {
            b'"' if !is_escaped(bytes, at) => in_string = !in_string,
            b'}' | b']' if !in_string => depth += 1,
            b'{' | b'[' if !in_string => depth -= 1,
            _ => {}
        }
        depth == 0
    })?;
    let (before, record) = text.split_at(start);
    // Braces with no key between them may be text from a torn string.
    let is_record = record.contains('"') && serde_json::from_str::<IgnoredAny>(record).is_ok();
    is_record.then_some((trim(before), record))
}

/// Whether the object that ends `whole`, after `before`, could be a value within a torn record.
fn may_be_inner(before: &str, whole: &str) -> bool {
    // If `before` begins a record that the object does not continue, the tear lies between them.
    before.ends_with([':', ',', '[']) && (is_torn(whole) || !is_torn(before))
}

fn has_envelope(record: &str, envelope: &[&str]) -> bool {
    !envelope.is_empty()
        && serde_json::from_str::<HashMap<String, IgnoredAny>>(record)
            .is_ok_and(|fields| envelope.iter().all(|key| fields.contains_key(*key)))
}

/// Whether more text could make this an object.
fn is_torn(text: &str) -> bool {
    text.starts_with('{')
        && serde_json::from_str::<IgnoredAny>(text).is_err_and(|error| error.is_eof())
}
