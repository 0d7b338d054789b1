//! Puts the entries that belong to the conversation into one line.

use std::collections::HashSet;

use backtrail_transcript::FindingCode;
use backtrail_transcript::recovery::Dialect;

use super::branches::Branches;
use super::entry::{Entries, Entry, Role};
use super::newest;
use super::tree::Tree;

/// The conversation since the last compaction. Entries are named by their position in the file.
#[derive(Default)]
pub(in crate::claude_code) struct Sequence {
    pub order: Vec<usize>,
    /// What is wrong with its links.
    pub(super) faults: Vec<(usize, FindingCode)>,
    /// What was taken back, in any part of the file.
    pub(super) abandoned: Vec<usize>,
    /// The entries from before the compaction that it preserves.
    pub preserved: HashSet<usize>,
    /// The entries that a sound file would not have.
    pub dropped: HashSet<usize>,
    /// Those that have the id of an earlier one in the conversation.
    pub renamed: HashSet<usize>,
    /// Whether each entry is an ancestor of the last.
    is_on_path: Vec<bool>,
}

impl Sequence {
    pub(super) fn of(dialect: Dialect, read: &Entries) -> Self {
        let (mut tree, mut sequence) = (Tree::of(dialect, read), Self::default());
        let entries = tree.entries;
        let noted = read.note.and_then(|note| tree.find(note.leaf?, note.after));
        let since = read.note.filter(|note| note.leaf.is_none() || noted.is_some());
        let since = since.map_or(0, |note| note.after);
        let is_new = |at: &usize| !tree.is_copy(*at);
        let last = |wanted: fn(&Role) -> bool| {
            (since..entries.len()).filter(is_new).rfind(|&at| wanted(&entries[at].role))
        };
        let tip = last(Role::has_value).or(noted).or_else(|| last(Role::is_chained));
        let tip = if dialect == Dialect::Journal { newest::leaf(&tree).or(tip) } else { tip };
        let unchosen = (dialect == Dialect::Journal).then(|| newest::left_behind(&tree, tip));
        let root = tip.map(|tip| sequence.take_root(&mut tree, tip));

        sequence.is_on_path = vec![false; entries.len()];
        tree.ancestry(tip).for_each(|at| sequence.is_on_path[at] = true);
        let branches = Branches::of(&tree);
        let mut is_left = unchosen.unwrap_or_else(|| {
            sequence.left_behind(&tree, &branches, noted.map(|leaf| (leaf, since)))
        });
        if dialect == Dialect::Journal {
            sequence.preserved.iter().for_each(|&at| is_left[at] = false);
        }
        let is_live = root.map_or_else(
            || vec![false; entries.len()],
            |root| sequence.live(&tree, &branches, root, &is_left),
        );
        sequence.abandoned = (0..entries.len()).filter(|&at| is_left[at] && !is_live[at]).collect();
        if dialect == Dialect::Journal {
            let is_snipped = |&at: &usize| matches!(entries[at].role, Role::Bypassed { .. });
            sequence.abandoned.extend((0..entries.len()).filter(is_snipped));
        }
        sequence.arrange(&tree, &branches, &is_live);
        if dialect == Dialect::Journal {
            sequence.abandoned.extend(sequence.dropped.iter().filter(|&&at| tree.is_copy(at)));
        }
        let later =
            tree.boundaries.iter().filter(|&&boundary| root.is_some_and(|root| boundary > root));
        sequence.dropped.extend(later);
        sequence
    }

    pub(super) fn is_off_path(&self, at: usize) -> bool {
        !self.is_on_path[at]
    }

    /// Finds the start of the conversation, and links up what a compaction there preserves.
    fn take_root(&mut self, tree: &mut Tree, tip: usize) -> usize {
        let ends_climb = |at: usize| match (tree.parents[at], tree.boundary_before(at)) {
            (None, _) => Some(at),
            (Some(parent), Some(boundary)) if parent < boundary => {
                tree.preserved_by(boundary).0.contains(&parent).then_some(boundary)
            }
            _ => None,
        };
        let root = tree.ancestry(Some(tip)).find_map(ends_climb).unwrap_or(tip);
        let (mut kept, is_whole) = tree.preserved_by(root);
        kept.retain(|&at| self.preserved.insert(at));
        if !is_whole {
            self.faults.push((root, FindingCode::BrokenSegment));
        }
        let (Role::Boundary(_, Some(preserved)), Some(&tail)) =
            (&tree.entries[root].role, kept.last())
        else {
            return root;
        };
        let is_below = |at: &usize| {
            let top = tree.ancestry(Some(*at)).take_while(|&at| at >= root).last();
            top == Some(root)
        };
        let summary =
            (root..tree.entries.len()).find(|&at| matches!(tree.entries[at].role, Role::Summary));
        let named = tree.find(preserved.anchor(), usize::MAX);
        let anchor = named.filter(is_below).or(summary.filter(is_below)).unwrap_or(root);
        for parent in tree.parents[root..].iter_mut().filter(|parent| **parent == Some(anchor)) {
            *parent = Some(tail);
        }
        for (&at, &parent) in kept.iter().zip([anchor].iter().chain(&kept)) {
            (tree.parents[at], tree.faults[at]) = (Some(parent), None);
        }
        root
    }

