//! From a leaf to the conversation: the chain of parents, and the parallel work beside it.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::Dialect;
use super::graph::Graph;
use super::index::Kind;
use crate::{FindingCode, Findings};

/// How many milliseconds older than an orphan a record may be, for Claude Code to take it as the
/// parent.
const BRIDGE: i64 = 5000;

/// Lists the nodes from the root down to `leaf`.
pub(super) fn chain(
    graph: &Graph,
    leaf: usize,
    dialect: Dialect,
    findings: &mut Findings,
) -> Vec<usize> {
    let (mut chain, mut is_walked) = (Vec::new(), vec![false; graph.nodes.len()]);
    let (mut next, mut bridges) = (Some(leaf), None);
    while let Some(at) = next {
        let node = &graph.nodes[at];
        chain.push(at);
        is_walked[at] = true;
        let is_claude = dialect == Dialect::ClaudeCode;
        if node.parent.is_none() || is_claude && node.is_boundary() {
            break;
        }
        next = graph.parent(at);
        let fault = match next {
            None => FindingCode::MissingParent,
            Some(parent) if is_walked[parent] => FindingCode::ParentLoop,
            Some(_) => continue,
        };
        next = graph.doubt().or_else(|| {
            let bridges = bridges.get_or_insert_with(|| Bridges::of(graph));
            is_claude.then(|| bridges.take(node.is_sidechain, node.time?, &is_walked))?
        });
        match next {
            Some(_) => findings.push_described(fault, node.place.line, BRIDGED),
            None => findings.push(fault, node.place.line),
        }
    }
    chain.reverse();
    chain
}

const BRIDGED: &str = "the link to the record's parent is broken, and the agent guesses it by time";

/// The nodes by thread and time, and at one time with the first in the file last.
struct Bridges(BTreeSet<(bool, i64, std::cmp::Reverse<usize>)>);

impl Bridges {
    fn of(graph: &Graph) -> Self {
        let dated = graph.present().filter_map(|(at, node)| Some((at, node, node.time?)));
        Self(
            dated
                .map(|(at, node, time)| (node.is_sidechain, time, std::cmp::Reverse(at)))
                .collect(),
        )
    }

    fn take(&mut self, is_sidechain: bool, time: i64, is_walked: &[bool]) -> Option<usize> {
        let bound = |time, at| (is_sidechain, time, std::cmp::Reverse(at));
        loop {
            let nearest =
                *self.0.range(bound(time - BRIDGE, usize::MAX)..=bound(time, 0)).last()?;
            self.0.remove(&nearest);
            if !is_walked[nearest.2.0] {
                return Some(nearest.2.0);
            }
        }
    }
}

/// Adds what a single walk misses of each response on the chain: its other records, and then
/// their results.
///
/// A streamed response is stored as several records, and each result hangs under its own call.
pub(super) fn with_parallel_work(graph: &Graph, chain: &[usize], dialect: Dialect) -> Vec<usize> {
    let is_claude = dialect == Dialect::ClaudeCode;
    let on_chain: HashSet<usize> = chain.iter().copied().collect();
    let group_of = |at: usize| match graph.nodes[at].kind {
        Kind::Assistant(group, _) => group,
        _ => None,
    };
    let last_members: HashMap<u64, usize> =
        chain.iter().filter_map(|&at| Some((group_of(at)?, at))).collect();
    let last_member = |at: usize| last_members.get(&group_of(at)?).copied();
    // Claude Code may have older records at hand, but nothing from before a boundary is sent.
    let root = chain.first().map(|&root| &graph.nodes[root]);
    let start = root.filter(|root| is_claude && root.is_boundary()).map(|root| root.place);
    let beside =
        || graph.present().filter(|(at, node)| !on_chain.contains(at) && Some(node.place) > start);

    // Each addition with the node on the chain that it follows.
    let mut added: Vec<(usize, usize)> =
        beside().filter_map(|(at, _)| Some((at, last_member(at)?))).collect();
    let mut open_calls = HashMap::default();
    for at in chain.iter().copied().chain(added.iter().map(|&(at, _)| at)) {
        if let Kind::Assistant(_, calls) = &graph.nodes[at].kind {
            open_calls.extend(calls.iter().map(|&call| (call, last_member(at).unwrap_or(at))));
        }
    }
    let answers = |at: usize| match &graph.nodes[at].kind {
        Kind::User(calls) => &calls[..],
        _ => &[],
    };
    chain.iter().flat_map(|&at| answers(at)).for_each(|call| _ = open_calls.remove(call));
    // Claude Code takes one result for a call: its child if it has one, or else any with its id.
    for by_parent in [true, false].into_iter().take(if is_claude { 2 } else { 1 }) {
        for (at, node) in beside().filter(|&(at, _)| !answers(at).is_empty()) {
            let caller = answers(at).iter().find_map(|call| open_calls.get(call).copied());
            let after = match by_parent {
                true => node.parent.and_then(|_| last_member(graph.parent(at)?)),
                false => caller,
            };
            if let Some(after) = after.filter(|_| after == caller || !is_claude) {
                added.push((at, after));
                answers(at).iter().for_each(|call| _ = open_calls.remove(call));
            }
        }
    }
    let time = |at: usize| graph.nodes[at].time.filter(|_| !is_claude);
    added.sort_by_key(|&(at, _)| (!answers(at).is_empty(), time(at), at));
    if is_claude {
        let mut ends: HashMap<usize, usize> = added.iter().copied().collect();
        ends.extend(chain.last().map(|&leaf| (leaf, leaf)));
        // Such records come along with the one that they hang under.
        for (at, node) in beside().filter(|(_, node)| !node.is_talk()) {
            let parent = node.parent.and_then(|id| graph.peek(id));
            if let Some(after) = parent.and_then(|parent| ends.get(&parent).copied())
                && !node.is_boundary()
            {
                ends.insert(at, after);
                added.push((at, after));
            }
        }
    }

    let mut followers = HashMap::<usize, Vec<usize>>::default();
    added.into_iter().for_each(|(at, after)| followers.entry(after).or_default().push(at));
    let with_followers =
        |&at: &usize| [at].into_iter().chain(followers.remove(&at).unwrap_or_default());
    chain.iter().flat_map(with_followers).collect()
}
