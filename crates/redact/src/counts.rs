//! How much was masked.

use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

use crate::finding::Layer;

/// How many masks were written, and why.
///
/// Shortening the home folder to `~` writes no mask and is not counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Counts {
    /// The sum over all layers.
    pub replacements: u64,
    /// Masks by the layer that found them: `vendor`, `private_key`, `known_value`, `url`,
    /// `assignment`, `custom` or `pii`.
    pub layers: BTreeMap<String, u64>,
    /// Whether the redactor had rules from a [`RuleSet`](crate::RuleSet).
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub custom_rules_active: bool,
    /// The `pii` layer by kind: `email`, `phone` or `ip`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub pii: BTreeMap<String, u64>,
}

impl Counts {
    pub(crate) fn record(&mut self, layer: Layer) {
        if layer == Layer::Home {
            return;
        }
        self.replacements = self.replacements.saturating_add(1);
        add(&mut self.layers, layer.name(), 1);
        if let Layer::Personal(kind) = layer {
            add(&mut self.pii, kind.name(), 1);
        }
    }
}

/// Saturates, because counts are also read from files that others wrote.
fn add(counts: &mut BTreeMap<String, u64>, name: &str, more: u64) {
    let count = counts.entry(name.to_owned()).or_default();
    *count = count.saturating_add(more);
}

impl AddAssign<&Self> for Counts {
    fn add_assign(&mut self, other: &Self) {
        self.replacements = self.replacements.saturating_add(other.replacements);
        self.custom_rules_active = self.custom_rules_active || other.custom_rules_active;
        for (name, &count) in &other.layers {
            add(&mut self.layers, name, count);
        }
        for (name, &count) in &other.pii {
            add(&mut self.pii, name, count);
        }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        *self += &other;
    }
}

impl Add for Counts {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self += &other;
        self
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), Add::add)
    }
}
