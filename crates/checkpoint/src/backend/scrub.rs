//! Finds and masks secrets in checkpoints that are already stored.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead as _, BufReader, Write as _};

use backtrail_redact::{Counts, Format, Places, Redactor};
use serde_json::Value;
use sha2::Digest as _;

use super::draft::{Draft, spool};
use super::rehash::{Rehasher, chunks_of};
use super::{Changes, ContentId, ContentWriter, FileSet};
use crate::record::{Document, DocumentError, LineRecord, RootRecord, SessionRecord, TaskRecord};
use crate::{Error, Result, SessionId, layout, prompts};

/// What a redactor would mask in one file of a checkpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leak {
    /// The file.
    pub path: String,
    /// The session that it belongs to, if that can be told.
    pub session: Option<SessionId>,
    /// The masks, by their kind.
    pub counts: Counts,
}

/// Runs a redactor over any number of checkpoints. Content that they share is scanned once.
#[derive(Debug)]
pub struct Scrubber<'r> {
    redactor: &'r Redactor,
    places: fn(&str) -> Option<&'static Places>,
    found: HashMap<ContentId, Counts>,
    masked: HashMap<ContentId, ContentId>,
    rehasher: Rehasher,
    has_spared: Cell<bool>,
}

/// A file, with the record of its session. A damaged checkpoint is scrubbed too, so it may be missing.
struct Piece<'a> {
    files: &'a FileSet,
    path: &'a str,
    owner: Option<&'a SessionRecord>,
}

impl<'r> Scrubber<'r> {
    /// `places` gives the special places in the transcripts of an agent, by its display name.
    pub fn new(redactor: &'r Redactor, places: fn(&str) -> Option<&'static Places>) -> Self {
        let (found, masked, rehasher, has_spared) = Default::default();
        Self { redactor, places, found, masked, rehasher, has_spared }
    }

    /// Whether it has left out a mask that would spoil a record, as one in an id or a time would.
    pub fn has_spared(&self) -> bool {
        self.has_spared.get()
    }

    /// Skips content in which the same redactor has found nothing before.
    pub fn skip(&mut self, clean: impl IntoIterator<Item = ContentId>) {
        self.found.extend(clean.into_iter().map(|id| (id, Counts::default())));
    }

    /// The chunks of a checkpoint's transcripts in which it has found nothing.
    pub fn clean_chunks(&self, files: &FileSet) -> Vec<ContentId> {
        let chunks = slots(files).into_iter().flat_map(|slot| chunks_of(files, slot));
        let is_clean = |id: &ContentId| self.found.get(id).is_some_and(|c| c.replacements == 0);
        chunks.map(|path| files.paths[&path].clone()).filter(is_clean).collect()
    }

    /// Lists the files that hold something to mask, in their content or in their names.
    pub fn scan(&mut self, files: &FileSet) -> Result<Vec<Leak>> {
        let (records, mut leaks) = (records(files), Vec::new());
        for path in files.under("") {
            let piece = Piece::new(files, path, &records);
            let mut counts = self.scan_piece(&piece)?;
            self.rename(&piece, &mut counts)?;
            if counts.replacements > 0 {
                let session = piece.owner.map(|record| record.session_id.clone());
                leaks.push(Leak {
                    path: self.rename(&piece, &mut Counts::default())?,
                    session,
                    counts,
                });
            }
        }
        Ok(leaks)
    }

    /// Returns how a checkpoint's files change when all that is masked. Its hashes follow.
    ///
    /// No line is added or removed, so every offset in its records stays true.
    pub fn scrub(&mut self, files: &FileSet, writer: &mut dyn ContentWriter) -> Result<Changes> {
        let (records, mut draft) = (records(files), Draft::new(files, writer));
        for path in files.under("") {
            let piece = Piece::new(files, path, &records);
            let name = self.rename(&piece, &mut Counts::default())?;
            let id = match self.scan_piece(&piece)?.replacements {
                0 if name == path => continue,
                0 => files.paths[path].clone(),
                _ => self.store_masked(&piece, &mut draft)?,
            };
            draft.remove("", |other| other == path);
            draft.set(name, id)?;
        }
        for slot in slots(files) {
            let owner = records.iter().find(|(one, _)| *one == slot).map(|(_, record)| record);
            self.renew_hash(&mut draft, slot, owner)?;
            self.renew_prompt_lengths(&mut draft, slot, owner)?;
        }
        Ok(draft.into_changes())
    }

