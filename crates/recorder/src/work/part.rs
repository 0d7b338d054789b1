//! The part of a session that one checkpoint covers.
//!
//! Each part starts where the one before it ended, so every token is counted
//! in one checkpoint and a commit reads only what is new.

use std::collections::BTreeMap;

use backtrail_agents::{Agent, Digest, LastResponse, SkillUse};
use backtrail_checkpoint::record::{SkillEvent, TranscriptAnchor};
use backtrail_checkpoint::{Attachment, Redacted, Source, Task, Usage};
use backtrail_corpus::{Position, Record, RecordFile};
use backtrail_fs::Context as _;
use serde::{Deserialize, Serialize};

use super::capture::Fresh;
use super::tasks;
use crate::Result;

/// How far one stored file has been read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Cursor {
    pub(super) line: u64,
    offset: u64,
    pub(super) last_uuid: Option<String>,
    last_response: Option<LastResponse>,
}

impl Cursor {
    pub(super) fn is_at_start(&self) -> bool {
        self.offset == 0
    }

    /// Sums up the file from here to `end`, and moves there.
    pub(super) fn advance(
        &mut self,
        agent: &dyn Agent,
        file: RecordFile,
        end: Position,
    ) -> Result<Digest> {
        if end.offset <= self.offset {
            return Ok(Digest::default());
        }
        let mut part = file.read(self.offset..end.offset)?;
        let digest = agent.digest(&mut part, self.line + 1, self.last_response.as_ref());
        let digest = digest.context("read", &file.path())?;
        (self.line, self.offset) = (end.line, end.offset);
        self.last_uuid = digest.last_uuid.clone().or(self.last_uuid.take());
        self.last_response = digest.last_response.clone().or(self.last_response.take());
        Ok(digest)
    }
}

/// How far each of a record's side files has been read, by its id.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Cursors(BTreeMap<String, Cursor>);

/// A side file that has grown. Only a subagent's transcript has anything in its digest.
pub(super) struct Growth<'a> {
    pub(super) file: RecordFile<'a>,
    pub(super) digest: Digest,
}

impl Cursors {
    /// Moves to the end of every side file, and returns those that have grown.
    pub(super) fn advance<'a>(
        &mut self,
        agent: &dyn Agent,
        record: &'a Record,
    ) -> Result<Vec<Growth<'a>>> {
        let mut grown = Vec::new();
        for file in record.side_files() {
            let cursor = self.0.entry(file.id().to_owned()).or_default();
            if cursor.offset == file.length() {
                continue;
            }
            let digest = if is_subagent(agent, file) {
                cursor.advance(agent, file, file.end())?
            } else {
                cursor.offset = file.length();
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

/// Adds subagents' tokens to the main thread's. Their own files outrank copies in the transcript.
pub(super) fn sum_usage(
    agent: &dyn Agent,
    record: &Record,
    main: &Digest,
    grown: &[Growth],
) -> Usage {
    let mut usage = main.usage.clone();
    if record.side_files().any(|file| is_subagent(agent, file)) {
        usage.subagent_tokens = None;
    }
    for growth in grown.iter().filter(|growth| !growth.digest.usage.is_empty()) {
        usage.add_subagent(&growth.digest.usage);
    }
    usage
}

/// Where a part begins.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct PartStart {
    /// The generation that the cursors point into.
    pub(super) record: Option<String>,
    pub(super) body: Cursor,
    side_files: Cursors,
    /// The prompt before it, which still explains the work of a part that has none of its own.
    last_prompt: Option<Redacted>,
}

/// What a checkpoint stores about one session.
pub(super) struct Part {
    /// Where it begins in its transcript.
    pub(super) start: Cursor,
    /// Where the next part begins.
    pub(super) end: PartStart,
    pub(super) transcript: Source,
    pub(super) digest: Digest,
    pub(super) prompts: Vec<Redacted>,
    pub(super) usage: Usage,
    pub(super) skill_events: Vec<SkillEvent>,
    pub(super) tasks: Vec<Task>,
    pub(super) attachments: Vec<Attachment>,
}

impl Part {
    /// Reads `record` from `start` to `end`.
    pub(super) fn read(
        fresh: &Fresh,
        record: &Record,
        start: &PartStart,
        end: Position,
    ) -> Result<Self> {
        let agent = fresh.agent;
        let mut cursors = start.clone();
        let mut earlier = Vec::new();
        if start.record.as_deref() != Some(record.id()) {
            // If the agent rewrote its file, the work may still stem from prompts in the old ones.
            let mut older = fresh.generations()?;
            older.retain(|old| old.generation() < record.generation());
            let first = older.iter().position(|old| start.record.as_deref() == Some(old.id()));
            for old in &older[first.unwrap_or(0)..] {
                let mut cursor = std::mem::take(&mut cursors.body);
                earlier.extend(cursor.advance(agent, old.body(), old.body().end())?.prompts);
            }
            (cursors.record, cursors.body) = (Some(record.id().to_owned()), Cursor::default());
        }
        let part_start = cursors.body.clone();
        let digest = cursors.body.advance(agent, record.body(), end)?;
        let grown = cursors.side_files.advance(agent, record)?;

        earlier.retain(|old| {
            !digest
                .prompts
                .iter()
                .any(|new| (&new.text, new.timestamp) == (&old.text, old.timestamp))
        });
        let continues = earlier.is_empty() && (digest.prompts.is_empty() || digest.starts_mid_turn);
        let mut prompts = Vec::from_iter(start.last_prompt.clone().filter(|_| continues));
        for prompt in earlier.iter().chain(&digest.prompts) {
            prompts.push(fresh.redactor.text(&prompt.text)?);
        }
        cursors.last_prompt = prompts.last().cloned();

        let (tasks, attachments) = tasks::collect(fresh, record, &digest, &grown)?;
        let skill_events = digest.skill_uses.iter().map(|used| skill_event(fresh, used));
        Ok(Self {
            start: part_start,
            transcript: source(record.body(), cursors.body.offset),
            end: cursors,
            prompts,
            usage: sum_usage(agent, record, &digest, &grown),
            skill_events: skill_events.collect::<Result<_>>()?,
            digest,
            tasks,
            attachments,
        })
    }
}

/// The first `length` bytes of a corpus file, which the redactor wrote.
pub(super) fn source(file: RecordFile, length: u64) -> Source {
    Source::redacted_file(file.path(), length).with_identity(file.id())
}

fn skill_event(fresh: &Fresh, used: &SkillUse) -> Result<SkillEvent> {
    let (event_type, signal, target) = match used.tool_use_id {
        Some(_) => ("tool_invocation", "skill_tool_use", "tool_pair"),
        None => ("prompt_invocation", "prompt_slash_command", "user_message"),
    };
    let mut anchor = TranscriptAnchor::default();
    anchor.unit = Some("line".to_owned());
    (anchor.start, anchor.end) = (used.line - 1, used.line);
    anchor.entry_ids.extend(used.uuid.clone());
    anchor.tool_use_id.clone_from(&used.tool_use_id);

    let mut event = SkillEvent::default();
    event.id = used.tool_use_id.clone().or(used.uuid.clone());
    event.event_type = event_type.to_owned();
    event.skill.name = fresh.redactor.text(&used.name)?;
    event.source.agent = fresh.agent.name().to_owned();
    event.source.signal = signal.to_owned();
    event.source.confidence = "explicit".to_owned();
    event.turn_id.clone_from(&used.turn_id);
    event.timestamp = used.timestamp;
    event.transcript_anchor = Some(anchor);
    event.collapse.target = target.to_owned();
    event.collapse.default_collapsed = true;
    Ok(event)
}
