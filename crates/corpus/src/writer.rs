//! Writing to a stored file and its line index.

use std::fs::File;
use std::io::{self, BufWriter, Read as _, Seek as _, SeekFrom, Write as _};
use std::ops::Range;
use std::path::{Path, PathBuf};

use backtrail_fs::{AtomicFile, Context as _, PRIVATE_FILE};
use rustix::fs::{Mode, OFlags};

use crate::Result;
use crate::cursor::read_range;
use crate::header::{Stream, new_id};
use crate::record::{encode_entry, open_committed};

/// Adds lines to a stream. Nothing counts until a header with the finished stream is saved.
pub(crate) struct Writer<'a> {
    dir: &'a Path,
    pub(crate) stream: Stream,
    body: Sink,
    index: Sink,
}

impl<'a> Writer<'a> {
    pub(crate) fn open(dir: &'a Path, stream: Stream) -> Result<Self> {
        let body = Sink::open(dir, stream.body_path(dir), stream.length)?;
        let index = Sink::open(dir, stream.index_path(dir), stream.index_length())?;
        Ok(Self { dir, stream, body, index })
    }

    /// Writes the text of the next line, of which an earlier capture may have stored the start.
    ///
    /// The whole line can redact differently from its start, as when a secret was cut in two.
    /// Stored bytes never change, so then the stream is continued under a new id.
    pub(crate) fn write_line(&mut self, text: &[u8]) -> Result<()> {
        let Stream { lines_length, length, .. } = self.stream;
        let mut stored = Vec::new();
        if length > lines_length {
            let path = self.stream.body_path(self.dir);
            let file = open_committed(&path, length)?;
            read_range(&file, lines_length..length)
                .read_to_end(&mut stored)
                .context("read", &path)?;
        }
        let rest = match text.strip_prefix(&stored[..]) {
            Some(rest) => rest,
            None => self.fork().map(|()| text)?,
        };
        self.stream.length += rest.len() as u64;
        self.body.write(rest)
    }

    /// Ends the present line, which is `source` in the source.
    pub(crate) fn end_line(&mut self, source: Range<u64>) -> Result<()> {
        // A line is whole before its LF is written, unless the LF is all of it.
        self.end_line_whole_at((source.end - 1).max(source.start + 1))
    }

    /// Ends the present line, which was whole when the source had `whole_at` bytes.
    pub(crate) fn end_line_whole_at(&mut self, whole_at: u64) -> Result<()> {
        self.body.write(b"\n")?;
        self.stream.length += 1;
        self.stream.lines += 1;
        self.stream.lines_length = self.stream.length;
        self.index.write(&encode_entry(whole_at, self.stream.length))
    }

    /// Syncs what was written. New names are durable once the directory is synced.
    pub(crate) fn finish(self) -> Result<Stream> {
        self.body.finish()?;
        self.index.finish()?;
        Ok(self.stream)
    }

    /// Goes on with a copy of the lines before the open one.
    fn fork(&mut self) -> Result<()> {
        let (dir, old) = (self.dir, &self.stream);
        let stream = Stream { id: new_id(), length: old.lines_length, ..old.clone() };
        let mut body = Sink::open(dir, stream.body_path(dir), 0)?;
        let mut index = Sink::open(dir, stream.index_path(dir), 0)?;
        body.copy(&old.body_path(dir), old.lines_length)?;
        index.copy(&old.index_path(dir), old.index_length())?;
        *self = Self { dir, stream, body, index };
        Ok(())
    }
}

struct Sink {
    path: PathBuf,
    file: BufWriter<File>,
    /// A new file has a temporary name until it is finished, so a killed writer leaves no orphan.
    unpublished: Option<AtomicFile>,
}

impl Sink {
    /// Prepares to write after `committed` bytes, and cuts off any torn append.
    fn open(dir: &Path, path: PathBuf, committed: u64) -> Result<Self> {
        let (file, unpublished) = if committed == 0 {
            let new = AtomicFile::new_in(dir, PRIVATE_FILE)?;
            (new.file().try_clone().context("open", &path)?, Some(new))
        } else {
            let flags = OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let mut file =
                File::from(rustix::fs::open(&path, flags, Mode::empty()).context("open", &path)?);
            if file.seek(SeekFrom::End(0)).context("open", &path)? > committed {
                file.set_len(committed).context("truncate", &path)?;
            }
            file.seek(SeekFrom::Start(committed)).context("open", &path)?;
            (file, None)
        };
        Ok(Self { path, file: BufWriter::with_capacity(64 << 10, file), unpublished })
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.file.write_all(bytes).context("write", &self.path)?)
    }

    fn copy(&mut self, from: &Path, length: u64) -> Result<()> {
        if length > 0 {
            let mut bytes = open_committed(from, length)?.take(length);
            io::copy(&mut bytes, &mut self.file).context("copy", from)?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        self.file.flush().context("write", &self.path)?;
        match self.unpublished {
            Some(new) => Ok(new.publish(&self.path)?),
            None => Ok(self.file.get_ref().sync_data().context("sync", &self.path)?),
        }
    }
}
