//! The net change of a range of commits, beside the turns that made it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::rc::Rc;

use backtrail_agents::Effect;
use backtrail_checkpoint::record::LineTurn;
use backtrail_checkpoint::{CheckpointId, PersistentStore as _};
use backtrail_git::{Change, Mode, ObjectId};
use bstr::BString;
use schemars::JsonSchema;

use super::hunk::Comparison;
use super::range::{Credits, Ends};
use super::turn::is_prompt_of;
use super::why::content_of;
use super::{Hunk, TurnReading};
use crate::lines::{Blobs, Delta, FileDelta, Store};
use crate::{Author, LinkedCommit, Recorder, Result, Share};

/// What a reviewer needs to know of a range.
#[derive(Debug)]
pub struct Review {
    /// The commit that the change is measured from, unless the two ends share no history.
    pub base: Option<ObjectId>,
    /// The commit that it ends at.
    pub tip: ObjectId,
    /// The commits, oldest first.
    pub commits: Vec<ReviewedCommit>,
    /// The ids of the sessions behind them.
    pub sessions: BTreeSet<String>,
    /// Who wrote the added lines.
    pub share: Share,
    /// The turns that wrote any of those, in the order of their commits and conversations.
    pub turns: Vec<ReviewedTurn>,
    /// The files that differ, in path order.
    pub files: Vec<ReviewedFile>,
}

/// A commit of the range.
#[derive(Debug)]
pub struct ReviewedCommit {
    /// The commit and its links.
    pub linked: LinkedCommit,
    /// Those of its checkpoints that this clone lacks.
    pub missing: Vec<CheckpointId>,
    /// Its checkpoints' prompts that no added line goes back to, such as one to delete a file.
    pub other_prompts: Vec<String>,
}

/// A turn that wrote some of the added lines.
#[derive(Debug)]
pub struct ReviewedTurn {
    /// Which it is.
    pub turn: Rc<LineTurn>,
    /// Its prompt, and where to read on.
    pub reading: TurnReading,
    /// The shell commands that it and its subagents ran.
    pub commands: Vec<RanCommand>,
    /// How many of the lines it wrote.
    pub lines: u64,
}

/// A shell command of an agent's.
#[derive(Debug, serde::Serialize, JsonSchema)]
pub struct RanCommand {
    /// Its text.
    pub command: String,
    /// Whether it failed or was refused.
    pub failed: bool,
}

/// What became of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "they are git's words")]
pub enum FileStatus {
    Added,
    Modified,
    Renamed,
    Deleted,
    Submodule,
}

impl FileStatus {
    pub(crate) fn of(file: &FileDelta) -> Self {
        match (file.before, file.after) {
            _ if file.previous_path.is_some() => Self::Renamed,
            (None, _) => Self::Added,
            (_, None) => Self::Deleted,
            _ => Self::Modified,
        }
    }
}

/// One file's net change.
#[derive(Debug)]
pub struct ReviewedFile {
    /// Its path.
    pub path: BString,
    /// Its old path, if it was renamed.
    pub previous_path: Option<BString>,
    /// What became of it.
    pub status: FileStatus,
    /// Its old and new modes, if they differ.
    pub modes: Option<[Mode; 2]>,
    /// Whether it counts as a whole: it is binary, very large or in Git LFS.
    pub is_whole: bool,
    /// Whether this clone lacks a version of it, as a partial clone may.
    pub is_incomplete: bool,
    /// The commits that change it, oldest first.
    pub commits: Vec<ObjectId>,
    /// Its changes. A file that counts as a whole has none.
    pub hunks: Vec<Hunk>,
    /// The authors of its added lines, in order.
    pub stretches: Vec<Stretch>,
}

/// Adjacent added lines with one author.
#[derive(Debug)]
pub struct Stretch {
    /// Their numbers in the new file, from 1.
    pub lines: RangeInclusive<usize>,
    /// Who wrote them.
    pub author: Author,
    /// For an agent, the position of its turn in [`Review::turns`].
    pub turn: Option<usize>,
}

impl Stretch {
    /// How many lines it has.
    pub fn count(&self) -> u64 {
        (self.lines.end() - self.lines.start() + 1) as u64
    }
}

