//! The list of sessions.

use std::collections::{BTreeSet, HashSet};

use askama::Template;
use backtrail_search::{Outline, Query, Session, Skipped};
use backtrail_words as words;

use super::controls::{Pager, ROWS, Select};
use super::{Answer, Failure, Visit};
use crate::html::Link;
use crate::parts::figures;
use crate::parts::titles::title;

/// The origin of what was not fetched. No remote can have this name.
const HERE: &str = ".";
/// So many turns that fit the filter's words bring their sessions in.
const MAX_HITS: usize = 200;

struct Row<'a> {
    session: &'a Session,
    title: String,
    link: Link,
    day: String,
    time: String,
    commits: String,
    turns: String,
    tokens: String,
    cost: String,
}

#[derive(Template)]
#[template(path = "pages/sessions.html")]
struct SessionsPage<'a> {
    text: String,
    selects: Vec<Select>,
    has_any: bool,
    count: String,
    rows: Vec<Row<'a>>,
    pager: Pager,
    /// What the index could not read.
    gap: Option<String>,
}

impl SessionsPage<'_> {
    fn days(&self) -> impl Iterator<Item = &[Row<'_>]> {
        self.rows.chunk_by(|one, next| one.day == next.day)
    }
}

pub(super) fn list(visit: &Visit) -> Result<Answer, Failure> {
    let Visit { recorder, index, view, .. } = visit;
    let (all, text, since) = (index.sessions()?, visit.text("q"), visit.since()?);
    let agent = Select::agent(visit, all.iter().map(|it| &*it.agent));
    let branches = BTreeSet::from_iter(all.iter().filter_map(|it| it.branch.as_deref()));
    let branch = Select::new(visit, "branch", "All branches", branches.iter().map(|it| (*it, *it)));
    let origins = BTreeSet::from_iter(all.iter().map(origin_of));
    let named = origins.iter().map(|it| (*it, if *it == HERE { "Recorded here" } else { it }));
    let origin = Select::new(visit, "origin", "All origins", named);

    let query = Query { text: text.clone(), limit: MAX_HITS, ..Query::default() };
    let hits: HashSet<_> = index.search(&query)?.into_iter().map(|hit| hit.session.id).collect();
    let lowered = text.to_lowercase();
    let is_named = |it: &Session| {
        let name = format!("{} {}", it.id, it.title.as_deref().unwrap_or_default()).to_lowercase();
        lowered.split_whitespace().all(|word| name.contains(word))
    };
    let fits = |it: &&Session| {
        agent.allows(Some(&it.agent))
            && branch.allows(it.branch.as_deref())
            && origin.allows(Some(origin_of(it)))
            && Some(it.updated_at) >= since
            // Entire also lists sessions that were merely open, with nothing to read.
            && (it.turn_count > 0 || it.is_in_corpus || !text.is_empty())
            && (hits.contains(&it.id) || is_named(it))
    };
    let found: Vec<_> = all.iter().filter(fits).collect();
    let mut pager = Pager::new(visit, "./")?;
    let shown = pager.take(ROWS, found.iter().copied().skip(pager.skipped(ROWS)));

    let spent =
        figures::by_session(recorder, index, view, shown.iter().map(|it| it.started_at).min())?;
    let outlines = shown.iter().map(|it| index.outline(it)).collect::<Result<Vec<_>, _>>()?;
    let silent = outlines.iter().filter(|outline| outline.turns.is_empty());
    let commits = recorder.commits_of(silent.flat_map(|outline| &outline.checkpoints), None)?;
    let row = |(session, outline)| {
        let (session, outline): (&Session, &Outline) = (session, outline);
        let commit = outline.checkpoints.iter().find_map(|id| commits.get(id)?.first());
        let spent = spent.get(&session.id);
        Row {
            session,
            title: title(session, outline, commit),
            link: Link::session(&session.id),
            day: view.day(session.updated_at),
            time: view.clock(session.updated_at),
            commits: words::count(session.checkpoint_count, "commit"),
            turns: words::count(session.turn_count, "turn"),
            tokens: spent.map(|it| words::rounded(it.usage.total_tokens())).unwrap_or_default(),
            cost: spent.map(figures::cost).unwrap_or_default(),
        }
    };
    let page = SessionsPage {
        has_any: !all.is_empty(),
        count: words::count(found.len(), "session"),
        rows: shown.into_iter().zip(&outlines).map(row).collect(),
        selects: vec![agent, branch, origin, Select::period(visit)],
        text,
        pager,
        gap: Skipped::sum_up(&index.skipped()?),
    };
    Answer::page("Sessions", &page)
}

fn origin_of(session: &Session) -> &str {
    session.origin.as_deref().unwrap_or(HERE)
}
