//! Checks the properties that declare an attribution slot, and saves their policies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;

use super::builder::Builder;
use super::keywords::MARK;
use super::places::Place;
use crate::Result;
use crate::model::{Json, Policy, Shape};

const POLICY_VERSION: u32 = 1;
const PROMISE: &str = "readers keep unknown kinds with their data, and nothing depends on them";

/// A property that has opted in.
pub(super) struct Slot {
    pub(super) object: usize,
    pub(super) property: Arc<str>,
    /// The declaration.
    pub(super) place: Place,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Declaration {
    binding: String,
    discriminator: String,
}

impl Builder<'_> {
    /// Runs once every node is made.
    pub(super) fn save_policies(&mut self, reserved: &BTreeSet<String>) -> Result<()> {
        for slot in std::mem::take(&mut self.slots) {
            let refuse = |reason| self.expander.places.error(slot.place, reason);
            let policy = Arc::new(self.policy(&slot, reserved).map_err(refuse)?);
            if let Shape::Object(object) = &mut self.nodes[slot.object].shape
                && let Some(property) = object.properties.get_mut(&slot.property)
                && property.attribution.replace(policy.clone()).is_some_and(|old| old != policy)
            {
                return Err(refuse("contradicts another slot on the same property".into()));
            }
        }
        Ok(())
    }

    fn policy(&self, slot: &Slot, reserved: &BTreeSet<String>) -> Result<Policy, String> {
        let declaration = Declaration::deserialize(self.expander.places.value(slot.place)).ok();
        let Declaration { binding, discriminator } = declaration
            .filter(|one| !one.binding.is_empty() && !one.discriminator.is_empty())
            .ok_or("must have just a `binding` and a `discriminator`, both names")?;
        let ty = self.nodes[slot.object].as_object().and_then(|one| one.required(&slot.property));
        let ty = ty.ok_or("must be on a required property")?;

        let mut marks = BTreeMap::new();
        for alternative in self.nodes[ty].alternatives(ty) {
            let kind = self.kind_of(alternative, &discriminator).ok_or_else(|| {
                format!(
                    "needs every alternative to be an object whose {} is a required, non-empty \
                     string literal",
                    Json::of(&discriminator)
                )
            })?;
            let (name, is_marked) = (Json::of(&kind), self.is_marked(alternative)?);
            if is_marked && reserved.contains(&kind) {
                return Err(format!("has the kind {name} marked, which config.json reserves"));
            }
            if marks.insert(kind, is_marked) == Some(!is_marked) {
                return Err(format!("has the kind {name} both with and without `{MARK}`"));
            }
        }
        marks.retain(|_, is_marked| *is_marked);
        Ok(Policy {
            binding,
            discriminator,
            policy_version: POLICY_VERSION,
            promise: PROMISE.into(),
            qualified_kinds: marks.into_keys().collect(),
        })
    }

    fn kind_of(&self, alternative: usize, discriminator: &str) -> Option<String> {
        let tag = self.nodes[alternative].as_object()?.required(discriminator)?;
        let values = self.nodes[tag].alternatives(tag).into_iter();
        let mut values = values.map(|value| self.nodes[value].as_literal());
        let first = values.next()??;
        first.as_string().filter(|kind| !kind.is_empty() && values.all(|next| next == Some(first)))
    }

    fn is_marked(&self, alternative: usize) -> Result<bool, String> {
        let parts = self.origins[&alternative].iter();
        let mut marks = parts.filter_map(|part| self.expander.places.value(*part).get(MARK));
        let is_marked = marks.try_fold(false, |any, mark| Some(any | mark.as_bool()?));
        is_marked.ok_or_else(|| format!("has an alternative whose `{MARK}` is not a boolean"))
    }
}
