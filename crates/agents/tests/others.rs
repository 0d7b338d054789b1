//! What the tests of every agent but Claude Code share.

use std::path::{Path, PathBuf};

use backtrail_agents::{Agent, Diagnosis, Digest, Extent, Relocation};
use backtrail_transcript::{Message, MessageKind};
use serde_json::Value;

pub(crate) const CODEX_SOURCE: &str =
    "codex/rollout-2026-12-25T08-54-11-01a2ac68-5f97-7ef3-b3cb-c4e7420f47bd.jsonl";
pub(crate) const CODEX_FORK: &str =
    "codex/rollout-2026-12-25T08-54-20-01a2ac68-82ac-7402-8cdd-d02e5870fdef.jsonl";
pub(crate) const CODEX_PARENT: &str =
    "codex/rollout-2026-12-25T08-54-23-01a2ac68-8ef0-7f60-b9c1-5c53bce4e6ad.jsonl";

/// Whole sessions of each agent that can be run.
pub(crate) const SESSIONS: [&str; 13] = [
    "codex/plain.jsonl",
    "codex/compacted.jsonl",
    "codex/killed.jsonl",
    CODEX_PARENT,
    "gemini/two-turns.jsonl",
    "gemini/compressed.jsonl",
    "gemini/interrupt-and-rewind.jsonl",
    "pi/two-turns.jsonl",
    "pi/interrupt-compact-branch.jsonl",
    "pi/one-turn-1.10.0.jsonl",
    "copilot/two-turns.jsonl",
    "copilot/subagent.jsonl",
    "opencode/two-turns.export.json",
];

pub(crate) fn agent(name: &str) -> &'static dyn Agent {
    backtrail_agents::by_name(name).expect("it is supported")
}

pub(crate) fn path_of(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name)
}

/// A transcript, and the agent that wrote it.
#[derive(Clone)]
pub(crate) struct Sample {
    pub(crate) agent: &'static dyn Agent,
    pub(crate) text: String,
}

impl Sample {
    pub(crate) fn named(name: &str) -> Self {
        let text = std::fs::read_to_string(path_of(name)).expect("the sample exists");
        Self { agent: agent(name.split('/').next().expect("it is in a folder")), text }
    }

    pub(crate) fn with(&self, text: impl Into<String>) -> Self {
        Self { agent: self.agent, text: text.into() }
    }

    pub(crate) fn records(&self) -> Vec<Value> {
        let records = serde_json::Deserializer::from_str(&self.text).into_iter();
        records.collect::<Result<_, _>>().expect("it is JSON")
    }

    pub(crate) fn edited(&self, edit: impl FnOnce(&mut Vec<Value>)) -> Self {
        let mut records = self.records();
        edit(&mut records);
        self.with(records.iter().map(|record| record.to_string() + "\n").collect::<String>())
    }

    pub(crate) fn digest(&self) -> Digest {
        self.agent.digest(&mut self.text.as_bytes(), 1, None).expect("memory can be read")
    }

    /// Input, cache creation, cache read and output tokens, and calls.
    pub(crate) fn tokens(&self) -> [u64; 5] {
        let it = self.digest().usage;
        [
            it.input_tokens,
            it.cache_creation_tokens,
            it.cache_read_tokens,
            it.output_tokens,
            it.api_call_count,
        ]
    }

    pub(crate) fn messages(&self, extent: Extent) -> Vec<Message> {
        let mut messages = Vec::new();
        let read =
            self.agent.conversation(&self.text.as_bytes(), extent, &mut |message, is_within| {
                messages.extend(is_within.then_some(message));
                Ok(())
            });
        read.expect("memory can be read");
        messages
    }

    /// What the model would remember of prompts (`>`), summaries (`=`), replies and calls (`$`).
    pub(crate) fn talk(&self) -> Vec<String> {
        let lines = self.messages(Extent::Remembered).into_iter().flat_map(|message| {
            let said = match message.kind {
                MessageKind::Prompt => format!("> {}", message.text),
                MessageKind::Compaction => format!("= {}", message.text),
                MessageKind::Reply => message.text,
                _ => String::new(),
            };
            let calls = message.tool_calls.into_iter().map(|call| format!("$ {:?}", call.kind));
            [said].into_iter().chain(calls)
        });
        lines.filter(|line| !line.is_empty()).collect()
    }

    pub(crate) fn mended(&self, is_redacted: bool) -> (Diagnosis, Self) {
        let mut copy = Vec::new();
        let diagnosis =
            self.agent.planting().mend(&self.text.as_bytes(), is_redacted, Some(&mut copy));
        (
            diagnosis.expect("memory can be read"),
            self.with(String::from_utf8(copy).expect("it is text")),
        )
    }

    pub(crate) fn relocated(&self, how: &Relocation) -> Self {
        let mut copy = Vec::new();
        let copied = self.agent.planting().relocate(&mut self.text.as_bytes(), &mut copy, how);
        copied.expect("memory can be read");
        self.with(String::from_utf8(copy).expect("it is text"))
    }
}

#[test]
fn copilots_subagent_is_read_out_of_its_parents_file() {
    let sample = include_str!("samples/copilot/subagent.jsonl");
    let texts = |call| {
        let (copilot, mut texts) = (backtrail_agents::by_name("copilot").unwrap(), Vec::new());
        let read = copilot.inline_subagent(&mut sample.as_bytes(), 1, call, &mut |message| {
            texts.push(message.text);
            Ok(())
        });
        read.map(|()| texts).unwrap()
    };
    let own = texts("toolu_7185ebb011d569525752e5d1");
    assert!(own.len() > 1 && own[0] == "SUBTASK write notes", "{own:?}");
    assert!(texts("another").is_empty());
}
