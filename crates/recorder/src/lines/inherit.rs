//! Finds the authors of lines that other commits have had, in those commits' records.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use backtrail_attribution::{BLOCK, Found, LONG_BLOCK, Line, Pool, Text};
use backtrail_checkpoint::record::{FileLines, LineRecord};
use backtrail_checkpoint::{CheckpointId, trailer};
use backtrail_git::{Commit, ObjectId};
use bstr::ByteSlice as _;

use super::records::Record;
use super::{Author, Blobs, Credit, Delta, FileDelta, Records, describe_lines, path_key};
use crate::{Recorder, Result};

/// A server's clock may be this far behind, in seconds.
const CLOCK_SKEW: i64 = 24 * 60 * 60;
/// Lines are looked for in the records of this many files that they may have left.
const MAX_SOURCES: usize = 32;

/// How much reason there is to think that lines come from recorded commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trust {
    /// Git put them there, or the commit is linked.
    Expected,
    /// None: somebody else may have written the same.
    Unrelated,
}

/// A search in the records, for one commit or for what is uncommitted.
pub(crate) struct Past<'a> {
    records: &'a Records,
    /// The commit, with its time.
    commit: Option<(ObjectId, i64)>,
    /// The files that lines may have been moved from.
    sources: Vec<String>,
    /// The records that have been consulted, which a [`Credit`] counts through.
    consulted: Vec<Rc<Record>>,
    /// Those that have given a line to a turn.
    givers: BTreeSet<(usize, CheckpointId)>,
}

impl<'a> Past<'a> {
    pub(crate) fn new(
        records: &'a Records,
        commit: Option<(ObjectId, i64)>,
        sources: impl IntoIterator<Item = String>,
    ) -> Self {
        let sources = sources.into_iter().take(MAX_SOURCES).collect();
        Self { records, commit, sources, consulted: Vec::new(), givers: BTreeSet::new() }
    }

    pub(crate) fn of_commit(records: &'a Records, id: ObjectId, time: i64, delta: &Delta) -> Self {
        let losers = delta.files.iter().filter(|file| file.removed().next().is_some());
        Self::new(records, Some((id, time)), losers.map(|file| path_key(file.old_path())))
    }

    /// Gathers the lines that records have for some files.
    pub(crate) fn pool(&mut self, paths: &[String]) -> Result<Pool<Credit>> {
        let files = self.files(paths)?;
        Ok(self.pool_of(&files))
    }

    /// Finds the author of each `open` line of the file that has had these `paths`.
    pub(crate) fn authors(
        &mut self,
        paths: &[String],
        text: &Text,
        open: &[bool],
        trust: Trust,
    ) -> Result<Vec<Author>> {
        let mut credits = vec![None; open.len()];
        if open.contains(&true) {
            let files = self.files(paths)?;
            credits = self.search(&files, text, open, trust);
        }
        let still_open: Vec<_> =
            open.iter().zip(&credits).map(|(o, c)| *o && c.is_none()).collect();
        if still_open.contains(&true) {
            let others = self.sources.iter().filter(|source| !paths.contains(source));
            let files = self.files(&others.cloned().collect::<Vec<_>>())?;
            let moved = self.search(&files, text, &still_open, trust);
            credits = credits.into_iter().zip(moved).map(|(own, moved)| own.or(moved)).collect();
        }
        for (credit, line) in credits.iter().zip(&text.lines) {
            if let Some(Credit { author: Author::Agent(turn), record }) = credit
                && line.weight > 0
            {
                self.givers.extend(turn.checkpoint_id.clone().map(|id| (*record, id)));
            }
        }
        Ok(credits.into_iter().map(|c| c.map_or(Author::UNSETTLED, |c| c.author)).collect())
    }

    /// The same for the added lines of a commit's file.
    pub(crate) fn authors_in(
        &mut self,
        file: &FileDelta,
        open: &[bool],
        trust: Trust,
    ) -> Result<Vec<Author>> {
        let paths = [&file.path].into_iter().chain(&file.previous_path).map(|path| path_key(path));
        self.authors(&paths.collect::<Vec<_>>(), &file.new, open, trust)
    }

    /// The checkpoints whose work the commit repeats.
    ///
    /// Work that was in its history already has only been moved or restored, which is no link.
    pub(crate) fn links(
        &self,
        recorder: &Recorder,
        commit: &Commit,
        twins: &[Rc<Record>],
    ) -> Result<BTreeSet<CheckpointId>> {
        let givers = self.givers.iter().map(|(record, id)| (&self.consulted[*record], id));
        let twins =
            twins.iter().flat_map(|twin| twin.lines.checkpoints.iter().map(move |id| (twin, id)));
        let (mut links, mut is_history) = (BTreeSet::new(), HashMap::new());
        for (record, id) in givers.chain(twins) {
            if links.contains(id) || !record.lines.checkpoints.contains(id) {
                continue;
            }
            if !is_history.contains_key(&record.commit) {
                let is_reached = recorder.repo().reaches(&commit.parents, record.commit)?;
                is_history.insert(record.commit, is_reached);
            }
            if !is_history[&record.commit] {
                links.insert(id.clone());
            }
        }
        Ok(links)
    }

