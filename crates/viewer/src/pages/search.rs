//! The turns that fit a query.

use std::collections::HashSet;

use askama::Template;
use backtrail_search::{Hit, Query, Role};

use super::controls::{Pager, Select};
use super::{Answer, Failure, Visit};
use crate::html::Link;
use crate::parts::titles::title;
use crate::parts::trails::{CommitChip, Trails};

const ROWS: usize = 20;
const MAX_COMMITS: usize = 3;

struct Row {
    hit: Hit,
    title: String,
    link: Link,
    when: String,
    commits: Vec<CommitChip>,
}

#[derive(Template)]
#[template(path = "pages/search.html")]
struct SearchPage {
    text: String,
    selects: Vec<Select>,
    rows: Vec<Row>,
    pager: Pager,
}

fn role_name(role: &Role) -> &'static str {
    match role {
        Role::User => "Prompt",
        Role::Assistant => "Reply",
        Role::Reasoning => "Reasoning",
        Role::Tool => "Tool",
        Role::System => "Context",
    }
}

pub(super) fn hits(visit: &Visit) -> Result<Answer, Failure> {
    let Visit { recorder, index, view, .. } = visit;
    let (mut pager, text) = (Pager::new(visit, "search")?, visit.text("q"));
    let role = |name: String| {
        Role::by_name(&name).ok_or_else(|| Failure::malformed(format!("there is no role `{name}`")))
    };
    let query = Query {
        text: text.clone(),
        agents: Vec::from_iter(visit.optional("agent")?),
        roles: Vec::from_iter(visit.optional("role")?.map(role).transpose()?),
        since: visit.since()?,
        file: None,
        limit: pager.number * ROWS + 1,
    };
    let hits = pager.take(ROWS, index.search(&query)?.into_iter().skip(pager.skipped(ROWS)));
    let commits = recorder.commits_of_turns(hits.iter().map(|hit| &hit.turn))?;
    let mut trails = Trails::new(index);
    let row = |hit: Hit| {
        let (own, mut seen) =
            (hit.turn.checkpoints.iter().filter_map(|id| commits.get(id)), HashSet::new());
        // A rebased copy has the same subject.
        let own = own.flatten().filter(|commit| seen.insert(&commit.subject)).take(MAX_COMMITS);
        let link = Link::turn(&hit.session.id, hit.turn.number);
        Ok(Row {
            commits: own.map(|commit| CommitChip::of(view, commit)).collect(),
            title: title(&hit.session, trails.outline(&hit.session)?, None),
            link: link.with_some("time", hit.timestamp).with("q", &text),
            when: hit.timestamp.map(|time| view.ago(time)).unwrap_or_default(),
            hit,
        })
    };
    let rows = hits.into_iter().map(row).collect::<Result<_, Failure>>()?;
    let selects = vec![
        Select::new(visit, "role", "Everything", Role::ALL.map(|it| (it.name(), role_name(&it)))),
        Select::agent(visit, backtrail_agents::all().iter().map(|agent| agent.name())),
        Select::period(visit),
    ];
    Answer::page("Search", &SearchPage { text, selects, rows, pager })
}
