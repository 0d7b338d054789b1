//! Finds the authors of lines that other commits have had, in those commits' records.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use backtrail_attribution::{BLOCK, LONG_BLOCK, Line, Outline, Pool, Text};
use backtrail_checkpoint::CheckpointId;
use backtrail_checkpoint::record::FileLines;
use backtrail_git::{Commit, ObjectId, Repository};

use super::records::Record;
use super::{Author, Credit, Delta, FileDelta, Records, path_key};
use crate::{Recorder, Result};

/// A server's clock may be this far behind, in seconds.
const CLOCK_SKEW: i64 = 60 * 60;
/// Lines are looked for in the records of this many files that they may have left.
const MAX_SOURCES: usize = 32;

/// How much reason there is to think that lines come from recorded commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trust {
    /// Git put them there, or the commit is linked.
    Expected,
    /// Records have every line that the commit adds.
    Familiar,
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
    /// The commits that were built on it, and so cannot be where its lines are from.
    descendants: HashSet<ObjectId>,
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
        let (descendants, consulted, givers) = Default::default();
        Self { records, commit, sources, descendants, consulted, givers }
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
        let (mut credits, mut still_open) = (vec![None; open.len()], open.to_vec());
        if open.contains(&true) {
            let files = self.files(paths)?;
            credits = self.search(&files, text, open, trust);
            // What this file's records leave in doubt, those of another cannot settle.
            let lines = files.iter().flat_map(|file| self.lines(*file));
            let doubted: HashSet<_> =
                lines.filter(|(.., credit)| credit.is_none()).map(|(_, hash, _)| hash).collect();
            for (at, line) in text.lines.iter().enumerate() {
                still_open[at] &= credits[at].is_none() && !doubted.contains(&line.hash);
            }
        }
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
        self.authors(&paths_of(file), &file.new, open, trust)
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
            if let Entry::Vacant(place) = is_history.entry(record.commit) {
                let is_reached = recorder.repo().reaches(&commit.parents, record.commit)?;
                place.insert(is_reached);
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
            record.commit != id
                && record.lines.committed_at <= time.saturating_add(CLOCK_SKEW)
                && !self.descendants.contains(&record.commit)
        })
    }

    /// Finds the descendants that the clocks alone would let pass for earlier commits.
    pub(super) fn leave_out_descendants(&mut self, repo: &Repository, delta: &Delta) -> Result<()> {
        let Some((id, time)) = self.commit else { return Ok(()) };
        let mut doubtful = BTreeSet::new();
        for path in delta.files.iter().flat_map(|file| [&file.path, file.old_path()]) {
            for (record, _) in self.records.of_path(&path_key(path))? {
                if record.lines.committed_at >= time && self.may_precede(&record) {
                    doubtful.insert(record.commit);
                }
            }
        }
        if !doubtful.is_empty() {
            self.descendants.extend(repo.descendants(id, &Vec::from_iter(doubtful))?);
        }
        Ok(())
    }

    /// Whether records have every distinctive line that `delta` adds.
    pub(super) fn knows_all_of(&mut self, delta: &Delta) -> Result<bool> {
        for file in &delta.files {
            let pool = self.pool(&paths_of(file))?;
            if file.added().any(|(_, line)| line.weight > 0 && !pool.knows(line.hash)) {
                return Ok(false);
            }
        }
        Ok(true)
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
        let suffices = |weight: usize| weight >= if trust == Trust::Familiar { 1 } else { BLOCK };
        let weight = |line: &Line| usize::from(line.weight);
        // After a plain rebase, a record has these very lines.
        let mut same = vec![None; open.len()];
        if let Some(twin) = files.iter().find(|file| hashes(**file).eq(wanted().map(|l| &l.hash)))
            && (trust == Trust::Expected || suffices(wanted().map(weight).sum()))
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
        if known.len() >= unknown.len()
            && suffices(known.into_iter().map(weight).sum())
            && files.iter().any(has_landed)
        {
            credits
        } else {
            find(LONG_BLOCK)
        }
    }
}

fn paths_of(file: &FileDelta) -> Vec<String> {
    [&file.path].into_iter().chain(&file.previous_path).map(|path| path_key(path)).collect()
}
