//! Taking what was said out of a checkpoint, which keeps its id, its links and its lines.

use jiff::Timestamp;

use super::draft::Draft;
use super::{Changes, ContentWriter, FileSet, root};
use crate::record::{FORMAT, LineRecord, RootRecord};
use crate::{Checkpoint, CheckpointId, Result, Session, SessionId, layout};

/// Returns how a checkpoint's files change when all that `session` said is taken out.
///
/// Its slot, tasks and attachments go, and its turns in the line records lose their prompts. Later
/// slots move up, since some readers expect no gap. The arguments are those of [`super::apply`].
/// Destroying the content and the earlier versions is up to the backend.
pub fn forget(
    session: &SessionId,
    files: &FileSet,
    folder: &str,
    writer: &mut dyn ContentWriter,
) -> Result<Changes> {
    let Some(checkpoint) = Checkpoint::load(files.clone())? else { return Ok(Changes::new()) };
    let mut draft = Draft::new(files, writer);
    let (gone, mut kept): (Vec<_>, Vec<_>) =
        checkpoint.sessions.iter().cloned().partition(|one| one.record.session_id == *session);

    for task in checkpoint.tasks()? {
        let was_alone = kept.is_empty() && !gone.is_empty();
        if task.record.session_id.as_ref().map_or(was_alone, |owner| owner == session) {
            draft.remove(&layout::in_task(&task.record.tool_use_id, ""), |_| true);
        }
    }
    draft.remove(&layout::attachment(session, ""), |_| true);
    for mut record in checkpoint.line_records()? {
        if record.forget(session)
            && let Some(path) = layout::line_record(&record.commit)
        {
            draft.write_document(path, &record)?;
        }
    }
    if !gone.is_empty() {
        let mut root = checkpoint.root;
        kept.sort_by_key(|one| one.slot);
        remove_slots(&mut draft, &mut root, &gone, &mut kept)?;
        root::rebuild(&mut root, &kept, &draft, folder);
        root.forgotten.extend(gone.iter().map(|one| one.record.created_at));
        root.format = FORMAT;
        draft.write_document(layout::RECORD.to_owned(), &root)?;
    }
    Ok(draft.into_changes())
}

/// Returns how a checkpoint's files change when all that checkpoint `gone` holds is taken out.
///
/// That one keeps only its root record and line records, even if it is damaged. In it and in every
/// other, its turns in the line records lose their prompts.
pub fn forget_checkpoint(
    gone: &CheckpointId,
    files: &FileSet,
    writer: &mut dyn ContentWriter,
) -> Result<Changes> {
    let (mut draft, is_gone) = (Draft::new(files, writer), files.id() == gone && !files.is_empty());
    if is_gone {
        draft.remove("", |path| path != layout::RECORD && !path.starts_with(layout::LINES));
        let stored = Checkpoint::load(files.clone()).ok().flatten();
        let mut root = RootRecord::new(gone.clone());
        if let Some(Checkpoint { root: old, sessions, .. }) = &stored {
            let slots = sessions.iter().map(|session| session.record.created_at);
            root.forgotten = old.forgotten.iter().copied().chain(slots).collect();
            root.linked_commits.clone_from(&old.linked_commits);
        }
        if stored.is_none_or(|stored| stored.root != root) {
            draft.write_document(layout::RECORD.to_owned(), &root)?;
        }
    }
    for path in files.under(layout::LINES).map(|name| format!("{}{name}", layout::LINES)) {
        match files.document::<LineRecord>(&path) {
            Ok(mut record) => {
                if record.forget_checkpoint(gone) {
                    draft.write_document(path, &record)?;
                }
            }
            Err(_) => draft.remove("", |other| is_gone && other == path),
        }
    }
    Ok(draft.into_changes())
}

/// Returns how a checkpoint's files change when a session that is already forgotten would have got
/// a slot `at` that time. The checkpoint is created if need be, since a commit names it.
pub fn note_forgotten(
    at: Timestamp,
    files: &FileSet,
    writer: &mut dyn ContentWriter,
) -> Result<Changes> {
    let stored = Checkpoint::load(files.clone())?;
    let mut root = stored.map_or_else(|| RootRecord::new(files.id().clone()), |one| one.root);
    let mut draft = Draft::new(files, writer);
    if !root.forgotten.contains(&at) {
        root.forgotten.push(at);
        root.format = FORMAT;
        draft.write_document(layout::RECORD.to_owned(), &root)?;
    }
    Ok(draft.into_changes())
}

/// `kept` is in slot order, so each slot moves into a folder that is empty by then.
fn remove_slots(
    draft: &mut Draft,
    root: &mut RootRecord,
    gone: &[Session],
    kept: &mut [Session],
) -> Result<()> {
    let record_of = |slot| format!("/{}", layout::in_slot(slot, layout::RECORD));
    for Session { slot, .. } in gone {
        draft.remove(&layout::in_slot(*slot, ""), |_| true);
        root.sessions.retain(|paths| !paths.metadata.ends_with(&record_of(*slot)));
    }
    for Session { slot, .. } in kept {
        let old = *slot;
        *slot -= gone.iter().filter(|one| one.slot < old).count() as u32;
        draft.rename(&layout::in_slot(old, ""), &layout::in_slot(*slot, ""))?;
        for paths in root.sessions.iter_mut().filter(|p| p.metadata.ends_with(&record_of(old))) {
            paths.metadata = record_of(*slot);
        }
    }
    Ok(())
}
