//! The passages of a transcript that explain a commit, and their prompts.

use std::ops::Range;

use backtrail_agents::{Agent, Digest};
use backtrail_checkpoint::Redacted;
use backtrail_corpus::Record;
use backtrail_fs::Context as _;
use backtrail_transcript::Message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::capture::Fresh;
use super::cursor::Cursor;
use crate::Result;

/// Some lines of one generation, counted from 0.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(super) struct Passage {
    pub(super) record: String,
    pub(super) lines: Range<u64>,
}

/// What a checkpoint says about its story.
#[derive(Debug, Default)]
pub(super) struct Story {
    /// The passages that are in its own transcript.
    pub(super) lines: Vec<Range<u64>>,
    /// The prompts of all passages, also of those in older generations.
    pub(super) prompts: Vec<Redacted>,
}

impl Story {
    /// Reads passages for a checkpoint that holds the first `length` lines of `stored`.
    pub(super) fn read(
        fresh: &Fresh,
        passages: &[Passage],
        stored: &Record,
        length: u64,
    ) -> Result<Self> {
        let mut story = Self::default();
        let first_own = passages.iter().find(|passage| passage.record == stored.id());
        let repeats_end = first_own.map_or(length, |passage| passage.lines.start.min(length));
        for Passage { record, lines } in passages {
            let Some(record) = fresh.generations.iter().find(|each| each.id() == record) else {
                continue;
            };
            let (body, is_stored) = (record.body(), record.id() == stored.id());
            let mut lines = lines.start..lines.end.min(if is_stored { length } else { u64::MAX });
            let mut cursor = Cursor::at(body.position_of_line(lines.start)?);
            let digest = cursor.advance(fresh.agent, body, body.position_of_line(lines.end)?)?;
            // A fork's file starts with its parent's turns, which the digest leaves out.
            if let Some(first) =
                digest.prompts.first().filter(|_| lines.start == 0 && !digest.starts_mid_turn)
            {
                lines.start = first.line - 1;
            }
            for prompt in &digest.prompts {
                story.prompts.push(fresh.redactor.text(&prompt.text)?);
            }
            if !is_stored {
                let free = story.lines.last().map_or(0, |last| last.end)..repeats_end;
                lines = find_again(fresh.agent, &digest, stored, free)?;
            }
            if !lines.is_empty() {
                story.lines.push(lines);
            }
        }
        Ok(story)
    }
}

/// Finds a passage of an older generation `within` some lines of `stored`, by its times.
///
/// A session that was restored repeats its past, though not always on the same lines.
fn find_again(
    agent: &dyn Agent,
    passage: &Digest,
    stored: &Record,
    within: Range<u64>,
) -> Result<Range<u64>> {
    let began = passage.prompts.first().and_then(|prompt| prompt.timestamp);
    let (body, mut start, mut end) = (stored.body(), None, None);
    if began.is_some() && !within.is_empty() {
        let mut note = |message: Message| {
            if message.is_prompt() && message.timestamp == began {
                start.get_or_insert(message.line - 1);
            } else if start.is_some() && message.timestamp > passage.last_timestamp {
                end.get_or_insert(message.line - 1);
            }
            Ok(())
        };
        let [from, to] = [within.start, within.end].map(|line| body.position_of_line(line));
        let mut bytes = body.read(from?.offset..to?.offset)?;
        agent.messages(&mut bytes, within.start + 1, &mut note).context("read", &body.path())?;
    }
    Ok(start.map_or(0..0, |start| start..end.unwrap_or(within.end)))
}
