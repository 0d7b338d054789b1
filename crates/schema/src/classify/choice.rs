//! Matches the alternatives of two unions.

use std::collections::HashSet;

use petgraph::algo::maximum_matching;
use petgraph::graph::{NodeIndex, UnGraph};

use super::ChangeKind as Kind;
use super::step::{Finding, Pair, Scope};
use crate::model::{Digest, Types};
use crate::notation::{alternative_name, tag_step};

/// How many alternatives a description names.
const MAX_NAMED: usize = 8;

/// Two sets of alternatives that must correspond one to one.
#[derive(Debug)]
pub(super) struct Choice<'a> {
    /// How many differ on each side, if that is the same number.
    size: Option<usize>,
    /// The pairs that are worth comparing.
    pub(super) candidates: Vec<Candidate<'a>>,
    /// What is reported if they correspond.
    pub(super) gains: Vec<Finding>,
    /// What is reported if they do not.
    pub(super) mismatch: Finding,
}

#[derive(Debug)]
pub(super) struct Candidate<'a> {
    positions: [usize; 2],
    pub(super) at: String,
    pub(super) pair: Pair<'a>,
}

impl<'a> Choice<'a> {
    pub(super) fn new(types: &Types, at: &str, sides: [Vec<Digest>; 2], scope: Scope<'a>) -> Self {
        Self::without(types, at, sides, &[], scope)
    }

    /// Leaves out of the matching the new alternatives that a policy `excuses`.
    pub(super) fn without(
        types: &Types,
        at: &str,
        [before, after]: [Vec<Digest>; 2],
        excused: &[Digest],
        scope: Scope<'a>,
    ) -> Self {
        // Harmless changes add up to a harmless one, so equal alternatives are best left together.
        let only_in = |side: &[Digest], other: &[Digest]| -> Vec<Digest> {
            let other: HashSet<_> = other.iter().collect();
            side.iter().copied().filter(|one| !other.contains(one)).collect()
        };
        let (old, new) = (only_in(&before, &after), only_in(&after, &before));
        let description = describe(
            old.iter().map(|one| alternative_name(types, *one, &before)).collect(),
            new.iter().map(|one| alternative_name(types, *one, &after)).collect(),
        );
        let new = only_in(&new, excused);
        let size = (old.len() == new.len()).then_some(old.len());
        let mut candidates = Vec::new();
        for (right, &ty) in new.iter().enumerate().filter(|_| size.is_some()) {
            let at = format!("{at}{}", tag_step(types, ty, &after).unwrap_or_default());
            for (left, &before) in old.iter().enumerate() {
                if size == Some(1) || may_be_harmless(types, before, ty) {
                    let pair = Pair { before, after: ty, scope: scope.of_alternative() };
                    candidates.push(Candidate { positions: [left, right], at: at.clone(), pair });
                }
            }
        }
        let mismatch = Finding::for_review(at, Kind::UnionVariantsChanged, description);
        Self { size, candidates, gains: Vec::new(), mismatch }
    }

    /// Finds pairs that need no review and that use each alternative once.
    pub(super) fn matching(
        &self,
        is_harmless: impl Fn(&Pair<'a>) -> bool,
    ) -> Option<Vec<&Candidate<'a>>> {
        let size = self.size?;
        let ends = |one: &Candidate| (one.positions[0], size + one.positions[1]);
        let harmless = || self.candidates.iter().filter(|one| is_harmless(&one.pair));
        let graph = UnGraph::<(), (), usize>::from_edges(harmless().map(ends));
        let matching = maximum_matching(&graph);
        let is_chosen = |one: &&Candidate| {
            matching.contains_edge(NodeIndex::new(ends(one).0), NodeIndex::new(ends(one).1))
        };
        (matching.len() == size).then(|| harmless().filter(is_chosen).collect())
    }

    /// The two alternatives that differ, if there are no others.
    pub(super) fn only_pair(&self) -> Option<&Candidate<'a>> {
        self.candidates.first().filter(|_| self.size == Some(1))
    }
}

/// Rules out most pairs at a glance: those of other shapes or tags, or that lose a property.
fn may_be_harmless(types: &Types, before: Digest, after: Digest) -> bool {
    match (types[before].as_object(), types[after].as_object()) {
        (Some(old), Some(new)) => old.properties.iter().all(|(name, old)| {
            let is_tag = types[old.ty].as_literal().is_some();
            new.properties.get(name).is_some_and(|new| !is_tag || new.ty == old.ty)
        }),
        (None, None) => [before, after].iter().all(|ty| !types[*ty].children().is_empty()),
        _ => false,
    }
}

fn describe(mut gone: Vec<String>, mut new: Vec<String>) -> String {
    let mut changed = Vec::new();
    gone.retain(|name| {
        let same = new.iter().position(|other| other == name);
        changed.extend(same.map(|at| new.swap_remove(at)));
        same.is_none()
    });
    let lists = [("added", new), ("removed", gone), ("changed", changed)];
    let list = |(verb, mut names): (&str, Vec<String>)| {
        names.sort();
        let more = names.split_off(MAX_NAMED.min(names.len())).len();
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        (!names.is_empty()).then(|| format!("{verb} {}{more}", names.join(", ")))
    };
    lists.into_iter().filter_map(list).collect::<Vec<_>>().join("; ")
}
