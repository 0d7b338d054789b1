//! Questions about the end of a transcript that the agent may still be writing.

use std::fs::File;
use std::io::{self, Read as _, Seek as _, SeekFrom};

use backtrail_transcript::LineReader;
use backtrail_transcript::recovery::parser;
use jiff::Timestamp;
use memchr::memmem;

use super::record::{Record, Texts as _};
use super::speech::is_interruption;
use crate::ReplyMark;

const FIRST_WINDOW: u64 = 128 << 10;

pub(super) fn find_reply(
    mut file: &File,
    turn_start: u64,
    reply: &ReplyMark,
) -> io::Result<Option<u64>> {
    // A file that has become shorter was rewritten, and the turn may be anywhere in it.
    let start = if turn_start > file.metadata()?.len() { 0 } else { turn_start };
    file.seek(SeekFrom::Start(start))?;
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

pub(super) fn last_activity(mut file: &File, before: u64) -> io::Result<Option<Timestamp>> {
    let end = before.min(file.metadata()?.len());
    let mut window = FIRST_WINDOW;
    loop {
        let start = end.saturating_sub(window);
        file.seek(SeekFrom::Start(start))?;
        let (mut lines, mut parser) = (LineReader::new(file.take(end - start)), parser());
        if start > 0 {
            // The window begins within this line.
            lines.next_line()?;
        }
        let mut last = None;
        while let Some(line) = lines.next_line()? {
            for record in parser.parse::<Record>(&line).iter().filter(|r| is_sign_of_life(r)) {
                last = record.timestamp.time().or(last);
            }
        }
        if last.is_some() || start == 0 {
            return Ok(last);
        }
        window = window.saturating_mul(8);
    }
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
