use std::fmt;
use std::io::{self, Read, Seek as _, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;

use crate::Redacted;

/// Redacted bytes to store, which a store streams and may open more than once.
///
/// Make one from a [`Redacted`] value in memory, or with [`Source::redacted_file`].
#[derive(Clone)]
pub struct Source {
    place: Place,
    length: u64,
    identity: Option<String>,
}

#[derive(Clone)]
enum Place {
    Memory(Arc<Vec<u8>>),
    File(PathBuf),
}

impl Source {
    /// The first `length` bytes of a file, for which the caller vouches that they are redacted.
    ///
    /// The file may grow meanwhile. If it is shorter, or a link, the write fails.
    pub fn redacted_file(path: impl Into<PathBuf>, length: u64) -> Self {
        Self { place: Place::File(path.into()), length, identity: None }
    }

    /// Names the append-only stream that this is the start of.
    ///
    /// A store may then skip the bytes that it has seen under this name. It compares samples of
    /// them, but cannot notice every change, so a rewritten stream needs a new identity.
    #[must_use]
    pub fn with_identity(mut self, identity: impl Into<String>) -> Self {
        self.identity = Some(identity.into());
        self
    }

    /// The name of its stream, if it has one.
    pub fn identity(&self) -> Option<&str> {
        self.identity.as_deref()
    }

    /// The length in bytes.
    pub fn len(&self) -> u64 {
        self.length
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Reads from `offset` to the end.
    pub fn open_at(&self, offset: u64) -> io::Result<impl Read + use<'_>> {
        let offset = offset.min(self.length);
        let bytes: Box<dyn Read> = match &self.place {
            Place::Memory(bytes) => Box::new(&bytes[offset as usize..]),
            Place::File(path) => {
                let problem =
                    |kind, what| io::Error::new(kind, format!("{} {what}", path.display()));
                let mut file = backtrail_fs::open_regular(path)
                    .map_err(io::Error::other)?
                    .ok_or_else(|| problem(io::ErrorKind::NotFound, "does not exist"))?;
                if file.metadata()?.len() < self.length {
                    return Err(problem(io::ErrorKind::UnexpectedEof, "is shorter than expected"));
                }
                file.seek(SeekFrom::Start(offset))?;
                Box::new(file)
            }
        };
        Ok(Exact(bytes.take(self.length - offset)))
    }
}

impl<T: Into<Vec<u8>>> From<Redacted<T>> for Source {
    fn from(bytes: Redacted<T>) -> Self {
        let bytes: Vec<u8> = bytes.into_inner().into();
        Self { length: bytes.len() as u64, place: Place::Memory(Arc::new(bytes)), identity: None }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source")
            .field("length", &self.length)
            .field("identity", &self.identity)
            .finish_non_exhaustive()
    }
}

/// Turns an early end, as when a file shrinks while it is read, into an error.
struct Exact<R>(io::Take<R>);

impl<R: Read> Read for Exact<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 && !buffer.is_empty() => {
                Err(io::ErrorKind::UnexpectedEof.into())
            }
            count => Ok(count),
        }
    }
}
