//! What a purge is about, and what it does to a checkpoint.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use backtrail_checkpoint::backend::{self, Changes, ContentWriter, FileSet, Scrubber};
use backtrail_checkpoint::{CheckpointId, SessionId};
use backtrail_fs::schema::Time;
use backtrail_fs::{Document, decode_document, ensure_private_dir, load_document, save_document};
use backtrail_redact::Redactor;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::share::places_of;
use crate::state::documents_in;
use crate::{Destination, Result, StateDir};

type StoreResult<T> = backtrail_checkpoint::Result<T>;
type Markers = BTreeMap<String, Vec<u8>>;

/// What must go.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Subject {
    /// A value that these checkpoints held.
    Value {
        checkpoints: BTreeSet<CheckpointId>,
    },
    Session(SessionId),
    Checkpoint(CheckpointId),
}

impl Subject {
    /// The session that must go, if it is one.
    pub(super) fn session(&self) -> Option<&SessionId> {
        match self {
            Self::Session(id) => Some(id),
            Self::Value { .. } | Self::Checkpoint(_) => None,
        }
    }
}

/// What a destination keeps of a purge.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Marker {
    pub(super) subject: Subject,
    #[schemars(with = "Time")]
    at: Timestamp,
}

impl Document for Marker {
    const FORMAT: u32 = 1;
}

/// A purge that this clone has made or heard of.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Purge {
    /// Twelve hex digits.
    pub(super) name: String,
    pub(super) marker: Marker,
    /// Whether this clone's own stores have been cleaned.
    pub(crate) is_done: bool,
    /// The one place that it concerns, if it was heard of at another than the chosen destination.
    pub(super) only_at: Option<String>,
    /// The sessions that may hold its value, which this clone has not been able to learn.
    #[serde(default)]
    pub(super) suspects: BTreeSet<SessionId>,
}

impl Document for Purge {
    const FORMAT: u32 = 1;
}

impl Purge {
    pub(super) fn new(subject: Subject) -> Self {
        Self::named(backtrail_fs::random_hex::<6>(), Marker { subject, at: Timestamp::now() })
    }

    fn named(name: String, marker: Marker) -> Self {
        Self { name, marker, is_done: false, only_at: None, suspects: BTreeSet::new() }
    }

    pub(crate) fn of_session(id: SessionId) -> Self {
        Self::new(Subject::Session(id))
    }

    /// Reads a destination's marker. What no version of Backtrail can have written is none.
    fn of_marker(name: &str, bytes: &[u8]) -> Result<Option<Self>> {
        if name.len() != 12 || name.parse::<CheckpointId>().is_err() {
            return Ok(None);
        }
        match decode_document(Path::new(&format!("purge marker {name}")), bytes) {
            Err(error @ backtrail_fs::Error::NewerFormat { .. }) => Err(error.into()),
            marker => Ok(marker.ok().map(|marker| Self::named(name.into(), marker))),
        }
    }

    /// Reads those of a destination's markers that are not among the `known`.
    pub(crate) fn news_in(markers: &Markers, known: &[Self]) -> Result<Vec<Self>> {
        let new = markers.iter().filter(|(name, _)| known.iter().all(|one| one.name != **name));
        new.filter_map(|(name, bytes)| Self::of_marker(name, bytes).transpose()).collect()
    }

    /// Lists this clone's. A damaged one is an error, since sharing without it could undo it.
    pub(crate) fn all(state: &StateDir) -> Result<Vec<Self>> {
        let paths = documents_in(&state.purges())?;
        Ok(paths
            .iter()
            .filter_map(|path| load_document(path).transpose())
            .collect::<Result<_, _>>()?)
    }

    pub(super) fn save(&self, state: &StateDir) -> Result<()> {
        ensure_private_dir(&state.purges())?;
        Ok(save_document(&state.purges().join(format!("{}.json", self.name)), self)?)
    }

    /// Whether this clone has finished `purges`, and neither it nor a destination lacks any.
    pub(crate) fn are_same(purges: &[Self], markers: &Markers, at: &Destination) -> bool {
        purges.iter().all(|purge| purge.is_done && !purge.is_owed(markers, at))
            && Self::news_in(markers, purges).is_ok_and(|new| new.is_empty())
    }

    /// Whether it has yet to be made at a destination that has these markers.
    pub(super) fn is_owed(&self, markers: &Markers, to: &Destination) -> bool {
        !markers.contains_key(&self.name)
            && self.only_at.as_ref().is_none_or(|only| *only == to.location())
    }
}

/// Takes all that has been purged out of checkpoints.
pub(crate) struct Purged<'a> {
    purges: &'a [Purge],
    values: Option<Scrubber<'a>>,
}

impl<'a> Purged<'a> {
    /// `values` masks the purged values that this clone knows, if it knows any.
    pub(crate) fn new(purges: &'a [Purge], values: Option<&'a Redactor>) -> Self {
        Self { purges, values: values.map(|redactor| Scrubber::new(redactor, places_of)) }
    }

    /// Whether a session may hold a purged value that is not known here.
    pub(crate) fn is_suspect(&self, session: &SessionId) -> bool {
        self.purges.iter().any(|purge| purge.suspects.contains(session))
    }

    /// Returns a checkpoint's files without any of it.
    pub(crate) fn apply(&mut self, mut files: FileSet) -> StoreResult<FileSet> {
        let is_by_name = |purge: &&Purge| !matches!(purge.marker.subject, Subject::Value { .. });
        for purge in self.purges.iter().filter(is_by_name) {
            files = files.edited(|files, folder, writer| {
                self.edit(&purge.marker.subject, files, folder, writer)
            })?;
        }
        match &mut self.values {
            Some(values) => files.edited(|files, _, writer| values.scrub(files, writer)),
            None => Ok(files),
        }
    }

    /// Returns how a checkpoint's files change without one subject. All values go together.
    pub(super) fn edit(
        &mut self,
        subject: &Subject,
        files: &FileSet,
        folder: &str,
        writer: &mut dyn ContentWriter,
    ) -> StoreResult<Changes> {
        match (subject, &mut self.values) {
            (Subject::Value { .. }, Some(values)) => values.scrub(files, writer),
            (Subject::Value { .. }, None) => Ok(Changes::new()),
            (Subject::Checkpoint(id), _) => backend::forget_checkpoint(id, files, writer),
            // One damaged checkpoint must not save the session in all the others.
            (Subject::Session(id), _) => match backend::forget(id, files, folder, writer) {
                Err(error)
                    if !crate::share::is_general(&error) && !crate::newer::is_newer(&error) =>
                {
                    Ok(Changes::new())
                }
                changes => changes,
            },
        }
    }
}
