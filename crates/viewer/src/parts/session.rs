//! A session's heading and outline, around some of its turns.

use askama::Template;
use backtrail_recorder::Figures;
use backtrail_search::{Session, Turn};
use backtrail_words as words;

use super::figures;
use super::titles::essence;
use super::trails::CommitChip;
use super::turn::Turns;
use super::view::{Reach, View};
use crate::html::{Html, Link};

struct Entry {
    number: u32,
    prompt: String,
    link: Link,
    commits: Vec<CommitChip>,
}

#[derive(Template)]
#[template(path = "parts/session.html")]
pub(crate) struct SessionSheet<'a> {
    session: &'a Session,
    title: String,
    /// The commits of a session that has no turns on record.
    loose: Vec<CommitChip>,
    facts: Vec<String>,
    parent: Link,
    /// The command that goes on with it.
    resume: Option<String>,
    entries: Vec<Entry>,
    pub(crate) turns: Html,
    /// The pages before and after this one.
    pub(crate) previous: Link,
    pub(crate) next: Link,
    /// The end of the last turn, if that is not on this page.
    pub(crate) end_of_turn: Link,
    /// The turns just beyond those in the outline.
    pub(crate) beyond: [Link; 2],
    /// The next newer session, and the next older.
    pub(crate) neighbours: [Link; 2],
}

impl<'a> SessionSheet<'a> {
    /// `listed` are the turns for the outline.
    pub(crate) fn new(
        view: &View,
        turns: &Turns<'a>,
        listed: &[Turn],
        spent: Option<&Figures>,
    ) -> Self {
        let session = turns.session;
        let entry = |turn: &Turn| Entry {
            number: turn.number,
            prompt: words::cut(essence(turn.prompt.as_deref().unwrap_or_default()), 160),
            link: turns.link(turn),
            commits: turns.commits_in(turn).iter().map(|it| CommitChip::of(view, it)).collect(),
        };
        let mut facts = Vec::from_iter(session.model.clone());
        facts.extend([view.moment(session.started_at), words::count(session.turn_count, "turn")]);
        if let Some(spent) = spent {
            facts.push(format!("{} tokens", words::rounded(spent.usage.total_tokens())));
            facts.extend(spent.cost().map(|_| figures::cost(spent)));
        }
        let (previous, next, end_of_turn, beyond, neighbours) = Default::default();
        let resume = ["backtrail", "resume", &session.id].map(String::from);
        Self {
            session,
            title: turns.title(),
            loose: turns.loose_commits.iter().map(|it| CommitChip::of(view, it)).collect(),
            facts,
            parent: view.link(session.parent_id.as_deref().map(Link::session).unwrap_or_default()),
            entries: listed.iter().filter(|turn| turn.prompt.is_some()).map(entry).collect(),
            turns: Html::default(),
            resume: (view.reach != Reach::File).then(|| words::command_line(&resume)),
            neighbours,
            previous,
            next,
            end_of_turn,
            beyond,
        }
    }
}
