//! The small files that record progress: markers, intents and receipts.
//!
//! Each is one line of JSON, written in place and never replaced. A kill can leave the start of
//! one, which the same writer finishes later.

use std::fs::File;
use std::io::{Read as _, Write as _};
use std::path::Path;

use backtrail_fs::{Access, Context as _, Dir, Document, decode_document, encode_document};

use super::Cancel;
use super::proof::{Opened, refuse, swapped};
use crate::Result;

const MAX_SIZE: u64 = 4096;

/// What such a file holds.
#[derive(Debug, PartialEq)]
pub(super) enum Stored<T> {
    Whole(T),
    HalfWritten(Vec<u8>),
}

impl<T: Document> Stored<T> {
    pub(super) fn read(opened: &Opened) -> Result<Self> {
        let bytes = read_bytes(&opened.file, &opened.path)?;
        match decode_document(&opened.path, &bytes) {
            Err(newer @ backtrail_fs::Error::NewerFormat { .. }) => Err(newer.into()),
            decoded if bytes.ends_with(b"\n") => Ok(Self::Whole(decoded?)),
            _ => Ok(Self::HalfWritten(bytes)),
        }
    }

    pub(super) fn load(dir: &Dir, name: &str) -> Result<Option<Self>> {
        Opened::at(dir, name)?.as_ref().map(Self::read).transpose()
    }

    /// Whether it is `document`, or the start of it.
    pub(super) fn leads_to(&self, document: &T) -> bool
    where
        T: PartialEq,
    {
        match self {
            Self::Whole(found) => found == document,
            Self::HalfWritten(start) => {
                encode_document(Path::new(""), document).is_ok_and(|all| all.starts_with(start))
            }
        }
    }
}

fn read_bytes(file: &File, path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(1024);
    file.take(MAX_SIZE + 1).read_to_end(&mut bytes).context("read", path)?;
    if bytes.len() as u64 > MAX_SIZE {
        return Err(backtrail_fs::Error::TooLarge { path: path.into(), limit: MAX_SIZE }.into());
    }
    Ok(bytes)
}

/// Stores `document` durably, or what an earlier attempt left unwritten of it.
///
/// The `steps` name the creation, the write and the sync.
pub(super) fn publish<T: Document>(
    dir: &Dir,
    name: &str,
    document: &T,
    [create, write, sync]: [&'static str; 3],
    cancel: &Cancel,
) -> Result<()> {
    let path = dir.path().join(name);
    let bytes = encode_document(&path, document)?;
    cancel.before(create, &path)?;
    dir.create_file(name, Access::Read)?;
    let Some(mut file) = dir.file(name, Access::Append)? else { return swapped(path) };
    let Some(rest) = bytes.strip_prefix(read_bytes(&file, &path)?.as_slice()) else {
        return refuse(path, "was written for something else");
    };
    cancel.before(write, &path)?;
    file.write_all(rest).context("write", &path)?;
    cancel.before(sync, &path)?;
    file.sync_all().context("sync", &path)?;
    Ok(dir.sync()?)
}
