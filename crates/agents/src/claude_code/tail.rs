//! Questions about the end of a transcript that the agent may still be writing.

use std::fs::File;
use std::io;

use backtrail_transcript::LineReader;
use backtrail_transcript::recovery::parser;
use jiff::Timestamp;
use memchr::memmem;

use super::record::{self, Record, Texts as _};
use super::speech::is_interruption;
use crate::ReplyMark;
use crate::windows::{from_the_end, seek_turn};

pub(super) fn find_reply(
    file: &File,
    turn_start: u64,
    reply: &ReplyMark,
) -> io::Result<Option<u64>> {
    let start = seek_turn(file, turn_start)?;
    let (mut lines, mut parser) = (LineReader::starting_at(file, start, 1), parser());
    let marker = memmem::Finder::new(r#""assistant""#);

    let is_reply = |text: &str| ReplyMark::of(text).as_ref() == Some(reply);
    let (mut response_id, mut response_text) = (String::new(), String::new());
    let mut found = None;
    while let Some(line) = lines.next_line()? {
        if !line.terminated || marker.find(line.bytes).is_none() {
            continue;
        }
        for record in &parser.parse::<Record>(&line) {
            let Some(row) = record.message_of("assistant") else { continue };
            if row.id.id() != Some(&response_id) {
                if found.is_some() {
                    return Ok(found);
                }
                row.id.word().clone_into(&mut response_id);
                response_text.clear();
            }
            let text = row.content.texts().concat();
            response_text.push_str(&text);
            // The same words before a tool call were not the end of the turn.
            if row.stop_reason.word() == "tool_use" || row.blocks("tool_use").next().is_some() {
                found = None;
            } else if !text.trim().is_empty() && (is_reply(&text) || is_reply(&response_text)) {
                found = Some(line.end);
            }
        }
    }
    Ok(found)
}

pub(super) fn last_activity(file: &File, before: u64) -> io::Result<Option<Timestamp>> {
    from_the_end(file, 0..before, |lines| {
        let mut last = None;
        record::for_each(lines, 1, |record, _| {
            last = record.timestamp.time().filter(|_| is_sign_of_life(record)).or(last);
            Ok(())
        })?;
        Ok((last, last.is_some()))
    })
}

fn is_sign_of_life(record: &Record) -> bool {
    if let Some(row) = record.message_of("assistant") {
        return !row.is_synthetic() || record.is_api_error_message.is_true();
    }
    // Resuming a killed session writes such a result for the call that was running.
    if record.tool_call_ended.word() == "end_unknown" {
        return false;
    }
    record.message_of("user").is_some_and(|row| {
        row.blocks("tool_result").next().is_some()
            || row.content.texts().iter().any(|text| is_interruption(text))
    })
}
