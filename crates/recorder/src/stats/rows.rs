//! Which row tokens and lines belong to.

use std::collections::{BTreeMap, HashMap};

use backtrail_search::{Session, Spending};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::commits::Counted;
use super::{Figures, Grouping, SessionName, Spent, StatsQuery};
use crate::Share;

/// The figures of one day, agent, model, session or author.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct StatsRow {
    /// The day as `2026-12-01`, the name or the id. A model or an author may be unknown.
    pub key: Option<String>,
    /// A session's agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// A session's title, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// What it adds up to.
    #[serde(flatten)]
    pub figures: Figures,
}

/// A row's key, and the agent if that is a session's.
type Key = (Option<String>, Option<String>);

pub(super) struct Rows<'a> {
    query: &'a StatsQuery,
    sessions: HashMap<(&'a str, &'a str), &'a Session>,
    /// What each session's main thread spent, if rows are models.
    threads: HashMap<(&'a str, &'a str), Vec<&'a Spending>>,
    authors: BTreeMap<SessionName, String>,
    rows: BTreeMap<Key, Figures>,
}

impl<'a> Rows<'a> {
    pub(super) fn new(
        query: &'a StatsQuery,
        spent: &'a Spent,
        authors: BTreeMap<SessionName, String>,
    ) -> Self {
        let sessions = spent.sessions.iter().map(|it| ((&*it.agent, &*it.id), it)).collect();
        let mut threads = HashMap::<_, Vec<_>>::new();
        for one in spent.spending.iter().filter(|it| query.by == Grouping::Model && !it.is_subagent)
        {
            threads.entry((&*one.agent, &*one.session_id)).or_default().push(one);
        }
        Self { query, sessions, threads, authors, rows: BTreeMap::new() }
    }

    pub(super) fn add_spending(&mut self, one: &Spending, cost: Option<f64>) {
        let key = match self.query.by {
            Grouping::Model => (one.model.clone(), None),
            _ => self.key_of(&one.agent, &one.session_id, one.time),
        };
        self.rows.entry(key).or_default().add(one, cost);
    }

    /// A day or an author gets all of a commit. Any other row gets the lines that it wrote, and
    /// those that no agent did.
    pub(super) fn add_commit(&mut self, Counted { time, author, sum }: &Counted) {
        let mut parts = BTreeMap::<Key, u64>::new();
        match self.query.by {
            Grouping::Day => parts.extend([(self.day_of(*time), sum.share.agent)]),
            Grouping::Author => parts.extend([((Some(author.clone()), None), sum.share.agent)]),
            _ => {
                for (agent, id, lines) in &sum.writers {
                    *parts.entry(self.key_of(agent, id, *time)).or_default() += lines;
                }
            }
        }
        for (key, agent) in parts {
            let lines = self.rows.entry(key).or_default().lines.get_or_insert_default();
            *lines += Share { agent, ..sum.share };
        }
    }

    pub(super) fn finish(self) -> Vec<StatsRow> {
        let row = |((key, agent), figures): (Key, Figures)| {
            let session = agent.as_deref().zip(key.as_deref());
            let title = session.and_then(|name| self.sessions.get(&name)?.title.clone());
            StatsRow { key, agent, title, figures }
        };
        let mut rows: Vec<_> = self.rows.into_iter().map(row).collect();
        if self.query.by != Grouping::Day {
            let cost = |row: &StatsRow| row.figures.cost().unwrap_or(0.0);
            let tokens = |row: &StatsRow| row.figures.usage.total_tokens();
            rows.sort_by(|a, b| cost(b).total_cmp(&cost(a)).then(tokens(b).cmp(&tokens(a))));
        }
        rows
    }

    /// The row of what a session did at some time.
    fn key_of(&self, agent: &str, id: &str, time: Timestamp) -> Key {
        match self.query.by {
            Grouping::Day => self.day_of(time),
            Grouping::Agent => (Some(agent.into()), None),
            Grouping::Model => (self.model_at(agent, id, time), None),
            Grouping::Session => (Some(id.into()), Some(agent.into())),
            Grouping::Author => (self.authors.get(&(agent.into(), id.into())).cloned(), None),
        }
    }

    fn day_of(&self, time: Timestamp) -> Key {
        (Some(self.query.zone.to_datetime(time).date().to_string()), None)
    }

    /// No record says which model wrote a line, so it is the one that the session had last used.
    fn model_at(&self, agent: &str, id: &str, time: Timestamp) -> Option<String> {
        let thread = self.threads.get(&(agent, id)).into_iter().flatten();
        let last =
            thread.filter(|it| it.time <= time).max_by_key(|it| (it.time, it.usage.output_tokens));
        last.map_or_else(|| self.sessions.get(&(agent, id))?.model.clone(), |it| it.model.clone())
    }
}
