//! The part of a session that one checkpoint covers.
//!
//! Each part starts where the one before it ended, so every token is counted
//! in one checkpoint and a commit reads only what is new.

use backtrail_agents::{Digest, SkillUse};
use backtrail_checkpoint::record::{SkillEvent, TranscriptAnchor};
use backtrail_checkpoint::{Attachment, Source, Task, Usage};
use backtrail_corpus::{Position, Record, RecordFile};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::capture::Fresh;
use super::cursor::{Cursor, Cursors, sum_usage};
use super::tasks;
use crate::Result;

/// Where a part begins.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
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
    pub(super) usage: Usage,
    pub(super) skill_events: Vec<SkillEvent>,
    pub(super) tasks: Vec<Task>,
    pub(super) attachments: Vec<Attachment>,
}

impl Part {
    /// Reads `record` from `start` to `end`. If `start` is beyond that, the part is empty.
    pub(super) fn read(
        fresh: &Fresh,
        record: &Record,
        start: &PartStart,
        end: Position,
    ) -> Result<Self> {
        let (agent, generations) = (fresh.agent, &fresh.generations);
        let mut cursors = start.clone();
        // If the agent rewrote its file, the part may begin in another generation.
        let first =
            generations.iter().position(|each| start.body.file.as_deref() == Some(each.id()));
        let ahead = &generations[first.unwrap_or(0)..];
        let mut usage = Usage::default();
        for older in ahead.iter().filter(|each| each.generation() < record.generation()) {
            usage += cursors.body.advance(agent, older.body(), older.body().end())?.usage;
        }
        let mut passed = Cursor::at(end);
        let is_ahead = ahead.iter().any(|each| each.id() == record.id());
        let body = if is_ahead { &mut cursors.body } else { &mut passed };
        body.enter(agent, record.body())?;
        let part_start = body.clone();
        let digest = body.advance(agent, record.body(), end)?;
        usage += &digest.usage;
        let transcript = source(record.body(), body.offset);
        // The subagents of later turns wait for their own part.
        let until = body.last_timestamp.filter(|_| body.offset < record.body().length());
        let grown = cursors.side_files.advance(agent, record, until)?;

        let (tasks, attachments) = tasks::collect(fresh, record, &digest, &grown)?;
        let skill_events = digest.skill_uses.iter().map(|used| skill_event(fresh, used));
        Ok(Self {
            start: part_start,
            transcript,
            end: cursors,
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
    Source::redacted_file(file.path(), length).with_identity(file.edition())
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
