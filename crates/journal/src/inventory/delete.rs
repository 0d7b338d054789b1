use serde::Serialize;

use super::name::Request;
use super::removal::Removal;
use super::{Cancel, OUTPUT_VERSION, Partition, Revision};
use crate::{Error, SessionId};

/// The outcome of a request to delete a session.
///
/// It serializes as `{version, status}`.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
#[must_use]
pub struct Deletion {
    version: u32,
    /// What became of the session.
    pub status: DeleteStatus,
    /// Why it is not deleted. It may name a path, and is not serialized.
    #[serde(skip)]
    pub explanation: Option<Error>,
}

/// What became of a session that was to be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DeleteStatus {
    /// It is gone, now or since an earlier request whose receipt is still kept.
    Deleted,
    /// There is no such session, unfinished deletion or receipt.
    NotFound,
    /// The id has another revision now. Nothing was touched.
    Stale,
    /// The session is open, or another deletion is running in the workspace.
    SessionLocked,
    /// The deletion failed or was cancelled after it hid the session. Repeat it to finish.
    DeleteIncomplete,
    /// An identity, a bound or a record is wrong. A failure or cancellation before the session
    /// was hidden ends here too, and leaves the session as it was.
    StoreUnsafe,
}

impl Partition {
    /// Deletes the session `id`, if it is still at `revision` and nobody has it open.
    pub fn delete(&self, id: &SessionId, revision: &Revision, cancel: &Cancel) -> Deletion {
        let request = Request { session_id: id.clone(), revision: revision.clone() };
        let mut removal = Removal::new(self, &request, cancel);
        let explanation = removal.run().err();
        let status = match &explanation {
            None => DeleteStatus::Deleted,
            Some(Error::NotFound(_)) => DeleteStatus::NotFound,
            Some(Error::Changed(_) | Error::Deleting { .. }) => DeleteStatus::Stale,
            Some(Error::Locked(_) | Error::DeletionRunning) => DeleteStatus::SessionLocked,
            Some(Error::Io { .. } | Error::Cancelled) if removal.has_begun => {
                DeleteStatus::DeleteIncomplete
            }
            Some(_) => DeleteStatus::StoreUnsafe,
        };
        Deletion { version: OUTPUT_VERSION, status, explanation }
    }
}
