use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::unix::fs::FileExt as _;
use std::path::PathBuf;

use backtrail_fs::{AtomicFile, Context as _, PRIVATE_FILE, sync_dir};
use flate2::{Compress, Compression, FlushCompress, Status};

use crate::id::Hasher;
use crate::{Error, Kind, ObjectFormat, ObjectId, Result};

const HEADER_LEN: usize = 12;
const BUFFER_LEN: usize = 256 << 10;
/// An index entry with this bit set points into the table of 64-bit offsets.
const LARGE_OFFSET: u32 = 1 << 31;

/// How hard a [`PackWriter`] compresses.
#[derive(Clone, Copy, Debug)]
pub enum Effort {
    /// As little as is useful, for writes that somebody waits for.
    Fast,
    /// Git's default, for data that is kept and sent.
    Thorough,
}

struct Placement {
    offset: u64,
    crc: u32,
}

/// Writes objects as one pack, which git sees only after [`PackWriter::finish`].
///
/// It does not look at what the repository already holds. A second copy of an
/// object is harmless, and repacking drops it.
pub struct PackWriter {
    dir: PathBuf,
    format: ObjectFormat,
    file: AtomicFile,
    /// The length of the pack's part that is in the file; `buffer` follows it.
    flushed: u64,
    buffer: Vec<u8>,
    compressor: Compress,
    objects: BTreeMap<ObjectId, Placement>,
}

impl PackWriter {
    pub(crate) fn new(dir: PathBuf, format: ObjectFormat, effort: Effort) -> Result<Self> {
        let level = match effort {
            Effort::Fast => Compression::fast(),
            Effort::Thorough => Compression::default(),
        };
        Ok(Self {
            file: AtomicFile::new_in(&dir, PRIVATE_FILE)?,
            dir,
            format,
            flushed: 0,
            buffer: vec![0; HEADER_LEN],
            compressor: Compress::new(level, true),
            objects: BTreeMap::new(),
        })
    }

    /// Adds an object.
    pub fn add(&mut self, kind: Kind, content: &[u8]) -> Result<ObjectId> {
        let id = self.format.hash(kind, content);
        if !self.objects.contains_key(&id) {
            self.add_entry(kind, content.len() as u64, |pack, crc| {
                pack.compress(content, FlushCompress::Finish, crc).map(|()| id)
            })?;
        }
        Ok(id)
    }

    /// Whether an object has been added.
    pub fn contains(&self, id: ObjectId) -> bool {
        self.objects.contains_key(&id)
    }

    /// Adds a blob of exactly `length` bytes, in constant memory.
    ///
    /// If `content` fails or has another length, the pack stays as it was.
    pub fn add_stream(&mut self, length: u64, content: impl Read) -> Result<ObjectId> {
        let mut hasher = Hasher::for_object(self.format, Kind::Blob, length);
        let mut content = content.take(length + 1);
        let mut piece = vec![0; (length + 1).min(BUFFER_LEN as u64) as usize];
        self.add_entry(Kind::Blob, length, |pack, crc| {
            loop {
                let count = match content.read(&mut piece) {
                    Ok(0) => break,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    read => read.map_err(Error::Source)?,
                };
                hasher.update(&piece[..count]);
                pack.compress(&piece[..count], FlushCompress::None, crc)?;
            }
            if content.limit() != 1 {
                return Err(Error::LengthChanged);
            }
            pack.compress(&[], FlushCompress::Finish, crc)?;
            Ok(hasher.finish())
        })
    }

    /// Makes the objects visible and durable, and returns the pack's size in bytes.
    pub fn finish(mut self) -> Result<u64> {
        if self.objects.is_empty() {
            return Ok(0);
        }
        self.flush()?;
        let checksum = self.seal().context("write a pack in", &self.dir)?;
        let index = AtomicFile::new_in(&self.dir, PRIVATE_FILE)?;
        let path = self.dir.join(format!("pack-{checksum}.idx"));
        index.file().write_all_at(&self.index(checksum), 0).context("write", &path)?;
        // Git finds a pack through its index, so the index comes last.
        AtomicFile::publish_all(vec![(self.file, path.with_extension("pack")), (index, path)])?;
        sync_dir(&self.dir)?;
        Ok(self.flushed + checksum.as_bytes().len() as u64)
    }

