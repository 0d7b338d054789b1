//! Random histories in which the true author of every line is known, and `blame` is held to it.
//!
//! `BACKTRAIL_MODEL_SEEDS=0..500` picks the histories, and `--nocapture` shows the totals.

#![expect(clippy::print_stdout, reason = "the totals are the figures in the docs")]

mod code;
mod edits;
mod history;
mod judge;
mod operations;
mod running;
mod turns;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::{env, thread};

use self::history::History;
use self::judge::Score;

const DEFAULT_SEEDS: Range<u64> = 0..12;
/// From this many histories on, chance does not explain that something never happened.
const MANY: usize = 100;

#[derive(Default)]
struct Totals {
    score: Score,
    happened: BTreeMap<&'static str, usize>,
    failed: Vec<u64>,
}

#[test]
fn no_line_of_a_random_history_gets_the_wrong_author() {
    let count = seeds().count();
    let (seeds, totals) = (Mutex::new(seeds()), Mutex::new(Totals::default()));
    let next = || seeds.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(|| std::iter::from_fn(next).for_each(|seed| play(seed, &totals)));
        }
    });

    let Totals { score, happened, mut failed } = totals.into_inner().unwrap();
    failed.sort_unstable();
    println!("{count} histories\n{score}\n{happened:?}");
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    assert!(score.unique.right > 0, "nothing was judged");
    // In a few histories, one unlucky block is more than a hundredth.
    let allowed = if count < MANY { 5.0 } else { 1.0 };
    assert!(score.unique.unknown_percent() <= allowed, "too many unique lines are unknown");
    let never: Vec<_> = history::kinds().filter(|kind| !happened.contains_key(kind)).collect();
    assert!(count < MANY || never.is_empty(), "these never succeeded: {never:?}");
}

fn seeds() -> Range<u64> {
    let Ok(text) = env::var("BACKTRAIL_MODEL_SEEDS") else { return DEFAULT_SEEDS };
    let parse = |(from, to): (&str, &str)| Some(from.parse().ok()?..to.parse().ok()?);
    text.split_once("..").and_then(parse).expect("BACKTRAIL_MODEL_SEEDS is a range, like 0..500")
}

fn play(seed: u64, totals: &Mutex<Totals>) {
    let (mut history, mut score) = (History::new(seed), Score::default());
    let ended = catch_unwind(AssertUnwindSafe(|| history.play(&mut score))).is_ok();
    let failed = !ended || score.wrong() > 0;

    let mut totals = totals.lock().unwrap();
    // Unknown lines fail only in the sum, so their histories are shown too.
    if failed || score.unique.unknown > 0 {
        let verdict = if failed { "FAILED" } else { "has unknown lines" };
        println!("=== Seed {seed} {verdict}\n{}\n", history.log.join("\n"));
    }
    totals.failed.extend(failed.then_some(seed));
    totals.score += score;
    for kind in history.happened {
        *totals.happened.entry(kind).or_default() += 1;
    }
}
