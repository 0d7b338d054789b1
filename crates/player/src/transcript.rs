//! Writes records as the agent does.

use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::PathBuf;

use backtrail_fs::random_hex;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{MODEL, merged};

/// One chain of records. Its file appears with the first of them.
#[derive(Debug)]
pub(crate) struct Transcript {
    path: PathBuf,
    /// The fields that every record has.
    stamp: Value,
    parent: Option<String>,
}

impl Transcript {
    pub(crate) fn new(path: PathBuf, stamp: Value) -> Self {
        Self { path, stamp, parent: None }
    }

    /// Makes the last record in the file the parent of the next.
    pub(crate) fn go_on(&mut self) -> io::Result<()> {
        let text = fs::read_to_string(&self.path)?;
        let mut records = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let last = records.rfind(|record| record["uuid"].is_string());
        self.parent = last.and_then(|record| Some(record["uuid"].as_str()?.to_owned()));
        Ok(())
    }

    pub(crate) fn user(&mut self, content: Value, fields: Value) -> io::Result<()> {
        self.append(merged(
            json!({"type": "user", "message": {"role": "user", "content": content}}),
            fields,
        ))
    }

    /// Writes a response of one block. Each counts as 100 tokens in and 20 out.
    pub(crate) fn assistant(&mut self, block: Value, stop_reason: &str) -> io::Result<()> {
        let message = json!({
            "id": format!("msg_{}", random_hex::<12>()),
            "role": "assistant",
            "model": MODEL,
            "content": [block],
            "stop_reason": stop_reason,
            "usage": {"input_tokens": 100, "output_tokens": 20},
        });
        self.append(json!({"type": "assistant", "message": message}))
    }

    fn append(&mut self, record: Value) -> io::Result<()> {
        let uuid = new_uuid();
        let links = json!({
            "parentUuid": self.parent.replace(uuid.clone()),
            "isSidechain": false,
            "uuid": uuid,
            "timestamp": Timestamp::now(),
        });
        let line = format!("{}\n", merged(merged(links, record), self.stamp.clone()));
        fs::create_dir_all(self.path.parent().expect("it is below the home"))?;
        File::options().create(true).append(true).open(&self.path)?.write_all(line.as_bytes())
    }
}

pub(crate) fn new_uuid() -> String {
    let hex = random_hex::<16>();
    format!("{}-{}-4{}-{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[16..20], &hex[20..])
}
