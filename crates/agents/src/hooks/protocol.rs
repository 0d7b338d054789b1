//! Backtrail's own payload, which `hook generic` takes and the plugins send.

use super::payload::{Payload, before_shell, text, turn_end};
use crate::{Error, Event, EventKind, Result};

pub(crate) fn parse(payload: &[u8]) -> Result<Event> {
    let payload = Payload::parse(payload)?;
    match payload["version"].as_u64() {
        Some(1) => {}
        Some(version) => return Err(Error::PayloadVersion { version }),
        None => return Err(Error::PayloadIncomplete { field: "version" }),
    }
    payload.event(match payload.required("event")? {
        "session_start" => payload.session_start(),
        "prompt" => payload.prompt("turn_id"),
        "before_shell" => before_shell(&payload["command"]),
        "turn_end" => turn_end(text(&payload["reply"])),
        "task_end" => EventKind::TaskEnd { agent_id: payload.id("agent_id")? },
        "before_compaction" => EventKind::BeforeCompaction,
        "session_end" => EventKind::SessionEnd,
        _ => return Err(Error::UnknownEvent),
    })
}
