//! The payloads of hooks.

use backtrail_transcript::MessageKind;
use serde_json::Value;

use super::speech;
use crate::hooks::payload::{Payload, before_shell, text};
use crate::{Event, EventKind, HookCall, Result};

pub(super) fn parse(call: &HookCall) -> Result<Option<Event>> {
    let payload = Payload::parse(call.payload)?;
    // Copilot and Cursor run these hooks too, and have their own. A Claude Code that was started
    // from Copilot's shell has `COPILOT_CLI` alone.
    let is_copilot =
        ["COPILOT_CLI", "COPILOT_PROJECT_DIR"].map(|name| call.env.get(name).is_some());
    if is_copilot == [true; 2] || !payload["cursor_version"].is_null() {
        return Ok(None);
    }
    kind(&payload)?.map(|kind| payload.event(kind)).transpose()
}

fn kind(payload: &Payload) -> Result<Option<EventKind>> {
    Ok(Some(match payload.required("hook_event_name")? {
        "SessionStart" => payload.session_start(),
        "UserPromptSubmit" => {
            let text = text(&payload["prompt"]).unwrap_or_default();
            let injected = speech::kind_of(&text) == MessageKind::Notification;
            EventKind::Prompt { text, turn_id: payload.id("prompt_id").ok(), injected }
        }
        "PreToolUse" if payload["tool_name"] == "Bash" => {
            before_shell(&payload["tool_input"]["command"])
        }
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
            EventKind::TaskEnd { agent_id: payload.id("agent_id")? }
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
