//! Removes one message from a file, which is the only edit of bytes that are there.
//!
//! Cutting the file and writing back what followed would lose flushed records to a crash in
//! between. So each way here is one step that either happened or did not.

use std::fs::File;
use std::io::{self, Read as _, Seek as _, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt as _;

use backtrail_fs::{Access, Context as _, Dir};
use backtrail_transcript::{LineReader, parse_document};
use serde_json::Value;

use crate::files::Thread;
use crate::tail::Window;
use crate::{Result, fault};

/// The largest file that is written anew.
const MAX_REWRITE: u64 = 50 << 20;

/// What became of a message that was to be removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub enum Removal {
    /// It is gone from the file.
    Removed,
    /// It was not there.
    NotFound,
    /// It stays, since it is not within the last 64 KiB of a file of over 50 MiB. New messages
    /// do not follow it.
    Kept,
}

pub(crate) fn remove(session: &Dir, thread: &Thread, uuid: &str) -> Result<Removal> {
    let (file, path) = (thread.open(session, Access::Edit)?, thread.path(session));
    let length = file.metadata().context("inspect", &path)?.len();
    let window = Window::read(&file).context("read", &path)?;
    let near_end = window.lines().rfind(|(_, line)| is_record(line, uuid));
    let span = match near_end.map(|(start, line)| start..start + line.len() as u64) {
        Some(span) => span,
        None if length > MAX_REWRITE => return Ok(Removal::Kept),
        None => match search(&file, uuid).context("read", &path)? {
            Some(span) => span,
            None => return Ok(Removal::NotFound),
        },
    };
    if span.end < length && length <= MAX_REWRITE {
        thread.publish(session, |copy| copy_without(&file, span, copy))?;
        return Ok(Removal::Removed);
    }
    fault::point("tombstone.edit", &path)?;
    match span.end < length {
        // Readers skip a blank line.
        true => file.write_all_at(&vec![b' '; (span.end - span.start - 1) as usize], span.start),
        false => file.set_len(span.start),
    }
    .context("write", &path)?;
    fault::point("tombstone.sync", &path)?;
    file.sync_data().context("sync", &path)?;
    Ok(Removal::Removed)
}

fn is_record(line: &[u8], uuid: &str) -> bool {
    memchr::memmem::find(line, uuid.as_bytes()).is_some()
        && parse_document::<Value>(line).is_ok_and(|record| record["uuid"] == uuid)
}

fn search(file: &File, uuid: &str) -> io::Result<Option<Range<u64>>> {
    let (mut lines, mut found) = (LineReader::new(file), None);
    while let Some(line) = lines.next_line()? {
        if is_record(line.bytes, uuid) {
            found = Some(line.offset..line.end);
        }
    }
    Ok(found)
}

fn copy_without(mut file: &File, span: Range<u64>, mut copy: &File) -> io::Result<()> {
    file.rewind()?;
    io::copy(&mut file.take(span.start), &mut copy)?;
    file.seek(SeekFrom::Start(span.end))?;
    io::copy(&mut file, &mut copy).map(drop)
}
