use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::field::is_default;
use super::{Document, FORMAT, Unknown};
use crate::{CheckpointId, Redacted, SessionId};

/// Who wrote each line that one commit added.
///
/// Lines are named by their hashes, so they are found again in a rebased or squashed commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct LineRecord {
    #[serde(rename = "backtrail_format")]
    format: u32,
    /// The commit's full id.
    pub commit: String,
    /// Its committer's time, in seconds since the Unix epoch.
    pub committed_at: i64,
    /// A hash of the paths and lines that it adds and removes, unless it changes none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch_id: Option<String>,
    /// The checkpoints that the commit is linked to.
    #[serde(default)]
    pub checkpoints: Vec<CheckpointId>,
    /// The turns that its runs refer to.
    #[serde(default)]
    pub turns: Vec<LineTurn>,
    /// The files that it changes.
    #[serde(default)]
    pub files: Vec<FileLines>,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Document for LineRecord {}

impl LineRecord {
    /// Starts the record of a commit that adds nothing.
    pub fn new(commit: impl Into<String>, committed_at: i64) -> Self {
        Self {
            format: FORMAT,
            commit: commit.into(),
            committed_at,
            patch_id: None,
            checkpoints: Vec::new(),
            turns: Vec::new(),
            files: Vec::new(),
            unknown: Unknown::new(),
        }
    }

    /// Takes what was said out of a session's turns, and says whether there was anything.
    ///
    /// The lines keep their author.
    #[doc(hidden)]
    pub fn forget(&mut self, session: &SessionId) -> bool {
        self.forget_turns(|turn| turn.session_id == *session)
    }

    /// The same for the turns that one checkpoint holds.
    #[doc(hidden)]
    pub fn forget_checkpoint(&mut self, id: &CheckpointId) -> bool {
        self.forget_turns(|turn| turn.checkpoint_id.as_ref() == Some(id))
    }

    fn forget_turns(&mut self, is_gone: impl Fn(&LineTurn) -> bool) -> bool {
        let mut changed = false;
        for turn in self.turns.iter_mut().filter(|turn| is_gone(turn)) {
            changed |= turn.prompt.take().is_some() | turn.transcript_start.take().is_some();
            changed |= !std::mem::take(&mut turn.unknown).is_empty();
        }
        changed
    }
}

/// A turn that wrote some lines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct LineTurn {
    /// The agent's name on the command line, such as `claude-code`.
    pub agent: String,
    /// The session.
    pub session_id: SessionId,
    /// The turn's id within it.
    pub turn_id: String,
    /// The checkpoint that holds the conversation. Lines that were moved keep an older one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint_id: Option<CheckpointId>,
    /// The start of its prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<Redacted>,
    /// How many lines of the transcript precede it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transcript_start: Option<u64>,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl LineTurn {
    /// Names a turn.
    pub fn new(agent: impl Into<String>, session_id: SessionId, id: impl Into<String>) -> Self {
        Self {
            agent: agent.into(),
            session_id,
            turn_id: id.into(),
            checkpoint_id: None,
            prompt: None,
            transcript_start: None,
            unknown: Unknown::new(),
        }
    }
}

/// The lines that a commit added to one file. A binary file is one line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FileLines {
    /// Its path, with a backslash before a backslash, and escapes such as `\n` and `\xE9`.
    pub path: String,
    /// Its path before, if the commit renamed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_path: Option<String>,
    /// The added lines, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runs: Vec<LineRun>,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// Adjacent lines with one author.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct LineRun {
    /// The number of the first in the commit's version of the file, from 1.
    pub line: u32,
    /// Who wrote them.
    #[cfg_attr(feature = "schemars", schemars(schema_with = "any_author"))]
    pub author: LineAuthor,
    /// For an agent, the position of its turn in [`LineRecord::turns`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<usize>,
    /// Their hashes, stored as one string of 16 hex digits each.
    #[serde(serialize_with = "join", deserialize_with = "split")]
    #[cfg_attr(feature = "schemars", schemars(with = "String", pattern("^([0-9a-fA-F]{16})*$")))]
    pub hashes: Vec<u64>,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl LineRun {
    /// Starts a run that has no lines yet.
    pub fn new(line: u32, author: LineAuthor, turn: Option<usize>) -> Self {
        Self { line, author, turn, hashes: Vec::new(), unknown: Unknown::new() }
    }
}

/// The kind of a line's author.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LineAuthor {
    /// A recorded agent.
    Agent,
    /// A person, while no recorded agent could have made the change.
    Human,
    /// It is in doubt, or of a kind that this version does not know.
    #[serde(other)]
    Unknown,
}

/// Any other word is read as unknown. The known ones stay apart, so that a change to them shows.
#[cfg(feature = "schemars")]
fn any_author(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let known = generator.subschema_for::<LineAuthor>();
    schemars::json_schema!({"anyOf": [known, {"type": "string", "not": known}]})
}

const DIGITS: usize = 16;

fn join<S: Serializer>(hashes: &[u64], to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&fmt::from_fn(|f| hashes.iter().try_for_each(|n| write!(f, "{n:0DIGITS$x}"))))
}

fn split<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u64>, D::Error> {
    let parse = |digits: &[u8]| {
        let mut values = digits.iter().map(|digit| char::from(*digit).to_digit(16));
        let hash = values.try_fold(0, |hash, value| Some(hash << 4 | u64::from(value?)));
        hash.filter(|_| digits.len() == DIGITS)
    };
    let hashes: Option<_> =
        String::deserialize(from)?.as_bytes().chunks(DIGITS).map(parse).collect();
    hashes.ok_or_else(|| serde::de::Error::custom("not a list of line hashes"))
}
