//! Turns records into the lines of a transcript.

use std::path::Path;

use backtrail_transcript::MAX_DEPTH;
use backtrail_transcript::recovery::Validator;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::record::line::{Dating, Header, Origin, Owner, Position, STAMP_KEYS, Time};
use crate::record::{fields, set};
use crate::{Error, Message, Options, Provider, Result, SessionId};

/// No one write is as long as this, and so no line is.
pub(crate) const MAX_WRITE: usize = 100 << 20;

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
        let provider = options.provider.as_ref().map(Provider::binding);
        let mut stamp = fields(Owner { session_id: id, provider });
        let note_end = end_with(&stamp);
        let cwd = options.cwd.as_deref().unwrap_or(workspace).to_string_lossy();
        stamp.extend(fields(Origin { cwd: &cwd, entrypoint: &options.entrypoint }));
        stamp.extend(options.labels.clone());
        Self { message_end: end_with(&stamp), note_end, validator: options.validator.clone() }
    }

    pub(crate) fn header(&self, time: Timestamp) -> Result<Vec<u8>> {
        let mut line = Line::default();
        line.extend(&Header::new(time));
        self.finish(line, &self.message_end)
    }

    pub(crate) fn message(&self, message: &Message, position: Position) -> Result<Vec<u8>> {
        let mut line = Line::of(message.json(), &Position::KEYS)?;
        line.extend(&position);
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

/// Gives metadata its time, and in a sidechain its agent.
pub(crate) fn dated(mut record: Value, time: Timestamp, agent_id: Option<&str>) -> Value {
    set(&mut record, Dating { timestamp: Time(time), agent_id });
    record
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

    fn add(&mut self, key: &str, value: &Value) {
        self.0.push(if self.0.is_empty() { b'{' } else { b',' });
        self.write(key);
        self.0.push(b':');
        self.write(value);
    }

    /// Adds the fields of a struct, which has at least one.
    fn extend(&mut self, part: &impl Serialize) {
        let start = self.0.len();
        self.write(part);
        self.0.pop();
        if start > 0 {
            self.0[start] = b',';
        }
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
