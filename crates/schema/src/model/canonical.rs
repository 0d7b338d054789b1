//! Brings a graph to its one smallest form, and names each type by its digest.
//!
//! A type is hashed with the digests of its children in their places, so a type that many roots
//! share is hashed once. Types that refer to each other are hashed together, as a numbered list.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use serde::Serialize;

use super::refine::{parents_of, refine};
use super::tidy::tidy;
use super::{Digest, Json, Node, Shape, Types};

/// Returns the digest of each node, and the types that those name.
pub(crate) fn canonicalize(mut nodes: Vec<Node<usize>>) -> (Vec<Digest>, Types) {
    let given = nodes.len();
    tidy(&mut nodes);
    let (positions, distinct) = merge_equals(&nodes);
    let digests = digests_of(&distinct);
    let types = distinct.iter().zip(&digests).map(|(node, id)| (*id, node.map(|at| digests[at])));
    (positions[..given].iter().map(|at| digests[*at]).collect(), types.collect())
}

/// Returns each node's position among the distinct types, and those.
fn merge_equals(nodes: &[Node<usize>]) -> (Vec<usize>, Vec<Node<usize>>) {
    // Whether a union has one member or two may depend on whether it equals that member. So every
    // reference leads to a union while classes are found, and lone members are unwrapped after.
    let count = nodes.len();
    let wrapper = |at: usize| count + at;
    let atoms = nodes.iter().map(|node| match node.shape {
        Shape::Union(_) => Shape::Never.into(),
        _ => node.map(wrapper),
    });
    let wrap = |(at, node): (usize, &Node<usize>)| {
        Node::from(Shape::Union(BTreeSet::from_iter(node.alternatives(at))))
    };
    let wrapped: Vec<_> = atoms.chain(nodes.iter().enumerate().map(wrap)).collect();
    let parents = parents_of(wrapped.iter().map(Node::children));
    let classes = refine(&parents, |at, classes| wrapped[at].map(|child| classes[child]));

    let (mut numbers, mut examples) = (HashMap::new(), Vec::new());
    let mut position_of = |at: usize| {
        let members = wrapped[wrapper(at)].children();
        let is_lone = members.iter().all(|member| classes[*member] == classes[members[0]]);
        let example = members.first().copied().filter(|_| is_lone).unwrap_or(wrapper(at));
        *numbers.entry(classes[example]).or_insert_with(|| {
            examples.push(example);
            examples.len() - 1
        })
    };
    let positions: Vec<_> = (0..count).map(&mut position_of).collect();
    let unwrap = |example: &usize| match &wrapped[*example].shape {
        Shape::Union(members) if members.is_empty() => Shape::Never.into(),
        _ => wrapped[*example].map(|child| positions[child % count]),
    };
    let distinct = examples.iter().map(unwrap).collect();
    (positions, distinct)
}

/// How a type in a cycle refers to another while the cycle has no digest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
enum Link {
    Inside(usize),
    Outside(Digest),
}

fn digests_of(nodes: &[Node<usize>]) -> Vec<Digest> {
    let mut graph = DiGraph::<(), (), usize>::default();
    nodes.iter().for_each(|_| _ = graph.add_node(()));
    for (parent, node) in nodes.iter().enumerate() {
        graph.extend_with_edges(node.children().into_iter().map(|child| (parent, child)));
    }
    let mut digests = HashMap::new();
    // Children come before their parents.
    for component in kosaraju_scc(&graph) {
        let members: Vec<_> = component.into_iter().map(NodeIndex::index).collect();
        match members[..] {
            [only] if !nodes[only].children().contains(&only) => {
                digests.insert(only, Digest::of(&nodes[only].map(|child| digests[&child])));
            }
            _ => {
                let inside: HashMap<_, _> = members.iter().zip(0..).collect();
                let link = |child| match inside.get(&child) {
                    Some(at) => Link::Inside(*at),
                    None => Link::Outside(digests[&child]),
                };
                let cycle: Vec<_> = members.iter().map(|at| nodes[*at].map(link)).collect();
                digests.extend(members.iter().copied().zip(digests_in_cycle(&cycle)));
            }
        }
    }
    (0..nodes.len()).map(|at| digests[&at]).collect()
}

fn digests_in_cycle(nodes: &[Node<Link>]) -> Vec<Digest> {
    #[derive(Serialize)]
    struct Entry {
        cycle: Digest,
        entry: usize,
    }
    let inner = |link| if let Link::Inside(at) = link { Some(at) } else { None };
    let children = nodes.iter().map(|node| node.children().into_iter().filter_map(inner).collect());
    let renumbered = |at: usize, numbers: &[usize]| {
        nodes[at].map(|link| inner(link).map_or(link, |child| Link::Inside(numbers[child])))
    };
    // No two nodes are equal, so each ends up in a class of its own.
    let numbers = refine(&parents_of(children), |at, numbers| Json::of(&renumbered(at, numbers)));
    let list: BTreeMap<_, _> =
        (0..nodes.len()).map(|at| (numbers[at], renumbered(at, &numbers))).collect();
    let cycle = Digest::of(&Vec::from_iter(list.into_values()));
    numbers.into_iter().map(|entry| Digest::of(&Entry { cycle, entry })).collect()
}
