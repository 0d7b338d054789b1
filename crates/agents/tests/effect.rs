//! What a tool call can have done to files.

use backtrail_agents::{Effect, Replacement};
use backtrail_transcript::ToolCall;
use serde_json::{Value, json};

use crate::records::{call, transcript};
use crate::{claude, messages_of};

fn read_call(tool: &str, input: &Value) -> ToolCall {
    messages_of(transcript([call("r", "t", tool, input.clone())])).remove(0).tool_calls.remove(0)
}

fn edit(replacements: &[(Option<&'static str>, &'static str)]) -> Effect<'static> {
    let replacements = replacements.iter().map(|&(old, new)| Replacement { old, new }).collect();
    Effect::Edit { path: "/f", replacements }
}

#[test]
fn each_tool_has_its_effect() {
    let swap =
        |old: &str, new: &str| json!({"file_path": "/f", "old_string": old, "new_string": new});
    let whole = json!({"file_path": "/f", "content": "a\nb"});
    let both = json!({"file_path": "/f", "edits": [swap("a", "b"), swap("c", "d")]});
    let command = "echo a\n".repeat(100);
    for (tool, input, effect) in [
        ("Write", whole.clone(), edit(&[(None, "a\nb")])),
        ("mcp__acp__Write", whole.clone(), edit(&[(None, "a\nb")])),
        ("Edit", swap("a", "b"), edit(&[(Some("a"), "b")])),
        ("mcp__acp__Edit", swap("a", ""), edit(&[(Some("a"), "")])),
        ("MultiEdit", both, edit(&[(Some("a"), "b"), (Some("c"), "d")])),
        // A cell's source is not what the file holds.
        ("NotebookEdit", json!({"notebook_path": "/f", "new_source": "a"}), edit(&[])),
        ("Bash", json!({"command": command}), Effect::Command(&command)),
        ("PowerShell", json!({"command": "ls"}), Effect::Command("ls")),
        ("Read", whole.clone(), Effect::None),
        ("Grep", json!({"pattern": "a"}), Effect::None),
        ("Agent", json!({"prompt": "Write it"}), Effect::None),
        ("TodoWrite", json!({"todos": []}), Effect::None),
        ("Skill", json!({"command": "deploy"}), Effect::None),
        ("mcp__files__Read", whole.clone(), Effect::Any),
        ("ToolOfTheFuture", whole, Effect::Any),
    ] {
        assert_eq!(claude().effect(&read_call(tool, &input)), effect, "{tool}");
    }
}

#[test]
fn arguments_of_the_wrong_shape_never_make_a_tool_harmless() {
    for odd in [json!(null), json!(7), json!([]), json!([7]), json!({"a": "b"})] {
        for (tool, input, effect) in [
            ("Bash", odd.clone(), Effect::Any),
            ("Bash", json!({"command": odd}), Effect::Any),
            ("Write", odd.clone(), Effect::Any),
            ("Write", json!({"file_path": odd, "content": "a"}), Effect::Any),
            ("Write", json!({"file_path": "/f", "content": odd}), edit(&[])),
            ("MultiEdit", json!({"file_path": "/f", "edits": odd}), edit(&[])),
        ] {
            assert_eq!(claude().effect(&read_call(tool, &input)), effect, "{tool} {input}");
        }
    }
}

#[test]
fn debugging_shows_no_recorded_text() {
    let effects = [edit(&[(Some("private"), "private")]), Effect::Command("private")];
    assert_eq!(format!("{effects:?}"), "[Edit, Command]");
}