    /// Marks what was left on purpose. `noted` is an ordered leaf, and the entries before the order.
    fn left_behind(
        &self,
        tree: &Tree,
        branches: &Branches,
        noted: Option<(usize, usize)>,
    ) -> Vec<bool> {
        let mut is_left = vec![false; tree.entries.len()];
        for at in (0..is_left.len()).filter(|&at| branches.children[at].len() > 1) {
            branches.replaced(at).for_each(|child| is_left[child] = true);
        }
        if let Some((leaf, before)) = noted {
            let path: HashSet<usize> = tree.ancestry(Some(leaf)).collect();
            let children = path.iter().flat_map(|&at| &branches.children[at]);
            children
                .filter(|&at| *at < before && !path.contains(at))
                .for_each(|&at| is_left[at] = true);
        }
        // A rewind to the first prompt leaves nothing to hang the next one under.
        let is_restart = |&at: &usize| {
            tree.parents[at].is_none()
                && tree.entries[at].is_deliberate
                && matches!(tree.entries[at].role, Role::Prompt)
        };
        if let Some(restart) = (0..is_left.len()).rfind(is_restart) {
            is_left[tree.boundary_before(restart).unwrap_or(0)..restart].fill(true);
        }
        for &at in &branches.top_down {
            let is_inherited = tree.parents[at].is_some_and(|parent| is_left[parent]);
            is_left[at] = (is_left[at] || is_inherited) && !self.is_on_path[at];
        }
        is_left
    }

    fn live(&self, tree: &Tree, branches: &Branches, root: usize, is_left: &[bool]) -> Vec<bool> {
        let entries = tree.entries;
        let start = tree.boundary_before(root + 1).unwrap_or(0);
        let is_in_reach = |at: &usize| *at >= start || self.preserved.contains(at);
        let (mut is_live, mut open) = (vec![false; entries.len()], vec![root]);
        while let Some(at) = open.pop() {
            is_live[at] = true;
            let children = branches.children[at].iter().copied().filter(is_in_reach);
            let mut children = children.filter(|&child| !is_left[child]);
            let is_needed = |&child: &usize| {
                self.is_on_path[child]
                    || self.preserved.contains(&child)
                    || branches.has_value(child)
            };
            let before = open.len();
            open.extend(children.clone().filter(is_needed));
            if open.len() == before {
                open.extend(children.next_back());
            }
        }

        add_parallel_work(entries, start, &mut is_live);
        is_live
    }

    /// Orders the live entries turn by turn, and notes their faults.
    fn arrange(&mut self, tree: &Tree, branches: &Branches, is_live: &[bool]) {
        let entries = tree.entries;
        // The turn, the position in the file but never before the parent's, and the depth.
        let mut keys = vec![(0, 0, 0_usize); entries.len()];
        for &at in &branches.top_down {
            let (turn, position, depth) = tree.parents[at].map_or((0, 0, 0), |parent| keys[parent]);
            let (position, is_prompt) =
                (position.max(at), matches!(entries[at].role, Role::Prompt));
            keys[at] = (if is_prompt { position } else { turn }, position, depth + 1);
        }
        // Those of the live entries so far.
        let (mut ids, mut wholes) = (HashSet::new(), HashSet::new());
        for (at, entry) in entries.iter().enumerate() {
            let whole = (entry.id, entry.parent, entry.hash);
            let fault = match entry.id.filter(|id| ids.contains(id)) {
                Some(_) if wholes.contains(&whole) => Some(FindingCode::DuplicateRecord),
                Some(_) if entry.role.is_chained() => Some(FindingCode::RepeatedId),
                _ => None,
            };
            if is_live[at] {
                ids.extend(entry.id);
                wholes.insert(whole);
            }
            self.faults.extend(fault.map(|fault| (at, fault)));
            let link = tree.faults[at].filter(|&fault| {
                is_live[at] && (branches.has_value(at) || fault == FindingCode::MissingSummary)
            });
            self.faults.extend(link.map(|fault| (at, fault)));
            let lacks_summary = matches!(entry.role, Role::Boundary(..))
                && tree.boundaries.binary_search(&at).is_err();
            if fault == Some(FindingCode::DuplicateRecord) || lacks_summary {
                self.dropped.insert(at);
                continue;
            }
            self.renamed.extend(fault.map(|_| at));
            self.order.extend(Some(at).filter(|&at| is_live[at] && entry.role.is_chained()));
        }
        self.order.sort_by_key(|&at| keys[at]);
    }
}

/// Marks what hangs beside the path from `start` on: the records of a response, and their results.
pub(super) fn add_parallel_work(entries: &[Entry], start: usize, is_live: &mut [bool]) {
    let beside: Vec<usize> = (start..entries.len()).filter(|&at| !is_live[at]).collect();
    let replies = |is_live: &[bool]| {
        let live = entries.iter().zip(is_live).filter(|(_, is_live)| **is_live);
        let replies = live.filter_map(|(entry, _)| match &entry.role {
            Role::Reply { group, calls, .. } => Some((*group, &calls[..])),
            _ => None,
        });
        replies.collect::<Vec<_>>()
    };
    let groups: HashSet<u64> = replies(is_live).iter().filter_map(|reply| reply.0).collect();
    for &at in &beside {
        is_live[at] = matches!(entries[at].role, Role::Reply { group: Some(group), .. } if groups.contains(&group));
    }
    let mut calls: HashSet<u64> =
        replies(is_live).iter().flat_map(|reply| reply.1).copied().collect();
    let on_top = (0..entries.len()).filter(|&at| is_live[at]).collect::<Vec<_>>();
    for at in on_top.into_iter().chain(beside) {
        if let Role::Results(answers) = &entries[at].role {
            is_live[at] |= answers.iter().filter(|answer| calls.remove(&answer.call)).count() > 0;
        }
    }
}
