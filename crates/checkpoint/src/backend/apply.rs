//! What each request does to a checkpoint's files.

use super::draft::Draft;
use super::inherit::{Inherit as _, replace};
use super::{Changes, ContentWriter, FileSet, root, stream};
use crate::record::{FORMAT, LinkedCommit, RootRecord, SessionRecord, TaskRecord};
use crate::{
    Attachment, BackfillAttribution, BackfillTranscript, Checkpoint, Error, Redacted, Result,
    Session, SessionId, Source, Task, WriteRequest, WriteSession, layout, prompts,
};

/// Stores a request's content through `writer`, and returns how the checkpoint's files change.
///
/// `files` are those of the request's checkpoint. `folder` is where they lie in the store, such as
/// `a1/b2c3d4e5f6/`, or empty; the root record's paths start with it. If no change comes back,
/// the checkpoint already is as requested.
pub fn apply(
    request: &WriteRequest,
    files: &FileSet,
    folder: &str,
    writer: &mut dyn ContentWriter,
) -> Result<Changes> {
    let id = request.checkpoint_id();
    assert_eq!(files.id(), id, "these are the files of another checkpoint");
    let (stored_root, sessions) = match (Checkpoint::load(files.clone())?, request) {
        (Some(checkpoint), _) => (checkpoint.root, checkpoint.sessions),
        (None, WriteRequest::WriteSession(_) | WriteRequest::Copy(_)) => {
            (RootRecord::new(id.clone()), Vec::new())
        }
        (None, _) => return Err(Error::UnknownCheckpoint { checkpoint: id.clone() }),
    };
    let mut edit = Edit { draft: Draft::new(files, writer), root: stored_root.clone(), sessions };
    match request {
        WriteRequest::WriteSession(request) => edit.write_session(request)?,
        WriteRequest::BackfillTranscript(request) => edit.backfill_transcript(request)?,
        WriteRequest::BackfillSummary(request) => {
            edit.annotate(&request.session_id, |record| {
                record.summary = Some(request.summary.clone());
            })?;
        }
        WriteRequest::BackfillKind(request) => edit.annotate(&request.session_id, |record| {
            record.kind.clone_from(&request.kind);
            record.review_skills.clone_from(&request.review_skills);
            record.review_prompt.clone_from(&request.review_prompt);
            record.investigate_run_id.clone_from(&request.investigate_run_id);
            record.investigate_topic.clone_from(&request.investigate_topic);
        })?,
        WriteRequest::Copy(request) => edit.copy(request)?,
        WriteRequest::BackfillAttribution(request) => edit.backfill_attribution(request)?,
    }

    let Edit { mut draft, mut root, mut sessions } = edit;
    let is_summed =
        !matches!(request, WriteRequest::BackfillSummary(_) | WriteRequest::BackfillAttribution(_));
    if is_summed && !draft.is_unchanged() {
        sessions.sort_by_key(|session| session.slot);
        root::rebuild(&mut root, &sessions, &draft, folder);
    }
    if root != stored_root || !draft.contains(layout::RECORD) {
        root.format = FORMAT;
        draft.write_document(layout::RECORD.to_owned(), &root)?;
    }
    Ok(draft.into_changes())
}

pub(super) struct Edit<'a> {
    pub(super) draft: Draft<'a>,
    pub(super) root: RootRecord,
    /// Oldest first.
    pub(super) sessions: Vec<Session>,
}

