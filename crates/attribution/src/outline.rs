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

    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Range<usize>> {
        self.blocks.iter()
    }

    /// Lists the lines at the ends of blocks that a diff has probably taken for others like them.
    ///
    /// Such a closing line has an author who wrote nothing distinctive in its block. The lines
    /// around it that could be anywhere are judged with it. So is a blank line after any block,
    /// unless its author wrote the next line.
    pub fn strays<T>(&self, authors: &[T], is_same: impl Fn(&T, &T) -> bool) -> Vec<usize> {
        let (lines, counts) = (&self.text.lines, self.text.counts());
        let is_distinctive = |at: &usize| lines[*at].weight > 0 && counts[&lines[*at].hash] == 1;
        let mut strays = Vec::new();
        for block in &self.blocks {
            let closer = block.end - 1;
            let is_stray = |line: &usize| {
                let mut own = block.clone().filter(is_distinctive).peekable();
                own.peek().is_some() && !own.any(|at| is_same(&authors[at], &authors[*line]))
            };
            if is_stray(&closer) {
                let is_tail =
                    |at: &usize| self.owners[*at] == Some(block.start) && !is_distinctive(at);
                let before = (block.start..closer).rev().take_while(is_tail);
                let after = (closer..lines.len()).take_while(is_tail);
                strays.extend(before.chain(after).filter(is_stray));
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
}
