//! Makes up the record of a commit that repeats recorded ones.

use backtrail_checkpoint::record::LineRecord;
use backtrail_checkpoint::trailer;
use backtrail_git::{Commit, ObjectId};
use bstr::ByteSlice as _;

use super::{Author, Blobs, Delta, Past, Records, Trust, describe_lines, path_key};
use crate::{Recorder, Result};

impl Recorder {
    /// Makes up the record of a commit that has none from the records of others, if they explain
    /// any of it.
    pub(crate) fn infer_record(
        &self,
        records: &Records,
        blobs: &mut Blobs,
        id: ObjectId,
        commit: &Commit,
        trust: Trust,
    ) -> Result<Option<LineRecord>> {
        if records.is_empty()? {
            return Ok(None);
        }
        let mut is_familiar = false;
        for change in Delta::changes_in(blobs, commit)? {
            is_familiar = is_familiar || records.mentions(&path_key(&change.path))?;
        }
        if !is_familiar {
            return Ok(None);
        }
        let delta = Delta::of_commit(blobs, commit)?;
        let record = self.repeat_records(records, id, commit, &delta, trust)?;
        let is_known = |run: &_| Author::of(run, &[]) == Author::Human || run.turn.is_some();
        let explains = record.files.iter().flat_map(|file| &file.runs).any(is_known);
        Ok((explains || !record.checkpoints.is_empty()).then_some(record))
    }

    /// Describes a commit as a repetition of recorded ones.
    pub(crate) fn repeat_records(
        &self,
        records: &Records,
        id: ObjectId,
        commit: &Commit,
        delta: &Delta,
        mut trust: Trust,
    ) -> Result<LineRecord> {
        let mut record = LineRecord::new(id.to_string(), commit.time);
        record.patch_id = delta.patch_id();
        let mut past = Past::of_commit(records, id, commit.time, delta);
        past.leave_out_descendants(self.repo(), delta)?;
        if trust == Trust::Unrelated && past.knows_all_of(delta)? {
            trust = Trust::Familiar;
        }
        let twins = past.twins(record.patch_id.as_deref())?;
        if !twins.is_empty() || commit.message.contains_str("This reverts commit ") {
            trust = Trust::Expected;
        }
        for named in trailer::ids(&commit.message) {
            if !records.with(named.as_str())?.is_empty() {
                trust = Trust::Expected;
            }
        }
        for file in &delta.files {
            describe_lines(&mut record, file, &past.authors_in(file, &file.is_added(), trust)?);
        }
        record.checkpoints.extend(past.links(self, commit, &twins)?);
        Ok(record)
    }
}
