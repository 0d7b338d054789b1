use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use crate::Text;

/// Blocks within more blocks than this count as part of those, which keeps the work linear.
const MAX_DEPTH: usize = 32;

/// The bracketed blocks of a text, in any language that has them.
///
/// A line that ends with an opening bracket begins a block, and one that starts with a closing
/// bracket ends it. Nothing else is parsed, and whitespace plays no part.
#[derive(Debug)]
pub struct Outline<'a> {
    text: &'a Text,
    owners: Vec<Option<usize>>,
    blocks: Vec<Range<usize>>,
}

/// The last lines of a block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct End {
    /// The block's first line.
    pub opener: usize,
    /// Its closing line.
    pub closer: usize,
    /// That one, some before it, and perhaps blank ones after it.
    pub lines: Range<usize>,
}

impl<'a> Outline<'a> {
    /// Finds the blocks.
    pub fn of(text: &'a Text) -> Self {
        let (mut owners, mut blocks) = (Vec::with_capacity(text.lines.len()), Vec::new());
        let (mut open, mut just_closed) = (Vec::new(), None);
        for (position, line) in text.lines.iter().enumerate() {
            if line.closes {
                just_closed = open.pop().filter(|_| open.len() < MAX_DEPTH);
                blocks.extend(just_closed.map(|opener| opener..position + 1));
            } else if !line.is_blank() {
                just_closed = None;
            }
            owners.push(just_closed.or(open[..open.len().min(MAX_DEPTH)].last().copied()));
            if line.opens {
                open.push(position);
                just_closed = None;
            }
        }
        Self { text, owners, blocks }
    }

    /// The first line of the block that a line is in, or that it ends or trails as a blank one.
    pub fn owner(&self, line: usize) -> Option<usize> {
        self.owners[line]
    }

    /// Whether a line opens a block that is in no other.
    pub fn is_heading(&self, line: usize) -> bool {
        self.text.lines[line].opens && self.owners[line].is_none()
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Range<usize>> {
        self.blocks.iter()
    }

    /// Lists the lines at the ends of blocks that a diff has exchanged, each with its block's first.
    ///
    /// `origins` say where it has traced each line to. Such a line has another origin than its
    /// block, while an equal line in some other block has the very origin that it lacks.
    pub fn exchanged<T: Copy + Eq + Hash>(&self, origins: &[T]) -> Vec<(usize, usize)> {
        let counts = self.text.counts();
        let mut misfits = Vec::new();
        for block in &self.blocks {
            let odd = self.tail(block, &counts).filter(|at| origins[*at] != origins[block.start]);
            misfits.extend(odd.map(|line| (line, block.start)));
        }
        let mut spare = HashMap::<_, usize>::new();
        for (line, _) in &misfits {
            *spare.entry((self.text.lines[*line].hash, origins[*line])).or_default() += 1;
        }
        misfits.retain(|(line, opener)| {
            let left = spare.get_mut(&(self.text.lines[*line].hash, origins[*opener]));
            left.filter(|left| **left > 0).map(|left| *left -= 1).is_some()
        });
        misfits
    }

    /// Lists the ends of blocks that have one origin, which is not that of their block's first line.
    pub fn foreign_ends<T: Eq>(&self, origins: &[T]) -> Vec<End> {
        let end = |block: &Range<usize>| {
            let (opener, closer) = (block.start, block.end - 1);
            let is_alike = |at: &usize| origins[*at] == origins[closer];
            let before = block.clone().rfind(|at| !is_alike(at)).filter(|_| !is_alike(&opener))?;
            let gap = (block.end..origins.len()).take_while(|at| self.text.lines[*at].is_blank());
            let lines = before + 1..block.end + gap.take_while(is_alike).count();
            Some(End { opener, closer, lines })
        };
        self.blocks.iter().filter_map(end).collect()
    }

    /// Finds where the block that begins at `opener` has the `end` of one in another text.
    pub fn find_end(&self, opener: usize, other: &Text, end: &End) -> Option<usize> {
        let block = self.blocks.iter().find(|block| block.start == opener)?;
        let wanted = &other.lines[end.lines.start..=end.closer];
        let start = block.end.checked_sub(wanted.len()).filter(|start| *start > opener)?;
        let mut pairs = self.text.lines[start..].iter().zip(wanted);
        pairs.all(|(one, other)| one.hash == other.hash).then_some(start)
    }

    /// Lists the lines at the ends of blocks that a diff has probably taken for others like them.
    ///
    /// Such a closing line has an author who neither opened its block nor wrote anything
    /// distinctive in it. The lines
    /// around it that could be anywhere are judged with it. So is a blank line after any block,
    /// unless its author wrote the next line.
    pub fn strays<T>(&self, authors: &[T], is_same: impl Fn(&T, &T) -> bool) -> Vec<usize> {
        let (lines, counts) = (&self.text.lines, self.text.counts());
        let is_distinctive = |at: &usize| self.is_distinctive(*at, &counts);
        let mut strays = Vec::new();
        for block in &self.blocks {
            let closer = block.end - 1;
            let is_stray = |line: &usize| {
                let mut own = block.clone().filter(|at| *at == block.start || is_distinctive(at));
                !own.any(|at| is_same(&authors[at], &authors[*line]))
            };
            if is_stray(&closer) {
                strays.extend(self.tail(block, &counts).filter(is_stray));
            } else {
                let gap = block.end
                    ..block.end + lines[block.end..].iter().take_while(|l| l.is_blank()).count();
                let is_next = |line: &usize| {
                    authors.get(gap.end).is_some_and(|next| is_same(next, &authors[*line]))
                };
                strays.extend(gap.clone().filter(|line| is_stray(line) && !is_next(line)));
            }
        }
        strays
    }

    /// A block's closing line, and those of its own around it that could be anywhere.
    fn tail(
        &self,
        block: &Range<usize>,
        counts: &HashMap<u64, usize>,
    ) -> impl Iterator<Item = usize> {
        let (opener, closer) = (block.start, block.end - 1);
        let is_tail =
            move |at: &usize| self.owners[*at] == Some(opener) && !self.is_distinctive(*at, counts);
        let before = (opener..closer).rev().take_while(is_tail);
        before.chain((closer..self.text.lines.len()).take_while(is_tail))
    }

    fn is_distinctive(&self, at: usize, counts: &HashMap<u64, usize>) -> bool {
        let line = &self.text.lines[at];
        line.weight > 0 && counts[&line.hash] == 1
    }
}
