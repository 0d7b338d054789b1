//! A journal's files: `<home>/sessions/<workspace hash>/<session id>/transcript.jsonl`, and more
//! beside that.

use std::path::{Path, PathBuf};

use backtrail_fs::{Environment, Home, resolve_links};
use backtrail_journal::Partition;
use backtrail_journal::layout::{
    ATTACHMENTS, BLOBS, FORKING, LOCK, MANIFESTS, SESSIONS, SIDECHAINS, TRANSCRIPT,
};

use crate::event::is_safe_id;
use crate::side_file::collect;
use crate::{Error, Result, Scaffold, SideFile};

/// The id of the session whose transcript belongs at this path, if any does.
pub(super) fn session_of(path: &Path) -> Option<&str> {
    let mut names = path.iter().rev();
    let (file, id, root) = (names.next()?, names.next()?, names.nth(1)?);
    id.to_str().filter(|_| file == TRANSCRIPT && root == SESSIONS)
}

/// The folder of the session whose transcript this is.
fn folder_of(transcript: &Path) -> Option<&Path> {
    session_of(transcript).and(transcript.parent())
}

/// The transcript of the session `id` in the same workspace as another.
pub(super) fn sibling(transcript: &Path, id: &str) -> Option<PathBuf> {
    Some(folder_of(transcript)?.with_file_name(id).join(TRANSCRIPT))
}

/// The home of the journal that has this transcript.
pub(super) fn home_of(transcript: &Path) -> Option<&Path> {
    folder_of(transcript)?.ancestors().nth(3)
}

/// Whether a transcript is that of a journal whose home is not Backtrail's.
pub(super) fn has_other_home(env: &Environment, transcript: &Path) -> bool {
    let own = Home::locate(env).ok().map(|home| resolve_links(&home.path));
    home_of(transcript).is_some_and(|home| Some(resolve_links(home)) != own)
}

/// Whether a transcript is one of a partition's.
pub(super) fn is_in(partition: &Partition, transcript: &Path) -> bool {
    transcript.ancestors().nth(2).is_some_and(|folder| resolve_links(folder) == partition.path())
}

/// The transcript of the session `id` of the workspace `dir`, in Backtrail's home.
pub(super) fn place(env: &Environment, dir: &Path, id: &str) -> Result<PathBuf> {
    let home = Home::locate(env).map_err(|_| Error::NoJournalHome)?;
    Ok(Partition::new(&home.path, dir)?.path().join(id).join(TRANSCRIPT))
}

/// What makes a folder a session: its lock, and the attachments of the `original`.
pub(super) fn scaffold(original: Option<&Path>) -> Result<Scaffold> {
    let mut attachments = Vec::new();
    if let Some(folder) = original.and_then(folder_of) {
        for name in [BLOBS, MANIFESTS].map(|part| format!("{ATTACHMENTS}/{part}")) {
            collect(&folder.join(&name), name, &mut attachments)?;
        }
    }
    let copies = attachments.into_iter().map(|file| (file.name, Some(file.path)));
    let files = [(LOCK.to_owned(), None)].into_iter().chain(copies).collect();
    Ok(Scaffold { marker: Some(FORKING), files })
}

pub(super) fn sidechain_file(agent_id: &str) -> String {
    format!("{SIDECHAINS}/{agent_id}.jsonl")
}

/// The agent whose sidechain has this name.
pub(super) fn sidechain_id(name: &str) -> Option<&str> {
    let file = name.strip_prefix(SIDECHAINS)?.strip_prefix('/')?;
    file.strip_suffix(".jsonl").filter(|id| is_safe_id(id))
}

pub(super) fn sidechains(transcript: &Path) -> Result<Vec<SideFile>> {
    let mut files = Vec::new();
    if transcript.ends_with(TRANSCRIPT) {
        collect(&transcript.with_file_name(SIDECHAINS), SIDECHAINS.to_owned(), &mut files)?;
    }
    files.retain(|file| sidechain_id(&file.name).is_some());
    Ok(files)
}

/// The transcript of the session that has a sidechain at this path.
pub(super) fn main_of(sidechain: &Path) -> Option<PathBuf> {
    let folder = sidechain.parent().filter(|folder| folder.ends_with(SIDECHAINS))?;
    Some(folder.with_file_name(TRANSCRIPT))
}
