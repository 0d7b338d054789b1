//! Applies the rules of recovery in their order, and reads what survives them.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{self, Read as _};

use super::ahead::Parsed;
use super::graph::Graph;
use super::index::{Index, Kind, LineSet};
use super::metadata::Fold;
use super::replay::rewritten;
use super::{
    Dialect, End, Loader, Metadata, Place, Record, Visit, compaction, forget_usage, leaf, parser,
    replay, walk,
};
use crate::{FindingCode, Findings, LineReader, Reopen};

/// The length over which Claude Code prunes at any boundary. In a shorter file that preserves no
/// messages, it relies on the boundary to end the walk.
const ALWAYS_PRUNED: u64 = 5 << 20;

/// Where the records of a conversation are in its file.
#[derive(Clone, Debug)]
pub struct Outline {
    /// In the conversation's order.
    places: Vec<Place>,
    /// What recovery knows about each of those.
    links: Vec<Link>,
    leaf: Option<Place>,
    leaves: Vec<Place>,
    count_delta: Option<i64>,
    length: u64,
    metadata: LineSet,
    /// The last one.
    boundary: Option<Place>,
    findings: Findings,
}

#[derive(Clone, Copy, Debug)]
struct Link {
    id: u64,
    /// The parent, now that progress, compaction and snips are dealt with.
    parent: Option<u64>,
    is_preserved: bool,
}

/// A conversation, and all else that its transcript says.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Recovered {
    /// The messages in order. Each `parentUuid` is as recovery has left it.
    pub conversation: Vec<Record>,
    /// The id of the message that the next one should name as its parent.
    pub leaf: Option<String>,
    /// The last message of every branch and sidechain in file order, if that was asked for.
    pub leaves: Vec<Record>,
    /// The metadata.
    pub metadata: Metadata,
    /// How many more messages there are before the last `messageCount` than it says.
    ///
    /// Over zero, removed messages have come back. Under zero, some are lost.
    pub count_delta: Option<i64>,
    /// The damage.
    pub findings: Findings,
}

impl Outline {
    /// Also says whether the whole file's index is sure to give the same.
    pub(super) fn of(loader: &Loader, index: Index) -> (Self, bool) {
        let Loader { dialect, end, .. } = *loader;
        let (mut graph, mut faults) = (Graph::new(index.nodes, dialect), Findings::default());
        let prunes =
            dialect == Dialect::Journal || index.has_preserved || index.length > ALWAYS_PRUNED;
        let mut preserved = HashSet::new();
        if let Some(boundary) = &index.boundary {
            graph.require_parents(boundary.place);
            if prunes {
                preserved.extend(compaction::apply(&mut graph, boundary, dialect, &mut faults));
            }
        }
        if dialect == Dialect::Journal {
            graph.apply_snips();
        }

        let leaf = match (end, dialect) {
            (End::Live, Dialect::Journal) => leaf::newest(&graph, |node| !node.is_sidechain),
            (End::Live, _) => index.bookmark.choose(&graph, !preserved.is_empty()),
            (End::Leaf(id), _) => graph.find(id),
            (End::Agent(_), Dialect::Journal) => leaf::newest(&graph, |node| node.is_wanted_agent),
            (End::Agent(_), _) => graph.doubt().or(leaf::newest(&graph, |n| n.is_wanted_agent)),
        };
        if leaf.is_none() && !matches!(end, End::Live) {
            faults.push(FindingCode::MissingLeaf, 0);
        }
        let chain = leaf.map(|leaf| walk::chain(&graph, leaf, dialect, &mut faults));
        let chain = chain.unwrap_or_default();
        // With no boundary to stop at, parallel work may come from anywhere in the file.
        if !prunes && chain.first().is_some_and(|&at| !graph.nodes[at].is_boundary()) {
            graph.doubt::<()>();
        }
        let order = walk::with_parallel_work(&graph, &chain, dialect);

        let nodes = order.iter().map(|&at| &graph.nodes[at]);
        let counts = (0..).zip(nodes.clone()).filter_map(|(position, node)| match node.kind {
            Kind::Count(count) => Some(i64::saturating_sub_unsigned(position, count)),
            _ => None,
        });
        let link = |at: &usize| {
            let node = &graph.nodes[*at];
            Link { id: node.id, parent: node.parent, is_preserved: preserved.contains(at) }
        };
        let leaves = if loader.lists_leaves { leaf::leaves(&graph) } else { Vec::new() };
        let mut findings = index.findings;
        findings.merge(faults);
        let outline = Self {
            places: nodes.map(|node| node.place).collect(),
            links: order.iter().map(link).collect(),
            leaf: leaf.map(|at| graph.nodes[at].place),
            leaves: leaves.into_iter().map(|at| graph.nodes[at].place).collect(),
            count_delta: counts.last(),
            length: index.length,
            metadata: index.metadata,
            boundary: index.boundary.map(|boundary| boundary.place),
            findings,
        };
        (outline, !index.is_partial || !graph.is_in_doubt())
    }

