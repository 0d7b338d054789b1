//! The author of a line, in a record and out of one.

use std::rc::Rc;

use backtrail_checkpoint::record::{FileLines, LineAuthor, LineRecord, LineRun, LineTurn};
use backtrail_checkpoint::{CheckpointId, trailer};
use schemars::JsonSchema;

use super::{FileDelta, path_key};

/// Who wrote a line.
#[derive(Clone, Debug, PartialEq)]
pub enum Author {
    /// An agent, in this turn. An uncommitted line has no checkpoint.
    Agent(Rc<LineTurn>),
    /// A person: it was written while Backtrail was recording and no agent could have written it.
    Human,
    /// Nobody can say.
    Unknown(Doubt),
}

/// Why a line's author is unknown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// Its commit was made elsewhere, or while nothing was recorded.
    NoRecord,
    /// Its commit names a checkpoint that this clone does not have.
    MissingCheckpoint(CheckpointId),
    /// Its commit names a checkpoint of Entire's, which does not say who wrote which line.
    NoLineRecord(CheckpointId),
    /// What was recorded does not settle it.
    Unsettled,
}

impl Doubt {
    /// For a commit that has no record of its lines, and whose checkpoints are all here.
    pub(crate) fn of_unrecorded(message: &[u8]) -> Self {
        let entires = trailer::ids_under(&[trailer::ENTIRE_KEY], message);
        entires.into_iter().next().map_or(Self::NoRecord, Self::NoLineRecord)
    }
}

impl Author {
    pub(crate) const UNSETTLED: Self = Self::Unknown(Doubt::Unsettled);

    /// Its kind, as it is stored and as JSON has it.
    pub fn kind(&self) -> LineAuthor {
        match self {
            Self::Agent(_) => LineAuthor::Agent,
            Self::Human => LineAuthor::Human,
            Self::Unknown(_) => LineAuthor::Unknown,
        }
    }

    /// The turn, if it is an agent.
    pub fn turn(&self) -> Option<&Rc<LineTurn>> {
        if let Self::Agent(turn) = self { Some(turn) } else { None }
    }

    /// Whether both are one turn, in whichever checkpoint, or both the same other kind.
    pub(crate) fn is(&self, other: &Self) -> bool {
        match (self.turn(), other.turn()) {
            (Some(one), Some(other)) => is_same_turn(one, other),
            _ => self.kind() == other.kind(),
        }
    }

    /// Reads the author of a run.
    pub(crate) fn of(run: &LineRun, turns: &[Rc<LineTurn>]) -> Self {
        match (run.author, run.turn.and_then(|turn| turns.get(turn))) {
            (LineAuthor::Agent, Some(turn)) => Self::Agent(turn.clone()),
            (LineAuthor::Human, _) => Self::Human,
            _ => Self::UNSETTLED,
        }
    }
}

fn is_same_turn(one: &LineTurn, other: &LineTurn) -> bool {
    (&one.session_id, &one.turn_id) == (&other.session_id, &other.turn_id)
}

/// An author, with the position of the record that says so among those consulted.
#[derive(Clone, Debug)]
pub(crate) struct Credit {
    pub(crate) author: Author,
    pub(crate) record: usize,
}

/// How the lines that a commit added divide.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, JsonSchema,
)]
#[expect(missing_docs, reason = "these are the kinds of author")]
pub struct Share {
    pub agent: u64,
    pub human: u64,
    pub unknown: u64,
}

impl Share {
    /// Counts more lines.
    pub fn add(&mut self, author: LineAuthor, lines: u64) {
        *match author {
            LineAuthor::Agent => &mut self.agent,
            LineAuthor::Human => &mut self.human,
            _ => &mut self.unknown,
        } += lines;
    }

    /// All the lines.
    pub fn total(&self) -> u64 {
        self.agent + self.human + self.unknown
    }

    /// The agents' part, from 0 to 100, if there is any line.
    pub fn agent_percentage(&self) -> Option<f64> {
        (self.total() > 0).then(|| 100.0 * self.agent as f64 / self.total() as f64)
    }

    /// The kinds of author that have any lines, with their parts in whole percents that make 100.
    ///
    /// A part is never rounded to nothing, so that "100%" means every line.
    pub fn parts(&self) -> Vec<(&'static str, u64, u64)> {
        let (kinds, all) = (["agent", "human", "unknown"], self.total());
        let counts = kinds.into_iter().zip([self.agent, self.human, self.unknown]);
        let part =
            |(kind, lines): (_, u64)| (kind, lines, ((200 * lines + all) / (2 * all)).max(1));
        let mut parts: Vec<_> = counts.filter(|(_, lines)| *lines > 0).map(part).collect();
        let sum: u64 = parts.iter().map(|(.., percent)| percent).sum();
        if let Some((.., percent)) = parts.iter_mut().max_by_key(|(_, lines, _)| *lines) {
            *percent = *percent + 100 - sum;
        }
        parts
    }

    pub(crate) fn of(record: &LineRecord) -> Self {
        let mut share = Self::default();
        for run in record.files.iter().flat_map(|file| &file.runs) {
            share.add(run.author, run.hashes.len() as u64);
        }
        share
    }
}

impl std::ops::AddAssign for Share {
    fn add_assign(&mut self, other: Self) {
        self.agent += other.agent;
        self.human += other.human;
        self.unknown += other.unknown;
    }
}

/// Adds a file to a record, given the author of each of its lines.
pub(crate) fn describe_lines(record: &mut LineRecord, file: &FileDelta, authors: &[Author]) {
    let mut lines = FileLines::default();
    lines.path = path_key(&file.path);
    lines.previous_path = file.previous_path.as_ref().map(|path| path_key(path));
    let mut previous: Option<usize> = None;
    for (position, line) in file.added() {
        let author = &authors[position];
        let before = previous.replace(position);
        if !before.is_some_and(|before| before + 1 == position && authors[before].is(author)) {
            let turn = author.turn().map(|turn| {
                let known = record.turns.iter().position(|known| is_same_turn(known, turn));
                known.unwrap_or_else(|| {
                    record.turns.push(LineTurn::clone(turn));
                    record.turns.len() - 1
                })
            });
            lines.runs.push(LineRun::new(position as u32 + 1, author.kind(), turn));
        }
        lines.runs.last_mut().expect("the first line starts a run").hashes.push(line.hash);
    }
    record.files.push(lines);
}
