//! What tools do, whichever agent has them. Agents differ in little but the names.

use backtrail_transcript::{ToolCall, ToolKind};
use serde_json::Value;

use crate::text::headline;
use crate::{Effect, Replacement};

const SUBJECT_LENGTH: usize = 200;
/// The arguments that can be a call's subject, best first.
const SUBJECTS: [&str; 16] = [
    "command",
    "cmd",
    "file_path",
    "filePath",
    "notebook_path",
    "pattern",
    "url",
    "query",
    "skill",
    "subject",
    "description",
    "path",
    "title",
    "task_name",
    "prompt",
    "input",
];
const PATHS: [&str; 5] = ["file_path", "filePath", "notebook_path", "path", "absolute_path"];
const OLD_TEXTS: [&str; 4] = ["old_string", "old_str", "oldString", "oldText"];
const NEW_TEXTS: [&str; 7] =
    ["new_string", "new_str", "newString", "newText", "content", "contents", "file_text"];

/// The names of one agent's tools, by what they do.
pub(crate) struct Toolbox {
    pub(crate) shell: &'static [&'static str],
    pub(crate) edit: &'static [&'static str],
    pub(crate) read: &'static [&'static str],
    pub(crate) search: &'static [&'static str],
    pub(crate) task: &'static [&'static str],
    /// The others that change no file of the project's.
    pub(crate) harmless: &'static [&'static str],
}

impl Toolbox {
    pub(crate) fn kind(&self, name: &str) -> ToolKind {
        let kinds = [
            (self.shell, ToolKind::Shell),
            (self.edit, ToolKind::Edit),
            (self.read, ToolKind::Read),
            (self.search, ToolKind::Search),
            (self.task, ToolKind::Task),
        ];
        kinds.into_iter().find(|(names, _)| names.contains(&name)).map_or(ToolKind::Other, |k| k.1)
    }

    pub(crate) fn call(&self, id: &str, name: &str, input: Value) -> ToolCall {
        let subject = headline(first_of(&input, &SUBJECTS).unwrap_or_default(), SUBJECT_LENGTH);
        let mut call = ToolCall::new(id, name, self.kind(name), input);
        call.subject = subject;
        call
    }

    pub(crate) fn effect<'a>(&self, call: &'a ToolCall) -> Effect<'a> {
        let input = &call.input;
        match (call.kind, path_of(call)) {
            (ToolKind::Read | ToolKind::Search | ToolKind::Task, _) => Effect::None,
            (ToolKind::Shell, _) => {
                first_of(input, &["command", "cmd"]).map_or(Effect::Any, Effect::Command)
            }
            (ToolKind::Edit, Some(path)) => {
                let edits =
                    input["edits"].as_array().map_or(std::slice::from_ref(input), Vec::as_slice);
                Effect::Edit { path, replacements: edits.iter().filter_map(replacement).collect() }
            }
            _ if self.harmless.contains(&call.name.as_str()) => Effect::None,
            _ => Effect::Any,
        }
    }
}

/// The file that a call reads or writes.
pub fn path_of(call: &ToolCall) -> Option<&str> {
    first_of(&call.input, &PATHS)
}

/// The first of some arguments that is a string.
pub(crate) fn first_of<'a>(input: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| input[key].as_str())
}

fn replacement(edit: &Value) -> Option<Replacement<'_>> {
    Some(Replacement { old: first_of(edit, &OLD_TEXTS), new: first_of(edit, &NEW_TEXTS)? })
}
