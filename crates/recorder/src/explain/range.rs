//! The commits of a pull request, and who wrote the lines that they add between them.

use std::collections::HashMap;
use std::rc::Rc;

use backtrail_checkpoint::record::LineRecord;
use backtrail_git::ObjectId;
use bstr::BString;

use crate::lines::{Blobs, Delta, FileDelta, Records, Sides, Trust, path_key};
use crate::{Author, Doubt, Error, Recorder, Result, ReviewedCommit};

/// The ends of a range.
pub(super) struct Ends {
    /// What the work is to be merged into.
    pub(super) target: ObjectId,
    /// Where it left that, unless the two share no history.
    pub(super) base: Option<ObjectId>,
    pub(super) tip: ObjectId,
}

impl Ends {
    /// Reads `A..B` or `A...B`, where a side that is left out is `HEAD`, or `A` alone.
    pub(super) fn parse(recorder: &Recorder, range: &str) -> Result<Self> {
        let repo = recorder.repo();
        let sides = range.split_once("...").or_else(|| range.split_once(".."));
        let resolve = |name: &str| {
            let name = if name.is_empty() && !range.is_empty() { "HEAD" } else { name };
            // To git, `^A` is a revision too.
            let found = if name.starts_with('^') { None } else { repo.resolve_commit(name)? };
            found.ok_or_else(|| Error::UnknownRevisions { revisions: name.into() })
        };
        if sides.is_some_and(|(_, tip)| tip.contains("..")) {
            return Err(Error::UnknownRevisions { revisions: range.into() });
        }
        let (target, tip) = sides.unwrap_or((range, "HEAD"));
        let (target, tip) = (resolve(target)?, resolve(tip)?);
        let ids = [target, tip].map(|id| id.to_string());
        let base = repo.git().arg("merge-base").args(ids).run_optional()?;
        let base = base.map(|id| ObjectId::from_hex(id.trim_ascii())).transpose()?;
        Ok(Self { target, base, tip })
    }
}

/// Finds the authors of the lines that a range adds.
pub(super) struct Credits<'a> {
    recorder: &'a Recorder,
    tip: ObjectId,
    commits: &'a [ReviewedCommit],
    records: Records,
    /// For each path, the positions of the commits that change it, with its blobs around each.
    touches: HashMap<BString, Vec<(usize, Sides)>>,
    /// The commits' records, by their positions.
    read: HashMap<usize, Option<Listed>>,
}

/// A record's lines, by path and number: their hashes and authors.
type Listed = HashMap<String, HashMap<usize, (u64, Author)>>;

impl<'a> Credits<'a> {
    pub(super) fn new(
        recorder: &'a Recorder,
        blobs: &mut Blobs,
        tip: ObjectId,
        commits: &'a [ReviewedCommit],
    ) -> Result<Self> {
        let mut touches = HashMap::<_, Vec<_>>::new();
        for (position, commit) in commits.iter().enumerate() {
            for change in Delta::changes_in(blobs, &commit.linked.commit)? {
                let (path, sides) = Delta::blobs_of(&change);
                touches.entry(path).or_default().push((position, sides));
            }
        }
        let records = Records::of(recorder.state());
        Ok(Self { recorder, tip, commits, records, touches, read: HashMap::new() })
    }

    /// The commits that change a path, oldest first.
    pub(super) fn commits_of(&self, path: &BString) -> Vec<ObjectId> {
        let touches = self.touches.get(path).into_iter().flatten();
        touches.map(|(position, _)| self.commits[*position].linked.id).collect()
    }

    /// The author of each line that the range adds to a file, in order.
    pub(super) fn authors(&mut self, blobs: &mut Blobs, file: &FileDelta) -> Result<Vec<Author>> {
        if file.added().next().is_none() {
            return Ok(Vec::new());
        }
        if let Some(authors) = self.of_sole_commit(blobs, file)? {
            return Ok(authors);
        }
        let blame = self.recorder.blame(Some(self.tip), &file.path)?;
        let author = |at| blame.lines.get(at).map(|line: &crate::BlamedLine| line.author.clone());
        Ok(file.added().map(|(at, _)| author(at).unwrap_or(Author::UNSETTLED)).collect())
    }

    /// If one commit made a file's whole change, its record answers with no walk through history.
    fn of_sole_commit(
        &mut self,
        blobs: &mut Blobs,
        file: &FileDelta,
    ) -> Result<Option<Vec<Author>>> {
        let Some(&[(position, sides)]) = self.touches.get(&file.path).map(Vec::as_slice) else {
            return Ok(None);
        };
        let ReviewedCommit { linked, missing, .. } = &self.commits[position];
        if sides != [file.before, file.after] || linked.commit.parents.len() > 1 {
            return Ok(None);
        }
        if !self.read.contains_key(&position) {
            let listed = match self.records.get(linked.id)? {
                Some(own) => Some(list(&own.lines)),
                None => (self.recorder)
                    .infer_record(
                        &self.records,
                        blobs,
                        linked.id,
                        &linked.commit,
                        Trust::Unrelated,
                    )?
                    .map(|inferred| list(&inferred)),
            };
            self.read.insert(position, listed);
        }
        let Some(listed) = &self.read[&position] else {
            let doubt = missing.first().cloned().map_or(Doubt::NoRecord, Doubt::MissingCheckpoint);
            return Ok(Some(file.added().map(|_| Author::Unknown(doubt.clone())).collect()));
        };
        let lines = listed.get(&path_key(&file.path));
        let authors = file.added().map(|(at, line)| {
            let (hash, author) = lines?.get(&(at + 1))?;
            (*hash == line.hash).then(|| author.clone())
        });
        Ok(authors.collect())
    }
}

fn list(record: &LineRecord) -> Listed {
    let turns: Vec<_> = record.turns.iter().cloned().map(Rc::new).collect();
    let files = record.files.iter().map(|file| {
        let lines = file.runs.iter().flat_map(|run| {
            let author = Author::of(run, &turns);
            (run.line as usize..).zip(run.hashes.iter().map(move |hash| (*hash, author.clone())))
        });
        (file.path.clone(), lines.collect())
    });
    files.collect()
}
