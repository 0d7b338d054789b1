//! The validation keywords that stay on a node.

use std::collections::BTreeSet;

use serde_json::Value;

use super::builder::Builder;
use super::expand::Parts;
use super::keywords::{Form, Kinds, keywords_of};
use super::places::Place;
use crate::Result;
use crate::model::{Constraint, Json, Object, Operand, Property, Shape, property_step};

/// Stands for all keys or positions that are not named.
const REST: &str = "*";

pub(super) type Constraints = BTreeSet<Constraint<usize>>;

impl Builder<'_> {
    /// Gathers what some schemas demand of values of these kinds, beyond their shape.
    pub(super) fn constraints(&mut self, parts: &Parts, kinds: Kinds) -> Result<Constraints> {
        let mut constraints = Constraints::new();
        let mut add = |keyword: &str, operand| {
            constraints.insert(Constraint { keyword: keyword.into(), operand });
        };
        for &part in parts {
            let keywords = keywords_of(self.expander.places.value(part));
            for (keyword, value, applies_to, form) in keywords.filter(|one| one.2.overlaps(kinds)) {
                match form {
                    Form::Shape => {}
                    Form::Floor if matches!(Json::of(value).text(), "0" | "false") => {}
                    Form::Value | Form::Floor => add(keyword, Operand::Value(Json::of(value))),
                    Form::Schema => {
                        let schema = self.expander.places.child(part, keyword);
                        let keyword = with_bounds(keyword, self.expander.places.value(part));
                        add(&keyword, Operand::Type(self.type_of(schema.as_slice())?));
                    }
                    Form::Unevaluated => {
                        let Some(unseen) = self.unseen_by(part, parts, applies_to)? else {
                            continue;
                        };
                        let schema = self.expander.places.child(part, keyword);
                        add(keyword, Operand::Type(self.type_of(schema.as_slice())?));
                        if !unseen.is_empty() {
                            add(&format!("{keyword}.covers"), Operand::Value(Json::of(&unseen)));
                        }
                    }
                    Form::Dependencies => {
                        for (name, place) in self.expander.places.entries(part, keyword)? {
                            add(
                                &format!("dependencies{}", property_step(name)),
                                self.dependency(place)?,
                            );
                        }
                    }
                    Form::Condition => add("conditional", Operand::Type(self.conditional(part)?)),
                }
            }
        }
        Ok(constraints)
    }

    /// What some merged schemas describe, and one `part` with all that it includes does not.
    ///
    /// It is `None` if that part leaves nothing unevaluated.
    fn unseen_by(
        &mut self,
        part: Place,
        parts: &Parts,
        kind: Kinds,
    ) -> Result<Option<Vec<String>>> {
        let own = self.expander.expand(part)?;
        self.expander.spend(own.alternatives.iter().map(Parts::len).sum(), part)?;
        let described = |part: &Place| described_by(self.expander.places.value(*part), kind);
        let seen = BTreeSet::from_iter(own.alternatives.iter().flatten().flat_map(described));
        let merged = BTreeSet::from_iter(parts.iter().flat_map(described));
        Ok((!(seen.contains(REST) && merged.contains(REST)))
            .then(|| Vec::from_iter(&merged - &seen)))
    }

    fn dependency(&mut self, place: Place) -> Result<Operand<usize>> {
        Ok(match self.expander.places.value(place).as_array() {
            Some(names) => {
                Operand::Value(Json::of(&BTreeSet::from_iter(names.iter().map(Json::of))))
            }
            None => Operand::Type(self.type_of(&[place])?),
        })
    }

    /// Keeps a condition with its branches, as the properties of an object.
    fn conditional(&mut self, part: Place) -> Result<usize> {
        let mut object = Object::default();
        for keyword in ["if", "then", "else"] {
            if let Some(schema) = self.expander.places.child(part, keyword) {
                let ty = self.type_of(&[schema])?;
                let property = Property { ty, optional: false, attribution: None };
                object.properties.insert(keyword.into(), property);
            }
        }
        Ok(self.add(Shape::Object(object)))
    }
}

/// The bounds of a `contains` are its own, so they must stay with it among several.
fn with_bounds(keyword: &str, schema: &Value) -> String {
    match ["minContains", "maxContains"].map(|bound| schema.get(bound)) {
        bounds if keyword == "contains" && bounds != [None; 2] => {
            format!("contains{}", Json::of(&bounds))
        }
        _ => keyword.into(),
    }
}

/// The keys of an object, or the positions of an array, that a schema itself describes.
fn described_by(schema: &Value, kind: Kinds) -> Vec<String> {
    let rest = |keyword: &str| schema.get(keyword).map(|_| REST.to_owned());
    if kind == Kinds::ARRAY {
        let positions = 0..schema["prefixItems"].as_array().map_or(0, Vec::len);
        let contains = schema.get("contains").map(|_| "contains".into());
        return positions
            .map(|at| format!("[{at}]"))
            .chain(rest("items"))
            .chain(contains)
            .collect();
    }
    let keys = |keyword: &str| schema[keyword].as_object().into_iter().flat_map(|all| all.keys());
    let patterns = keys("patternProperties").map(|pattern| format!("/{pattern}/"));
    let names = keys("properties").map(|name| property_step(name));
    names.chain(patterns).chain(rest("additionalProperties")).collect()
}
