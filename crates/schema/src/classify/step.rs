//! Compares two types one level deep.

use std::collections::BTreeSet;

use super::ChangeKind as Kind;
use super::choice::Choice;
use crate::model::{
    Digest, Element, Json, Node, Object, Operand, Shape, Types, property_step, quoted,
};
use crate::notation::brief;

/// These keep an object from taking just any new key, as closing it does.
const KEY_CONSTRAINTS: [&str; 3] = ["maxProperties", "propertyNames", "unevaluatedProperties"];

/// Which rules hold at a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Scope<'a> {
    Strict,
    /// As strict, but these properties lead on to the body.
    Above {
        path: &'a [String],
        is_ordinary: bool,
    },
    /// The body of an ordinary event, as a whole.
    Payload,
    Body,
}

impl<'a> Scope<'a> {
    pub(super) fn toward_body(path: &'a [String], is_ordinary: bool) -> Self {
        match path {
            [] if is_ordinary => Self::Payload,
            [] => Self::Body,
            _ => Self::Above { path, is_ordinary },
        }
    }

    pub(super) fn is_body(self) -> bool {
        matches!(self, Self::Payload | Self::Body)
    }

    /// The scope of an item or of a map's value.
    fn inside(self) -> Self {
        if self.is_body() { Self::Body } else { Self::Strict }
    }

    fn of_property(self, name: &str) -> Self {
        match self {
            Self::Above { path: [next, path @ ..], is_ordinary } if next == name => {
                Self::toward_body(path, is_ordinary)
            }
            _ => self.inside(),
        }
    }

    pub(super) fn of_alternative(self) -> Self {
        if self == Self::Payload { Self::Body } else { self }
    }
}

/// Two versions of a type at some position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Pair<'a> {
    pub(super) before: Digest,
    pub(super) after: Digest,
    pub(super) scope: Scope<'a>,
}

/// A difference, with its path from the pair that has it.
#[derive(Clone, Debug)]
pub(super) struct Finding {
    pub(super) at: String,
    pub(super) kind: Kind,
    pub(super) description: String,
    pub(super) needs_review: bool,
}

impl Finding {
    pub(super) fn for_review(at: &str, kind: Kind, description: String) -> Self {
        Self { at: at.into(), kind, description, needs_review: true }
    }

    pub(super) fn unless(self, is_harmless: bool) -> Self {
        Self { needs_review: !is_harmless, ..self }
    }
}

/// What differs in a pair itself, and where else to look.
#[derive(Debug, Default)]
pub(super) struct Step<'a> {
    pub(super) findings: Vec<Finding>,
    pub(super) children: Vec<(String, Pair<'a>)>,
    pub(super) choices: Vec<Choice<'a>>,
}

impl<'a> Step<'a> {
    pub(super) fn of(types: &Types, pair: Pair<'a>) -> Self {
        let (mut step, scope) = (Self::default(), pair.scope);
        let (before, after) = (&types[pair.before], &types[pair.after]);
        if scope == Scope::Payload && step.add_payload_versions(types, pair) {
            return step;
        }
        match (&before.shape, &after.shape) {
            (Shape::Object(old), Shape::Object(new)) => {
                step.compare_properties(types, [old, new], scope, takes_any_key(before, old));
                step.compare_maps([old, new], scope);
            }
            (Shape::Array(old), Shape::Array(new)) => {
                step.descend("[]", *old, *new, scope.inside());
            }
            (Shape::Tuple(old), Shape::Tuple(new)) => step.compare_tuples(old, new, scope),
            (Shape::Union(_), Shape::Union(_)) => {
                let sides = [pair.before, pair.after].map(|ty| types.alternatives(ty));
                step.choices.push(Choice::new(types, "", sides, scope));
            }
            (old, new) if old == new => {}
            _ => {
                let [old, new] = [pair.before, pair.after].map(|ty| brief(types, ty));
                step.flag("", Kind::TypeChanged, format!("was {old}, is now {new}"));
                return step;
            }
        }
        step.compare_constraints(types, before, after);
        step
    }

    pub(super) fn flag(&mut self, at: &str, kind: Kind, description: impl Into<String>) {
        self.findings.push(Finding::for_review(at, kind, description.into()));
    }

    pub(super) fn descend(&mut self, at: &str, before: Digest, after: Digest, scope: Scope<'a>) {
        if before != after {
            self.children.push((at.into(), Pair { before, after, scope }));
        }
    }

