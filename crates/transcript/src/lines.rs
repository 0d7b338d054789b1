use std::fmt;
use std::io::{self, ErrorKind, Read};

/// The longest line that is read, in bytes, not counting its LF.
pub const MAX_LINE_LENGTH: usize = 128 << 20;

const READ_SIZE: usize = 64 << 10;

/// One physical line of a transcript.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line<'a> {
    /// The bytes without the final LF; a CR stays. Empty if the line is `too_long`.
    pub bytes: &'a [u8],
    /// Where the line starts.
    pub offset: u64,
    /// Where the next line starts.
    pub end: u64,
    /// The line's number. The first line of a file is 1.
    pub number: u64,
    /// Whether an LF ended it. If not, it is the last, and its writer may not have finished.
    pub terminated: bool,
    /// Whether it was skipped for being longer than the limit.
    pub too_long: bool,
}

impl<'a> Line<'a> {
    /// Wraps bytes that hold no LF, as if they were a finished line at offset 0.
    pub fn new(bytes: &'a [u8], number: u64) -> Self {
        let end = bytes.len() as u64 + 1;
        Self { bytes, offset: 0, end, number, terminated: true, too_long: false }
    }
}

/// Leaves out the bytes, which may hold secrets.
impl fmt::Debug for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {} at {}..{}", self.number, self.offset, self.end)
    }
}

/// Splits a stream on LF, and on nothing else, in about the memory of its longest line.
///
/// It does its own buffering.
///
/// ```
/// # use backtrail_transcript::LineReader;
/// let mut lines = LineReader::new(&b"{}\n{\"half"[..]);
/// assert_eq!(lines.next_line()?.map(|line| line.terminated), Some(true));
/// assert_eq!(lines.next_line()?.map(|line| (line.offset, line.terminated)), Some((3, false)));
/// assert_eq!(lines.next_line()?, None);
/// # std::io::Result::Ok(())
/// ```
pub struct LineReader<R> {
    source: R,
    /// `buffer[start..filled]` is read but not yet returned, and has no LF before `searched`.
    buffer: Vec<u8>,
    start: usize,
    searched: usize,
    filled: usize,
    /// How much of the present line was thrown away because it is too long.
    dropped: u64,
    offset: u64,
    number: u64,
    limit: usize,
    ended: bool,
}

impl<R: Read> LineReader<R> {
    /// Reads from the start of a file.
    pub fn new(source: R) -> Self {
        Self::starting_at(source, 0, 1)
    }

    /// Reads a source that the caller has placed at `offset`, the start of line `number`.
    pub fn starting_at(source: R, offset: u64, number: u64) -> Self {
        Self {
            source,
            buffer: Vec::new(),
            start: 0,
            searched: 0,
            filled: 0,
            dropped: 0,
            offset,
            number,
            limit: MAX_LINE_LENGTH,
            ended: false,
        }
    }

    /// Sets the longest line that is read, in place of [`MAX_LINE_LENGTH`].
    pub fn with_limit(mut self, limit: usize) -> Self {
        self.limit = limit;
        self
    }

    /// Reads the next line, or returns `None` at the end.
    ///
    /// The first end is final even if the source grows later, so the rest of an
    /// unfinished line is never taken for a line of its own.
    pub fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        let (stop, terminated) = loop {
            if let Some(found) = memchr::memchr(b'\n', &self.buffer[self.searched..self.filled]) {
                break (self.searched + found, true);
            }
            self.searched = self.filled;
            if self.ended {
                break (self.filled, false);
            }
            self.fill()?;
        };
        let bytes = &self.buffer[self.start..stop];
        let length = std::mem::take(&mut self.dropped) + bytes.len() as u64;
        if length == 0 && !terminated {
            return Ok(None);
        }
        let too_long = length > self.limit as u64;
        let line = Line {
            bytes: if too_long { &[] } else { bytes },
            offset: self.offset,
            end: self.offset + length + u64::from(terminated),
            number: self.number,
            terminated,
            too_long,
        };
        self.start = stop + usize::from(terminated);
        self.searched = self.start;
        self.offset = line.end;
        self.number += 1;
        Ok(Some(line))
    }

    fn fill(&mut self) -> io::Result<()> {
        let pending = self.filled - self.start;
        if self.dropped > 0 || pending > self.limit {
            self.dropped += pending as u64;
            self.start = self.filled;
            self.buffer.truncate(READ_SIZE);
            self.buffer.shrink_to_fit();
        } else if self.start > 0 {
            self.buffer.copy_within(self.start..self.filled, 0);
        }
        self.filled -= self.start;
        (self.start, self.searched) = (0, self.filled);

        let wanted = self.filled + READ_SIZE;
        if self.buffer.capacity() < wanted {
            // A vector's own doubling could take twice the line.
            self.buffer.reserve_exact(wanted + wanted / 8 - self.buffer.len());
        }
        if self.buffer.len() < wanted {
            self.buffer.resize(wanted, 0);
        }
        match self.source.read(&mut self.buffer[self.filled..wanted]) {
            Ok(0) => self.ended = true,
            Ok(count) => self.filled += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

impl<R> fmt::Debug for LineReader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LineReader before line {} at {}", self.number, self.offset)
    }
}
