use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::{Outline, Text};

/// The weight from which a block is no coincidence, where there is reason to expect it.
pub const BLOCK: usize = 24;
/// The same, where there is none.
pub const LONG_BLOCK: usize = 80;

/// A line that is in more places than this is not worth starting from.
const MAX_PLACES: usize = 64;
/// A block goes on after fewer than this many other lines.
const MAX_GAP: usize = 12;
/// For at most this many, after which what is left of it must stand on its own.
const MAX_SEQUELS: usize = 64;

/// Passages from which blocks may have been moved or restored, each line with its origin `T`.
#[derive(Debug)]
pub struct Pool<T> {
    /// A line with no origin is only context. `None` ends a passage.
    lines: Vec<Option<(u64, Option<T>)>>,
    places: HashMap<u64, Vec<usize>>,
}

/// What a pool knows about one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found<T> {
    /// It is part of a block that has this origin.
    Sure(T),
    /// It may have this origin, or may have been written again.
    Perhaps(T),
}

impl<T> Found<T> {
    /// The origin, if it is sure.
    pub fn sure(self) -> Option<T> {
        if let Self::Sure(origin) = self { Some(origin) } else { None }
    }
}

/// A stretch of a text that equals a stretch of the pool.
struct Block {
    lines: Range<usize>,
    /// Where it starts in the pool.
    place: usize,
    weight: usize,
    /// Its first line that it vouches for, if it is more than a coincidence.
    sure_from: Option<usize>,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { lines: vec![None], places: HashMap::new() }
    }
}

impl<T: Clone> Pool<T> {
    /// Adds adjacent lines, by their hashes. Of equal passages, the first one added counts.
    pub fn add(&mut self, passage: impl IntoIterator<Item = (u64, Option<T>)>) {
        for (hash, origin) in passage {
            if origin.is_some() {
                self.places.entry(hash).or_default().push(self.lines.len());
            }
            self.lines.push(Some((hash, origin)));
        }
        self.lines.push(None);
    }

    /// The same passages with other origins.
    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Pool<U> {
        let line = |line: Option<(u64, Option<T>)>| line.map(|(hash, by)| (hash, by.map(&convert)));
        Pool { lines: self.lines.into_iter().map(line).collect(), places: self.places }
    }

    /// Whether some line with this hash has an origin.
    pub fn knows(&self, hash: u64) -> bool {
        self.places.contains_key(&hash)
    }

    /// The origins of all lines with this hash.
    pub fn origins(&self, hash: u64) -> impl Iterator<Item = &T> {
        let places = self.places.get(&hash).into_iter().flatten();
        places.filter_map(|place| self.lines[*place].as_ref()?.1.as_ref())
    }

    /// Looks for the lines of `text` that are `open`, and returns a finding for each line.
    ///
    /// A block grows from an open line that is not `barred`, also over lines that are not open.
    /// It is sure if it has a line that `text` has only once, and either weighs `enough` or is a
    /// whole passage. Where blocks overlap the heavier wins, unless they weigh the same and their
    /// origins do not `agree`.
    pub fn find(
        &self,
        text: &Text,
        open: &[bool],
        barred: &HashSet<u64>,
        enough: usize,
        agree: impl Fn(&T, &T) -> bool,
    ) -> Vec<Option<Found<T>>> {
        let mut found = vec![None; text.lines.len()];
        // How well each finding is founded: by being sure, and then by weight.
        let mut ranks = vec![(false, 0); text.lines.len()];
        let mut blocks = self.blocks(text, open, barred, enough);
        let sure: Vec<_> = blocks.iter().filter(|block| block.sure_from.is_some()).collect();
        if !sure.is_empty() {
            let (outline, counts) = (Outline::of(text), text.counts());
            let is_distinctive =
                |at: usize| text.lines[at].weight > 0 && counts[&text.lines[at].hash] == 1;
            let continued = sure.into_iter().flat_map(|block| {
                // A common line is the block's own only within brackets that the block has opened.
                let is_own = |at| {
                    is_distinctive(at)
                        || outline.owner(at).is_some_and(|opener| block.lines.contains(&opener))
                };
                self.sequels(text, block, is_own)
            });
            blocks.extend(continued.collect::<Vec<_>>());
        }
        for block in blocks {
            for (line, place) in block.lines.zip(block.place..).filter(|(line, _)| open[*line]) {
                let Some((_, Some(origin))) = &self.lines[place] else { continue };
                let is_sure = block.sure_from.is_some_and(|first| line >= first);
                let rank = (is_sure, block.weight);
                if rank > ranks[line] {
                    let finding = if is_sure { Found::Sure } else { Found::Perhaps };
                    (found[line], ranks[line]) = (Some(finding(origin.clone())), rank);
                } else if rank == ranks[line]
                    && let Some(Found::Sure(rival)) = &found[line]
                    && !agree(rival, origin)
                {
                    found[line] = Some(Found::Perhaps(origin.clone()));
                }
            }
        }
        found
    }

