//! Tokens, their cost, and the agents' share of the committed lines.

mod commits;
mod figures;
mod rows;

use std::collections::{BTreeMap, BTreeSet};

use backtrail_search::{Contribution, Index, Prices, Session, Spending};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

pub use self::figures::Figures;
use self::rows::Rows;
pub use self::rows::StatsRow;
use crate::settings::Settings;
use crate::{Recorder, Result, Share};

/// An agent's name, and its id for a session.
type SessionName = (String, String);

/// What each row stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Grouping {
    Day,
    Agent,
    Model,
    Session,
    Author,
}

/// What to add up.
#[derive(Clone, Debug)]
pub struct StatsQuery {
    /// What each row stands for.
    pub by: Grouping,
    /// The start of the period.
    pub since: Option<Timestamp>,
    /// Where days begin at midnight.
    pub zone: TimeZone,
}

/// The figures of a period.
#[derive(Clone, Debug)]
pub struct Stats {
    /// Every response and every commit, once.
    pub total: Figures,
    /// Days in order, without those on which nothing happened. Other rows have the dearest first.
    pub rows: Vec<StatsRow>,
    /// The day on which the built-in prices held.
    pub prices_date: Date,
    /// The models that have no price. Tokens of no named model have none either.
    pub unpriced_models: BTreeSet<String>,
}

/// What one index knows of a period.
#[derive(Clone, Debug)]
pub struct Spent {
    spending: Vec<Spending>,
    sessions: Vec<Session>,
    contributions: Vec<Contribution>,
}

impl Spent {
    /// Reads what a query needs.
    pub fn read(index: &Index, query: &StatsQuery) -> Result<Self> {
        let needs_sessions = !matches!(query.by, Grouping::Day | Grouping::Agent);
        Ok(Self {
            spending: index.spending(query.since)?,
            sessions: if needs_sessions { index.sessions()? } else { Vec::new() },
            contributions: index.contributions()?,
        })
    }

    fn tokens_by_session(&self) -> BTreeMap<(&str, &str), u64> {
        let mut sums = BTreeMap::<_, u64>::new();
        for one in &self.spending {
            let sum = sums.entry((&*one.agent, &*one.session_id)).or_default();
            *sum = sum.saturating_add(one.usage.total_tokens());
        }
        sums
    }
}

impl Recorder {
    /// Adds up this repository's figures.
    pub fn stats(&self, index: &Index, query: &StatsQuery) -> Result<Stats> {
        let (prices, spent) = (self.prices()?, Spent::read(index, query)?);
        let commits = self.counted_commits(&spent.contributions, query.since)?;
        let mut rows = self.rows(&spent, query)?;
        let mut stats = add_up(&prices, &spent.spending, &mut rows);
        let mut lines = Share::default();
        for commit in &commits {
            lines += commit.sum.share;
            rows.add_commit(commit);
        }
        stats.total.lines = (!commits.is_empty()).then_some(lines);
        Ok(Stats { rows: rows.finish(), ..stats })
    }

    /// Adds up the tokens of several repositories, and no lines.
    ///
    /// A session that several have, as two clones of one project may, counts where it is longest.
    pub fn stats_across(&self, all: &[Spent], query: &StatsQuery) -> Result<Stats> {
        let mut fullest = BTreeMap::new();
        for (place, spent) in all.iter().enumerate() {
            for (session, tokens) in spent.tokens_by_session() {
                let best = fullest.entry(session).or_insert((tokens, place));
                *best = (tokens, place).max(*best);
            }
        }
        let mut merged =
            Spent { spending: Vec::new(), sessions: Vec::new(), contributions: Vec::new() };
        for (place, spent) in all.iter().enumerate() {
            let counts = |one: &&Spending| fullest[&(&*one.agent, &*one.session_id)].1 == place;
            merged.spending.extend(spent.spending.iter().filter(counts).cloned());
            merged.sessions.extend_from_slice(&spent.sessions);
            merged.contributions.extend_from_slice(&spent.contributions);
        }
        let mut rows = self.rows(&merged, query)?;
        let stats = add_up(&self.prices()?, &merged.spending, &mut rows);
        Ok(Stats { rows: rows.finish(), ..stats })
    }

    fn prices(&self) -> Result<Prices> {
        match self.settings_are_sound() {
            true => self.settings().prices(),
            false => Settings::load(self.repo().env(), Some(self.repo()))?.prices(),
        }
    }

    fn rows<'a>(&self, spent: &'a Spent, query: &'a StatsQuery) -> Result<Rows<'a>> {
        let authors = match query.by {
            Grouping::Author => self.authors_of_sessions(spent)?,
            _ => BTreeMap::new(),
        };
        Ok(Rows::new(query, spent, authors))
    }
}

/// Adds tokens to their rows, and returns the rest of the figures.
fn add_up(prices: &Prices, spending: &[Spending], rows: &mut Rows) -> Stats {
    let (mut total, mut unpriced_models) = (Figures::default(), BTreeSet::new());
    let mut cost_of = prices.costing();
    for one in spending {
        let cost = cost_of(one);
        if cost.is_none() && one.usage.total_tokens() > 0 {
            unpriced_models.extend(one.model.clone());
        }
        total.add(one, cost);
        rows.add_spending(one, cost);
    }
    Stats { total, rows: Vec::new(), prices_date: prices.date(), unpriced_models }
}
