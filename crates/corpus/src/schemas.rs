//! The schemas of what this crate stores.

use backtrail_fs::schema::Root;

use crate::{forget, header, key, quarantine, relocate, sanitize, staging};

/// Describes each type that this crate stores.
pub fn stored_types() -> Vec<Root> {
    vec![
        Root::document::<forget::Mark>("corpus-forgotten"),
        Root::document::<header::Header>("corpus-header"),
        Root::document::<key::Cache>("corpus-key-cache"),
        Root::document::<quarantine::Quarantined>("corpus-quarantine-reason"),
        Root::document::<staging::Sidecar>("corpus-sidecar"),
        Root::document::<relocate::Tombstone>("corpus-tombstone"),
        Root::written::<sanitize::Omitted>("transcript-omitted"),
    ]
}
