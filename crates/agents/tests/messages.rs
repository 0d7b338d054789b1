use std::io;

use backtrail_transcript::ToolKind;
use serde_json::json;

use crate::records::*;
use crate::{claude, messages_of, outline, sample};

#[test]
fn a_real_turn_reads_as_one_prompt_and_its_responses() {
    let messages = messages_of(sample("plain.jsonl"));
    let texts: Vec<_> = messages.iter().map(|message| message.text.as_str()).collect();
    assert_eq!(texts, ["PROMPT1 add a greeting", "SAY1", "", "", "", "FINAL1"]);
    assert_eq!((messages[0].line, messages[0].is_prompt()), (4, true));
    assert_eq!(messages[1].reasoning, "THINK1");
    assert_eq!(messages[1].model.as_deref(), Some("claude-opus-5-6"));

    let calls: Vec<_> = messages.iter().flat_map(|message| &message.tool_calls).collect();
    assert_eq!(
        calls.iter().map(|call| (call.kind, call.subject.as_str())).collect::<Vec<_>>(),
        [
            (ToolKind::Edit, "/home/dev/project/hi.txt"),
            (ToolKind::Read, "/home/dev/project/a.txt"),
            (ToolKind::Edit, "/home/dev/project/a.txt"),
            (ToolKind::Shell, "git add hi.txt a.txt && git commit -qm greet"),
        ]
    );
    assert_eq!(calls[0].input["content"], "hello\n");
    assert_eq!(calls[1].result.as_deref(), Some("1\tone\n2\ttwo\n3\t"));
}

#[test]
fn a_real_compaction_is_no_prompt() {
    let outline = outline(sample("compacted.jsonl"));
    let summary = "Compaction: [omitted] Mock summary of the earlier conversation.";
    assert_eq!(outline[outline.len() - 2..], [summary, "Reply: FINAL9"]);
}

#[test]
fn results_find_their_calls_in_any_order() {
    let messages = messages_of(transcript([
        result("earlier", "late", false),
        call("m1", "a", "Bash", json!({"command": "ls\n  -l"})),
        call("m1", "b", "Skill", json!({"skill": "pdf"})),
        result("b", "refused", true),
        with(prompt("instructions"), json!({"isMeta": true})),
        call("m1", "c", "Read", json!({})),
        result("a", "files", false),
    ]));
    assert_eq!(
        messages.iter().map(|m| (m.line, &*m.text)).collect::<Vec<_>>(),
        [(1, "late"), (2, ""), (5, "instructions")]
    );
    let calls =
        messages[1].tool_calls.iter().map(|c| (&*c.subject, c.result.as_deref(), c.is_error));
    assert_eq!(
        calls.collect::<Vec<_>>(),
        [("ls -l", Some("files"), false), ("pdf", Some("refused"), true), ("", None, false)]
    );
}

#[test]
fn injected_text_is_told_from_prompts() {
    let reminder = "<system-reminder>r</system-reminder>";
    let file = transcript([
        prompt(&format!("{reminder}\nfix it\n{reminder}")),
        user(json!([text("<ide_selection>x</ide_selection>"), {"type": "image"}, text("see")])),
        prompt("why is <system-reminder> shown?"),
        prompt("<div>is broken</div>"),
        user(json!([text("[Request interrupted by user]"), text("stop")])),
        prompt("<task-notification>n</task-notification>"),
        with(prompt("from a peer"), json!({"origin": {"kind": "peer"}})),
        slash_command("deploy", "to prod"),
        prompt("<command-name>/exit</command-name>\n<command-args></command-args>"),
        prompt("<local-command-stdout>Bye!</local-command-stdout>"),
        prompt("<bash-input>ls</bash-input>"),
        synthetic("No response requested."),
        with(synthetic("API Error: 500"), json!({"isApiErrorMessage": true})),
        with(prompt("an old subagent's task"), json!({"isSidechain": true})),
    ]);
    assert_eq!(
        outline(file),
        [
            &format!("Context: {reminder}\n{reminder}"),
            "Prompt: fix it",
            "Context: <ide_selection>x</ide_selection>",
            "Prompt: [image]\nsee",
            "Prompt: why is <system-reminder> shown?",
            "Prompt: <div>is broken</div>",
            "Interruption: [Request interrupted by user]",
            "Prompt: stop",
            "Notification: <task-notification>n</task-notification>",
            "Notification: from a peer",
            "Prompt: /deploy to prod",
            "Command: /exit",
            "CommandOutput: Bye!",
            "Command: !ls",
            "Error: API Error: 500",
        ]
    );
}

#[test]
fn a_prompt_queued_in_mid_turn_is_read_once_in_every_format() {
    let attachment = json!({
        "type": "attachment",
        "attachment": {"type": "queued_command", "prompt": "also", "commandMode": "prompt"},
    });
    for delivery in [
        vec![queue("remove", None)],
        vec![queue("remove", None), attachment.clone()],
        vec![attachment.clone(), queue("remove", None)],
        vec![queue("remove", Some("also")), attachment],
        vec![queue("dequeue", None), prompt("also")],
        vec![queue("popAll", Some("also")), queue("enqueue", Some("also")), queue("remove", None)],
    ] {
        let start = [reply("m1", "a"), queue("enqueue", Some("also"))];
        let file = transcript(start.into_iter().chain(delivery).chain([reply("m2", "b")]));
        assert_eq!(outline(&file), ["Reply: a", "Prompt: also", "Reply: b"], "{file}");
    }
    let command = transcript([queue("enqueue", Some("/config")), queue("remove", None)]);
    assert_eq!(outline(command), ["Command: /config"]);
}

#[test]
fn messages_are_handed_over_as_they_are_read_and_the_caller_can_stop() {
    let file = transcript([prompt("a"), reply("m1", "b")]).repeat(2000);
    let mut rest = file.as_bytes();
    let read = claude().messages(&mut rest, 50, &mut |m| Err(io::Error::other(m.line.to_string())));
    assert_eq!(read.unwrap_err().to_string(), "50");
    assert!(rest.len() > file.len() / 2);
}

#[test]
fn odd_fields_and_deep_nesting_cost_no_record() {
    let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
    let odd = json!({"timestamp": 5, "toolUseResult": "DEEP", "data": 1.5, "origin": true});
    let file = transcript([with(prompt("a"), odd), call("m1", "c", "Bash", json!("DEEP"))]);
    let file = file.replace("\"DEEP\"", &deep);
    let reader = std::thread::Builder::new().stack_size(2 << 20).spawn(move || {
        let messages = messages_of(file);
        (messages[0].text.clone(), messages[1].tool_calls[0].input.to_string())
    });
    assert_eq!(reader.unwrap().join().unwrap(), ("a".to_owned(), deep));
}
