//! A checkpoint with its transcripts as Entire would have stored them.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::Arc;

use sha2::{Digest as _, Sha256};

use super::draft::Draft;
use super::files::Paths;
use super::{ContentId, ContentReader, FileSet};
use crate::record::SessionRecord;
use crate::{Checkpoint, ContentStream, Packed, Result, Session, chunks, layout};

/// Entire splits only a transcript that is longer than this.
pub const ENTIRE_CHUNK_SIZE: u64 = 50 << 20;

/// Turns a slot's transcript into one document, if its agent has such a form, and counts the
/// messages in that which come before the slot's part.
pub type Pack<'a> = dyn Fn(&SessionRecord, &mut dyn Read) -> io::Result<Option<(Packed, u64)>> + 'a;

/// Returns a checkpoint in which each transcript has as few chunks of `size` bytes as will do.
///
/// Nothing is stored, and only documents are held in memory. Slots that Backtrail did not write
/// stay as they are.
pub fn recut(checkpoint: &Checkpoint, size: u64, pack: &Pack) -> Result<Checkpoint> {
    let files = checkpoint.files();
    let mut joiner = Joiner { below: files.clone(), runs: HashMap::new() };
    let (mut paths, mut changed) = (Paths::clone(&files.paths), Vec::new());
    for session in checkpoint.sessions().iter().filter(|it| !it.record.is_foreign()) {
        let Session { slot, mut record } = session.clone();
        let (old, mut packed) = (checkpoint.chunks(slot)?, None);
        if record.transcript_is_one_document()
            && let Some(mut transcript) = checkpoint.transcript(slot)?
        {
            let unreadable = |error| files.unreadable(&layout::chunk(slot, 0), error);
            packed = pack(&record, &mut transcript).map_err(unreadable)?;
        } else if old.len() < 2 {
            continue;
        }
        let new = if packed.is_some() { Vec::new() } else { joiner.join(&old, size)? };
        paths.retain(|path, _| !old.contains(path));
        record.chunk_count = new.len();
        paths.extend(new.into_iter().enumerate().map(|(at, id)| (layout::chunk(slot, at), id)));
        changed.push((Session { slot, record }, packed));
    }
    let joined = FileSet::new(files.id().clone(), paths, Arc::new(joiner));
    let files = joined.edited(|files, _, writer| {
        let mut draft = Draft::new(files, writer);
        for (mut session, packed) in changed {
            if let Some((packed, start)) = packed {
                set_document(&mut draft, &mut session, &packed, size)?;
                session.record.set_transcript_start(start);
            }
            draft.write_document(layout::in_slot(session.slot, layout::RECORD), &session.record)?;
        }
        Ok(draft.into_changes())
    })?;
    Ok(Checkpoint::load(files)?.expect("it has a root record"))
}

fn set_document(
    draft: &mut Draft,
    session: &mut Session,
    packed: &Packed,
    size: u64,
) -> Result<()> {
    let Session { slot, record } = session;
    for (number, chunk) in packed.split(size).iter().enumerate() {
        draft.write(layout::chunk(*slot, number), chunk)?;
        record.chunk_count = number + 1;
    }
    // Offsets now count messages, as in any record of Entire's.
    (record.format, record.story) = (0, Vec::new());
    let hash = chunks::hash_text(Sha256::new_with_prefix(packed.to_document()));
    draft.write(layout::in_slot(*slot, layout::HASH), hash.as_bytes())
}

/// Reads runs of small chunks as large ones.
struct Joiner {
    below: FileSet,
    runs: HashMap<ContentId, Vec<String>>,
}

impl Joiner {
    /// Groups chunks into runs, and returns the names of those. No chunk is cut.
    fn join(&mut self, chunks: &[String], size: u64) -> Result<Vec<ContentId>> {
        let (mut ids, mut start, mut filled) = (Vec::new(), 0, 0);
        for (at, path) in chunks.iter().enumerate() {
            let length = io::copy(&mut self.below.open(path)?, &mut io::sink());
            let length = length.map_err(|error| self.below.unreadable(path, error))?;
            if filled + length > size && at > start {
                ids.push(self.add(&chunks[start..at]));
                (start, filled) = (at, 0);
            }
            filled += length + 1;
        }
        ids.extend((start < chunks.len()).then(|| self.add(&chunks[start..])));
        Ok(ids)
    }

    fn add(&mut self, run: &[String]) -> ContentId {
        let pieces: Vec<_> = run.iter().map(|path| self.below.paths[path].as_str()).collect();
        let id = ContentId::new(format!("run {}", hex::encode(Sha256::digest(pieces.join("\n")))));
        self.runs.insert(id.clone(), run.into());
        id
    }
}

impl ContentReader for Joiner {
    fn open(&self, id: &ContentId) -> Result<Option<Box<dyn Read + Send>>> {
        let Some((first, later)) = self.runs.get(id).and_then(|run| run.split_first()) else {
            return self.below.contents.open(id);
        };
        Ok(Some(Box::new(ContentStream::open(&self.below, first, later.into())?)))
    }
}
