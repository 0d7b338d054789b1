//! Whether the format version stays or rises.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Comparison, Error, Result};

/// What a record decides for the format version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Decision {
    /// New readers keep the meaning of old and mixed data. Old readers read new data correctly, keep
    /// an optional part that they ignore, or refuse the data before they act on it.
    SameVersion,
    /// The version rises in this very record.
    VersionBump,
}

impl fmt::Display for Decision {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::SameVersion => "same-version",
            Self::VersionBump => "version-bump",
        })
    }
}

impl Decision {
    /// Says why it does not fit the versions before and after a record, if it does not.
    pub(super) fn misfit(self, versions: [Option<u64>; 2]) -> Option<String> {
        match (self, versions) {
            (_, [Some(old), None]) => {
                Some(format!("the format has version {old}, and cannot lose it"))
            }
            (_, [Some(old), Some(new)]) if new < old => {
                Some(format!("the version falls from {old} to {new}, and may only rise"))
            }
            (Self::SameVersion, [Some(old), Some(new)]) if new > old => {
                Some(format!("the version rises from {old} to {new}, which is not {self}"))
            }
            (Self::SameVersion, _) => None,
            (Self::VersionBump, [Some(old), Some(new)]) if new > old => None,
            (Self::VersionBump, _) => {
                Some(format!("{self} needs the version root's version to rise in the same record"))
            }
        }
    }
}

/// Checks the author's decision, or infers it where there is no choice to make.
pub(crate) fn decide(
    given: Option<Decision>,
    versions: [Option<u64>; 2],
    pending: &Comparison,
) -> Result<Decision> {
    let has_risen = matches!(versions, [Some(old), Some(new)] if new > old);
    let decision =
        given.unwrap_or(if has_risen { Decision::VersionBump } else { Decision::SameVersion });
    match decision.misfit(versions) {
        Some(reason) => Err(Error::VersionTransition { reason, pending: pending.clone() }),
        None if given.is_none() && !has_risen && pending.requires_compatibility_review() => {
            Err(Error::DecisionRequired { pending: pending.clone() })
        }
        None => Ok(decision),
    }
}
