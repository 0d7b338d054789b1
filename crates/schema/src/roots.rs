//! A set of roots, as every snapshot saves it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::model::{Digest, Types, quoted};

pub(crate) type Roots = BTreeMap<String, Root>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Root {
    pub(crate) settings: Settings,
    pub(crate) digest: Digest,
}

/// What a root is to its readers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RootKind {
    /// It opens a file. Every change to it needs review.
    Header,
    /// It wraps other data. Every change to it needs review.
    Envelope,
    /// It has a body, in which some changes need no review.
    #[default]
    Event,
}

impl RootKind {
    /// Its name in `config.json`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Header => "header",
            Self::Envelope => "envelope",
            Self::Event => "event",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Settings {
    pub(crate) kind: RootKind,
    #[serde(skip_serializing_if = "PropertyPath::is_empty")]
    pub(crate) body: PropertyPath,
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) critical: bool,
    /// Set for the version root alone, so that a snapshot says its version whatever is configured later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) version_property: Option<PropertyPath>,
}

impl Settings {
    pub(crate) fn is_ordinary(&self) -> bool {
        self.kind == RootKind::Event && !self.critical
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", if self.critical { "critical " } else { "" }, self.kind.as_str())?;
        if !self.body.is_empty() {
            write!(out, ", body at {}", self.body)?;
        }
        self.version_property.iter().try_for_each(|path| write!(out, ", version at {path}"))
    }
}

/// The names that lead to a nested property. It is read from a list, or from names with dots between.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Spelling")]
pub(crate) struct PropertyPath(pub(crate) Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a path such as \"data.payload\", or a list of names")]
enum Spelling {
    Dotted(String),
    Listed(Vec<String>),
}

impl From<Spelling> for PropertyPath {
    fn from(spelling: Spelling) -> Self {
        Self(match spelling {
            Spelling::Listed(names) => names,
            Spelling::Dotted(text) => {
                text.split('.').filter(|name| !name.is_empty()).map(String::from).collect()
            }
        })
    }
}

impl PropertyPath {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for PropertyPath {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|name| out.write_str(&crate::model::property_step(name)))
    }
}

impl Root {
    /// The format version, if this is the version root and all its alternatives agree on one.
    pub(crate) fn version(&self, types: &Types) -> Option<u64> {
        let found = types.follow(self.digest, &self.settings.version_property.as_ref()?.0);
        let values = found.into_iter().map(|ty| types[ty?].as_literal()?.as_natural());
        let values: HashSet<_> = values.collect();
        values.iter().next().copied().filter(|_| values.len() == 1)?
    }
}

/// The format version that some roots state.
pub(crate) fn version_of(roots: &Roots, types: &Types) -> Option<u64> {
    roots.values().find_map(|root| root.version(types))
}

/// A root that differs between two sets.
pub(crate) struct Transition<'a> {
    pub(crate) key: &'a str,
    pub(crate) before: Option<&'a Root>,
    pub(crate) after: Option<&'a Root>,
}

pub(crate) fn transitions<'a>(
    before: &'a Roots,
    after: &'a Roots,
) -> impl Iterator<Item = Transition<'a>> {
    let keys = BTreeSet::from_iter(before.keys().chain(after.keys())).into_iter();
    keys.map(|key| Transition { key, before: before.get(key), after: after.get(key) })
        .filter(|one| one.before != one.after)
}

/// The roots of `after` that are new or have changed.
pub(crate) fn changed_roots(before: &Roots, after: &Roots) -> Roots {
    transitions(before, after)
        .filter_map(|one| Some((one.key.into(), one.after?.clone())))
        .collect()
}

/// Checks that a snapshot has just the roots and digests that a document declares.
pub(crate) fn match_digests<'a>(
    snapshot: &Roots,
    declared: impl IntoIterator<Item = (&'a String, Digest)>,
) -> Result<(), String> {
    let declared = BTreeMap::from_iter(declared);
    for key in snapshot.keys().chain(declared.keys().copied()) {
        let (name, found) = (quoted(key), snapshot.get(key).map(|root| root.digest));
        match (found, declared.get(key)) {
            (Some(found), Some(declared)) if found == *declared => {}
            (Some(found), Some(declared)) => {
                return Err(format!(
                    "has the digest {found} for {name}, but its document declares {declared}"
                ));
            }
            (Some(_), None) => {
                return Err(format!("has the root {name}, which its document does not declare"));
            }
            (None, _) => {
                return Err(format!("lacks the root {name}, whose digest its document declares"));
            }
        }
    }
    Ok(())
}
