//! Quick passes over a transcript that may be planted.

use std::io::{self, Read};

use backtrail_redact::MASK;

use crate::dialect::entry::Gap;
use crate::dialect::{Dialect, Fact, scan};
use crate::{Cut, Phase, Survey};

pub(super) fn read(dialect: &dyn Dialect, transcript: &mut dyn Read) -> io::Result<Survey> {
    let (mut survey, mut is_first) = (Survey::default(), true);
    scan::entries(dialect, transcript, 1, |entry| {
        if std::mem::take(&mut is_first) {
            survey.base_session = entry.opening().and_then(|opening| opening.base_id.clone());
            survey.lacks_start = survey.base_session.is_some();
        }
        if entry.is_talk() {
            survey.has_talk = true;
            survey.first_talk = survey.first_talk.or(entry.time);
            survey.last_talk = survey.last_talk.max(entry.time);
        }
        survey.last_record = entry.id.or(survey.last_record.take());
        for fact in entry.facts {
            match fact {
                Fact::Folder(dir) => drop(survey.start_dir.get_or_insert(dir)),
                Fact::Gap(Gap::Paused) => survey.first_pause = survey.first_pause.or(entry.time),
                Fact::Gap(Gap::Omitted) => survey.omitted_lines += 1,
                Fact::Say(_, text) | Fact::Result { text, .. } => {
                    survey.has_masks |= text.contains(MASK);
                }
                Fact::Reply(reply) => {
                    let mut inputs = reply.calls.iter().map(|call| call.input.to_string());
                    survey.has_masks |=
                        reply.text.contains(MASK) || inputs.any(|it| it.contains(MASK));
                }
                _ => {}
            }
        }
        Ok(())
    })?;
    Ok(survey)
}

/// Counts the lines that a step had seen, and those that were made by then but written later.
pub(super) fn cut(dialect: &dyn Dialect, transcript: &mut dyn Read, at: &Cut) -> io::Result<u64> {
    let mut end = at.lines;
    scan::entries_while(dialect, transcript, 1, |entry| {
        let is_later = entry.time.is_some_and(|time| time > at.time);
        let is_next_turn = entry.is_prompt() && at.phase == Phase::Before;
        if entry.line > at.lines && (is_later || is_next_turn) {
            return Ok(false);
        } else if entry.is_talk() && entry.time.is_some() {
            end = end.max(entry.line);
        }
        Ok(true)
    })?;
    Ok(end)
}
