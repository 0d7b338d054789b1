//! Costs, and the shares of the authors of lines.

use std::collections::HashMap;

use askama::Template;
use backtrail_recorder::{Figures, Grouping, Recorder, Result, Share, Spent, StatsQuery};
use backtrail_search::Index;
use jiff::Timestamp;

use super::view::View;
use crate::html::Html;

/// The tokens and costs of the sessions that began no earlier than `since`, by their ids.
pub(crate) fn by_session(
    recorder: &Recorder,
    index: &Index,
    view: &View,
    since: Option<Timestamp>,
) -> Result<HashMap<String, Figures>> {
    let query = StatsQuery { by: Grouping::Session, since, zone: view.zone.clone() };
    // Unlike `stats`, this reads no commits.
    let rows = recorder.stats_across(&[Spent::read(index, &query)?], &query)?.rows;
    Ok(rows.into_iter().filter_map(|row| Some((row.key?, row.figures))).collect())
}

pub(crate) fn cost(figures: &Figures) -> String {
    let spell = |amount| backtrail_words::cost(amount, figures.unpriced_tokens > 0);
    figures.cost().map_or("unknown".into(), spell)
}

struct Part {
    kind: &'static str,
    lines: u64,
    start: u64,
    percent: u64,
}

#[derive(Template)]
#[template(path = "parts/share.html")]
struct ShareBar {
    parts: Vec<Part>,
    is_brief: bool,
}

/// A bar of who wrote some lines, if there are any. A brief one names only the first kind.
pub(crate) fn share_bar(share: Option<Share>, is_brief: bool) -> Html {
    let mut end = 0;
    let part = |(kind, lines, percent)| {
        end += percent;
        Part { kind, lines, start: end - percent, percent }
    };
    let parts: Vec<_> = share.unwrap_or_default().parts().into_iter().map(part).collect();
    if parts.is_empty() { Html::default() } else { Html::of(&ShareBar { parts, is_brief }) }
}
