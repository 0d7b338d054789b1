//! Lines that have been in the work tree or in a commit before, and have come back.

use std::collections::{BTreeSet, HashMap, HashSet};

use backtrail_attribution::{BLOCK, Found, LONG_BLOCK, Pool, Text};

use super::moves::Removed;
use super::trace::Subject;
use super::{Pace, Tracer, Version, Writer};
use crate::Result;
use crate::lines::{FileDelta, Past, Store, path_key};

/// How many shelved versions of other files are searched.
const OTHERS_SEARCHED: usize = 16;

/// What is known so far of each line of a file.
#[derive(Clone)]
pub(super) struct Findings {
    pub(super) writers: Vec<Option<Writer>>,
    /// Who may have written a line that is still open.
    pub(super) doubts: Vec<Option<Writer>>,
}

impl Findings {
    pub(super) fn new(writers: Vec<Option<Writer>>) -> Self {
        Self { doubts: vec![None; writers.len()], writers }
    }

    pub(super) fn open(&self) -> Vec<bool> {
        self.writers.iter().map(Option::is_none).collect()
    }

    pub(super) fn is_settled(&self) -> bool {
        !self.writers.contains(&None)
    }

    /// Settles the open lines that a pool is sure of, notes its doubts, and says whether it
    /// settled any.
    ///
    /// A line that the file `had` already starts no block: it has been written once more.
    pub(super) fn absorb(
        &mut self,
        pool: &Pool<Writer>,
        text: &Text,
        had: &HashSet<u64>,
        enough: usize,
    ) -> bool {
        let was_open = self.open();
        let found = pool.find(text, &was_open, had, enough, Writer::eq);
        for (line, found) in found.into_iter().enumerate() {
            match found {
                Some(Found::Sure(writer)) => self.writers[line] = Some(writer),
                Some(Found::Perhaps(writer)) if enough <= BLOCK => {
                    self.doubts[line].get_or_insert(writer);
                }
                _ => {}
            }
        }
        self.open() != was_open
    }

    /// Settles the open lines that have only changed places: the file has each once, as before.
    pub(super) fn keep_reordered(&mut self, file: &FileDelta, old: &[Writer]) {
        let counts = [file.old.counts(), file.new.counts()];
        let is_single = |hash| counts.iter().all(|side| side.get(hash) == Some(&1));
        let lines = file.old.lines.iter().zip(old).filter(|(line, _)| line.weight > 0);
        let singles: HashMap<_, _> =
            lines.map(|(line, by)| (&line.hash, *by)).filter(|(hash, _)| is_single(hash)).collect();
        for (writer, line) in self.writers.iter_mut().zip(&file.new.lines) {
            *writer = writer.or(singles.get(&line.hash).copied());
        }
    }

    /// Turns what has been found since `before` into doubts, unless it is too much for chance.
    fn demand_weight(&mut self, before: &Self, text: &Text) {
        let lines = || (0..text.lines.len()).filter(|at| before.writers[*at].is_none());
        let weight = |at: usize| usize::from(text.lines[at].weight);
        let found: usize = lines().filter(|at| self.writers[*at].is_some()).map(weight).sum();
        let is_all = lines().map(weight).sum::<usize>() == found;
        if found < if is_all { BLOCK } else { LONG_BLOCK } {
            lines().for_each(|at| self.doubts[at] = self.writers[at].take().or(self.doubts[at]));
        }
    }
}

