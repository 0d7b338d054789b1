//! Proof that a file still starts with the bytes that were read from it.

use std::fs::{File, Metadata};
use std::io::{self, BufReader, Read, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt as _, MetadataExt as _};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const WINDOW: u64 = 16 << 10;
/// The coarsest clock of a file system. A file that is younger can change and keep its times.
const CLOCK_TICK_SECONDS: i64 = 2;

/// Checksums of the first `length` bytes of a file, which can be extended without those bytes.
///
/// Each is a CRC-32 from the start of the file. They notice accidents, and are too short to
/// confirm a guess at a secret of any strength.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Prefix {
    pub(crate) length: u64,
    /// Up to `length`.
    whole: u32,
    /// Up to the end of the first window, once that is reached.
    head: u32,
    /// Up to the last two multiples of the window size.
    marks: [u32; 2],
}

impl Prefix {
    pub(crate) fn extend(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let room = (WINDOW - self.length % WINDOW) as usize;
            let (piece, rest) = bytes.split_at(room.min(bytes.len()));
            let mut crc = crc32fast::Hasher::new_with_initial(self.whole);
            crc.update(piece);
            self.whole = crc.finalize();
            self.length += piece.len() as u64;
            if piece.len() == room {
                self.marks = [self.marks[1], self.whole];
            }
            if self.length == WINDOW {
                self.head = self.whole;
            }
            bytes = rest;
        }
    }

    pub(crate) fn extended_by(mut self, bytes: impl Read) -> io::Result<Self> {
        io::copy(&mut BufReader::with_capacity(64 << 10, bytes), &mut self)?;
        Ok(self)
    }

    /// Whether the first windows differ, as far as the checksums can tell.
    pub(crate) fn starts_unlike(&self, other: &Self) -> bool {
        self.length.min(other.length) >= WINDOW && self.head != other.head
    }

    /// Checks the first window, and the last one or two.
    fn ends_match(&self, file: &File) -> io::Result<bool> {
        let start = (self.length / WINDOW).saturating_sub(1) * WINDOW;
        let tail = Self { length: start, whole: self.marks[0], ..*self };
        let tail = tail.extended_by(read_range(file, start..self.length))?;
        Ok((tail.length, tail.whole) == (self.length, self.whole)
            && (start == 0
                || Self::default().extended_by(read_range(file, 0..WINDOW))?.head == self.head))
    }
}

impl Write for Prefix {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.extend(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What `stat` said about a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Stamp {
    pub(crate) inode: u64,
    pub(crate) size: u64,
    pub(crate) modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    pub(crate) fn of(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }

    /// Whether any write from now on will change it.
    pub(crate) fn is_settled(&self) -> bool {
        self.modified.0 < Timestamp::now().as_second() - CLOCK_TICK_SECONDS
    }
}

/// How far a source has been read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Cursor {
    /// Identifies the source's path.
    pub(crate) origin: String,
    /// The source before it was read.
    pub(crate) stamp: Stamp,
    /// Whether `stamp` was settled then.
    pub(crate) settled: bool,
    /// Up to the last LF. Reading resumes here, because a line is only ever redacted whole.
    pub(crate) lines: Prefix,
    /// That, and a last line without an LF if it was kept.
    pub(crate) kept: Prefix,
}

impl Cursor {
    /// Whether `stamp` alone proves that the file holds nothing more.
    pub(crate) fn is_up_to_date(&self, stamp: &Stamp) -> bool {
        self.settled && self.stamp == *stamp && self.kept.length == stamp.size
    }

    /// Whether `file` still starts with what was kept.
    ///
    /// A file that was left alone or has grown in place is checked at both ends, so that the cost
    /// of a turn does not grow with it. A copy, or one that changed without growing, is read whole.
    pub(crate) fn is_prefix_of(&self, file: &File, stamp: &Stamp) -> io::Result<bool> {
        if stamp.size < self.kept.length || !self.kept.ends_match(file)? {
            return Ok(false);
        }
        let grew = stamp.inode == self.stamp.inode && stamp.size > self.stamp.size;
        Ok(grew
            || *stamp == self.stamp
            || Prefix::default().extended_by(read_range(file, 0..self.kept.length))? == self.kept)
    }
}

/// Reads part of a file, or as much of that part as there is, without moving the file's position.
pub(crate) fn read_range(file: &File, range: Range<u64>) -> impl Read {
    struct From<'a>(&'a File, u64);
    impl Read for From<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let count = self.0.read_at(buffer, self.1)?;
            self.1 += count as u64;
            Ok(count)
        }
    }
    From(file, range.start).take(range.end.saturating_sub(range.start))
}
