//! The validation keywords that stay on a node.

use std::collections::BTreeSet;

use super::builder::Builder;
use super::expand::Parts;
use super::keywords::{Form, Kinds, keywords_of};
use super::places::Place;
use crate::Result;
use crate::model::{Constraint, Json, Object, Operand, Property, Shape, property_step};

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
            for (keyword, value, _, form) in keywords.filter(|one| one.2.overlaps(kinds)) {
                match form {
                    Form::Shape => {}
                    Form::Floor if matches!(Json::of(value).text(), "0" | "false") => {}
                    Form::Value | Form::Floor => add(keyword, Operand::Value(Json::of(value))),
                    Form::Schema => {
                        let schema = self.expander.places.child(part, keyword);
                        add(keyword, Operand::Type(self.type_of(schema.as_slice())?));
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
