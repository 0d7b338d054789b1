//! Builds transcripts. Each record is the child of the one before, and a minute younger.

use std::time::Duration;

use backtrail_transcript::FindingCode;
use backtrail_transcript::recovery::{Dialect, Loader, Record, Recovered, Sighting};
use jiff::Timestamp;
use serde_json::{Value, json};

pub(crate) const DIALECTS: [Dialect; 2] = [Dialect::Journal, Dialect::ClaudeCode];

const MINUTE: i64 = 60_000;

#[derive(Clone, Default)]
pub(crate) struct Log {
    records: Vec<Value>,
    parent: Option<String>,
    /// In milliseconds.
    now: i64,
}

impl Log {
    /// Starts with [`Self::talk`].
    pub(crate) fn of(uuids: &str) -> Self {
        Self::default().talk(uuids)
    }

    /// Adds a prompt, a reply, a prompt and so on.
    pub(crate) fn talk(self, uuids: &str) -> Self {
        let kinds = ["user", "assistant"].into_iter().cycle();
        uuids.split_whitespace().zip(kinds).fold(self, |log, (uuid, kind)| log.add(kind, uuid))
    }

    /// Adds a record to the chain.
    pub(crate) fn add(mut self, kind: &str, uuid: &str) -> Self {
        self.now += MINUTE;
        let parent = self.parent.replace(uuid.into());
        let time = Timestamp::from_millisecond(self.now).expect("the time is in range");
        let log = self.line(json!({"type": kind, "uuid": uuid, "parentUuid": parent}));
        let log = log.with(json!({"timestamp": time, "sessionId": "s"}));
        match kind {
            "user" | "assistant" => log.with(json!({"message": {"content": "Some text."}})),
            _ => log,
        }
    }

    /// Adds a record that is not in the chain.
    pub(crate) fn line(mut self, record: Value) -> Self {
        self.records.push(record);
        self
    }

    /// Sets fields of the last record.
    pub(crate) fn with(mut self, fields: Value) -> Self {
        let last = self.records.last_mut().expect("there is a record");
        for (key, value) in fields.as_object().expect("fields are an object") {
            last[key] = value.clone();
        }
        self
    }

    /// Names the next record's parent.
    pub(crate) fn under(self, parent: &str) -> Self {
        Self { parent: Some(parent.into()), ..self }
    }

    /// Gives the next record no parent.
    pub(crate) fn root(self) -> Self {
        Self { parent: None, ..self }
    }

    /// Dates the next record so many milliseconds after the last.
    pub(crate) fn after(self, milliseconds: i64) -> Self {
        Self { now: self.now + milliseconds - MINUTE, ..self }
    }

    /// Like [`Self::talk`], on a subagent's sidechain.
    pub(crate) fn aside(self, agent: &str, uuids: &str) -> Self {
        let (start, mut log) = (self.records.len(), self.talk(uuids));
        for record in &mut log.records[start..] {
            (record["isSidechain"], record["agentId"]) = (true.into(), agent.into());
        }
        log
    }

    /// Adds one record of a streamed response.
    pub(crate) fn part(self, response: &str, uuid: &str, block: Value) -> Self {
        self.add("assistant", uuid).with(json!({"message": {"id": response, "content": [block]}}))
    }

    pub(crate) fn thinking(self, response: &str, uuid: &str) -> Self {
        self.part(response, uuid, json!({"type": "thinking", "thinking": "Hm."}))
    }

    /// Adds a call, whose id is that of its record.
    pub(crate) fn call(self, response: &str, uuid: &str) -> Self {
        self.part(response, uuid, json!({"type": "tool_use", "id": uuid}))
    }

    /// Adds a result under its own call.
    pub(crate) fn result(self, uuid: &str, call: &str) -> Self {
        self.under(call).results(uuid, call)
    }

    /// Adds one record with a result for each of `calls`.
    pub(crate) fn results(self, uuid: &str, calls: &str) -> Self {
        let block = |call| json!({"type": "tool_result", "tool_use_id": call, "content": "Done."});
        let blocks: Value = calls.split_whitespace().map(block).collect();
        self.add("user", uuid).with(json!({"message": {"content": blocks}}))
    }

