//! Questions about the end of a transcript that the agent may still be writing.

use std::fs::File;
use std::io;

use backtrail_transcript::MessageKind;
use jiff::Timestamp;

use super::{Dialect, Fact, scan};
use crate::ReplyMark;
use crate::windows::{from_the_end, seek_turn};

pub(super) fn find_reply(
    dialect: &dyn Dialect,
    mut file: &File,
    turn_start: u64,
    reply: &ReplyMark,
) -> io::Result<Option<u64>> {
    let start = seek_turn(file, turn_start)?;
    let is_end = |fact: &Fact| matches!(fact, Fact::End(word) if ReplyMark::of(word).as_ref() == Some(reply));
    let mut found = None;
    scan::entries_while(dialect, &mut file, 1, |entry| {
        found = entry.end.filter(|_| entry.has(is_end));
        Ok(found.is_none())
    })?;
    Ok(found.map(|end| start + end))
}

pub(super) fn last_activity(
    dialect: &dyn Dialect,
    file: &File,
    before: u64,
) -> io::Result<Option<Timestamp>> {
    let is_sign_of_life = |fact: &Fact| {
        use MessageKind::{Error, Interruption};
        matches!(fact, Fact::Reply(_) | Fact::Result { .. } | Fact::Say(Interruption | Error, _))
    };
    from_the_end(file, 0..before, |lines| {
        let mut last = None;
        scan::entries(dialect, lines, 1, |entry| {
            last = last.max(entry.time.filter(|_| entry.has(is_sign_of_life)));
            Ok(())
        })?;
        Ok((last, last.is_some()))
    })
}
