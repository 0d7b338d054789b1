//! The search index of this repository, and the way from what it finds to the stores.

mod changes;
mod commits;
mod files;
mod images;
mod pairing;
pub(crate) mod shelves;
mod subagents;
mod turns;

use std::time::Duration;

use backtrail_corpus::Lane;
use backtrail_search::{Error as IndexError, Index, Progress, Shelf, Sources};

pub use self::changes::{ChangeSource, Changes, TurnChanges};
pub use self::commits::CommitLink;
pub(crate) use self::commits::{Announced, BRANCHES, SLACK};
pub use self::files::{ChangedFile, Omission};
pub(crate) use self::files::{is_env_file, redact_lines};
pub use self::images::TurnImages;
use self::shelves::{EntireShelf, OwnShelf};
pub use self::subagents::SessionSubagents;
pub use self::turns::SessionTurn;
use crate::{Error, Recorder, Result};

/// Long enough for another process to index some gigabytes.
const PATIENCE: Duration = Duration::from_secs(300);
/// Workers must not pile up behind a long update. Whoever reads the index next does the rest.
const BACKGROUND_PATIENCE: Duration = Duration::from_secs(5);

impl Recorder {
    /// Brings this repository's index up to date, and has `read` use it.
    ///
    /// If it turns out to be damaged, it is built anew and `read` runs again.
    pub fn with_index<T>(
        &self,
        progress: Progress,
        read: impl FnMut(&Index) -> Result<T>,
    ) -> Result<T> {
        let shelves: [&dyn Shelf; 2] = [&OwnShelf(self), &EntireShelf(self)];
        use_index(Sources { lane: &self.lane()?, shelves: &shelves }, progress, read)
    }

    /// Does the same for every repository of the user's, this one first.
    ///
    /// Of another's checkpoints, the index has those that it had when it was last used there.
    pub fn with_every_index<T>(
        &self,
        progress: Progress,
        mut read: impl FnMut(&Lane, &Index) -> Result<T>,
    ) -> Result<Vec<T>> {
        let own = self.lane()?;
        let mut results = vec![self.with_index(progress, |index| read(&own, index))?];
        for lane in self.lanes()?.iter().filter(|lane| lane.path() != own.path()) {
            let sources = Sources { lane, shelves: &[] };
            results.push(use_index(sources, progress, |index| read(lane, index))?);
        }
        Ok(results)
    }

    /// Adds what has been recorded or fetched. Entire's data, which no hook announces, can wait.
    pub(crate) fn update_index(&self) -> Result<()> {
        let sources = Sources { lane: &self.lane()?, shelves: &[&OwnShelf(self)] };
        match Index::current(sources, BACKGROUND_PATIENCE, &|_, _| {}) {
            Ok(_) | Err(IndexError::Busy { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Deletes this repository's index, for the next use to build it again.
    pub(crate) fn discard_index(&self) -> Result<()> {
        self.own_lanes()?.iter().try_for_each(|lane| Ok(Index::discard(lane)?))
    }

    /// Reads the whole index, and deletes it if it is damaged.
    pub(crate) fn verify_index(&self) -> Result<()> {
        match Index::open(&self.lane()?)?.map_or(Ok(()), |index| index.verify()) {
            Err(IndexError::Damaged) => self.discard_index(),
            verdict => Ok(verdict?),
        }
    }
}

fn use_index<T>(
    sources: Sources,
    progress: Progress,
    mut read: impl FnMut(&Index) -> Result<T>,
) -> Result<T> {
    let mut attempt = || read(&Index::current(sources, PATIENCE, progress)?);
    match attempt() {
        Err(Error::Index(IndexError::Damaged)) => {
            Index::discard(sources.lane)?;
            attempt()
        }
        result => result,
    }
}
