use std::fmt;

use crate::model::Digest;

/// One difference between two versions of a root.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The root's key.
    pub root: String,
    /// Where it is, such as `.items[][kind="x"].name`. It is empty for the root itself.
    pub path: String,
    /// What sort of change it is. Kinds are stable.
    pub kind: ChangeKind,
    /// The same for people. Descriptions are not stable.
    pub description: String,
    /// Whether the author must choose between keeping and raising the version.
    pub requires_compatibility_review: bool,
    /// The two versions of the type that holds the difference. Roots that share the type agree.
    pub(crate) origin: Option<[Digest; 2]>,
}

/// The sorts of change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it")]
pub enum ChangeKind {
    RootAdded,
    RootRemoved,
    RootClassificationChanged,
    OptionalPropertyAdded,
    RequiredPropertyAdded,
    PropertyMadeOptional,
    PropertyMadeRequired,
    PropertyRemoved,
    PayloadVersionAdded,
    AttributionKindAdded,
    SourcePolicyChanged,
    TypeChanged,
    ConstraintChanged,
    UnionVariantsChanged,
    IndexSignatureChanged,
    TupleLengthChanged,
    TupleElementCardinalityChanged,
}

impl ChangeKind {
    /// Its stable name, such as `type-changed`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::RootAdded => "root-added",
            Self::RootRemoved => "root-removed",
            Self::RootClassificationChanged => "root-classification-changed",
            Self::OptionalPropertyAdded => "optional-property-added",
            Self::RequiredPropertyAdded => "required-property-added",
            Self::PropertyMadeOptional => "property-made-optional",
            Self::PropertyMadeRequired => "property-made-required",
            Self::PropertyRemoved => "property-removed",
            Self::PayloadVersionAdded => "payload-version-added",
            Self::AttributionKindAdded => "attribution-kind-added",
            Self::SourcePolicyChanged => "source-policy-changed",
            Self::TypeChanged => "type-changed",
            Self::ConstraintChanged => "constraint-changed",
            Self::UnionVariantsChanged => "union-variants-changed",
            Self::IndexSignatureChanged => "index-signature-changed",
            Self::TupleLengthChanged => "tuple-length-changed",
            Self::TupleElementCardinalityChanged => "tuple-element-cardinality-changed",
        }
    }
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.as_str())
    }
}
