use std::collections::BTreeSet;
use std::io::{self, Cursor};

use jiff::Timestamp;
use sha2::{Digest as _, Sha256};

use crate::backend::FileSet;
use crate::chunks::{self, Hashing};
use crate::images::WithImages;
use crate::record::{
    AssetManifest, LineRecord, RootRecord, SessionRecord, TaskCheckpoint, TaskRecord,
};
use crate::{
    AttachmentName, CheckpointId, ContentStream, Error, Packed, Redacted, Result, SessionId,
    ToolUseId, layout, prompts,
};

/// A checkpoint as it was when it was opened. Later writes do not show in it.
///
/// Its records are in memory; everything else is read on demand.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    files: FileSet,
    pub(crate) root: RootRecord,
    pub(crate) sessions: Vec<Session>,
}

/// One slot of a checkpoint.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Session {
    /// The slot's number. In early data, the numbers have gaps.
    pub slot: u32,
    /// Its record.
    pub record: SessionRecord,
}

/// A subagent in a checkpoint.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StoredTask {
    /// Its record. One in the older form is converted.
    pub record: TaskRecord,
    transcript: Option<String>,
}

/// How a transcript compares with its stored hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HashCheck {
    /// They agree.
    Matches,
    /// They do not. That is damage in Backtrail's data, but common in Entire's early data.
    Differs,
    /// The transcript is readable, and has no hash.
    NoHash,
    /// The slot has no transcript.
    NoTranscript,
}

impl Checkpoint {
    /// Reads the records among a checkpoint's files, or returns `None` if there are no files.
    ///
    /// Slots are found by their folders: the root record's list can be wrong.
    pub fn load(files: FileSet) -> Result<Option<Self>> {
        if files.under("").next().is_none() {
            return Ok(None);
        }
        let root = files.document(layout::RECORD)?;
        let slots: BTreeSet<u32> = files.under("").filter_map(layout::slot_of).collect();
        let mut sessions = Vec::new();
        for slot in slots {
            let record = files.document(&layout::in_slot(slot, layout::RECORD))?;
            sessions.push(Session { slot, record });
        }
        sessions.sort_by_key(|session| session.record.created_at);
        Ok(Some(Self { files, root, sessions }))
    }

    /// Says where its slots have come from, in the place of what they claim. Nothing is stored.
    #[must_use]
    #[doc(hidden)]
    pub fn with_origin(mut self, origin: &str) -> Self {
        for session in &mut self.sessions {
            session.record.origin = Some(origin.to_owned());
        }
        self
    }

    /// Its name.
    pub fn id(&self) -> &CheckpointId {
        self.files.id()
    }

    /// Its files, for the functions of [`backend`](crate::backend).
    pub fn files(&self) -> &FileSet {
        &self.files
    }

    /// When its latest slot was written, a forgotten one included.
    pub fn created_at(&self) -> Timestamp {
        let latest = self.sessions.last().map(|session| session.record.created_at);
        latest.into_iter().chain(self.root.forgotten.iter().copied()).max().unwrap_or_default()
    }

    /// Its root record.
    pub fn root(&self) -> &RootRecord {
        &self.root
    }

    /// Its sessions, oldest first.
    pub fn sessions(&self) -> &[Session] {
        &self.sessions
    }

    /// Finds a session by its id. If several slots have it, this is the latest.
    pub fn session(&self, id: &SessionId) -> Option<&Session> {
        self.sessions.iter().rfind(|session| session.record.session_id == *id)
    }

    /// Finds the latest wanted session whose transcript can be read, or else the latest.
    ///
    /// Entire's early data has a slot for each day of a session, with that date in its id.
    pub fn find_session(&self, is_wanted: impl Fn(&SessionId) -> bool) -> Option<&Session> {
        let mut slots = self.sessions.iter().filter(|it| is_wanted(&it.record.session_id));
        let latest = slots.next_back()?;
        let is_readable = |it: &&Session| matches!(self.transcript(it.slot), Ok(Some(_)));
        // Mostly there is one, which then need not be opened.
        Some(slots.rfind(is_readable).filter(|_| !is_readable(&latest)).unwrap_or(latest))
    }

    /// Finds a session by its slot.
    pub fn slot(&self, slot: u32) -> Result<&Session> {
        let session = self.sessions.iter().find(|session| session.slot == slot);
        session.ok_or_else(|| Error::UnknownSlot { checkpoint: self.id().clone(), slot })
    }

    /// Reads a slot's prompts. In another writer's data, one that holds a `---` line may be split.
    pub fn prompts(&self, slot: u32) -> Result<Vec<Redacted>> {
        let lengths = &self.slot(slot)?.record.prompt_lengths;
        let path = layout::in_slot(slot, layout::PROMPTS);
        if !self.files.contains(&path) {
            return Ok(Vec::new());
        }
        Ok(prompts::split(&String::from_utf8_lossy(&self.files.read(&path)?), lengths))
    }

    /// Streams the stored bytes of a slot's transcript, if it has one. A missing chunk is an error.
    ///
    /// Chunks that are JSON documents are joined into one.
    pub fn transcript(&self, slot: u32) -> Result<Option<ContentStream>> {
        let paths = self.chunks(slot)?;
        let Some((first, later)) = paths.split_first() else {
            return self.file(&layout::in_slot(slot, layout::OLD_TRANSCRIPT));
        };
        if !later.is_empty()
            && self.slot(slot)?.record.transcript_is_one_document()
            && let Some(whole) = Packed::join(&self.files, slot, &paths)?
        {
            return Ok(Some(ContentStream::derived(&self.files, Cursor::new(whole.to_document()))));
        }
        ContentStream::open(&self.files, first, later.into()).map(Some)
    }