impl ReviewedFile {
    /// The stretches that lie in one of its hunks.
    pub fn stretches_in(&self, hunk: &Hunk) -> &[Stretch] {
        let before = |end| self.stretches.partition_point(|one| *one.lines.start() <= end);
        &self.stretches[before(hunk.new.start)..before(hunk.new.end)]
    }
}

impl Recorder {
    /// Explains what `B` adds to `A`, from their merge base on, given as `A..B` or `A...B`.
    ///
    /// `A` alone is `A..HEAD`. `progress` is told how many files are done, and of how many.
    pub fn review(&self, range: &str, progress: &mut dyn FnMut(usize, usize)) -> Result<Review> {
        let Ends { target, base, tip } = Ends::parse(self, range)?;
        self.review_of(self.log(&[format!("{target}..{tip}")], None)?, base, tip, progress)
    }

    /// Explains what one commit adds to its first parent. A merge brings its commits along.
    pub fn review_one(&self, commit: &LinkedCommit) -> Result<Review> {
        let (base, tip) = (commit.commit.parents.first().copied(), commit.id);
        if let Some(parent) = base
            && self.repo().resolve_commit(&parent.to_string())?.is_none()
        {
            return Err(crate::Error::NoParent { commit: tip });
        }
        let range = base.map_or_else(|| tip.to_string(), |base| format!("{base}..{tip}"));
        self.review_of(self.log(&[range], None)?, base, tip, &mut |_, _| {})
    }

