//! The schemas of what this crate stores.

use backtrail_fs::schema::Root;

use crate::{
    forget, global, hook, index, installation, ledger, lines, link, mark, notices, pause, problems,
    purge, queue, secrets, session, settings, setup, share, summarize, work,
};

/// Describes each type that this crate stores.
pub fn stored_types() -> Vec<Root> {
    vec![
        Root::read::<work::summary::Covered>("corpus-header-progress"),
        Root::document::<global::Visited>("global-visited"),
        Root::read::<index::shelves::Memo>("index-entire-memo"),
        Root::document::<lines::records::Entry>("lines-catalog-entry"),
        Root::document::<lines::copy::Copied>("lines-copied"),
        Root::document::<ledger::book::Ledger>("lines-ledger"),
        Root::document::<lines::sums::Kept>("lines-sums"),
        Root::document::<purge::marker::Marker>("purge-marker"),
        Root::document::<purge::marker::Purge>("purge-record"),
        Root::document::<queue::Job>("queue-job"),
        Root::document::<secrets::Memory>("secrets-known-values"),
        Root::document::<secrets::Purged>("secrets-purged"),
        Root::document::<forget::Unfinished>("session-forgetting"),
        Root::document::<session::LiveSession>("session-live"),
        Root::document::<mark::Mark>("session-mark"),
        Root::document::<work::progress::Progress>("session-progress"),
        Root::read::<settings::keys::File>("settings-file"),
        Root::document::<share::announce::Announcement>("sharing-announcement"),
        Root::document::<share::consent::Choice>("sharing-choice"),
        Root::document::<share::fetch::Intake>("sharing-intake"),
        Root::document::<share::fetch::LastFetch>("sharing-last-fetch"),
        Root::document::<share::memory::Memory>("sharing-memory"),
        Root::document::<share::announce::Untracked>("sharing-untracked"),
        Root::document::<hook::echo::Claims>("state-claims"),
        Root::document::<setup::OptOut>("state-disabled"),
        Root::document::<installation::Record>("state-enabled"),
        Root::document::<notices::Notice>("state-notice"),
        Root::document::<pause::Pauses>("state-pauses"),
        Root::document::<problems::Problem>("state-problem"),
        Root::document::<link::reservation::Reservation>("state-reservation"),
        Root::document::<summarize::due::Due>("state-summary-due"),
    ]
}
