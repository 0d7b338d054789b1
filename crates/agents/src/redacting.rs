//! Redacts a file that somebody else wrote while it is read.

use std::io::{self, Cursor, Read};

use backtrail_redact::Stream;
use backtrail_transcript::LineReader;

/// Reads a file line for line, with its secrets masked. A line that cannot be cleaned is empty.
pub struct Redacting<'r, R> {
    lines: LineReader<R>,
    stream: Stream<'r>,
    ready: Cursor<Vec<u8>>,
    lines_left_out: u64,
}

impl<'r, R: Read> Redacting<'r, R> {
    /// Passes `source` through `stream`.
    pub fn new(source: R, stream: Stream<'r>) -> Self {
        Self { lines: LineReader::new(source), stream, ready: Cursor::default(), lines_left_out: 0 }
    }

    /// How many masks it has put in so far.
    pub fn masks(&self) -> u64 {
        self.stream.counts().replacements
    }

    /// How many lines it has emptied so far.
    pub fn lines_left_out(&self) -> u64 {
        self.lines_left_out
    }
}

impl<R: Read> Read for Redacting<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.position() == self.ready.get_ref().len() as u64 {
            let Some(line) = self.lines.next_line()? else { return Ok(0) };
            self.ready.set_position(0);
            let ready = self.ready.get_mut();
            ready.clear();
            match self.stream.line(line.bytes) {
                Ok(clean) if !line.too_long => ready.extend_from_slice(&clean),
                _ => self.lines_left_out += 1,
            }
            ready.extend(line.terminated.then_some(b'\n'));
        }
        self.ready.read(buffer)
    }
}
