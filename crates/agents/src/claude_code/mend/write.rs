//! Writes the conversation as one chain, and every other record as it was.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use backtrail_transcript::recovery::{
    Dialect, NIL_UUID, Place, forget_usage, replay, unknown_result,
};
use backtrail_transcript::{FindingCode, Findings, Reopen, parse_document};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::blocks::{Mender, drop_spoiled, quote};
use super::pairing::{Block, Fate, Pairing};
use crate::claude_code::lineage::{Lineage, Role};
use crate::claude_code::record::Record;
use crate::claude_code::withhold;
use crate::dialect::values::date;
use crate::ids::new_uuid;

/// What was wrong inside the messages.
#[derive(Default)]
pub(super) struct Outcome {
    pub findings: Findings,
    /// The records for which the model's API refuses every request.
    pub fatal: HashSet<Place>,
    /// Whether redaction has spoiled any block, as by taking the signature of reasoning.
    pub is_spoiled: bool,
}

struct Writer<'a> {
    dialect: Dialect,
    lineage: &'a Lineage,
    pairing: &'a Pairing,
    out: &'a mut dyn Write,
    mender: Mender,
    /// The ids of the calls that were renamed or have no result.
    call_ids: HashMap<Block, String>,
    /// Makes new ids differ from those of an earlier repair.
    salt: String,
    /// What a record that lacks them takes from the one before.
    session_id: Value,
    timestamp: Value,
    /// The last record of the chain so far, and the last that is a message.
    last: Value,
    leaf: Value,
    /// Whether a message has been written that is no part of the conversation.
    has_bystanders: bool,
}

pub(super) fn write(
    dialect: Dialect,
    source: &dyn Reopen,
    lineage: &Lineage,
    pairing: &Pairing,
    is_redacted: bool,
    out: &mut dyn Write,
) -> io::Result<Outcome> {
    let (entries, sequence) = (&lineage.entries.all, &lineage.sequence);
    let first_time = entries.iter().find_map(|entry| Timestamp::from_millisecond(entry.time?).ok());
    let mut writer = Writer {
        dialect,
        lineage,
        pairing,
        out,
        mender: Mender {
            images: pairing.order.iter().map(|&at| entries[at].images).sum(),
            faults: Vec::new(),
        },
        call_ids: HashMap::new(),
        salt: new_uuid()[..8].to_owned(),
        session_id: NIL_UUID.into(),
        timestamp: date(first_time.unwrap_or_else(Timestamp::now)).into(),
        last: Value::Null,
        leaf: Value::Null,
        has_bystanders: false,
    };
    let places: Vec<Place> = pairing.order.iter().map(|&at| entries[at].place).collect();
    // Of the records in the sequence, those that pairing has left out come with no position.
    let dropped = sequence.dropped.iter().chain(&sequence.order);
    let dropped: HashSet<Place> = dropped.map(|&at| entries[at].place).collect();
    let renamed: HashSet<Place> = sequence.renamed.iter().map(|&at| entries[at].place).collect();

    let mut outcome = Outcome::default();
    replay(source, lineage.entries.length, &places, &mut |visit| {
        let Some(at) = visit.position.map(|position| pairing.order[position]) else {
            let is_kept = !dropped.contains(&visit.place);
            return if is_kept {
                writer.other(visit.json, renamed.contains(&visit.place))
            } else {
                Ok(())
            };
        };
        let mut record = parse_document(visit.json.as_bytes()).map_err(io::Error::other)?;
        if dialect == Dialect::Journal {
            outcome.is_spoiled |= is_redacted && drop_spoiled(&mut record);
            writer.link(at, record)?;
            // A journal stores content as it is given, and loads it so.
            writer.mender.faults.clear();
            return Ok(());
        }
        writer.link(at, record)?;
        for fault in writer.mender.faults.drain(..) {
            if is_redacted && fault.code == FindingCode::UnusableReasoning {
                outcome.is_spoiled = true;
                continue;
            }
            outcome.findings.push_described(fault.code, visit.place.line, &fault.message);
            outcome.fatal.extend(fault.is_fatal.then_some(visit.place));
        }
        Ok(())
    })?;
    if !writer.leaf.is_null() {
        // Otherwise a stale note, or a record beside the chain, could choose the leaf.
        writer.note_leaf()?;
    }
    Ok(outcome)
}