impl Tracer<'_> {
    /// A file's versions on the shelf, newest first, and in other work trees.
    pub(super) fn elsewhere<'b>(&'b self, key: &'b str) -> impl Iterator<Item = &'b Version> {
        let shelved = self.ledger.shelf.iter().rev().filter(move |shelved| shelved.path == key);
        let in_trees = self.ledger.trees.values().filter_map(move |tree| tree.files.get(key));
        shelved.map(|shelved| &shelved.version).chain(in_trees)
    }

    /// Settles the lines that are not `moved` but have come back, and names the files that may have
    /// had them.
    ///
    /// `passing` keeps the answer of [`Tracer::removed_in_passing`] for the subject's next file.
    pub(super) fn recall(
        &mut self,
        subject: &Subject,
        file: &FileDelta,
        moved: &Findings,
        passing: &mut Option<Removed>,
    ) -> Result<(Findings, BTreeSet<String>)> {
        let (mut findings, mut sources) = (moved.clone(), BTreeSet::new());
        if !findings.is_settled() {
            self.recall_versions(file, &mut findings, &mut sources)?;
        }
        if !findings.is_settled() {
            let passing = match passing {
                Some(known) => known,
                None => passing.insert(self.removed_in_passing(subject)?),
            };
            if findings.absorb(&passing.pool, &file.new, &file.old.hashes(), BLOCK) {
                sources.extend(passing.sources.iter().cloned());
            }
        }
        if !self.has_signs_of_git() {
            findings.demand_weight(moved, &file.new);
        } else if !findings.is_settled()
            && self.pace == Pace::Thorough
            && self.scene.may_involve_git()
        {
            // Git merges a change into a file that has another name by now.
            let pool = self.precedents.all_changes(self.recorder, &mut self.blobs)?;
            findings.absorb(pool, &file.new, &file.old.hashes(), BLOCK);
        }
        Ok((findings, sources))
    }

    fn recall_versions(
        &mut self,
        file: &FileDelta,
        findings: &mut Findings,
        sources: &mut BTreeSet<String>,
    ) -> Result<()> {
        let (text, had) = (&file.new, &file.old.hashes());
        let keys = BTreeSet::from([path_key(&file.path), path_key(file.old_path())]);
        let own: Vec<_> = keys.iter().flat_map(|key| self.elsewhere(key)).cloned().collect();
        // That one version has a line as committed says nothing against another's writer for it.
        let mut uncommitted = own.clone();
        uncommitted.iter_mut().for_each(|version| version.sources.clear());
        for versions in [&uncommitted, &own] {
            findings.absorb(&self.pool_of(versions)?, text, had, BLOCK);
        }
        sources.extend(own.into_iter().flat_map(|version| version.sources));

        // With no turn running, these could only tell the user's lines from older ones.
        if !findings.is_settled() && (self.pace == Pace::Thorough || self.scene.has_suspects()) {
            let mut pool = Pool::default();
            self.precedents.add_near(&mut pool, &mut self.blobs, &file.path)?;
            if self.scene.may_involve_git() {
                self.precedents.add_recent(
                    &mut pool,
                    self.recorder,
                    &mut self.blobs,
                    &file.path,
                )?;
                let recorded = Past::new(&self.records, None, []).pool(&[path_key(&file.path)])?;
                findings.absorb(&recorded.map(|_| Writer::Earlier), text, had, BLOCK);
            }
            findings.absorb(&pool, text, had, BLOCK);
        }
        if !findings.is_settled() {
            let others = self.ledger.shelf.iter().rev().filter(|one| !keys.contains(&one.path));
            let others: Vec<_> =
                others.take(OTHERS_SEARCHED).map(|one| one.version.clone()).collect();
            findings.absorb(&self.pool_of(&others)?, text, had, LONG_BLOCK);
        }
        Ok(())
    }

    /// Gathers the lines of some versions, but for those that were committed in that very file.
    fn pool_of(&mut self, versions: &[Version]) -> Result<Pool<Writer>> {
        let mut pool = Pool::default();
        for version in versions {
            let text = self.blobs.text(version.blob, Store::Steps)?.unwrap_or_default();
            let counts = |by: &Writer| *by != Writer::Earlier || !version.sources.is_empty();
            let lines = text.lines.iter().zip(version.writers());
            pool.add(lines.map(|(line, by)| (line.hash, Some(by).filter(counts))));
        }
        Ok(pool)
    }
}
