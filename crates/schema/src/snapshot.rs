//! The stored form of some roots: `inventory.json`, and every `*.schema.json`.
//!
//! A type is listed once, under the first root that reaches it. So a file grows with the number of
//! types however much they are shared, and changes to different roots touch different lines.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::folder::{SCHEMA_VERSION, parse_own, render};
use crate::model::{Digest, NORMALIZATION_VERSION, Node, Shape, Types, canonicalize, quoted};
use crate::normalize::Provenance;
use crate::roots::{Root, Roots, Settings};
use crate::{Error, Inventory, Result};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Snapshot {
    schema_version: u32,
    normalization_version: u32,
    roots: Vec<StoredRoot>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredRoot {
    key: String,
    settings: Settings,
    digest: Digest,
    graph: Vec<StoredType>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredType {
    digest: Digest,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    names: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    sources: BTreeSet<String>,
    node: Node<Digest>,
}

impl Inventory {
    /// Renders some of its roots, with the types that those reach.
    pub(crate) fn snapshot(&self, roots: &Roots) -> String {
        let stored_type = |digest| {
            let Provenance { names, sources } =
                self.provenance.get(&digest).cloned().unwrap_or_default();
            StoredType { digest, names, sources, node: self.types[digest].clone() }
        };
        let mut seen = HashSet::new();
        let stored_root = |(key, root): (&String, &Root)| StoredRoot {
            key: key.clone(),
            settings: root.settings.clone(),
            digest: root.digest,
            graph: self
                .types
                .unseen_from(root.digest, &mut seen)
                .into_iter()
                .map(stored_type)
                .collect(),
        };
        render(&Snapshot {
            schema_version: SCHEMA_VERSION,
            normalization_version: NORMALIZATION_VERSION,
            roots: roots.iter().map(stored_root).collect(),
        })
    }

    /// Reads a snapshot, and works out every digest again.
    pub(crate) fn from_snapshot(file: &str, text: &str) -> Result<Self> {
        let snapshot: Snapshot = parse_own(file, text)?;
        let (mut roots, mut stored) = (Roots::new(), Vec::new());
        for StoredRoot { key, settings, digest, graph } in snapshot.roots {
            if roots.insert(key.clone(), Root { settings, digest }).is_some() {
                return Err(Error::in_file(file, format!("has the root {} twice", quoted(&key))));
            }
            stored.extend(graph);
        }
        let types = verify(&roots, &stored)
            .map_err(|fault| Error::in_file(file, format!("has been altered: {fault}")))?;
        let provenance =
            |StoredType { digest, names, sources, .. }| (digest, Provenance { names, sources });
        Ok(Self { roots, types, provenance: stored.into_iter().map(provenance).collect() })
    }
}

fn verify(roots: &Roots, stored: &[StoredType]) -> Result<Types, String> {
    let positions: HashMap<_, _> = stored.iter().map(|one| one.digest).zip(0_usize..).collect();
    let children = stored.iter().flat_map(|one| one.node.children());
    let mut needed = roots.values().map(|root| root.digest).chain(children);
    if let Some(missing) = needed.find(|digest| !positions.contains_key(digest)) {
        return Err(format!("no type in it has the digest {missing}"));
    }
    let nodes: Vec<_> = stored.iter().map(|one| one.node.map(|child| positions[&child])).collect();
    let is_union = |at: &usize| matches!(nodes[*at].shape, Shape::Union(_));
    if let Some(at) =
        (0..nodes.len()).filter(is_union).find(|at| nodes[*at].children().iter().any(is_union))
    {
        return Err(format!("the union with the digest {} holds another", stored[at].digest));
    }

    let (digests, types) = canonicalize(nodes);
    let is_sound =
        |at: usize| digests[at] == stored[at].digest && types[digests[at]] == stored[at].node;
    // An edit spoils the digest of everything above it too, so the lowest says the most.
    if let Some(at) = (0..stored.len()).rfind(|at| !is_sound(*at)) {
        return Err(format!("a type does not match its digest, {}", stored[at].digest));
    }
    let mut reached = HashSet::new();
    roots.values().for_each(|root| _ = types.unseen_from(root.digest, &mut reached));
    if reached.len() < stored.len() {
        return Err("it has a type twice, or one whose digest no root reaches".into());
    }
    Ok(types)
}
