//! Carrying out a purge, here and at destinations. Each part can be repeated.

use std::collections::BTreeSet;

use backtrail_checkpoint::CheckpointId;
use backtrail_checkpoint::backend::ContentWriter;
use backtrail_fs::{PRIVATE_FILE, encode_document, write_atomic};
use backtrail_git::{Attendance, Direction};
use backtrail_redact::Redactor;

use super::audit::{Audit, Holder, Quarry, masked_document};
use super::marker::{Purge, Purged, Subject};
use crate::lines::Records;
use crate::share::{Connection, places_of};
use crate::{Destination, Recorder, Result, describe};

/// What a purge has done beyond this clone.
#[derive(Debug, Default)]
pub struct Purging {
    /// The destinations that have been cleaned, and have the marker.
    pub reached: Vec<String>,
    /// Those that still hold it. The next push to each tries again.
    pub unreached: Vec<Unreached>,
}

/// A place that could not be read or cleaned.
#[derive(Clone, Debug)]
pub struct Unreached {
    /// What it is.
    pub place: String,
    /// Why not, worded like an error.
    pub reason: String,
}

impl Recorder {
    /// Removes what `plan` has found from this clone and from `destinations`.
    pub fn purge(
        &self,
        quarry: &Quarry,
        plan: &Audit,
        destinations: &[Destination],
        attendance: Attendance,
    ) -> Result<Purging> {
        let _lock = self.lock_sharing()?;
        let subject = match quarry {
            Quarry::Secrets => unreachable!("only what is named can be purged"),
            Quarry::Value(value) => {
                self.learn_purged(value)?;
                let shared =
                    plan.findings.iter().filter(|it| matches!(it.holder, Holder::Destination(_)));
                Subject::Value {
                    checkpoints: shared.filter_map(|it| it.checkpoint.clone()).collect(),
                }
            }
            Quarry::Session(id) => Subject::Session(id.clone()),
            Quarry::Checkpoint(id) => Subject::Checkpoint(id.clone()),
        };
        let purge = Purge::new(subject);
        purge.save(self.state())?;
        if let Quarry::Session(id) = quarry {
            self.forget(id.as_str())?;
        }
        self.finish_purges()?;

        let mut purging = Purging::default();
        for to in destinations {
            let clean = || {
                let connection = self.connect(to, Direction::Push, attendance)?;
                self.exchange_purges(to, &connection, None, attendance)
            };
            match clean() {
                Ok(()) => purging.reached.push(to.name().into()),
                Err(error) => {
                    let error = to.failed(error);
                    purging
                        .unreached
                        .push(Unreached { place: to.name().into(), reason: describe(&error) });
                    self.note_outcome(to, &Err(error))?;
                }
            }
        }
        Ok(purging)
    }

    /// Masks a value that is nowhere yet in all that is recorded or shared from now on.
    pub fn purge_in_advance(&self, value: &[u8]) -> Result<()> {
        let _lock = self.lock_sharing()?;
        self.learn_purged(value)
    }

    /// The user's word also settles which value a teammate has purged.
    fn learn_purged(&self, value: &[u8]) -> Result<()> {
        self.remember_purged(&[value.into()])?;
        for purge in Purge::all(self.state())?.into_iter().filter(|one| !one.suspects.is_empty()) {
            Purge { suspects: BTreeSet::new(), ..purge }.save(self.state())?;
        }
        Ok(())
    }

    /// Whether a purge was cut off before this clone was clean.
    pub fn is_purging(&self) -> Result<bool> {
        Ok(Purge::all(self.state())?.iter().any(|purge| !purge.is_done))
    }

    /// Cleans this clone's stores for the purges that are not done, and counts the checkpoints.
    pub(crate) fn finish_purges(&self) -> Result<usize> {
        let mut open = Purge::all(self.state())?;
        open.retain(|purge| !purge.is_done);
        if open.is_empty() {
            return Ok(0);
        }
        let _worker = self.lock_worker()?;
        let (store, values) = (self.checkpoints().own(), self.purged_values()?);
        let mut purged = Purged::new(&[], values.as_ref());
        self.copy_records()?;
        let mut changed = BTreeSet::new();
        for purge in &open {
            let subject = &purge.marker.subject;
            let mut edit = |files: &_, folder: &str, writer: &mut dyn ContentWriter| {
                purged.edit(subject, files, folder, writer)
            };
            changed.extend(store.rewrite(&mut edit, subject.session())?);
            if let Some(branch) = self.entire_branch()? {
                branch.rewrite(&mut edit, subject.session(), None)?;
            }
            let mut records = Records::of(self.state());
            match (subject, &values) {
                (Subject::Session(id), _) => {
                    records.forget_prompts(id.as_str(), |lines| lines.forget(id))?;
                }
                (Subject::Checkpoint(id), _) => {
                    records.forget_prompts(id.as_str(), |lines| lines.forget_checkpoint(id))?;
                }
                (Subject::Value { .. }, Some(values)) => self.mask_outside_checkpoints(values)?,
                (Subject::Value { .. }, None) => {}
            }
        }
        store.destroy_unused()?;
        self.discard_index()?;
        self.note_copied(store.version()?)?;
        for purge in open {
            Purge { is_done: true, ..purge }.save(self.state())?;
        }
        Ok(changed.len())
    }

    /// Rewrites a destination without what one purge names, and leaves its marker there.
    pub(crate) fn purge_at(
        &self,
        to: &Destination,
        connection: &Connection,
        purge: &Purge,
        attendance: Attendance,
    ) -> Result<()> {
        let (subject, values) = (&purge.marker.subject, self.purged_values()?);
        let mut purged = Purged::new(&[], values.as_ref());
        let mut edit = |files: &_, folder: &str, writer: &mut dyn ContentWriter| {
            purged.edit(subject, files, folder, writer)
        };
        let marker = |changed: &[CheckpointId]| {
            let mut marker = purge.marker.clone();
            if let Subject::Value { checkpoints } = &mut marker.subject {
                checkpoints.extend(changed.iter().cloned());
            }
            encode_document(purge.name.as_ref(), &marker)
                .map_err(backtrail_checkpoint::Error::backend)
        };
        // The marker says that all is done, so it goes last.
        if let Some(branch) = self.entire_branch_at(to, attendance)? {
            branch.rewrite(&mut edit, subject.session(), None)?;
        }
        Ok(connection.rewrite(&mut edit, subject.session(), (&purge.name, &marker))?)
    }

    fn mask_outside_checkpoints(&self, values: &Redactor) -> Result<()> {
        for lane in self.own_lanes()? {
            if let Some(error) = lane.scrub(values, places_of)?.unreadable.into_iter().next() {
                return Err(error.into());
            }
        }
        for path in self.documents_with_text()? {
            if let Some((masked, _)) = masked_document(values, &path)? {
                write_atomic(&path, &masked, PRIVATE_FILE)?;
            }
        }
        Ok(())
    }
}
