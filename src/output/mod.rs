//! The values that `--json` prints. Keys are printed in the order of their fields.

pub(crate) mod authors;
pub(crate) mod checkpoints;
pub(crate) mod conversations;
pub(crate) mod health;
pub(crate) mod import;
pub(crate) mod leaks;
pub(crate) mod planted;
pub(crate) mod review;
pub(crate) mod schema;
pub(crate) mod sessions;
pub(crate) mod settings;
pub(crate) mod sharing;
pub(crate) mod steps;

use serde::Serialize;

/// A type that may be printed, which is one that has a schema in `schemas/roots`.
#[expect(private_bounds, reason = "only the list below may implement it")]
pub(crate) trait Output: Serialize + Listed {}

impl<T: Serialize + Listed> Output for T {}

trait Listed {}

macro_rules! outputs {
    ($($output:ty => $($command:literal)|+,)*) => {
        $(impl Listed for $output {})*

        /// Describes what each command prints.
        #[cfg(test)]
        pub(crate) fn printed_types() -> Vec<backtrail_fs::schema::Root> {
            use backtrail_fs::schema::Root;
            vec![$($(Root::written::<$output>(concat!("output-", $command)),)+)*]
        }
    };
}

// The words of a command name its root, which is how the tests find the one to hold it to.
outputs! {
    Vec<authors::Line<'_>> => "blame",
    Vec<authors::LoggedCommit> => "log",
    [authors::Why<'_>; 1] => "why",
    Vec<checkpoints::Overview<'_>> => "checkpoints",
    checkpoints::Show<'_> => "show",
    checkpoints::Summaries<'_> => "summarize",
    Vec<conversations::Hit<'_>> => "search",
    conversations::Stats<'_> => "stats",
    conversations::Transcript<'_> => "transcript",
    health::Doctor<'_> => "doctor",
    health::Gc => "gc",
    health::Status<'_> => "status",
    import::Import<'_> => "import",
    leaks::Audit<'_> => "audit",
    backtrail_journal::Deletion => "journal-delete",
    backtrail_journal::Listing => "journal-list",
    leaks::Purge<'_> => "purge",
    planted::Planted<'_> => "fork" | "resume",
    planted::Repair<'_> => "repair",
    review::Review<'_> => "review",
    schema::Outcome<'_> => "schema",
    sessions::Discarded<'_> => "sessions-discard",
    sessions::Drained<'_> => "sessions-drain",
    sessions::Forgotten<'_> => "sessions-forget",
    Vec<sessions::LaneTotals> => "sessions-staged-all",
    sessions::Marked => "sessions-mark",
    Vec<sessions::RawFile<'_>> => "sessions-staged",
    Vec<sessions::Session<'_>> => "sessions-list",
    Vec<settings::Setting> => "config-list",
    settings::Value => "config-get",
    sharing::Fetch<'_> => "fetch",
    sharing::Push<'_> => "push",
    steps::Diff<'_> => "diff",
    steps::Restored<'_> => "redo" | "rewind" | "undo",
    steps::Step<'_> => "save",
    Vec<steps::Step<'_>> => "steps",
}
