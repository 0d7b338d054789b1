//! One receipt of a deletion: its name, its record and its completion marker.

use std::ffi::OsStr;
use std::fmt;

use backtrail_fs::{Context as _, Dir, Document};
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::name::{RECEIPTS, Request};
use super::proof::{Opened, prove_private, refuse, visit};
use super::stored::Stored;
use crate::{Error, Result, fault};

pub(super) const RECORD: &str = "record";
pub(super) const COMPLETE: &str = "complete";

/// What ties a request to the very files that it deletes. All but the request are identities.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(super) struct Record {
    #[serde(flatten)]
    pub(super) request: Request,
    pub(super) partition: Digest,
    pub(super) directory: Digest,
    pub(super) transcript: Digest,
    pub(super) lock: Digest,
    pub(super) receipts_lock: Digest,
}

impl Document for Record {
    const FORMAT: u32 = 1;
}

/// The marker of a finished deletion.
#[derive(PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(super) struct Completion {
    pub(super) receipt: Digest,
}

impl Document for Completion {
    const FORMAT: u32 = 1;
}

/// The name of a receipt's directory, around the key of its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Temporary(Digest),
    Published(Digest),
    Retiring(Digest),
}

impl Slot {
    pub(super) fn parse(name: &OsStr) -> Option<Self> {
        let name = name.to_str()?;
        match name.split_once('-') {
            None => Digest::parse(name).map(Self::Published),
            Some(("tmp", key)) => Digest::parse(key).map(Self::Temporary),
            Some(("gc", key)) => Digest::parse(key).map(Self::Retiring),
            Some(_) => None,
        }
    }

    /// Checks what has this name, and returns it if it is a published receipt.
    pub(super) fn read(self, receipts: &Dir) -> Result<Option<Receipt>> {
        Ok(visit(receipts, &self.to_string(), |dir| self.check(&dir))?.flatten())
    }

    fn check(self, dir: &Dir) -> Result<Option<Receipt>> {
        let (Self::Temporary(key) | Self::Published(key) | Self::Retiring(key)) = self;
        prove_private(dir)?;
        if let Some(stray) = dir.names(3)?.iter().find(|name| *name != RECORD && *name != COMPLETE)
        {
            return refuse(dir.path().join(stray), "is no part of a receipt");
        }
        // Retirement removes the record first, so a record that is read last still had its marker.
        let marker = Stored::load(dir, COMPLETE)?;
        let record = Stored::<Record>::load(dir, RECORD)?;
        if marker.as_ref().is_some_and(|marker| !marker.leads_to(&Completion { receipt: key }))
            || matches!(&record, Some(Stored::Whole(record)) if record.request.key() != key)
        {
            return refuse(dir.path(), "is the receipt of another deletion");
        }
        let is_complete = matches!(marker, Some(Stored::Whole(_)));
        match (self, record) {
            (Self::Published(_), Some(Stored::Whole(record))) => {
                Ok(Some(Receipt { record, is_complete }))
            }
            (Self::Temporary(_), _) if marker.is_none() => Ok(None),
            (Self::Retiring(_), Some(Stored::Whole(_))) if is_complete => Ok(None),
            (Self::Retiring(_), None) => Ok(None),
            _ => refuse(dir.path(), "is a damaged receipt"),
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Temporary(key) => write!(f, "tmp-{key}"),
            Self::Published(key) => write!(f, "{key}"),
            Self::Retiring(key) => write!(f, "gc-{key}"),
        }
    }
}

/// A published receipt.
#[derive(Debug)]
pub(super) struct Receipt {
    pub(super) record: Record,
    pub(super) is_complete: bool,
}

impl Receipt {
    /// Reads the receipt of `request`, if one is published.
    pub(super) fn find(partition: &Dir, request: &Request) -> Result<Option<Self>> {
        let Some(receipts) = partition.dir(RECEIPTS)? else { return Ok(None) };
        Slot::Published(request.key()).read(&receipts)
    }

    /// Syncs a completed receipt and reads it again, as its writer may have died before the sync.
    ///
    /// One that has been retired meanwhile was complete.
    pub(super) fn confirm(&self, partition: &Dir, step: &'static str) -> Result<()> {
        let slot = Slot::Published(self.record.request.key());
        let confirm = |dir: Dir| {
            fault::point(step, dir.path())?;
            if let Some(marker) = Opened::at(&dir, COMPLETE)? {
                marker.file.sync_all().context("sync", &marker.path)?;
            }
            dir.sync()?;
            Ok(slot.check(&dir)?.is_some_and(|read| read.is_complete && read.record == self.record))
        };
        let Some(receipts) = partition.dir(RECEIPTS)? else { return Ok(()) };
        match visit(&receipts, &slot.to_string(), confirm) {
            Ok(None | Some(true)) => Ok(()),
            Ok(Some(false)) | Err(Error::Io { .. }) => {
                refuse(receipts.path().join(slot.to_string()), "cannot be synced and read again")
            }
            Err(error) => Err(error),
        }
    }
}