    fn scan_piece(&mut self, piece: &Piece) -> Result<Counts> {
        let id = &piece.files.paths[piece.path];
        if let Some(counts) = self.found.get(id) {
            return Ok(counts.clone());
        }
        piece.refuse_newer()?;
        let counts = match self.mask(piece, &mut |_| Ok(())) {
            // What is not there hides nothing.
            Err(Error::MissingFile { .. }) => Counts::default(),
            counts => counts?,
        };
        self.found.insert(id.clone(), counts.clone());
        Ok(counts)
    }

    /// Only side files have names that somebody chose.
    fn rename(&self, piece: &Piece, counts: &mut Counts) -> Result<String> {
        if !piece.path.starts_with(layout::ATTACHMENTS) {
            return Ok(piece.path.to_owned());
        }
        let name = self.redactor.text_counted(piece.path, counts);
        Ok(name.map_err(|refusal| piece.refused(refusal))?.into_inner())
    }

    fn store_masked(&mut self, piece: &Piece, draft: &mut Draft) -> Result<ContentId> {
        let old = &piece.files.paths[piece.path];
        if let Some(id) = self.masked.get(old)
            && draft.writer.contains(id)?
        {
            return Ok(id.clone());
        }
        let mut spool = spool();
        self.mask(piece, &mut |bytes| spool.write_all(bytes).map_err(Error::Source))?;
        let id = draft.put_spooled(spool)?;
        self.masked.insert(old.clone(), id.clone());
        Ok(id)
    }

    fn renew_hash(
        &mut self,
        draft: &mut Draft,
        slot: u32,
        owner: Option<&SessionRecord>,
    ) -> Result<()> {
        let (files, hash) = (draft.base, layout::in_slot(slot, layout::HASH));
        let mut chunks = chunks_of(files, slot);
        let old = layout::in_slot(slot, layout::OLD_TRANSCRIPT);
        chunks.extend((chunks.is_empty() && files.contains(&old)).then_some(old));
        if !files.contains(&hash) || !chunks.iter().any(|path| draft.has_changed(path)) {
            return Ok(());
        }
        let mut rehasher = std::mem::take(&mut self.rehasher);
        let text = rehasher.hash(files, &chunks, |path, hasher| {
            let mut feed = |bytes: &[u8]| {
                hasher.update(bytes);
                Ok(())
            };
            self.mask(&Piece { files, path, owner }, &mut feed).map(drop)
        });
        self.rehasher = rehasher;
        draft.write(hash, text?.as_bytes())
    }

    fn renew_prompt_lengths(
        &self,
        draft: &mut Draft,
        slot: u32,
        owner: Option<&SessionRecord>,
    ) -> Result<()> {
        let (files, path) = (draft.base, layout::in_slot(slot, layout::PROMPTS));
        if !draft.has_changed(&path) || owner.is_none_or(|record| record.prompt_lengths.is_empty())
        {
            return Ok(());
        }
        let masked = |path: &str| {
            let mut bytes = Vec::new();
            let mut keep = |more: &[u8]| bytes.write_all(more).map_err(Error::Source);
            self.mask(&Piece { files, path, owner }, &mut keep).map(|_| bytes)
        };
        let (old, new) = (files.read(&path)?, masked(&path)?);
        let path = layout::in_slot(slot, layout::RECORD);
        let mut record: SessionRecord = files.parse(&path, &masked(&path)?)?;
        record.prompt_lengths = prompts::remeasure(&record.prompt_lengths, &old, &new);
        draft.write_document(path, &record)
    }

