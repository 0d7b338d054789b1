//! Chooses the turns that explain a commit.
//!
//! Those are the turns that worked on its files, each with the talk that led up
//! to it. A turn whose work is still uncommitted waits for its own commit.

use std::collections::BTreeSet;

use backtrail_corpus::Record;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::story::Passage;
use crate::Result;
use crate::session::TurnMark;

/// The oldest turns are forgotten beyond this many.
const MAX_TURNS: usize = 500;

/// Where a session's turns begin.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(super) struct Outline(Vec<Chapter>);

/// One turn in one generation.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Chapter {
    record: String,
    /// `None` for what was said before the hooks saw a turn.
    turn: Option<String>,
    /// How many lines precede it.
    start: u64,
    /// Whether a checkpoint has it in its story.
    told: bool,
    is_over: bool,
}

impl Outline {
    /// Adds the turn that was the latest when the agent's file had `offset` bytes.
    pub(super) fn note(
        &mut self,
        record: &Record,
        turn: Option<&TurnMark>,
        offset: u64,
    ) -> Result<()> {
        if self.0.is_empty() {
            // What came before the first prompt that was seen belongs to earlier commits.
            let told = turn.is_some_and(|turn| turn.prompt_seen);
            self.0.push(Chapter {
                record: record.id().to_owned(),
                turn: None,
                start: 0,
                told,
                is_over: true,
            });
        }
        // A turn that has ended stays in its generation. One that runs goes on in the next.
        let is_noted = |turn: &TurnMark| {
            let mut chapters =
                self.0.iter().filter(|chapter| chapter.turn.as_ref() == Some(&turn.id));
            chapters.any(|chapter| chapter.record == record.id() || chapter.is_over)
        };
        if let Some(turn) = turn.filter(|turn| !is_noted(turn)) {
            // A turn that seems to begin in the future began in the file before this one.
            let continued = turn.start_offset > offset
                || self.0.iter().any(|chapter| chapter.turn.as_ref() == Some(&turn.id));
            let start = if continued { 0 } else { record.body().position(turn.start_offset)?.line };
            self.push(record.id(), &turn.id, start);
        }
        if let Some(last) = self.0.last_mut() {
            last.is_over = turn.is_some_and(|turn| !turn.running);
        }
        Ok(())
    }

    fn push(&mut self, record: &str, turn: &str, start: u64) {
        let previous = self.0.last().filter(|last| last.record == record);
        let start = start.max(previous.map_or(0, |last| last.start));
        self.0.push(Chapter {
            record: record.to_owned(),
            turn: Some(turn.to_owned()),
            start,
            told: false,
            is_over: false,
        });
        self.0.drain(..self.0.len().saturating_sub(MAX_TURNS));
    }

    /// Finds where a turn begins, and how far it goes in that generation.
    pub(super) fn passage(&self, turn: &str) -> Option<Passage> {
        let position = self.0.iter().position(|chapter| chapter.turn.as_deref() == Some(turn))?;
        let Chapter { record, start, .. } = &self.0[position];
        let next = self.0.get(position + 1).filter(|next| next.record == *record);
        Some(Passage {
            record: record.clone(),
            lines: *start..next.map_or(u64::MAX, |next| next.start),
        })
    }

    /// Remembers that a checkpoint has a turn in its story.
    pub(super) fn mark_told(&mut self, turn: &str) {
        let chapters = self.0.iter_mut().filter(|chapter| chapter.turn.as_deref() == Some(turn));
        chapters.for_each(|chapter| chapter.told = true);
    }

    /// Lists the generations that a turn ran in, oldest first.
    pub(super) fn generations_of(&self, turn: &str) -> Vec<String> {
        let chapters = self.0.iter().filter(|chapter| chapter.turn.as_deref() == Some(turn));
        chapters.map(|chapter| chapter.record.clone()).collect()
    }

    /// Picks the passages that explain a commit, and remembers them as told.
    ///
    /// `ours` are the turns that worked on its files, and `others` those that worked elsewhere.
    /// The last passage of a generation runs to `u64::MAX`.
    pub(super) fn tell(
        &mut self,
        ours: &BTreeSet<String>,
        others: &BTreeSet<String>,
    ) -> Vec<Passage> {
        let is_ours =
            |chapter: &Chapter| chapter.turn.as_ref().is_some_and(|turn| ours.contains(turn));
        let ours_are_unseen = !self.0.iter().any(is_ours);
        let verdict = |chapter: &Chapter| match &chapter.turn {
            Some(_) if is_ours(chapter) => Some(true),
            Some(turn) if others.contains(turn) => Some(false),
            None if ours_are_unseen => Some(true),
            _ => chapter.told.then_some(false),
        };
        // Talk goes with the work that follows it, or else with the last work in its generation.
        let last_work = self
            .0
            .iter()
            .rev()
            .find_map(|chapter| Some((verdict(chapter)?, chapter.record.clone())));
        let mut wanted = None;
        let mut story: Vec<Passage> = Vec::new();
        let mut next: Option<(String, u64)> = None;
        for chapter in self.0.iter_mut().rev() {
            wanted = verdict(chapter).or(wanted);
            let follows_ours = || {
                last_work.as_ref().is_none_or(|(ours, record)| *ours && *record == chapter.record)
            };
            let is_wanted = wanted.unwrap_or_else(follows_ours);
            chapter.told |= is_wanted;
            let after = next.replace((chapter.record.clone(), chapter.start));
            let end = after
                .filter(|(record, _)| *record == chapter.record)
                .map_or(u64::MAX, |(_, start)| start);
            match story.last_mut() {
                _ if !is_wanted || chapter.start == end => {}
                Some(later) if later.record == chapter.record && later.lines.start == end => {
                    later.lines.start = chapter.start;
                }
                _ => story
                    .push(Passage { record: chapter.record.clone(), lines: chapter.start..end }),
            }
        }
        story.reverse();
        story
    }
}

#[cfg(test)]
#[expect(clippy::single_range_in_vec_init, reason = "a story may be one range")]
mod tests {
    use std::ops::Range;

    use super::*;

    /// Turns of ten lines each, named by the letters of `names`.
    fn outline(names: &str) -> Outline {
        let mut outline = Outline::default();
        for (position, name) in (0..).zip(names.chars()) {
            outline.push("record", &name.to_string(), position * 10);
        }
        outline
    }

    fn tell(outline: &mut Outline, ours: &str, others: &str) -> Vec<Range<u64>> {
        let set = |names: &str| names.chars().map(String::from).collect();
        outline.tell(&set(ours), &set(others)).into_iter().map(|passage| passage.lines).collect()
    }

    #[test]
    fn each_commit_gets_its_own_turns_with_the_talk_before_them() {
        let mut outline = outline("tAuBvCw");
        assert_eq!(tell(&mut outline, "B", "AC"), [20..40]);
        assert_eq!(tell(&mut outline, "AC", ""), [0..20, 40..u64::MAX]);
    }

    #[test]
    fn talk_is_told_once_and_work_as_often_as_it_is_committed() {
        let mut outline = outline("tAu");
        assert_eq!(tell(&mut outline, "A", ""), [0..u64::MAX]);
        assert_eq!(tell(&mut outline, "A", ""), [10..20]);
    }
}
