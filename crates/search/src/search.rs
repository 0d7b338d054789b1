//! Finds and ranks turns.
//!
//! FTS5 names the passages that have the query's words, newest first. Their text then says whether
//! the words stand as they must, and how well the passage fits.

use std::cmp::Ordering;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use rusqlite::params;

use crate::index::{millis, time_of};
use crate::pages::{Location, Pages};
use crate::pattern::{Fit, Pattern};
use crate::words::Words;
use crate::{Error, Index, Outline, Result, Role, Session, Snippet, Turn};

/// A hit in a later group never ranks above one in an earlier, so that may not be searched at all.
const GROUPS: [&[Role]; 4] =
    [&[Role::User, Role::Assistant], &[Role::Reasoning], &[Role::Tool], &[Role::System]];
/// A prompt counts for this much more than a reply.
const PROMPT_WEIGHT: f32 = 1.25;
/// The passages of a role are ranked from the newest on, until so many may fit or so many bytes
/// have been read. If that gives enough turns, the older ones are left.
const MAX_RANKED: usize = 200;
const MAX_READ: usize = 256 << 10;

/// What to look for.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// The words. Any text is a valid query.
    pub text: String,
    /// Only in the sessions of these agents, if it names any.
    pub agents: Vec<String>,
    /// Only in the words of these roles, if it names any.
    pub roles: Vec<Role>,
    /// Only in what was said since then.
    pub since: Option<Timestamp>,
    /// Only in turns that read or changed this file or folder, given by the end of its path.
    pub file: Option<String>,
    /// The most hits to return.
    pub limit: usize,
}

/// A turn that fits a query.
#[derive(Clone, Debug)]
pub struct Hit {
    /// Its session. Of forks that share the turn, it is the one that they come from.
    pub session: Session,
    /// The turn.
    pub turn: Turn,
    /// Whose words fit best.
    pub role: Role,
    /// When those were said.
    pub timestamp: Option<Timestamp>,
    /// Those words.
    pub snippet: Snippet,
    rank: Rank,
}

impl Hit {
    /// Orders hits best first, those of different indexes too.
    pub fn order(&self, other: &Self) -> Ordering {
        self.rank.order(&other.rank)
    }
}

#[derive(Clone, Copy, Debug)]
struct Rank {
    group: usize,
    score: f32,
    time: Option<i64>,
    /// Which of the sessions that share a passage is named: no fork, and then the oldest.
    seniority: (bool, i64, i64),
}

impl Rank {
    fn order(&self, other: &Self) -> Ordering {
        let fit = self.group.cmp(&other.group).then(other.score.total_cmp(&self.score));
        fit.then(other.time.cmp(&self.time)).then(self.seniority.cmp(&other.seniority))
    }
}

/// The best passage of a turn so far.
struct Found {
    rank: Rank,
    role: Role,
    session: i64,
    turn: i64,
    location: Location,
}

/// A passage that may fit.
struct Scored {
    passage: i64,
    score: f32,
    /// If not, the score is only the most that it can have.
    is_exact: bool,
    location: Location,
}

/// A turn that has a passage, and that the filters allow.
struct Mention {
    /// The same in every session that has the turn.
    key: i64,
    turn: i64,
    session: i64,
    time: Option<i64>,
    seniority: (bool, i64, i64),
}

struct Search<'a> {
    index: &'a Index,
    query: &'a Query,
    pattern: Pattern,
    pages: Pages,
    words: Words,
    skeleton: Vec<u8>,
    /// By the key that a turn has in every session.
    found: HashMap<i64, Found>,
}

impl Index {
    /// Finds the turns that fit a query best, each once.
    pub fn search(&self, query: &Query) -> Result<Vec<Hit>> {
        let pattern = Pattern::parse(&query.text);
        if pattern.is_blank() {
            return Ok(Vec::new());
        }
        // All of it must see one state of the index.
        let _reading = self.db.unchecked_transaction()?;
        let (pages, words, skeleton, found) = Default::default();
        let mut search = Search { index: self, query, pattern, pages, words, skeleton, found };
        for (group, roles) in GROUPS.into_iter().enumerate() {
            if search.found.len() < query.limit {
                let is_wanted = |role: &&Role| query.roles.is_empty() || query.roles.contains(role);
                roles.iter().filter(is_wanted).try_for_each(|role| search.among(group, *role))?;
            }
        }
        search.hits()
    }
}

