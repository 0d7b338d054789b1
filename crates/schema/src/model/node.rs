//! One type. `R` is how it refers to others: by position while it is built, and then by digest.
//!
//! The serialised form of a node, with the order of its sets, is what digests are made of.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Json;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Node<R: Ord> {
    pub(crate) shape: Shape<R>,
    #[serde(default = "BTreeSet::new", skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) constraints: BTreeSet<Constraint<R>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Shape<R: Ord> {
    Null,
    Boolean,
    Integer,
    Number,
    String,
    Never,
    Opaque,
    Literal(Json),
    Array(R),
    Tuple(Vec<Element<R>>),
    Object(Object<R>),
    /// No member is itself a union.
    Union(BTreeSet<R>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Element<R> {
    #[serde(rename = "type")]
    pub(crate) ty: R,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) optional: bool,
    /// Whether it stands for all further positions.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) rest: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Object<R> {
    #[serde(default = "BTreeMap::new", skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) properties: BTreeMap<Arc<str>, Property<R>>,
    /// The values of the keys that match each pattern.
    #[serde(default = "BTreeMap::new", skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) patterns: BTreeMap<Arc<str>, R>,
    /// The values of all other keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) additional: Option<R>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) closed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Property<R> {
    #[serde(rename = "type")]
    pub(crate) ty: R,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) optional: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) attribution: Option<Arc<Policy>>,
}

/// The promise that a property only says who produced something.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Policy {
    pub(crate) binding: String,
    pub(crate) discriminator: String,
    pub(crate) policy_version: u32,
    pub(crate) promise: String,
    pub(crate) qualified_kinds: BTreeSet<String>,
}

/// A validation keyword that the shape does not express.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Constraint<R> {
    pub(crate) keyword: Arc<str>,
    pub(crate) operand: Operand<R>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Operand<R> {
    Value(Json),
    Type(R),
}

impl<R: Ord> From<Shape<R>> for Node<R> {
    fn from(shape: Shape<R>) -> Self {
        Self { shape, constraints: BTreeSet::new() }
    }
}

impl<R: Ord + Copy> Node<R> {
    /// The same type with other references. Members of a set that become equal are merged.
    pub(crate) fn map<S: Ord>(&self, mut to: impl FnMut(R) -> S) -> Node<S> {
        let shape = match &self.shape {
            Shape::Null => Shape::Null,
            Shape::Boolean => Shape::Boolean,
            Shape::Integer => Shape::Integer,
            Shape::Number => Shape::Number,
            Shape::String => Shape::String,
            Shape::Never => Shape::Never,
            Shape::Opaque => Shape::Opaque,
            Shape::Literal(value) => Shape::Literal(value.clone()),
            Shape::Array(items) => Shape::Array(to(*items)),
            Shape::Tuple(elements) => {
                let element = |one: &Element<R>| Element {
                    ty: to(one.ty),
                    optional: one.optional,
                    rest: one.rest,
                };
                Shape::Tuple(elements.iter().map(element).collect())
            }
            Shape::Object(object) => Shape::Object(object.map(&mut to)),
            Shape::Union(members) => Shape::Union(members.iter().map(|one| to(*one)).collect()),
        };
        let constraint = |one: &Constraint<R>| Constraint {
            keyword: one.keyword.clone(),
            operand: match &one.operand {
                Operand::Value(value) => Operand::Value(value.clone()),
                Operand::Type(ty) => Operand::Type(to(*ty)),
            },
        };
        Node { shape, constraints: self.constraints.iter().map(constraint).collect() }
    }

    /// The types that it refers to.
    pub(crate) fn children(&self) -> Vec<R> {
        let mut children = Vec::new();
        self.map(|child| {
            children.push(child);
            child
        });
        children
    }

    pub(crate) fn as_object(&self) -> Option<&Object<R>> {
        match &self.shape {
            Shape::Object(object) => Some(object),
            _ => None,
        }
    }

    pub(crate) fn as_literal(&self) -> Option<&Json> {
        match &self.shape {
            Shape::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// Whether it has this shape and nothing more.
    pub(crate) fn is_bare(&self, shape: &Shape<R>) -> bool {
        self.shape == *shape && self.constraints.is_empty()
    }

    /// The types that a value may have, given the node's own reference. `never` has none.
    pub(crate) fn alternatives(&self, itself: R) -> Vec<R> {
        match &self.shape {
            Shape::Union(members) => members.iter().copied().collect(),
            Shape::Never => Vec::new(),
            _ => vec![itself],
        }
    }
}

impl<R: Copy> Object<R> {
    fn map<S>(&self, to: &mut impl FnMut(R) -> S) -> Object<S> {
        let property = |(name, one): (&Arc<str>, &Property<R>)| {
            let attribution = one.attribution.clone();
            (name.clone(), Property { ty: to(one.ty), optional: one.optional, attribution })
        };
        Object {
            properties: self.properties.iter().map(property).collect(),
            patterns: self.patterns.iter().map(|(key, ty)| (key.clone(), to(*ty))).collect(),
            additional: self.additional.map(to),
            closed: self.closed,
        }
    }

    /// The type of a property that must be there.
    pub(crate) fn required(&self, name: &str) -> Option<R> {
        self.properties.get(name).filter(|property| !property.optional).map(|property| property.ty)
    }
}
