//! The indexed messages, while the rules of recovery change their links.

use std::cell::Cell;

use foldhash::HashMap;

use super::index::{Kind, Node};
use super::{Dialect, Place};

/// Nodes are named by their position in the file's order.
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    /// The nodes that are still there. Of two with one id, that is the later.
    by_id: HashMap<u64, usize>,
    /// Whether the result may hinge on a node that the index did not keep.
    is_in_doubt: Cell<bool>,
}

impl Graph {
    /// Makes the graph, with every link that led through progress records routed around them.
    pub(super) fn new(mut nodes: Vec<Node>, dialect: Dialect) -> Self {
        let is_progress = |node: &Node| matches!(node.kind, Kind::Progress);
        let messages = nodes.iter().filter(|node| !is_progress(node));
        let by_id: HashMap<u64, usize> = messages.map(|node| node.id).zip(0..).collect();
        let (mut progress, mut messages_passed) = (HashMap::default(), 0);
        for node in &mut nodes {
            // Claude Code does this as it reads, so it knows only those that came earlier.
            if dialect == Dialect::ClaudeCode {
                node.parent = node.parent.and_then(|id| *progress.get(&id).unwrap_or(&Some(id)));
            }
            // Here too an id belongs to its later holder, whom a partial index also knows.
            if !is_progress(node) {
                messages_passed += 1;
            } else if by_id.get(&node.id).is_none_or(|&message| message < messages_passed) {
                progress.insert(node.id, node.parent);
            }
        }
        nodes.retain(|node| !is_progress(node));
        let mut graph = Self { nodes, by_id, is_in_doubt: Cell::new(false) };
        if dialect == Dialect::Journal {
            graph.route_around(progress);
        }
        graph
    }

    /// Finds a node on which the result depends.
    pub(super) fn find(&self, id: u64) -> Option<usize> {
        self.peek(id).or_else(|| self.doubt())
    }

    /// Finds a node that may well be absent.
    pub(super) fn peek(&self, id: u64) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    /// Notes that a partial index is not enough to go on.
    pub(super) fn doubt<T>(&self) -> Option<T> {
        self.is_in_doubt.set(true);
        None
    }

    /// Doubts if a node from `start` on names a parent that is absent. The whole file may have
    /// that, and so give the node another place.
    pub(super) fn require_parents(&self, start: Place) {
        let later = self.present().filter(|(_, node)| node.place >= start);
        later.for_each(|(at, _)| _ = self.parent(at));
    }

    pub(super) fn is_in_doubt(&self) -> bool {
        self.is_in_doubt.get()
    }

    pub(super) fn parent(&self, node: usize) -> Option<usize> {
        self.find(self.nodes[node].parent?)
    }

    /// The nodes that are still there, in file order.
    pub(super) fn present(&self) -> impl DoubleEndedIterator<Item = (usize, &Node)> {
        self.nodes.iter().enumerate().filter(|(at, node)| self.peek(node.id) == Some(*at))
    }

    /// Removes the nodes that `keep` refuses, and returns their parents by their ids.
    pub(super) fn retain(&mut self, keep: impl Fn(&Node) -> bool) -> HashMap<u64, Option<u64>> {
        let removed = self.by_id.extract_if(|_, at| !keep(&self.nodes[*at]));
        removed.map(|(id, at)| (id, self.nodes[at].parent)).collect()
    }

    /// Removes what the snips list, and closes the gaps.
    pub(super) fn apply_snips(&mut self) {
        let mut gone = HashMap::default();
        for (_, node) in self.present() {
            if let Kind::Snip(ids) = &node.kind {
                gone.extend(ids.iter().map(|&id| (id, None)));
            }
        }
        if !gone.is_empty() {
            let removed = self.retain(|node| !gone.contains_key(&node.id));
            // One that the index did not keep may have had a parent.
            if removed.len() < gone.len() {
                self.doubt::<()>();
            }
            gone.extend(removed);
            self.route_around(gone);
        }
    }

    /// Gives each child of a node that is `gone` the nearest ancestor that is not, if any.
    fn route_around(&mut self, mut gone: HashMap<u64, Option<u64>>) {
        let mut passed = Vec::new();
        for node in &mut self.nodes {
            // Each link is cut as it is passed, so a loop ends as a root does.
            while let Some((id, link)) = node.parent.and_then(|id| Some((id, gone.get_mut(&id)?))) {
                passed.push(id);
                node.parent = link.take();
            }
            gone.extend(passed.drain(..).map(|id| (id, node.parent)));
        }
    }
}
