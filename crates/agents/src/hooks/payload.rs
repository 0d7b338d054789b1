//! What a hook is sent.

use std::ops::Index;
use std::path::PathBuf;

use backtrail_transcript::{FindingCode, parse_document};
use serde_json::Value;

use crate::event::is_safe_id;
use crate::{Error, Event, EventKind, MAX_PAYLOAD, Result, StartSource};

/// A JSON object. A field that it lacks reads as null.
pub(crate) struct Payload(Value);

impl Index<&str> for Payload {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.0[field]
    }
}

impl Payload {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MAX_PAYLOAD {
            return Err(Error::PayloadTooLarge);
        }
        match parse_document(bytes).map_err(Error::PayloadMalformed)? {
            object @ Value::Object(_) => Ok(Self(object)),
            _ => Err(Error::PayloadMalformed(FindingCode::UnexpectedShape)),
        }
    }

    pub(crate) fn required(&self, field: &'static str) -> Result<&str> {
        self[field].as_str().ok_or(Error::PayloadIncomplete { field })
    }

    pub(crate) fn id(&self, field: &'static str) -> Result<String> {
        let id = self.required(field)?;
        if is_safe_id(id) { Ok(id.to_owned()) } else { Err(Error::UnsafeId { field }) }
    }

    pub(crate) fn path(&self, field: &str) -> Option<PathBuf> {
        self[field].as_str().map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// The event, by the field names that most agents use.
    pub(crate) fn event(&self, kind: EventKind) -> Result<Event> {
        Ok(self.event_in(self.id("session_id")?, kind))
    }

    pub(crate) fn event_in(&self, session_id: String, kind: EventKind) -> Event {
        Event {
            session_id,
            transcript_path: self.path("transcript_path"),
            cwd: self.path("cwd"),
            context_window_size: self["context_window"]["context_window_size"].as_u64(),
            kind,
        }
    }

    pub(crate) fn session_start(&self) -> EventKind {
        let source = match self["source"].as_str() {
            Some("startup" | "new") => StartSource::Startup,
            Some("resume") => StartSource::Resume,
            Some("fork") => StartSource::Fork,
            Some("clear") => StartSource::Clear,
            Some("compact") => StartSource::Compact,
            _ => StartSource::Other,
        };
        EventKind::SessionStart { source }
    }

    /// The start of the turn whose id is in the field `turn`, if there is one.
    pub(crate) fn prompt(&self, turn: &'static str) -> EventKind {
        let text = text(&self["prompt"]).unwrap_or_default();
        EventKind::Prompt { text, turn_id: self.id(turn).ok(), injected: false }
    }
}

pub(crate) fn before_shell(command: &Value) -> EventKind {
    EventKind::BeforeShell { command: text(command).unwrap_or_default() }
}

/// The end of a turn that has no subagent left at work.
pub(crate) fn turn_end(last_reply: Option<String>) -> EventKind {
    EventKind::TurnEnd { last_reply, subagents_running: false }
}

/// A string that is not blank.
pub(crate) fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned)
}