impl Search<'_> {
    fn among(&mut self, group: usize, role: Role) -> Result<()> {
        let (table, candidates) = (role.table(), self.pattern.candidates());
        let mut statement = self.index.db.prepare(&match candidates {
            Some(_) => format!(
                "SELECT id, page, start, length FROM {table} CROSS JOIN passage ON id = {table}.rowid
                 WHERE {table} MATCH ?1 ORDER BY {table}.rowid DESC"
            ),
            None => format!(
                "SELECT id, page, start, length FROM passage WHERE role = {} AND ?1 IS NULL
                 ORDER BY id DESC",
                role as u8
            ),
        })?;
        let mut rows = statement.query([candidates])?;
        let (mut scored, mut read) = (Vec::new(), 0);
        let Query { agents, since, file, limit, .. } = self.query;
        let is_filtered = !agents.is_empty() || since.is_some() || file.is_some();
        while let Some(row) = rows.next()? {
            let passage = row.get(0)?;
            if is_filtered && self.mentions(passage)?.is_empty() {
                continue;
            }
            let (start, length) = (row.get::<_, u32>(2)? as usize, row.get::<_, u32>(3)? as usize);
            let location = Location { page: row.get(1)?, range: start..start + length };
            let text = self.pages.text(self.index, &location)?;
            let promise = self.pattern.promise(text, &mut self.skeleton);
            scored.extend(promise.map(|score| Scored {
                passage,
                score,
                is_exact: false,
                location,
            }));
            read += length;
            if scored.len() >= MAX_RANKED || read >= MAX_READ {
                self.offer(group, role, std::mem::take(&mut scored))?;
                if self.found.len() >= *limit {
                    break;
                }
                read = 0;
            }
        }
        self.offer(group, role, scored)
    }

    /// Offers passages to the turns that have them, the best first and no more than can matter.
    fn offer(&mut self, group: usize, role: Role, mut scored: Vec<Scored>) -> Result<()> {
        scored.sort_by(|one, other| one.score.total_cmp(&other.score));
        let (mut reached, mut last) = (HashSet::new(), f32::INFINITY);
        while let Some(best) = scored.pop() {
            let Scored { passage, score, is_exact, location } = &best;
            if reached.len() >= self.query.limit && *score < last {
                break;
            } else if !is_exact {
                let text = self.pages.text(self.index, location)?;
                if let Some(Fit { score, .. }) = self.pattern.fit(text, &mut self.words) {
                    let place = scored.partition_point(|other| other.score <= score);
                    scored.insert(place, Scored { score, is_exact: true, ..best });
                }
                continue;
            }
            last = *score;
            let score = score * if role == Role::User { PROMPT_WEIGHT } else { 1.0 };
            for Mention { key, turn, session, time, seniority } in self.mentions(*passage)? {
                let (rank, location) = (Rank { group, score, time, seniority }, location.clone());
                reached.insert(key);
                if self.found.get(&key).is_none_or(|best| rank.order(&best.rank).is_lt()) {
                    self.found.insert(key, Found { rank, role, session, turn, location });
                }
            }
        }
        Ok(())
    }

    fn mentions(&self, passage: i64) -> Result<Vec<Mention>> {
        let sql = "SELECT likeness, turn.id, session, coalesce(mention.time, updated_at) AS said,
                agent, parent IS NOT NULL, started_at
            FROM mention CROSS JOIN turn ON turn.id = mention.turn
                CROSS JOIN session ON session.id = session
            WHERE passage = ?1 AND said >= ?2 AND (?3 IS NULL OR EXISTS (
                SELECT 1 FROM touch
                WHERE touch.turn = turn.id AND instr('/' || path || '/', '/' || ?3 || '/')))";
        let Query { agents, since, file, .. } = self.query;
        let values = params![passage, since.map_or(i64::MIN, millis), file];
        let mentions = self.index.rows(sql, values, |row| {
            let (key, turn, session, time) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
            let seniority = (row.get(5)?, row.get::<_, Option<i64>>(6)?.unwrap_or(0), turn);
            let is_allowed = agents.is_empty() || agents.contains(&row.get(4)?);
            Ok(is_allowed.then_some(Mention { key, turn, session, time, seniority }))
        })?;
        Ok(mentions.into_iter().flatten().collect())
    }

    fn hits(mut self) -> Result<Vec<Hit>> {
        let mut best: Vec<_> = self.found.into_values().collect();
        best.sort_by(|one, other| one.rank.order(&other.rank));
        let mut sessions: HashMap<i64, (Session, Outline)> = HashMap::new();
        let mut hits = Vec::new();
        for Found { rank, role, session, turn, location } in best.into_iter().take(self.query.limit)
        {
            let (session, outline) = match sessions.entry(session) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    // It has no times until its first transcript has been read to the end.
                    let Some(session) = self.index.session_at(session)? else { continue };
                    let outline = self.index.outline(&session)?;
                    place.insert((session, outline))
                }
            };
            let turn =
                outline.turns.iter().find(|it| it.row == turn).ok_or(Error::Damaged)?.clone();
            let text = self.pages.text(self.index, &location)?;
            let fit = self.pattern.fit(text, &mut self.words).ok_or(Error::Damaged)?;
            let (snippet, timestamp) = (Snippet::new(text, &fit.spans), time_of(rank.time));
            hits.push(Hit { session: session.clone(), turn, role, timestamp, snippet, rank });
        }
        Ok(hits)
    }
}
