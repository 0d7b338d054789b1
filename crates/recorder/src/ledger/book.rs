//! The ledger as it is stored.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::path::PathBuf;

use backtrail_checkpoint::record::LineTurn;
use backtrail_fs::schema::Time;
use backtrail_fs::{Document, save_document};
use backtrail_git::ObjectId;
use backtrail_steps::Snapshot;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AtWork, Files, Observation};
use crate::{Result, SessionKey, StateDir};

/// A version stays on the shelf about as long as its step stays in the store.
const SHELF_LIFE: SignedDuration = SignedDuration::from_hours(30 * 24);
const MAX_SHELVED: usize = 1024;
const MAX_SHELVED_PER_FILE: usize = 16;
/// A file's oldest edits make way beyond this many. Their lines keep their writers.
const MAX_EDITS: usize = 32;
const MAX_SOURCES: usize = 16;

/// Who put a line in a file.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Writer {
    /// It was in a commit, or there before recording began. Records of commits may say more.
    Earlier,
    Human,
    Unknown,
    /// One of [`Ledger::turns`].
    Turn(u32),
}

/// Names one turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct TurnKey {
    pub(crate) session: SessionKey,
    pub(crate) turn: String,
}

impl TurnKey {
    /// Starts its entry in a record.
    pub(crate) fn describe(&self) -> Result<LineTurn> {
        Ok(LineTurn::new(&self.session.agent, self.session.session_id.parse()?, &self.turn))
    }
}

/// What one writer did to one file.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Edit {
    pub(crate) by: Writer,
    pub(crate) before: Option<ObjectId>,
    pub(crate) after: Option<ObjectId>,
    pub(crate) added: u64,
    pub(crate) removed: u64,
    /// How many of the removed lines were agents' uncommitted ones.
    pub(crate) overruled: u64,
    #[schemars(with = "Time")]
    pub(crate) at: Timestamp,
}

/// A file that differs from `HEAD`'s.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Version {
    /// Its content, unless it is deleted.
    pub(crate) blob: Option<ObjectId>,
    /// The writers of its lines, each with how many follow.
    runs: Vec<(Writer, usize)>,
    /// How it came to be, oldest first.
    pub(crate) edits: Vec<Edit>,
    /// The keys of the other files that its earlier lines may have been committed in.
    pub(crate) sources: BTreeSet<String>,
}

impl Version {
    /// One whose lines are all earlier ones.
    pub(super) fn of(blob: ObjectId) -> Self {
        Self { blob: Some(blob), ..Self::default() }
    }

    pub(super) fn set_writers(&mut self, writers: &[Writer]) {
        self.runs = writers.chunk_by(Writer::eq).map(|run| (run[0], run.len())).collect();
    }

    pub(super) fn add_sources(&mut self, keys: &BTreeSet<String>) {
        let room = MAX_SOURCES.saturating_sub(self.sources.len());
        self.sources.extend(keys.iter().take(room).cloned());
    }

    /// Whether it says anything that `HEAD`'s version of the file would not.
    pub(super) fn is_worth_keeping(&self) -> bool {
        self.hands().next().is_some() || !self.sources.is_empty()
    }

    /// The writer of each line. It goes on for ever, so that it can be zipped with any text.
    pub(crate) fn writers(&self) -> impl Iterator<Item = Writer> {
        let stored = self.runs.iter().flat_map(|(writer, lines)| iter::repeat_n(*writer, *lines));
        stored.chain(iter::repeat(Writer::Earlier))
    }

    /// Everybody who has a line in it or has edited it, with repetitions.
    pub(crate) fn hands(&self) -> impl Iterator<Item = Writer> {
        let of_lines = self.runs.iter().map(|(writer, _)| *writer);
        of_lines.chain(self.edits.iter().map(|edit| edit.by)).filter(|by| *by != Writer::Earlier)
    }

    pub(crate) fn has_agents_work(&self) -> bool {
        self.hands().any(|writer| matches!(writer, Writer::Turn(_)))
    }

    pub(crate) fn add_edit(&mut self, edit: Edit) {
        match self.edits.last_mut() {
            Some(last) if last.by == edit.by && last.after == edit.before => {
                last.added += edit.added;
                last.removed += edit.removed;
                last.overruled += edit.overruled;
                last.after = edit.after;
            }
            _ => self.edits.push(edit),
        }
        self.edits.drain(..self.edits.len().saturating_sub(MAX_EDITS));
    }
}

/// A version whose lines have left the work tree. They may be in a stash, or be rewound to.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Shelved {
    pub(crate) path: String,
    pub(crate) version: Version,
    #[schemars(with = "Time")]
    at: Timestamp,
}

/// An edit that removed a block, which may yet be put back somewhere else.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Cut {
    pub(crate) by: Writer,
    pub(crate) path: String,
    /// The file before.
    pub(crate) version: Version,
    pub(crate) after: Option<ObjectId>,
}

/// How much reason there is to think that git has put lines into a work tree, in ascending order.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Signs {
    /// At most, commits were made.
    None,
    /// `HEAD` went elsewhere, something was fetched, or a stash may have been applied.
    Movement,
    /// There may have been a conflict.
    Merge,
}

impl Signs {
    pub(super) fn note(&mut self, signs: Self, applies: bool) {
        if applies {
            *self = signs.max(*self);
        }
    }
}

