//! Finding records. Nothing here takes a lock, and only `verify` reads more than headers.

use std::cmp::Reverse;
use std::fs::File;
use std::path::PathBuf;
use std::time::SystemTime;

use backtrail_fs::{Context as _, list_dir};

use crate::header::Header;
use crate::lane::{file_name, is_real_dir, session_id_of};
use crate::{Error, Lane, Record, Result};

/// What could be read, and why the rest could not.
#[derive(Debug)]
pub struct Listing<T> {
    /// What was found.
    pub items: Vec<T>,
    /// One error for each thing that was skipped.
    pub unreadable: Vec<Error>,
}

impl<T> FromIterator<Result<T>> for Listing<T> {
    fn from_iter<I: IntoIterator<Item = Result<T>>>(results: I) -> Self {
        let mut listing = Self { items: Vec::new(), unreadable: Vec::new() };
        for result in results {
            match result {
                Ok(item) => listing.items.push(item),
                Err(error) => listing.unreadable.push(error),
            }
        }
        listing
    }
}

/// A session that a lane has a record of.
#[derive(Clone, Debug)]
pub struct Filed {
    /// The agent's name.
    pub agent: String,
    /// The agent's id for it.
    pub session_id: String,
    /// When any of its headers was last written, as exactly as the file system knows.
    pub changed_at: SystemTime,
}

impl Lane {
    /// A time that changes whenever a session comes, goes or gets a new header.
    pub fn changed_at(&self) -> Option<SystemTime> {
        self.records_dir().symlink_metadata().and_then(|found| found.modified()).ok()
    }

    /// Runs something that writes headers, and moves [`Self::changed_at`] on.
    ///
    /// That is done before too, for the process may be killed.
    pub(crate) fn changing<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let records = self.records_dir();
        let touch = || File::open(&records)?.set_modified(SystemTime::now());
        touch().context("touch", &records)?;
        let changed = change();
        touch().context("touch", &records)?;
        changed
    }

    /// Lists the sessions without opening anything of theirs.
    pub fn filed(&self) -> Result<Vec<Filed>> {
        let (records, mut filed) = (self.records_dir(), Vec::new());
        if !is_real_dir(&records) {
            return Ok(filed);
        }
        for entry in records.read_dir().context("list", &records)? {
            let entry = entry.context("list", &records)?;
            let name = entry.file_name();
            let names = name.to_str().and_then(|name| name.split_once('.'));
            // One that cannot be inspected has just been removed.
            if let Some((agent, id)) = names.filter(|(agent, _)| !agent.is_empty())
                && let Ok(changed_at) = entry.metadata().and_then(|found| found.modified())
            {
                filed.push(Filed { agent: agent.into(), session_id: id.into(), changed_at });
            }
        }
        Ok(filed)
    }

    /// Counts the sessions that have a header, without reading any.
    pub fn count(&self) -> Result<usize> {
        let has_header = |dir: &&PathBuf| Header::list(dir).is_ok_and(|all| !all.is_empty());
        Ok(self.session_dirs()?.iter().filter(has_header).count())
    }

    /// The latest readable generation of each session, most recently updated first.
    pub fn list(&self) -> Result<Listing<Record>> {
        self.find("")
    }

    /// Like [`Self::list`], for the sessions that have this id or, if none has, start with it.
    pub fn find(&self, id_or_prefix: &str) -> Result<Listing<Record>> {
        let mut dirs = self.session_dirs()?;
        dirs.retain(|dir| session_id_of(dir).unwrap_or_default().starts_with(id_or_prefix));
        let is_exact = |dir: &PathBuf| session_id_of(dir) == Some(id_or_prefix);
        if !id_or_prefix.is_empty() && dirs.iter().any(is_exact) {
            dirs.retain(is_exact);
        }
        let mut results = Vec::new();
        for dir in dirs {
            let headers = Header::list(&dir).unwrap_or_else(|error| {
                results.push(Err(error));
                Vec::new()
            });
            for path in headers.iter().rev() {
                results.push(Record::load(path));
                if results.last().is_some_and(Result::is_ok) {
                    break;
                }
            }
        }
        let mut listing: Listing<_> = results.into_iter().collect();
        listing.items.sort_by_key(|record| Reverse(record.summary().updated_at));
        Ok(listing)
    }

    /// The latest generation of one session, if it has been captured.
    pub fn latest(&self, agent: &str, session_id: &str) -> Result<Option<Record>> {
        let headers = Header::list(&self.session_dir(agent, session_id)?)?;
        headers.last().map(|path| Record::load(path)).transpose()
    }

    /// Every generation of one session, oldest first.
    pub fn generations(&self, agent: &str, session_id: &str) -> Result<Listing<Record>> {
        let headers = Header::list(&self.session_dir(agent, session_id)?)?;
        Ok(headers.iter().map(|path| Record::load(path)).collect())
    }

    /// Reads every generation through, and returns one error for each damaged file.
    ///
    /// It finds missing, shortened and shifted content, and unreadable headers and sidecars.
    pub fn verify(&self) -> Result<Vec<Error>> {
        let mut damage = Vec::new();
        for dir in self.session_dirs()? {
            let records: Listing<_> = match Header::list(&dir) {
                Ok(headers) => headers.iter().map(|path| Record::load(path)).collect(),
                Err(error) => [Err(error)].into_iter().collect(),
            };
            damage.extend(records.unreadable);
            // Generations share side files, and the latest has the most of each.
            let mut seen = std::collections::HashSet::new();
            for record in records.items.iter().rev() {
                let streams = record.header.streams().filter(|stream| seen.insert(&stream.id));
                damage.extend(streams.filter_map(|stream| record.file(stream).verify().err()));
            }
        }
        damage.extend(self.staged()?.unreadable);
        damage.extend(self.quarantined()?.unreadable);
        Ok(damage)
    }

    pub(crate) fn session_dirs(&self) -> Result<Vec<PathBuf>> {
        let mut dirs = list_dir(&self.records_dir())?;
        dirs.retain(|dir| !file_name(dir).starts_with('.'));
        Ok(dirs)
    }
}