    /// Streams a slot's transcript as its agent would have it, with the line at which the slot's
    /// part starts, counted from 0.
    ///
    /// That differs from [`Self::transcript`] only in Entire's data: images are put back, and one
    /// JSON document becomes a line with its other keys and a line for each message.
    pub fn conversation(&self, slot: u32) -> Result<Option<(ContentStream, u64)>> {
        let (record, files) = (&self.slot(slot)?.record, &self.files);
        let Some(mut stream) = self.transcript(slot)? else { return Ok(None) };
        let mut start = record.transcript_start();
        if record.is_foreign() {
            let sniffed = Packed::sniff(stream);
            stream = match sniffed.map_err(|e| files.unreadable(&layout::chunk(slot, 0), e))? {
                Ok(packed) => {
                    start = packed.line_of(start);
                    ContentStream::derived(files, Cursor::new(packed.into_lines()))
                }
                Err(lines) => ContentStream::derived(files, lines),
            };
        }
        if files.under(&layout::in_slot(slot, layout::ASSETS)).next().is_some() {
            stream = ContentStream::derived(files, WithImages::new(stream, files, slot));
        }
        Ok(Some((stream, start)))
    }

    /// Reads a slot's whole transcript and compares it with its stored hash.
    pub fn verify(&self, slot: u32) -> Result<HashCheck> {
        let Some(transcript) = self.transcript(slot)? else { return Ok(HashCheck::NoTranscript) };
        let mut hasher = Sha256::new();
        io::copy(&mut Hashing(transcript, &mut hasher), &mut io::sink())
            .map_err(|error| self.files.unreadable(&layout::chunk(slot, 0), error))?;
        let path = layout::in_slot(slot, layout::HASH);
        Ok(if !self.files.contains(&path) {
            HashCheck::NoHash
        } else if self.files.read(&path)?.trim_ascii() == chunks::hash_text(hasher).as_bytes() {
            HashCheck::Matches
        } else {
            HashCheck::Differs
        })
    }

    /// Reads the records of the subagents of all its sessions, in the order in which they started.
    pub fn tasks(&self) -> Result<Vec<StoredTask>> {
        let folders = self.files.under(layout::TASKS).filter_map(|path| path.split_once('/'));
        let ids: BTreeSet<ToolUseId> = folders.filter_map(|(id, _)| id.parse().ok()).collect();
        let mut tasks = ids.into_iter().map(|id| self.task(id)).collect::<Result<Vec<_>>>()?;
        tasks.sort_by_key(|task| task.record.started_at);
        Ok(tasks)
    }

    /// Streams the transcript of one of its subagents, if that has one.
    pub fn task_transcript(&self, task: &StoredTask) -> Result<Option<ContentStream>> {
        let open = |path| ContentStream::open(&self.files, path, Vec::new());
        task.transcript.as_deref().map(open).transpose()
    }

    /// Lists a session's side files, sorted.
    pub fn attachments(&self, session: &SessionId) -> Vec<AttachmentName> {
        let folder = layout::attachment(session, "");
        self.files.under(&folder).filter_map(|name| name.parse().ok()).collect()
    }

    /// Streams a side file, if it exists.
    pub fn attachment(
        &self,
        session: &SessionId,
        name: &AttachmentName,
    ) -> Result<Option<ContentStream>> {
        self.file(&layout::attachment(session, name.as_str()))
    }

    /// Reads the list of the images that were taken out of a slot's transcript, if any were.
    pub fn asset_manifest(&self, slot: u32) -> Result<Option<AssetManifest>> {
        self.files.optional_document(&layout::in_slot(slot, layout::ASSET_MANIFEST))
    }

    /// Reads who wrote the lines of each commit that has carried its work.
    pub fn line_records(&self) -> Result<Vec<LineRecord>> {
        let commits = self.files.under(layout::LINES).filter_map(|name| name.strip_suffix(".json"));
        commits.filter_map(layout::line_record).map(|path| self.files.document(&path)).collect()
    }

    /// Streams any one file by its path in the checkpoint, such as `0/assets/img-1f.png`.
    pub fn file(&self, path: &str) -> Result<Option<ContentStream>> {
        let open = || ContentStream::open(&self.files, path, Vec::new());
        self.files.contains(path).then(open).transpose()
    }

    /// The paths of a slot's chunks, in order. A gap among them is an error.
    pub(crate) fn chunks(&self, slot: u32) -> Result<Vec<String>> {
        let folder = layout::in_slot(slot, "");
        let names = self.files.under(&folder);
        let mut chunks: Vec<_> =
            names.filter_map(|name| Some((layout::chunk_number(name)?, name))).collect();
        chunks.sort_unstable();
        let path = |number| match chunks.get(number) {
            Some((found, name)) if *found == number => Ok(format!("{folder}{name}")),
            _ => Err(self.files.missing(&layout::chunk(slot, number))),
        };
        (0..chunks.len().max(self.slot(slot)?.record.chunk_count)).map(path).collect()
    }

    fn task(&self, id: ToolUseId) -> Result<StoredTask> {
        let path = |name| layout::in_task(&id, name);
        let record = match self.files.optional_document(&path(layout::TASK_RECORD))? {
            Some(record) => record,
            None => {
                let old = self.files.optional_document(&path(layout::OLD_TASK_RECORD))?;
                let old: TaskCheckpoint = old.unwrap_or_default();
                let mut record = TaskRecord::new(id.clone());
                record.agent_id = old.agent_id.parse().ok();
                record.session_id = old.session_id.parse().ok();
                record
            }
        };
        let transcript = record.agent_id.as_ref().map(|agent| layout::task_transcript(&id, agent));
        Ok(StoredTask { transcript: transcript.filter(|path| self.files.contains(path)), record })
    }
}