    /// Follows a sure block on past the places where a few lines were put in or taken out.
    fn sequels(&self, text: &Text, block: &Block, is_own: impl Fn(usize) -> bool) -> Vec<Block> {
        let mut sequels = Vec::new();
        let (mut line, mut place) = (block.lines.end, block.place + block.lines.len());
        while sequels.len() < MAX_SEQUELS {
            let mut lines = (line..text.lines.len()).take(MAX_GAP).filter(|at| is_own(*at));
            let next = lines.find_map(|at| {
                let mut passage =
                    self.lines[place..].iter().map_while(Option::as_ref).take(MAX_GAP);
                Some((at, passage.position(|(hash, _)| *hash == text.lines[at].hash)?))
            });
            let Some((at, skipped)) = next else { break };
            (line, place) = (at + 1, place + skipped + 1);
            // Where another block has the line itself, that one knows better.
            sequels.push(Block {
                lines: at..line,
                place: place - 1,
                weight: 0,
                sure_from: Some(at),
            });
        }
        sequels
    }

    fn blocks(
        &self,
        text: &Text,
        open: &[bool],
        barred: &HashSet<u64>,
        enough: usize,
    ) -> Vec<Block> {
        let mut blocks = Vec::new();
        let mut counts = None;
        // For each offset between text and pool, the end of the last block that had it.
        let mut reached = HashMap::new();
        for (start, line) in text.lines.iter().enumerate() {
            let is_start = open[start] && line.weight > 0 && !barred.contains(&line.hash);
            let places = self.places.get(&line.hash).filter(|_| is_start);
            let Some(places) = places else { continue };
            let counts = &*counts.get_or_insert_with(|| text.counts());
            for &place in
                places.iter().take(MAX_PLACES).filter(|_| counts[&line.hash] <= MAX_PLACES)
            {
                let offset = place.wrapping_sub(start);
                if reached.get(&offset).is_some_and(|end| start < *end) {
                    continue;
                }
                let in_pool = |line: usize| &self.lines[line.wrapping_add(offset)];
                let matches = |line: &usize| {
                    in_pool(*line).as_ref().is_some_and(|(hash, _)| *hash == text.lines[*line].hash)
                };
                let first = (0..start).rev().take_while(matches).last().unwrap_or(start);
                let end = start + (start..text.lines.len()).take_while(matches).count();
                reached.insert(offset, end);

                let is_unique = |line: &usize| {
                    text.lines[*line].weight > 0 && counts[&text.lines[*line].hash] == 1
                };
                let weight = text.lines[first..end].iter().map(|l| usize::from(l.weight)).sum();
                let place = first.wrapping_add(offset);
                let starts_passage = self.lines[place - 1].is_none();
                let is_passage = starts_passage && in_pool(end).is_none();
                // Closing braces and the like belong to what precedes them, which may be new.
                let is_anchor = |line: &usize| !open[*line] || *line == 0 || is_unique(line);
                let is_sure = (weight >= enough || is_passage && enough <= BLOCK)
                    && (first..end).any(|line| is_unique(&line));
                let anchor =
                    if starts_passage { Some(first) } else { (first..end).find(is_anchor) };
                let sure_from = anchor.filter(|_| is_sure);
                blocks.push(Block { lines: first..end, place, weight, sure_from });
            }
        }
        blocks
    }
}
