//! Changed copies of a checkpoint that are stored nowhere.

use std::collections::HashMap;
use std::io::{Cursor, Read};
use std::sync::Arc;

use sha2::{Digest as _, Sha256};

use super::draft::Draft;
use super::files::Paths;
use super::{Changes, ContentId, ContentReader, ContentWriter, FileSet, root};
use crate::record::FORMAT;
use crate::{Checkpoint, CheckpointId, Error, Result, layout};

/// New content in memory, over that of a store.
struct Overlay {
    below: Arc<dyn ContentReader>,
    pieces: HashMap<ContentId, Arc<[u8]>>,
}

impl ContentReader for Overlay {
    fn open(&self, id: &ContentId) -> Result<Option<Box<dyn Read + Send>>> {
        match self.pieces.get(id) {
            Some(bytes) => Ok(Some(Box::new(Cursor::new(bytes.clone())))),
            None => self.below.open(id),
        }
    }
}

impl ContentWriter for Overlay {
    fn put(&mut self, _length: u64, content: &mut dyn Read) -> Result<ContentId> {
        let mut bytes = Vec::new();
        content.read_to_end(&mut bytes).map_err(Error::Source)?;
        let id = ContentId::new(format!("unstored {}", hex::encode(Sha256::digest(&bytes))));
        self.pieces.insert(id.clone(), bytes.into());
        Ok(id)
    }

    fn contains(&mut self, id: &ContentId) -> Result<bool> {
        Ok(self.pieces.contains_key(id))
    }
}

impl FileSet {
    /// These files as `edit` would leave them. What it writes is held in memory.
    ///
    /// It gets the arguments that [`apply`](super::apply) would.
    #[doc(hidden)]
    pub fn edited(
        &self,
        edit: impl FnOnce(&Self, &str, &mut dyn ContentWriter) -> Result<Changes>,
    ) -> Result<Self> {
        let mut overlay = Overlay { below: self.contents.clone(), pieces: HashMap::new() };
        let mut paths = Paths::clone(&self.paths);
        for (path, content) in edit(self, "", &mut overlay)? {
            match content {
                Some(id) => paths.insert(path, id),
                None => paths.remove(&path),
            };
        }
        Ok(Self::new(self.id().clone(), paths, Arc::new(overlay)))
    }
}

/// Returns how a checkpoint's files change when only its prompts, figures and lines are to stay.
///
/// The transcripts go, with those of subagents, and so do side files and images.
pub fn withhold_transcripts(
    files: &FileSet,
    folder: &str,
    writer: &mut dyn ContentWriter,
) -> Result<Changes> {
    let Some(checkpoint) = Checkpoint::load(files.clone())? else { return Ok(Changes::new()) };
    let (mut draft, tasks) = (Draft::new(files, writer), checkpoint.tasks()?);
    // What another program has put here may be a transcript too.
    draft.remove("", |path| !path.starts_with(layout::LINES));
    for mut task in tasks.into_iter().map(|task| task.record) {
        task.transcript_unavailable_reason = Some("not shared".to_owned());
        task.format = FORMAT;
        draft.write_document(layout::in_task(&task.tool_use_id, layout::TASK_RECORD), &task)?;
    }
    let Checkpoint { mut root, mut sessions, .. } = checkpoint;
    sessions.sort_by_key(|session| session.slot);
    for session in &mut sessions {
        let record = &mut session.record;
        (record.chunk_count, record.compact_transcript_start) = (0, None);
        record.transcript_withheld = true;
        draft.write_document(layout::in_slot(session.slot, layout::RECORD), record)?;
        let prompts = layout::in_slot(session.slot, layout::PROMPTS);
        if let Some(id) = files.paths.get(&prompts) {
            draft.set(prompts, id.clone())?;
        }
    }
    root::rebuild(&mut root, &sessions, &draft, folder);
    draft.write_document(layout::RECORD.to_owned(), &root)?;
    Ok(draft.into_changes())
}

/// Returns how a checkpoint's files change without the line records that quote the prompts of
/// checkpoints which are not to be shared.
pub fn withhold_lines(
    files: &FileSet,
    is_shared: &dyn Fn(&CheckpointId) -> bool,
) -> Result<Changes> {
    let mut changes = Changes::new();
    for record in Checkpoint::load(files.clone())?.map_or(Ok(Vec::new()), |c| c.line_records())? {
        for quoted in record.turns.iter().filter_map(|turn| turn.checkpoint_id.as_ref()) {
            // Lines that were moved quote an older checkpoint, and their own commit is the news.
            if record.checkpoints.contains(quoted) && quoted != files.id() && !is_shared(quoted) {
                changes.extend(layout::line_record(&record.commit).map(|path| (path, None)));
            }
        }
    }
    Ok(changes)
}
