//! Stores a [`Source`], reading only what is new of an append-only stream.

use std::io::Read as _;

use serde::{Deserialize, Serialize};
use sha2::digest::common::hazmat::SerializableState as _;
use sha2::{Digest as _, Sha256};

use super::{ContentId, ContentWriter};
use crate::chunks::{self, Hashing};
use crate::{Error, Result, Source};

/// Part of every note's key. Change it with the notes' form or with the places of cuts.
const NOTE_FORMAT: u32 = 1;
/// How much of each end of the skipped bytes is compared.
const SAMPLE_LEN: u64 = 4096;

pub(super) struct StoredTranscript {
    pub(super) chunks: Vec<ContentId>,
    /// The text of `content_hash.txt`.
    pub(super) hash: String,
}

/// What is known of the start of a stream.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(crate) struct Progress {
    /// How many bytes are covered.
    offset: u64,
    /// The pieces that hold them.
    pieces: Vec<ContentId>,
    /// For a transcript, the state of its hash at `offset`, in hex.
    hash_state: String,
}

/// Stores a transcript, in chunks if it may be cut at lines.
pub(super) fn put_transcript(
    writer: &mut dyn ContentWriter,
    source: &Source,
    cut_at_lines: bool,
) -> Result<StoredTranscript> {
    let note = Note::of("chunks", source).filter(|_| cut_at_lines);
    let earlier = note.as_ref().map(|note| note.load(writer)).transpose()?.flatten();
    let (mut done, mut hasher) = earlier
        .and_then(|done| restore_hasher(&done.hash_state).map(|hasher| (done, hasher)))
        .unwrap_or_default();

    while cut_at_lines
        && let Some(cut) =
            chunks::find_cut(source, done.pieces.len(), done.offset).map_err(Error::Source)?
    {
        done.pieces.push(put_range(writer, source, done.offset, cut, &mut hasher)?);
        hasher.update(b"\n");
        done.offset = cut + 1;
    }
    if let Some(note) = note.filter(|_| done.offset > 0) {
        done.hash_state = hex::encode(hasher.serialize());
        note.save(writer, &done)?;
    }
    // The last chunk is empty if the transcript ends at a cut: it stands for the final newline.
    done.pieces.push(put_range(writer, source, done.offset, source.len(), &mut hasher)?);
    Ok(StoredTranscript { chunks: done.pieces, hash: chunks::hash_text(hasher) })
}

/// Stores a source as one piece. A stream that has not grown is not read again.
pub(super) fn put_whole(writer: &mut dyn ContentWriter, source: &Source) -> Result<ContentId> {
    let note = Note::of("whole", source);
    if let Some(note) = &note
        && let Some(Progress { offset, mut pieces, .. }) = note.load(writer)?
        && offset == source.len()
        && let Some(id) = pieces.pop()
    {
        return Ok(id);
    }
    let id = writer.put(source.len(), &mut source.open_at(0).map_err(Error::Source)?)?;
    if let Some(note) = note {
        let pieces = vec![id.clone()];
        note.save(writer, &Progress { offset: source.len(), pieces, ..Progress::default() })?;
    }
    Ok(id)
}

fn put_range(
    writer: &mut dyn ContentWriter,
    source: &Source,
    start: u64,
    end: u64,
    hasher: &mut Sha256,
) -> Result<ContentId> {
    let range = source.open_at(start).map_err(Error::Source)?.take(end - start);
    writer.put(end - start, &mut Hashing(range, hasher))
}

fn restore_hasher(state: &str) -> Option<Sha256> {
    Sha256::deserialize(hex::decode(state).ok()?.as_slice().try_into().ok()?).ok()
}

/// A stream's [`Progress`] in the backend's cache: a checksum, then JSON.
///
/// The checksum also covers samples of the stream. So one comparison rejects a damaged note, and
/// a note about other bytes.
struct Note<'a> {
    key: String,
    source: &'a Source,
}

impl<'a> Note<'a> {
    fn of(purpose: &str, source: &'a Source) -> Option<Self> {
        let name = format!("{NOTE_FORMAT} {purpose} {}", source.identity()?);
        Some(Self { key: hex::encode(Sha256::digest(name)), source })
    }

    fn load(&self, writer: &mut dyn ContentWriter) -> Result<Option<Progress>> {
        let note = writer.recall(&self.key).unwrap_or_default();
        let Some((checksum, json)) = note.split_at_checked(64) else { return Ok(None) };
        let Ok(progress) = serde_json::from_slice::<Progress>(json) else { return Ok(None) };
        if progress.offset > self.source.len()
            || checksum != self.checksum(json, progress.offset)?.as_bytes()
        {
            return Ok(None);
        }
        for piece in &progress.pieces {
            if !writer.contains(piece)? {
                return Ok(None);
            }
        }
        Ok(Some(progress))
    }

    fn save(&self, writer: &mut dyn ContentWriter, progress: &Progress) -> Result<()> {
        let json = serde_json::to_vec(progress).expect("every key is a string");
        let checksum = self.checksum(&json, progress.offset)?;
        writer.remember(&self.key, [checksum.as_bytes(), &json].concat());
        Ok(())
    }

    fn checksum(&self, json: &[u8], offset: u64) -> Result<String> {
        let mut bytes = [self.key.as_bytes(), json].concat();
        let length = SAMPLE_LEN.min(offset);
        for start in [0, offset - length] {
            let sample = self.source.open_at(start);
            sample.and_then(|s| s.take(length).read_to_end(&mut bytes)).map_err(Error::Source)?;
        }
        Ok(hex::encode(Sha256::digest(bytes)))
    }
}
