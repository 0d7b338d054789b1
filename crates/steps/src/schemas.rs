//! The schemas of what this crate stores.

use backtrail_fs::schema::Root;

use crate::{history, ledger, redo};

/// Describes each type that this crate stores.
pub fn stored_types() -> Vec<Root> {
    vec![
        Root::document::<redo::Goals>("steps-goals"),
        Root::document::<ledger::Ledger>("steps-ledger"),
        Root::document::<redo::Marker>("steps-rewinding"),
        Root::document::<history::SavedStep>("steps-step"),
    ]
}
