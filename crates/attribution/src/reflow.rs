use std::ops::Range;

use crate::{Alignment, Line, Text};

const BASE: u64 = 0x0000_0100_0000_01b3;

/// A hash of what a formatter leaves alone: all but whitespace, commas and the kind of quotes.
///
/// That of several lines does not depend on where they break.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Gist {
    hash: u64,
    length: u32,
}

impl Gist {
    pub(crate) fn of(text: &[u8]) -> Self {
        let kept = text.iter().filter(|byte| !byte.is_ascii_whitespace() && **byte != b',');
        let bytes = kept.map(|byte| if *byte == b'\'' { b'"' } else { *byte });
        bytes.fold(Self::default(), |gist, byte| gist.then(Self { hash: byte.into(), length: 1 }))
    }

    fn then(self, next: Self) -> Self {
        let hash = self.hash.wrapping_mul(BASE.wrapping_pow(next.length)).wrapping_add(next.hash);
        Self { hash, length: self.length.wrapping_add(next.length) }
    }
}

/// Lines that a formatter may have turned into others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reflow {
    /// What they were.
    pub old: Range<usize>,
    /// What they are.
    pub new: Range<usize>,
}

/// Finds the replaced lines that have only been broken in other places, or have other quotes.
pub fn reflows(old: &Text, new: &Text, alignment: &Alignment) -> Vec<Reflow> {
    let mut found = Vec::new();
    let (mut from, mut to) = (0, 0);
    while from < old.lines.len() && to < new.lines.len() {
        let removed = alignment.kept[from..].iter().take_while(|kept| !**kept).count();
        let added = alignment.sources[to..].iter().take_while(|source| source.is_none()).count();
        let (old_end, new_end) = (from + removed, to + added);
        while from < old_end && to < new_end {
            let (before, after) = (&old.lines[from..old_end], &new.lines[to..new_end]);
            let lengths = common_start(before, after);
            let (taken, given) = lengths.unwrap_or((1, 1));
            // A comma that comes or goes within one line is no formatter's.
            let is_edit = (taken, given) == (1, 1) && before[0].commas != after[0].commas;
            if lengths.is_some() && !is_edit && before[..taken].iter().any(|line| line.weight > 0) {
                found.push(Reflow { old: from..from + taken, new: to..to + given });
            }
            (from, to) = (from + taken, to + given);
        }
        (from, to) = (old_end + 1, new_end + 1);
    }
    found
}

/// Counts the fewest first lines of each side that have the same gist.
fn common_start(old: &[Line], new: &[Line]) -> Option<(usize, usize)> {
    /// No statement is longer, and this keeps the work linear.
    const MAX_LINES: usize = 64;
    let (mut before, mut after, mut taken, mut given) = (old[0].gist, new[0].gist, 1, 1);
    while before.length != after.length && taken + given < MAX_LINES {
        if before.length < after.length {
            (before, taken) = (before.then(old.get(taken)?.gist), taken + 1);
        } else {
            (after, given) = (after.then(new.get(given)?.gist), given + 1);
        }
    }
    (before == after).then_some((taken, given))
}