/// One work tree, as it was last observed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Tree {
    pub(crate) path: PathBuf,
    #[schemars(with = "Time")]
    pub(crate) at: Timestamp,
    pub(crate) head: Option<ObjectId>,
    /// A commit that has none of the `files` as they are.
    pub(crate) differs_from: Option<ObjectId>,
    /// How far its reflog has been followed.
    pub(crate) mark: u64,
    pub(crate) snapshot: Option<Snapshot>,
    #[schemars(with = "Time")]
    pub(crate) snapshot_at: Timestamp,
    /// Whether something has gone unseen since the snapshot, so that new lines could be anybody's.
    pub(crate) is_blind: bool,
    /// What git has been seen to do since the snapshot.
    pub(crate) signs: Signs,
    pub(crate) fetched: Option<ObjectId>,
    /// The commits that it has had checked out since the snapshot.
    pub(crate) passed: Vec<ObjectId>,
    /// Oldest first.
    pub(crate) cuts: Vec<Cut>,
    /// By the keys of their paths.
    pub(crate) files: BTreeMap<String, Version>,
}

/// What is known of a clone's uncommitted lines. Only the worker stores it.
///
/// It holds no text, and nothing about work that has been committed, so the cost
/// of a commit does not grow with the number of past sessions.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Ledger {
    turns: BTreeMap<u32, TurnKey>,
    /// By git's names for them.
    pub(crate) trees: BTreeMap<String, Tree>,
    /// Oldest first.
    pub(crate) shelf: Vec<Shelved>,
    /// The stashes that have been put on the shelf.
    pub(crate) stashes: Vec<ObjectId>,
    /// Those of them that hold an agent's work.
    pub(crate) agents_stashes: Vec<ObjectId>,
    /// Turns that ended elsewhere after reaching into a work tree, which is not yet observed again.
    pub(crate) guests: Vec<(PathBuf, AtWork)>,
}

impl Document for Ledger {
    const FORMAT: u32 = 1;
}

impl Ledger {
    pub(crate) fn load(state: &StateDir) -> Result<Self> {
        Ok(state.load(&state.ledger())?.unwrap_or_default())
    }

    pub(crate) fn save(&mut self, state: &StateDir) -> Result<()> {
        let oldest = Timestamp::now() - SHELF_LIFE;
        self.trees.retain(|_, tree| tree.at >= oldest || tree.path.exists());
        self.guests.retain(|(path, _)| path.exists());
        self.shelf.retain(|shelved| shelved.at >= oldest);
        self.shelf.drain(..self.shelf.len().saturating_sub(MAX_SHELVED));
        let cuts = || self.trees.values().flat_map(|tree| &tree.cuts);
        let gone = self.shelf.iter().map(|one| &one.version).chain(cuts().map(|cut| &cut.version));
        let hands = self.present().chain(gone).flat_map(Version::hands);
        let used: BTreeSet<_> = hands.chain(cuts().map(|cut| cut.by)).collect();
        self.turns.retain(|number, _| used.contains(&Writer::Turn(*number)));
        Ok(save_document(&state.ledger(), self)?)
    }

    /// Whether an observation has been followed already, or overtaken by one from another hook.
    pub(crate) fn has_followed(&self, seen: &Observation) -> bool {
        self.trees.get(&seen.name).is_some_and(|tree| {
            // One with a snapshot was queued in order, so an earlier time is the clock's fault.
            tree.at == seen.at
                || tree.at > seen.at && seen.files == Files::Skipped && seen.mark <= tree.mark
        })
    }

    pub(crate) fn writer(&mut self, key: TurnKey) -> Writer {
        let known = self.turns.iter().find(|(_, turn)| **turn == key).map(|(number, _)| *number);
        let number = known.unwrap_or(self.turns.keys().next_back().map_or(0, |last| last + 1));
        self.turns.insert(number, key);
        Writer::Turn(number)
    }

    pub(crate) fn turn(&self, writer: Writer) -> Option<&TurnKey> {
        if let Writer::Turn(number) = writer { self.turns.get(&number) } else { None }
    }

    /// Whether any work tree, or the shelf, has an agent's work.
    pub(crate) fn has_agents_work(&self) -> bool {
        !self.turns.is_empty() || !self.guests.is_empty()
    }

    /// Lists a session's turns that have uncommitted work in any work tree.
    pub(crate) fn turns_of(&self, session: &SessionKey) -> BTreeSet<String> {
        let turns = self.present().flat_map(Version::hands).filter_map(|writer| self.turn(writer));
        turns.filter(|key| key.session == *session).map(|key| key.turn.clone()).collect()
    }

    pub(crate) fn shelve(&mut self, path: &str, version: Version, at: Timestamp) {
        self.shelf.retain(|old| old.path != path || old.version.blob != version.blob);
        let mut alike = (0..self.shelf.len()).filter(|old| self.shelf[*old].path == path).rev();
        if let Some(oldest) = alike.nth(MAX_SHELVED_PER_FILE - 1) {
            self.shelf.remove(oldest);
        }
        self.shelf.push(Shelved { path: path.to_owned(), version, at });
    }

    fn present(&self) -> impl Iterator<Item = &Version> {
        self.trees.values().flat_map(|tree| tree.files.values())
    }
}
