//! Which of a session's checkpoints each turn led to.

use std::ops::Range;

use backtrail_checkpoint::CheckpointId;
use jiff::Timestamp;

use crate::index::{json_in, time_of};
use crate::reader::prompt_key;
use crate::{Error, Index, Result, Turn};

struct Slot {
    checkpoint: CheckpointId,
    created_at: Option<Timestamp>,
    is_foreign: bool,
    prompts: Prompts,
    story: Story,
}

/// The keys of a slot's prompts.
pub(crate) type Prompts = Vec<i64>;
/// The lines of its transcript that a slot is about.
pub(crate) type Story = Vec<Range<u64>>;

/// Gives a session's turns their checkpoints, and returns all of those, oldest first.
pub(crate) fn link(index: &Index, session: i64, turns: &mut [Turn]) -> Result<Vec<CheckpointId>> {
    let sql = "SELECT created_at, is_foreign, prompts, story, checkpoint FROM slot
               WHERE session = ?1 GROUP BY checkpoint ORDER BY created_at";
    let slots = index.rows(sql, [session], |row| {
        let (prompts, story) = (json_in(row, 2)?, json_in(row, 3)?);
        let (created_at, is_foreign) = (time_of(row.get(0)?), row.get(1)?);
        let id = row.get::<_, String>(4)?.parse().ok();
        Ok(id.map(|checkpoint| Slot { checkpoint, created_at, is_foreign, prompts, story }))
    })?;
    let slots: Vec<_> = slots.into_iter().collect::<Option<_>>().ok_or(Error::Damaged)?;
    let keys: Vec<_> = match slots.is_empty() {
        true => Vec::new(),
        false => turns.iter().map(|turn| turn.prompt.as_deref().map(prompt_key)).collect(),
    };
    let mut untold = 0;
    for slot in &slots {
        // The times of a checkpoint may be whole seconds.
        let seconds = |time: Option<Timestamp>| time.map(Timestamp::as_second);
        let is_before = |turn: &Turn| seconds(turn.timestamp) <= seconds(slot.created_at);
        let end = turns.iter().rposition(is_before).map_or(0, |last| last + 1);
        let is_dated = turns[..end].last().is_some_and(|turn| turn.timestamp.is_some());
        let mut told = match slot.is_foreign && is_dated {
            // Entire's checkpoint is about all since the one before, whichever prompts it lists.
            true => (untold..end).filter(|at| keys[*at].is_some()).collect(),
            false => by_prompts(slot, turns, &keys, end),
        };
        // A turn that goes on after a commit may lead to another.
        if told.is_empty() {
            told.extend(end.checked_sub(1));
        }
        told.into_iter().for_each(|at| turns[at].checkpoints.push(slot.checkpoint.clone()));
        untold = untold.max(end);
    }
    Ok(slots.into_iter().map(|slot| slot.checkpoint).collect())
}

/// Finds the turns of a slot's prompts. Where one was given twice, its line or its time decides.
fn by_prompts(slot: &Slot, turns: &[Turn], keys: &[Option<i64>], end: usize) -> Vec<usize> {
    let is_in_story = |at: usize| {
        slot.story.iter().any(|lines| lines.contains(&turns[at].line.saturating_sub(1)))
    };
    let (mut told, mut unknown) = (Vec::new(), 0);
    for prompt in &slot.prompts {
        let same = (0..turns.len()).filter(|at| keys[*at] == Some(*prompt) && !told.contains(at));
        match same.max_by_key(|at| (*at < end, is_in_story(*at))) {
            Some(at) => told.push(at),
            None => unknown += 1,
        }
    }
    // This clone's rules may have masked more of a prompt.
    let others =
        (0..end).filter(|at| keys[*at].is_some() && is_in_story(*at) && !told.contains(at));
    told.extend(others.take(unknown).collect::<Vec<_>>());
    told
}