    /// Where the conversation's records are, in its order.
    pub fn places(&self) -> &[Place] {
        &self.places
    }

    /// The damage.
    pub fn findings(&self) -> &Findings {
        &self.findings
    }

    /// Hands over every record of the file, those of unknown types too, as it was written.
    ///
    /// The conversation's come in its order, and the others in between as they lie in the file.
    /// An error from `each` ends the replay and is returned.
    pub fn replay(
        &self,
        source: &dyn Reopen,
        each: &mut dyn FnMut(Visit) -> io::Result<()>,
    ) -> io::Result<()> {
        replay(source, self.length, &self.places, each)
    }

    /// The second pass. It parses the survivors and the metadata that are not `ahead`.
    pub(super) fn load(
        self,
        source: &dyn Reopen,
        mut ahead: VecDeque<Parsed>,
    ) -> io::Result<Recovered> {
        let mut loaded = Recovered { count_delta: self.count_delta, ..Recovered::default() };
        let mut fold = Fold::new(self.links.iter().map(|link| link.id));
        let (mut slots, mut faults) = (vec![None; self.places.len()], Findings::default());
        // In file order, which is what the metadata folds in.
        let mut awaited: Vec<(Place, usize)> = self.places.iter().copied().zip(0..).collect();
        awaited.sort_unstable();
        let mut wanted = self.metadata.clone();
        let places = self.places.iter().chain(&self.leaves).chain(&self.boundary);
        places.for_each(|place| wanted.insert(place.line));
        let (mut awaited, mut leaves) =
            (awaited.into_iter().peekable(), self.leaves.iter().peekable());
        let mut take = |Parsed { place, value, id, parent }| {
            if self.boundary == Some(place) {
                fold.compact();
            }
            let position = awaited.next_if(|next| next.0 == place).map(|next| next.1);
            let is_leaf = leaves.next_if_eq(&&place).is_some();
            let mut record = match value {
                Some(value) if position.is_some() || is_leaf => Record { line: place.line, value },
                Some(value) => {
                    fold.add(value);
                    return Ok(());
                }
                None => {
                    // A number can be too large for a value, and still be passed over as JSON.
                    if position.is_some() || is_leaf {
                        faults.push(FindingCode::Malformed, place.line);
                    }
                    return Ok(());
                }
            };
            loaded.leaves.extend(is_leaf.then(|| record.clone()));
            if self.leaf == Some(place) {
                loaded.leaf = Some(record.uuid().to_owned());
            }
            let Some(position) = position else { return Ok(()) };
            let link = self.links[position];
            if id != Some(link.id) {
                return Err(rewritten());
            } else if link.is_preserved {
                forget_usage(&mut record.value);
            }
            slots[position] = Some((record, link.parent.is_none() || link.parent != parent));
            Ok(())
        };
        let (mut lines, mut parser) =
            (LineReader::new(source.reopen()?.take(self.length)), parser());
        while let Some(line) = lines.next_line()? {
            let is_here = |parsed: &mut Parsed| parsed.place.line == line.number;
            if ahead.front_mut().is_some_and(is_here) {
                std::iter::from_fn(|| ahead.pop_front_if(is_here)).try_for_each(&mut take)?;
            } else if wanted.contains(line.number) {
                Parsed::of(&mut parser, &line).try_for_each(&mut take)?;
            }
        }
        if awaited.next().is_some() {
            return Err(rewritten());
        }
        loaded.conversation = relink(slots, &self.links);
        loaded.metadata = fold.finish(&loaded.conversation);
        loaded.findings = self.findings;
        loaded.findings.merge(faults);
        Ok(loaded)
    }
}

/// Gives each record whose parent has changed the new one. A parent that is missing stays named.
fn relink(mut slots: Vec<Option<(Record, bool)>>, links: &[Link]) -> Vec<Record> {
    let mut positions = None;
    for (at, link) in links.iter().enumerate() {
        if !slots[at].as_ref().is_some_and(|(_, has_moved)| *has_moved) {
            continue;
        }
        let parent = link.parent.map(|id| {
            let positions: &HashMap<u64, usize> = positions
                .get_or_insert_with(|| links.iter().map(|link| link.id).zip(0..).collect());
            Some(slots[*positions.get(&id)?].as_ref()?.0.uuid().to_owned())
        });
        if let (None | Some(Some(_)), Some((record, _))) = (&parent, &mut slots[at]) {
            record.value["parentUuid"] = parent.flatten().into();
        }
    }
    slots.into_iter().filter_map(|slot| Some(slot?.0)).collect()
}
