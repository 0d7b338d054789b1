//! The part of a session that one checkpoint covers.
//!
//! Each part starts where the one before it ended, so every token is counted
//! in one checkpoint and a commit reads only what is new.

use std::ops::Range;

use backtrail_agents::{Digest, Prompt, SkillUse};
use backtrail_checkpoint::record::{SkillEvent, TranscriptAnchor};
use backtrail_checkpoint::{Attachment, Redacted, Source, Task, Usage};
use backtrail_corpus::{Position, Record, RecordFile};
use serde::{Deserialize, Serialize};

use super::capture::Fresh;
use super::cursor::{Cursor, Cursors, sum_usage};
use super::tasks;
use crate::Result;

/// Where a part begins.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct PartStart {
    pub(super) body: Cursor,
    side_files: Cursors,
}

/// What a checkpoint stores about one session.
pub(super) struct Part {
    /// Where it begins in its transcript.
    pub(super) start: Cursor,
    /// Where the next part begins.
    pub(super) end: PartStart,
    pub(super) transcript: Source,
    pub(super) digest: Digest,
    /// The prompts of its story, which may reach back before it.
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
        story: &[Range<u64>],
    ) -> Result<Self> {
        let agent = fresh.agent;
        let mut cursors = start.clone();
        let mut earlier = Vec::new();
        if start.body.file.as_deref() != Some(record.id()) {
            // If the agent rewrote its file, the part begins in an older generation.
            let mut older = fresh.generations()?;
            older.retain(|old| old.generation() < record.generation());
            let first = older.iter().position(|old| start.body.file.as_deref() == Some(old.id()));
            for old in &older[first.unwrap_or(0)..] {
                earlier.push(cursors.body.advance(agent, old.body(), old.body().end())?);
            }
            cursors.body.enter(agent, record.body())?;
        }
        let part_start = cursors.body.clone();
        let digest = cursors.body.advance(agent, record.body(), end)?;
        let grown = cursors.side_files.advance(agent, record)?;

        let mut before = Vec::new();
        for lines in story.iter().filter(|lines| lines.start < part_start.line) {
            let end = record.body().position_of_line(lines.end.min(part_start.line))?;
            let mut cursor = Cursor::at(record.body().position_of_line(lines.start)?);
            before.extend(cursor.advance(agent, record.body(), end)?.prompts);
        }
        let is_told =
            |prompt: &&Prompt| story.iter().any(|lines| lines.contains(&(prompt.line - 1)));
        let prompts = earlier
            .iter()
            .flat_map(|digest| &digest.prompts)
            .chain(&before)
            .chain(digest.prompts.iter().filter(is_told));
        let prompts =
            prompts.map(|prompt| fresh.redactor.text(&prompt.text)).collect::<Result<_, _>>()?;
        let usage = earlier.iter().chain([&digest]).map(|digest| &digest.usage).sum();

        let (tasks, attachments) = tasks::collect(fresh, record, &digest, &grown)?;
        let skill_events = digest.skill_uses.iter().map(|used| skill_event(fresh, used));
        Ok(Self {
            start: part_start,
            transcript: source(record.body(), cursors.body.offset),
            end: cursors,
            prompts,
            usage: sum_usage(agent, record, usage, &grown),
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
