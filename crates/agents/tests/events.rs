use backtrail_agents::{Event, EventKind, MAX_PAYLOAD, Result, StartSource};
use backtrail_fs::Environment;
use serde_json::{Value, json};

use crate::records::with;
use crate::{claude, sample};

fn parse(event: &str, fields: Value) -> Result<Option<Event>> {
    let payload = with(json!({"session_id": "s1", "hook_event_name": event}), fields);
    crate::parse_hook(payload.to_string().as_bytes())
}

fn kind(event: &str, fields: Value) -> EventKind {
    parse(event, fields).expect("it is valid").expect("it is wanted").kind
}

#[test]
fn real_payloads_become_events() {
    let payloads = sample("hooks.jsonl");
    let events = payloads.lines().filter_map(|line| crate::parse_hook(line.as_bytes()).unwrap());
    let events: Vec<_> = events.collect();
    let kinds: Vec<_> = events.iter().map(|event| event.kind.clone()).collect();
    let (delegating, compacting) = kinds.split_at(6);
    assert_eq!(
        delegating,
        [
            EventKind::SessionStart { source: StartSource::Startup },
            EventKind::Prompt {
                text: "PROMPT5".into(),
                turn_id: Some("ae6eab07-b9b2-4b3c-80e3-9f89635938b8".into()),
                injected: false,
            },
            EventKind::BeforeShell {
                command: "echo s > s.txt; git add s.txt; git commit -qm sub".into()
            },
            EventKind::TaskEnd { agent_id: "a54bd1aa4988e2086".into() },
            EventKind::TurnEnd { last_reply: Some("FINAL5".into()), subagents_running: false },
            EventKind::SessionEnd,
        ]
    );
    assert!(compacting.contains(&EventKind::BeforeCompaction));
    assert!(compacting.contains(&EventKind::SessionStart { source: StartSource::Compact }));
    assert!(!compacting.iter().any(|kind| matches!(kind, EventKind::TaskEnd { .. })));

    let stop = &events[4];
    assert!(stop.transcript_path.as_ref().unwrap().ends_with(format!("{}.jsonl", stop.session_id)));
    assert_eq!(stop.cwd, Some("/home/dev/project".into()));
    assert_eq!(stop.context_window_size, Some(1_000_000));
    assert!(!format!("{events:?}").contains("PROMPT5"));
}

#[test]
fn background_work_is_told_from_the_users() {
    for (task, subagents_running) in [("subagent", true), ("shell", false)] {
        let tasks = json!({"background_tasks": [{"type": task, "status": "running"}]});
        assert_eq!(
            kind("StopFailure", tasks),
            EventKind::TurnEnd { last_reply: None, subagents_running }
        );
    }
    let notification = kind("UserPromptSubmit", json!({"prompt": "<task-notification>\n"}));
    assert!(matches!(notification, EventKind::Prompt { injected: true, .. }));
}

#[test]
fn half_an_emoji_does_not_cost_the_event() {
    let payload = br#"{"session_id":"s","hook_event_name":"UserPromptSubmit","prompt":"a\ud83d"}"#;
    let expected = EventKind::Prompt { text: "a\u{fffd}".into(), turn_id: None, injected: false };
    assert_eq!(crate::parse_hook(payload).unwrap().unwrap().kind, expected);
}

#[test]
fn a_bad_payload_is_refused_by_name() {
    for (payload, reason) in [
        (Vec::new(), "is empty or cut short"),
        (b"\"private\"".to_vec(), "is not a JSON object"),
        (vec![b'['; 600], "is nested over 512 levels deep"),
        (vec![0; MAX_PAYLOAD + 1], "is larger than the limit of 64 MiB"),
        (b"{}".to_vec(), "has no `hook_event_name`"),
        (br#"{"hook_event_name":"Stop"}"#.to_vec(), "has no `session_id`"),
    ] {
        let error = crate::parse_hook(&payload).unwrap_err();
        assert_eq!(error.to_string(), format!("the hook's payload {reason}"));
    }
    for id in ["", "..", "../x", "a/b", "-rf", ".git", "a\n", &"a".repeat(129)] {
        assert_eq!(
            parse("Stop", json!({"session_id": id})).unwrap_err().to_string(),
            "the `session_id` in the hook's payload is not safe to use as a file name"
        );
    }
}

#[test]
fn the_environment_names_the_project_and_the_session() {
    let read = |project, session| {
        let variables = [("CLAUDE_PROJECT_DIR", project), ("CLAUDE_CODE_SESSION_ID", session)];
        let env = Environment::from_iter(variables);
        (claude().project_dir(&env), claude().session_id(&env))
    };
    assert_eq!(read("/project", "s-1"), (Some("/project".into()), Some("s-1".into())));
    assert_eq!(read("project", "../s"), (None, None));
    assert_eq!(claude().user_message("a \"b\"\n"), r#"{"systemMessage":"a \"b\"\n"}"#);
}
