//! Puts batches into the index. Doing so twice changes nothing.

use std::collections::HashMap;

use backtrail_agents::Charge;
use jiff::Timestamp;
use rusqlite::config::DbConfig;
use rusqlite::params;

use crate::index::{json_of, key_of, millis};
use crate::prices::threshold_below;
use crate::reader::{Batch, Opening, Page, Within, prompt_key};
use crate::spending::quarter_of;
use crate::{Error, Index, Place, Result, Role};

/// The name of an agent that cannot be told.
pub(crate) const UNKNOWN: &str = "unknown";
/// A transaction ends once so many bytes of tokens wait.
const MAX_WAITING: usize = 6 << 20;
/// No response has more tokens, and no sum of this many overflows.
const MAX_TOKENS: u64 = 1 << 36;

/// Whose batches they are.
#[derive(Clone, Debug)]
pub(crate) struct Owner {
    pub(crate) session: i64,
    pub(crate) agent: String,
    pub(crate) session_id: String,
    /// The row and the rank of the transcript, if there is one.
    pub(crate) source: Option<(i64, i64)>,
    /// For what has no time of its own.
    pub(crate) time: Timestamp,
}

impl Owner {
    /// Names a response among those of all agents.
    pub(crate) fn key_of(&self, charge: &Charge) -> i64 {
        key_of(&[self.agent.as_bytes(), charge.key.as_bytes()])
    }
}

/// What a list shows of a session, as one source has it.
#[derive(Debug, Default)]
pub(crate) struct Facts {
    pub(crate) title: Option<String>,
    pub(crate) branch: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) parent: Option<String>,
    pub(crate) started_at: Option<Timestamp>,
    pub(crate) updated_at: Option<Timestamp>,
}

/// A transaction. What has not been committed when it is dropped is lost, and read again.
pub(crate) struct Writer<'a> {
    pub(crate) index: &'a Index,
    /// FTS5 writes a segment whenever another table's statement may fail halfway, so it comes last.
    waiting: Vec<(Role, i64, String)>,
    waiting_length: usize,
}

