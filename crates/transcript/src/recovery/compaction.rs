//! Drops what came before the last compaction, and keeps what that preserved.

use std::collections::HashSet;

use serde::Deserialize;

use super::graph::Graph;
use super::{Dialect, Place};
use crate::field::Field;
use crate::{FindingCode, Findings};

/// What a boundary says of the messages that it preserves.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct CompactMetadata<'a> {
    preserved_segment: Field<'a>,
    preserved_messages: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Ids<'a> {
    head_uuid: Field<'a>,
    anchor_uuid: Field<'a>,
    tail_uuid: Field<'a>,
    uuids: Field<'a>,
}

/// The messages from before a boundary that stay in the conversation. Ids are fingerprints.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub enum Preserved {
    /// Those on the chain from `tail` back to `head`, which go under `anchor`.
    #[allow(missing_docs)]
    Segment { anchor: u64, head: u64, tail: u64 },
    /// Those in `list`, which go under `anchor`.
    #[allow(missing_docs)]
    List { anchor: u64, list: Vec<u64> },
}

impl Preserved {
    /// Reads a boundary's `compactMetadata`.
    pub fn of(metadata: Field, dialect: Dialect) -> Option<Self> {
        let metadata = metadata.parse::<CompactMetadata>()?;
        // An id that is absent is one that no record has.
        let key = |id: Field| id.key().unwrap_or(0);
        let listed = metadata.preserved_messages.parse::<Ids>();
        if let Some(ids) = listed.filter(|_| dialect == Dialect::ClaudeCode) {
            let (anchor, list) = (key(ids.anchor_uuid), ids.uuids.keys());
            return (!list.is_empty()).then_some(Self::List { anchor, list });
        }
        metadata.preserved_segment.parse::<Ids>().map(|ids| Self::Segment {
            anchor: key(ids.anchor_uuid),
            head: key(ids.head_uuid),
            tail: key(ids.tail_uuid),
        })
    }

    /// The message that they follow, which is usually the summary.
    pub fn anchor(&self) -> u64 {
        let (Self::Segment { anchor, .. } | Self::List { anchor, .. }) = self;
        *anchor
    }
}

pub(super) struct Boundary {
    pub place: Place,
    pub preserved: Option<Preserved>,
}

/// Applies the file's last boundary, and returns the nodes that it preserves.
///
/// If those cannot all be found, nothing changes.
pub(super) fn apply(
    graph: &mut Graph,
    boundary: &Boundary,
    dialect: Dialect,
    findings: &mut Findings,
) -> Vec<usize> {
    let Some(preserved) = &boundary.preserved else {
        graph.retain(|node| node.place >= boundary.place);
        return Vec::new();
    };
    let Some(kept) = prove(graph, preserved, dialect).or_else(|| graph.doubt()) else {
        findings.push(FindingCode::BrokenSegment, boundary.place.line);
        return Vec::new();
    };
    let ids: Vec<u64> = kept.iter().map(|&at| graph.nodes[at].id).collect();
    let (anchor, tail) = (preserved.anchor(), ids.last().copied());
    let members: HashSet<u64> = ids.iter().copied().collect();
    let dropped = graph.retain(|node| node.place >= boundary.place || members.contains(&node.id));
    for node in graph.nodes.iter_mut().filter(|node| node.id != anchor) {
        let is_adopted = dialect == Dialect::ClaudeCode && node.is_talk();
        if node.parent.is_some_and(|id| id == anchor || is_adopted && dropped.contains_key(&id)) {
            node.parent = tail;
        }
    }
    for (&at, parent) in kept.iter().zip([anchor].into_iter().chain(ids)) {
        graph.nodes[at].parent = Some(parent);
    }
    kept
}

/// Lists the preserved nodes from first to last, if each is there once and none is the anchor.
fn prove(graph: &Graph, preserved: &Preserved, dialect: Dialect) -> Option<Vec<usize>> {
    let (kept, mut seen) = (list(graph, preserved)?, HashSet::new());
    let anchor = graph.find(preserved.anchor());
    // To Claude Code, a missing anchor is a missing parent like any other.
    let is_anchored = anchor.is_some() || dialect == Dialect::ClaudeCode;
    (is_anchored && kept.iter().chain(&anchor).all(|&at| seen.insert(at))).then_some(kept)
}

fn list(graph: &Graph, preserved: &Preserved) -> Option<Vec<usize>> {
    match preserved {
        Preserved::List { list, .. } => list.iter().map(|&id| graph.find(id)).collect(),
        Preserved::Segment { head, tail, .. } => {
            let climb = std::iter::successors(graph.find(*tail), |&at| {
                (graph.nodes[at].id != *head).then(|| graph.parent(at))?
            });
            let mut kept: Vec<usize> = climb.take(graph.nodes.len()).collect();
            kept.reverse();
            (graph.nodes[*kept.first()?].id == *head).then_some(kept)
        }
    }
}
