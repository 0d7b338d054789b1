//! Each agent's set-up, events and transcripts.
//!
//! The files in `samples` were written by the agents, at the versions in `docs/agents.md`, talking to
//! a scripted model. The vendors' long texts in them are left out.

mod conversation;
mod dialects;
mod digest;
mod effect;
mod events;
mod images;
mod inspect;
mod install;
mod install_others;
mod journal;
mod mend;
mod mend_others;
mod messages;
mod opencode;
mod others;
mod planting;
mod properties;
mod records;
mod side_files;
mod tail;
mod withhold;

use std::path::{Path, PathBuf};

use backtrail_agents::{Agent, Digest, Event, HookCall};
use backtrail_fs::Environment;
use backtrail_transcript::Message;

fn claude() -> &'static dyn Agent {
    backtrail_agents::by_name("claude-code").expect("it is supported")
}

/// Reads what a hook of Claude Code's was sent.
fn parse_hook(payload: &[u8]) -> backtrail_agents::Result<Option<Event>> {
    claude().parse_hook(&HookCall { env: &Environment::default(), event: None, payload })
}

fn sample_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/claude-code").join(name)
}

fn sample(name: &str) -> String {
    std::fs::read_to_string(sample_path(name)).expect("the sample exists")
}

fn digest_of(transcript: impl AsRef<[u8]>) -> Digest {
    claude().digest(&mut transcript.as_ref(), 1, None).expect("memory can be read")
}

fn messages_of(transcript: impl AsRef<[u8]>) -> Vec<Message> {
    let mut messages = Vec::new();
    let read = claude().messages(&mut transcript.as_ref(), 1, &mut |message| {
        messages.push(message);
        Ok(())
    });
    read.expect("memory can be read");
    messages
}

/// Each message's kind and text.
fn outline(transcript: impl AsRef<[u8]>) -> Vec<String> {
    messages_of(transcript).iter().map(|m| format!("{:?}: {}", m.kind, m.text)).collect()
}

#[test]
fn agents_are_found_by_either_name_and_by_content() {
    let by_content = |start: &str| backtrail_agents::by_content(start.as_bytes()).map(|a| a.name());
    assert_eq!(backtrail_agents::by_display_name("Claude Code").unwrap().name(), "claude-code");
    assert!(backtrail_agents::by_name("Claude Code").is_none());
    assert_eq!(by_content(&sample("plain.jsonl")[..1000]), Some("claude-code"));
    assert_eq!(by_content(&records::transcript([records::prompt("hello")])), Some("claude-code"));
    for other in ["", "text", r#"{"id":"1","type":"user","content":[{"text":"hello"}]}"#] {
        assert_eq!(by_content(other), None, "{other}");
    }
}

#[test]
fn every_test_file_is_listed() {
    backtrail_testkit::assert_every_test_file_is_listed(env!("CARGO_MANIFEST_DIR"));
}
