//! Claude Code's tools.

use backtrail_transcript::recovery::Dialect;
use backtrail_transcript::{ToolCall, parse_document};
use serde::Deserialize;

use super::record::Block;
use crate::field::Field;
use crate::tools::Toolbox;

pub(super) const TOOLS: Toolbox = Toolbox {
    shell: &["Bash", "PowerShell"],
    edit: &["Write", "Edit", "MultiEdit", "NotebookEdit", "mcp__acp__Write", "mcp__acp__Edit"],
    read: &["Read", "NotebookRead", "LS"],
    search: &["Glob", "Grep"],
    task: &["Agent", "Task"],
    harmless: &[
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
    ],
};

/// The arguments that a digest needs.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Arguments<'a> {
    pub file_path: Field<'a>,
    pub notebook_path: Field<'a>,
    pub path: Field<'a>,
    pub skill: Field<'a>,
    /// The first versions of the Skill tool took the name this way.
    pub command: Field<'a>,
    pub subagent_type: Field<'a>,
    pub description: Field<'a>,
}

pub(super) fn of(dialect: Dialect) -> &'static Toolbox {
    if dialect == Dialect::Journal { &crate::generic::TOOLS } else { &TOOLS }
}

pub(super) fn call(dialect: Dialect, block: &Block) -> ToolCall {
    let input = parse_document(block.input.json().as_bytes()).unwrap_or_default();
    of(dialect).call(block.id.word(), block.name.word(), input)
}