    /// Writes one entry, and takes it back if `body` fails or it is a second copy.
    fn add_entry(
        &mut self,
        kind: Kind,
        length: u64,
        body: impl FnOnce(&mut Self, &mut crc32fast::Hasher) -> Result<ObjectId>,
    ) -> Result<ObjectId> {
        let offset = self.flushed + self.buffer.len() as u64;
        let header = entry_header(kind, length);
        let mut crc = crc32fast::Hasher::new();
        crc.update(&header);
        self.buffer.extend(header);
        self.compressor.reset();
        let result = body(self, &mut crc);
        match result {
            Ok(id) if !self.objects.contains_key(&id) => {
                self.objects.insert(id, Placement { offset, crc: crc.finalize() });
            }
            _ => {
                self.flushed = self.flushed.min(offset);
                self.buffer.truncate((offset - self.flushed) as usize);
            }
        }
        result
    }

    fn compress(
        &mut self,
        mut input: &[u8],
        flush: FlushCompress,
        crc: &mut crc32fast::Hasher,
    ) -> Result<()> {
        let mut output = [0; 8 << 10];
        loop {
            let (read, written) = (self.compressor.total_in(), self.compressor.total_out());
            let status = self
                .compressor
                .compress(input, &mut output, flush)
                .context("compress an object for", &self.dir)?;
            input = &input[(self.compressor.total_in() - read) as usize..];
            let output = &output[..(self.compressor.total_out() - written) as usize];
            crc.update(output);
            self.buffer.extend_from_slice(output);
            if self.buffer.len() >= BUFFER_LEN {
                self.flush()?;
            }
            if status == Status::StreamEnd || (input.is_empty() && flush == FlushCompress::None) {
                return Ok(());
            }
        }
    }

    fn flush(&mut self) -> Result<()> {
        let written = self.file.file().write_all_at(&self.buffer, self.flushed);
        written.context("write a pack in", &self.dir)?;
        self.flushed += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }

    /// Fills in the header, which counts the objects, and appends the checksum that covers it.
    fn seal(&self) -> io::Result<ObjectId> {
        let file = self.file.file();
        let count = self.objects.len() as u32;
        file.write_all_at(&[*b"PACK", 2u32.to_be_bytes(), count.to_be_bytes()].concat(), 0)?;
        file.set_len(self.flushed)?;
        let mut hasher = Hasher::new(self.format);
        let mut piece = vec![0; self.flushed.min(BUFFER_LEN as u64) as usize];
        for offset in (0..self.flushed).step_by(BUFFER_LEN) {
            let piece = &mut piece[..(self.flushed - offset).min(BUFFER_LEN as u64) as usize];
            file.read_exact_at(piece, offset)?;
            hasher.update(piece);
        }
        let checksum = hasher.finish();
        file.write_all_at(checksum.as_bytes(), self.flushed)?;
        Ok(checksum)
    }

    /// Renders a version 2 pack index.
    fn index(&self, pack_checksum: ObjectId) -> Vec<u8> {
        let mut index = [*b"\xfftOc", 2u32.to_be_bytes()].concat();
        let first_bytes: Vec<u8> = self.objects.keys().map(|id| id.as_bytes()[0]).collect();
        for byte in 0..=u8::MAX {
            let up_to = first_bytes.partition_point(|first| *first <= byte) as u32;
            index.extend(up_to.to_be_bytes());
        }
        index.extend(self.objects.keys().flat_map(ObjectId::as_bytes));
        index.extend(self.objects.values().flat_map(|object| object.crc.to_be_bytes()));
        let mut large_offsets = Vec::new();
        for Placement { offset, .. } in self.objects.values() {
            let small = u32::try_from(*offset).ok().filter(|offset| *offset < LARGE_OFFSET);
            let entry = small.unwrap_or_else(|| {
                large_offsets.push(offset.to_be_bytes());
                LARGE_OFFSET | (large_offsets.len() as u32 - 1)
            });
            index.extend(entry.to_be_bytes());
        }
        index.extend(large_offsets.concat());
        index.extend(pack_checksum.as_bytes());
        let mut hasher = Hasher::new(self.format);
        hasher.update(&index);
        index.extend(hasher.finish().as_bytes());
        index
    }
}

/// Encodes an entry's type and length: four bits of the length, then seven to a byte.
fn entry_header(kind: Kind, length: u64) -> Vec<u8> {
    let code = match kind {
        Kind::Commit => 1,
        Kind::Tree => 2,
        Kind::Blob => 3,
        Kind::Tag => 4,
    };
    let mut header = Vec::new();
    let (mut byte, mut rest) = (code << 4 | (length & 0x0f) as u8, length >> 4);
    while rest > 0 {
        header.push(byte | 0x80);
        (byte, rest) = ((rest & 0x7f) as u8, rest >> 7);
    }
    header.push(byte);
    header
}
