//! Where a transcript is cut into chunks, and how they are joined again.
//!
//! A chunk ends at the first newline after it has reached its target size. That depends only on
//! the bytes before the cut, so a longer transcript has the same chunks up to its last one, and
//! the checkpoints of a session share them. The newline at a cut is not stored: readers put one
//! between neighbours.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, BufRead as _, BufReader, Read};

use bstr::ByteSlice as _;
use sha2::{Digest as _, Sha256};

use crate::Source;
use crate::backend::FileSet;

/// Older readers parse only three digits of a chunk's number.
const MAX_CHUNKS: usize = 1000;
/// Each checkpoint stores the unfinished chunk anew, so this is the price of one.
const FIRST_TARGET: u64 = 256 << 10;
const CHUNKS_PER_DOUBLING: usize = 100;

/// The least length of a finished chunk. The last possible one never finishes; it is reached
/// after about 25 GiB.
fn target(number: usize) -> Option<u64> {
    (number + 1 < MAX_CHUNKS).then(|| FIRST_TARGET << (number / CHUNKS_PER_DOUBLING))
}

/// The offset of the newline that ends chunk `number`, which begins at `start`.
pub(crate) fn find_cut(source: &Source, number: usize, start: u64) -> io::Result<Option<u64>> {
    let Some(target) = target(number) else { return Ok(None) };
    let mut offset = start.saturating_add(target);
    let mut rest = BufReader::new(source.open_at(offset)?);
    loop {
        let bytes = rest.fill_buf()?;
        match (bytes.find_byte(b'\n'), bytes.len()) {
            (Some(index), _) => return Ok(Some(offset + index as u64)),
            (None, 0) => return Ok(None),
            (None, length) => {
                offset += length as u64;
                rest.consume(length);
            }
        }
    }
}

/// Hashes what is read through it.
pub(crate) struct Hashing<'a, R>(pub(crate) R, pub(crate) &'a mut Sha256);

impl<R: Read> Read for Hashing<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.update(&buffer[..count]);
        Ok(count)
    }
}

/// The text of `content_hash.txt`.
pub(crate) fn hash_text(hasher: Sha256) -> String {
    format!("sha256:{}", hex::encode(hasher.finalize()))
}

/// The stored bytes of a file or of a whole transcript, read piece by piece.
///
/// A piece that cannot be loaded is an error, never a shorter result.
pub struct ContentStream {
    files: FileSet,
    current: Box<dyn Read + Send>,
    later: VecDeque<String>,
}

impl ContentStream {
    /// Reads the files in order, with a newline between neighbours.
    pub(crate) fn open(files: &FileSet, first: &str, later: Vec<String>) -> crate::Result<Self> {
        Ok(Self { current: files.open(first)?, files: files.clone(), later: later.into() })
    }

    /// Reads what has been made of some of the files.
    pub(crate) fn derived(files: &FileSet, content: impl Read + Send + 'static) -> Self {
        Self { current: Box::new(content), files: files.clone(), later: VecDeque::new() }
    }
}

impl Read for ContentStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.current.read(buffer)?;
        match (self.later.front(), buffer.first_mut()) {
            (Some(next), Some(first)) if count == 0 => {
                self.current = self.files.open(next).map_err(io::Error::other)?;
                self.later.pop_front();
                *first = b'\n';
                Ok(1)
            }
            _ => Ok(count),
        }
    }
}

impl fmt::Debug for ContentStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ContentStream").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Redacted;

    #[test]
    fn the_thousandth_chunk_takes_the_rest() {
        let targets: Vec<u64> = (0..2000).map_while(target).collect();
        assert_eq!(targets.len(), 999);
        assert!(targets.is_sorted());
        assert_eq!(targets.iter().sum::<u64>() >> 30, 24);
    }

    #[test]
    fn later_chunks_are_larger() {
        let source = Source::from(Redacted::assume_stored(vec![b'\n'; 1 << 20]));
        assert_eq!(find_cut(&source, 99, 7).unwrap(), Some(7 + (256 << 10)));
        assert_eq!(find_cut(&source, 100, 7).unwrap(), Some(7 + (512 << 10)));
        assert_eq!(find_cut(&source, 200, 0).unwrap(), None);
    }
}
