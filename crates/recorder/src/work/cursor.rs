//! Reading a record bit by bit, so that nothing in it is counted twice.

use std::collections::BTreeMap;

use backtrail_agents::{Agent, Digest, LastResponse, USAGE_FILE};
use backtrail_checkpoint::Usage;
use backtrail_corpus::{Position, Record, RecordFile};
use backtrail_fs::Context as _;
use backtrail_fs::schema::Time;
use backtrail_transcript::Message;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;

/// How far one stored file has been read.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(super) struct Cursor {
    /// The file's id.
    pub(super) file: Option<String>,
    /// Its revision, in which `offset` holds.
    #[serde(default)]
    revision: u32,
    pub(super) line: u64,
    pub(super) offset: u64,
    pub(super) last_uuid: Option<String>,
    last_response: Option<LastResponse>,
    #[schemars(with = "Option<Time>")]
    pub(super) last_timestamp: Option<Timestamp>,
}

impl Cursor {
    /// Starts somewhere in whichever file is read first.
    pub(super) fn at(position: Position) -> Self {
        Self { line: position.line, offset: position.offset, ..Self::default() }
    }

    /// Moves to another file, unless it is in that one.
    ///
    /// That is the next generation of a transcript. It may start by repeating
    /// messages of the last, which are passed over.
    pub(super) fn enter(&mut self, agent: &dyn Agent, file: RecordFile) -> Result<()> {
        let is_revised = std::mem::replace(&mut self.revision, file.revision()) != file.revision();
        match self.file.replace(file.id().to_owned()) {
            Some(previous) if previous != file.id() => {}
            Some(_) if is_revised => {
                self.offset = file.position_of_line(self.line)?.offset;
                return Ok(());
            }
            _ => return Ok(()),
        }
        let mut start = Position::default();
        if let Some(seen_until) = self.last_timestamp {
            let mut first_new = None;
            let mut note = |message: Message| {
                if message.timestamp > Some(seen_until) {
                    first_new.get_or_insert(message.line);
                }
                Ok(())
            };
            agent.messages(&mut file.read_all()?, 1, &mut note).context("read", &file.path())?;
            start = first_new.map_or(Ok(file.end()), |line| file.position_of_line(line - 1))?;
        }
        (self.line, self.offset) = (start.line, start.offset);
        Ok(())
    }

    /// Sums up the file from here to `end`, and moves there.
    pub(super) fn advance(
        &mut self,
        agent: &dyn Agent,
        file: RecordFile,
        end: Position,
    ) -> Result<Digest> {
        self.enter(agent, file)?;
        if end.offset <= self.offset {
            return Ok(Digest::default());
        }
        let mut part = file.read(self.offset..end.offset)?;
        let digest = agent.digest(&mut part, self.line + 1, self.last_response.as_ref());
        let digest = digest.context("read", &file.path())?;
        (self.line, self.offset) = (end.line, end.offset);
        self.last_uuid = digest.last_uuid.clone().or(self.last_uuid.take());
        self.last_response = digest.last_response.clone().or(self.last_response.take());
        self.last_timestamp = digest.last_timestamp.max(self.last_timestamp);
        Ok(digest)
    }
}

/// How far each of a record's side files has been read, by its name.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(super) struct Cursors(BTreeMap<String, Cursor>);

/// A side file that has grown. Only a subagent's transcript and the log of tokens have a digest.
pub(super) struct Growth<'a> {
    pub(super) file: RecordFile<'a>,
    pub(super) digest: Digest,
}

impl Cursors {
    /// Moves to the end of every side file, and returns those that have grown.
    ///
    /// A subagent that began after `until` is left for later.
    pub(super) fn advance<'a>(
        &mut self,
        agent: &dyn Agent,
        record: &'a Record,
        until: Option<Timestamp>,
    ) -> Result<Vec<Growth<'a>>> {
        let mut grown = Vec::new();
        for file in record.side_files() {
            let cursor = self.0.entry(file.name().map_or("", |name| name).to_owned()).or_default();
            if cursor.file.as_deref() == Some(file.id()) && cursor.offset == file.length() {
                continue;
            }
            let digest = if is_subagent(agent, file) || is_usage(file) {
                let mut moved = cursor.clone();
                let digest = moved.advance(agent, file, file.end())?;
                if until.is_some_and(|until| digest.first_timestamp > Some(until)) {
                    continue;
                }
                // A restored file repeats the one before it.
                let is_repetition = cursor.file.is_some() && digest.last_uuid.is_none();
                *cursor = moved;
                if is_repetition {
                    continue;
                }
                digest
            } else {
                (cursor.file, cursor.offset) = (Some(file.id().to_owned()), file.length());
                Digest::default()
            };
            grown.push(Growth { file, digest });
        }
        Ok(grown)
    }
}

fn is_subagent(agent: &dyn Agent, file: RecordFile) -> bool {
    file.name().is_some_and(|name| agent.subagent(name, None).is_some())
}

fn is_usage(file: RecordFile) -> bool {
    file.name().is_some_and(|name| name.as_str() == USAGE_FILE)
}

/// Adds subagents' tokens to the main thread's. Their own files outrank copies in the transcript.
pub(super) fn sum_usage(
    agent: &dyn Agent,
    record: &Record,
    mut usage: Usage,
    grown: &[Growth],
) -> Usage {
    if record.side_files().any(|file| is_subagent(agent, file)) {
        usage.subagent_tokens = None;
    }
    for growth in grown.iter().filter(|growth| !growth.digest.usage.is_empty()) {
        match is_usage(growth.file) {
            true => usage += &growth.digest.usage,
            false => usage.add_subagent(&growth.digest.usage),
        }
    }
    usage
}
