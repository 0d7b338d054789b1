//! A file of Backtrail's beside a transcript, for an agent whose transcript has no tokens.

use std::fs::OpenOptions;
use std::io::Write as _;
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::{Path, PathBuf};

use backtrail_fs::schema::Time;
use backtrail_fs::{Context as _, PRIVATE_FILE, check_format, read_capped};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::dialect::USAGE;
use crate::dialect::values::{count, date};
use crate::side_file::collect;
use crate::tally::Tokens;
use crate::{Result, SideFile, USAGE_FILE};

const FORMAT: u32 = 1;
const MAX_SIZE: u64 = 64 << 20;

/// One line of the log: what a turn cost.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Record<'a> {
    #[serde(rename = "type")]
    #[schemars(extend("const" = USAGE))]
    kind: &'static str,
    #[schemars(extend("const" = FORMAT))]
    format: u32,
    id: &'a str,
    #[schemars(with = "Time")]
    timestamp: String,
    tokens: Tokens,
}

pub(crate) struct UsageLog(PathBuf);

impl UsageLog {
    pub(crate) fn beside(transcript: &Path) -> Self {
        Self(transcript.with_extension("backtrail-usage"))
    }

    /// Adds it to a session's side files, if it exists.
    pub(crate) fn list_in(&self, files: &mut Vec<SideFile>) -> Result<()> {
        collect(&self.0, USAGE_FILE.to_owned(), files)
    }

    /// Adds what one turn cost, unless that is there. `tokens` is given the sum so far.
    pub(crate) fn add(&self, id: &str, tokens: impl FnOnce(Tokens) -> Tokens) -> Result<()> {
        let bytes = read_capped(&self.0, MAX_SIZE)?.unwrap_or_default();
        let lines = bytes.split(|&byte| byte == b'\n');
        let records: Vec<Value> =
            lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
        let latest = records.iter().map(|record| count(&record["format"])).max().unwrap_or(0);
        check_format(&self.0, latest.try_into().unwrap_or(u32::MAX), FORMAT)?;
        let sum = |at: usize| {
            records.iter().map(|it| count(&it["tokens"][at])).fold(0, u64::saturating_add)
        };
        let tokens = tokens([0, 1, 2, 3].map(sum));
        let has_folder = self.0.parent().is_some_and(Path::is_dir);
        if tokens == [0; 4] || !has_folder || records.iter().any(|record| record["id"] == id) {
            return Ok(());
        }
        let time = date(Timestamp::now());
        let record = Record { kind: USAGE, format: FORMAT, id, timestamp: time, tokens };
        append(&self.0, &bytes, &[json!(record)])
    }
}

/// Adds records to a file that holds `present`, on lines of their own even if its last is torn.
pub(crate) fn append(path: &Path, present: &[u8], records: &[Value]) -> Result<()> {
    let start = if present.last().is_some_and(|&byte| byte != b'\n') { "\n" } else { "" };
    let text = records.iter().fold(start.to_owned(), |text, one| text + &one.to_string() + "\n");
    let file = OpenOptions::new().append(true).create(true).mode(PRIVATE_FILE).open(path);
    Ok(file.and_then(|mut file| file.write_all(text.as_bytes())).context("add to", path)?)
}
