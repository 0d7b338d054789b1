//! The lines that each session is said to have put into each checkpoint's commit.

use jiff::Timestamp;

use crate::index::time_of;
use crate::{Index, Result};

/// One session's part in one checkpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contribution {
    /// The checkpoint's id.
    pub checkpoint: String,
    /// The agent's name.
    pub agent: String,
    /// The session.
    pub session_id: String,
    /// When it was stored.
    pub created_at: Timestamp,
    /// Whether another program wrote it.
    pub is_foreign: bool,
    /// The lines that the session added and all that the commit adds, if it says.
    pub lines: Option<(u64, u64)>,
}

impl Index {
    /// Lists the sessions of every checkpoint. One with several slots there has its last.
    pub fn contributions(&self) -> Result<Vec<Contribution>> {
        let sql = "SELECT checkpoint, agent, name, created_at, is_foreign, agent_lines,
                   committed_lines, max(number) FROM slot JOIN session ON session.id = session
                   GROUP BY session, checkpoint";
        self.rows(sql, [], |row| {
            let count = |at| row.get(at).map(|it: Option<i64>| it.map(|it| it.max(0) as u64));
            Ok(Contribution {
                checkpoint: row.get(0)?,
                agent: row.get(1)?,
                session_id: row.get(2)?,
                created_at: time_of(row.get(3)?).unwrap_or_default(),
                is_foreign: row.get(4)?,
                lines: count(5)?.zip(count(6)?),
            })
        })
    }
}
