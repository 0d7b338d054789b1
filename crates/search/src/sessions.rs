//! The sessions of a lane and of its checkpoints, and their turns.

use backtrail_checkpoint::record::LineTurn;
use backtrail_checkpoint::{CheckpointId, Usage};
use backtrail_transcript::Message;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::index::{json_in, millis, time_of};
use crate::reader::prompt_key;
use crate::spending::usage_in;
use crate::{Index, Result, links};

const SESSIONS: &str = "SELECT id, agent, name, title, branch, model, parent, started_at,
    updated_at, stamp IS NOT NULL,
    (SELECT count(prompt_key) FROM turn WHERE session = session.id),
    (SELECT count(DISTINCT checkpoint) FROM slot WHERE session = session.id),
    (SELECT max(origin) FROM slot WHERE session = session.id)
    FROM session WHERE updated_at IS NOT NULL";

/// One conversation, however many copies there are of it. Its text is redacted.
#[derive(Clone, Debug, PartialEq)]
pub struct Session {
    pub(crate) row: i64,
    /// The agent's name on the command line, or another word if no agent is known.
    pub agent: String,
    /// The agent's id for it.
    pub id: String,
    /// What it is about.
    pub title: Option<String>,
    /// The branch on which it last worked.
    pub branch: Option<String>,
    /// The model of its last response.
    pub model: Option<String>,
    /// The session that it was forked from.
    pub parent_id: Option<String>,
    /// When it began.
    pub started_at: Timestamp,
    /// When it last grew.
    pub updated_at: Timestamp,
    /// Whether the user's corpus has it. If not, only checkpoints do.
    pub is_in_corpus: bool,
    /// How many prompts it has.
    pub turn_count: u32,
    /// How many checkpoints hold it.
    pub checkpoint_count: u32,
    /// Where any of those was fetched from.
    pub origin: Option<String>,
}

/// Where a transcript is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    /// Among the session's files in the corpus.
    Corpus {
        /// The file's id.
        file: String,
    },
    /// In a checkpoint, which may be another clone's.
    Checkpoint {
        /// The checkpoint.
        id: CheckpointId,
        /// The slot.
        slot: u32,
    },
}

/// One prompt and the work that it caused.
#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub(crate) row: i64,
    /// Its number in the session, from 1. What precedes the first prompt has 0.
    pub number: u32,
    /// When its prompt was given.
    pub timestamp: Option<Timestamp>,
    /// The start of its prompt, on one line.
    pub prompt: Option<String>,
    /// The best transcript that has it. There is none if only its prompt was shared.
    pub place: Option<Place>,
    /// The line there on which it begins, from 1.
    pub line: u64,
    /// The checkpoints that it led to, oldest first.
    pub checkpoints: Vec<CheckpointId>,
}

impl Turn {
    /// Whether a message of its transcript is its prompt.
    pub fn begins_with(&self, message: &Message) -> bool {
        message.is_prompt()
            && message.line >= self.line
            && message.timestamp.map(millis) == self.timestamp.map(millis)
            && self.prompt.as_deref().map(prompt_key) == Some(prompt_key(&message.text))
    }
}

/// A session's turns, those that were compacted away or abandoned too.
#[derive(Clone, Debug)]
pub struct Outline {
    /// The turns, in order.
    pub turns: Vec<Turn>,
    /// The checkpoints that hold the session, oldest first.
    pub checkpoints: Vec<CheckpointId>,
}

impl Outline {
    /// Finds a turn by its number.
    pub fn turn(&self, number: u32) -> Option<&Turn> {
        self.turns.iter().find(|turn| turn.number == number)
    }

