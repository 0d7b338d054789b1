//! Codex's tool calls, as commands and as edits of one file each.
//!
//! A model in code mode makes them from JavaScript, so they are read from what Codex shows of them.

use backtrail_transcript::ToolCall;
use serde_json::{Value, json};

use crate::dialect::values::{list, string, text, word};
use crate::tools::Toolbox;

const PATCH: &str = "apply_patch";
pub(super) const TOOLS: Toolbox = Toolbox {
    shell: &["exec_command", "shell", "shell_command", "local_shell", "container.exec"],
    edit: &[PATCH],
    read: &["view_image", "read_file", "list_dir"],
    search: &["grep_files"],
    task: &["spawn_agent"],
    harmless: &[
        "update_plan",
        "wait_agent",
        "close_agent",
        "list_agents",
        "web_search",
        "request_user_input",
    ],
};

/// Reads a call as the model made it.
pub(super) fn requested(item: &Value) -> Vec<ToolCall> {
    let (id, name) = (word(&item["call_id"]), item["name"].as_str().unwrap_or("local_shell"));
    let arguments = item["arguments"].as_str().and_then(|json| serde_json::from_str(json).ok());
    let mut input: Value = match item.get("action") {
        Some(action) => action.clone(),
        None => arguments.unwrap_or_else(|| json!({"input": item["input"]})),
    };
    // Older versions patch through the shell tool.
    let words = list(&input["command"]);
    let patch =
        if name == PATCH { input.get("input") } else { words.get(1).filter(|_| words[0] == PATCH) };
    let edits = patch.map(|patch| edits_in_patch(word(patch))).unwrap_or_default();
    if !edits.is_empty() {
        return edits_as_calls(id, edits);
    } else if !words.is_empty() {
        input["command"] = command_line(words).into();
    }
    vec![TOOLS.call(id, name, input)]
}

/// Reads what Codex shows of a finished call: the calls, their result, and whether they failed.
pub(super) fn shown(item: &Value) -> Option<(Vec<ToolCall>, String, bool)> {
    let (id, is_error) = (word(&item["id"]), item["status"] != "completed");
    let (calls, result) = match word(&item["type"]) {
        "CommandExecution" => {
            let input = json!({"command": command_line(list(&item["command"]))});
            (vec![TOOLS.call(id, "exec_command", input)], text(&item["aggregated_output"]))
        }
        "FileChange" => {
            let edits = item["changes"].as_object()?.iter().map(|(path, change)| {
                let path = change["move_path"].as_str().unwrap_or(path);
                match word(&change["type"]) {
                    "add" => json!({"path": path, "content": change["content"]}),
                    _ => json!({"path": path, "edits": hunks(word(&change["unified_diff"]))}),
                }
            });
            (edits_as_calls(id, edits.collect()), text(&item["stdout"]) + word(&item["stderr"]))
        }
        "McpToolCall" => {
            let name = format!("{}__{}", word(&item["server"]), word(&item["tool"]));
            (
                vec![TOOLS.call(id, &name, item["arguments"].clone())],
                text(&item["result"]["content"]),
            )
        }
        _ => return None,
    };
    Some((calls, result, is_error))
}

/// The text of a call's output, and whether it reports a failure.
pub(super) fn outcome(output: &Value) -> (String, bool) {
    // Older versions wrap it in JSON.
    let wrapped: Value = serde_json::from_str(word(output)).unwrap_or_default();
    let said = string(&wrapped["output"]).unwrap_or_else(|| text(output));
    let has_failed = wrapped["metadata"]["exit_code"].as_i64().is_some_and(|code| code != 0)
        || ["apply_patch verification failed", "Script failed"]
            .iter()
            .any(|it| said.starts_with(it));
    (said, has_failed)
}

/// The script of `bash -c`, or else all the words.
fn command_line(words: &[Value]) -> String {
    match words {
        [_, flag, script] if flag == "-c" || flag == "-lc" => word(script).to_owned(),
        _ => words.iter().map(word).collect::<Vec<_>>().join(" "),
    }
}

fn edits_as_calls(id: &str, edits: Vec<Value>) -> Vec<ToolCall> {
    let name = |at: usize| if at == 0 { id.to_owned() } else { format!("{id}-{at}") };
    edits.into_iter().enumerate().map(|(at, edit)| TOOLS.call(&name(at), PATCH, edit)).collect()
}

/// Splits a patch in Codex's own format by file.
fn edits_in_patch(patch: &str) -> Vec<Value> {
    let mut edits = Vec::<Value>::new();
    for section in patch.split("\n*** ") {
        let (title, body) = section.split_once('\n').unwrap_or((section, ""));
        match title.split_once(": ") {
            Some(("Add File", path)) => {
                edits.push(json!({"path": path, "content": side(body, '+')}));
            }
            Some((kind @ ("Update File" | "Delete File" | "Move to"), path)) => {
                edits.pop_if(|_| kind == "Move to");
                edits.push(json!({"path": path, "edits": hunks(body)}));
            }
            _ => {}
        }
    }
    edits
}

/// Turns each hunk of a diff into the text that it replaces and the text that takes its place.
fn hunks(diff: &str) -> Vec<Value> {
    let diff = format!("\n{diff}");
    let bodies = diff.split("\n@@").filter_map(|hunk| Some(hunk.split_once('\n')?.1));
    let edits =
        bodies.map(|body| (side(body, '-'), side(body, '+'))).filter(|(old, new)| old != new);
    edits.map(|(old, new)| json!({"old_string": old, "new_string": new})).collect()
}

fn side(hunk: &str, mark: char) -> String {
    hunk.lines()
        .filter_map(|line| line.strip_prefix([mark, ' ']))
        .flat_map(|line| [line, "\n"])
        .collect()
}
