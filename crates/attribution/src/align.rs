use std::collections::HashMap;
use std::ops::Range;
use std::ptr;

use imara_diff::{Algorithm, Diff, IndentHeuristic, InternedInput, SliderHeuristic as _, Token};

use crate::{BLOCK, Outline, Text};

/// The better algorithm is quadratic in the worst case, so it gets only this many lines.
const MAX_FOR_HISTOGRAM: usize = 4000;

/// Which lines two versions of a file have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Alignment {
    /// For each new line, the old one that it continues.
    pub sources: Vec<Option<usize>>,
    /// For each old line, whether a new one continues it.
    pub kept: Vec<bool>,
}

/// Compares two versions of a file as `git diff -w` does.
pub fn align(old: &Text, new: &Text) -> Alignment {
    let tokens = |text: &Text| text.lines.iter().map(|line| (line.hash, 0)).collect();
    diff(Algorithm::Myers, [old, new], [tokens(old), tokens(new)])
}

/// Compares two versions of a file so that each line keeps its identity.
///
/// A shortest diff freely pairs one block's closing brace with another's. Here a line that
/// could be anywhere continues only one in the same block, or one after the same line.
pub fn follow(old: &Text, new: &Text) -> Alignment {
    let counts = [old.counts(), new.counts()];
    let tokens = [tokens_in_blocks(old, &counts), tokens_in_blocks(new, &counts)];
    let is_short = old.lines.len().max(new.lines.len()) <= MAX_FOR_HISTOGRAM;
    let algorithm = if is_short { Algorithm::Histogram } else { Algorithm::Myers };
    let Alignment { mut sources, mut kept } = diff(algorithm, [old, new], tokens);

    // These have ended up in another block, because one was put around them or taken away.
    for line in 0..sources.len() {
        let next = line.checked_sub(1).map_or(Some(0), |before| Some(sources[before]? + 1));
        let is_free = |at: &usize| kept.get(*at) == Some(&false);
        if let Some(source) = next.filter(is_free).filter(|_| sources[line].is_none())
            && old.lines[source].hash == new.lines[line].hash
        {
            (sources[line], kept[source]) = (Some(source), true);
        }
    }
    Alignment { sources, kept }
}

/// Pairs each line's hash with a name for its block, unless the line is distinctive by itself.
fn tokens_in_blocks(text: &Text, counts: &[HashMap<u64, usize>; 2]) -> Vec<(u64, u64)> {
    let occurs = |hash: u64| counts.each_ref().map(|side| side.get(&hash).copied().unwrap_or(0));
    let outline = Outline::of(text);
    let mut names = vec![0; text.lines.len()];
    for block in outline.blocks() {
        let lines = &text.lines[block.clone()];
        names[block.start] = lines[0].hash;
        if occurs(lines[0].hash).contains(&0) {
            // Its first line has changed. It is the same block if much of the rest has not.
            let weighty = || lines[1..].iter().filter(|line| line.weight > 0);
            let shared: Vec<_> = weighty().filter(|line| occurs(line.hash) == [1, 1]).collect();
            let weight: usize = shared.iter().map(|line| usize::from(line.weight)).sum();
            if let Some(first) = shared.first()
                && (weight >= BLOCK || shared.len() == weighty().count())
            {
                names[block.start] = !first.hash;
            }
        }
    }
    let token = |(position, line): (usize, &crate::Line)| {
        let is_common = line.weight == 0 || occurs(line.hash).iter().any(|count| *count > 1);
        let owner = outline.owner(position).filter(|_| is_common);
        (line.hash, owner.map_or(0, |opener| names[opener]))
    };
    text.lines.iter().enumerate().map(token).collect()
}

/// Where a hunk could be placed in several ways, indentation decides, as it does in git.
fn diff(algorithm: Algorithm, [old, new]: [&Text; 2], tokens: [Vec<(u64, u64)>; 2]) -> Alignment {
    let mut input = InternedInput::default();
    input.update_before(tokens[0].iter().copied());
    input.update_after(tokens[1].iter().copied());
    let mut diff = Diff::compute(algorithm, &input);

    // Equal tokens may differ in their indentation, so the heuristic is given positions instead.
    let longest = old.lines.len().max(new.lines.len());
    let positions: Vec<_> = (0..).map(Token).take(longest).collect();
    let slide = |tokens: &[Token], hunk: Range<u32>, earliest_end: u32| {
        let side = if ptr::eq(tokens, input.after.as_slice()) { new } else { old };
        let mut heuristic = IndentHeuristic::new(|at: Token| side.lines[at.0 as usize].indent);
        heuristic.best_slider_end(&positions[..tokens.len()], hunk, earliest_end)
    };
    diff.postprocess_with(&input.before, &input.after, slide);

    let kept: Vec<_> = (0..).take(old.lines.len()).map(|line| !diff.is_removed(line)).collect();
    let mut survivors = (0..kept.len()).filter(|line| kept[*line]);
    let source = |line| if diff.is_added(line) { None } else { survivors.next() };
    Alignment { sources: (0..).take(new.lines.len()).map(source).collect(), kept }
}
