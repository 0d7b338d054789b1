//! Tells which of a session's turns each turn of its steps is.
//!
//! The two share no id. They have the same order, and mostly the same prompt and time, but either
//! may lack turns, a prompt may be given many times, and some agents write no times.

use jiff::{SignedDuration, Timestamp};

/// A hook and the transcript may spell a prompt differently, but then they are this close in time.
const NEAR: SignedDuration = SignedDuration::from_secs(5);
/// How far a step may lie outside the time from its turn's prompt to the next.
const SLACK: SignedDuration = SignedDuration::from_mins(2);
/// Each of these outweighs any sum of the lesser and of milliseconds.
const SAME_PROMPT: i64 = 1 << 48;
const SAME_TIME: i64 = 1 << 32;

/// The start of a turn.
#[derive(Clone, Debug)]
pub(super) struct Start {
    /// The first words of its prompt, redacted.
    pub(super) prompt: Option<String>,
    pub(super) time: Option<Timestamp>,
}

/// For each turn that `stepped`, gives the position of its turn among those that are `told`.
///
/// One with no counterpart, such as the answer to a background task, is part of the turn before,
/// unless it is later than `until`, where the transcript ends.
pub(super) fn pair(told: &[Start], stepped: &[Start], until: Timestamp) -> Vec<Option<usize>> {
    #[derive(Clone, Copy)]
    enum Move {
        Pair,
        SkipTold,
        SkipStepped,
    }
    let (mut best, mut moves) = (vec![0; told.len() + 1], Vec::new());
    for step in stepped {
        let before = best.clone();
        for at in 0..told.len() {
            let paired = fit(&told[at], told.get(at + 1), step).map_or(-1, |fit| before[at] + fit);
            // Of equals the last wins, since the oldest steps expire first.
            let choices = [
                (best[at], Move::SkipTold),
                (before[at + 1], Move::SkipStepped),
                (paired, Move::Pair),
            ];
            let (score, chosen) =
                choices.into_iter().max_by_key(|it| it.0).expect("there are three");
            best[at + 1] = score;
            moves.push(chosen);
        }
    }
    let (mut pairs, mut step, mut at) = (vec![None; stepped.len()], stepped.len(), told.len());
    while step > 0 && at > 0 {
        match moves[(step - 1) * told.len() + at - 1] {
            Move::Pair => (pairs[step - 1], step, at) = (Some(at - 1), step - 1, at - 1),
            Move::SkipTold => at -= 1,
            Move::SkipStepped => step -= 1,
        }
    }
    let running = |time| told.iter().rposition(|turn| turn.time.is_some_and(|began| began <= time));
    let settle = |(pair, step): (Option<usize>, &Start)| {
        pair.or_else(|| running(step.time.filter(|time| *time <= until)?))
    };
    pairs.into_iter().zip(stepped).map(settle).collect()
}

fn fit(turn: &Start, next: Option<&Start>, step: &Start) -> Option<i64> {
    let is_same = turn.prompt.is_some() && turn.prompt == step.prompt;
    let Some((began, time)) = turn.time.zip(step.time) else {
        return is_same.then_some(SAME_PROMPT);
    };
    let (distance, end) = (time.duration_since(began).abs(), next.and_then(|next| next.time));
    let is_within = began.duration_since(time) <= SLACK
        && end.is_none_or(|end| time.duration_since(end.max(began)) <= SLACK);
    let worth = match is_same && is_within {
        true => SAME_PROMPT,
        false => (distance <= NEAR && step.prompt.is_some()).then_some(SAME_TIME)?,
    };
    Some(worth - distance.min(SLACK).as_millis() as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paired(told: &[(&str, i64)], stepped: &[(&str, i64)]) -> Vec<Option<usize>> {
        let time = |second| Timestamp::from_second(second).ok().filter(|_| second > 0);
        let starts = |list: &[(&str, i64)]| -> Vec<_> {
            list.iter().map(|it| Start { prompt: Some(it.0.into()), time: time(it.1) }).collect()
        };
        pair(&starts(told), &starts(stepped), time(5000).unwrap())
    }

    #[test]
    fn a_repeated_prompt_goes_by_its_time_or_else_is_the_last() {
        let told = [("go", 100), ("go", 110), ("go", 120)];
        assert_eq!(paired(&told, &[("go", 109)]), [Some(1)]);
        assert_eq!(paired(&told, &[("go", 106), ("go", 116), ("go", 126)]), [0, 1, 2].map(Some));
        assert_eq!(paired(&[("go", 0), ("go", 0), ("stop", 0)], &[("go", 9)]), [Some(1)]);
    }

    #[test]
    fn a_prompt_that_is_spelled_differently_goes_by_its_time() {
        assert_eq!(paired(&[("a", 100), ("[image] b", 200)], &[("b", 199)]), [Some(1)]);
    }

    #[test]
    fn steps_with_no_turn_belong_to_the_running_one_if_the_transcript_reaches_them() {
        let told = [("go", 100), ("next", 1000)];
        let stepped = [("early", 10), ("done", 500), ("go", 3000), ("unread", 6000)];
        assert_eq!(paired(&told, &stepped), [None, Some(0), Some(1), None]);
    }
}
