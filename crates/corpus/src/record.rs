//! Reading one generation of a session.

use std::fs::File;
use std::io::{BufRead, BufReader, Read as _, Seek as _, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt as _;
use std::path::{Path, PathBuf};

use backtrail_fs::{Context as _, open_regular};
use backtrail_redact::{Counts, Redacted};
use backtrail_transcript::LineReader;

use crate::header::{Header, INDEX_ENTRY_SIZE, Stream};
use crate::session::path_id;
use crate::{Arrival, Error, Format, Labels, Result, Summary};

/// One generation of a session, as it was when its header was read.
///
/// Later captures only append, so it stays readable.
#[derive(Clone, Debug)]
pub struct Record {
    pub(crate) dir: PathBuf,
    pub(crate) header: Header,
}

impl Record {
    pub(crate) fn load(header_path: &Path) -> Result<Self> {
        let dir = header_path.parent().unwrap_or(header_path).into();
        Ok(Self { dir, header: Header::load(header_path)? })
    }

    /// Identifies this generation. It is also the id of its body.
    pub fn id(&self) -> &str {
        &self.header.body.id
    }

    /// The agent's name.
    pub fn agent(&self) -> &str {
        &self.header.agent
    }

    /// The agent's id for the session.
    pub fn session_id(&self) -> &str {
        &self.header.session_id
    }

    /// Counts the versions of the transcript, from 1.
    pub fn generation(&self) -> u32 {
        self.header.generation
    }

    /// What a list shows of it.
    pub fn summary(&self) -> &Summary {
        &self.header.summary
    }

    /// How its transcript was first stored.
    pub fn arrival(&self) -> Arrival {
        self.header.arrival
    }

    /// What other tools' stores said about the files that were imported from them.
    pub fn labels(&self) -> &[Labels] {
        &self.header.labels
    }

    /// Whether it was last captured from this work tree. The summary has only a redacted path.
    pub fn ran_in(&self, work_tree: &Path) -> bool {
        self.header.work_tree_id == path_id(work_tree)
    }

    /// The main transcript. It is empty if only side files have been seen.
    pub fn body(&self) -> RecordFile<'_> {
        self.file(&self.header.body)
    }

    /// The present version of each side file, in the order in which they were first seen.
    pub fn side_files(&self) -> impl Iterator<Item = RecordFile<'_>> {
        self.header.side_files.iter().map(|stream| self.file(stream))
    }

    /// The present version of the side file that was captured under `name`.
    pub fn side_file(&self, name: &str) -> Option<RecordFile<'_>> {
        self.header.stream(Some(name)).map(|stream| self.file(stream))
    }

    /// The versions of side files that were rewritten during this generation, oldest first.
    pub fn superseded_files(&self) -> impl Iterator<Item = RecordFile<'_>> {
        self.header.superseded.iter().map(|stream| self.file(stream))
    }

    /// Imported copies of the transcript or a side file that hold lines which it lacks.
    pub fn other_copies(&self) -> impl Iterator<Item = RecordFile<'_>> {
        self.header.copies.iter().map(|stream| self.file(stream))
    }

    /// What was masked in the body and the present side files.
    pub fn redactions(&self) -> Counts {
        self.side_files().chain([self.body()]).map(|file| file.redactions().clone()).sum()
    }

    pub(crate) fn file<'a>(&'a self, stream: &'a Stream) -> RecordFile<'a> {
        RecordFile { dir: &self.dir, stream }
    }
}

/// A place between two lines of a stored file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The number of lines before it, which is the same in the source.
    pub line: u64,
    /// The number of stored bytes before it.
    pub offset: u64,
}

/// The redacted copy of one of the agent's files, line for line.
#[derive(Clone, Copy, Debug)]
pub struct RecordFile<'a> {
    dir: &'a Path,
    pub(crate) stream: &'a Stream,
}

