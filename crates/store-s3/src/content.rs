//! How content is named, encoded and read.
//!
//! A piece is cut into parts, each of which is one object: gzip, under the SHA-256 of its plain
//! bytes. The piece's id lists them. Nearly every piece has just one. Multipart uploads are
//! avoided, since what a failed one leaves behind shows in no listing, and would survive a purge.

use std::io::{self, Cursor, Read, Write as _};
use std::sync::Arc;
use std::vec;

use backtrail_checkpoint::Error;
use backtrail_checkpoint::backend::{ContentId, ContentReader};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use sha2::{Digest as _, Sha256};

use crate::bucket::Bucket;
use crate::error::{Result, S3Error};

pub(crate) const FOLDER: &str = "content/";
pub(crate) const PART_SIZE: u64 = 4 << 20;
pub(crate) const MAX_PARTS: usize = 8192;

/// Keeps ids apart from those of a git store, whose hashes also cover a header.
const SCHEME: &str = "sha256:";

/// The name of one part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Part([u8; 32]);

impl Part {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    pub(crate) fn parse(name: &str) -> Option<Self> {
        let mut hash = [0; 32];
        hex::decode_to_slice(name, &mut hash).ok()?;
        (!name.contains(char::is_uppercase)).then_some(Self(hash))
    }

    pub(crate) fn key(&self) -> String {
        format!("{FOLDER}{}", hex::encode(self.0))
    }
}

pub(crate) fn id_of(parts: &[Part]) -> ContentId {
    let names: Vec<_> = parts.iter().map(|part| hex::encode(part.0)).collect();
    ContentId::new(format!("{SCHEME}{}", names.join("+")))
}

/// The parts of a piece, unless the id is not one of this store's.
pub(crate) fn parts_of(id: &ContentId) -> Option<Vec<Part>> {
    let names = id.as_str().strip_prefix(SCHEME)?.splitn(MAX_PARTS, '+');
    names.map(Part::parse).collect()
}

pub(crate) fn compress(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("a vector takes any write")
}

/// Downloads a part. No byte of it is handed out before all are checked.
fn download(bucket: &Bucket, part: Part) -> Result<Option<Cursor<Vec<u8>>>> {
    let Some((stored, _)) = bucket.get(&part.key())? else { return Ok(None) };
    let mut bytes = Vec::new();
    match GzDecoder::new(stored.as_slice()).take(PART_SIZE + 1).read_to_end(&mut bytes) {
        Ok(_) if Part::of(&bytes) == part => Ok(Some(Cursor::new(bytes))),
        _ => Err(S3Error::Damaged { url: bucket.url(&part.key()) }),
    }
}

pub(crate) struct Reader(pub(crate) Arc<Bucket>);

impl ContentReader for Reader {
    fn open(&self, id: &ContentId) -> backtrail_checkpoint::Result<Option<Box<dyn Read + Send>>> {
        let mut later = parts_of(id).unwrap_or_default().into_iter();
        let first = later.next().map(|part| download(&self.0, part)).transpose()?.flatten();
        Ok(first.map(|current| Box::new(Piece { bucket: self.0.clone(), current, later }) as _))
    }
}

/// Holds one part at a time.
struct Piece {
    bucket: Arc<Bucket>,
    current: Cursor<Vec<u8>>,
    later: vec::IntoIter<Part>,
}

impl Read for Piece {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.current.read(buffer)?;
            let is_drained = count == 0 && !buffer.is_empty();
            let Some(&part) = self.later.as_slice().first().filter(|_| is_drained) else {
                return Ok(count);
            };
            let lost = || S3Error::Missing { url: self.bucket.url(&part.key()) };
            let next = download(&self.bucket, part).and_then(|next| next.ok_or_else(lost));
            self.current = next.map_err(|error| io::Error::other(Error::from(error)))?;
            self.later.next();
        }
    }
}
