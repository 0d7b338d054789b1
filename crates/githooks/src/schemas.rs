//! The schemas of what this crate stores.

use backtrail_fs::schema::Root;

use crate::{message, state};

/// Describes each type that this crate stores.
pub fn stored_types() -> Vec<Root> {
    vec![
        Root::document::<message::draft::Draft>("githooks-draft"),
        Root::document::<state::Record>("githooks-installed"),
    ]
}
