//! Partition refinement: finds the nodes that no finite unfolding can tell apart.

use std::collections::BTreeMap;

/// Gives each node a class. `parents[n]` refer to `n`, and `describe` renders a node, given the
/// classes so far.
///
/// The classes' numbers depend on the descriptions alone, and not on the order of the nodes. A node
/// is described again only if a child has changed class, so a long chain costs its length once.
pub(crate) fn refine<D: Ord>(
    parents: &[Vec<usize>],
    describe: impl Fn(usize, &[usize]) -> D,
) -> Vec<usize> {
    let mut classes = vec![0; parents.len()];
    let mut sizes = vec![parents.len()];
    let mut unsure: Vec<_> = (0..parents.len()).collect();
    while !unsure.is_empty() {
        let mut splits: BTreeMap<usize, BTreeMap<D, Vec<usize>>> = BTreeMap::new();
        for node in unsure.drain(..).filter(|node| sizes[classes[*node]] > 1) {
            let split = splits.entry(classes[node]).or_default();
            split.entry(describe(node, &classes)).or_default().push(node);
        }
        for (class, split) in splits {
            let mut groups: Vec<_> = split.into_values().collect();
            // Those that were not described again keep the class, or else the largest group does.
            if groups.iter().map(Vec::len).sum::<usize>() == sizes[class] {
                groups.sort_by_key(Vec::len);
                groups.pop();
            }
            for group in groups {
                for node in &group {
                    classes[*node] = sizes.len();
                    unsure.extend(&parents[*node]);
                }
                sizes[class] -= group.len();
                sizes.push(group.len());
            }
        }
        unsure.sort_unstable();
        unsure.dedup();
    }
    classes
}

/// Inverts the edges of a graph.
pub(crate) fn parents_of(children: impl ExactSizeIterator<Item = Vec<usize>>) -> Vec<Vec<usize>> {
    let mut parents = vec![Vec::new(); children.len()];
    for (parent, children) in children.enumerate() {
        children.into_iter().for_each(|child| parents[child].push(parent));
    }
    parents
}
