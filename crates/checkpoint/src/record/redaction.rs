use std::collections::BTreeMap;

use backtrail_redact::Counts;
use serde::{Deserialize, Serialize};

use super::Unknown;
use super::field::{is_default, or_default};

/// The stored form of the redactor's [`Counts`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct RedactionCounts {
    /// How many masks were written.
    #[serde(deserialize_with = "or_default")]
    pub replacements: u64,
    /// The masks by the layer that found them.
    #[serde(deserialize_with = "or_default")]
    pub layers: BTreeMap<String, u64>,
    /// Whether the user had rules of their own.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub custom_rules_active: bool,
    /// The masks of personal data, by its kind.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub pii: BTreeMap<String, u64>,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl RedactionCounts {
    pub(crate) fn to_counts(&self) -> Counts {
        let mut counts = Counts::default();
        counts.replacements = self.replacements;
        counts.layers.clone_from(&self.layers);
        counts.custom_rules_active = self.custom_rules_active;
        counts.pii.clone_from(&self.pii);
        counts
    }
}

impl From<Counts> for RedactionCounts {
    fn from(counts: Counts) -> Self {
        let Counts { replacements, layers, custom_rules_active, pii, .. } = counts;
        Self { replacements, layers, custom_rules_active, pii, unknown: Unknown::new() }
    }
}
