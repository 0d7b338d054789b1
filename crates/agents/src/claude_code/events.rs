//! The payloads of hooks.

use std::path::PathBuf;

use backtrail_transcript::{FindingCode, MessageKind, parse_document};
use serde_json::Value;

use super::speech;
use crate::event::is_safe_id;
use crate::{Error, Event, EventKind, MAX_PAYLOAD, Result, StartSource};

pub(super) fn parse(payload: &[u8]) -> Result<Option<Event>> {
    if payload.len() > MAX_PAYLOAD {
        return Err(Error::PayloadTooLarge);
    }
    let payload: Value = parse_document(payload).map_err(Error::PayloadMalformed)?;
    if !payload.is_object() {
        return Err(Error::PayloadMalformed(FindingCode::UnexpectedShape));
    }
    let Some(kind) = kind(&payload)? else { return Ok(None) };
    let path = |field: &str| payload[field].as_str().map(PathBuf::from).filter(|p| p.is_absolute());
    Ok(Some(Event {
        session_id: id(&payload, "session_id")?,
        transcript_path: path("transcript_path"),
        cwd: path("cwd"),
        context_window_size: payload["context_window"]["context_window_size"].as_u64(),
        kind,
    }))
}

fn kind(payload: &Value) -> Result<Option<EventKind>> {
    let field = "hook_event_name";
    Ok(Some(match payload[field].as_str().ok_or(Error::PayloadIncomplete { field })? {
        "SessionStart" => EventKind::SessionStart {
            source: match payload["source"].as_str() {
                Some("startup") => StartSource::Startup,
                Some("resume") => StartSource::Resume,
                Some("fork") => StartSource::Fork,
                Some("clear") => StartSource::Clear,
                Some("compact") => StartSource::Compact,
                _ => StartSource::Other,
            },
        },
        "UserPromptSubmit" => {
            let text = text(&payload["prompt"]).unwrap_or_default();
            let injected = speech::kind_of(&text) == MessageKind::Notification;
            EventKind::Prompt { text, turn_id: id(payload, "prompt_id").ok(), injected }
        }
        "PreToolUse" if payload["tool_name"] == "Bash" => EventKind::BeforeShell {
            command: text(&payload["tool_input"]["command"]).unwrap_or_default(),
        },
        "Stop" | "StopFailure" => {
            let tasks = payload["background_tasks"].as_array();
            let subagents_running = tasks.is_some_and(|tasks| tasks.iter().any(is_running_agent));
            EventKind::TurnEnd {
                last_reply: text(&payload["last_assistant_message"]),
                subagents_running,
            }
        }
        // Compaction reports itself as a subagent with an empty type.
        "SubagentStop" if payload["agent_type"] != "" => {
            EventKind::TaskEnd { agent_id: id(payload, "agent_id")? }
        }
        "PreCompact" => EventKind::BeforeCompaction,
        "SessionEnd" => EventKind::SessionEnd,
        _ => return Ok(None),
    }))
}

/// A shell in the background, such as a development server, is not the agent at work.
fn is_running_agent(task: &Value) -> bool {
    !matches!(task["type"].as_str(), Some("shell" | "monitor"))
        && !matches!(task["status"].as_str(), Some("completed" | "failed" | "killed" | "stopped"))
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned)
}

fn id(payload: &Value, field: &'static str) -> Result<String> {
    let id = payload[field].as_str().ok_or(Error::PayloadIncomplete { field })?;
    if is_safe_id(id) { Ok(id.to_owned()) } else { Err(Error::UnsafeId { field }) }
}