impl Writer<'_> {
    /// Writes a record that is no part of the conversation.
    fn other(&mut self, json: &str, is_renamed: bool) -> io::Result<()> {
        let Ok(record) = serde_json::from_str::<Record>(json) else {
            // It has a key twice. Writing it anew keeps the last, as the agent does.
            let record: Value = parse_document(json.as_bytes()).map_err(io::Error::other)?;
            return self.line(&record.to_string());
        };
        self.has_bystanders |= record.message.get().is_some() && !record.is_sidechain.is_true();
        if withhold::is_placeholder(&record) {
            Ok(())
        } else if is_renamed {
            let mut record: Value = parse_document(json.as_bytes()).map_err(io::Error::other)?;
            record["uuid"] = new_uuid().into();
            self.line(&record.to_string())
        } else {
            self.line(json)
        }
    }

    /// Adds a record to the chain, if anything is left of it, and then the results that are due.
    fn link(&mut self, at: usize, mut record: Value) -> io::Result<()> {
        let (entry, sequence) = (&self.lineage.entries.all[at], &self.lineage.sequence);
        let is_message = record["type"] == "user" || record["type"] == "assistant";
        self.complete(&mut record, is_message);
        if entry.id.is_none() || sequence.renamed.contains(&at) {
            record["uuid"] = new_uuid().into();
        }
        if sequence.preserved.contains(&at) {
            forget_usage(&mut record);
        }
        // What it preserves now follows it in the chain.
        if let Some(Value::Object(metadata)) = record.get_mut("compactMetadata") {
            metadata.retain(|key, _| !["preservedSegment", "preservedMessages"].contains(&&**key));
        }
        let due = self.pairing.unanswered.get(&at);
        let envelope = due.map(|_| envelope(&record));
        if !is_message || self.message(at, &mut record) {
            self.append(record, is_message)?;
        }
        for call in due.into_iter().flatten() {
            let mut record = envelope.clone().unwrap_or_default();
            let result = unknown_result(self.call_ids.get(call).map_or("", String::as_str));
            record["type"] = "user".into();
            record["message"] = json!({"role": "user", "content": [result]});
            record["uuid"] = new_uuid().into();
            self.append(record, true)?;
        }
        Ok(())
    }

    /// Fills in the fields that the agent needs of every record.
    fn complete(&mut self, record: &mut Value, is_message: bool) {
        let mut lacks_field = !record["uuid"].is_string();
        for (key, known) in
            [("sessionId", &mut self.session_id), ("timestamp", &mut self.timestamp)]
        {
            if record[key].is_string() {
                known.clone_from(&record[key]);
            } else {
                record[key] = known.clone();
                lacks_field = true;
            }
        }
        if record["message"].is_object()
            && record["message"]["role"] != record["type"]
            && is_message
        {
            record["message"]["role"] = record["type"].clone();
            lacks_field = true;
        }
        if lacks_field && is_message {
            self.mender.note(FindingCode::MissingField, false);
        }
    }

    /// Mends a message, and says whether any of it is left.
    fn message(&mut self, at: usize, record: &mut Value) -> bool {
        let is_reply = record["type"] == "assistant";
        let Some(message) = record.get_mut("message").filter(|message| message.is_object()) else {
            self.mender.note(FindingCode::EmptyMessage, false);
            return false;
        };
        if let Some(response) = self.pairing.unnamed.get(&at) {
            message["id"] = format!("msg_{}_{response}", self.salt).into();
        }
        let mut is_only_quoted = false;
        match (&self.lineage.entries.all[at].role, &mut message["content"]) {
            (Role::Reply { .. }, Value::Array(blocks)) => self.name_calls(at, blocks),
            (Role::Results(_), Value::Array(blocks)) => {
                let (kept, quoted) = self.pair_results(at, std::mem::take(blocks));
                is_only_quoted = kept.is_empty();
                *blocks = [kept, quoted].concat();
                if blocks.is_empty() {
                    return false;
                }
            }
            _ => {}
        }
        let is_left = match self.dialect {
            Dialect::Journal => true,
            _ => self.mender.content(&mut message["content"], is_reply),
        };
        if is_only_quoted {
            // Otherwise it would pass for the user's own words.
            record["isMeta"] = true.into();
        }
        is_left
    }

    fn name_calls(&mut self, at: usize, blocks: &mut [Value]) {
        for (nth, call) in blocks.iter_mut().filter(|block| block["type"] == "tool_use").enumerate()
        {
            let id = call["id"].as_str().filter(|id| !id.is_empty());
            if id.is_none() {
                self.mender.note(FindingCode::MissingField, false);
            }
            let id = id.filter(|_| !self.pairing.renamed.contains(&(at, nth)));
            let id = id.map_or_else(|| format!("toolu_{}_{at}_{nth}", self.salt), str::to_owned);
            call["id"] = id.as_str().into();
            self.call_ids.insert((at, nth), id);
        }
    }

    /// Returns the blocks that stay, and those that quote the results with no call.
    fn pair_results(&mut self, at: usize, blocks: Vec<Value>) -> (Vec<Value>, Vec<Value>) {
        let (mut kept, mut quoted, mut nth) = (Vec::new(), Vec::new(), 0..);
        for mut block in blocks {
            let nth = if block["type"] == "tool_result" { nth.next() } else { None };
            match nth.and_then(|nth| self.pairing.fates.get(&(at, nth))) {
                None => kept.push(block),
                Some(Fate::Answers(call)) => {
                    block["tool_use_id"] = self.call_ids.remove(call).into();
                    kept.push(block);
                }
                Some(Fate::Quoted) => quoted.extend(quote(block)),
                Some(Fate::Dropped) => {}
            }
        }
        (kept, quoted)
    }

    fn append(&mut self, mut record: Value, is_message: bool) -> io::Result<()> {
        if self.last.is_null() && self.has_bystanders && record["subtype"] != "compact_boundary" {
            // Otherwise the start of the chain would look like a break in it.
            self.note_leaf()?;
        }
        let uuid = record["uuid"].clone();
        record["parentUuid"] = std::mem::replace(&mut self.last, uuid);
        if is_message {
            self.leaf.clone_from(&self.last);
        }
        self.line(&record.to_string())
    }

    /// Orders the agent to resume from the last message so far, or with none.
    fn note_leaf(&mut self) -> io::Result<()> {
        if self.lineage.entries.is_subagent || self.dialect == Dialect::Journal {
            return Ok(());
        }
        let Self { leaf, session_id: id, .. } = self;
        let note =
            json!({"type": "last-prompt", "leafUuid": leaf, "explicit": true, "sessionId": id});
        self.line(&note.to_string())
    }

    /// Some readers end a line at these characters, which JSON allows unescaped.
    fn line(&mut self, json: &str) -> io::Result<()> {
        let mut written = 0;
        for (at, separator) in json.match_indices(['\u{85}', '\u{2028}', '\u{2029}']) {
            let code = separator.chars().next().map_or(0, u32::from);
            write!(self.out, "{}\\u{code:04x}", &json[written..at])?;
            written = at + separator.len();
        }
        writeln!(self.out, "{}", &json[written..])
    }
}

/// The fields that the agent stamps on every record.
fn envelope(record: &Value) -> Value {
    const KEYS: [&str; 11] = [
        "parentUuid",
        "isSidechain",
        "agentId",
        "userType",
        "cwd",
        "sessionId",
        "version",
        "gitBranch",
        "timestamp",
        "entrypoint",
        "provider",
    ];
    KEYS.into_iter().filter_map(|key| Some((key, record.get(key)?.clone()))).collect()
}
