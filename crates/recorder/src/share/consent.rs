//! Whether a destination is still the place that the user meant, and what it may do to this clone.

use std::path::PathBuf;

use backtrail_fs::{Document, ensure_private_dir, save_document};
use backtrail_git::{Attendance, Direction};
use backtrail_store_git::ENTIRE_BRANCH;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::memory::Memory;
use super::{Connection, Destination};
use crate::{Error, Recorder, Result};

/// Where the chosen remote led when it was chosen.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Choice {
    name: String,
    location: String,
}

impl Document for Choice {
    const FORMAT: u32 = 1;
}

impl Recorder {
    /// Notes that the user agrees to where the destination in the settings leads now.
    pub fn note_chosen_destination(&self) -> Result<()> {
        // A remote may be named before it is added. Until then `status` reports it.
        let Ok(Some(to)) = self.chosen_destination() else { return Ok(()) };
        ensure_private_dir(&self.state().sharing())?;
        let choice = Choice { name: to.name().into(), location: to.location() };
        Ok(save_document(&self.choice_path(), &choice)?)
    }

    /// Whether it is the destination in the settings.
    pub(crate) fn is_chosen(&self, destination: &Destination) -> bool {
        let chosen = self.chosen_destination().ok().flatten();
        chosen.is_some_and(|chosen| chosen.location() == destination.location())
    }

    /// Refuses a remote that has been given another URL. Its tracking branches are the old one's.
    pub(super) fn require_unmoved(&self, to: &Destination) -> Result<()> {
        match self.state().load::<Choice>(&self.choice_path())? {
            Some(Choice { name, location }) if name == to.name() => match to.location() {
                now if now == location => Ok(()),
                now => Err(Error::DestinationMoved { name, was: location, now }),
            },
            // The setting was written by hand.
            _ if self.is_chosen(to) => self.note_chosen_destination(),
            _ => Ok(()),
        }
    }

    /// Refuses a remote that would pass for a separate one only because it has never been fetched.
    pub(super) fn require_fetched(&self, to: &Destination, attendance: Attendance) -> Result<()> {
        let Some(name) = to.remote().filter(|name| *name != "origin") else { return Ok(()) };
        if self.tips_at(Some(name))?.is_empty()
            && let Connection::Git(remote) = self.connect(to, Direction::Push, attendance)?
            && remote.transport().refs(&["refs/heads/*"])?.keys().any(|one| one != ENTIRE_BRANCH)
        {
            return Err(Error::RemoteNotFetched { name: name.into() });
        }
        Ok(())
    }

    /// Whether a fetch carries out the purges at `from`. Anybody can leave a marker in a fork.
    pub(super) fn trusts(&self, from: &Destination, memory: &Memory) -> Result<bool> {
        Ok(memory.is_trusted
            || match self.settings().sharing().remote() {
                Some(_) => self.is_chosen(from),
                None => from.remote() == Some("origin") || Memory::places(self.state())?.is_empty(),
            })
    }

    fn choice_path(&self) -> PathBuf {
        self.state().sharing().join("choice.json")
    }
}
