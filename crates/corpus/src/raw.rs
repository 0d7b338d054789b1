//! The unredacted files of a lane, as the user sees them: staged or quarantined, readable or not.

use std::path::{Path, PathBuf};

use backtrail_fs::{list_dir, remove_file};
use jiff::Timestamp;

use crate::lane::{file_name, is_real_dir};
use crate::quarantine::REASON_SUFFIX;
use crate::staging::{RAW_SUFFIX, beside, is_overdue};
use crate::{Lane, Quarantined, Result, Staged};

/// A file of bytes that no record holds.
#[derive(Clone, Debug)]
pub struct RawFile {
    /// Where it is.
    pub path: PathBuf,
    /// Its length in bytes.
    pub size: u64,
    /// Whether it is in the quarantine, where no capture takes it from.
    pub is_quarantined: bool,
    /// The agent's name, unless the file's description cannot be read.
    pub agent: Option<String>,
    /// The agent's id for the session, likewise.
    pub session_id: Option<String>,
    /// Since when it is there.
    pub since: Timestamp,
    /// Why no capture can take it. `None` for one that only waits.
    pub obstacle: Option<String>,
}

impl RawFile {
    /// The name that [`Lane::discard`] takes.
    pub fn name(&self) -> &str {
        file_name(&self.path)
    }

    /// Whether it has been staged for over a week.
    pub fn is_overdue(&self, now: Timestamp) -> bool {
        !self.is_quarantined && is_overdue(self.since, now)
    }

    /// Describes a file by itself, unless it has gone since it was listed.
    fn bare(path: PathBuf, is_quarantined: bool) -> Option<Self> {
        let found = path.symlink_metadata().ok()?;
        let since = found.modified().ok().and_then(|time| time.try_into().ok()).unwrap_or_default();
        let (agent, session_id, obstacle) = (None, None, None);
        Some(Self { path, size: found.len(), is_quarantined, agent, session_id, since, obstacle })
    }
}

impl Lane {
    /// Lists the staged files and then the quarantined ones, each oldest first.
    pub fn raw_files(&self) -> Result<Vec<RawFile>> {
        let mut files = Vec::new();
        for (dir, is_quarantined) in [(self.staging_dir(), false), (self.quarantine_dir(), true)] {
            for file in raw_paths(&dir)?.into_iter().flat_map(|p| RawFile::bare(p, is_quarantined))
            {
                let described = match is_quarantined {
                    true => Quarantined::load(file.path.clone()).map(|entry| {
                        Some((
                            entry.agent,
                            entry.session_id,
                            entry.quarantined_at,
                            Some(entry.reason),
                        ))
                    }),
                    false => Staged::load(file.path.clone()).map(|entry| {
                        let sidecar = entry?.sidecar;
                        Some((sidecar.agent, sidecar.session_id, sidecar.staged_at, None))
                    }),
                };
                files.extend(match described {
                    Ok(None) => None,
                    Ok(Some((agent, id, since, obstacle))) => {
                        let (agent, session_id) = (Some(agent), Some(id));
                        Some(RawFile { agent, session_id, since, obstacle, ..file })
                    }
                    Err(error) => Some(RawFile { obstacle: Some(error.with_causes()), ..file }),
                });
            }
        }
        files.sort_by_key(|file| (file.is_quarantined, file.since));
        Ok(files)
    }

    /// Deletes the staged or quarantined file with this bare name, and says whether there was one.
    ///
    /// Nothing else destroys bytes that no record holds, unless their session is forgotten.
    pub fn discard(&self, name: &str) -> Result<bool> {
        let find = |dir: PathBuf| -> Result<_> {
            Ok(raw_paths(&dir)?.into_iter().find(|path| file_name(path) == name))
        };
        if let Some(path) = find(self.staging_dir())? {
            return self.remove_staged(&[&path]).map(|()| true);
        }
        let Some(path) = find(self.quarantine_dir())? else { return Ok(false) };
        remove_file(&path)?;
        remove_file(&beside(&path, REASON_SUFFIX))?;
        Ok(true)
    }
}

/// Lists the raw files in a directory. A link in its place has none, so none is deleted through it.
pub(crate) fn raw_paths(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = if is_real_dir(dir) { list_dir(dir)? } else { Vec::new() };
    paths.retain(|path| file_name(path).ends_with(RAW_SUFFIX));
    Ok(paths)
}
