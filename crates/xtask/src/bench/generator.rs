//! A made-up Claude Code conversation about this repository's own source text.
//!
//! It has what decides the cost of a real one: code and prose, random ids and signatures, the
//! same envelope on every record, and tool results that are stored twice.

use std::collections::VecDeque;
use std::fs;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::transcripts::files_below;
use crate::{Result, workspace};

const SEED: u64 = 1;
pub(super) const SESSION_ID: &str = "00000000-0000-4000-8000-000000000000";

pub(super) struct Generator {
    rng: Rng,
    code: Vec<String>,
    prose: Vec<String>,
    now: Timestamp,
    parent: Option<String>,
    pending: VecDeque<Value>,
}

impl Generator {
    pub(super) fn new() -> Result<Self> {
        let read = |dir: &str, extension: &str| -> Result<Vec<String>> {
            let paths = files_below(&workspace().join(dir), extension)?;
            Ok(paths.iter().map(fs::read_to_string).collect::<Result<_, _>>()?)
        };
        Ok(Self {
            rng: Rng::with_seed(SEED),
            code: read("crates", "rs")?,
            prose: read("docs", "md")?,
            now: "2026-01-02T03:04:05Z".parse()?,
            parent: None,
            pending: VecDeque::new(),
        })
    }

    /// Returns the next record, without its LF.
    pub(super) fn line(&mut self) -> Vec<u8> {
        if self.pending.is_empty() {
            self.turn();
        }
        self.pending.pop_front().expect("a turn has records").to_string().into_bytes()
    }

    /// Up to so many lines of code or prose.
    pub(super) fn text(&mut self, lines: usize) -> String {
        let texts = if self.rng.bool() { &self.code } else { &self.prose };
        excerpt(&mut self.rng, texts, lines)
    }

    fn turn(&mut self) {
        let prompt = excerpt(&mut self.rng, &self.prose, 4);
        self.record(json!({"role": "user", "content": prompt}), None);
        for _ in 0..self.rng.usize(1..24) {
            if self.rng.u8(..3) == 0 {
                let thinking = excerpt(&mut self.rng, &self.prose, 10);
                let signature = self.random_text(200 + thinking.len());
                self.reply(
                    json!({"type": "thinking", "thinking": thinking, "signature": signature}),
                );
            }
            self.use_tool();
        }
        let text = excerpt(&mut self.rng, &self.prose, 20);
        self.reply(json!({"type": "text", "text": text}));
    }

    fn use_tool(&mut self) {
        let path = format!("/project/src/module_{}.rs", self.rng.u8(..));
        let (name, input, shown, kept) = match self.rng.u8(..4) {
            0 => {
                let content = excerpt(&mut self.rng, &self.code, 400);
                let numbered = content.lines().zip(1..).map(|(line, n)| format!("{n:>6}→{line}\n"));
                let kept = json!({"type": "text", "file": {"filePath": path, "content": content}});
                ("Read", json!({"file_path": path}), numbered.collect(), kept)
            }
            1 => {
                let [old, new, whole] =
                    [10, 30, 400].map(|lines| excerpt(&mut self.rng, &self.code, lines));
                let input = json!({"file_path": path, "old_string": old, "new_string": new});
                let kept = json!({"oldString": old, "newString": new, "originalFile": whole});
                ("Edit", input, format!("The file {path} has been updated."), kept)
            }
            _ => {
                let printed = excerpt(&mut self.rng, &self.code, 40);
                let kept = json!({"stdout": printed, "stderr": "", "interrupted": false});
                ("Bash", json!({"command": format!("tail -n 40 {path}")}), printed, kept)
            }
        };
        let id = format!("toolu_{}", self.random_text(24));
        self.reply(json!({"type": "tool_use", "id": id, "name": name, "input": input}));
        let block = json!({"type": "tool_result", "tool_use_id": id, "content": shown});
        self.record(json!({"role": "user", "content": [block]}), Some(kept));
    }

    fn reply(&mut self, block: Value) {
        let message = json!({
            "model": backtrail_player::MODEL,
            "id": format!("msg_{}", self.random_text(24)),
            "type": "message",
            "role": "assistant",
            "content": [block],
            "stop_reason": null,
            "usage": {
                "input_tokens": self.rng.u32(..10),
                "cache_creation_input_tokens": self.rng.u32(..5000),
                "cache_read_input_tokens": self.rng.u32(..150_000),
                "output_tokens": self.rng.u32(..1000),
                "service_tier": "standard",
            },
        });
        self.record(message, None);
    }

    fn record(&mut self, message: Value, tool_result: Option<Value>) {
        let hex = format!("{:032x}", self.rng.u128(..));
        let uuid = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-");
        self.now += SignedDuration::from_millis(self.rng.i64(0..4000));
        let mut record = json!({
            "parentUuid": self.parent.replace(uuid.clone()),
            "isSidechain": false,
            "userType": "external",
            "cwd": "/project",
            "sessionId": SESSION_ID,
            "gitBranch": "main",
            "type": message["role"],
            "message": message,
            "uuid": uuid,
            "timestamp": self.now,
        });
        if let Some(result) = tool_result {
            record["toolUseResult"] = result;
        }
        self.pending.push_back(record);
    }

    fn random_text(&mut self, length: usize) -> String {
        (0..length).map(|_| self.rng.alphanumeric()).collect()
    }
}

/// Picks up to `most` consecutive lines from one of `texts`.
fn excerpt(rng: &mut Rng, texts: &[String], most: usize) -> String {
    let lines: Vec<_> = texts[rng.usize(..texts.len())].split_inclusive('\n').collect();
    let count = rng.usize(1..=most).min(lines.len());
    lines[rng.usize(..=lines.len() - count)..][..count].concat()
}