    pub(crate) fn system(self, subtype: &str, uuid: &str) -> Self {
        self.add("system", uuid).with(json!({"subtype": subtype}))
    }

    pub(crate) fn boundary(self, uuid: &str) -> Self {
        let follows = json!({"logicalParentUuid": self.parent});
        self.root().system("compact_boundary", uuid).with(follows)
    }

    /// Makes the last record, a boundary, preserve a segment.
    pub(crate) fn keeping(self, head: &str, tail: &str, anchor: &str) -> Self {
        let segment = json!({"headUuid": head, "tailUuid": tail, "anchorUuid": anchor});
        self.preserving("preservedSegment", segment)
    }

    /// Makes the last record, a boundary, preserve a list.
    pub(crate) fn listing(self, uuids: &str, anchor: &str) -> Self {
        let uuids: Value = uuids.split_whitespace().collect();
        self.preserving("preservedMessages", json!({"uuids": uuids, "anchorUuid": anchor}))
    }

    fn preserving(mut self, key: &str, value: Value) -> Self {
        self.records.last_mut().expect("there is a boundary")["compactMetadata"][key] = value;
        self
    }

    pub(crate) fn snip(self, uuid: &str, removed: &str) -> Self {
        let removed: Value = removed.split_whitespace().collect();
        self.system("snip_boundary", uuid).with(json!({"snipMetadata": {"removedUuids": removed}}))
    }

    /// Adds Claude Code's note of the leaf.
    pub(crate) fn note(self, leaf: &str) -> Self {
        self.line(json!({"type": "last-prompt", "sessionId": "s", "leafUuid": leaf}))
    }

    /// Adds an explicit note.
    pub(crate) fn order(self, leaf: Option<&str>) -> Self {
        self.note("").with(json!({"leafUuid": leaf, "explicit": true}))
    }

    pub(crate) fn text(&self) -> String {
        self.records.iter().map(|record| format!("{record}\n")).collect()
    }

    pub(crate) fn load(&self, dialect: Dialect) -> Recovered {
        load(&Loader::new(dialect), &self.text())
    }

    /// The ids of a conversation in which nothing may be found wrong.
    #[track_caller]
    pub(crate) fn sound(&self, dialect: Dialect) -> String {
        let recovered = self.load(dialect);
        assert_eq!(recovered.findings.kept(), [], "{dialect:?}");
        uuids(&recovered.conversation)
    }

    /// The ids of a conversation whose one finding is `code` on `line`.
    #[track_caller]
    pub(crate) fn damaged(&self, dialect: Dialect, code: FindingCode, line: u64) -> String {
        let recovered = self.load(dialect);
        assert_eq!(crate::codes(&recovered.findings), [(code, line)], "{dialect:?}");
        uuids(&recovered.conversation)
    }
}

/// Loads a transcript, and checks that a full parse gives the same.
pub(crate) fn load(loader: &Loader, text: &str) -> Recovered {
    let load = |loader: &Loader| loader.load(&text.as_bytes()).expect("memory can be read");
    let (streamed, full) = (load(loader), load(&loader.clone().without_shortcuts()));
    assert_eq!(streamed, full, "{loader:?} on\n{text:.20000}");
    // However far the reading ahead has got when the index is done.
    let mut delay = Duration::from_micros(text.len() as u64 % 3 * 500);
    let mut dawdle = |_: Sighting| std::thread::sleep(std::mem::take(&mut delay));
    let on_two_cores = loader.load_watched(&text.as_bytes(), &mut dawdle).expect("it can be read");
    assert_eq!(on_two_cores, full, "{loader:?} on\n{text:.20000}");
    streamed
}

pub(crate) fn uuids(records: &[Record]) -> String {
    records.iter().map(Record::uuid).collect::<Vec<_>>().join(" ")
}

/// The parent of each record, with `-` for none.
pub(crate) fn parents(records: &[Record]) -> String {
    let parents = records.iter().map(|record| record.value["parentUuid"].as_str().unwrap_or("-"));
    parents.collect::<Vec<_>>().join(" ")
}
