//! What Claude Code's tools do, and which of their arguments says most.

use backtrail_transcript::{ToolCall, ToolKind, parse_document};
use serde::Deserialize;
use serde_json::Value;

use super::record::Block;
use crate::field::Field;
use crate::text::one_line;
use crate::{Effect, Replacement};

const SUBJECT_LENGTH: usize = 200;
/// The arguments that can be a call's subject, best first.
const SUBJECTS: [&str; 11] = [
    "command",
    "file_path",
    "notebook_path",
    "pattern",
    "url",
    "query",
    "skill",
    "subject",
    "description",
    "path",
    "title",
];

/// The other tools that change no file of the project's.
const HARMLESS: [&str; 16] = [
    "AskUserQuestion",
    "BashOutput",
    "EnterPlanMode",
    "ExitPlanMode",
    "ListMcpResourcesTool",
    "LSP",
    "ReadMcpResourceTool",
    "Skill",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskUpdate",
    "TodoWrite",
    "ToolSearch",
    "WebFetch",
    "WebSearch",
];

/// The arguments that a digest needs.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Arguments<'a> {
    pub file_path: Field<'a>,
    pub notebook_path: Field<'a>,
    pub skill: Field<'a>,
    /// The first versions of the Skill tool took the name this way.
    pub command: Field<'a>,
    pub subagent_type: Field<'a>,
    pub description: Field<'a>,
}

pub(super) fn kind(name: &str) -> ToolKind {
    match name {
        "Bash" | "PowerShell" => ToolKind::Shell,
        "Write" | "Edit" | "MultiEdit" | "NotebookEdit" | "mcp__acp__Write" | "mcp__acp__Edit" => {
            ToolKind::Edit
        }
        "Read" | "NotebookRead" | "LS" => ToolKind::Read,
        "Glob" | "Grep" => ToolKind::Search,
        "Agent" | "Task" => ToolKind::Task,
        _ => ToolKind::Other,
    }
}

pub(super) fn call(block: &Block) -> ToolCall {
    let input: Value = parse_document(block.input.json().as_bytes()).unwrap_or_default();
    let subject = SUBJECTS.iter().find_map(|key| input[key].as_str()).unwrap_or_default();
    let subject = one_line(subject, SUBJECT_LENGTH);
    let name = block.name.word();
    let mut call = ToolCall::new(block.id.word(), name, kind(name), input);
    call.subject = subject;
    call
}

pub(super) fn effect(call: &ToolCall) -> Effect<'_> {
    let input = &call.input;
    match call.kind {
        ToolKind::Read | ToolKind::Search | ToolKind::Task => Effect::None,
        ToolKind::Shell => input["command"].as_str().map_or(Effect::Any, Effect::Command),
        ToolKind::Edit => match input["file_path"].as_str().or(input["notebook_path"].as_str()) {
            Some(path) => {
                let edits =
                    input["edits"].as_array().map_or(std::slice::from_ref(input), Vec::as_slice);
                Effect::Edit { path, replacements: edits.iter().filter_map(replacement).collect() }
            }
            None => Effect::Any,
        },
        _ if HARMLESS.contains(&call.name.as_str()) => Effect::None,
        _ => Effect::Any,
    }
}

fn replacement(edit: &Value) -> Option<Replacement<'_>> {
    let new = edit["new_string"].as_str().or(edit["content"].as_str())?;
    Some(Replacement { old: edit["old_string"].as_str(), new })
}
