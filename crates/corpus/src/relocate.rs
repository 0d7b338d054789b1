//! Emptying an earlier location, a provisional lane or the flat layout, into the present lane.

use std::fs::{self, File};
use std::io::{self, BufRead as _, BufReader, Read as _};
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use backtrail_fs::schema::Time;
use backtrail_fs::{
    AtomicFile, Context as _, Document, PRIVATE_FILE, ensure_private_dir, exists, list_dir,
    open_regular, remove_document, remove_file, remove_leftovers, save_document, sync_dir,
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::header::Header;
use crate::lane::{RECORDS_PATIENCE, file_name, is_real_dir};
use crate::layout::LOCK_FILE;
use crate::{Error, Lane, Note, Result, header, quarantine, staging};

/// Marks an earlier location as emptied. Backtrail goes by its name alone.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Tombstone {
    moved_to: String,
    #[schemars(with = "Time")]
    moved_at: Timestamp,
}

impl Document for Tombstone {
    const FORMAT: u32 = 1;
}

#[derive(Default)]
struct Move {
    moved: usize,
    left: Vec<String>,
}

impl Lane {
    /// Moves in whatever `old` holds. What cannot be moved stays, for the next attempt.
    ///
    /// The emptied lane keeps its directories and locks, because a process that resolved it
    /// earlier may still write there.
    pub(crate) fn take_over(&self, old: &Self) -> Option<Note> {
        if !old.is_in_use() {
            return None;
        }
        let mut progress = Move::default();
        progress.attempt(|progress| progress.lane(old, self));
        let Move { moved, left } = progress;
        let (from, to) = (old.path().into(), self.path().into());
        (moved > 0 || !left.is_empty()).then_some(Note::Moved { from, to, moved, left })
    }

    /// Writes the tombstone of an emptied lane.
    ///
    /// A writer removes it after taking its lock. One that had the lock already is waited for
    /// here, and then the tombstone is taken back.
    fn bury(&self, new: &Self) -> Result<()> {
        let tombstone =
            Tombstone { moved_to: new.path().display().to_string(), moved_at: Timestamp::now() };
        save_document(&self.paths.tombstone, &tombstone)?;
        let is_empty = || -> Result<bool> {
            let (records, staging) = (self.records_dir(), self.staging_dir());
            drop(exists(&staging).then(|| self.hold_staging()).transpose()?);
            drop(exists(&records).then(|| self.hold_records()).transpose()?);
            Ok(!(has_entries(&staging)?
                || has_entries(&records)?
                || has_entries(&self.quarantine_dir())?))
        };
        if !is_empty().unwrap_or(false) {
            remove_document(&self.paths.tombstone)?;
        }
        Ok(())
    }
}

impl Move {
    /// Counts a part of the move that fails as one thing left.
    fn attempt(&mut self, part: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = part(self) {
            self.left.push(error.with_causes());
        }
    }

    /// Records go first, since staged entries continue them.
    fn lane(&mut self, old: &Lane, new: &Lane) -> Result<()> {
        ensure_private_dir(&old.shelf.path)?;
        ensure_private_dir(old.path())?;
        self.attempt(|progress| progress.records(old, new));
        self.attempt(|progress| {
            if !has_entries(&old.quarantine_dir())? {
                return Ok(());
            }
            let theirs = is_real_dir(&old.records_dir()).then(|| old.hold_records()).transpose()?;
            let _locks = (theirs, new.lock_records()?);
            progress.dir(&old.quarantine_dir(), &new.quarantine_dir())
        });
        self.attempt(|progress| {
            if !has_entries(&old.staging_dir())? {
                return Ok(());
            }
            let _locks = (old.hold_staging()?, new.lock_staging()?);
            progress.dir(&old.staging_dir(), &new.staging_dir())
        });
        if exists(old.index_dir()) {
            self.attempt(|_| old.remove_index(&old.lock_index(RECORDS_PATIENCE)?));
        }
        if self.left.is_empty() { old.bury(new) } else { Ok(()) }
    }

    fn records(&mut self, old: &Lane, new: &Lane) -> Result<()> {
        let (from, to) = (old.records_dir(), new.records_dir());
        if !has_entries(&from)? {
            return Ok(());
        }
        let _locks = (old.hold_records()?, new.lock_records()?);
        remove_leftovers(&from)?;
        let (sessions, files): (Vec<_>, _) =
            entries(&from)?.into_iter().partition(|path| is_real_dir(path));
        for session in sessions {
            let to = to.join(session.file_name().unwrap_or_default());
            self.attempt(|progress| {
                new.changing(|| {
                    put_the_later_last(&session, &to)?;
                    progress.dir(&session, &to)
                })
            });
            // It is not empty if files were left, and those are counted.
            fs::remove_dir(&session).ok();
        }
        self.files(files, &from, &to)
    }

