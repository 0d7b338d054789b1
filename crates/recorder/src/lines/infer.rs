//! Makes up the record of a commit that repeats recorded ones.

use std::collections::BTreeMap;

use backtrail_attribution::pair_renames;
use backtrail_checkpoint::record::LineRecord;
use backtrail_checkpoint::trailer;
use backtrail_git::{Commit, ObjectId};
use bstr::ByteSlice as _;

use super::{
    Author, Blobs, Delta, Past, Records, Store, Trust, describe_lines, key_path, path_key,
};
use crate::{Recorder, Result};

/// A renamed file's former name is looked for in this many records.
const RECENT_RECORDS: usize = 8;
/// This many other files are considered as the source of a commit's lines.
const MAX_FILES: usize = 64;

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
        if !is_familiar && vanished_files(records, blobs, commit)?.is_empty() {
            return Ok(None);
        }
        let delta = Delta::of_commit(blobs, commit)?;
        let record = self.repeat_records(records, blobs, id, commit, &delta, trust)?;
        let is_known = |run: &_| Author::of(run, &[]) == Author::Human || run.turn.is_some();
        let explains = record.files.iter().flat_map(|file| &file.runs).any(is_known);
        Ok((explains || !record.checkpoints.is_empty()).then_some(record))
    }

    /// Describes a commit as a repetition of recorded ones.
    pub(crate) fn repeat_records(
        &self,
        records: &Records,
        blobs: &mut Blobs,
        id: ObjectId,
        commit: &Commit,
        delta: &Delta,
        mut trust: Trust,
    ) -> Result<LineRecord> {
        let mut record = LineRecord::new(id.to_string(), commit.time);
        record.patch_id = delta.patch_id();
        let mut past = Past::of_commit(records, id, commit.time, delta);
        past.leave_out_descendants(self.repo(), delta)?;
        past.look_first_in(former_names(records, blobs, commit, delta)?.into_iter());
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

/// Lists some recorded files from which a commit may have taken lines, without reading any.
pub(super) fn possible_sources(
    records: &Records,
    blobs: &mut Blobs,
    commit: &Commit,
) -> Result<Vec<String>> {
    if records.last_by(commit.time, 1)?.is_empty() {
        return Ok(Vec::new());
    }
    let changes = Delta::changes_in(blobs, commit)?;
    let changed = changes.iter().filter(|change| change.before.is_some()).take(MAX_FILES);
    let vanished = vanished_files(records, blobs, commit)?.into_keys();
    Ok(changed.map(|change| path_key(&change.path)).chain(vanished).collect())
}

/// Finds what a commit's files were called in recorded commits, if another commit renamed them.
fn former_names(
    records: &Records,
    blobs: &mut Blobs,
    commit: &Commit,
    delta: &Delta,
) -> Result<Vec<String>> {
    let (mut names, mut olds) = (Vec::new(), Vec::new());
    for (name, blob) in vanished_files(records, blobs, commit)? {
        olds.push(blobs.text(Some(blob), Store::Repo)?.unwrap_or_default());
        names.push(name);
    }
    let changed = delta.files.iter().filter(|file| file.before.is_some());
    let news: Vec<_> = changed.map(|file| &*file.new).collect();
    let pairs = pair_renames(&Vec::from_iter(olds.iter().map(|text| &**text)), &news);
    Ok(pairs.into_iter().map(|(old, _)| names[old].clone()).collect())
}

/// Lists the files that were recorded shortly before a commit and are not in it, with their blobs.
fn vanished_files(
    records: &Records,
    blobs: &mut Blobs,
    commit: &Commit,
) -> Result<BTreeMap<String, ObjectId>> {
    let recent = records.last_by(commit.time, RECENT_RECORDS)?;
    let files = recent.iter().flat_map(|one| one.lines.files.iter().map(|f| (one.commit, &f.path)));
    let mut vanished = BTreeMap::new();
    for (id, key) in files.take(MAX_FILES) {
        let path = key_path(key);
        if !vanished.contains_key(key)
            && blobs.find(Some(commit.tree), &path, Store::Repo)?.is_none()
        {
            vanished.extend(blobs.find_in(Some(id), &path)?.map(|blob| (key.clone(), blob)));
        }
    }
    Ok(vanished)
}
