//! Chooses the turns that explain a commit.
//!
//! Those are the turns that worked on its files, each with the talk that led up
//! to it. A turn whose work is still uncommitted waits for its own commit.

use std::collections::BTreeSet;
use std::ops::Range;

use backtrail_corpus::Record;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::session::TurnMark;

/// The oldest turns are forgotten beyond this many.
const MAX_TURNS: usize = 500;

/// Where the turns of one generation begin.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Outline {
    record: Option<String>,
    turns: Vec<Chapter>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Chapter {
    /// `None` for what was said before the hooks saw a turn.
    turn: Option<String>,
    /// How many lines precede it.
    start: u64,
    /// Whether a checkpoint has it in its story.
    told: bool,
}

impl Outline {
    /// Adds the turn that was the latest when the agent's file had `offset` bytes.
    pub(super) fn note(
        &mut self,
        record: &Record,
        turn: Option<&TurnMark>,
        offset: u64,
    ) -> Result<()> {
        let rewritten = self.record.as_deref().is_some_and(|id| id != record.id());
        if self.record.replace(record.id().to_owned()).is_none() || rewritten {
            self.turns = vec![Chapter { turn: None, start: 0, told: false }];
        }
        let is_new =
            |turn: &&TurnMark| self.turns.iter().all(|known| known.turn.as_ref() != Some(&turn.id));
        if let Some(turn) = turn.filter(is_new) {
            // A turn that seems to begin in the future began in the file before this one.
            let start_offset =
                Some(turn.start_offset).filter(|start| *start <= offset).unwrap_or(0);
            let start = record.body().position(start_offset)?.line;
            self.push(&turn.id, start);
        }
        Ok(())
    }

    fn push(&mut self, turn: &str, start: u64) {
        let start = start.max(self.turns.last().map_or(0, |last| last.start));
        self.turns.push(Chapter { turn: Some(turn.to_owned()), start, told: false });
        self.turns.drain(..self.turns.len().saturating_sub(MAX_TURNS));
    }

    /// Picks the lines before `end` that explain a commit, and remembers them as told.
    ///
    /// `ours` are the turns that worked on its files, and `others` those that worked elsewhere.
    pub(super) fn tell(
        &mut self,
        ours: &BTreeSet<String>,
        others: &BTreeSet<String>,
        mut end: u64,
    ) -> Vec<Range<u64>> {
        let verdict = |chapter: &Chapter| match &chapter.turn {
            Some(turn) if ours.contains(turn) => Some(true),
            Some(turn) if others.contains(turn) => Some(false),
            _ => chapter.told.then_some(false),
        };
        // Talk goes with the work that follows it, or else with the last work.
        let mut wanted = self.turns.iter().rev().find_map(verdict).unwrap_or(true);
        let mut story: Vec<Range<u64>> = Vec::new();
        for chapter in self.turns.iter_mut().rev() {
            wanted = verdict(chapter).unwrap_or(wanted);
            chapter.told |= wanted;
            match story.last_mut() {
                _ if !wanted || chapter.start >= end => {}
                Some(next) if next.start == end => next.start = chapter.start,
                _ => story.push(chapter.start..end),
            }
            end = end.min(chapter.start);
        }
        story.reverse();
        story
    }

    /// How many lines precede a turn.
    pub(super) fn start_of(&self, turn: &str) -> Option<u64> {
        Some(self.turns.iter().find(|chapter| chapter.turn.as_deref() == Some(turn))?.start)
    }
}

#[cfg(test)]
#[expect(clippy::single_range_in_vec_init, reason = "a story may be one range")]
mod tests {
    use super::*;

    /// Turns of ten lines each, named by the letters of `names`.
    fn outline(names: &str) -> Outline {
        let mut outline = Outline::default();
        for (position, name) in (0..).zip(names.chars()) {
            outline.push(&name.to_string(), position * 10);
        }
        outline
    }

    fn tell(outline: &mut Outline, ours: &str, others: &str) -> Vec<Range<u64>> {
        let set = |names: &str| names.chars().map(String::from).collect();
        let end = outline.turns.len() as u64 * 10;
        outline.tell(&set(ours), &set(others), end)
    }

    #[test]
    fn each_commit_gets_its_own_turns_with_the_talk_before_them() {
        let mut outline = outline("tAuBvCw");
        assert_eq!(tell(&mut outline, "B", "AC"), [20..40]);
        assert_eq!(tell(&mut outline, "AC", ""), [0..20, 40..70]);
    }

    #[test]
    fn talk_is_told_once_and_work_as_often_as_it_is_committed() {
        let mut outline = outline("tAu");
        assert_eq!(tell(&mut outline, "A", ""), [0..30]);
        assert_eq!(tell(&mut outline, "A", ""), [10..20]);
    }
}
