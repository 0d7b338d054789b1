use std::io::{self, Read as _};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{
    Context as _, Error, Newer, PRIVATE_FILE, Result, open_regular, read_capped, remove_file,
    write_atomic, write_cache,
};

/// The highest format of anything that this version stores.
///
/// A format that rises takes the next number above this. So whatever has a higher one is a later
/// version's, even if its kind is unknown here.
pub const LATEST_FORMAT: u32 = 1;

/// A struct that is stored as a JSON object with a `format` number before its own keys.
pub trait Document: Serialize + DeserializeOwned {
    /// The format that this version writes. A document with a higher one is refused.
    const FORMAT: u32;
    /// The largest stored size, in bytes.
    const MAX_SIZE: u64 = 64 << 20;
}

/// Renders a document as it is stored. `path` names it in errors.
pub fn encode_document<T: Document>(path: &Path, document: &T) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        format: u32,
        #[serde(flatten)]
        document: &'a T,
    }
    let mut bytes = serde_json::to_vec(&Versioned { format: T::FORMAT, document })
        .map_err(io::Error::from)
        .context("encode", path)?;
    bytes.push(b'\n');
    if bytes.len() as u64 > T::MAX_SIZE {
        return Err(Error::TooLarge { path: path.into(), limit: T::MAX_SIZE });
    }
    Ok(bytes)
}

/// Parses a stored document. `path` names it in errors.
pub fn decode_document<T: Document>(path: &Path, bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    // serde's own message quotes values, which may be recorded text.
    let malformed = |error: serde_json::Error| Error::Malformed {
        path: path.into(),
        line: error.line(),
        column: error.column(),
    };
    let Version { format } = serde_json::from_slice(bytes).map_err(malformed)?;
    check_format(path, format, T::FORMAT)?;
    serde_json::from_slice(bytes).map_err(malformed)
}

/// Reads a document, or returns `None` if nothing is there.
pub fn load_document<T: Document>(path: &Path) -> Result<Option<T>> {
    read_capped(path, T::MAX_SIZE)?.map(|bytes| decode_document(path, &bytes)).transpose()
}

/// Stores a document atomically and durably, for this user alone. It replaces no newer one.
pub fn save_document<T: Document>(path: &Path, document: &T) -> Result<()> {
    refuse_above(path, T::FORMAT)?;
    write_atomic(path, &encode_document(path, document)?, PRIVATE_FILE)
}

/// Stores a document like [`write_cache`]: atomically, but without waiting for the disk.
pub fn cache_document<T: Document>(path: &Path, document: &T) -> Result<()> {
    refuse_above(path, T::FORMAT)?;
    write_cache(path, &encode_document(path, document)?)
}

/// Removes a document like [`remove_file`], unless a later version has written it.
pub fn remove_document(path: &Path) -> Result<bool> {
    refuse_newer(path).and_then(|()| remove_file(path))
}

/// Fails if the file is a document of any kind that a later version has written.
///
/// It reads only the first bytes. A file that cannot be read is for its next user to report.
pub fn refuse_newer(path: &Path) -> Result<()> {
    refuse_above(path, LATEST_FORMAT)
}

fn refuse_above(path: &Path, supported: u32) -> Result<()> {
    let format = || {
        let mut start = Vec::new();
        open_regular(path).ok()??.take(64).read_to_end(&mut start).ok()?;
        start.retain(|byte| !byte.is_ascii_whitespace());
        // The second is how the records of a checkpoint begin.
        let rest = start.strip_prefix(br#"{"format":"#);
        let rest = rest.or(start.strip_prefix(br#"{"backtrail_format":"#))?;
        str::from_utf8(rest.split(|byte| !byte.is_ascii_digit()).next()?).ok()?.parse().ok()
    };
    format().map_or(Ok(()), |found| check_format(path, found, supported))
}

/// Fails if the format that was `found` at `path` is above the one that is `supported`.
pub fn check_format(path: &Path, found: u32, supported: u32) -> Result<()> {
    if found > supported {
        return Err(Error::NewerFormat { path: path.into(), source: Newer { found, supported } });
    }
    Ok(())
}
