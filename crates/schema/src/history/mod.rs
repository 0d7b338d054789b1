//! What has been written down: records, checkpoints, archives and releases.

mod archives;
mod chains;
mod checkpoints;
mod decision;
mod record;
mod releases;
mod shelf;

pub(crate) use self::archives::Archives;
pub(crate) use self::chains::{Ends, Records};
pub(crate) use self::checkpoints::Checkpoints;
pub use self::decision::Decision;
pub(crate) use self::decision::decide;
pub(crate) use self::record::{Declaration, RECORDS, check_id, compose_record, list_changes};
pub(crate) use self::releases::Releases;
pub(crate) use self::shelf::Shelf;
