//! The ways between commits and turns.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use backtrail_checkpoint::CheckpointId;
use backtrail_checkpoint::record::LineTurn;
use backtrail_recorder::{CommitLink, Recorder, Result};
use backtrail_search::{Index, Outline, Session, Turn};
use backtrail_words as words;

use super::titles::essence;
use super::view::View;
use crate::html::Link;

pub(crate) const NO_PROMPT: &str = "No prompt is on record";

/// A commit, in a few words.
pub(crate) struct CommitChip {
    pub(crate) id: String,
    pub(crate) subject: String,
    pub(crate) link: Link,
}

impl CommitChip {
    pub(crate) fn of(view: &View, commit: &CommitLink) -> Self {
        let link = view.link(Link::commit(commit.id));
        Self { id: format!("{:.7}", commit.id), subject: words::cut(&commit.subject, 200), link }
    }
}

/// The commits of a session that has no turns to show them in, oldest first.
pub(crate) fn loose_commits(recorder: &Recorder, outline: &Outline) -> Result<Vec<CommitLink>> {
    let checkpoints = outline.checkpoints.iter().filter(|_| outline.turns.is_empty());
    let found = recorder.commits_of(checkpoints, None)?.into_values();
    let mut commits: Vec<_> = found.filter_map(|copies| copies.into_iter().next()).collect();
    commits.sort_by_key(|commit| (commit.time, commit.id));
    commits.dedup();
    Ok(commits)
}

/// A turn, in a few words.
#[derive(Clone)]
pub(crate) struct Lead {
    pub(crate) prompt: String,
    /// "Claude Code, turn 3".
    pub(crate) place: String,
    pub(crate) link: Link,
}

impl Lead {
    fn of(session: &Session, turn: &Turn) -> Self {
        let origin = session.origin.as_ref().map(|origin| format!(", from {origin}"));
        let (agent, origin) = (words::agent_name(&session.agent), origin.unwrap_or_default());
        Self {
            prompt: turn.prompt.as_deref().map_or(NO_PROMPT, essence).into(),
            place: format!("{agent}, turn {}{origin}", turn.number),
            link: Link::turn(&session.id, turn.number),
        }
    }
}

/// Finds turns in the index, and reads each session's outline once.
pub(crate) struct Trails<'a> {
    index: &'a Index,
    outlines: HashMap<(String, String), Outline>,
}

impl<'a> Trails<'a> {
    pub(crate) fn new(index: &'a Index) -> Self {
        Self { index, outlines: HashMap::new() }
    }

    /// The turns that led to any of some checkpoints.
    pub(crate) fn behind(&mut self, checkpoints: &[CheckpointId]) -> Result<Vec<Lead>> {
        let mut leads: Vec<Lead> = Vec::new();
        for id in checkpoints {
            for session in self.index.sessions_in(id)? {
                let turns = self.outline(&session)?.turns.iter();
                for turn in turns.filter(|turn| turn.checkpoints.contains(id)) {
                    let lead = Lead::of(&session, turn);
                    if leads.iter().all(|known| known.link != lead.link) {
                        leads.push(lead);
                    }
                }
            }
        }
        Ok(leads)
    }

    /// The turn that wrote some lines, if the index has it.
    pub(crate) fn of_writer(&mut self, writer: &LineTurn) -> Result<Option<Lead>> {
        let id = writer.session_id.without_date();
        let mut sessions = self.index.find_sessions(id)?.into_iter();
        let Some(session) = sessions.find(|session| session.id == id) else { return Ok(None) };
        Ok(self.outline(&session)?.turn_of(writer).map(|turn| Lead::of(&session, turn)))
    }

    pub(crate) fn outline(&mut self, session: &Session) -> Result<&Outline> {
        Ok(match self.outlines.entry((session.agent.clone(), session.id.clone())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(self.index.outline(session)?),
        })
    }
}
