use std::ops::Range;
use std::ptr;

use imara_diff::{Algorithm, Diff, IndentHeuristic, InternedInput, SliderHeuristic as _, Token};

use crate::Text;

/// Which lines two versions of a file have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Alignment {
    /// For each new line, the old one that it continues.
    pub sources: Vec<Option<usize>>,
    /// For each old line, whether a new one continues it.
    pub kept: Vec<bool>,
}

/// Compares two versions of a file.
///
/// Where a block could be placed in several ways, indentation decides, as it does in git.
pub fn align(old: &Text, new: &Text) -> Alignment {
    let mut input = InternedInput::default();
    input.update_before(old.lines.iter().map(|line| line.hash));
    input.update_after(new.lines.iter().map(|line| line.hash));
    let mut diff = Diff::compute(Algorithm::Histogram, &input);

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
