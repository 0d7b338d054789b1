//! Finds what a later version of Backtrail has stored.
//!
//! Whatever needs such a file refuses it, but a listing skips it, and a new kind of file is never
//! opened. So `status` and `doctor` look for them.

use std::error::Error as StdError;
use std::path::Path;

use backtrail_checkpoint::record::DocumentError;
use backtrail_fs::{Newer, causes, describe, list_dir, refuse_newer};

use crate::{Problem, Recorder, StateDir, sentence};

pub(crate) const CODE: &str = "newer-format";
pub(crate) const UPGRADE: &str = "Upgrade Backtrail.";

/// The folders of the state that grow with every commit or session.
const GROWING: [&str; 2] = ["lines", "sessions"];

/// Whether the cause of an error is a newer format.
pub(crate) fn is_newer(error: &(dyn StdError + 'static)) -> bool {
    causes(error).any(|cause| {
        cause.is::<Newer>()
            || matches!(cause.downcast_ref(), Some(DocumentError::NewerFormat { .. }))
    })
}

/// The hint for a file that cannot be read: `usual`, unless it is whole and only too new.
pub(crate) fn hint_for(error: &(dyn StdError + 'static), usual: &str) -> String {
    if is_newer(error) { UPGRADE } else { usual }.into()
}

/// Says why one checkpoint of many was skipped, where there is no room for a hint of its own.
pub(crate) fn reason(error: &(dyn StdError + 'static)) -> String {
    describe(error) + if is_newer(error) { "; upgrade Backtrail" } else { "" }
}

impl Recorder {
    /// Looks through the bookkeeping of the clone and the user, as far as that is quick.
    pub(crate) fn newer_bookkeeping(&self) -> Vec<Problem> {
        let mut places = list_dir(self.state().path()).unwrap_or_default();
        places.retain(|path| !GROWING.iter().any(|name| path.ends_with(name)));
        places.extend(self.home().ok().map(|home| StateDir::of_user(&home).path().to_owned()));
        Vec::from_iter(report(places.iter().flat_map(|place| below(place)).collect()))
    }

    /// Looks through the rest of it.
    pub(crate) fn newer_records(&self) -> Vec<Problem> {
        let places = GROWING.map(|name| self.state().path().join(name));
        Vec::from_iter(report(places.iter().flat_map(|place| below(place)).collect()))
    }
}

/// Names the first, since after a downgrade there may be thousands.
fn report(found: Vec<backtrail_fs::Error>) -> Option<Problem> {
    let mut message = sentence(&describe(found.first()?));
    if found.len() > 1 {
        message += &format!(" It is one of {} such files.", found.len());
    }
    Some(Problem::new(CODE, message, UPGRADE))
}

fn below(path: &Path) -> Vec<backtrail_fs::Error> {
    // The two repositories check their objects themselves.
    if path.extension().is_some_and(|end| end == "git") {
        below(&path.join("state"))
    } else if path.extension().is_some_and(|end| end == "lock") {
        Vec::new()
    } else if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        list_dir(path).unwrap_or_default().iter().flat_map(|path| below(path)).collect()
    } else {
        Vec::from_iter(refuse_newer(path).err())
    }
}