impl Edit<'_> {
    fn write_session(&mut self, request: &WriteSession) -> Result<()> {
        let mut record = request.record.clone();
        // These describe files, and the record may have been read from another slot.
        (record.chunk_count, record.prompt_lengths) = (0, Vec::new());
        record.compact_transcript_start = None;
        let slot = match self.session(&record.session_id) {
            Ok(earlier) => {
                record.inherit(&earlier.record);
                record.revision = earlier.record.revision;
                earlier.slot
            }
            Err(_) => self.next_slot()?,
        };
        self.draft.remove(&layout::in_slot(slot, ""), |_| true);

        let mut session = Session { slot, record };
        self.set_transcript(&mut session, request.transcript.as_ref())?;
        self.set_prompts(&mut session, &request.prompts)?;
        self.add_side_files(&session.record.session_id, &request.tasks, &request.attachments)?;
        self.add_links(&request.linked_commits);
        self.save(session)
    }

    fn backfill_attribution(&mut self, request: &BackfillAttribution) -> Result<()> {
        if request.combined.is_some() {
            self.root.combined_attribution.clone_from(&request.combined);
        }
        self.add_links(&request.linked_commits);
        let Some(record) = &request.lines else { return Ok(()) };
        let path = layout::line_record(&record.commit)
            .ok_or_else(|| Error::InvalidCommit { checkpoint: request.checkpoint_id.clone() })?;
        self.draft.write_document(path, record)
    }

    pub(super) fn add_links(&mut self, new: &[LinkedCommit]) {
        let links = &mut self.root.linked_commits;
        for link in new {
            match links.iter_mut().find(|old| old.sha == link.sha && old.repo == link.repo) {
                Some(old) => old.unknown.inherit(&link.unknown),
                None => links.push(link.clone()),
            }
        }
    }

    fn backfill_transcript(&mut self, request: &BackfillTranscript) -> Result<()> {
        let mut session = self.session(&request.session_id)?;
        self.set_transcript(&mut session, request.transcript.as_ref())?;
        self.set_prompts(&mut session, &request.prompts)?;
        self.add_side_files(&request.session_id, &request.tasks, &request.attachments)?;

        let record = &mut session.record;
        if !request.story.is_empty() {
            record.story.clone_from(&request.story);
        }
        if !request.skill_events.is_empty() {
            record.skill_events.clone_from(&request.skill_events);
        }
        if request.token_usage.is_some() {
            replace(&mut record.token_usage, request.token_usage.clone());
        }
        if request.session_metrics.is_some() {
            replace(&mut record.session_metrics, request.session_metrics.clone());
        }
        if request.redaction.is_some() {
            replace(&mut record.redaction, request.redaction.clone());
        }
        if let Some(model) = request.model.as_ref().filter(|model| !model.is_empty()) {
            record.model.clone_from(model);
        }
        record.save_step_count = request.save_step_count.unwrap_or(record.save_step_count);
        self.save(session)
    }

    fn annotate(&mut self, id: &SessionId, change: impl FnOnce(&mut SessionRecord)) -> Result<()> {
        let mut session = self.session(id)?;
        change(&mut session.record);
        if self.sessions.contains(&session) {
            return Ok(());
        }
        session.record.revision = session.record.revision.saturating_add(1);
        self.store(session)
    }

    /// If a session has several slots, this is the latest of those that were recorded here.
    fn session(&self, id: &SessionId) -> Result<Session> {
        let slots = self.sessions.iter().filter(|session| session.record.session_id == *id);
        let session = slots.max_by_key(|session| session.record.origin.is_none());
        session.cloned().ok_or_else(|| Error::UnknownSession {
            checkpoint: self.draft.base.id().clone(),
            session: id.clone(),
        })
    }

    /// A gap is not filled, since some readers take the highest slot for the latest.
    pub(super) fn next_slot(&self) -> Result<u32> {
        let next = self.sessions.iter().map(|s| s.slot).max().map_or(Some(0), |n| n.checked_add(1));
        next.ok_or_else(|| Error::NoFreeSlot { checkpoint: self.draft.base.id().clone() })
    }

    /// Stores a session's record. One that says the same as before keeps its bytes.
    fn save(&mut self, mut session: Session) -> Result<()> {
        let path = layout::in_slot(session.slot, layout::RECORD);
        if self.draft.contains(&path) && self.sessions.contains(&session) {
            return Ok(());
        }
        let SessionRecord { format, skill_events, skill_events_version, .. } = &mut session.record;
        *format = FORMAT;
        *skill_events_version =
            if skill_events.is_empty() { 0 } else { (*skill_events_version).max(1) };
        self.store(session)
    }

    pub(super) fn store(&mut self, session: Session) -> Result<()> {
        self.draft
            .write_document(layout::in_slot(session.slot, layout::RECORD), &session.record)?;
        self.sessions.retain(|other| other.slot != session.slot);
        self.sessions.push(session);
        Ok(())
    }

    fn set_transcript(&mut self, session: &mut Session, source: Option<&Source>) -> Result<()> {
        let Some(source) = source.filter(|source| !source.is_empty()) else { return Ok(()) };
        let Session { slot, record } = session;
        let cut_at_lines = !record.transcript_is_one_document();
        let stored = stream::put_transcript(self.draft.writer, source, cut_at_lines)?;

        let folder = layout::in_slot(*slot, "");
        self.draft.remove(&folder, |name| {
            layout::chunk_number(name).is_some() || name == layout::OLD_TRANSCRIPT
        });
        record.chunk_count = stored.chunks.len();
        for (number, id) in stored.chunks.into_iter().enumerate() {
            self.draft.set(layout::chunk(*slot, number), id)?;
        }

        let hash = layout::in_slot(*slot, layout::HASH);
        self.draft.write(hash.clone(), stored.hash.as_bytes())?;
        if self.draft.has_changed(&hash) {
            // These were derived from the transcript that has just been replaced.
            self.draft.remove(&folder, |name| {
                name == layout::COMPACT_TRANSCRIPT || name.starts_with(layout::ASSETS)
            });
            record.compact_transcript_start = None;
        }
        Ok(())
    }

    fn set_prompts(&mut self, session: &mut Session, prompts: &[Redacted]) -> Result<()> {
        if prompts.is_empty() {
            return Ok(());
        }
        let (text, lengths) = prompts::join(prompts);
        session.record.prompt_lengths = lengths;
        self.draft.write(layout::in_slot(session.slot, layout::PROMPTS), text.as_bytes())
    }

    fn add_side_files(
        &mut self,
        session: &SessionId,
        tasks: &[Task],
        attachments: &[Attachment],
    ) -> Result<()> {
        for Attachment { name, content } in attachments {
            let id = stream::put_whole(self.draft.writer, content)?;
            self.draft.set(layout::attachment(session, name.as_str()), id)?;
        }
        tasks.iter().try_for_each(|task| self.add_task(session, task))
    }

    fn add_task(&mut self, session: &SessionId, task: &Task) -> Result<()> {
        let id = &task.record.tool_use_id;
        let path = layout::in_task(id, layout::TASK_RECORD);
        let mut record = task.record.clone();
        if let Some(earlier) = self.draft.base.optional_document::<TaskRecord>(&path)? {
            record.inherit(&earlier);
            record.agent_id = record.agent_id.or(earlier.agent_id);
        }
        (record.format, record.session_id) = (FORMAT, Some(session.clone()));

        let transcript = record.agent_id.as_ref().map(|agent| layout::task_transcript(id, agent));
        if let Some(source) = task.transcript.as_ref().filter(|source| !source.is_empty()) {
            let path = transcript.clone().ok_or(Error::TaskWithoutAgent { task: id.clone() })?;
            let content = stream::put_whole(self.draft.writer, source)?;
            self.draft.set(path, content)?;
        }
        let reason = record.transcript_unavailable_reason.take().filter(|text| !text.is_empty());
        if !transcript.is_some_and(|path| self.draft.contains(&path)) {
            record.transcript_unavailable_reason = reason.or(Some("not captured".to_owned()));
        }
        self.draft.write_document(path, &record)
    }
}
