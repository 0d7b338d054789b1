//! Merges what several schemas say of an object.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::attribution::Slot;
use super::builder::Builder;
use super::constraints::Constraints;
use super::expand::{Expansion, Parts};
use super::places::Place;
use crate::Result;
use crate::model::{Constraint, Json, Node, Object, Operand, Property, Shape};

/// What one schema says of the keys.
struct Keys<'a> {
    part: Place,
    properties: BTreeMap<&'a str, Place>,
    patterns: Vec<(&'a str, Place)>,
    /// Only if it rules something out.
    additional: Option<Place>,
    required: Vec<&'a str>,
}

impl<'a> Builder<'a> {
    pub(super) fn object(&mut self, parts: &Parts, mut constraints: Constraints) -> Result<usize> {
        let mut all = parts.iter().map(|part| self.keys(*part)).collect::<Result<Vec<_>>>()?;
        let mut required = BTreeSet::from_iter(all.iter().flat_map(|keys| keys.required.clone()));
        all.retain(|keys| {
            keys.properties.len() + keys.patterns.len() > 0 || keys.additional.is_some()
        });

        // Which keys are additional for a schema cannot be told where patterns are involved.
        let has_patterns = all.iter().any(|keys| !keys.patterns.is_empty());
        if has_patterns && all.len() > 1 {
            for apart in all.extract_if(.., |keys| keys.additional.is_some()) {
                let operand =
                    Operand::Type(self.union_of(Rc::new(Expansion::of_parts([apart.part]))));
                constraints.insert(Constraint { keyword: "allOf".into(), operand });
            }
        }
        let mut names =
            BTreeSet::from_iter(all.iter().flat_map(|keys| keys.properties.keys().copied()));
        if has_patterns && all.iter().any(|keys| keys.additional.is_some()) {
            for name in required.extract_if(.., |name| !names.contains(name)) {
                let operand = Operand::Value(Json::of(name));
                constraints.insert(Constraint { keyword: "required".into(), operand });
            }
        }
        names.extend(&required);

        let (mut object, mut slots) = (Object::default(), Vec::new());
        if let Some(first) = parts.first() {
            self.expander.spend(names.len() * all.len(), *first)?;
        }
        for name in names {
            let schema = |keys: &Keys| keys.properties.get(name).copied().or(keys.additional);
            let expansion =
                self.expander.expand_all(&Vec::from_iter(all.iter().filter_map(schema)))?;
            slots.extend(expansion.slots.iter().map(|slot| (name, *slot)));
            let (ty, optional) = (self.union_of(expansion), !required.contains(name));
            object.properties.insert(name.into(), Property { ty, optional, attribution: None });
        }
        let mut patterns: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (pattern, schema) in all.iter().flat_map(|keys| &keys.patterns) {
            patterns.entry(*pattern).or_default().push(*schema);
        }
        for (pattern, schemas) in patterns {
            object.patterns.insert(pattern.into(), self.type_of(&schemas)?);
        }
        let additional = Vec::from_iter(all.iter().filter_map(|keys| keys.additional));
        object.additional = Some(self.type_of(&additional)?);

        let object = self.add(Node { shape: Shape::Object(object), constraints });
        let slot = |(name, place): (&str, _)| Slot { object, property: name.into(), place };
        self.slots.extend(slots.into_iter().map(slot));
        Ok(object)
    }

    fn keys(&mut self, part: Place) -> Result<Keys<'a>> {
        let mut additional = self.expander.places.child(part, "additionalProperties");
        if self.expander.expand_all(additional.as_slice())?.is_anything() {
            additional = None;
        }
        let places = &mut self.expander.places;
        let required = places.list(part, "required")?.unwrap_or_default();
        Ok(Keys {
            part,
            required: required.into_iter().map(|name| places.text(name)).collect::<Result<_>>()?,
            properties: places.entries(part, "properties")?.into_iter().collect(),
            patterns: places.entries(part, "patternProperties")?,
            additional,
        })
    }
}
