//! Merges what several schemas say of an array.

use super::builder::Builder;
use super::constraints::Constraints;
use super::expand::Parts;
use super::places::Place;
use crate::Result;
use crate::model::{Constraint, Element, Operand, Shape};

/// What one schema says of the items.
struct Items {
    prefix: Vec<Place>,
    rest: Option<Place>,
}

impl Builder<'_> {
    /// Makes an array or a tuple, and takes from `constraints` the bounds that its flags express.
    pub(super) fn array(
        &mut self,
        parts: &Parts,
        constraints: &mut Constraints,
    ) -> Result<Shape<usize>> {
        let all = parts.iter().map(|part| self.items(*part)).collect::<Result<Vec<_>>>()?;
        let length = all.iter().map(|items| items.prefix.len()).max().unwrap_or(0);
        let mut type_at = |position: usize| {
            let schema = |items: &Items| items.prefix.get(position).copied().or(items.rest);
            self.type_of(&Vec::from_iter(all.iter().filter_map(schema)))
        };
        if length == 0 {
            return Ok(Shape::Array(type_at(0)?));
        }
        let bound = |one: &Constraint<usize>, keyword: &str| match &one.operand {
            Operand::Value(value) if &*one.keyword == keyword => value.as_natural(),
            _ => None,
        };
        let least = constraints.iter().filter_map(|one| bound(one, "minItems")).max().unwrap_or(0);
        let most = constraints.iter().filter_map(|one| bound(one, "maxItems")).min();
        let size = length as u64;
        constraints.retain(|one| {
            bound(one, "minItems").is_none_or(|least| least > size)
                && bound(one, "maxItems") != Some(size)
        });
        let has_rest = most.is_none_or(|most| most > size);
        let element = |position| {
            let (ty, rest) = (type_at(position)?, position == length);
            Ok(Element { ty, optional: !rest && position as u64 >= least, rest })
        };
        Ok(Shape::Tuple((0..length + usize::from(has_rest)).map(element).collect::<Result<_>>()?))
    }

    fn items(&mut self, part: Place) -> Result<Items> {
        let places = &mut self.expander.places;
        let is_draft_7 = places.value(part)["items"].is_array();
        let (prefix, rest) =
            if is_draft_7 { ("items", "additionalItems") } else { ("prefixItems", "items") };
        Ok(Items {
            prefix: places.list(part, prefix)?.unwrap_or_default(),
            rest: places.child(part, rest),
        })
    }
}
