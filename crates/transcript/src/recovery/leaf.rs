//! Chooses the message with which the conversation ends.

use super::graph::Graph;
use super::index::Node;

/// Where Claude Code would resume, going by the lines so far. Ids are fingerprints.
#[derive(Default)]
pub(super) struct Bookmark {
    /// The last record of the main line.
    last: Option<u64>,
    /// The leaf that the last `last-prompt` names.
    noted: Option<u64>,
    /// Whether that note is an order, and no record has followed it.
    is_explicit: bool,
}

impl Bookmark {
    pub(super) fn pass(&mut self, id: u64) {
        (self.last, self.is_explicit) = (Some(id), false);
    }

    pub(super) fn note(&mut self, leaf: Option<u64>, is_explicit: bool) {
        if leaf.is_some() || is_explicit {
            self.is_explicit = is_explicit || self.is_explicit && leaf == self.noted;
            self.noted = leaf;
        }
    }

    pub(super) fn forget_note(&mut self) {
        (self.noted, self.is_explicit) = (None, false);
    }

    /// Chooses as Claude Code does. `has_preserved` is whether a compaction kept messages.
    pub(super) fn choose(&self, graph: &Graph, has_preserved: bool) -> Option<usize> {
        if self.is_explicit && self.noted.is_none() {
            return None;
        }
        // After a rewind the agent notes the nil id, which is no reason to read the file again.
        let noted = self.noted.filter(|&id| id != crate::field::fingerprint(super::NIL_UUID));
        let noted = noted.and_then(|id| graph.find(id));
        let last = self.last.and_then(|id| graph.find(id));
        let start = match noted {
            Some(_) if self.is_explicit => noted,
            Some(noted)
                if has_preserved && !(graph.nodes[noted].is_talk() && ends(graph, noted)) =>
            {
                last
            }
            Some(noted) if !ancestry(graph, last).any(|at| at == noted) => Some(noted),
            _ => last,
        };
        let leaf = ancestry(graph, start).find(|&at| graph.nodes[at].is_talk());
        leaf.filter(|&leaf| self.is_explicit || !has_preserved || ends(graph, leaf))
            .or_else(|| graph.doubt())
            .or_else(|| newest(graph, |node| !node.is_sidechain))
            // A subagent's own file has no main line.
            .or_else(|| newest(graph, |_| true))
    }
}

/// A node and its ancestors. In a loop they repeat, but not for ever.
fn ancestry(graph: &Graph, start: Option<usize>) -> impl Iterator<Item = usize> {
    std::iter::successors(start, |&at| graph.parent(at)).take(graph.nodes.len())
}

/// Whether no user or assistant record is a child of this one.
fn ends(graph: &Graph, node: usize) -> bool {
    let id = Some(graph.nodes[node].id);
    !graph.present().any(|(_, child)| child.parent == id && child.is_talk())
}

/// The `wanted` leaf with the latest time. Of two, that is the later in the file.
pub(super) fn newest(graph: &Graph, wanted: impl Fn(&Node) -> bool) -> Option<usize> {
    let leaves = leaves(graph).into_iter().filter(|&at| wanted(&graph.nodes[at]));
    leaves.max_by_key(|&at| (graph.nodes[at].time, at))
}

/// The user or assistant record nearest to each end of the graph, in file order.
pub(super) fn leaves(graph: &Graph) -> Vec<usize> {
    let marks = || vec![false; graph.nodes.len()];
    let (mut has_child, mut is_passed, mut is_climbed) = (marks(), marks(), marks());
    for (at, node) in graph.present() {
        // The main line ends where it does, whatever has been forked off its last message.
        if let Some(parent) = graph.parent(at) {
            has_child[parent] |= graph.nodes[parent].is_sidechain || !node.is_sidechain;
        }
    }
    let childless = graph.present().filter(|(at, _)| !has_child[*at]);
    let mut leaves = Vec::new();
    // What no end leads to is a loop, whose last record serves as its end.
    for (end, _) in childless.chain(graph.present().rev()) {
        if is_passed[end] && has_child[end] {
            continue;
        }
        let mark = |marks: &mut [bool], at: usize| !std::mem::replace(&mut marks[at], true);
        ancestry(graph, Some(end)).take_while(|&at| mark(&mut is_passed, at)).for_each(drop);
        let mut climb = ancestry(graph, Some(end)).take_while(|&at| mark(&mut is_climbed, at));
        leaves.extend(climb.find(|&at| graph.nodes[at].is_talk()));
    }
    leaves.sort_unstable();
    leaves
}
