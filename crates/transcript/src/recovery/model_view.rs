//! The conversation as a model may be sent it: every call has exactly one result.

use std::collections::{HashMap, HashSet};
use std::fmt;

use serde_json::{Value, json};

use super::Record;
use crate::{FindingCode, Findings};

/// A copy of a conversation in which every call has exactly one result.
///
/// A call with no recorded result may or may not have taken effect, and nothing here guesses.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ModelView {
    /// The records. One that is not in the file has line 0, and must never be written to it.
    pub records: Vec<Record>,
    /// The calls that had no result, and the results that were left out.
    pub findings: Findings,
}

/// Some calls of a response have results, and these do not.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MissingResults {
    /// The ids of the calls.
    pub call_ids: Vec<String>,
}

impl fmt::Display for MissingResults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tool calls have no recorded result: {}", self.call_ids.join(", ").escape_debug())
    }
}

impl std::error::Error for MissingResults {}

/// The block that stands for a result which was never recorded.
#[doc(hidden)]
pub fn unknown_result(call_id: &str) -> Value {
    let text = "No result was recorded for this call, so its outcome is unknown: \
                it may or may not have taken effect.";
    json!({"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": true})
}

/// The calls of one response, whose records share a `message.id`.
#[derive(Default)]
struct Group<'a> {
    /// The id and the line of each call, and whether it has a result.
    calls: Vec<(&'a str, u64, bool)>,
    /// The position of its last record or result.
    end: usize,
    has_results: bool,
}

impl ModelView {
    /// Derives the view. The calls of a response that has no result at all are left out. If it has
    /// some, each of the others becomes an error which says that the outcome is unknown.
    pub fn of(conversation: &[Record]) -> Self {
        Self::derive(conversation).0
    }

    /// Does the same, but fails where [`of`](Self::of) would add such an error.
    pub fn strict(conversation: &[Record]) -> Result<Self, MissingResults> {
        match Self::derive(conversation) {
            (view, call_ids) if call_ids.is_empty() => Ok(view),
            (_, call_ids) => Err(MissingResults { call_ids }),
        }
    }

    fn derive(conversation: &[Record]) -> (Self, Vec<String>) {
        let mut findings = Findings::default();
        let (groups, surplus) = pair(conversation, &mut findings);
        let mut ends: Vec<&Group> = groups.values().collect();
        ends.sort_by_key(|group| (group.end, group.calls.first().copied()));
        let mut ends = ends.into_iter().peekable();
        let (mut records, mut unknown) = (Vec::new(), Vec::new());
        for (position, record) in conversation.iter().enumerate() {
            let has_calls = calls(record).next().is_some();
            if !has_calls || groups[group_of(record)].has_results {
                records.extend(trimmed(record, |nth| surplus.contains(&(position, nth))));
            }
            let mut blocks = Vec::new();
            while let Some(group) = ends.next_if(|group| group.end == position) {
                for &(id, line, _) in group.calls.iter().filter(|call| !call.2) {
                    findings.push(FindingCode::CallWithoutResult, line);
                    if group.has_results {
                        unknown.push(id.to_owned());
                        blocks.push(unknown_result(id));
                    }
                }
            }
            if !blocks.is_empty() {
                let value = json!({"type": "user", "message": {"role": "user", "content": blocks}});
                records.push(Record { line: 0, value });
            }
        }
        (Self { records, findings }, unknown)
    }
}

/// Gives each result to the open call before it. Returns the groups, and the results that are left
/// over, as the position of the record and the count of results before it in that record.
fn pair<'a>(
    conversation: &'a [Record],
    findings: &mut Findings,
) -> (HashMap<&'a str, Group<'a>>, HashSet<(usize, usize)>) {
    let (mut groups, mut surplus) = (HashMap::<_, Group>::new(), HashSet::new());
    let mut callers = HashMap::new();
    for (position, record) in conversation.iter().enumerate() {
        if record.kind() == "assistant" {
            let group = groups.entry(group_of(record)).or_default();
            group.end = position;
            for id in calls(record) {
                callers.insert(id, (group_of(record), group.calls.len()));
                group.calls.push((id, record.line, false));
            }
            if record.blocks("tool_use").any(is_nameless_call) {
                findings.push(FindingCode::CallWithoutResult, record.line);
            }
        }
        for (nth, result) in record.blocks("tool_result").enumerate() {
            let caller = result["tool_use_id"].as_str().and_then(|id| callers.get(id));
            let caller = caller.and_then(|&(group, call)| Some((groups.get_mut(group)?, call)));
            let fault = match caller {
                None => FindingCode::ResultWithoutCall,
                Some((group, call)) if group.calls[call].2 => FindingCode::RepeatedResult,
                Some((group, call)) => {
                    (group.calls[call].2, group.has_results, group.end) = (true, true, position);
                    continue;
                }
            };
            findings.push(fault, record.line);
            surplus.insert((position, nth));
        }
    }
    (groups, surplus)
}

fn group_of(record: &Record) -> &str {
    record.value["message"]["id"].as_str().unwrap_or_else(|| record.uuid())
}

fn calls(record: &Record) -> impl Iterator<Item = &str> {
    let blocks = record.blocks("tool_use").filter(|_| record.kind() == "assistant");
    blocks.filter_map(|block| block["id"].as_str())
}

/// Whether a block is a call that no result could name.
fn is_nameless_call(block: &Value) -> bool {
    block["type"] == "tool_use" && !block["id"].is_string()
}

/// Copies a record without its surplus results and nameless calls, unless that leaves nothing.
fn trimmed(record: &Record, is_surplus: impl Fn(usize) -> bool) -> Option<Record> {
    let mut copy = record.clone();
    let blocks = copy.value.pointer_mut("/message/content").and_then(Value::as_array_mut);
    if let Some(blocks) = blocks.filter(|blocks| !blocks.is_empty()) {
        let mut results = 0..;
        blocks.retain(|block| match block["type"] == "tool_result" {
            true => !results.next().is_some_and(&is_surplus),
            false => !is_nameless_call(block),
        });
        if blocks.is_empty() {
            return None;
        }
    }
    Some(copy)
}