    fn dir(&mut self, from: &Path, to: &Path) -> Result<()> {
        ensure_private_dir(from)?;
        ensure_private_dir(to)?;
        remove_leftovers(from)?;
        self.files(entries(from)?, from, to)
    }

    /// Headers and sidecars arrive last and leave first, so neither side ever names a missing file.
    fn files(&mut self, mut files: Vec<PathBuf>, from: &Path, to: &Path) -> Result<()> {
        let suffixes = [header::SUFFIX, staging::SIDECAR_SUFFIX, quarantine::REASON_SUFFIX];
        files.sort_by_key(|path| suffixes.iter().any(|suffix| file_name(path).ends_with(suffix)));

        let mut placed = Vec::new();
        for file in files {
            match place(&file, &to.join(file.file_name().unwrap_or_default())) {
                Ok(()) => placed.push(file),
                Err(error) if is_conflict(&error) => self.left.push(error.to_string()),
                Err(error) => return Err(error),
            }
        }
        sync_dir(to)?;
        for file in placed.iter().rev() {
            remove_file(file)?;
            self.moved += 1;
        }
        Ok(sync_dir(from)?)
    }
}

/// Of two records of one session, makes the one that went on longer the latest generation.
///
/// Each lane has counted generations by itself, so their numbers say nothing about that.
fn put_the_later_last(from: &Path, to: &Path) -> Result<()> {
    let latest = |dir| {
        let path = Header::list(dir).ok()?.pop()?;
        Some((Header::load(&path).ok()?, path))
    };
    let [Some(one), Some(other)] = [from, to].map(latest) else { return Ok(()) };
    // A move that was cut off has settled it, and may have removed the latest from its old place.
    if exists(&to.join(one.0.file_name())) {
        return Ok(());
    }
    let mut both = [one, other];
    both.sort_by_key(|(header, _)| (header.summary.updated_at, header.body.lines));
    let [(earlier, _), (mut later, path)] = both;
    if later.generation <= earlier.generation {
        later.generation = earlier.generation.saturating_add(1);
        let renumbered = path.with_file_name(later.file_name());
        save_document(&renumbered, &later)?;
        if renumbered != path {
            remove_file(&path)?;
        }
    }
    Ok(())
}

fn entries(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = list_dir(dir)?;
    paths.retain(|path| !path.ends_with(LOCK_FILE));
    Ok(paths)
}

/// Whether a directory exists and holds anything. A link in its place is an error.
fn has_entries(dir: &Path) -> Result<bool> {
    if !exists(dir) {
        return Ok(false);
    }
    ensure_private_dir(dir)?;
    Ok(!entries(dir)?.is_empty())
}

/// Whether the fault lies with one file. After any other, such as a full disk, nothing is removed.
fn is_conflict(error: &Error) -> bool {
    matches!(
        error,
        Error::NameTaken { .. } | Error::Fs(backtrail_fs::Error::NotARegularFile { .. })
    )
}

/// Makes `to` hold the bytes of `from`, without overwriting anything.
fn place(from: &Path, to: &Path) -> Result<()> {
    if from.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return Err(backtrail_fs::Error::NotARegularFile { path: from.into() }.into());
    }
    let Some(mut source) = open_regular(from)? else { return Ok(()) };
    if let Some(existing) = open_regular(to)? {
        if same_bytes(source, existing).context("compare", from)? {
            return Ok(());
        }
        return Err(Error::NameTaken { path: to.into() });
    }
    let private = fs::Permissions::from_mode(PRIVATE_FILE);
    source.set_permissions(private).context("set the mode of", from)?;
    if fs::hard_link(from, to).is_ok() {
        return Ok(());
    }
    let copy = AtomicFile::new_in(to.parent().unwrap_or(to), PRIVATE_FILE)?;
    io::copy(&mut source, &mut copy.file()).context("copy", from)?;
    Ok(copy.publish(to)?)
}

fn same_bytes(left: File, mut right: File) -> io::Result<bool> {
    if left.metadata()?.len() != right.metadata()?.len() {
        return Ok(false);
    }
    let (mut left, mut other) = (BufReader::new(left), Vec::new());
    loop {
        let chunk = left.fill_buf()?;
        other.resize(chunk.len(), 0);
        right.read_exact(&mut other)?;
        if chunk.is_empty() || chunk != other {
            return Ok(chunk.is_empty());
        }
        left.consume(other.len());
    }
}
