//! Walks two versions of a root side by side.
//!
//! Following every path through recursive types would take exponential time. So each pair of types is
//! compared once, and taken for harmless until it or something that it needs proves otherwise. That
//! gives what assuming a pair to be equal on its own path gives, and no verdict rests on a guess.

use std::collections::{HashMap, HashSet, VecDeque};
use std::iter;

use super::step::{Finding, Pair, Step};
use crate::model::Types;

/// A change in a shared type is reported at this many of its paths, the shortest first.
const MAX_PATHS: usize = 16;
/// Bounds the search for further paths from one root.
const MAX_DETOURS: usize = 1000;
/// Past this many, a root lists only what no other does. Else each would list all that it shares.
const MAX_FINDINGS: usize = 64;

pub(super) struct Judge<'a> {
    types: &'a Types,
    steps: HashMap<Pair<'a>, Step<'a>>,
    needs_review: HashSet<Pair<'a>>,
    /// For each pair that has been reported on, what is found in it, and where to go on.
    outcomes: HashMap<Pair<'a>, Outcome<'a>>,
    /// The pairs whose findings some root has listed.
    listed: HashSet<Pair<'a>>,
}

struct Outcome<'a> {
    findings: Vec<Finding>,
    children: Vec<(String, Pair<'a>)>,
}

/// One way to reach a pair.
struct Visit<'a> {
    pair: Pair<'a>,
    /// The visit before, and which of its children this is.
    from: Option<(usize, usize)>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(types: &'a Types) -> Self {
        Self {
            types,
            steps: HashMap::new(),
            needs_review: HashSet::new(),
            outcomes: HashMap::new(),
            listed: HashSet::new(),
        }
    }

    /// Lists the differences, each with its whole path and the pair that has it.
    pub(super) fn findings(&mut self, root: Pair<'a>) -> Vec<(Finding, Pair<'a>)> {
        self.explore(root);
        let mut visits = vec![Visit { pair: root, from: None }];
        let mut counts = HashMap::from([(root, 1)]);
        let (mut found, mut waiting) = (Vec::new(), VecDeque::from([0]));
        let mut is_flagged = false;
        while let Some(current) = waiting.pop_front() {
            let pair = visits[current].pair;
            if !self.outcomes.contains_key(&pair) {
                self.outcomes.insert(pair, self.outcome(pair));
            }
            let outcome = &self.outcomes[&pair];
            let has_room = found.len() < MAX_FINDINGS;
            let flags = outcome.findings.iter().any(|finding| finding.needs_review);
            let is_wanted = self.listed.insert(pair) || has_room || flags && !is_flagged;
            is_flagged |= flags;
            for finding in outcome.findings.iter().filter(|_| is_wanted) {
                let at = self.path_to(&visits, current) + &finding.at;
                found.push((Finding { at, ..finding.clone() }, pair));
            }
            for (position, (_, child)) in outcome.children.iter().enumerate() {
                let may_repeat = has_room && visits.len() - counts.len() < MAX_DETOURS;
                let count = counts.entry(*child).or_insert(0);
                let is_on_path = || way_back(&visits, current).any(|visit| visit.pair == *child);
                if *count == 0 || may_repeat && *count < MAX_PATHS && !is_on_path() {
                    *count += 1;
                    waiting.push_back(visits.len());
                    visits.push(Visit { pair: *child, from: Some((current, position)) });
                }
            }
        }
        found
    }

    fn path_to(&self, visits: &[Visit<'a>], last: usize) -> String {
        let edges = way_back(visits, last).filter_map(|visit| visit.from);
        let step =
            |(from, child): (usize, usize)| &*self.outcomes[&visits[from].pair].children[child].0;
        edges.map(step).collect::<Vec<_>>().into_iter().rev().collect()
    }

    /// Compares all the pairs that `root` may need, and settles which of them need review.
    fn explore(&mut self, root: Pair<'a>) {
        let mut parents: HashMap<_, Vec<_>> = HashMap::new();
        let (mut unsure, mut waiting) = (Vec::new(), vec![root]);
        while let Some(pair) = waiting.pop() {
            if !self.steps.contains_key(&pair) {
                let step = Step::of(self.types, pair);
                let candidates = step.choices.iter().flat_map(|choice| &choice.candidates);
                for child in
                    step.children.iter().map(|one| one.1).chain(candidates.map(|one| one.pair))
                {
                    parents.entry(child).or_default().push(pair);
                    waiting.push(child);
                }
                self.steps.insert(pair, step);
                unsure.push(pair);
            }
        }
        // A union is looked at again once for all of its candidates that have failed meanwhile.
        while !unsure.is_empty() {
            let mut next = HashSet::new();
            for pair in unsure.drain(..).rev() {
                if !self.needs_review.contains(&pair) && !self.holds(&self.steps[&pair]) {
                    self.needs_review.insert(pair);
                    next.extend(parents.remove(&pair).unwrap_or_default());
                }
            }
            unsure.extend(next);
        }
    }

    fn is_harmless(&self, pair: &Pair<'a>) -> bool {
        !self.needs_review.contains(pair)
    }

    /// Whether a step needs no review, as far as is known of its children.
    fn holds(&self, step: &Step<'a>) -> bool {
        step.findings.iter().all(|finding| !finding.needs_review)
            && step.children.iter().all(|(_, child)| self.is_harmless(child))
            && step.choices.iter().all(|one| one.matching(|pair| self.is_harmless(pair)).is_some())
    }

    fn outcome(&self, pair: Pair<'a>) -> Outcome<'a> {
        let step = &self.steps[&pair];
        let (mut findings, mut children) = (step.findings.clone(), step.children.clone());
        for choice in &step.choices {
            let chosen = match (choice.matching(|pair| self.is_harmless(pair)), choice.only_pair())
            {
                (Some(matching), _) => {
                    findings.extend(choice.gains.iter().cloned());
                    matching
                }
                (None, Some(only)) if choice.gains.is_empty() => vec![only],
                (None, only) => {
                    findings.push(choice.mismatch.clone());
                    Vec::from_iter(only)
                }
            };
            children.extend(chosen.into_iter().map(|one| (one.at.clone(), one.pair)));
        }
        Outcome { findings, children }
    }
}

fn way_back<'v, 'a>(visits: &'v [Visit<'a>], last: usize) -> impl Iterator<Item = &'v Visit<'a>> {
    iter::successors(Some(&visits[last]), |visit| Some(&visits[visit.from?.0]))
}
