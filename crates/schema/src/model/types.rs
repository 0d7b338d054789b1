use std::collections::{HashMap, HashSet};
use std::ops::Index;
use std::sync::Arc;

use super::{Digest, Json, Node};

/// Types by their digests. It holds the children of each, and tables can be joined.
#[derive(Clone, Debug, Default)]
pub(crate) struct Types(HashMap<Digest, Arc<Node<Digest>>>);

impl Types {
    pub(crate) fn join(&mut self, other: &Self) {
        self.0.extend(other.0.iter().map(|(digest, node)| (*digest, node.clone())));
    }

    pub(crate) fn alternatives(&self, ty: Digest) -> Vec<Digest> {
        self[ty].alternatives(ty)
    }

    /// The value of a required property that can have only one.
    pub(crate) fn tag(&self, ty: Digest, name: &str) -> Option<&Json> {
        self[self[ty].as_object()?.required(name)?].as_literal()
    }

    /// The types at the end of a path of properties, through every alternative. One that lacks the
    /// path gives `None`.
    pub(crate) fn follow(&self, root: Digest, path: &[String]) -> HashSet<Option<Digest>> {
        let mut found = HashSet::from([Some(root)]);
        for name in path {
            let step = |one: Digest| Some(self[one].as_object()?.properties.get(&**name)?.ty);
            let lost = found.contains(&None).then_some(None);
            let alternatives = found.into_iter().flatten().flat_map(|ty| self.alternatives(ty));
            found = alternatives.map(step).chain(lost).collect();
        }
        found
    }

    /// Lists the types that `root` reaches and that are not `seen` yet, each before its children.
    pub(crate) fn unseen_from(&self, root: Digest, seen: &mut HashSet<Digest>) -> Vec<Digest> {
        let (mut found, mut waiting) = (Vec::new(), vec![root]);
        while let Some(ty) = waiting.pop() {
            if seen.insert(ty) {
                found.push(ty);
                waiting.extend(self[ty].children().into_iter().rev());
            }
        }
        found
    }
}

impl Index<Digest> for Types {
    type Output = Node<Digest>;

    fn index(&self, ty: Digest) -> &Node<Digest> {
        &self.0[&ty]
    }
}

impl FromIterator<(Digest, Node<Digest>)> for Types {
    fn from_iter<I: IntoIterator<Item = (Digest, Node<Digest>)>>(types: I) -> Self {
        Self(types.into_iter().map(|(digest, node)| (digest, Arc::new(node))).collect())
    }
}
