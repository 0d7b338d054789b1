//! The tokens of every response, each counted once.

use backtrail_agents::Charge;
use backtrail_checkpoint::Usage;
use jiff::Timestamp;

use crate::writer::Owner;
use crate::{Index, Result};

const QUARTER: i64 = 15 * 60;

/// The tokens that one session spent on one model within a quarter of an hour.
#[derive(Clone, Debug, PartialEq)]
pub struct Spending {
    /// The agent's name.
    pub agent: String,
    /// The session.
    pub session_id: String,
    /// When that quarter began.
    pub time: Timestamp,
    /// The model, if the transcript names it.
    pub model: Option<String>,
    /// Whether the session's subagents spent them.
    pub is_subagent: bool,
    /// The tokens and calls.
    pub usage: Usage,
    /// The part of the cache creation that is kept for an hour.
    pub(crate) hour_cache: u64,
    /// A length that each of the prompts exceeds. Those of other lengths are listed apart.
    pub(crate) above: u32,
}

impl Index {
    /// Lists what has been spent from the quarter of an hour that holds `since` on.
    pub fn spending(&self, since: Option<Timestamp>) -> Result<Vec<Spending>> {
        let sql = "SELECT agent, name, quarter, nullif(spending.model, ''), is_subagent, calls,
                   input, cache_creation, cache_read, output, hour_cache, above
                   FROM spending JOIN session ON session.id = session WHERE quarter >= ?1
                   AND calls + input + cache_creation + cache_read + output > 0";
        self.rows(sql, [since.map_or(i64::MIN, quarter_of)], |row| {
            let second = row.get::<_, i64>(2)?.saturating_mul(QUARTER);
            Ok(Spending {
                agent: row.get(0)?,
                session_id: row.get(1)?,
                time: Timestamp::from_second(second).unwrap_or_default(),
                model: row.get(3)?,
                is_subagent: row.get(4)?,
                usage: usage_in(row, 5)?,
                hour_cache: row.get::<_, i64>(10)?.max(0) as u64,
                above: row.get(11)?,
            })
        })
    }

    /// What a session's other charges of one kind add up to, by the time of its owner.
    pub(crate) fn counted_before(&self, owner: &Owner, charge: &Charge) -> Result<Usage> {
        let sql = "SELECT calls, input, cache_creation, cache_read, output FROM spending
                   WHERE session = ?1 AND quarter <= ?2 AND is_subagent = ?3
                   UNION ALL SELECT -calls, -input, -cache_creation, -cache_read, -output
                   FROM charge WHERE key = ?4 AND quarter <= ?2";
        let sql = format!(
            "SELECT sum(calls), sum(input), sum(cache_creation), sum(cache_read), sum(output)
             FROM ({sql}) HAVING count(*)"
        );
        let values =
            (owner.session, quarter_of(owner.time), charge.is_subagent, owner.key_of(charge));
        Ok(self.rows(&sql, values, |row| usage_in(row, 0))?.pop().unwrap_or_default())
    }
}

pub(crate) fn quarter_of(time: Timestamp) -> i64 {
    time.as_second().div_euclid(QUARTER)
}

/// Reads five columns: the calls, and the four kinds of token.
pub(crate) fn usage_in(row: &rusqlite::Row, first: usize) -> rusqlite::Result<Usage> {
    let count = |column: usize| row.get(first + column).map(|count: i64| count.max(0) as u64);
    let mut usage = Usage::of_call(count(1)?, count(2)?, count(3)?, count(4)?);
    usage.api_call_count = count(0)?;
    Ok(usage)
}