    fn compare_properties(
        &mut self,
        types: &Types,
        [before, after]: [&Object<Digest>; 2],
        scope: Scope<'a>,
        took_any_key: bool,
    ) {
        for name in BTreeSet::from_iter(before.properties.keys().chain(after.properties.keys())) {
            let (at, shown) = (property_step(name), quoted(name));
            let mut note = |kind, what: &str, is_harmless| {
                let finding = Finding::for_review(&at, kind, format!("{shown} {what}"));
                self.findings.push(finding.unless(is_harmless));
            };
            match (before.properties.get(name), after.properties.get(name)) {
                (Some(old), Some(new)) => {
                    match (old.optional, new.optional) {
                        (false, true) => {
                            note(Kind::PropertyMadeOptional, "may now be absent", scope.is_body());
                        }
                        (true, false) => note(Kind::PropertyMadeRequired, "is now required", false),
                        _ => {}
                    }
                    self.compare_values(types, &at, [old, new], scope.of_property(name));
                }
                (None, Some(new)) if new.optional => {
                    let what = format!("is new and optional: {}", brief(types, new.ty));
                    note(Kind::OptionalPropertyAdded, &what, scope.is_body() && took_any_key);
                }
                (None, Some(new)) => {
                    let what = format!("is new and required: {}", brief(types, new.ty));
                    note(Kind::RequiredPropertyAdded, &what, false);
                }
                _ => note(Kind::PropertyRemoved, "is gone", false),
            }
        }
    }

    fn compare_maps(&mut self, [before, after]: [&Object<Digest>; 2], scope: Scope<'a>) {
        let [old, new] = [before, after].map(other_keys);
        if old != new {
            self.flag("", Kind::IndexSignatureChanged, format!("took {old}, now takes {new}"));
        }
        let patterns =
            before.patterns.iter().map(|(key, old)| (Some(old), after.patterns.get(key)));
        for values in patterns.chain([(before.additional.as_ref(), after.additional.as_ref())]) {
            if let (Some(old), Some(new)) = values {
                self.descend("[*]", *old, *new, scope.inside());
            }
        }
    }

    fn compare_tuples(
        &mut self,
        before: &[Element<Digest>],
        after: &[Element<Digest>],
        scope: Scope<'a>,
    ) {
        if before.len() != after.len() {
            let description = format!("had {} positions, now has {}", before.len(), after.len());
            self.flag("", Kind::TupleLengthChanged, description);
        }
        for (position, (old, new)) in before.iter().zip(after).enumerate() {
            let at = format!("[{position}]");
            let [was, is] = [old, new].map(|element| match element {
                Element { rest: true, .. } => "repeated",
                Element { optional: true, .. } => "optional",
                _ => "required",
            });
            // What followed the last position has only moved on, if there is one more now.
            if before.len() != after.len() && (old.rest || new.rest) {
                break;
            }
            if was != is {
                let description = format!("position {position} was {was}, is now {is}");
                self.flag(&at, Kind::TupleElementCardinalityChanged, description);
            }
            self.descend(&at, old.ty, new.ty, scope.inside());
        }
    }

    fn compare_constraints(&mut self, types: &Types, before: &Node<Digest>, after: &Node<Digest>) {
        let changed = before.constraints.symmetric_difference(&after.constraints);
        for keyword in BTreeSet::from_iter(changed.map(|one| &one.keyword)) {
            let [old, new] = [before, after].map(|node| {
                let its = node.constraints.iter().filter(|one| one.keyword == *keyword);
                let operands = its.map(|one| match &one.operand {
                    Operand::Value(value) => value.to_string(),
                    Operand::Type(ty) => brief(types, *ty),
                });
                operands.reduce(|all, one| format!("{all} and {one}")).unwrap_or("not set".into())
            });
            let how =
                if old == new { "has changed".into() } else { format!("was {old}, is now {new}") };
            self.flag("", Kind::ConstraintChanged, format!("{keyword} {how}"));
        }
    }
}

fn takes_any_key(node: &Node<Digest>, object: &Object<Digest>) -> bool {
    let limits_keys = |keyword: &str| keyword == "allOf" || KEY_CONSTRAINTS.contains(&keyword);
    !object.closed
        && object.patterns.is_empty()
        && object.additional.is_none()
        && !node.constraints.iter().any(|one| limits_keys(&one.keyword))
}

/// Says which keys an object takes besides its properties.
fn other_keys(object: &Object<Digest>) -> String {
    let rest = match (object.closed, object.additional) {
        (true, _) => "no other keys",
        (false, Some(_)) => "other keys of one type",
        (false, None) => "any other keys",
    };
    let patterns =
        object.patterns.keys().map(|pattern| format!("keys like {} and ", Json::of(pattern)));
    patterns.chain([rest.into()]).collect()
}
