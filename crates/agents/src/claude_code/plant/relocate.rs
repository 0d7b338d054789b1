//! Sets a transcript's ids and paths for a new place.
//!
//! Records are edited as text, so every other byte stays: parsing and printing
//! them could change what a signature covers.

use std::io::{self, Read, Write};

use backtrail_transcript::recovery::NIL_UUID;
use backtrail_transcript::{LineReader, MAX_LINE_LENGTH};
use serde_json::json;

use crate::Relocation;
use crate::json_strings::{JsonString, strings};
use crate::moves::PathEditor;

/// Records by which the agent restores permissions, enters a folder or writes files.
const SETTINGS: [&[u8]; 4] =
    [b"permission-mode", b"worktree-state", b"file-history-snapshot", b"file-history-delta"];
/// More of the queue's records than this are not held back.
const MAX_HELD: usize = 1 << 20;

pub(super) fn copy(from: &mut dyn Read, out: &mut dyn Write, how: &Relocation) -> io::Result<()> {
    let paths = PathEditor::new(how);
    let (mut lines, mut edited, mut held) = (LineReader::new(from), Vec::new(), Vec::new());
    while let Some(line) = lines.next_line()? {
        if line.too_long {
            let limit = MAX_LINE_LENGTH >> 20;
            return Err(io::Error::other(format!("line {} is over {limit} MiB", line.number)));
        }
        edited.clear();
        let kind = edit(line.bytes, &mut edited, how, &paths);
        edited.push(b'\n');
        if how.is_foreign && SETTINGS.contains(&kind) {
            continue;
        }
        if how.is_cut && kind == b"queue-operation" && held.len() < MAX_HELD {
            held.append(&mut edited);
        } else {
            out.write_all(&std::mem::take(&mut held))?;
            out.write_all(&edited)?;
        }
    }
    Ok(())
}

/// Writes a record as it is in the copy, and returns its type.
fn edit<'a>(line: &'a [u8], out: &mut Vec<u8>, how: &Relocation, paths: &PathEditor) -> &'a [u8] {
    let (mut kind, mut uuid, mut copied) = (&b""[..], None, 0);
    let mut names_origin = false;
    for JsonString { depth, key, range } in strings(line) {
        let text = &line[range.clone()];
        out.extend(&line[copied..range.start]);
        copied = range.end;
        match (depth, key) {
            (1, b"type") => kind = text,
            (1, b"uuid") => uuid = str::from_utf8(text).ok(),
            (2, b"messageUuid") => names_origin = true,
            _ => {}
        }
        match (depth, key) {
            (1, b"sessionId") => out.extend(how.session_id.bytes()),
            _ => paths.apply(key, text, out),
        }
    }
    out.extend(&line[copied..]);

    // This is how the agent's own `/branch` marks what it has copied.
    let end = out.trim_ascii_end().strip_suffix(b"}").map(<[u8]>::len);
    let uuid = uuid.or((kind == b"usage").then_some(NIL_UUID));
    if let (Some(origin), Some(uuid), Some(end), false) =
        (&how.inherited_from, uuid, end, names_origin)
    {
        let mark = json!({"sessionId": origin, "messageUuid": uuid});
        out.splice(end..end, format!(r#","forkedFrom":{mark}"#).into_bytes());
    }
    kind
}
