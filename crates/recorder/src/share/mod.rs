//! Sharing checkpoints through a git remote or an S3 bucket.
//!
//! Nothing leaves until the user names a destination, and then only the checkpoints of commits that
//! have been pushed (`select`), each through the redactor once more (`gate`). What comes back
//! is screened before any of it is kept (`fetch`). Both directions first honour the destination's
//! purge markers.
//!
//! Git's `pre-push` hook cannot know whether the push will happen, so it only leaves a note
//! (`announce`), and the worker shares once git has finished (`background`).

mod absence;
pub(crate) mod announce;
mod background;
pub(crate) mod consent;
mod destination;
pub(crate) mod fetch;
mod gate;
pub(crate) mod memory;
mod push;
mod select;

use std::time::Duration;

use backtrail_checkpoint::CheckpointId;
use backtrail_fs::{Lock, ensure_private_dir};

pub use self::absence::{Absence, Absences};
pub(crate) use self::announce::announcements;
pub use self::background::Sharing;
pub use self::destination::Destination;
pub(crate) use self::destination::{Connection, View, is_general};
pub use self::fetch::Fetched;
pub(crate) use self::gate::places_of;
pub use self::push::{Outgoing, PushOptions, Pushed};
use crate::{Recorder, Result};

/// Long enough for another process's first push.
const PATIENCE: Duration = Duration::from_secs(600);

/// The copies of Entire's branch that `git fetch` makes.
const ENTIRE_TRACKING: &str = "refs/remotes/*/entire/checkpoints/v1";

/// A checkpoint that was left out, and why.
#[derive(Clone, Debug)]
pub struct Skipped {
    /// Its name.
    pub id: CheckpointId,
    /// What is wrong with it, worded like an error.
    pub reason: String,
}

impl Recorder {
    /// Becomes the one process that talks to destinations. Take it before the worker's lock.
    pub(crate) fn lock_sharing(&self) -> Result<Lock> {
        ensure_private_dir(&self.state().sharing())?;
        Ok(Lock::acquire(&self.state().lock("sharing"), PATIENCE)?)
    }
}
