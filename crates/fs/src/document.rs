use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Context as _, Error, PRIVATE_FILE, Result, read_capped, write_atomic, write_cache};

/// A struct that is stored as a JSON object with a `format` number beside its own keys.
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
    if format > T::FORMAT {
        return Err(Error::NewerFormat { path: path.into(), found: format, supported: T::FORMAT });
    }
    serde_json::from_slice(bytes).map_err(malformed)
}

/// Reads a document, or returns `None` if nothing is there.
pub fn load_document<T: Document>(path: &Path) -> Result<Option<T>> {
    read_capped(path, T::MAX_SIZE)?.map(|bytes| decode_document(path, &bytes)).transpose()
}

/// Stores a document atomically and durably, for this user alone.
pub fn save_document<T: Document>(path: &Path, document: &T) -> Result<()> {
    write_atomic(path, &encode_document(path, document)?, PRIVATE_FILE)
}

/// Stores a document like [`write_cache`]: atomically, but without waiting for the disk.
pub fn cache_document<T: Document>(path: &Path, document: &T) -> Result<()> {
    write_cache(path, &encode_document(path, document)?)
}
