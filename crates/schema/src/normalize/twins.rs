//! Finds the schemas that say the same, before any are merged.
//!
//! Merging a schema with a copy of itself would pair off the members of its unions, which merging it
//! with itself does not. Copies must be known as such, or else inlining would change a digest.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::expand::{Expander, Expansion, Parts};
use super::keywords::{Form, MARK, meaning};
use super::places::{Place, Places};
use crate::Result;
use crate::model::{Json, parents_of, refine};

/// A class for each schema that has keywords of its own.
pub(super) struct Twins(HashMap<Place, usize>);

#[derive(Clone)]
enum Item {
    Part(Place),
    Choice(Rc<Expansion>),
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Part(Place),
    Choice(*const Expansion),
}

/// An item as its own text and the sets of items that it leads to.
struct Outline {
    label: Json,
    /// A part's are in the order of its keywords, and a choice's in none.
    groups: Vec<Vec<usize>>,
    is_ordered: bool,
}

#[derive(Default)]
struct Items {
    all: Vec<Item>,
    numbers: HashMap<Identity, usize>,
}

impl Items {
    fn number(&mut self, item: Item) -> usize {
        let identity = match &item {
            Item::Part(place) => Identity::Part(*place),
            Item::Choice(expansion) => Identity::Choice(Rc::as_ptr(expansion)),
        };
        *self.numbers.entry(identity).or_insert_with(|| {
            self.all.push(item);
            self.all.len() - 1
        })
    }

    fn outline(&mut self, item: Item, expander: &mut Expander) -> Result<Outline> {
        let mut groups = Vec::new();
        let (label, is_ordered) = match item {
            Item::Part(place) => {
                let Keywords { values, schemas } = Keywords::of(&mut expander.places, place)?;
                for schema in schemas.values() {
                    groups.push(vec![self.number(Item::Choice(expander.expand(*schema)?))]);
                }
                (Json::of(&(values, Vec::from_iter(schemas.keys()))), true)
            }
            Item::Choice(expansion) => {
                for parts in &expansion.alternatives {
                    groups.push(parts.iter().map(|part| self.number(Item::Part(*part))).collect());
                }
                let slots = expansion.slots.iter().map(|slot| expander.places.value(*slot));
                (Json::of(&BTreeSet::from_iter(slots.map(Json::of))), false)
            }
        };
        Ok(Outline { label, groups, is_ordered })
    }
}

impl Twins {
    /// Looks at all that the roots reach.
    pub(super) fn find(expander: &mut Expander, roots: &[Place]) -> Result<Self> {
        let (mut items, mut outlines) = (Items::default(), Vec::new());
        for root in roots {
            items.number(Item::Choice(expander.expand(*root)?));
            while let Some(item) = items.all.get(outlines.len()).cloned() {
                outlines.push(items.outline(item, expander)?);
            }
        }
        let parents = parents_of(outlines.iter().map(|outline| outline.groups.concat()));
        let classes = refine(&parents, |at, classes| {
            let Outline { label, groups, is_ordered } = &outlines[at];
            let classes_in = |group: &Vec<usize>| group.iter().map(|one| classes[*one]).collect();
            let mut groups: Vec<BTreeSet<_>> = groups.iter().map(classes_in).collect();
            if !is_ordered {
                groups.sort();
                groups.dedup();
            }
            (*is_ordered, label, groups)
        });
        let part = |(item, class)| if let Item::Part(at) = item { Some((at, class)) } else { None };
        Ok(Self(items.all.into_iter().zip(classes).filter_map(part).collect()))
    }

    /// Leaves one of each class.
    pub(super) fn distinct(&self, parts: &Parts) -> Parts {
        let mut seen = HashSet::new();
        let is_new = |part: &Place| self.0.get(part).is_none_or(|class| seen.insert(*class));
        parts.iter().copied().filter(is_new).collect()
    }
}

/// A keyword, and the name or position of an entry in it.
type Key<'a> = (&'a str, String);

/// What a schema says itself.
#[derive(Default)]
struct Keywords<'a> {
    values: BTreeSet<(Key<'a>, Json)>,
    schemas: BTreeMap<Key<'a>, Place>,
}

impl<'a> Keywords<'a> {
    fn of(places: &mut Places<'a>, part: Place) -> Result<Self> {
        let mut found = Self::default();
        for (keyword, value) in places.value(part).as_object().into_iter().flatten() {
            let whole = (&**keyword, String::new());
            match (&**keyword, meaning(keyword).map(|(_, form)| form)) {
                ("properties" | "patternProperties", _) | (_, Some(Form::Dependencies)) => {
                    for (name, place) in places.entries(part, keyword)? {
                        let key = (&**keyword, name.into());
                        match places.value(place) {
                            names if names.is_array() => found.add_set(key, names),
                            _ => _ = found.schemas.insert(key, place),
                        }
                    }
                }
                ("items" | "prefixItems", _) if value.is_array() => {
                    let positions = places.list(part, keyword)?.into_iter().flatten().enumerate();
                    found.schemas.extend(positions.map(|(at, it)| ((whole.0, at.to_string()), it)));
                }
                ("additionalItems" | "additionalProperties" | "items" | "then" | "else", _)
                | (_, Some(Form::Schema | Form::Condition)) => {
                    found.schemas.extend(places.child(part, keyword).map(|place| (whole, place)));
                }
                (_, Some(Form::Unevaluated)) => {
                    found.schemas.insert((whole.0, "beside".into()), part);
                    found.schemas.extend(places.child(part, keyword).map(|place| (whole, place)));
                }
                ("enum" | "required" | "type", _) if value.is_array() => {
                    found.add_set(whole, value);
                }
                (MARK, _) | (_, Some(_)) => _ = found.values.insert((whole, Json::of(value))),
                _ => {}
            }
        }
        Ok(found)
    }

    fn add_set(&mut self, key: Key<'a>, list: &serde_json::Value) {
        let members = list.as_array().into_iter().flatten().map(Json::of);
        self.values.insert((key, Json::of(&BTreeSet::from_iter(members))));
    }
}
