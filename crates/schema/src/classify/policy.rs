//! The two cases in which a union may grow without review.

use std::collections::{BTreeMap, BTreeSet};

use super::ChangeKind as Kind;
use super::choice::Choice;
use super::step::{Finding, Pair, Scope, Step};
use crate::model::{Digest, Json, Policy, Property, Types, quoted};

pub(super) const VERSION: &str = "version";

impl<'a> Step<'a> {
    /// Compares the body of an ordinary event that has gained versions, and says whether it has.
    pub(super) fn add_payload_versions(&mut self, types: &Types, pair: Pair<'a>) -> bool {
        let [before, after] = [pair.before, pair.after].map(|ty| types.alternatives(ty));
        let version = |ty: &Digest| types.tag(*ty, VERSION)?.as_natural();
        let versions: Option<Vec<_>> = before.iter().map(version).collect();
        let Some(latest) = versions.and_then(|all| all.into_iter().max()) else { return false };
        let added: Vec<_> = after.iter().copied().filter(|ty| version(ty) > Some(latest)).collect();
        if added.is_empty() || after.len() != before.len() + added.len() {
            return false;
        }
        let mut choice = Choice::without(types, "", [before, after], &added, pair.scope);
        for number in added.iter().filter_map(version) {
            let description = format!("version {number} is new, and older readers may reject it");
            let at = format!("[{VERSION}={number}]");
            choice.gains.push(
                Finding::for_review(&at, Kind::PayloadVersionAdded, description).unless(true),
            );
        }
        self.choices.push(choice);
        true
    }

    /// Compares the types of a property, under its attribution policy if it has one.
    pub(super) fn compare_values(
        &mut self,
        types: &Types,
        at: &str,
        [before, after]: [&Property<Digest>; 2],
        scope: Scope<'a>,
    ) {
        let [old, new] = [before, after].map(|property| property.attribution.as_deref());
        let Some(policy) = new.or(old) else { return self.descend(at, before.ty, after.ty, scope) };
        let groups = |ty| group(types, ty, &policy.discriminator);
        let groups = groups(before.ty).zip(groups(after.ty));
        let is_kept = |kind: &str| {
            groups
                .as_ref()
                .is_none_or(|(old, new)| old.contains_key(kind) && new.contains_key(kind))
        };
        let alteration = alteration(old, new, is_kept);
        if let Some(description) = &alteration {
            self.flag(at, Kind::SourcePolicyChanged, description);
        }
        let Some((mut old_groups, new_groups)) = groups else {
            return self.descend(at, before.ty, after.ty, scope);
        };

        let tag = |kind: &str| format!("{}={}", quoted(&policy.discriminator), Json::of(kind));
        for (kind, members) in new_groups {
            let its_path = format!("{at}[{}]", tag(&kind));
            let is_qualified = new.is_some_and(|policy| policy.qualified_kinds.contains(&kind));
            match old_groups.remove(&kind) {
                Some(earlier) => {
                    self.choices.push(Choice::new(types, &its_path, [earlier, members], scope));
                }
                // It is part of what the author must weigh with the policy.
                None if is_qualified && alteration.is_some() => {}
                None if is_qualified && scope.is_body() => {
                    let description = format!("added {}, which only names a source", tag(&kind));
                    let finding =
                        Finding::for_review(&its_path, Kind::AttributionKindAdded, description);
                    self.findings.push(finding.unless(true));
                }
                None => self.flag(at, Kind::UnionVariantsChanged, format!("added {}", tag(&kind))),
            }
        }
        for kind in old_groups.keys() {
            self.flag(at, Kind::UnionVariantsChanged, format!("removed {}", tag(kind)));
        }
    }
}

/// Sorts a type's alternatives by their kinds, if they all have one.
fn group(types: &Types, ty: Digest, discriminator: &str) -> Option<BTreeMap<String, Vec<Digest>>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for alternative in types.alternatives(ty) {
        groups
            .entry(types.tag(alternative, discriminator)?.as_string()?)
            .or_default()
            .push(alternative);
    }
    Some(groups)
}

/// Says how a policy has changed, other than by kinds that have come or gone.
fn alteration(
    before: Option<&Policy>,
    after: Option<&Policy>,
    is_kept: impl Fn(&str) -> bool,
) -> Option<String> {
    let kinds = |kinds: Vec<&String>| Json::of(&kinds);
    let terms = |policy: &Policy| Policy { qualified_kinds: BTreeSet::new(), ..policy.clone() };
    match (before, after) {
        (Some(old), Some(new)) if terms(old) == terms(new) => {
            let marks = old.qualified_kinds.symmetric_difference(&new.qualified_kinds);
            let changed: Vec<_> = marks.filter(|kind| is_kept(kind)).collect();
            (!changed.is_empty()).then(|| format!("the mark has changed for {}", kinds(changed)))
        }
        (Some(_), Some(_)) => Some("the attribution policy has other terms".into()),
        (_, Some(new)) => Some(format!(
            "has a new attribution policy, for {}",
            kinds(new.qualified_kinds.iter().collect())
        )),
        (_, None) => Some("has lost its attribution policy".into()),
    }
}
