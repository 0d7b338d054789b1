//! Keeps the clone's line records up to date with those in its checkpoints.

use std::rc::Rc;

use backtrail_fs::{Document, save_document, sync_file_system};
use backtrail_git::ObjectId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::records::{Record, Records};
use crate::problems::{ACKNOWLEDGE, describe};
use crate::{Problem, Recorder, Result, newer};

/// The records of more checkpoints than this, as after a fetch, are synced together.
const BULK: usize = 32;

/// The state of the checkpoints that has been copied.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Copied {
    version: Option<ObjectId>,
}

impl Document for Copied {
    const FORMAT: u32 = 1;
}

impl Recorder {
    /// Whether the records have all that the checkpoints say.
    pub(crate) fn records_are_current(&self) -> Result<bool> {
        Ok(self.copied()? == self.checkpoints().own().version()?)
    }

    /// Copies the records of the checkpoints that have changed. The caller is the worker.
    pub(crate) fn copy_records(&self) -> Result<()> {
        let (copied, version) = (self.copied()?, self.checkpoints().own().version()?);
        if copied == version {
            return Ok(());
        }
        let mut records = Records::of(self.state());
        let store = self.checkpoints().own().snapshot_at(version)?;
        let changed = match store.changed_since(copied)? {
            Some(changed) => changed,
            None => {
                let present = store.find("")?;
                records.forget(|id| present.binary_search(id).is_err())?;
                present
            }
        };
        records.is_in_bulk = changed.len() > BULK;
        let mut has_all = true;
        for id in changed {
            let read = store.read(&id);
            let read = read.and_then(|stored| stored.map(|one| one.line_records()).transpose());
            if read.is_ok() {
                self.problems().resolve(newer::CODE, id.as_str())?;
            }
            match read {
                Ok(None) => records.forget(|named| *named == id)?,
                Ok(Some(stored)) => {
                    for lines in stored {
                        let Ok(commit) = lines.commit.parse() else { continue };
                        // One that is here may know of links that this checkpoint's does not.
                        let knows_more = |known: Rc<Record>| {
                            known.lines.checkpoints.iter().any(|id| !lines.checkpoints.contains(id))
                        };
                        if !records.get(commit)?.is_some_and(knows_more) {
                            records.save(commit, &lines)?;
                        }
                    }
                }
                Err(error) => {
                    // A newer one is whole, so it is tried again, until an upgrade can read it.
                    let is_newer = newer::is_newer(&error);
                    has_all &= !is_newer;
                    let (code, hint) = match is_newer {
                        true => (newer::CODE, newer::UPGRADE),
                        false => ("checkpoint-damaged", ACKNOWLEDGE),
                    };
                    let message = format!("Some lines' authors are unknown: {}.", describe(&error));
                    self.problems().report(id.as_str(), &Problem::new(code, message, hint))?;
                }
            }
        }
        if records.is_in_bulk {
            sync_file_system(&self.state().lines())?;
        }
        if has_all { self.note_copied(version) } else { Ok(()) }
    }

    /// Notes that the records have all that one version of the checkpoints says.
    pub(crate) fn note_copied(&self, version: Option<ObjectId>) -> Result<()> {
        Ok(save_document(&self.state().lines().join("copied.json"), &Copied { version })?)
    }

    fn copied(&self) -> Result<Option<ObjectId>> {
        let copied: Option<Copied> =
            self.state().load(&self.state().lines().join("copied.json"))?;
        Ok(copied.unwrap_or_default().version)
    }
}