    /// Finds the turn that wrote some lines, which must be of this session.
    pub fn turn_of(&self, writer: &LineTurn) -> Option<&Turn> {
        let key = writer.prompt.as_ref().map(|prompt| prompt_key(prompt));
        let line = writer.transcript_start.map_or(u64::MAX, |before| before.saturating_add(1));
        let is_same = |turn: &&Turn| key.is_some() && turn.prompt.as_deref().map(prompt_key) == key;
        let same = self.turns.iter().filter(is_same).min_by_key(|turn| turn.line.abs_diff(line));
        // This clone's rules may have masked more of the prompt.
        same.or_else(|| self.turns.iter().rfind(|turn| turn.line == line))
    }
}

impl Index {
    /// Lists every session, most recently updated first.
    pub fn sessions(&self) -> Result<Vec<Session>> {
        self.rows(&format!("{SESSIONS} ORDER BY updated_at DESC, name"), [], session_in)
    }

    /// Lists the sessions that have this id or, if none has, start with it.
    pub fn find_sessions(&self, id_or_prefix: &str) -> Result<Vec<Session>> {
        let sql = format!("{SESSIONS} AND name BETWEEN ?1 AND ?1 || '~' ORDER BY updated_at DESC");
        let mut found = self.rows(&sql, [id_or_prefix], session_in)?;
        if found.iter().any(|session| session.id == id_or_prefix) {
            found.retain(|session| session.id == id_or_prefix);
        }
        Ok(found)
    }

    /// Lists the sessions that a checkpoint holds.
    pub fn sessions_in(&self, checkpoint: &CheckpointId) -> Result<Vec<Session>> {
        let sql = format!("{SESSIONS} AND id IN (SELECT session FROM slot WHERE checkpoint = ?1)");
        self.rows(&sql, [checkpoint.as_str()], session_in)
    }

    /// Lists a session's turns.
    pub fn outline(&self, session: &Session) -> Result<Outline> {
        let sql = "SELECT turn.id, time, prompt, place, line FROM turn
                   LEFT JOIN source ON source.id = turn.source WHERE turn.session = ?1
                   ORDER BY prompt IS NOT NULL, position, rank, turn.id";
        let mut number = 0;
        let mut turns = self.rows(sql, [session.row], |row| {
            let prompt: Option<String> = row.get(2)?;
            number += u32::from(prompt.is_some());
            let (timestamp, place, line) =
                (time_of(row.get(1)?), json_in(row, 3)?, row.get::<_, i64>(4)?);
            let (row, line, checkpoints) = (row.get(0)?, line as u64, Vec::new());
            Ok(Turn { row, number, timestamp, prompt, place, line, checkpoints })
        })?;
        let checkpoints = links::link(self, session.row, &mut turns)?;
        Ok(Outline { turns, checkpoints })
    }

    /// The tokens of a session, without those of a parent that it has copied.
    pub fn usage(&self, session: &Session) -> Result<Usage> {
        let sql = "SELECT is_subagent, sum(calls), sum(input), sum(cache_creation),
                   sum(cache_read), sum(output) FROM spending WHERE session = ?1 GROUP BY 1";
        let mut usage = Usage::default();
        for (is_subagent, part) in
            self.rows(sql, [session.row], |row| Ok((row.get(0)?, usage_in(row, 1)?)))?
        {
            if is_subagent { usage.add_subagent(&part) } else { usage += part }
        }
        Ok(usage)
    }

    pub(crate) fn session_at(&self, row: i64) -> Result<Option<Session>> {
        Ok(self.rows(&format!("{SESSIONS} AND id = ?1"), [row], session_in)?.pop())
    }
}

fn session_in(row: &rusqlite::Row) -> rusqlite::Result<Session> {
    Ok(Session {
        row: row.get(0)?,
        agent: row.get(1)?,
        id: row.get(2)?,
        title: row.get(3)?,
        branch: row.get(4)?,
        model: row.get(5)?,
        parent_id: row.get(6)?,
        started_at: time_of(row.get(7)?).unwrap_or_default(),
        updated_at: time_of(row.get(8)?).unwrap_or_default(),
        is_in_corpus: row.get(9)?,
        turn_count: row.get(10)?,
        checkpoint_count: row.get(11)?,
        origin: row.get(12)?,
    })
}
