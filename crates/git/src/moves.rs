//! What git has been doing in a work tree: how `HEAD` moved, and which commits it drew on.

use std::io::Read as _;
use std::path::PathBuf;

use backtrail_fs::{open_regular, read_capped};
use bstr::ByteSlice as _;

use crate::{ObjectId, Repository, Result};

/// The refs in which git names a commit whose changes it is replaying.
const REPLAYED: [&str; 3] = ["CHERRY_PICK_HEAD", "REBASE_HEAD", "REVERT_HEAD"];

/// One entry in the reflog of `HEAD`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    /// Where `HEAD` was, unless its branch had no commit.
    pub from: Option<ObjectId>,
    /// Where it went.
    pub to: Option<ObjectId>,
    /// What moved it.
    pub cause: Cause,
    /// What [`Repository::moves_mark`] was before it and after it.
    pub marks: [u64; 2],
}

/// Why `HEAD` moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// What was staged was committed.
    Commit,
    /// The same, to end a merge, cherry-pick or step of a rebase that had stopped.
    Resolution,
    /// The same, in place of the last commit.
    Amend,
    /// Git made a merge commit by itself.
    Merge,
    /// Git made a commit from another, in a cherry-pick, a revert or `am`.
    Replay,
    /// The same in a rebase.
    Rebase,
    /// The same, folded into the last commit.
    Fold,
    /// It went to a commit that existed, or something else happened.
    Other,
}

impl Cause {
    /// Whether git made the commit from others, with nobody's help.
    pub fn is_replay(self) -> bool {
        matches!(self, Self::Replay | Self::Rebase | Self::Fold)
    }

    /// Reads a reflog message. Git never translates them.
    fn of(message: &[u8]) -> Self {
        // What follows the action may be a commit's subject, which can say anything or be empty.
        let alone = (message.strip_suffix(b":").unwrap_or(message), &b""[..]);
        let (action, detail) = message.split_once_str(": ").unwrap_or(alone);
        let is = |words: &[&str]| words.iter().any(|word| action.ends_with_str(word));
        match action {
            b"cherry-pick" if detail == b"fast-forward" => Self::Other,
            b"commit (amend)" => Self::Amend,
            b"commit (merge)" | b"commit (cherry-pick)" => Self::Resolution,
            _ if is(&["(continue)"]) => Self::Resolution,
            _ if action.starts_with(b"commit") => Self::Commit,
            b"cherry-pick" | b"revert" | b"am" => Self::Replay,
            _ if is(&["(fixup)", "(squash)"]) => Self::Fold,
            _ if is(&["(pick)", "(reword)", "(edit)", "(merge)"]) => Self::Rebase,
            _ if detail.starts_with(b"Merge made by ") => Self::Merge,
            _ => Self::Other,
        }
    }
}

impl Repository {
    /// A number that grows whenever `HEAD` moves, until git expires its reflog.
    ///
    /// It costs no process, unless the refs are in a reftable.
    pub fn moves_mark(&self) -> Result<u64> {
        if self.has_reftable() {
            return Ok(self.moves()?.len() as u64);
        }
        Ok(self.head_log().metadata().map_or(0, |file| file.len()))
    }

    /// Lists how `HEAD` has moved, oldest first. Without a reflog the list is empty.
    pub fn moves(&self) -> Result<Vec<Move>> {
        let mut moves: Vec<Move> = Vec::new();
        if self.has_reftable() {
            for (to, cause) in self.ask_for_log("HEAD")?.into_iter().rev() {
                let (from, mark) = (moves.last().and_then(|last| last.to), moves.len() as u64);
                moves.push(Move { from, to: Some(to), cause, marks: [mark, mark + 1] });
            }
            return Ok(moves);
        }
        Ok(parse_log(&read_capped(&self.head_log(), u64::MAX)?.unwrap_or_default()))
    }

    /// Lists the stashes, newest first.
    pub fn stashes(&self) -> Result<Vec<ObjectId>> {
        if self.has_reftable() {
            return Ok(self.ask_for_log("refs/stash")?.into_iter().map(|(id, _)| id).collect());
        }
        let log = read_capped(&self.common_dir().join("logs/refs/stash"), u64::MAX)?;
        Ok(parse_log(&log.unwrap_or_default()).iter().rev().filter_map(|entry| entry.to).collect())
    }

    /// Lists the commits that are being merged or replayed.
    pub fn incoming(&self) -> Vec<ObjectId> {
        let first_id = |name| self.first_id_in(name);
        let replayed: Vec<_> = if self.has_reftable() {
            let git = self.git().args(["rev-list", "--no-walk=unsorted", "--ignore-missing"]);
            let listing = git.args(REPLAYED).arg("--").run().unwrap_or_default();
            listing.lines().filter_map(|id| ObjectId::from_hex(id).ok()).collect()
        } else {
            REPLAYED.into_iter().filter_map(first_id).collect()
        };
        first_id("MERGE_HEAD").into_iter().chain(replayed).collect()
    }

    /// The commit that was last fetched.
    pub fn fetched(&self) -> Option<ObjectId> {
        self.first_id_in("FETCH_HEAD")
    }

    /// `MERGE_HEAD` and `FETCH_HEAD` are files however the refs are stored.
    fn first_id_in(&self, name: &str) -> Option<ObjectId> {
        let mut digits = vec![0; self.object_format().id_len() * 2];
        open_regular(&self.git_dir().join(name)).ok()??.read_exact(&mut digits).ok()?;
        ObjectId::from_hex(&digits).ok()
    }

    /// Whether the refs are in a reftable, which only git can read.
    pub fn has_reftable(&self) -> bool {
        self.common_dir().join("reftable").is_dir()
    }

    fn head_log(&self) -> PathBuf {
        self.git_dir().join("logs/HEAD")
    }

    fn ask_for_log(&self, name: &str) -> Result<Vec<(ObjectId, Cause)>> {
        // `rev-list` would leave the messages out.
        let git =
            self.git().args(["log", "--walk-reflogs", "--ignore-missing", "--encoding=UTF-8"]);
        let listing = git.args(["--no-show-signature", "--format=%H %gs", name, "--"]).run()?;
        let entries = listing.lines().filter_map(|line| line.split_once_str(" "));
        entries.map(|(id, message)| Ok((ObjectId::from_hex(id)?, Cause::of(message)))).collect()
    }
}

/// Reads the lines `FROM TO WHO\tMESSAGE`. Like git, it passes over one that is damaged.
fn parse_log(log: &[u8]) -> Vec<Move> {
    let mut end = 0;
    let entries = log.lines_with_terminator().filter_map(|line| {
        let start = end;
        end += line.len() as u64;
        let line = line.strip_suffix(b"\n")?;
        let mut ids = line.split_str(" ").map(|id| {
            let id = ObjectId::from_hex(id).ok()?;
            Some(id.as_bytes().iter().any(|byte| *byte != 0).then_some(id))
        });
        let cause = Cause::of(line.split_once_str("\t").unwrap_or_default().1);
        Some(Move { from: ids.next()??, to: ids.next()??, cause, marks: [start, end] })
    });
    entries.collect()
}
