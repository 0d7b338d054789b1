//! The schemas of what this crate stores.

use backtrail_fs::schema::Root;

use crate::{hooks, opencode, placeholder, usage_log};

/// Describes each type that this crate stores.
pub fn stored_types() -> Vec<Root> {
    vec![
        Root::document::<hooks::settings_file::Backup>("agents-settings-backup"),
        Root::document::<hooks::user_files::List>("agents-user-files"),
        Root::written::<opencode::record::Header>("opencode-log-header"),
        Root::written::<opencode::record::Record>("opencode-log-record"),
        Root::written::<usage_log::Record>("transcript-usage"),
        Root::written::<placeholder::Placeholder>("transcript-withheld"),
    ]
}
