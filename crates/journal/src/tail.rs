//! Keeps a session's name and state within the end of its file, which is all that a picker reads.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt as _;

use backtrail_transcript::parse_document;
use serde_json::Value;

/// How much of the end of a file is looked at.
const WINDOW: u64 = 64 << 10;

/// The types that are written again, in this order.
const KINDS: [&str; 9] = [
    "last-prompt",
    "custom-title",
    "tag",
    "agent-name",
    "agent-color",
    "agent-setting",
    "mode",
    "worktree-state",
    "pr-link",
];
/// Those that another process may set, with their keys.
const SHARED: [(&str, &str); 2] = [("custom-title", "customTitle"), ("tag", "tag")];

/// The last record of each of those types.
#[derive(Clone, Default)]
pub(crate) struct Tail(BTreeMap<usize, Value>);

impl Tail {
    pub(crate) fn keeps(kind: &str) -> bool {
        KINDS.contains(&kind)
    }

    pub(crate) fn remember(&mut self, record: Value) {
        self.0.extend(KINDS.iter().position(|kind| record["type"] == *kind).zip(Some(record)));
    }

    pub(crate) fn get(&self, kind: &str) -> Option<&Value> {
        self.0.get(&KINDS.iter().position(|known| *known == kind)?)
    }

    /// Takes over the title and tag that the end of the file has, which may be another process's.
    pub(crate) fn absorb(&mut self, window: &Window) {
        for (kind, key) in SHARED {
            let needle = memchr::memmem::Finder::new(kind);
            let lines = window.lines().rev().filter(|(_, line)| needle.find(line).is_some());
            let mut records = lines.filter_map(|(_, line)| parse_document::<Value>(line).ok());
            let found = records.find(|record| record["type"] == kind && record[key].is_string());
            found.into_iter().for_each(|record| self.remember(record));
        }
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = &Value> {
        self.0.values()
    }
}

/// The whole lines within the last 64 KiB of a file.
pub(crate) struct Window {
    start: u64,
    bytes: Vec<u8>,
}

impl Window {
    pub(crate) fn read(file: &File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        // One byte more tells whether the window begins with a line.
        let mut start = length.saturating_sub(WINDOW + 1);
        let mut bytes = vec![0; (length - start) as usize];
        file.read_exact_at(&mut bytes, start)?;
        if length > WINDOW {
            let torn = memchr::memchr(b'\n', &bytes).map_or(bytes.len(), |at| at + 1);
            bytes.drain(..torn);
            start += torn as u64;
        }
        Ok(Self { start, bytes })
    }

    /// Each line with its offset in the file, and with its LF if it has one.
    pub(crate) fn lines(&self) -> impl DoubleEndedIterator<Item = (u64, &[u8])> {
        let offset = |line: &[u8]| (line.as_ptr().addr() - self.bytes.as_ptr().addr()) as u64;
        let lines = self.bytes.split_inclusive(|byte| *byte == b'\n');
        lines.map(move |line| (self.start + offset(line), line))
    }
}