    /// Hands the masked file to `out`, bit by bit, and counts the masks.
    fn mask(&self, piece: &Piece, out: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<Counts> {
        static NONE: Places = Places::new();
        let Piece { files, path, owner } = *piece;
        let places = owner.and_then(|record| (self.places)(record.agent.as_deref()?));
        let is_prompts = layout::slot_of(path).is_some() && path.ends_with(layout::PROMPTS);
        let is_document = path.ends_with(".json");
        let mut stream = self.redactor.stream(match () {
            () if is_prompts => Format::Text,
            () if is_document => Format::JsonLines(&NONE),
            () => Format::JsonLines(places.unwrap_or(&NONE)),
        });
        let (mut content, mut unit) = (BufReader::new(files.open(path)?), Vec::new());
        loop {
            unit.clear();
            // No document holds a NUL, so it is taken whole.
            let end = if is_prompts || is_document { 0 } else { b'\n' };
            if content.read_until(end, &mut unit).map_err(|e| files.unreadable(path, e))? == 0 {
                return Ok(stream.counts().clone());
            }
            let (text, ending) = unit.split_at(unit.len() - usize::from(unit.ends_with(&[end])));
            let before = stream.counts().replacements;
            let masked = stream.line(text).map_err(|refusal| piece.refused(refusal))?;
            // Shortening a home folder is no reason to make a copy differ.
            let is_changed = stream.counts().replacements > before;
            if is_changed && is_document && piece.is_record(text) && !piece.is_record(&masked) {
                self.has_spared.set(true);
                let harmless = harmless_masks(text, &masked, |bytes| piece.is_record(bytes));
                out(harmless.as_deref().unwrap_or(text))?;
                return Ok(harmless.map(|_| stream.counts().clone()).unwrap_or_default());
            }
            out(if is_changed { &masked } else { text })?;
            out(ending)?;
        }
    }
}

impl<'a> Piece<'a> {
    fn new(files: &'a FileSet, path: &'a str, records: &'a [(u32, SessionRecord)]) -> Self {
        let task = path.strip_prefix(layout::TASKS).and_then(|rest| rest.split_once('/'));
        let task = task.and_then(|(id, _)| {
            let path = layout::in_task(&id.parse().ok()?, layout::TASK_RECORD);
            files.document::<TaskRecord>(&path).ok()?.session_id
        });
        let owner = records.iter().find(|(slot, record)| {
            layout::slot_of(path) == Some(*slot)
                || task.as_ref() == Some(&record.session_id)
                || path.starts_with(&layout::attachment(&record.session_id, ""))
        });
        Self { files, path, owner: owner.map(|(_, record)| record) }
    }

    fn refused(&self, source: backtrail_redact::Refusal) -> Error {
        Error::Unredactable { checkpoint: self.files.id().clone(), path: self.path.into(), source }
    }

    /// A damaged record is masked as it is, but what a mask would do to a later version's is unknown.
    fn refuse_newer(&self) -> Result<()> {
        let name = self.path.rsplit('/').next().unwrap_or(self.path);
        let is_record = self.path.starts_with(layout::LINES)
            || [layout::RECORD, layout::TASK_RECORD].contains(&name)
                && !self.path.starts_with(layout::ATTACHMENTS);
        // Each kind's version is checked in the same way, before its shape.
        match is_record.then(|| self.files.document::<RootRecord>(self.path)) {
            Some(Err(
                newer @ Error::Document { source: DocumentError::NewerFormat { .. }, .. },
            )) => Err(newer),
            _ => Ok(()),
        }
    }

    /// Whether `bytes` can be read as the record that belongs at its path.
    fn is_record(&self, bytes: &[u8]) -> bool {
        match self.path {
            layout::RECORD => RootRecord::from_json(bytes).is_ok(),
            path if path.starts_with(layout::LINES) => LineRecord::from_json(bytes).is_ok(),
            path if path.starts_with(layout::TASKS) => TaskRecord::from_json(bytes).is_ok(),
            _ => SessionRecord::from_json(bytes).is_ok(),
        }
    }
}

/// Returns `old` with every field of `masked` that leaves it readable, if any of those differs.
fn harmless_masks(
    old: &[u8],
    masked: &[u8],
    is_readable: impl Fn(&[u8]) -> bool,
) -> Option<Vec<u8>> {
    let [mut record, masked]: [Value; 2] =
        [serde_json::from_slice(old).ok()?, serde_json::from_slice(masked).ok()?];
    let (mut pending, mut result) = (vec![String::new()], None);
    while let Some(pointer) = pending.pop() {
        let Some((field, new)) = record.pointer_mut(&pointer).zip(masked.pointer(&pointer)) else {
            continue;
        };
        if field == new {
            continue;
        }
        let old = std::mem::replace(field, new.clone());
        let bytes = format!("{record:#}\n").into_bytes();
        if is_readable(&bytes) {
            result = Some(bytes);
            continue;
        }
        let keys = old.as_object().into_iter().flat_map(|fields| fields.keys());
        let keys = keys.map(|key| key.replace('~', "~0").replace('/', "~1"));
        let places = (0..old.as_array().map_or(0, Vec::len)).map(|place| place.to_string());
        pending.extend(keys.chain(places).map(|key| format!("{pointer}/{key}")));
        *record.pointer_mut(&pointer)? = old;
    }
    result
}

fn slots(files: &FileSet) -> BTreeSet<u32> {
    files.under("").filter_map(layout::slot_of).collect()
}

/// The records of the slots, as far as they can be read.
fn records(files: &FileSet) -> Vec<(u32, SessionRecord)> {
    let read = |slot| Some((slot, files.document(&layout::in_slot(slot, layout::RECORD)).ok()?));
    slots(files).into_iter().filter_map(read).collect()
}
