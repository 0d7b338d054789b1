//! Where sessions lie, and how they are created, listed, selected and deleted.
//!
//! One [`scan`] answers all of these, so they cannot disagree. It takes no lock, and other
//! processes change the store while it reads. Two rules keep that apart from tampering:
//!
//! - Every step of every change leaves a state that the scan accepts, as a kill may leave it too.
//! - What looks wrong is read again, and counts only if it stays wrong.
//!
//! So a scan is advice. Whoever acts on it takes the session's lock and looks once more.

mod cancel;
mod claim;
mod delete;
mod digest;
mod list;
mod name;
mod page;
mod partition;
mod proof;
mod receipt;
mod receipts;
mod removal;
mod revision;
mod scan;
mod session;
mod stored;

pub use cancel::Cancel;
pub use claim::Claim;
pub use delete::{DeleteStatus, Deletion};
pub use list::{ListStatus, ListedSession, Listing};
pub use page::{Page, PageToken};
pub use partition::Partition;
pub use revision::Revision;

/// The version of a serialized [`Listing`] or [`Deletion`].
const OUTPUT_VERSION: u32 = 1;

#[cfg(feature = "schemars")]
pub(crate) fn stored_types() -> [backtrail_fs::schema::Root; 4] {
    use backtrail_fs::schema::Root;
    [
        Root::document::<receipt::Completion>("journal-completion"),
        Root::document::<session::Forking>("journal-forking"),
        Root::document::<receipt::Record>("journal-receipt"),
        Root::document::<name::Request>("journal-request"),
    ]
}
