//! Raw bytes that wait to be captured.
//!
//! An entry is what one hook copied for one session: a raw file with a part for each source, and a
//! sidecar. It never changes, so removing it after a capture cannot lose newer bytes. Those go
//! into a later entry that continues it.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use backtrail_fs::schema::Time;
use backtrail_fs::{
    Document, list_dir, load_document, refuse_newer, remove_file, remove_leftovers, sync_dir,
};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cursor::{Cursor, Prefix};
use crate::lane::file_name;
use crate::raw::raw_paths;
use crate::{Error, Format, Lane, Listing, Result, Session};

pub(crate) const RAW_SUFFIX: &str = ".raw";
pub(crate) const SIDECAR_SUFFIX: &str = ".stage.json";
const OVERDUE_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Sidecar {
    pub(crate) agent: String,
    pub(crate) session_id: String,
    pub(crate) work_tree: OsString,
    pub(crate) branch: Option<String>,
    /// Rises strictly within a session, whatever the clock does.
    #[schemars(with = "Time")]
    pub(crate) staged_at: Timestamp,
    pub(crate) parts: Vec<Part>,
}

impl Document for Sidecar {
    const FORMAT: u32 = 1;
    const MAX_SIZE: u64 = 64 << 10;
}

/// The bytes of one source from the end of `base` to the end of `cursor`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Part {
    pub(crate) id: String,
    pub(crate) name: Option<String>,
    pub(crate) format: Format,
    /// For people who recover bytes by hand.
    pub(crate) source_path: String,
    /// Where it starts in the raw file.
    pub(crate) at: u64,
    pub(crate) base: Prefix,
    pub(crate) cursor: Cursor,
    /// Whether the source was found not to continue what was known of it.
    pub(crate) rewritten: bool,
}

impl Part {
    /// Its place in the raw file.
    pub(crate) fn range(&self) -> Range<u64> {
        self.at..self.at.saturating_add(self.cursor.kept.length - self.base.length)
    }

    /// Whether a capture read further in the same file while this was being staged.
    pub(crate) fn was_overtaken_by(&self, record: &Cursor) -> bool {
        let (ours, theirs) = (&self.cursor.stamp, &record.stamp);
        let is_later = theirs.modified > ours.modified
            || (theirs.modified == ours.modified && !self.rewritten);
        self.format != Format::Json
            && (&record.origin, theirs.inode) == (&self.cursor.origin, ours.inode)
            && is_later
            && record.kept.length > self.cursor.kept.length
            && !record.kept.starts_unlike(&self.cursor.kept)
    }
}

/// What one call of [`Lane::stage`] copied.
#[derive(Clone, Debug)]
pub struct Staged {
    pub(crate) path: PathBuf,
    pub(crate) sidecar: Sidecar,
}

impl Staged {
    /// Returns `None` if the entry has been drained since it was listed.
    pub(crate) fn load(path: PathBuf) -> Result<Option<Self>> {
        let problem = match load_document::<Sidecar>(&beside(&path, SIDECAR_SUFFIX))? {
            Some(sidecar) if sidecar.parts.iter().all(|p| p.base.length < p.cursor.kept.length) => {
                return Ok(Some(Self { path, sidecar }));
            }
            Some(_) => "its sidecar contradicts itself",
            None if path.symlink_metadata().is_err() => return Ok(None),
            None => "its sidecar is missing",
        };
        Err(Error::Damaged { path, problem })
    }

    /// The raw file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its length in bytes.
    pub fn size(&self) -> u64 {
        self.sidecar.parts.last().map_or(0, |part| part.range().end)
    }

    /// The session to hand to [`Lane::capture`] in order to drain it.
    pub fn session(&self) -> Session {
        let Sidecar { agent, session_id, work_tree, branch, .. } = &self.sidecar;
        let (agent, id, branch) = (agent.clone(), session_id.clone(), branch.clone());
        Session { agent, id, work_tree: work_tree.into(), branch }
    }

    /// When it was made.
    pub fn staged_at(&self) -> Timestamp {
        self.sidecar.staged_at
    }

    /// Whether it has waited for over a week. Age never deletes anything.
    pub fn is_overdue(&self, now: Timestamp) -> bool {
        is_overdue(self.staged_at(), now)
    }

    fn belongs_to(&self, session: &Session) -> bool {
        self.sidecar.agent == session.agent && self.sidecar.session_id == session.id
    }
}

impl Lane {
    /// What waits to be captured, oldest first.
    pub fn staged(&self) -> Result<Listing<Staged>> {
        let paths = raw_paths(&self.staging_dir())?.into_iter();
        let mut listing: Listing<_> = paths.filter_map(|p| Staged::load(p).transpose()).collect();
        listing.items.sort_by_key(Staged::staged_at);
        Ok(listing)
    }

    /// Each session with staged bytes, in the order in which to drain them.
    ///
    /// The overdue come first, then those with part of a main transcript before those with only
    /// subagents' and other side files, then the longest waiting. To drain the lane,
    /// [`Self::capture`] each of them. That needs no sources.
    pub fn staged_sessions(&self) -> Result<Listing<Session>> {
        let Listing { items: entries, unreadable } = self.staged()?;
        let now = Timestamp::now();
        let mut groups: Vec<Vec<Staged>> = Vec::new();
        for entry in entries {
            match groups.iter_mut().find(|group| entry.belongs_to(&group[0].session())) {
                Some(group) => group.push(entry),
                None => groups.push(vec![entry]),
            }
        }
        groups.sort_by_key(|group| {
            let mut parts = group.iter().flat_map(|entry| &entry.sidecar.parts);
            (!group[0].is_overdue(now), parts.all(|part| part.name.is_some()))
        });
        let items = groups.iter().filter_map(|group| Some(group.last()?.session())).collect();
        Ok(Listing { items, unreadable })
    }

    /// One session's readable entries, oldest first.
    pub(crate) fn staged_for(&self, session: &Session) -> Result<Vec<Staged>> {
        let mut entries = self.staged()?.items;
        entries.retain(|entry| entry.belongs_to(session));
        Ok(entries)
    }

    pub(crate) fn remove_staged(&self, raw_files: &[&Path]) -> Result<()> {
        if raw_files.is_empty() {
            return Ok(());
        }
        let _lock = self.hold_staging()?;
        for path in raw_files {
            remove_file(path)?;
        }
        // The header that says they are stored will forget them, so they must not come back.
        sync_dir(&self.staging_dir())?;
        self.tidy_staging()
    }

    /// Removes unfinished files, and sidecars that describe nothing. The caller holds the lock.
    pub(crate) fn tidy_staging(&self) -> Result<()> {
        let dir = self.staging_dir();
        remove_leftovers(&dir)?;
        for path in list_dir(&dir)? {
            let is_sidecar = file_name(&path).ends_with(SIDECAR_SUFFIX);
            if is_sidecar
                && beside(&path, RAW_SUFFIX).symlink_metadata().is_err()
                && refuse_newer(&path).is_ok()
            {
                remove_file(&path)?;
            }
        }
        Ok(())
    }
}

pub(crate) fn is_overdue(staged_at: Timestamp, now: Timestamp) -> bool {
    now.duration_since(staged_at) > OVERDUE_AFTER
}

/// The file of the same entry that has another suffix.
pub(crate) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let stem = file_name(path).split('.').next().unwrap_or_default();
    path.with_file_name(format!("{stem}{suffix}"))
}