impl<'a> RecordFile<'a> {
    /// Identifies it. Under one id, lines are only ever added.
    pub fn id(&self) -> &'a str {
        &self.stream.id
    }

    /// Changes when a purge masks something in it, which moves its lines to other offsets.
    pub fn revision(&self) -> u32 {
        self.stream.revision
    }

    /// Its id and revision together. Under one edition, bytes are only ever added.
    pub fn edition(&self) -> String {
        self.stream.edition()
    }

    /// A side file's name, or `None` for the body.
    pub fn name(&self) -> Option<&'a Redacted> {
        self.stream.name.as_ref().map(|name| &name.text)
    }

    /// What it holds.
    pub fn format(&self) -> Format {
        self.stream.format
    }

    /// Where it is. Only the first [`Self::length`] bytes count, and with none it may not exist.
    pub fn path(&self) -> PathBuf {
        self.stream.body_path(self.dir)
    }

    /// The committed length in bytes.
    pub fn length(&self) -> u64 {
        self.stream.length
    }

    /// The number of lines, an open one included.
    pub fn lines(&self) -> u64 {
        self.stream.lines + u64::from(self.has_open_line())
    }

    /// Whether the last line has no LF, as in the source. Later bytes will continue that line.
    pub fn has_open_line(&self) -> bool {
        self.stream.has_open_line()
    }

    /// The place after everything.
    pub fn end(&self) -> Position {
        Position { line: self.lines(), offset: self.length() }
    }

    /// How many bytes of the source it holds.
    pub fn source_length(&self) -> u64 {
        self.stream.cursor.kept.length
    }

    /// What was masked in it.
    pub fn redactions(&self) -> &'a Counts {
        self.stream.redactions_with_open_line.as_ref().unwrap_or(&self.stream.redactions)
    }

    /// Streams all of it.
    pub fn read_all(&self) -> Result<Redacted<Box<dyn BufRead + Send>>> {
        self.read(0..self.length())
    }

    /// Streams a range of its bytes.
    pub fn read(&self, range: Range<u64>) -> Result<Redacted<Box<dyn BufRead + Send>>> {
        let (path, Range { start, end }) = (self.path(), range);
        if start > end || end > self.length() {
            return Err(Error::OutOfRange { path, start, end });
        }
        if start == end {
            return Ok(Redacted::assume_stored(Box::new(std::io::empty())));
        }
        let mut file = open_committed(&path, end)?;
        file.seek(SeekFrom::Start(start)).context("read", &path)?;
        let reader = BufReader::with_capacity(64 << 10, file.take(end - start));
        Ok(Redacted::assume_stored(Box::new(reader)))
    }

    /// The place after the lines that were whole when the source had `source_offset` bytes.
    ///
    /// A line is whole without its LF, so the answer does not depend on when that was written.
    pub fn position(&self, source_offset: u64) -> Result<Position> {
        if source_offset >= self.source_length() {
            return Ok(self.end());
        }
        let mut found = Position::default();
        let mut candidates = 0..self.stream.lines;
        if candidates.is_empty() {
            return Ok(found);
        }
        let index = self.index()?;
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            let (whole_at, offset) = self.entry(&index, middle)?;
            if whole_at <= source_offset {
                found = Position { line: middle + 1, offset };
                candidates.start = middle + 1;
            } else {
                candidates.end = middle;
            }
        }
        Ok(found)
    }

    /// The place after the first `lines` lines, or the end if there are no more than that.
    pub fn position_of_line(&self, lines: u64) -> Result<Position> {
        if lines >= self.lines() {
            return Ok(self.end());
        }
        let Some(last) = lines.checked_sub(1) else { return Ok(Position::default()) };
        Ok(Position { line: lines, offset: self.entry(&self.index()?, last)?.1 })
    }

    /// Reads the file and its index through, and checks them against each other and the header.
    pub(crate) fn verify(&self) -> Result<()> {
        let path = self.path();
        let mismatch = || Error::Damaged { path: self.path(), problem: "its lines have changed" };
        let mut lines = LineReader::new(self.read(0..self.stream.lines_length)?).with_limit(0);
        if self.stream.lines > 0 {
            let mut index = BufReader::new(self.index()?);
            for _ in 0..self.stream.lines {
                let mut entry = [0; INDEX_ENTRY_SIZE as usize];
                index.read_exact(&mut entry).context("read", &self.stream.index_path(self.dir))?;
                match lines.next_line().context("read", &path)? {
                    Some(line) if line.terminated && line.end == decode_entry(entry).1 => {}
                    _ => return Err(mismatch()),
                }
            }
        }
        if lines.next_line().context("read", &path)?.is_some() {
            return Err(mismatch());
        }
        self.read(self.stream.lines_length..self.length()).map(drop)
    }

    pub(crate) fn index(&self) -> Result<File> {
        open_committed(&self.stream.index_path(self.dir), self.stream.index_length())
    }

    fn entry(&self, index: &File, line: u64) -> Result<(u64, u64)> {
        let mut entry = [0; INDEX_ENTRY_SIZE as usize];
        (index.read_exact_at(&mut entry, line * INDEX_ENTRY_SIZE))
            .context("read", &self.stream.index_path(self.dir))?;
        Ok(decode_entry(entry))
    }
}

pub(crate) fn encode_entry(whole_at: u64, body_end: u64) -> [u8; INDEX_ENTRY_SIZE as usize] {
    (u128::from(whole_at) | u128::from(body_end) << 64).to_le_bytes()
}

pub(crate) fn decode_entry(entry: [u8; INDEX_ENTRY_SIZE as usize]) -> (u64, u64) {
    let entry = u128::from_le_bytes(entry);
    (entry as u64, (entry >> 64) as u64)
}

/// Opens a stored file that must hold at least `length` bytes.
pub(crate) fn open_committed(path: &Path, length: u64) -> Result<File> {
    let damaged = |problem| Error::Damaged { path: path.into(), problem };
    let file = open_regular(path)?.ok_or_else(|| damaged("it is missing"))?;
    if file.metadata().context("inspect", path)?.len() < length {
        return Err(damaged("it was cut short"));
    }
    Ok(file)
}
