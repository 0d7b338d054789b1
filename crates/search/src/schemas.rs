//! The schemas of what this crate stores.

use backtrail_fs::schema::Root;

use crate::{links, prices, reader, sessions};

/// Describes each type that this crate stores.
pub fn stored_types() -> Vec<Root> {
    vec![
        Root::read::<reader::Bookmark>("index-bookmark"),
        Root::read::<sessions::Place>("index-place"),
        Root::read::<links::Prompts>("index-slot-prompts"),
        Root::read::<links::Story>("index-slot-story"),
        Root::read::<prices::Price>("settings-price"),
    ]
}
