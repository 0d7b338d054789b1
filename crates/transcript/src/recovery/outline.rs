//! Applies the rules of recovery in their order, and reads what survives them.

use std::collections::{HashMap, HashSet};
use std::io;

use serde_json::Value;

use super::graph::Graph;
use super::index::{Index, Kind};
use super::metadata::Fold;
use super::replay::rewritten;
use super::{
    Dialect, End, Loader, Metadata, Place, Record, Visit, compaction, forget_usage, leaf, replay,
    walk,
};
use crate::field::fingerprint;
use crate::{FindingCode, Findings, Reopen, parse_document};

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

    pub(super) fn load(self, source: &dyn Reopen) -> io::Result<Recovered> {
        let mut loaded = Recovered { count_delta: self.count_delta, ..Recovered::default() };
        let mut fold = Fold::new(self.links.iter().map(|link| link.id));
        let (mut links, mut faults) = (Vec::new(), Findings::default());
        // In file order, which is what the metadata folds in.
        let mut awaited: HashMap<Place, usize> = self.places.iter().copied().zip(0..).collect();
        replay(source, self.length, &[], &mut |Visit { place, json, .. }| {
            fold.add(json);
            let (position, is_leaf) = (awaited.remove(&place), self.leaves.binary_search(&place));
            if position.is_none() && is_leaf.is_err() {
                return Ok(());
            }
            match parse_document::<Value>(json.as_bytes()) {
                Err(code) => faults.push(code, place.line),
                Ok(value) => {
                    let record = Record { line: place.line, value };
                    if position.is_some_and(|at| self.links[at].id != fingerprint(record.uuid())) {
                        return Err(rewritten());
                    }
                    loaded.leaves.extend(is_leaf.ok().map(|_| record.clone()));
                    if self.leaf == Some(place) {
                        loaded.leaf = Some(record.uuid().to_owned());
                    }
                    links.extend(position.map(|position| (position, record)));
                }
            }
            Ok(())
        })?;
        if !awaited.is_empty() {
            return Err(rewritten());
        }

        links.sort_unstable_by_key(|&(position, _)| position);
        let uuids: HashMap<u64, String> =
            links.iter().map(|(at, record)| (self.links[*at].id, record.uuid().into())).collect();
        for (position, mut record) in links {
            let link = self.links[position];
            match link.parent.map(|id| uuids.get(&id)) {
                // A parent that is missing stays named.
                Some(None) => {}
                parent => record.value["parentUuid"] = parent.flatten().cloned().into(),
            }
            if link.is_preserved {
                forget_usage(&mut record.value);
            }
            loaded.conversation.push(record);
        }
        loaded.metadata = fold.finish(&loaded.conversation);
        loaded.findings = self.findings;
        loaded.findings.merge(faults);
        Ok(loaded)
    }
}
