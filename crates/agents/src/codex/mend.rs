//! Mends what Codex does not heal itself, and joins a rollout to those that it goes on from.

use std::collections::{HashMap, HashSet};

use backtrail_redact::MASK;
use backtrail_transcript::FindingCode;
use serde_json::Value;

use crate::dialect::plant::{Mender, Surgery};
use crate::dialect::values::{count, string, word};
use crate::field::fingerprint;

#[derive(Default)]
pub(super) struct Splicer {
    /// The line of each pointer into the records before, and the ordinal from which it drops them.
    cuts: Vec<(u64, u64)>,
    /// The last record's line.
    end: u64,
    has_header: bool,
    is_numbered: bool,
    /// Fingerprints of whole records, and of the ids of items.
    records: HashSet<u64>,
    items: HashSet<u64>,
    /// What each call's id is in the copy, and whether the call has its output.
    calls: HashMap<String, (String, bool)>,
}

impl Mender for Splicer {
    fn study(&mut self, record: &Value, line: u64) {
        self.end = line;
        if let Some(pointer) = pointer_in(record) {
            self.cuts.push((line, count(&pointer["end_ordinal_exclusive"])));
        }
    }

    fn mend(&mut self, record: &mut Value, surgery: &mut Surgery) -> bool {
        let (line, ordinal) = (surgery.line, record["ordinal"].as_u64());
        let is_first = !std::mem::replace(&mut self.has_header, true);
        if is_first {
            self.is_numbered = record["payload"]["history_mode"] == "paginated";
            if pointer_in(record).is_some() {
                surgery.fatal(FindingCode::MissingBase);
            }
            return true;
        } else if pointer_in(record).is_some()
            || self.cuts.iter().any(|&(at, from)| line < at && ordinal >= Some(from))
        {
            return false;
        } else if ordinal.is_none() && self.is_numbered && line == self.end {
            surgery.fatal(FindingCode::MissingField);
        }
        let is_item = record["type"] == "response_item" && record["payload"].is_object();
        let is_new = self.records.insert(fingerprint(&record.to_string()));
        if !is_new && (is_item || ordinal.is_some()) {
            surgery.report(FindingCode::DuplicateRecord, is_item);
            return false;
        }
        !is_item || self.mend_item(&mut record["payload"], surgery)
    }
}

impl Splicer {
    fn mend_item(&mut self, item: &mut Value, surgery: &mut Surgery) -> bool {
        let kind = word(&item["type"]).to_owned();
        if kind == "reasoning" && !is_sealed(item) {
            surgery.spoiled_reasoning();
            return false;
        }
        if item["id"].as_str().is_some_and(|id| !self.items.insert(fingerprint(id))) {
            surgery.fatal(FindingCode::RepeatedId);
            item.as_object_mut().map(|item| item.shift_remove("id"));
        }
        let Some(id) = string(&item["call_id"]) else { return true };
        if kind.ends_with("_call") {
            if self.calls.contains_key(&id) {
                surgery.fatal(FindingCode::RepeatedCallId);
                item["call_id"] = format!("{id:.48}_{}", surgery.line).into();
            }
            self.calls.insert(id, (word(&item["call_id"]).to_owned(), false));
        } else if let Some((new_id, is_answered)) = self.calls.get_mut(&id) {
            item["call_id"] = new_id.as_str().into();
            if std::mem::replace(is_answered, true) {
                surgery.fatal(FindingCode::RepeatedResult);
                return false;
            }
        }
        true
    }
}

fn pointer_in(record: &Value) -> Option<&Value> {
    Some(&record["payload"]["history_base"])
        .filter(|it| record["type"] == "session_meta" && it.is_object())
}

/// Only the vendor can tell whether encrypted reasoning has been changed.
fn is_sealed(reasoning: &Value) -> bool {
    match reasoning["encrypted_content"].as_str() {
        Some(sealed) => !sealed.is_empty() && sealed.is_ascii() && !sealed.contains(MASK),
        // A local model's is in the clear.
        None => reasoning["id"].is_null() || reasoning["content"].is_array(),
    }
}
