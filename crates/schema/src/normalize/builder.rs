//! Builds the graph, one node at a time, so that no chain of types is too long for the stack.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::attribution::Slot;
use super::expand::{Expander, Expansion, Parts};
use super::keywords::{Form, Kinds, keywords_of};
use super::places::Place;
use super::twins::Twins;
use crate::Result;
use crate::model::{Constraint, Json, Node, Operand, Shape};

/// A node costs as much as this many merged parts.
const NODE_COST: usize = 5;

pub(super) struct Builder<'a> {
    pub(super) expander: Expander<'a>,
    pub(super) nodes: Vec<Node<usize>>,
    /// The schemas that each node other than a union was made of.
    pub(super) origins: HashMap<usize, Rc<Parts>>,
    pub(super) slots: Vec<Slot>,
    twins: Twins,
    unions: HashMap<Rc<Expansion>, usize>,
    atoms: HashMap<Rc<Parts>, Vec<usize>>,
    /// The unions whose members are still to be made.
    unfilled: Vec<(usize, Rc<Expansion>)>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(expander: Expander<'a>, twins: Twins) -> Self {
        Self {
            expander,
            nodes: Vec::new(),
            origins: HashMap::new(),
            slots: Vec::new(),
            twins,
            unions: HashMap::new(),
            atoms: HashMap::new(),
            unfilled: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, node: impl Into<Node<usize>>) -> usize {
        self.nodes.push(node.into());
        self.nodes.len() - 1
    }

    /// The type of the values for which all these schemas hold. [`Builder::finish`] fills it in.
    pub(super) fn type_of(&mut self, places: &[Place]) -> Result<usize> {
        let expansion = self.expander.expand_all(places)?;
        Ok(self.union_of(expansion))
    }

    pub(super) fn union_of(&mut self, expansion: Rc<Expansion>) -> usize {
        self.unions.get(&expansion).copied().unwrap_or_else(|| {
            let union = self.add(Shape::Never);
            self.unions.insert(expansion.clone(), union);
            self.unfilled.push((union, expansion));
            union
        })
    }

    /// The type of a schema, unless it has been used only in merged forms.
    pub(super) fn existing_type_of(&mut self, place: Place) -> Result<Option<usize>> {
        let expansion = self.expander.expand(place)?;
        let exists = expansion.alternatives.iter().all(|parts| self.atoms.contains_key(parts));
        Ok(exists.then(|| self.union_of(expansion)))
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        while let Some((union, expansion)) = self.unfilled.pop() {
            let mut members = BTreeSet::new();
            for parts in &expansion.alternatives {
                if !self.atoms.contains_key(parts) {
                    let atoms = self.make_atoms(&self.twins.distinct(parts))?;
                    let parts = Rc::new(parts.clone());
                    self.origins.extend(atoms.iter().map(|atom| (*atom, parts.clone())));
                    self.atoms.insert(parts, atoms);
                }
                members.extend(&self.atoms[parts]);
                if let Some(first) = parts.first() {
                    self.expander.spend(self.atoms[parts].len(), *first)?;
                }
            }
            self.nodes[union] = Shape::Union(members).into();
        }
        Ok(())
    }

    /// Makes a node for each kind or literal value that some schemas all allow.
    fn make_atoms(&mut self, parts: &Parts) -> Result<Vec<usize>> {
        let (stated, structured) = (self.stated_kinds(parts)?, self.structured_kinds(parts));
        let mut atoms = Vec::new();
        if let Some(literals) = self.literals(parts)? {
            for (value, kind) in literals {
                if stated.is_none_or(|kinds| kinds.overlaps(kind)) {
                    let shape =
                        if kind == Kinds::NULL { Shape::Null } else { Shape::Literal(value) };
                    let mut constraints = self.constraints(parts, kind)?;
                    if structured.overlaps(kind) {
                        let operand = Operand::Type(self.make_atom(parts, kind, kind)?);
                        constraints.insert(Constraint { keyword: "allOf".into(), operand });
                    }
                    atoms.push(self.add(Node { shape, constraints }));
                }
            }
        } else if let Some(kinds) = stated {
            for kind in kinds.each() {
                atoms.push(self.make_atom(parts, kind, kind)?);
            }
        } else if structured == Kinds::NONE {
            atoms.push(self.make_atom(parts, Kinds::ANY, Kinds::ANY)?);
        } else {
            // Such a schema also admits every other kind of value, so stating its type is a change.
            for kind in structured.each() {
                let atom = self.make_atom(parts, kind, Kinds::ANY)?;
                let operand = Operand::Value(Json::of("unstated"));
                self.nodes[atom].constraints.insert(Constraint { keyword: "type".into(), operand });
                atoms.push(atom);
            }
        }
        if let Some(first) = parts.first() {
            self.expander.spend(atoms.len() * NODE_COST, *first)?;
        }
        Ok(atoms)
    }

    /// Makes the node for one kind of value, with the constraints on the kinds that it `admits`.
    fn make_atom(&mut self, parts: &Parts, kind: Kinds, admits: Kinds) -> Result<usize> {
        let mut constraints = self.constraints(parts, admits)?;
        let shape = match kind {
            Kinds::NULL => Shape::Null,
            Kinds::BOOLEAN => Shape::Boolean,
            Kinds::INTEGER => Shape::Integer,
            Kinds::NUMBER => Shape::Number,
            Kinds::STRING => Shape::String,
            Kinds::ARRAY => self.array(parts, &mut constraints)?,
            Kinds::OBJECT => return self.object(parts, constraints),
            _ => Shape::Opaque,
        };
        Ok(self.add(Node { shape, constraints }))
    }

    /// The kinds that the `type`s leave, if there are any.
    fn stated_kinds(&mut self, parts: &Parts) -> Result<Option<Kinds>> {
        let mut stated = None;
        for part in parts {
            // This is how some generators write `false`.
            if let Some(not) = self.expander.places.child(*part, "not")
                && self.expander.expand(not)?.is_anything()
            {
                stated = Some(Kinds::NONE);
            }
            let places = &mut self.expander.places;
            let Some(keyword) = places.child(*part, "type") else { continue };
            let is_list = places.value(keyword).is_array();
            let names = if is_list { places.list(*part, "type")? } else { None };
            let mut kinds = Kinds::NONE;
            for name in names.unwrap_or(vec![keyword]) {
                let kind = Kinds::named(places.text(name)?);
                kinds = kinds.or(kind.ok_or_else(|| places.error(name, "is no type of JSON"))?);
            }
            stated = Some(stated.unwrap_or(Kinds::ANY) & kinds);
        }
        Ok(stated)
    }

    /// The kinds whose inner structure is described.
    fn structured_kinds(&self, parts: &Parts) -> Kinds {
        let keywords = parts.iter().flat_map(|part| keywords_of(self.expander.places.value(*part)));
        let shaping =
            keywords.filter(|(_, _, kinds, form)| *form == Form::Shape && *kinds != Kinds::ANY);
        shaping.fold(Kinds::NONE, |all, (_, _, kinds, _)| all.or(kinds))
    }

    /// The values that every `const` and `enum` allows, if there are any.
    fn literals(&mut self, parts: &Parts) -> Result<Option<BTreeMap<Json, Kinds>>> {
        let places = &mut self.expander.places;
        let mut allowed: Option<BTreeMap<_, _>> = None;
        for part in parts {
            let constant = places.child(*part, "const").map(|value| vec![value]);
            for list in [constant, places.list(*part, "enum")?].into_iter().flatten() {
                let values = list.into_iter().map(|place| places.value(place));
                let values = values.map(|value| (Json::of(value), Kinds::of(value)));
                let is_allowed =
                    |json: &Json| allowed.as_ref().is_none_or(|all| all.contains_key(json));
                allowed = Some(values.filter(|(json, _)| is_allowed(json)).collect());
            }
        }
        Ok(allowed)
    }
}
