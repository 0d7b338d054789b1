//! The part of a session that one checkpoint covers.
//!
//! Each part starts where the one before it ended, so every token is counted
//! in one checkpoint and a commit reads only what is new.

use backtrail_agents::{Digest, SkillUse};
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
    /// How many prompts were given in it, which leaves out one that is carried over.
    pub(super) prompt_count: u64,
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

        let digests = || earlier.iter().chain([&digest]);
        let continues = digests()
            .find(|digest| digest.starts_mid_turn || !digest.prompts.is_empty())
            .is_none_or(|first| first.starts_mid_turn);
        let mut prompts = Vec::from_iter(start.last_prompt.clone().filter(|_| continues));
        for prompt in digests().flat_map(|digest| &digest.prompts) {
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
            prompt_count: digests().map(|digest| digest.prompt_count).sum(),
            usage: sum_usage(agent, record, digests().map(|digest| &digest.usage).sum(), &grown),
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
