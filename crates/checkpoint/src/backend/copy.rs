//! Merges another store's copy of a checkpoint.

use std::cmp::Ordering;

use super::apply::Edit;
use super::inherit::Inherit as _;
use super::lineage::{self, Kinship};
use super::screen::check_paths;
use crate::record::{LineRecord, RootRecord, SessionRecord};
use crate::request::Route;
use crate::{Checkpoint, CopyCheckpoint, Result, Session, layout};

/// What becomes of one slot of the copy.
enum Fate<'a> {
    Added,
    Replaces(&'a Session, Kinship),
    Yields(&'a Session),
}

impl Edit<'_> {
    pub(super) fn copy(&mut self, request: &CopyCheckpoint) -> Result<()> {
        let CopyCheckpoint { checkpoint: copy, route } = request;
        check_paths(copy.files())?;
        let stored = Checkpoint::load(self.draft.base.clone())?;
        let mut unmatched = Vec::from_iter(stored.iter().flat_map(Checkpoint::sessions));
        let mut slots = Vec::from_iter(copy.sessions());
        slots.sort_by_key(|session| session.slot);
        // The files that belong to no slot are replaced only by a copy that is behind in none.
        let mut is_ahead = !slots.is_empty();
        for new in slots {
            let fate = match &stored {
                Some(stored) => decide(route, (copy, new), stored, &mut unmatched)?,
                None => Fate::Added,
            };
            is_ahead &= !matches!(fate, Fate::Yields(_));
            self.copy_slot(request, new, fate)?;
        }
        self.copy_side_files(copy, is_ahead)?;
        self.copy_root(copy.root(), is_ahead);
        Ok(())
    }

    fn copy_slot(&mut self, request: &CopyCheckpoint, new: &Session, fate: Fate) -> Result<()> {
        let mut record = new.record.clone();
        record.origin = match &request.route {
            Route::Fetched { origin } => Some(origin.clone()),
            Route::Sent | Route::Mirrored => None,
        };
        let slot = match fate {
            Fate::Added => self.next_slot()?,
            Fate::Replaces(old, kinship) => {
                if kinship == Kinship::SAME {
                    record.origin.clone_from(&old.record.origin);
                }
                if request.route != Route::Mirrored {
                    merge_annotations(&mut record, &old.record);
                }
                old.slot
            }
            Fate::Yields(old) => {
                let mut kept = old.clone();
                merge_annotations(&mut kept.record, &record);
                return if kept == *old { Ok(()) } else { self.store(kept) };
            }
        };
        let (from, folder) = (request.checkpoint.files(), layout::in_slot(new.slot, ""));
        self.draft.remove(&layout::in_slot(slot, ""), |name| name != layout::RECORD);
        for name in from.under(&folder).filter(|name| *name != layout::RECORD) {
            self.draft.adopt(layout::in_slot(slot, name), from, &format!("{folder}{name}"))?;
        }
        let session = Session { slot, record };
        if self.sessions.contains(&session) { Ok(()) } else { self.store(session) }
    }

    fn copy_side_files(&mut self, copy: &Checkpoint, is_ahead: bool) -> Result<()> {
        let (from, base) = (copy.files(), self.draft.base);
        for path in from.under("") {
            if path == layout::RECORD || layout::slot_of(path).is_some() {
                continue;
            }
            // Any clone may rewrite a commit, and so learn of more links than the author has.
            let links = |of: &super::FileSet| {
                of.document(path).map_or(0, |record: LineRecord| record.checkpoints.len())
            };
            let is_wanted = match (base.contains(path), path.starts_with(layout::LINES)) {
                (false, _) => true,
                (true, true) => (links(from), is_ahead) > (links(base), false),
                (true, false) => is_ahead,
            };
            if is_wanted {
                self.draft.adopt(path.to_owned(), from, path)?;
            }
        }
        Ok(())
    }

    fn copy_root(&mut self, copy: &RootRecord, is_ahead: bool) {
        self.add_links(&copy.linked_commits);
        let root = &mut self.root;
        if copy.combined_attribution.is_some() && (is_ahead || root.combined_attribution.is_none())
        {
            root.combined_attribution.clone_from(&copy.combined_attribution);
        }
        root.commit_sha = root.commit_sha.take().or(copy.commit_sha.clone());
        root.has_review |= copy.has_review;
        root.has_investigation |= copy.has_investigation;
        root.imported |= copy.imported;
        root.unknown.inherit(&copy.unknown);
        // One clone's forgetting takes nothing from the others.
        for at in &copy.forgotten {
            let is_here = self.sessions.iter().any(|session| session.record.created_at == *at);
            if !is_here && !root.forgotten.contains(at) {
                root.forgotten.push(*at);
            }
        }
    }
}

/// Finds the stored slot that is a version of `new`, and takes it out of the `unmatched`.
fn decide<'a>(
    route: &Route,
    (copy, new): (&Checkpoint, &Session),
    stored: &Checkpoint,
    unmatched: &mut Vec<&'a Session>,
) -> Result<Fate<'a>> {
    let mut kin = Vec::new();
    for &old in unmatched.iter().filter(|old| old.record.session_id == new.record.session_id) {
        let kinship = match route {
            Route::Mirrored => Some(Kinship::SAME),
            _ => lineage::compare((copy, new.slot), (stored, old.slot))?,
        };
        let is_recorded_here =
            matches!(route, Route::Fetched { .. }) && old.record.origin.is_none();
        let would_lose = |kin: &Kinship| kin.masks_more && kin.reach.is_gt() && is_recorded_here;
        kin.extend(kinship.filter(|kin| !would_lose(kin)).map(|kinship| (old, kinship)));
    }
    let Some((old, kinship)) = kin.into_iter().min_by_key(|(_, kin)| kin.reach.is_ne()) else {
        return Ok(Fate::Added);
    };
    unmatched.retain(|other| other.slot != old.slot);
    let wins = match (kinship.reach, route) {
        (Ordering::Greater, _) | (_, Route::Mirrored) => true,
        (Ordering::Less, _) => false,
        (Ordering::Equal, _) if kinship.masks_less => false,
        (Ordering::Equal, Route::Sent) => new.record.origin.is_none(),
        (Ordering::Equal, Route::Fetched { .. }) => old.record.origin.is_some(),
    };
    Ok(if wins { Fate::Replaces(old, kinship) } else { Fate::Yields(old) })
}

/// Anybody may summarise or mark a session, so these do not go with the rest of its slot.
fn merge_annotations(record: &mut SessionRecord, other: &SessionRecord) {
    let standing = other.revision.cmp(&record.revision);
    if other.summary.is_some() && (standing.is_gt() || record.summary.is_none()) {
        record.summary.clone_from(&other.summary);
    }
    if standing.is_gt() || (standing.is_eq() && record.kind.is_none()) {
        record.kind.clone_from(&other.kind);
        record.review_skills.clone_from(&other.review_skills);
        record.review_prompt.clone_from(&other.review_prompt);
        record.investigate_run_id.clone_from(&other.investigate_run_id);
        record.investigate_topic.clone_from(&other.investigate_topic);
    }
    record.revision = record.revision.max(other.revision);
}
