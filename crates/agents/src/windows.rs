//! Reads a transcript from its end.

use std::fs::File;
use std::io::{self, BufRead as _, BufReader, Read, Seek as _, SeekFrom};
use std::ops::Range;

const FIRST_WINDOW: u64 = 32 << 10;

/// Shows `look` more and more of the last lines in `range`, until it has found enough.
///
/// It returns what it has found, and whether that is enough. The file's position moves.
pub(crate) fn from_the_end<T>(
    mut file: &File,
    range: Range<u64>,
    mut look: impl FnMut(&mut dyn Read) -> io::Result<(T, bool)>,
) -> io::Result<T> {
    let end = range.end.min(file.metadata()?.len()).max(range.start);
    let mut window = FIRST_WINDOW;
    loop {
        let from = end.saturating_sub(window).max(range.start);
        file.seek(SeekFrom::Start(from))?;
        let mut lines = BufReader::new(file.take(end - from));
        if from > range.start {
            // The window begins within this line.
            lines.skip_until(b'\n')?;
        }
        let (found, is_enough) = look(&mut lines)?;
        if is_enough || from == range.start {
            return Ok(found);
        }
        window = window.saturating_mul(8);
    }
}

/// Moves to the start of a turn that began at offset `turn_start`, and returns where that is now.
pub(crate) fn seek_turn(mut file: &File, turn_start: u64) -> io::Result<u64> {
    // A file that has become shorter was rewritten, and the turn may be anywhere in it.
    let start = if turn_start > file.metadata()?.len() { 0 } else { turn_start };
    file.seek(SeekFrom::Start(start))
}
