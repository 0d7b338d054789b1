//! The normalised model, which feeds the digests, the inventory, the catalog and the classifier.

mod canonical;
mod digest;
mod json;
mod node;
mod refine;
mod tidy;
mod types;

pub(crate) use self::canonical::canonicalize;
pub(crate) use self::digest::Digest;
pub(crate) use self::json::{Json, property_step, quoted};
pub(crate) use self::node::{Constraint, Element, Node, Object, Operand, Policy, Property, Shape};
pub(crate) use self::refine::{parents_of, refine};
pub(crate) use self::types::Types;

/// Rises whenever the same schema would get another digest.
pub(crate) const NORMALIZATION_VERSION: u32 = 1;
