//! `baseline`, `record` and `update`.

use super::state::State;
use super::{Directory, Report};
use crate::classify::compare;
use crate::history::{
    Checkpoints, Declaration, Ends, RECORDS, Shelf, check_id, compose_record, decide, list_changes,
};
use crate::model::quoted;
use crate::roots::{changed_roots, version_of};
use crate::{Comparison, Decision, Error, Prose, Result};

/// The roots between two records of one side are gone, so neither can be worked out again.
const ONE_RECORD: &str = "put all prose into the first, delete the rest, and update it";

/// The author's part of a record.
#[derive(Clone, Debug)]
pub struct Draft {
    id: String,
    prose: Option<Prose>,
    decision: Option<Decision>,
}

impl Draft {
    /// Names a record, by a date and lowercase words: `2026-03-02-add-label`.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), prose: None, decision: None }
    }

    /// Explains it. Without prose a new record has placeholders, which `check` rejects.
    #[must_use]
    pub fn with_prose(self, prose: Prose) -> Self {
        Self { prose: Some(prose), ..self }
    }

    /// Decides on the version. That is needed if a change needs review and the version stays.
    #[must_use]
    pub fn with_decision(self, decision: Decision) -> Self {
        Self { decision: Some(decision), ..self }
    }

    fn check(&self, shelf: &Shelf) -> Result<()> {
        check_id(&self.id)?;
        self.prose.iter().try_for_each(|prose| prose.check(&shelf.config.languages))
    }

    fn exists(&self, shelf: &Shelf) -> Result<bool> {
        Ok(shelf.folder.read(&shelf.papers(&RECORDS, &self.id).primary_file())?.is_some())
    }
}

impl Directory {
    /// Writes the first record, of all roots. It refuses if there is any history.
    pub fn baseline(&self, draft: &Draft) -> Result<Report> {
        let (shelf, _lock) = self.open_to_write()?;
        draft.check(&shelf)?;
        let state = State::load(&shelf, None)?;
        if state.records.len() > 0 || state.checkpoints.latest().is_some() {
            return Err(Error::refused("there is a history already, which `record` adds to"));
        }
        let ends = Ends::default();
        let changes = compare(&state.current.types, &ends.roots, &state.current.roots);
        let draft =
            Draft { decision: draft.decision.or(Some(Decision::SameVersion)), ..draft.clone() };
        write(&shelf, &state, &draft, &ends, changes)
    }

    /// Writes a record of all roots that have changed, and regenerates.
    pub fn record(&self, draft: &Draft) -> Result<Report> {
        let (shelf, _lock) = self.open_to_write()?;
        draft.check(&shelf)?;
        if draft.exists(&shelf)? {
            return Err(Error::refused(format!(
                "the record {} exists already, and `update` changes it",
                draft.id
            )));
        }
        let state = State::load(&shelf, None)?;
        let (ends, pending) = state.pending()?;
        if pending.changes.is_empty() {
            return Err(Error::refused("no root has changed, so there is nothing to record"));
        }
        write(&shelf, &state, draft, &ends, pending)
    }

    /// Works a record out again, against the history without it. That also resolves a fork.
    ///
    /// Its prose stays, unless the draft has some. Its decision does not.
    pub fn update(&self, draft: &Draft) -> Result<Report> {
        let (shelf, _lock) = self.open_to_write()?;
        draft.check(&shelf)?;
        let id = &draft.id;
        if Checkpoints::load(&shelf)?.lock(id) {
            return Err(Error::FinalizedRecord { id: id.clone() });
        } else if !draft.exists(&shelf)? {
            return Err(Error::refused(format!("there is no record {id}")));
        }
        let old: Declaration = shelf.papers(&RECORDS, id).declaration()?;
        if old.baseline {
            return Err(Error::refused(format!(
                "{id} is the baseline, and only a new record can follow it"
            )));
        }
        let state = State::load(&shelf, Some(id))?;
        if let Some(successor) = state.records.successor_of(id) {
            return Err(Error::refused(format!(
                "{id} has a successor, {successor}, so it can no longer change. If they are one side \
                 of a fork, {ONE_RECORD}"
            )));
        }
        let ends = state.ends()?;
        if let Some(entry) = old.changes.iter().find(|entry| ends.forks.contains_key(&entry.root)) {
            return Err(Error::refused(format!(
                "the chain of {} forks even without {id}. Leave one side as it is, and of the other \
                 records, {ONE_RECORD}",
                quoted(&entry.root)
            )));
        }
        let pending = compare(&state.records.types, &ends.roots, &ends.unforked_of(&state.current));
        if pending.changes.is_empty() {
            let reason = format!(
                "the other records cover every change, so delete the files of {id} instead"
            );
            return Err(Error::refused(reason));
        }
        write(&shelf, &state, draft, &ends, pending)
    }
}

fn write(
    shelf: &Shelf,
    state: &State,
    draft: &Draft,
    ends: &Ends,
    changes: Comparison,
) -> Result<Report> {
    let (current, papers) = (&state.current, shelf.papers(&RECORDS, &draft.id));
    let roots = ends.unforked_of(current);
    let versions = [&ends.roots, &roots].map(|roots| version_of(roots, &state.records.types));
    let decision = decide(draft.decision, versions, &changes)?;
    let declaration = Declaration::new(&draft.id, ends, &roots, decision);
    let documents = compose_record(&papers, &declaration, draft.prose.as_ref())?;

    let mut files = state.generated()?;
    files.extend(papers.fill(&documents, |phrases| list_changes(&changes, phrases)));
    // Prose that is kept is no more confirmed than it was.
    if draft.prose.is_some() || !draft.exists(shelf)? {
        files.extend(papers.pairing(&documents));
    }
    files.insert(papers.snapshot_file(), current.snapshot(&changed_roots(&ends.roots, &roots)));
    Ok(Report {
        decision: Some(decision),
        ..Report::new(state, changes, shelf.folder.write(files)?)
    })
}
