//! Multiplies out references, `allOf` and unions, without entering any property or item.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use serde_json::Value;

use super::keywords::{MARK, SLOT, keywords_of};
use super::places::{Place, Places};
use crate::Result;

/// How many references, `allOf`s and unions may follow each other with no property or item between.
const MAX_DEPTH: usize = 128;
const MAX_ALTERNATIVES: usize = 10_000;
/// Bounds the time and memory for all roots together.
const MAX_WORK: usize = 5_000_000;

/// The schemas whose own keywords all hold for a value.
pub(super) type Parts = BTreeSet<Place>;

/// A schema as a choice between alternatives.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Expansion {
    pub(super) alternatives: BTreeSet<Parts>,
    /// The attribution slots that it is declared to be.
    pub(super) slots: BTreeSet<Place>,
}

impl Expansion {
    pub(super) fn of_parts(parts: impl IntoIterator<Item = Place>) -> Self {
        Self { alternatives: [Parts::from_iter(parts)].into(), slots: BTreeSet::new() }
    }

    /// Whether it has nothing but annotations.
    pub(super) fn is_anything(&self) -> bool {
        self.slots.is_empty()
            && self.alternatives.len() == 1
            && self.alternatives.iter().all(Parts::is_empty)
    }
}

pub(super) struct Expander<'a> {
    pub(super) places: Places<'a>,
    /// `None` while it is being expanded.
    expansions: HashMap<Place, Option<Rc<Expansion>>>,
    /// What the references have led to.
    pub(super) targets: BTreeSet<Place>,
    depth: usize,
    work: usize,
}

impl<'a> Expander<'a> {
    pub(super) fn new(places: Places<'a>) -> Self {
        Self { places, expansions: HashMap::new(), targets: BTreeSet::new(), depth: 0, work: 0 }
    }

    /// Counts work that a small schema can multiply.
    pub(super) fn spend(&mut self, amount: usize, place: Place) -> Result<()> {
        self.work += amount;
        if self.work > MAX_WORK {
            let reason = format!("takes the roots past the limit of {MAX_WORK} merged parts");
            return Err(self.places.error(place, reason));
        }
        Ok(())
    }

    pub(super) fn expand(&mut self, place: Place) -> Result<Rc<Expansion>> {
        match self.expansions.get(&place) {
            Some(Some(known)) => return Ok(known.clone()),
            Some(None) => {
                let reason = "is in a cycle of only references and unions, which no value can end";
                return Err(self.places.error(place, reason));
            }
            None if self.depth == MAX_DEPTH => {
                let reason =
                    format!("is past the limit of {MAX_DEPTH} references or unions in a row");
                return Err(self.places.error(place, reason));
            }
            None => {}
        }
        self.expansions.insert(place, None);
        self.depth += 1;
        let factors = self.factors(place)?;
        self.depth -= 1;
        let expansion = self.multiply(factors, place)?;
        self.expansions.insert(place, Some(expansion.clone()));
        Ok(expansion)
    }

    /// Expands the schemas that must all hold.
    pub(super) fn expand_all(&mut self, places: &[Place]) -> Result<Rc<Expansion>> {
        let Some(first) = places.first() else { return Ok(Rc::new(Expansion::of_parts([]))) };
        let factors = places.iter().map(|place| self.expand(*place)).collect::<Result<_>>()?;
        self.multiply(factors, *first)
    }

    /// Lists all that a schema demands at once.
    fn factors(&mut self, place: Place) -> Result<Vec<Rc<Expansion>>> {
        let schema = self.places.value(place);
        match schema {
            Value::Bool(true) => return Ok(Vec::new()),
            Value::Bool(false) => return Ok(vec![Rc::default()]),
            Value::Object(_) => {}
            _ => return Err(self.places.error(place, "must be a schema: an object or a boolean")),
        }
        for keyword in ["$dynamicRef", "$recursiveRef"] {
            if let Some(dynamic) = self.places.child(place, keyword) {
                return Err(self.places.error(dynamic, "is dynamic, and so names no one type"));
            }
        }
        let has_own = keywords_of(schema).next().is_some() || schema.get(MARK).is_some();
        let mut own = Expansion::of_parts(has_own.then_some(place));
        own.slots.extend(self.places.child(place, SLOT));
        let mut factors = vec![Rc::new(own)];
        if let Some(reference) = self.places.child(place, "$ref") {
            let target = self.places.resolve(reference)?;
            self.targets.insert(target);
            factors.push(self.expand(target)?);
        }
        for part in self.places.list(place, "allOf")?.unwrap_or_default() {
            factors.push(self.expand(part)?);
        }
        for keyword in ["anyOf", "oneOf"] {
            if let Some(members) = self.places.list(place, keyword)? {
                factors.push(self.unite(&members, place)?);
            }
        }
        Ok(factors)
    }

    fn unite(&mut self, members: &[Place], place: Place) -> Result<Rc<Expansion>> {
        let mut union = Expansion::default();
        for member in members {
            let member = self.expand(*member)?;
            self.spend(member.alternatives.iter().map(Parts::len).sum(), place)?;
            union.alternatives.extend(member.alternatives.iter().cloned());
            union.slots.extend(&member.slots);
            self.check_width(union.alternatives.len(), place)?;
        }
        Ok(Rc::new(union))
    }

    fn multiply(&mut self, factors: Vec<Rc<Expansion>>, place: Place) -> Result<Rc<Expansion>> {
        let mut factors = factors.into_iter().filter(|factor| !factor.is_anything());
        let mut product = factors.next().unwrap_or_else(|| Rc::new(Expansion::of_parts([])));
        for factor in factors {
            self.check_width(product.alternatives.len() * factor.alternatives.len(), place)?;
            let mut alternatives = BTreeSet::new();
            for ours in &product.alternatives {
                for theirs in &factor.alternatives {
                    self.spend(ours.len() + theirs.len(), place)?;
                    alternatives.insert(ours | theirs);
                }
            }
            product = Rc::new(Expansion { alternatives, slots: &product.slots | &factor.slots });
        }
        Ok(product)
    }

    fn check_width(&self, alternatives: usize, place: Place) -> Result<()> {
        if alternatives > MAX_ALTERNATIVES {
            let reason = format!("has more than the limit of {MAX_ALTERNATIVES} alternatives");
            return Err(self.places.error(place, reason));
        }
        Ok(())
    }
}
