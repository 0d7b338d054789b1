//! Keeps what was said during a pause out of the stored transcript.

use std::ops::Range;

use backtrail_transcript::Line;
use backtrail_transcript::recovery::parser;
use jiff::Timestamp;
use serde_json::json;

use super::record::Record;
use crate::event::is_safe_id;
use crate::placeholder::{OMITTED, PAUSED, PLACEHOLDER, leaves_text_unread, placeholder, times_in};

/// Parts of the types of attachments that remind the model of earlier work.
const REMINDERS: [&str; 7] =
    ["reminder", "summary", "plan", "todo", "task", "invoked_skills", "memor"];

pub(super) fn withhold(
    line: &[u8],
    pauses: &[Range<Timestamp>],
    tainted: &mut bool,
) -> Option<Vec<u8>> {
    if pauses.is_empty() && !*tainted {
        return None;
    }
    let mut parser = parser();
    // Not line 1, where the parser would look for the signs of another file format.
    let line = Line::new(line, 2);
    let is_paused = |time: Timestamp| pauses.iter().any(|pause| pause.contains(&time));

    let records = parser.parse::<Record>(&line);
    let mut paused = records.iter().filter_map(|record| record.timestamp.time()).any(is_paused);
    let mut restates = records.iter().any(may_restate);
    let last = records.last();
    let id = |id: Option<&str>| id.filter(|id| is_safe_id(id)).map(str::to_owned);
    let uuid = id(last.and_then(|record| record.uuid.id()));
    let parent = id(last.and_then(|record| record.parent_uuid.id()));
    let timestamp = last.and_then(|record| record.timestamp.time());
    drop(records);

    if leaves_text_unread(parser.findings()) {
        paused |= times_in(line.bytes).any(is_paused);
        restates = true;
    }
    *tainted |= paused;
    if !(paused || *tainted && restates) {
        return None;
    }
    let links = uuid.map(|uuid| [("uuid", json!(uuid)), ("parentUuid", json!(parent))]);
    Some(placeholder(paused, links.into_iter().flatten(), timestamp))
}

pub(super) fn is_placeholder(record: &Record) -> bool {
    [PLACEHOLDER, OMITTED].contains(&record.kind.word())
}

/// Whether it is the placeholder for a record from a pause, and not for a later restatement.
pub(super) fn stands_for_paused(record: &Record) -> bool {
    record.kind.word() == PLACEHOLDER && record.reason.word() == PAUSED
}

fn may_restate(record: &Record) -> bool {
    match record.kind.word() {
        PLACEHOLDER => false,
        _ if record.timestamp.time().is_none() => true,
        "user" => record.is_compact_summary.is_true(),
        "assistant" | "call-started" | "journal" | "usage" => false,
        "system" => !matches!(
            record.subtype.word(),
            "stop_hook_summary" | "turn_duration" | "local_command"
        ),
        "attachment" => record.attachment.get().is_none_or(|attachment| {
            REMINDERS.iter().any(|part| attachment.kind.word().contains(part))
        }),
        "queue-operation" => record.operation.word() != "enqueue" && record.content.is_present(),
        // Nothing is known about what another type holds.
        _ => true,
    }
}
