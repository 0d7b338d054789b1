//! Emptying a provisional lane into the real one.

use std::fs::{self, File};
use std::io::{self, BufRead as _, BufReader, Read as _};
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use backtrail_fs::{
    AtomicFile, Context as _, PRIVATE_FILE, ensure_private_dir, list_dir, open_regular,
    remove_file, remove_leftovers, sync_dir,
};

use crate::lane::{LOCK_FILE, file_name};
use crate::{Error, Lane, Note, Result, header, quarantine, staging};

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
        let mut progress = Move::default();
        if let Err(error) = progress.lane(old, self) {
            progress.left.push(error.to_string());
        }
        let Move { moved, left } = progress;
        let (from, to) = (old.path().into(), self.path().into());
        (moved > 0 || !left.is_empty()).then_some(Note::Moved { from, to, moved, left })
    }
}

impl Move {
    /// Records go first, since staged entries continue them.
    fn lane(&mut self, old: &Lane, new: &Lane) -> Result<()> {
        old.prove()?;
        let has_quarantine = !entries(&old.quarantine_dir())?.is_empty();
        if has_quarantine || !entries(&old.records_dir())?.is_empty() {
            let _locks = (old.lock_records()?, new.lock_records()?);
            for session in entries(&old.records_dir())? {
                let name = session.file_name().unwrap_or_default();
                match self.dir(&session, &new.records_dir().join(name)) {
                    // It is not empty if files were left, and those are counted.
                    Ok(()) => drop(fs::remove_dir(&session)),
                    Err(error) => self.left.push(error.to_string()),
                }
            }
            if has_quarantine {
                self.dir(&old.quarantine_dir(), &new.quarantine_dir())?;
            }
        }
        if !entries(&old.staging_dir())?.is_empty() {
            let _locks = (old.lock_staging()?, new.lock_staging()?);
            self.dir(&old.staging_dir(), &new.staging_dir())?;
        }
        Ok(())
    }

    /// Headers and sidecars arrive last and leave first, so neither side ever names a missing file.
    fn dir(&mut self, from: &Path, to: &Path) -> Result<()> {
        ensure_private_dir(from)?;
        ensure_private_dir(to)?;
        remove_leftovers(from)?;
        let mut files = entries(from)?;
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

fn entries(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = list_dir(dir)?;
    paths.retain(|path| !path.ends_with(LOCK_FILE));
    Ok(paths)
}

/// Whether the fault lies with one file. After any other, such as a full disk, nothing is removed.
fn is_conflict(error: &Error) -> bool {
    matches!(error, Error::Damaged { .. } | Error::Fs(backtrail_fs::Error::NotARegularFile { .. }))
}

/// Makes `to` hold the bytes of `from`, without overwriting anything.
fn place(from: &Path, to: &Path) -> Result<()> {
    let Some(mut source) = open_regular(from)? else { return Ok(()) };
    if let Some(existing) = open_regular(to)? {
        if same_bytes(source, existing).context("compare", from)? {
            return Ok(());
        }
        return Err(Error::Damaged { path: from.into(), problem: "other content has its name" });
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