    /// The records of other commits that make the same change.
    pub(crate) fn twins(&self, patch_id: Option<&str>) -> Result<Vec<Rc<Record>>> {
        let mut twins = patch_id.map_or(Ok(Vec::new()), |id| self.records.with(id))?;
        twins.retain(|twin| self.may_precede(twin));
        Ok(twins)
    }

    fn may_precede(&self, record: &Record) -> bool {
        self.commit.is_none_or(|(id, time)| {
            record.commit != id && record.lines.committed_at <= time.saturating_add(CLOCK_SKEW)
        })
    }

    /// Lists the records of some files, newest first, as positions of the record and of the file.
    fn files(&mut self, paths: &[String]) -> Result<Vec<(usize, usize)>> {
        let mut files = Vec::new();
        for path in paths {
            for (record, file) in self.records.of_path(path)? {
                if self.may_precede(&record) {
                    let known = self.consulted.iter().position(|one| one.commit == record.commit);
                    files.push((known.unwrap_or(self.consulted.len()), file));
                    self.consulted.extend(known.is_none().then_some(record));
                }
            }
        }
        Ok(files)
    }

    fn file(&self, (record, file): (usize, usize)) -> &FileLines {
        &self.consulted[record].lines.files[file]
    }

    /// The lines of one file in one record, with their numbers.
    fn lines(&self, at: (usize, usize)) -> impl Iterator<Item = (u64, u64, Option<Credit>)> {
        self.file(at).runs.iter().flat_map(move |run| {
            let author = Author::of(run, &self.consulted[at.0].turns);
            let credit = (author != Author::UNSETTLED).then_some(Credit { author, record: at.0 });
            run.hashes
                .iter()
                .zip(run.line.into()..)
                .map(move |(hash, n)| (n, *hash, credit.clone()))
        })
    }

    fn pool_of(&self, files: &[(usize, usize)]) -> Pool<Credit> {
        let mut pool = Pool::default();
        for file in files {
            let lines: Vec<_> = self.lines(*file).collect();
            for hunk in lines.chunk_by(|one, next| one.0 + 1 == next.0) {
                pool.add(hunk.iter().map(|(_, hash, credit)| (*hash, credit.clone())));
            }
        }
        pool
    }

    fn search(
        &self,
        files: &[(usize, usize)],
        text: &Text,
        open: &[bool],
        trust: Trust,
    ) -> Vec<Option<Credit>> {
        let wanted =
            || text.lines.iter().zip(open).filter(|(_, open)| **open).map(|(line, _)| line);
        let hashes = |file| self.file(file).runs.iter().flat_map(|run| &run.hashes);
        // After a plain rebase, a record has these very lines.
        if let Some(same) = files.iter().find(|file| hashes(**file).eq(wanted().map(|l| &l.hash)))
            && (trust == Trust::Expected || wanted().any(|line| line.weight > 0))
        {
            let mut credits = self.lines(*same).map(|(_, _, credit)| credit);
            return open.iter().map(|open| if *open { credits.next()? } else { None }).collect();
        }

        let pool = self.pool_of(files);
        let find = |enough| -> Vec<_> {
            let agree = |one: &Credit, other: &Credit| one.author.is(&other.author);
            let found = pool.find(text, open, |_| true, enough, agree).into_iter();
            found.map(|found| found.and_then(Found::sure)).collect()
        };
        let credits = find(BLOCK);
        if trust == Trust::Expected {
            return credits;
        }
        // A squash is mostly the work of the commits in it, and has most of the last one's.
        let weighty = wanted().filter(|line| line.weight > 0);
        let (known, unknown): (Vec<&Line>, Vec<_>) =
            weighty.partition(|line| pool.knows(line.hash));
        let present: BTreeSet<_> = wanted().map(|line| line.hash).collect();
        let has_landed = |file: &(usize, usize)| {
            let landed = hashes(*file).filter(|hash| present.contains(hash)).count();
            landed > 0 && landed * 2 >= hashes(*file).count()
        };
        if known.len() >= unknown.len() && files.iter().any(has_landed) {
            credits
        } else {
            find(LONG_BLOCK)
        }
    }
}

impl Recorder {
    /// Makes up the record of a commit that has none from the records of others, if they explain
    /// any of it.
    pub(crate) fn infer_record(
        &self,
        records: &Records,
        blobs: &mut Blobs,
        id: ObjectId,
        commit: &Commit,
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
        let record = self.repeat_records(records, id, commit, &delta)?;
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
    ) -> Result<LineRecord> {
        let mut record = LineRecord::new(id.to_string(), commit.time);
        record.patch_id = delta.patch_id();
        let mut past = Past::of_commit(records, id, commit.time, delta);
        let twins = past.twins(record.patch_id.as_deref())?;
        let is_revert = commit.message.contains_str("This reverts commit ");
        let mut trust =
            if twins.is_empty() && !is_revert { Trust::Unrelated } else { Trust::Expected };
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
