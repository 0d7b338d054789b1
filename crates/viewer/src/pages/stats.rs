//! Tokens, cost and the agents' share, over time and by who spent them.

use askama::Template;
use backtrail_recorder::{Figures, Grouping, Share, Stats, StatsQuery, StatsRow};
use backtrail_words as words;
use jiff::civil::Date;

use super::controls::Select;
use super::{Answer, Failure, Visit};
use crate::html::{Html, Link};
use crate::parts::chart::{Chart, Column};
use crate::parts::figures::cost;

/// With more days than this, a column stands for several.
const MAX_COLUMNS: i64 = 120;
/// How many rows a table has.
const ROWS: usize = 8;

struct Tile {
    name: &'static str,
    value: String,
    note: String,
}

struct Row {
    name: String,
    link: Link,
    /// Its cost beside the highest, in percent.
    bar: u64,
    tokens: String,
    cost: String,
    share: String,
}

#[derive(Template)]
#[template(path = "pages/stats.html")]
struct StatsPage {
    period: Select,
    tiles: Vec<Tile>,
    charts: Vec<Html>,
    tables: Vec<(&'static str, Vec<Row>)>,
    footnote: String,
}

pub(super) fn charts(visit: &Visit) -> Result<Answer, Failure> {
    let since = visit.since()?;
    let stats = |by| {
        visit.recorder.stats(visit.index, &StatsQuery { by, since, zone: visit.view.zone.clone() })
    };
    let (days, sessions) = (stats(Grouping::Day)?, stats(Grouping::Session)?);
    let mut tables = vec![("Sessions", table(&sessions, Grouping::Session))];
    for (name, by) in
        [("Models", Grouping::Model), ("Agents", Grouping::Agent), ("Authors", Grouping::Author)]
    {
        tables.push((name, table(&stats(by)?, by)));
    }
    let mut footnote = format!("Costs are estimates at the list prices of {}.", days.prices_date);
    if days.total.unpriced_tokens > 0 {
        let tokens = words::rounded(days.total.unpriced_tokens);
        footnote
            .push_str(&format!(" They leave out {tokens} tokens of models with no known price."));
    }
    if !days.unpriced_models.is_empty() {
        let models = words::some_of(&Vec::from_iter(&days.unpriced_models), 5);
        footnote.push_str(&format!(" Among those are {models}."));
    }
    let page = StatsPage {
        period: Select::period(visit),
        tiles: if days.rows.is_empty() { Vec::new() } else { tiles(&days, sessions.rows.len()) },
        charts: draw(&days),
        tables,
        footnote,
    };
    Answer::page("Stats", &page)
}

fn percentage(figures: &Figures) -> String {
    let parts = figures.lines.unwrap_or_default().parts();
    let agent =
        parts.iter().find(|(kind, ..)| *kind == "agent").map_or(0, |(.., percent)| *percent);
    if parts.is_empty() { "–".into() } else { format!("{agent}%") }
}

fn tiles(days: &Stats, sessions: usize) -> Vec<Tile> {
    let (total, usage) = (&days.total, days.total.with_subagents());
    let (lines, tile) =
        (total.lines.unwrap_or_default(), |name, value, note| Tile { name, value, note });
    let (written, all) = (words::rounded(lines.agent), words::rounded(lines.total()));
    vec![
        tile("Agent share", percentage(total), format!("{written} of {all} committed lines")),
        tile(
            "Estimated cost",
            cost(total),
            format!("{} model calls", words::rounded(usage.api_call_count)),
        ),
        tile(
            "Tokens",
            words::rounded(usage.total_tokens()),
            format!("{} of them output", words::rounded(usage.output_tokens)),
        ),
        tile(
            "Sessions",
            sessions.to_string(),
            format!("on {}", words::count(days.rows.len(), "day")),
        ),
    ]
}

fn table(stats: &Stats, by: Grouping) -> Vec<Row> {
    let tokens = |row: &StatsRow| row.figures.usage.total_tokens();
    let dollars = |row: &StatsRow| row.figures.cost().unwrap_or(0.0);
    let highest = stats.rows.iter().map(dollars).fold(f64::MIN_POSITIVE, f64::max);
    let row = |row: &StatsRow| {
        let key = row.key.as_deref().unwrap_or("Unknown");
        let (name, link) = match by {
            // Lines outlast a session that has been forgotten.
            Grouping::Session if row.title.is_some() || tokens(row) > 0 => {
                (row.title.as_deref().unwrap_or(key), Link::session(key))
            }
            Grouping::Agent => (words::agent_name(key), Link::to("./").with("agent", key)),
            _ => (key, Link::default()),
        };
        Row {
            name: name.into(),
            link,
            bar: (100.0 * (dollars(row) / highest)).ceil() as u64,
            tokens: words::rounded(tokens(row)),
            cost: cost(&row.figures),
            share: percentage(&row.figures),
        }
    };
    stats.rows.iter().take(ROWS).map(row).collect()
}

/// Sorts days into periods of equal length with no gaps, each with its label.
fn periods(days: &Stats) -> Vec<(String, Vec<&Figures>)> {
    let dated =
        days.rows.iter().filter_map(|it| Some((it.key.as_ref()?.parse().ok()?, &it.figures)));
    let dated: Vec<(Date, _)> = dated.collect();
    let (Some((first, _)), Some((last, _))) = (dated.first(), dated.last()) else {
        return Vec::new();
    };
    let offset = |day: Date| day.duration_since(*first).as_hours() / 24;
    let length = match offset(*last) / MAX_COLUMNS {
        0 => 1,
        days => 7 * (days / 7 + 1),
    };
    let label = |at: i64| {
        let start = first.saturating_add(jiff::SignedDuration::from_hours(24 * length * at));
        start.strftime(if first.year() == last.year() { "%-d %b" } else { "%-d %b %y" }).to_string()
    };
    let mut periods: Vec<_> = (0..=offset(*last) / length).map(|at| (label(at), vec![])).collect();
    for (day, figures) in &dated {
        periods[(offset(*day) / length) as usize].1.push(*figures);
    }
    periods
}

fn draw(days: &Stats) -> Vec<Html> {
    let periods = periods(days);
    let chart = |title, series, spell, values: &dyn Fn(&[&Figures]) -> Vec<f64>| {
        let column = |(label, days): &(String, Vec<_>)| Column {
            label: label.clone(),
            values: values(days),
        };
        Chart { title, series, columns: periods.iter().map(column).collect(), spell }.draw()
    };
    let lines = |days: &[&Figures]| {
        let mut sum = Share::default();
        days.iter().filter_map(|day| day.lines).for_each(|lines| sum += lines);
        [sum.agent, sum.human, sum.unknown].map(|lines| lines as f64).to_vec()
    };
    let share = |days: &[&Figures]| {
        let (lines, all) = (lines(days), lines(days).iter().sum::<f64>().max(1.0));
        lines.iter().map(|part| 100.0 * part / all).collect()
    };
    let tokens = |days: &[&Figures]| {
        let sum: backtrail_transcript::Usage = days.iter().map(|day| day.with_subagents()).sum();
        let kinds =
            [sum.cache_read_tokens, sum.cache_creation_tokens, sum.input_tokens, sum.output_tokens];
        kinds.map(|tokens| tokens as f64).to_vec()
    };
    let dollars = |days: &[&Figures]| vec![days.iter().filter_map(|day| day.cost()).sum()];

    let authors = &[("agent", "agent"), ("human", "human"), ("unknown", "unknown")][..];
    let kinds = &[
        ("cache read", "pale"),
        ("cache write", "agent"),
        ("input", "human"),
        ("output", "vivid"),
    ][..];
    let number: &dyn Fn(f64) -> String =
        &|value| words::rounded(value.round() as u64).replace(".0", "");
    let money = |value| words::dollars(value).replace(".00", "");
    let percent = |value| format!("{value:.0}%");
    vec![
        chart("Agent share", authors, &percent as &dyn Fn(f64) -> String, &share),
        chart("Committed lines", authors, number, &lines),
        chart("Estimated cost", &[("", "agent")], &money, &dollars),
        chart("Tokens", kinds, number, &tokens),
    ]
}
