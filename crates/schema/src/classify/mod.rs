//! Says how two sets of roots differ, and which differences need a decision.

mod change;
mod choice;
mod judge;
mod policy;
mod step;

use std::collections::HashMap;

pub use self::change::{Change, ChangeKind};
use self::judge::Judge;
use self::step::{Finding, Pair, Scope};
use crate::RootKind;
use crate::model::Types;
use crate::roots::{Root, Roots, Transition, transitions};

/// How two sets of roots differ.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Comparison {
    /// The roots that differ, by key.
    pub roots: Vec<RootChange>,
    /// Their differences, by root and path. Each of those roots has at least one.
    pub changes: Vec<Change>,
}

/// A root that was added, changed or removed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RootChange {
    /// The stem of its file.
    pub key: String,
    /// Its kind now, or when it was removed.
    pub kind: RootKind,
    /// Its digest before, unless it is new.
    pub before: Option<String>,
    /// Its digest now, unless it was removed.
    pub after: Option<String>,
}

impl Comparison {
    /// Whether the author must choose between keeping and raising the version.
    pub fn requires_compatibility_review(&self) -> bool {
        self.changes.iter().any(|change| change.requires_compatibility_review)
    }

    /// The changes again, with those together that are one edit to a shared type.
    pub fn groups(&self) -> Vec<Vec<&Change>> {
        let (mut groups, mut positions) = (Vec::new(), HashMap::new());
        for (own, change) in self.changes.iter().enumerate() {
            let edit = (change.origin.ok_or(own), change.kind, &change.description);
            let position = *positions.entry(edit).or_insert(groups.len());
            groups.resize_with(groups.len().max(position + 1), Vec::new);
            groups[position].push(change);
        }
        groups
    }
}

/// Compares two sets of roots, whose types must all be in `types`.
pub(crate) fn compare(types: &Types, before: &Roots, after: &Roots) -> Comparison {
    let (mut judge, mut comparison) = (Judge::new(types), Comparison::default());
    for Transition { key, before, after } in transitions(before, after) {
        let Some(latest) = after.or(before) else { continue };
        let digest = |root: Option<&Root>| root.map(|root| root.digest.to_string());
        comparison.roots.push(RootChange {
            key: key.into(),
            kind: latest.settings.kind,
            before: digest(before),
            after: digest(after),
        });
        let change = |finding: Finding, pair: Option<Pair>| Change {
            root: key.into(),
            path: finding.at,
            kind: finding.kind,
            description: finding.description,
            requires_compatibility_review: finding.needs_review,
            origin: pair.map(|pair| [pair.before, pair.after]),
        };
        let mut changes = Vec::from_iter(root_finding(before, after).map(|one| change(one, None)));
        if let Some((before, after)) = before.zip(after).filter(|(a, b)| a.digest != b.digest) {
            let scope = match before.settings.kind {
                RootKind::Event => {
                    Scope::toward_body(&before.settings.body.0, before.settings.is_ordinary())
                }
                _ => Scope::Strict,
            };
            let found = judge.findings(Pair { before: before.digest, after: after.digest, scope });
            if found.is_empty() {
                let finding =
                    Finding::for_review("", ChangeKind::TypeChanged, "has changed".into());
                changes.push(change(finding, None));
            }
            changes.extend(found.into_iter().map(|(finding, pair)| change(finding, Some(pair))));
        }
        // Of equal items, the one that needs review comes first and stays.
        let item = |one: &Change| (one.path.clone(), one.kind, one.description.clone());
        changes
            .sort_by_cached_key(|one| (item(one), !one.requires_compatibility_review, one.origin));
        changes.dedup_by_key(|one| item(one));
        comparison.changes.extend(changes);
    }
    comparison
}

/// What has happened to a root, apart from its type.
fn root_finding(before: Option<&Root>, after: Option<&Root>) -> Option<Finding> {
    let finding = |kind, description| Finding::for_review("", kind, description);
    match (before.map(|root| &root.settings), after.map(|root| &root.settings)) {
        (None, Some(new)) => Some(
            finding(ChangeKind::RootAdded, format!("is a new {new}")).unless(new.is_ordinary()),
        ),
        (Some(_), None) => Some(finding(ChangeKind::RootRemoved, "is gone".into())),
        (Some(old), Some(new)) if old != new => {
            Some(finding(ChangeKind::RootClassificationChanged, format!("was {old}; is now {new}")))
        }
        _ => None,
    }
}
