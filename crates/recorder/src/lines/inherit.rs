//! Finds the authors of lines that other commits have had, in those commits' records.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use backtrail_attribution::{BLOCK, LONG_BLOCK, Line, Outline, Pool, Text};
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

    /// Adds files that lines are likely to have been moved from.
    pub(crate) fn look_first_in(&mut self, sources: impl Iterator<Item = String>) {
        for source in sources {
            self.sources.retain(|other| *other != source);
            self.sources.insert(0, source);
        }
        self.sources.truncate(MAX_SOURCES);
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
        let mut same = vec![None; open.len()];
        if let Some(twin) = files.iter().find(|file| hashes(**file).eq(wanted().map(|l| &l.hash)))
            && (trust == Trust::Expected || wanted().any(|line| line.weight > 0))
        {
            let places = same.iter_mut().zip(open).filter(|(_, open)| **open);
            places.zip(self.lines(*twin)).for_each(|((place, _), (.., credit))| *place = credit);
            if same.iter().flatten().count() == wanted().count() {
                return same;
            }
        }

        let pool = self.pool_of(files);
        let find = |enough| -> Vec<_> {
            let agree = |one: &Credit, other: &Credit| one.author.is(&other.author);
            let found = pool.find(text, open, &HashSet::new(), enough, agree).into_iter();
            same.iter()
                .zip(found)
                .map(|(same, found)| same.clone().or_else(|| found?.sure()))
                .collect()
        };
        let mut credits = find(BLOCK);
        // A short line needs no neighbours if only one author is known to have written it, unless
        // it is in a new block of which nothing is known.
        let (outline, counts) = (Outline::of(text), text.counts());
        for (at, line) in text.lines.iter().enumerate() {
            let is_in_strange_block =
                outline.owner(at).is_some_and(|top| open[top] && credits[top].is_none());
            if open[at]
                && credits[at].is_none()
                && line.weight > 0
                && counts[&line.hash] == 1
                && !is_in_strange_block
            {
                let mut all = pool.origins(line.hash);
                credits[at] =
                    all.next().filter(|first| all.all(|c| c.author.is(&first.author))).cloned();
            }
        }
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