impl<'a> Writer<'a> {
    pub(crate) fn begin(index: &'a Index) -> Result<Self> {
        index.db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        index.db.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -8000; PRAGMA temp_store = MEMORY;
             PRAGMA wal_autocheckpoint = 4000; BEGIN IMMEDIATE",
        )?;
        Ok(Self { index, waiting: Vec::new(), waiting_length: 0 })
    }

    pub(crate) fn commit(mut self) -> Result<()> {
        self.end_transaction()
    }

    /// Finds or adds a session's row. It takes over that of checkpoints which named no agent.
    pub(crate) fn session(&self, agent: &str, id: &str) -> Result<i64> {
        let sql = "UPDATE OR IGNORE session SET agent = ?1
                   WHERE name = ?2 AND agent = ?3 AND stamp IS NULL";
        self.index.run(sql, [agent, id, UNKNOWN])?;
        self.index
            .run("INSERT OR IGNORE INTO session (agent, name) VALUES (?1, ?2)", [agent, id])?;
        let sql = "SELECT id FROM session WHERE agent = ?1 AND name = ?2";
        self.index.value(sql, [agent, id])?.ok_or(Error::Damaged)
    }

    /// Finds or adds a transcript's row.
    pub(crate) fn source(&self, session: i64, name: &str, place: &Place, rank: i64) -> Result<i64> {
        let sql = "INSERT INTO source (session, name, place, rank) VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT DO UPDATE SET place = ?3, rank = ?4 RETURNING id";
        self.index.value(sql, params![session, name, json_of(place), rank])?.ok_or(Error::Damaged)
    }

    /// Widens a session's times, and takes the other facts unless a better source has given them.
    pub(crate) fn describe(&self, session: i64, rank: i64, facts: &Facts) -> Result<()> {
        let Facts { title, branch, model, parent, started_at, updated_at } = facts;
        let sql = "UPDATE session SET
            title = iif(?2 >= rank, coalesce(?3, title), coalesce(title, ?3)),
            branch = iif(?2 >= rank, coalesce(?4, branch), coalesce(branch, ?4)),
            model = iif(?2 >= rank, coalesce(?5, model), coalesce(model, ?5)),
            parent = coalesce(parent, nullif(?6, name)),
            started_at = coalesce(min(started_at, ?7), started_at, ?7),
            updated_at = coalesce(max(updated_at, ?8), updated_at, ?8),
            rank = max(rank, ?2)
            WHERE id = ?1";
        let (start, end) = (started_at.map(millis), updated_at.map(millis));
        self.index
            .run(sql, params![session, rank, title, branch, model, parent, start, end])
            .map(drop)
    }

    /// Notes why something could not be read, or with no reason that it could.
    pub(crate) fn note_skipped(&self, subject: &str, reason: Option<String>) -> Result<()> {
        match reason {
            Some(reason) => {
                self.index.run("REPLACE INTO skipped VALUES (?1, ?2)", [subject, &reason])
            }
            None => self.index.run("DELETE FROM skipped WHERE subject = ?1", [subject]),
        }
        .map(drop)
    }

    pub(crate) fn add(&mut self, owner: &Owner, batch: Batch) -> Result<()> {
        batch.turns.iter().try_for_each(|turn| self.add_turn(owner, turn))?;
        let mut turns = Turns { index: self.index, session: owner.session, known: HashMap::new() };
        for page in batch.pages {
            self.add_page(&mut turns, page)?;
        }
        for (turn, path) in batch.touches {
            turns.row(turn)?.map(|turn| self.touch(turn, &path)).transpose()?;
        }
        for charge in batch.charges.values() {
            self.charge(owner, charge, 1, None)?;
        }
        if self.waiting_length > MAX_WAITING {
            self.end_transaction()?;
            self.index.db.execute_batch("BEGIN IMMEDIATE")?;
        }
        Ok(())
    }

    /// Notes that a turn read or changed a file.
    pub(crate) fn touch(&self, turn: i64, path: &str) -> Result<()> {
        self.index.run("INSERT OR IGNORE INTO touch VALUES (?1, ?2)", params![turn, path]).map(drop)
    }

    /// Counts a response once: with its fullest report, and for the session that made it.
    pub(crate) fn charge(
        &self,
        owner: &Owner,
        charge: &Charge,
        calls: u64,
        turn: Option<i64>,
    ) -> Result<()> {
        let key = owner.key_of(charge);
        let mut is_copy = charge.session_id.as_ref().is_some_and(|id| *id != owner.session_id);
        let (mut session, mut tokens) =
            (owner.session, charge.tokens.map(|count| count.min(MAX_TOKENS) as i64));
        let sql = "SELECT session, is_copy, input, cache_creation, cache_read, output
                   FROM charge WHERE key = ?1";
        let read = |row: &rusqlite::Row| {
            Ok((row.get(0)?, row.get(1)?, [row.get(2)?, row.get(3)?, row.get(4)?, row.get(5)?]))
        };
        if let Some(known) = self.index.rows::<(i64, bool, [i64; 4])>(sql, [key], read)?.pop() {
            if is_copy || !known.1 {
                (session, is_copy) = (known.0, known.1);
            }
            if known.2[3] >= tokens[3] {
                tokens = known.2;
            }
            if (session, is_copy, tokens) == known {
                return Ok(());
            }
            self.index.run("DELETE FROM charge WHERE key = ?1", [key])?;
        }
        let (quarter, calls) =
            (quarter_of(charge.time.unwrap_or(owner.time)), calls.min(MAX_TOKENS) as i64);
        let (model, [input, written, read, output]) =
            (charge.model.as_deref().unwrap_or(""), tokens);
        let hour_cache = written.min(charge.hour_cache.min(MAX_TOKENS) as i64);
        let above = if charge.is_sum { 0 } else { threshold_below(input + written + read) };
        let sql = "INSERT INTO charge
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14)";
        let is_subagent = charge.is_subagent;
        let values = params![
            key,
            session,
            is_copy,
            turn,
            quarter,
            model,
            is_subagent,
            calls,
            input,
            written,
            read,
            output,
            hour_cache,
            above
        ];
        self.index.run(sql, values).map(drop)
    }

    fn add_turn(&self, owner: &Owner, turn: &Opening) -> Result<()> {
        let Opening { key, likeness, position, time, prompt, line } = turn;
        let (session, prompt_key) = (owner.session, prompt.as_deref().map(prompt_key));
        let (source, rank) = owner.source.unzip();
        if source.is_some() {
            let sql = "DELETE FROM turn WHERE session = ?1 AND prompt_key = ?2 AND source IS NULL";
            self.index.run(sql, params![session, prompt_key])?;
        }
        let sql =
            "INSERT INTO turn (session, key, position, time, prompt, prompt_key, source, line, likeness)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?10)
                   ON CONFLICT DO UPDATE SET source = ?7, line = iif(source = ?7, min(line, ?8), ?8)
                   WHERE ?9 >= (SELECT rank FROM source WHERE id = turn.source)";
        let line = *line as i64;
        let values =
            params![session, key, position, time, prompt, prompt_key, source, line, rank, likeness];
        self.index.run(sql, values).map(drop)
    }

    fn add_page(&mut self, turns: &mut Turns, page: Page) -> Result<()> {
        let (index, mut page_row) = (self.index, None);
        for passage in page.passages {
            let Some(turn) = turns.row(passage.turn)? else { continue };
            let known = index.value("SELECT id FROM passage WHERE key = ?1", [passage.key])?;
            let row: i64 = match known {
                Some(row) => row,
                None => {
                    if page_row.is_none() {
                        index.run("INSERT INTO page (bytes) VALUES (?1)", [&page.bytes])?;
                        page_row = Some(index.db.last_insert_rowid());
                    }
                    let (start, length) = (passage.range.start as i64, passage.range.len() as i64);
                    let values = params![passage.key, passage.role as u8, page_row, start, length];
                    index.run("INSERT INTO passage VALUES (NULL, ?1, ?2, ?3, ?4, ?5)", values)?;
                    self.waiting_length += passage.tokens.len() + size_of::<String>();
                    let row = index.db.last_insert_rowid();
                    self.waiting.push((passage.role, row, passage.tokens));
                    row
                }
            };
            let sql = "INSERT OR IGNORE INTO mention VALUES (?1, ?2, ?3)";
            index.run(sql, params![row, turn, passage.time])?;
        }
        Ok(())
    }

    fn end_transaction(&mut self) -> Result<()> {
        self.waiting.sort_by_key(|(role, ..)| *role);
        for rows in self.waiting.chunk_by(|one, next| one.0 == next.0) {
            let sql = format!("INSERT INTO {} (rowid, words) VALUES (?1, ?2)", rows[0].0.table());
            let mut insert = self.index.db.prepare_cached(&sql)?;
            rows.iter().try_for_each(|(_, row, tokens)| insert.execute((row, tokens)).map(drop))?;
        }
        (self.waiting, self.waiting_length) = Default::default();
        Ok(self.index.db.execute_batch("COMMIT")?)
    }
}

/// Finds the rows of one session's turns.
struct Turns<'a> {
    index: &'a Index,
    session: i64,
    known: HashMap<Within, Option<i64>>,
}

impl Turns<'_> {
    /// A subagent's work has no turn only if its session has no transcript, and then it gets one.
    fn row(&mut self, within: Within) -> Result<Option<i64>> {
        if let Some(row) = self.known.get(&within) {
            return Ok(*row);
        }
        let row = match within {
            Within::Key(key) => {
                let sql = "SELECT id FROM turn WHERE session = ?1 AND key = ?2";
                self.index.value(sql, [self.session, key])?
            }
            Within::Time(time) => {
                let sql = "INSERT INTO turn (session, key, likeness, position, line)
                           SELECT ?1, ?1, ?1, 0, 0
                           WHERE NOT EXISTS (SELECT 1 FROM turn WHERE session = ?1)";
                self.index.run(sql, [self.session])?;
                let sql = "SELECT id FROM turn WHERE session = ?1
                           ORDER BY position > ?2, abs(position - ?2), id DESC LIMIT 1";
                self.index.value(sql, params![self.session, time])?
            }
        };
        Ok(*self.known.entry(within).or_insert(row))
    }
}
