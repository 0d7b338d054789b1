//! Which entries are still in the conversation, after rewinds, branches and compactions.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::iter::successors;

use backtrail_transcript::{FindingCode, Findings};

use super::{Dialect, Entry, Fact, Link, Undo, scan};
use crate::field::fingerprint;

/// What has become of an entry.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Live,
    Compacted,
    Abandoned,
}

/// Whose reading of a damaged file is wanted.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum View {
    /// All that took place: records are rescued from damaged lines, and broken links are bridged.
    #[default]
    Mended,
    /// What the agent loads.
    Agent,
}

/// The fate of each entry, by its number.
pub(super) struct History {
    pub(super) fates: Vec<Fate>,
    /// How many prompts are live.
    pub(super) turns: usize,
    /// The damage to lines and links.
    pub(super) findings: Findings,
}

/// An entry without its content. Ids are fingerprints.
struct Node {
    id: Option<u64>,
    parent: Option<usize>,
    is_prompt: bool,
    is_copy: bool,
    /// If it is a compaction, the first entry that it keeps.
    compaction: Option<Option<u64>>,
    /// Its fate if it was taken out by name.
    removal: Option<Fate>,
}

#[derive(Default)]
struct Tree {
    view: View,
    nodes: Vec<Node>,
    positions: HashMap<u64, usize>,
    head: Option<usize>,
    /// The ids of the entries that are undone, but can still be redone.
    undone: HashSet<u64>,
    /// Whether a record was not stored, which explains a link that leads nowhere.
    has_gap: bool,
    findings: Findings,
}

impl History {
    pub(super) fn read(
        dialect: &dyn Dialect,
        whole: &mut dyn Read,
        view: View,
    ) -> io::Result<Self> {
        let mut tree = Tree { view, ..Tree::default() };
        let mut findings = scan::entries(dialect, whole, 1, |entry| {
            tree.add(&entry);
            Ok(())
        })?;
        let fates = tree.fates();
        let live = tree.nodes.iter().zip(&fates).filter(|(_, fate)| **fate == Fate::Live);
        let turns = live.filter(|(node, _)| node.is_prompt).count();
        findings.merge(tree.findings);
        Ok(Self { fates, turns, findings })
    }
}

impl Tree {
    fn add(&mut self, entry: &Entry) {
        let is_skipped = entry.is_salvaged && self.view == View::Agent;
        let mut node = Node {
            id: entry.id.as_deref().map(fingerprint).filter(|_| !is_skipped),
            parent: None,
            is_prompt: entry.is_prompt(),
            is_copy: entry.is_copy,
            compaction: None,
            removal: None,
        };
        if !is_skipped {
            for fact in entry.facts.iter().filter(|_| !entry.is_aside) {
                match fact {
                    Fact::Undo(undo) => self.undo(undo, entry.line),
                    Fact::Compaction { keeps_from } => {
                        node.compaction = Some(keeps_from.as_deref().map(fingerprint));
                    }
                    Fact::Gap(_) => self.has_gap = true,
                    _ => {}
                }
            }
            node.parent = self.parent_of(entry);
            self.head = Some(self.nodes.len());
            self.positions.extend(node.id.zip(self.head));
        }
        self.nodes.push(node);
    }

    fn parent_of(&mut self, entry: &Entry) -> Option<usize> {
        match &entry.link {
            Link::Previous => self.head,
            Link::Root => None,
            Link::Parent(id) => {
                self.positions.get(&fingerprint(id)).copied().or_else(|| self.bridge(entry.line))
            }
        }
    }

    /// Notes a link that leads nowhere, and returns what the entry follows in this view.
    fn bridge(&mut self, line: u64) -> Option<usize> {
        if !self.has_gap {
            self.findings.push(FindingCode::MissingParent, line);
        }
        self.head.filter(|_| self.view == View::Mended || self.has_gap)
    }

    /// The conversation, from its end.
    fn chain(&self) -> impl Iterator<Item = usize> {
        successors(self.head, |&at| self.nodes[at].parent)
    }

    fn undo(&mut self, undo: &Undo, line: u64) {
        let named = |id: &str| {
            let (id, nodes) = (Some(fingerprint(id)), &self.nodes);
            self.chain().filter(move |&at| nodes[at].id == id)
        };
        match undo {
            Undo::Turns(count) => {
                let is_turn = |&at: &usize| self.nodes[at].is_prompt && !self.nodes[at].is_copy;
                let count = usize::try_from(*count).unwrap_or(usize::MAX);
                let first = self.chain().filter(is_turn).take(count).last();
                self.head = first.map_or(self.head, |first| self.nodes[first].parent);
            }
            Undo::From(id) => {
                let first = named(id).last();
                self.head = match first {
                    Some(first) => self.nodes[first].parent,
                    None => self.bridge(line),
                };
            }
            Undo::After(id) => {
                let last = named(id).next();
                self.head = last.or(self.head);
            }
            Undo::These { ids, are_summarized } => {
                let ids: HashSet<_> = ids.iter().map(|id| Some(fingerprint(id))).collect();
                let fate = if *are_summarized { Fate::Compacted } else { Fate::Abandoned };
                let named = self.nodes.iter_mut().filter(|node| ids.contains(&node.id));
                named.for_each(|node| node.removal = node.removal.or(Some(fate)));
            }
            Undo::ForNow(ids) => self.undone = ids.iter().map(|id| fingerprint(id)).collect(),
        }
    }

    fn fates(&self) -> Vec<Fate> {
        let mut fates = vec![Fate::Abandoned; self.nodes.len()];
        let (mut fate, mut first_kept, mut is_past_compaction) = (Fate::Live, None, false);
        for at in self.chain() {
            let node = &self.nodes[at];
            let is_undone = node.id.is_some_and(|id| self.undone.contains(&id));
            fates[at] = if is_undone { Fate::Abandoned } else { node.removal.unwrap_or(fate) };
            match node.compaction.filter(|_| fates[at] != Fate::Abandoned) {
                // The latest summary stands for the earlier ones too.
                Some(_) if is_past_compaction => fates[at] = Fate::Compacted,
                Some(keeps_from) => {
                    is_past_compaction = true;
                    first_kept = keeps_from.filter(|id| self.positions.contains_key(id));
                }
                None => {}
            }
            if is_past_compaction && (first_kept.is_none() || first_kept == node.id) {
                fate = Fate::Compacted;
            }
        }
        fates
    }
}
