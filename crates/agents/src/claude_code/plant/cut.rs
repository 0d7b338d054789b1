//! Finds where the conversation stood at a step.
//!
//! The agent writes its file up to a moment after it runs a hook. A record is dated when it is
//! made, not when it is written, and names the turn that it belongs to.

use std::io::{self, Read};

use crate::claude_code::record::{self, Record};
use crate::placeholder::PLACEHOLDER;
use crate::{Cut, Phase};

pub(super) fn find(open: &dyn Fn() -> io::Result<Box<dyn Read>>, at: &Cut) -> io::Result<u64> {
    let (mut end, mut is_over, mut prompt_parent) = (at.lines, false, None);
    record::for_each(&mut open()?, 1, |record, line| {
        if is_over || line <= at.lines || !record.uuid.is_present() {
            return Ok(());
        }
        if at.phase == Phase::Before && record.message_of("user").is_some() {
            let is_the_prompt = at.turn_id.is_some() && record.prompt_id.id() == at.turn_id;
            prompt_parent = record.parent_uuid.id().filter(|_| is_the_prompt).map(str::to_owned);
            is_over = true;
        } else if belongs_before(record, at) {
            end = line;
        } else {
            is_over = starts_more_work(record);
        }
        Ok(())
    })?;
    prompt_parent.map_or(Ok(end), |parent| before_abandoned_turns(&mut open()?, &parent, end))
}

fn belongs_before(record: &Record, at: &Cut) -> bool {
    let turns = record.prompt_id.id().zip(at.turn_id);
    if turns.is_some_and(|(its, ours)| its != ours) || record.subtype.word() == "compact_boundary" {
        return false;
    }
    let is_reply = record.message_of("assistant").is_some() && !starts_more_work(record);
    match at.phase {
        Phase::Before => is_reply,
        Phase::During | Phase::After => {
            record.timestamp.time().is_some_and(|time| time <= at.time)
                || at.phase == Phase::After && is_reply
        }
    }
}

fn starts_more_work(record: &Record) -> bool {
    let calls = |row: &record::ApiMessage| {
        row.stop_reason.word() == "tool_use" || row.blocks("tool_use").next().is_some()
    };
    matches!(record.kind.word(), "user" | PLACEHOLDER)
        || record.subtype.word() == "compact_boundary"
        || record.message_of("assistant").is_some_and(calls)
}

/// Moves `end` back to a prompt's `parent` if replies follow that, which the user has taken back.
///
/// The agent's own rewind leaves no trace before the next prompt.
fn before_abandoned_turns(transcript: &mut dyn Read, parent: &str, end: u64) -> io::Result<u64> {
    let (mut parent_line, mut is_rewound) = (None, false);
    record::for_each(transcript, 1, |record, line| {
        if line <= end && record.uuid.id() == Some(parent) {
            (parent_line, is_rewound) = (Some(line), false);
        } else if line <= end {
            is_rewound |= record.message_of("assistant").is_some() && !record.is_inline_subagent();
        }
        Ok(())
    })?;
    Ok(parent_line.filter(|_| is_rewound).unwrap_or(end))
}
