//! Where a transcript's bytes come from.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek as _, SeekFrom};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{Findings, LineReader, RecordParser, json};

/// The most bytes that [`read_bounded`] takes from a file that is larger.
const MAX_BOUNDED_READ: u64 = 100 << 20;
/// The largest file that [`read_raw`] returns.
const MAX_RAW_READ: u64 = 50 << 20;

/// A transcript that can be read more than once. It may grow between readings.
pub trait Reopen {
    /// Starts a reading at the first byte. Only one is in use at a time.
    fn reopen(&self) -> io::Result<Box<dyn Read + '_>>;
}

impl Reopen for PathBuf {
    fn reopen(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(File::open(self)?))
    }
}

impl Reopen for &[u8] {
    fn reopen(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(*self))
    }
}

impl<F: Fn() -> io::Result<Box<dyn Read>>> Reopen for F {
    fn reopen(&self) -> io::Result<Box<dyn Read + '_>> {
        self()
    }
}

/// The values of a file, or of its end.
#[non_exhaustive]
pub struct BoundedRead {
    /// Every valid value in order, whether it is an object or not.
    pub values: Vec<Value>,
    /// Whether the start of the file was left out. Lines are then counted from the first one read.
    pub truncated: bool,
    /// The damage in what was read.
    pub findings: Findings,
}

/// Leaves out the values, which may hold secrets.
impl std::fmt::Debug for BoundedRead {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("BoundedRead").field("truncated", &self.truncated).finish_non_exhaustive()
    }
}

/// Reads a whole file of up to 100 MiB, or else that much of its end.
///
/// This is for looking at a file, never for resuming from it. It is no snapshot: a small file is
/// read as it stands even if it has grown, the end of a large one is the end that it had at first,
/// and either may have shrunk.
pub fn read_bounded(path: &Path) -> io::Result<BoundedRead> {
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(MAX_BOUNDED_READ);
    let (truncated, mut bytes) = (start > 0, Vec::new());
    if truncated {
        file.seek(SeekFrom::Start(start))?;
    }
    file.take(if truncated { MAX_BOUNDED_READ } else { u64::MAX }).read_to_end(&mut bytes)?;
    let second_line = memchr::memchr(b'\n', &bytes).map(|at| at + 1);
    let from = second_line.filter(|&at| truncated && at < bytes.len()).unwrap_or(0);

    let (mut lines, mut parser) = (LineReader::new(&bytes[from..]), RecordParser::new());
    let mut values = Vec::new();
    while let Some(line) = lines.next_line()? {
        let text = str::from_utf8(line.bytes).map(json::trim).unwrap_or_default();
        match (!text.starts_with('{')).then(|| json::parse(text)) {
            Some(Ok(not_an_object)) => values.push(not_an_object),
            _ => values.extend(parser.parse::<Value>(&line)),
        }
    }
    Ok(BoundedRead { values, truncated, findings: parser.into_findings() })
}

/// Reads a file into one buffer, or fails with [`ErrorKind::FileTooLarge`] over 50 MiB.
pub fn read_raw(path: &Path) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let fits = |length| length <= MAX_RAW_READ;
    if fits(file.metadata()?.len())
        && fits(file.take(MAX_RAW_READ + 1).read_to_end(&mut bytes)? as u64)
    {
        return Ok(bytes);
    }
    let message = format!("the transcript is over {} MiB", MAX_RAW_READ >> 20);
    Err(io::Error::new(ErrorKind::FileTooLarge, message))
}
