//! The edits that agents made in one work tree and that no commit holds yet.
//!
//! It is keyed by path, so the cost of a commit does not grow with the number
//! of past sessions. An edit that seems discarded is kept for a while: it may
//! be in a stash.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use backtrail_fs::{Document, remove_file, save_document};
use backtrail_git::{Change, Kind, ObjectId};
use bstr::ByteSlice as _;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::contents::Contents;
use crate::queue::Span;
use crate::state::documents_in;
use crate::{Recorder, Result, SessionKey, StateDir};

const KEEP_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);
/// A file's oldest edits make way beyond this many.
const MAX_EDITS_PER_FILE: usize = 32;

/// Spells any path as text, and no two alike.
pub(crate) fn path_key(path: &[u8]) -> String {
    path.escape_bytes().to_string()
}

/// What one turn did to one file. The ids name blobs of the steps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Edit {
    pub(super) session: SessionKey,
    pub(super) turn: String,
    pub(super) before: Option<ObjectId>,
    pub(super) after: Option<ObjectId>,
    at: Timestamp,
}

/// Only the worker stores this.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Uncommitted {
    /// Each file's edits, oldest first.
    files: BTreeMap<String, Vec<Edit>>,
}

impl Document for Uncommitted {
    const FORMAT: u32 = 1;
}

impl Uncommitted {
    pub(crate) fn load(state: &StateDir, work_tree: &str) -> Result<Self> {
        Ok(state.load(&state.uncommitted(work_tree))?.unwrap_or_default())
    }

    pub(crate) fn save(mut self, state: &StateDir, work_tree: &str) -> Result<()> {
        let oldest = Timestamp::now() - KEEP_FOR;
        self.files.retain(|_, edits| {
            edits.retain(|edit| edit.at >= oldest);
            edits.drain(..edits.len().saturating_sub(MAX_EDITS_PER_FILE));
            !edits.is_empty()
        });
        let path = state.uncommitted(work_tree);
        if self.is_empty() {
            remove_file(&path)?;
            return Ok(());
        }
        Ok(save_document(&path, &self)?)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Lists a session's turns that have uncommitted work in any work tree.
    pub(crate) fn turns_of(state: &StateDir, session: &SessionKey) -> Result<BTreeSet<String>> {
        let mut turns = BTreeSet::new();
        for path in documents_in(&state.all_uncommitted())? {
            let edits =
                state.load::<Self>(&path)?.unwrap_or_default().files.into_values().flatten();
            turns.extend(edits.filter(|edit| edit.session == *session).map(|edit| edit.turn));
        }
        Ok(turns)
    }

    /// Adds what changed in a span, and says whether that was anything.
    ///
    /// A file that ended as `HEAD` has it was committed, checked out or pulled, and is left out.
    pub(crate) fn add(&mut self, recorder: &Recorder, span: &Span) -> Result<bool> {
        let changes = recorder.steps().changes(span.from, span.to)?;
        if changes.is_empty() {
            return Ok(false);
        }
        let mut repo = recorder.repo().objects();
        let head = span.head.map(|head| repo.commit(head)).transpose()?;
        for change in changes {
            let key = path_key(&change.path);
            let in_head = match &head {
                Some(head) => repo.find(head.tree, &change.path)?,
                None => None,
            };
            let as_in_head =
                in_head.map(|e| (e.mode, e.id)) == change.after.map(|v| (v.mode, v.id));
            if as_in_head || span.bystanders.contains(&key) {
                continue;
            }
            let edit = Edit {
                session: span.session.clone(),
                turn: span.turn.clone(),
                before: change.before.map(|version| version.id),
                after: change.after.map(|version| version.id),
                at: span.at,
            };
            let edits = self.files.entry(key).or_default();
            if !edits.contains(&edit) {
                edits.push(edit);
            }
        }
        Ok(true)
    }

    /// Pairs each change with the edits that it may hold: its file's, and those of a file that
    /// has since been moved there.
    pub(super) fn candidates<'a>(
        &'a self,
        changes: &'a [Change],
    ) -> impl Iterator<Item = (&'a Change, &'a Edit)> {
        let by_result: HashMap<_, _> =
            self.files.values().flatten().filter_map(|edit| Some((edit.after?, edit))).collect();
        changes.iter().flat_map(move |change| {
            let here = self.files.get(&path_key(&change.path)).into_iter().flatten();
            let moved = new_content(change).and_then(|id| by_result.get(&id).copied());
            here.chain(moved).map(move |edit| (change, edit))
        })
    }

    /// Forgets the edits that a commit has taken whole.
    pub(crate) fn retire(&mut self, recorder: &Recorder, changes: &[Change]) -> Result<()> {
        let mut contents = Contents::new(recorder);
        for change in changes {
            let Some(edits) = self.files.get_mut(&path_key(&change.path)) else { continue };
            let committed = change.after.map(|version| version.id);
            let superseded = edits.iter().rposition(|edit| edit.after == committed);
            for edit in std::mem::take(edits).into_iter().skip(superseded.map_or(0, |n| n + 1)) {
                if !contents.holds_edit(change, edit.before, edit.after)?
                    || contents.leaves_part_of_edit(change, edit.before, edit.after)?
                {
                    edits.push(edit);
                }
            }
        }
        let added: HashSet<_> = changes.iter().filter_map(new_content).collect();
        let moved = |edits: &[Edit]| edits.last()?.after.filter(|id| added.contains(id));
        self.files.retain(|_, edits| moved(edits).is_none());
        Ok(())
    }
}

/// The content of a file that a change adds, unless it is empty and so could be anybody's.
fn new_content(change: &Change) -> Option<ObjectId> {
    let id = change.after.filter(|_| change.before.is_none())?.id;
    (id != id.format().hash(Kind::Blob, b"")).then_some(id)
}
