//! The names in a partition and in a session's directory.

use std::ffi::OsStr;

use serde::{Deserialize, Serialize};

use super::Revision;
use super::digest::Digest;
use crate::SessionId;
pub(super) use crate::layout::{FORKING, LOCK, TRANSCRIPT};

pub(super) const INTENT: &str = ".delete-intent";
pub(super) const TEMPORARY_PREFIX: &str = ".tmp-";
pub(super) const RECEIPTS: &str = ".receipts";
const DETACHED_PREFIX: &str = ".deleting-";

/// What a deletion asks for. Stored, it is the intent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(super) struct Request {
    pub(super) session_id: SessionId,
    pub(super) revision: Revision,
}

impl Request {
    /// The name of the session's directory once it is detached.
    pub(super) fn detached_name(&self) -> String {
        let Self { session_id, revision } = self;
        format!("{DETACHED_PREFIX}{}-{session_id}-{revision}", session_id.as_str().len())
    }

    fn from_detached_name(name: &str) -> Option<Self> {
        let (_length, rest) = name.strip_prefix(DETACHED_PREFIX)?.split_once('-')?;
        let (id, revision) = rest.rsplit_once('-')?;
        let request = Self { session_id: id.parse().ok()?, revision: revision.parse().ok()? };
        (request.detached_name() == name).then_some(request)
    }

    /// The opaque name of its receipt.
    pub(super) fn key(&self) -> Digest {
        Digest::of("receipt", &[self.session_id.as_str().as_bytes(), &self.revision.0.0])
    }
}

/// What a direct child of a partition is, by its name.
pub(super) enum Name {
    Session(SessionId),
    Detached(Request),
    Receipts,
    /// No concern of the journal's.
    Other,
}

impl Name {
    /// Returns `None` for a malformed name in the namespace of deletion.
    pub(super) fn parse(name: &OsStr) -> Option<Self> {
        let name = name.to_string_lossy();
        if name.starts_with(DETACHED_PREFIX) {
            Request::from_detached_name(&name).map(Self::Detached)
        } else if name == RECEIPTS {
            Some(Self::Receipts)
        } else {
            Some(name.parse().map_or(Self::Other, Self::Session))
        }
    }
}
