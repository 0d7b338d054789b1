//! Tells the branches that the user left behind from those that the agent lost.

use super::entry::{Entry, Role};
use super::tree::Tree;

/// What a branch holds, from one entry down.
#[derive(Clone, Copy, Default)]
struct Branch {
    /// The last entry of value, and the latest time of one.
    last_value: Option<(usize, Option<i64>)>,
    has_prompt_or_result: bool,
    /// The prompt that it opens with, and whether only what goes with a prompt comes before that.
    opening: Option<(usize, bool)>,
    opens_with_reply: bool,
}

/// The trees, from the top down.
pub(super) struct Branches<'a> {
    entries: &'a [Entry],
    /// Every entry, after its parent.
    pub top_down: Vec<usize>,
    pub children: Vec<Vec<usize>>,
    below: Vec<Branch>,
}

impl<'a> Branches<'a> {
    pub(super) fn of(tree: &Tree<'a>) -> Self {
        let (entries, mut top_down) = (tree.entries, Vec::new());
        let mut children = vec![Vec::new(); entries.len()];
        for (at, parent) in tree.parents.iter().enumerate() {
            parent.map_or(&mut top_down, |parent| &mut children[parent]).push(at);
        }
        let mut next = 0;
        while let Some(&at) = top_down.get(next) {
            top_down.extend(&children[at]);
            next += 1;
        }
        let mut below = vec![Branch::default(); entries.len()];
        for &at in top_down.iter().rev() {
            let branches = children[at].iter().map(|&child| below[child]);
            below[at] = branches.fold(Branch::default(), Branch::join).under(at, &entries[at]);
        }
        Self { entries, top_down, children, below }
    }

    /// Whether there is anything of value from an entry down.
    pub(super) fn has_value(&self, at: usize) -> bool {
        self.below[at].last_value.is_some()
    }

    /// Lists the children of an entry that a later one has replaced.
    ///
    /// A rewind writes nothing itself: the next prompt takes the parent of the one it replaces.
    /// Had the old branch gone on after that, two processes would have been at work.
    pub(super) fn replaced(&self, parent: usize) -> impl Iterator<Item = usize> {
        let children = || self.children[parent].iter().map(|&child| (child, self.below[child]));
        let prompts = children().filter_map(|(_, branch)| branch.opening);
        let is_chosen = |prompt: usize| self.entries[prompt].is_deliberate;
        let rewind = prompts.clone().filter(|&(_, is_plain)| is_plain).map(|(at, _)| at).max();
        let sure_rewind = prompts.map(|(at, _)| at).filter(|&at| is_chosen(at)).max();
        let retry =
            children().filter(|(_, branch)| branch.opens_with_reply).map(|(at, _)| at).max();
        children().filter_map(move |(child, branch)| {
            let (last, time) = branch.last_value?;
            let is_over_by = |prompt: usize| {
                let times = time.zip(self.entries[prompt].time);
                last < prompt && times.is_none_or(|(last, prompt)| last <= prompt)
            };
            let is_replaced = sure_rewind.is_some_and(|prompt| last < prompt)
                || branch.opening.is_some() && rewind.is_some_and(is_over_by)
                || !branch.has_prompt_or_result && retry.is_some_and(|retry| last < retry);
            is_replaced.then_some(child)
        })
    }
}

impl Branch {
    fn join(self, other: Self) -> Self {
        let last_value = match (self.last_value, other.last_value) {
            (Some(one), Some(other)) => Some((one.0.max(other.0), one.1.max(other.1))),
            (one, other) => one.or(other),
        };
        Self {
            last_value,
            has_prompt_or_result: self.has_prompt_or_result || other.has_prompt_or_result,
            opening: self.opening.max(other.opening),
            opens_with_reply: self.opens_with_reply || other.opens_with_reply,
        }
    }

    /// Puts an entry on top.
    fn under(self, at: usize, entry: &Entry) -> Self {
        let own = Self {
            last_value: entry.role.has_value().then_some((at, entry.time)),
            has_prompt_or_result: matches!(entry.role, Role::Prompt | Role::Results(_)),
            ..Self::default()
        };
        let (opening, opens_with_reply) = match entry.role {
            Role::Prompt | Role::Torn { is_prompt: true } => (Some((at, true)), false),
            Role::Reply { .. } => (None, true),
            Role::Results(_) | Role::Summary => (None, false),
            Role::Preamble
            | Role::Filler
            | Role::Placeholder
            | Role::Bypassed { is_preamble: true } => (self.opening, self.opens_with_reply),
            _ => (self.opening.map(|(prompt, _)| (prompt, false)), self.opens_with_reply),
        };
        Self { opening, opens_with_reply, ..self.join(own) }
    }
}
