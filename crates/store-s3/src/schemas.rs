//! The schemas of what this crate stores.

use backtrail_fs::schema::Root;

use crate::{format, manifest, sweep};

/// Describes each type that this crate stores.
pub fn stored_types() -> Vec<Root> {
    vec![
        Root::document::<format::Layout>("s3-layout"),
        Root::document::<manifest::Manifest>("s3-manifest"),
        Root::document::<sweep::State>("s3-sweep"),
    ]
}
