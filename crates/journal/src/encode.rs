//! Turns records into the lines of a transcript.

use std::path::Path;

use backtrail_transcript::MAX_DEPTH;
use backtrail_transcript::recovery::Validator;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::layout::{FORMAT, HEADER};
use crate::{Error, Message, Options, Result, SessionId};

/// No one write is as long as this, and so no line is.
pub(crate) const MAX_WRITE: usize = 100 << 20;

/// What the writer says of each record, whatever that arrives with.
const STAMP_KEYS: [&str; 8] =
    ["sessionId", "provider", "cwd", "entrypoint", "userType", "version", "gitBranch", "slug"];
const POSITION_KEYS: [&str; 5] =
    ["parentUuid", "logicalParentUuid", "timestamp", "isSidechain", "agentId"];

/// Where and when a message is written.
#[derive(Clone, Copy)]
pub(crate) struct Position<'a> {
    pub parent: Option<&'a str>,
    /// For a boundary, the message that it follows.
    pub logical_parent: Option<&'a str>,
    pub time: Timestamp,
    pub agent: Option<&'a str>,
}

/// Stamps and checks the lines of one session.
pub(crate) struct Encoder {
    /// The fields that end every message, with the closing brace and the LF.
    message_end: Vec<u8>,
    /// The same for metadata.
    note_end: Vec<u8>,
    validator: Option<Validator>,
}

impl Encoder {
    pub(crate) fn new(id: &SessionId, workspace: &Path, options: &Options) -> Self {
        let mut stamp = Map::new();
        stamp.insert("sessionId".into(), id.as_str().into());
        stamp.extend(options.provider.iter().map(|it| ("provider".into(), json!(it.binding()))));
        let note_end = end_with(&stamp);
        stamp.insert("cwd".into(), workspace.to_string_lossy().into());
        stamp.extend(options.stamp.iter().map(|(key, value)| ((*key).into(), json!(value))));
        Self { message_end: end_with(&stamp), note_end, validator: options.validator.clone() }
    }

    pub(crate) fn header(&self, time: Timestamp) -> Result<Vec<u8>> {
        let mut line = Line::default();
        line.add("type", HEADER).add("format", &FORMAT).add("timestamp", &spell(time));
        self.finish(line, &self.message_end)
    }

    pub(crate) fn message(&self, message: &Message, position: Position) -> Result<Vec<u8>> {
        let mut line = Line::of(message.json(), &POSITION_KEYS)?;
        line.add("parentUuid", &position.parent);
        if let Some(uuid) = position.logical_parent {
            line.add("logicalParentUuid", uuid);
        }
        line.add("timestamp", &spell(position.time)).add("isSidechain", &position.agent.is_some());
        if let Some(agent) = position.agent {
            line.add("agentId", agent);
        }
        self.finish(line, &self.message_end)
    }

    /// Encodes metadata, which is [`dated`] already.
    pub(crate) fn note(&self, record: &Value) -> Result<Vec<u8>> {
        self.finish(Line::of(record, &[])?, &self.note_end)
    }

    /// Puts bytes that are stored outside the transcript to the validator.
    pub(crate) fn validate(&self, line: &[u8]) -> Result<()> {
        Ok(self.validator.as_ref().map_or(Ok(()), |validator| validator.check(line))?)
    }

    fn finish(&self, Line(mut line): Line, end: &[u8]) -> Result<Vec<u8>> {
        line.extend_from_slice(end);
        if line.len() >= MAX_WRITE - 1 {
            return Err(Error::InvalidRecord("is 100 MiB or longer"));
        }
        self.validate(&line).map(|()| line)
    }
}

/// Gives metadata its time.
pub(crate) fn dated(mut record: Value, time: Timestamp) -> Value {
    record["timestamp"] = spell(time).into();
    record
}

fn spell(time: Timestamp) -> String {
    format!("{time:.3}")
}

fn end_with(stamp: &Map<String, Value>) -> Vec<u8> {
    format!(",{}\n", &Value::from(stamp.clone()).to_string()[1..]).into()
}

/// An object that is not yet closed.
#[derive(Default)]
struct Line(Vec<u8>);

impl Line {
    fn of(record: &Value, without: &[&str]) -> Result<Self> {
        check_readable(record, MAX_DEPTH)?;
        let mut line = Self(Vec::with_capacity(1024));
        for (key, value) in record.as_object().into_iter().flatten() {
            if !STAMP_KEYS.contains(&key.as_str()) && !without.contains(&key.as_str()) {
                line.add(key, value);
            }
        }
        Ok(line)
    }

    fn add(&mut self, key: &str, value: &(impl Serialize + ?Sized)) -> &mut Self {
        self.0.push(if self.0.is_empty() { b'{' } else { b',' });
        self.write(key);
        self.0.push(b':');
        self.write(value);
        self
    }

    fn write(&mut self, value: &(impl Serialize + ?Sized)) {
        serde_json::to_writer(&mut self.0, value).expect("JSON values can be written to memory");
    }
}

fn check_readable(value: &Value, levels: usize) -> Result<()> {
    let inner = |value| check_readable(value, levels - 1);
    // The parser takes an object that opens with this key for something else.
    let is_reserved = |key: &String| key.starts_with("$serde_json::private::");
    match value {
        Value::Array(_) | Value::Object(_) if levels == 0 => {
            Err(Error::InvalidRecord("is nested over 512 levels deep"))
        }
        Value::Object(map) if map.keys().any(is_reserved) => {
            Err(Error::InvalidRecord("has a key that the JSON parser reserves"))
        }
        Value::Object(map) => map.values().try_for_each(inner),
        Value::Array(list) => list.iter().try_for_each(inner),
        _ => Ok(()),
    }
}
