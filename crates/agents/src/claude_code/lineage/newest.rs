//! A journal's choice among branches: the newest leaf wins, and the others were left on purpose.

use super::entry::Role;
use super::sequence::add_parallel_work;
use super::tree::Tree;

/// Of the messages since the last compaction that none follows, finds the one with the latest time.
pub(super) fn leaf(tree: &Tree) -> Option<usize> {
    let entries = tree.entries;
    let since = tree.boundaries.last().copied().unwrap_or(0);
    let is_message = |&at: &usize| {
        let role = &entries[at].role;
        role.has_value() || matches!(role, Role::Reply { .. } | Role::Preamble)
    };
    let messages = || (since..entries.len()).filter(is_message).filter(|&at| !tree.is_copy(at));
    let mut is_followed = vec![false; entries.len()];
    for at in messages() {
        for above in tree.ancestry(tree.parents[at]) {
            if std::mem::replace(&mut is_followed[above], true) {
                break;
            }
        }
    }
    messages().filter(|&at| !is_followed[at]).max_by_key(|&at| (entries[at].time, at))
}

/// Marks all but what leads to `tip`, through every compaction, and what is no talk after it.
pub(super) fn left_behind(tree: &Tree, tip: Option<usize>) -> Vec<bool> {
    let (entries, mut next) = (tree.entries, tip);
    let mut is_kept = vec![false; entries.len()];
    while let Some(at) = next.filter(|&at| !is_kept[at]) {
        is_kept[at] = true;
        next = match entries[at].role {
            Role::Boundary(follows, _) if tree.parents[at].is_none() => {
                follows.and_then(|id| tree.find(id, at)).or(at.checked_sub(1))
            }
            _ => tree.parents[at],
        };
        // A link to what a compaction preserves leads past its summary.
        if let Some(boundary) =
            tree.boundary_before(at).filter(|&boundary| next.is_some_and(|next| next < boundary))
        {
            let summary = (boundary..at).find(|&at| matches!(entries[at].role, Role::Summary));
            tree.ancestry(summary).for_each(|at| is_kept[at] = true);
        }
    }
    // A link leads to the nearest copy of a record, and the first is the one that stays.
    for at in (0..entries.len()).rev().filter(|&at| tree.is_copy(at)) {
        if let Some(original) = entries[at].id.and_then(|id| tree.find(id, at)) {
            is_kept[original] |= is_kept[at];
        }
    }
    add_parallel_work(entries, 0, &mut is_kept);
    for at in tip.map_or(0, |tip| tip + 1)..entries.len() {
        let follows_kept = tree.parents[at].is_some_and(|parent| is_kept[parent]);
        is_kept[at] |= follows_kept
            && matches!(entries[at].role, Role::Link | Role::Placeholder | Role::Boundary(..));
    }
    is_kept.into_iter().map(|is_kept| !is_kept).collect()
}
