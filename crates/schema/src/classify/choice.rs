//! Matches the alternatives of two unions.

use std::collections::{BTreeSet, HashMap, HashSet};

use petgraph::algo::maximum_matching;
use petgraph::graph::{NodeIndex, UnGraph};

use super::ChangeKind as Kind;
use super::policy::VERSION;
use super::step::{Finding, Pair, Scope};
use crate::model::{Digest, Types};
use crate::notation::{alternative_name, tag_step};

/// How many alternatives a description names.
const MAX_NAMED: usize = 8;
/// If more pairs of alternatives look alike, the union is left to the author.
const MAX_PAIRS: usize = 10_000;

/// Two sets of alternatives that must correspond one to one.
#[derive(Debug)]
pub(super) struct Choice<'a> {
    /// How many differ on each side, unless no matching can be found.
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
        let all = [&before[..], &after].concat();
        let names = |side: &[Digest]| {
            Vec::from_iter(side.iter().map(|one| alternative_name(types, *one, &all)))
        };
        let description = describe(names(&old), names(&new));
        let new = only_in(&new, excused);
        let pairs = match (old.len(), new.len()) {
            (1, 1) => Some(vec![[0, 0]]),
            (left, right) if left == right => likely_pairs(types, &old, &new),
            _ => None,
        };
        let size = pairs.is_some().then_some(old.len());
        let candidate = |positions @ [left, right]: [usize; 2]| Candidate {
            positions,
            at: format!("{at}{}", tag_step(types, new[right], &after).unwrap_or_default()),
            pair: Pair { before: old[left], after: new[right], scope: scope.of_alternative() },
        };
        let candidates = pairs.into_iter().flatten().map(candidate).collect();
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

/// What no harmless change takes from a type: a property or a property's property, with its type if
/// that has no parts.
type Trait<'t> = (Option<&'t str>, &'t str, Option<Digest>);

/// Whether any change to a type is harmless.
fn can_change(types: &Types, ty: Digest) -> bool {
    types[ty].as_object().is_some() || !types[ty].children().is_empty()
}

fn traits(types: &Types, ty: Digest) -> Vec<Trait<'_>> {
    let properties = |ty: Digest| types[ty].as_object().into_iter().flat_map(|it| &it.properties);
    let plain = |ty: Digest| (!can_change(types, ty)).then_some(ty);
    let mut traits = Vec::new();
    for (name, outer) in properties(ty) {
        traits.push((None, &**name, plain(outer.ty)));
        // With a new kind or version, one object may become a union.
        let may_grow = outer.attribution.is_some() || types.tag(outer.ty, VERSION).is_some();
        let inner = properties(outer.ty).filter(|_| !may_grow);
        traits.extend(inner.map(|(key, inner)| (Some(&**name), &**key, plain(inner.ty))));
    }
    traits
}

/// The positions of the pairs that may differ harmlessly, unless there are too many to try.
fn likely_pairs(types: &Types, old: &[Digest], new: &[Digest]) -> Option<Vec<[usize; 2]>> {
    let mut holders: HashMap<_, BTreeSet<_>> = HashMap::new();
    for (right, ty) in new.iter().enumerate() {
        traits(types, *ty)
            .into_iter()
            .for_each(|it| _ = holders.entry(it).or_default().insert(right));
    }
    let anyone = BTreeSet::from_iter((0..new.len()).filter(|right| can_change(types, new[*right])));
    let mut pairs = Vec::new();
    for (left, ty) in old.iter().enumerate() {
        let groups: Option<Vec<_>> = traits(types, *ty).iter().map(|it| holders.get(it)).collect();
        let groups = groups.filter(|_| can_change(types, *ty))?;
        let fewest = groups.iter().copied().min_by_key(|group| group.len()).unwrap_or(&anyone);
        let fits = |right: &&usize| groups.iter().all(|group| group.contains(right));
        pairs.extend(fewest.iter().filter(fits).map(|right| [left, *right]));
        if pairs.len() > MAX_PAIRS {
            return None;
        }
    }
    Some(pairs)
}

fn describe(mut gone: Vec<String>, mut new: Vec<String>) -> String {
    let take_common = |from: &mut Vec<String>, other: &[String]| -> Vec<String> {
        let mut left: HashMap<_, isize> = HashMap::new();
        other.iter().for_each(|name| *left.entry(name.as_str()).or_default() += 1);
        let is_common = |name: &mut String| {
            left.get_mut(name.as_str()).is_some_and(|count| {
                *count -= 1;
                *count >= 0
            })
        };
        from.extract_if(.., is_common).collect()
    };
    let changed = take_common(&mut gone, &new);
    take_common(&mut new, &changed);
    let lists = [("added", new), ("removed", gone), ("changed", changed)];
    let list = |(verb, mut names): (&str, Vec<String>)| {
        names.sort();
        let more = names.split_off(MAX_NAMED.min(names.len())).len();
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        (!names.is_empty()).then(|| format!("{verb} {}{more}", names.join(", ")))
    };
    lists.into_iter().filter_map(list).collect::<Vec<_>>().join("; ")
}
