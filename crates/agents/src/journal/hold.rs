//! Takes a session's id in a journal's inventory, as its agent would.

use std::path::Path;

use backtrail_journal::{Claim, Error as Refusal, Partition, SessionId};

use super::layout;
use crate::{Error, Result};

/// Keeps an agent from a session that is being written, until it is dropped.
#[derive(Debug, Default)]
pub struct Hold(Option<Claim>);

impl Hold {
    pub(super) fn take(dir: &Path, transcript: &Path, is_new: bool) -> Result<Self> {
        match locate(dir, transcript).map(|(partition, id)| partition.create(&id)) {
            Some(Err(Refusal::Reserved(_))) => Err(Error::IdReserved),
            Some(claim) => Ok(Self(Some(claim?))),
            // An unknown workspace's inventory cannot be asked, so only a new id is surely free.
            None if is_new => Ok(Self(None)),
            None => Err(Error::IdReserved),
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        // A whole session is only unlocked. If an unfinished one stays, it is never listed.
        self.0.take().map(Claim::discard);
    }
}

/// Whether the inventory of `dir` passes over a transcript, as in an unfinished fork or deletion.
pub(super) fn is_hidden(dir: &Path, transcript: &Path) -> bool {
    locate(dir, transcript).is_some_and(|(partition, id)| {
        matches!(partition.select(Some(&id)), Err(Refusal::NotFound(_)))
    })
}

/// The partition and the id of a transcript, if it is one of the workspace `dir`.
fn locate(dir: &Path, transcript: &Path) -> Option<(Partition, SessionId)> {
    let partition = Partition::new(layout::home_of(transcript)?, dir).ok()?;
    let id = layout::session_of(transcript)?.parse().ok()?;
    layout::is_in(&partition, transcript).then_some((partition, id))
}
