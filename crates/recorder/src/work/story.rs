//! The passages of a transcript that explain a commit, and their prompts.

use std::ops::Range;

use backtrail_checkpoint::Redacted;
use backtrail_corpus::Record;
use serde::{Deserialize, Serialize};

use super::capture::Fresh;
use super::cursor::Cursor;
use crate::Result;

/// Some lines of one generation, counted from 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
            if is_stored && !lines.is_empty() {
                story.lines.push(lines);
            }
        }
        Ok(story)
    }
}
