//! The agents that the end-to-end suite cannot run: Cursor, Droid, and any that calls `hook generic`.
//!
//! Their payloads and records follow the vendors' documents.

use std::fs;
use std::path::PathBuf;

use backtrail_testkit::run_with_input;
use serde_json::{Value, json};

use crate::harness::{Project, append, fake_token, files_below, strings};

const ID: &str = "6f1c2a34-0b7d-4e59-8a13-5d9c7e2f4b60";

/// One turn in which an agent writes `a.txt`.
struct Play<'a> {
    project: &'a Project,
    agent: &'static str,
    transcript: PathBuf,
}

impl<'a> Play<'a> {
    fn new(project: &'a Project, agent: &'static str, transcript: &str) -> Self {
        let transcript = project.sandbox().home().join(transcript);
        fs::create_dir_all(transcript.parent().unwrap()).unwrap();
        fs::write(&transcript, "").unwrap();
        Self { project, agent, transcript }
    }

    fn write(&self, record: &Value) {
        append(&self.transcript, format!("{record}\n"));
    }

    /// Runs every command that is installed in `file` for an event, as the agent would.
    fn fire(&self, file: &str, event: &str, payload: Value) {
        assert_eq!(self.answer(file, event, payload), "");
    }

    /// The same, for a hook that has something to say.
    fn answer(&self, file: &str, event: &str, mut payload: Value) -> String {
        let settings: Value = serde_json::from_str(&self.project.read(file)).unwrap();
        let entry = &settings["hooks"][event][0];
        let command = entry["command"].as_str().or(entry["hooks"][0]["command"].as_str()).unwrap();
        payload["hook_event_name"] = event.into();
        let mut shell = self.project.sandbox().command(self.project.root(), "sh");
        let output = run_with_input(shell.args(["-c", command]), payload.to_string().as_bytes());
        output.success().stdout
    }