    fn review_of(
        &self,
        newest_first: impl Iterator<Item = Result<LinkedCommit>>,
        base: Option<ObjectId>,
        tip: ObjectId,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Review> {
        let (mut commits, mut sessions) = (Vec::new(), BTreeSet::new());
        for linked in newest_first {
            commits.push(self.review_commit(linked?, &mut sessions)?);
        }
        commits.reverse();

        let mut blobs = Blobs::new(self);
        let (old, new) = (blobs.tree_of(base)?, blobs.tree_of(Some(tip))?);
        let changes = blobs.changes(old, new, Store::Repo)?;
        let delta = Delta::of_changes(&mut blobs, &changes)?;
        let mut credits = Credits::new(self, &mut blobs, tip, &commits)?;
        let mut files = Vec::new();
        for file in &delta.files {
            progress(files.len(), delta.files.len());
            files.push(review_file(&mut blobs, &mut credits, &changes, file)?);
        }
        files.extend(changes.iter().filter_map(|change| submodule(&credits, change)));
        files.sort_by(|one, other| one.path.cmp(&other.path));

        let turns = self.review_turns(&commits, &mut files)?;
        for commit in &mut commits {
            let is_told = |prompt: &String| turns.iter().any(|one| is_prompt_of(&one.turn, prompt));
            commit.other_prompts.retain(|prompt| !is_told(prompt));
        }
        sessions.extend(turns.iter().map(|one| one.turn.session_id.to_string()));
        let mut share = Share::default();
        for stretch in files.iter().flat_map(|file| &file.stretches) {
            share.add(stretch.author.kind(), stretch.count());
        }
        Ok(Review { base, tip, commits, sessions, share, turns, files })
    }

    fn review_commit(
        &self,
        linked: LinkedCommit,
        sessions: &mut BTreeSet<String>,
    ) -> Result<ReviewedCommit> {
        let (mut missing, mut other_prompts) = (Vec::new(), Vec::new());
        for id in &linked.checkpoints {
            let Some(checkpoint) = self.checkpoints().read(id)? else {
                missing.push(id.clone());
                continue;
            };
            for session in checkpoint.sessions() {
                sessions.insert(session.record.session_id.to_string());
                other_prompts
                    .extend(checkpoint.prompts(session.slot)?.iter().map(|p| p.to_string()));
            }
        }
        Ok(ReviewedCommit { linked, missing, other_prompts })
    }

    /// Reads each turn that wrote a stretch once, and tells the stretches which is theirs.
    fn review_turns(
        &self,
        commits: &[ReviewedCommit],
        files: &mut [ReviewedFile],
    ) -> Result<Vec<ReviewedTurn>> {
        let key = |turn: &LineTurn| (turn.session_id.to_string(), turn.turn_id.clone());
        let mut order = HashMap::new();
        for id in commits.iter().flat_map(|commit| &commit.linked.checkpoints) {
            let next = order.len();
            order.entry(id).or_insert(next);
        }
        let stretches = files.iter().flat_map(|file| &file.stretches);
        let mut found: Vec<_> = stretches.filter_map(|one| one.author.turn().cloned()).collect();
        found.sort_by_cached_key(|turn| {
            let commit = turn.checkpoint_id.as_ref().and_then(|id| order.get(id).copied());
            (commit, turn.session_id.to_string(), turn.transcript_start)
        });
        let mut seen = HashSet::new();
        found.retain(|turn| seen.insert(key(turn)));

        let positions: HashMap<_, _> = found.iter().map(|turn| key(turn)).zip(0..).collect();
        let mut turns =
            found.into_iter().map(|turn| self.review_turn(turn)).collect::<Result<Vec<_>>>()?;
        for stretch in files.iter_mut().flat_map(|file| &mut file.stretches) {
            stretch.turn = stretch.author.turn().map(|turn| positions[&key(turn)]);
            if let Some(position) = stretch.turn {
                turns[position].lines += stretch.count();
            }
        }
        Ok(turns)
    }

    fn review_turn(&self, turn: Rc<LineTurn>) -> Result<ReviewedTurn> {
        let mut commands = Vec::new();
        let reading = self.read_turn(&turn, &mut |agent, _, message| {
            for call in &message.tool_calls {
                if let Effect::Command(command) = agent.effect(call) {
                    commands.push(RanCommand { command: command.into(), failed: call.is_error });
                }
            }
        })?;
        Ok(ReviewedTurn { turn, reading, commands, lines: 0 })
    }
}

fn review_file(
    blobs: &mut Blobs,
    credits: &mut Credits,
    changes: &[Change],
    file: &FileDelta,
) -> Result<ReviewedFile> {
    let is_whole = file.old.is_whole || file.new.is_whole;
    let mut hunks = Vec::new();
    if !is_whole && !file.is_incomplete && file.before != file.after {
        let old = content_of(blobs, file.before, Store::Repo)?;
        let new = content_of(blobs, file.after, Store::Repo)?;
        hunks = Comparison::aligned(&old, &new, &file.alignment).hunks();
    }
    let mut stretches: Vec<Stretch> = Vec::new();
    let authors = if file.is_incomplete { Vec::new() } else { credits.authors(blobs, file)? };
    for ((position, _), author) in file.added().zip(authors) {
        let is_same =
            |last: &Author| *last == author || (last.turn().is_some() && last.is(&author));
        match stretches.last_mut() {
            Some(last) if *last.lines.end() == position && is_same(&last.author) => {
                last.lines = *last.lines.start()..=position + 1;
            }
            _ => stretches.push(Stretch { lines: position + 1..=position + 1, author, turn: None }),
        }
    }
    let change = |path: &BString| {
        changes.binary_search_by(|change| change.path.cmp(path)).ok().map(|at| &changes[at])
    };
    let before = change(file.old_path()).and_then(|change| change.before);
    let modes = before.zip(change(&file.path).and_then(|change| change.after));
    Ok(ReviewedFile {
        path: file.path.clone(),
        previous_path: file.previous_path.clone(),
        status: FileStatus::of(file),
        modes: modes.map(|(old, new)| [old.mode, new.mode]).filter(|[old, new]| old != new),
        is_whole,
        is_incomplete: file.is_incomplete,
        commits: credits.commits_of(&file.path),
        hunks,
        stretches,
    })
}

fn submodule(credits: &Credits, change: &Change) -> Option<ReviewedFile> {
    (Delta::blobs_of(change).1 == [None; 2]).then(|| ReviewedFile {
        path: change.path.clone(),
        previous_path: None,
        status: FileStatus::Submodule,
        modes: None,
        is_whole: false,
        is_incomplete: false,
        commits: credits.commits_of(&change.path),
        hunks: Vec::new(),
        stretches: Vec::new(),
    })
}
