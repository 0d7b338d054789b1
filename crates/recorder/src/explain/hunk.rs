//! The difference between two texts, for people to read.

use std::ops::Range;

use backtrail_attribution::{Alignment, Text, align};
use bstr::{BString, ByteSlice as _};

/// How many lines stand on each side of a change.
const CONTEXT: usize = 3;

/// What happened to a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    /// Nothing.
    Kept,
    /// It is gone.
    Removed,
    /// It is new.
    Added,
    /// It stands for a removed one that differs only in whitespace, and keeps that one's author.
    Respaced,
}

impl Sign {
    /// Its mark in a patch.
    pub fn mark(self) -> char {
        match self {
            Self::Kept => ' ',
            Self::Removed => '-',
            Self::Added | Self::Respaced => '+',
        }
    }
}

/// One line of a hunk.
#[derive(Clone, Debug)]
pub struct DiffLine {
    /// What happened to it.
    pub sign: Sign,
    /// Its bytes, without its end.
    pub text: BString,
    /// Its number in the new text, from 1, unless it is removed.
    pub number: Option<usize>,
}

/// Changes that lie close together, with the lines around them.
#[derive(Clone, Debug)]
pub struct Hunk {
    /// The lines of the old text that it covers, counted from 0.
    pub old: Range<usize>,
    /// Those of the new text.
    pub new: Range<usize>,
    /// Its lines.
    pub lines: Vec<DiffLine>,
}

impl Hunk {
    /// Compares two texts, unless one of them is binary or very large.
    pub fn between(old: &[u8], new: &[u8]) -> Option<Vec<Self>> {
        Comparison::of(old, new).map(|comparison| comparison.hunks())
    }

    /// Its first line in a patch.
    pub fn header(&self) -> String {
        let side = |lines: &Range<usize>| {
            format!("{},{}", lines.start + usize::from(!lines.is_empty()), lines.len())
        };
        format!("@@ -{} +{} @@", side(&self.old), side(&self.new))
    }
}

/// Every line of two texts, in the order of a patch.
pub(crate) struct Comparison<'a> {
    rows: Vec<Row<'a>>,
}

struct Row<'a> {
    sign: Sign,
    text: &'a [u8],
    /// How many lines of each text come before it.
    old: usize,
    new: usize,
}

impl<'a> Comparison<'a> {
    /// Compares two texts, unless one of them counts as a whole.
    pub(super) fn of(old: &'a [u8], new: &'a [u8]) -> Option<Self> {
        let (before, after) = (Text::of(old), Text::of(new));
        (!before.is_whole && !after.is_whole)
            .then(|| Self::aligned(old, new, &align(&before, &after)))
    }

    /// Lays out two texts whose lines have been aligned.
    pub(crate) fn aligned(old: &'a [u8], new: &'a [u8], alignment: &Alignment) -> Self {
        let [olds, news] = [old, new].map(|text| Vec::from_iter(text.lines_with_terminator()));
        let same = |at: usize| alignment.sources[at].filter(|from| olds[*from] == news[at]);
        let unchanged = (0..news.len()).filter_map(|at| Some((same(at)?, at)));
        let (mut rows, mut old, mut new) = (Vec::new(), 0, 0);
        for (next_old, next_new) in unchanged.chain([(olds.len(), news.len())]) {
            let removed = |old| Row { sign: Sign::Removed, text: olds[old], old, new };
            rows.extend((old..next_old).map(removed));
            rows.extend((new..next_new).map(|new| {
                let sign = alignment.sources[new].map_or(Sign::Added, |_| Sign::Respaced);
                Row { sign, text: news[new], old: next_old, new }
            }));
            let kept = |text| Row { sign: Sign::Kept, text, old: next_old, new: next_new };
            rows.extend(news.get(next_new).copied().map(kept));
            (old, new) = (next_old + 1, next_new + 1);
        }
        Self { rows }
    }

    /// The added lines, with their positions in the new text.
    pub(super) fn added(&self) -> impl Iterator<Item = (usize, &'a [u8])> {
        self.rows.iter().filter(|row| row.sign == Sign::Added).map(|row| (row.new, row.text))
    }

    /// Keeps the added lines at some positions of the new text, and the lines that they replaced.
    ///
    /// Every other change reads as if it had been made before.
    pub(crate) fn narrow(&mut self, is_wanted: impl Fn(usize) -> bool) {
        let is_own = |row: &Row| row.sign == Sign::Added && is_wanted(row.new);
        let (mut rows, mut old) = (Vec::new(), 0);
        for run in self.rows.chunk_by(|one, next| one.sign != Sign::Kept && next.sign != Sign::Kept)
        {
            let has_own = run.iter().any(is_own);
            for row in run.iter().filter(|row| has_own || row.sign != Sign::Removed) {
                let is_change = row.sign == Sign::Removed || is_own(row);
                let sign = if is_change { row.sign } else { Sign::Kept };
                rows.push(Row { sign, old, ..*row });
                old += usize::from(sign != Sign::Added);
            }
        }
        self.rows = rows;
    }

    /// All its changes.
    pub(crate) fn hunks(&self) -> Vec<Hunk> {
        let changed: Vec<_> =
            (0..self.rows.len()).filter(|at| self.rows[*at].sign != Sign::Kept).collect();
        let groups = changed.chunk_by(|one, next| next - one <= 2 * CONTEXT + 1);
        groups.map(|group| self.hunk(self.widen(group[0], group[group.len() - 1]))).collect()
    }

    /// A few lines around the one at a position of the new text, with some that it replaced.
    pub(super) fn around(&self, position: usize) -> Option<Hunk> {
        let rows = &self.rows;
        let at = rows.iter().position(|row| row.sign != Sign::Removed && row.new == position)?;
        let mut window = self.widen(at, at);
        // What was replaced stands above all that replaces it, so it is worth a longer look.
        let above = (at.saturating_sub(2 * CONTEXT)..at).rev();
        let changed = above.take_while(|row| rows[*row].sign != Sign::Kept);
        if let Some(first) = changed.filter(|row| rows[*row].sign == Sign::Removed).last() {
            window.start = window.start.min(first);
        }
        Some(self.hunk(window))
    }

    fn widen(&self, first: usize, last: usize) -> Range<usize> {
        first.saturating_sub(CONTEXT)..self.rows.len().min(last + CONTEXT + 1)
    }

    fn hunk(&self, rows: Range<usize>) -> Hunk {
        let rows = &self.rows[rows];
        let count = |skipped| rows.iter().filter(|row| row.sign.mark() != skipped).count();
        let line = |row: &Row| DiffLine {
            sign: row.sign,
            text: row.text.lines().next().unwrap_or_default().into(),
            number: (row.sign != Sign::Removed).then_some(row.new + 1),
        };
        Hunk {
            old: rows[0].old..rows[0].old + count('+'),
            new: rows[0].new..rows[0].new + count('-'),
            lines: rows.iter().map(line).collect(),
        }
    }
}