    /// Checks the steps, the link, the tokens, the redaction and the blame, and the way on.
    fn assert_recorded(&self, secret: &str) {
        let project = self.project;
        project.commit_all("Add a");
        let slots = project.slots("HEAD");
        assert_eq!(strings(&json!(slots), "session_id"), [ID]);
        assert_eq!(slots[0]["prompts"], json!(["Write a with REDACTED"]));
        let usage = &slots[0]["token_usage"];
        assert_eq!(
            [&usage["input_tokens"], &usage["cache_read_tokens"], &usage["output_tokens"]],
            [70, 30, 5]
        );
        assert!(!project.everything_kept().contains(secret));
        assert_eq!(strings(&project.json(&["blame", "a.txt"]), "agent"), [self.agent]);
        assert_eq!(project.problem_codes(), [""; 0]);

        let refusal = project.run(&["resume", "HEAD"]).stderr;
        assert!(refusal.contains("cannot be written") && refusal.contains("--agent"), "{refusal}");
        let moved = project.plant(&["fork", "HEAD", "--agent", "claude-code"]);
        assert_eq!(moved.notices(), ["redacted", "converted"]);
        assert!(moved.text().contains(r#""name":"Write""#) && moved.text().contains("Done."));
        project.ok(&["undo", "--yes"]);
        assert!(!project.path("a.txt").exists());
    }
}

#[test]
fn cursor_is_recorded_once_with_the_tokens_that_only_its_hook_is_told() {
    let project = Project::enabled();
    project.ok(&["enable", "--agent", "cursor"]);
    let slug =
        project.root().to_str().unwrap()[1..].replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let play = Play::new(
        &project,
        "cursor",
        &format!(".cursor/projects/{slug}/agent-transcripts/{ID}/{ID}.jsonl"),
    );
    let secret = fake_token();
    let prompt = format!("Write a with {secret}");
    let mut payload = json!({
        "conversation_id": ID,
        "session_id": ID,
        "generation_id": "turn-1",
        "cursor_version": "3.32",
        "workspace_roots": [project.root()],
        "transcript_path": null,
        "prompt": prompt,
        "input_tokens": 100,
        "cache_read_tokens": 30,
        "output_tokens": 5,
    });
    let say =
        |role, block: Value| play.write(&json!({"role": role, "message": {"content": [block]}}));
    play.fire(".claude/settings.local.json", "UserPromptSubmit", payload.clone());
    play.fire(".cursor/hooks.json", "beforeSubmitPrompt", payload.clone());
    say("user", json!({"type": "text", "text": format!("<user_query>\n{prompt}\n</user_query>")}));
    let input = json!({"path": project.path("a.txt"), "contents": "a\n"});
    say("assistant", json!({"type": "tool_use", "name": "Write", "input": input}));
    project.write("a.txt", "a\n");
    say("assistant", json!({"type": "text", "text": "Done."}));
    // An interrupt stops it twice.
    (0..2).for_each(|_| play.fire(".cursor/hooks.json", "stop", payload.clone()));

    assert!(strings(&project.json(&["steps"]), "agent").iter().all(|agent| agent == "cursor"));
    assert_eq!(strings(&project.json(&["import"])["unchanged"], "session_id"), [ID]);
    play.assert_recorded(&secret);

    let files = files_below(&project.sandbox().home());
    let log = files.iter().find(|it| it.ends_with(format!("{ID}.backtrail-usage"))).unwrap();
    let newer = fs::read_to_string(log).unwrap().replace(r#""format":1"#, r#""format":2"#);
    fs::write(log, &newer).unwrap();
    payload["generation_id"] = "turn-2".into();
    assert!(play.answer(".cursor/hooks.json", "stop", payload).contains("it has format 2"));
    assert_eq!(fs::read_to_string(log).unwrap(), newer);
}

/// A chat of Cursor's in an enabled project, and what every payload of it has.
fn cursor_chat(project: &Project) -> (Play<'_>, Value) {
    project.ok(&["enable", "--agent", "cursor"]);
    let play = Play::new(project, "cursor", &format!("agent-transcripts/{ID}/{ID}.jsonl"));
    let payload = json!({
        "conversation_id": ID,
        "workspace_roots": [project.root()],
        "transcript_path": play.transcript,
    });
    (play, payload)
}

#[test]
fn an_edit_by_cursor_without_its_ui_is_linked_and_undone() {
    let project = Project::plain();
    let (play, mut payload) = cursor_chat(&project);
    let input = json!({"path": project.path("a.txt"), "contents": "a\n"});
    let call = json!({"type": "tool_use", "name": "Write", "input": input});
    (payload["tool_name"], payload["tool_input"]) = ("Write".into(), input);
    play.fire(".cursor/hooks.json", "sessionStart", payload.clone());
    play.fire(".cursor/hooks.json", "preToolUse", payload.clone());
    project.write("a.txt", "a\n");
    play.write(&json!({"role": "assistant", "message": {"content": [call]}}));
    play.fire(".cursor/hooks.json", "sessionEnd", payload);

    project.commit_all("Add a");
    assert_eq!(strings(&project.json(&["blame", "a.txt"]), "agent"), ["cursor"]);
    project.ok(&["undo", "--yes"]);
    assert!(!project.path("a.txt").exists());
}

#[test]
fn a_subagent_of_cursor_is_kept_out_although_nothing_dates_it_to_the_pause() {
    let project = Project::plain();
    let (play, payload) = cursor_chat(&project);
    let said =
        json!({"role": "assistant", "message": {"content": [{"type": "text", "text": "Private"}]}});
    project.ok(&["pause"]);
    play.fire(".cursor/hooks.json", "beforeSubmitPrompt", payload.clone());
    play.write(&said);
    Play::new(&project, "cursor", &format!("agent-transcripts/{ID}/subagents/a.jsonl"))
        .write(&said);
    project.ok(&["unpause"]);
    play.fire(".cursor/hooks.json", "stop", payload);
    assert_eq!(strings(&project.json(&["sessions"]), "session_id"), [ID]);
    assert!(!project.everything_kept().contains("Private"));
}

#[test]
fn droid_is_recorded_with_the_tokens_from_its_running_totals() {
    let project = Project::plain();
    project.ok(&["enable", "--agent", "droid"]);
    let play = Play::new(&project, "droid", &format!(".factory/sessions/-app/{ID}.jsonl"));
    let secret = fake_token();
    let prompt = format!("Write a with {secret}");
    let payload = json!({"session_id": ID, "cwd": project.root(), "transcript_path": play.transcript, "prompt": prompt, "message_id": "m4"});
    let say = |id, role, block: Value| {
        let (time, message) = (jiff::Timestamp::now(), json!({"role": role, "content": [block]}));
        play.write(&json!({"type": "message", "id": id, "timestamp": time, "message": message}));
    };
    play.write(&json!({"type": "session_start", "id": ID, "version": 2, "cwd": project.root()}));
    play.fire(".factory/settings.json", "UserPromptSubmit", payload.clone());
    say("m1", "user", json!({"type": "text", "text": prompt}));
    let input = json!({"file_path": project.path("a.txt"), "content": "a\n"});
    say(
        "m2",
        "assistant",
        json!({"type": "tool_use", "id": "c", "name": "Create", "input": input}),
    );
    project.write("a.txt", "a\n");
    say("m3", "user", json!({"type": "tool_result", "tool_use_id": "c", "content": "Created."}));
    say("m4", "assistant", json!({"type": "text", "text": "Done."}));
    for (event, input) in [("Stop", 50), ("SessionEnd", 70)] {
        let totals =
            json!({"tokenUsage": {"inputTokens": input, "cacheReadTokens": 30, "outputTokens": 5}});
        fs::write(play.transcript.with_extension("settings.json"), totals.to_string()).unwrap();
        play.fire(".factory/settings.json", event, payload.clone());
    }
    play.assert_recorded(&secret);
}

pub(crate) fn report(project: &Project, payload: &Value) -> String {
    run_with_input(&mut project.command(&["hook", "generic"]), payload.to_string().as_bytes())
        .success()
        .stdout
}

#[test]
fn any_agent_is_recorded_through_the_generic_hook_in_either_scope() {
    for enable in [&["enable"][..], &["enable", "--global"]] {
        let project = Project::plain();
        project.ok(enable);
        let (play, secret) = (Play::new(&project, "generic", "mine/log.jsonl"), fake_token());
        let prompt = format!("Write a with {secret}");
        let send = |event| {
            let payload = json!({"version": 1, "event": event, "session_id": ID, "transcript_path": play.transcript, "prompt": prompt});
            assert_eq!(report(&project, &payload), "");
        };
        let say = |mut record: Value| {
            record["timestamp"] = json!(jiff::Timestamp::now());
            play.write(&record);
        };
        say(
            json!({"type": "backtrail-session", "version": 1, "session_id": ID, "cwd": project.root()}),
        );
        send("prompt");
        say(json!({"role": "user", "text": prompt}));
        let call = json!({"id": "c", "name": "write", "input": {"path": project.path("a.txt"), "content": "a\n"}});
        say(json!({"role": "assistant", "tool_calls": [call]}));
        project.write("a.txt", "a\n");
        say(json!({"role": "tool", "call_id": "c", "text": "Created."}));
        let usage = json!({"input_tokens": 70, "cache_read_tokens": 30, "output_tokens": 5});
        say(json!({"role": "assistant", "text": "Done.", "usage": usage}));
        send("turn_end");
        play.assert_recorded(&secret);
    }
}

#[test]
fn a_payload_that_breaks_the_generic_protocol_is_named() {
    for (payload, cause) in [
        (json!({"event": "prompt", "session_id": ID}), "has no `version`"),
        (json!({"version": 2}), "has version 2"),
        (json!({"version": 1, "event": "promt", "session_id": ID}), "not one of the protocol's"),
        (json!({"version": 1, "event": "prompt", "session_id": "../x"}), "not safe"),
    ] {
        let project = Project::enabled();
        assert!(report(&project, &payload).contains(cause));
        assert_eq!(project.problem_codes().len(), 1);
    }
}
