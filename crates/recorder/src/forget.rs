//! Removing a session from every store.
//!
//! The session is marked as forgotten first, so that no hook, worker or import stores more of it.
//! Each removal can be repeated, so running it again finishes one that was cut off.

use std::collections::BTreeSet;
use std::path::PathBuf;

use backtrail_checkpoint::backend::{self, ContentWriter};
use backtrail_checkpoint::ephemeral::{Step, StepKind};
use backtrail_checkpoint::{CheckpointId, PersistentStore as _, SessionId};
use backtrail_corpus::{Holdings, Lane};
use backtrail_fs::{Document, ensure_private_dir, load_document, remove_file, save_document};
use backtrail_search::Index;
use backtrail_steps::{SavedStep, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::history::{MIN_PREFIX, holding};
use crate::lines::Records;
use crate::session::{LiveSession, Origin};
use crate::setup::all_agents;
use crate::state::documents_in;
use crate::work::last_origin;
use crate::{Error, Recorder, Result, SessionKey};

/// What there is of a session, or what was removed of it.
#[derive(Debug)]
pub struct Footprint {
    /// The agent's id for it.
    pub session_id: String,
    /// Its records and raw files, in all lanes.
    pub corpus: Holdings,
    /// How many steps have its words or its name.
    pub steps: usize,
    /// The checkpoints that hold it.
    pub checkpoints: Vec<CheckpointId>,
    /// The agent's own file, if it still exists. Backtrail never deletes it.
    pub agent_file: Option<PathBuf>,
    /// Whether the session has not ended.
    pub is_live: bool,
    /// The raw files of this lane that cannot be told to be its own or another's.
    pub unidentified: Vec<PathBuf>,
}

/// Exists while a session is only partly removed from this clone.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Unfinished {
    session_id: String,
    agent_file: Option<PathBuf>,
}

impl Document for Unfinished {
    const FORMAT: u32 = 1;
}

impl Recorder {
    /// Whether the user has had this session forgotten, in any clone.
    pub fn has_forgotten(&self, session_id: &str) -> bool {
        self.home().is_ok_and(|home| home.has_forgotten(session_id))
    }

    /// Finds the session that has this id or, if none has, starts with it, in any store.
    ///
    /// One that is already forgotten counts, since this clone may still have some of it.
    pub fn find_session_id(&self, name: &str) -> Result<String> {
        let mut ids = BTreeSet::from_iter(self.home()?.forgotten()?);
        let key = self.lane()?.key().clone();
        for lane in self.lanes()?.iter().filter(|lane| *lane.key() == key) {
            ids.extend(lane.session_ids()?);
        }
        ids.extend(
            LiveSession::load_all(self.state())?.into_iter().map(|l| l.origin.key.session_id),
        );
        let steps = self.steps().history(Scope::AllWorkTrees)?;
        ids.extend(steps.into_iter().filter_map(|saved| saved.step.context.session_id));
        let slots =
            self.checkpoints().own().list()?.checkpoints.into_iter().flat_map(|c| c.sessions);
        ids.extend(slots.map(|slot| slot.record.session_id.to_string()));
        if ids.contains(name) {
            return Ok(name.into());
        }
        ids.retain(|id| name.len() >= MIN_PREFIX && id.starts_with(name));
        if ids.len() > 1 {
            let candidates = ids.iter().map(|id| format!("session {id}")).collect();
            return Err(Error::AmbiguousRef { name: name.into(), candidates });
        }
        ids.pop_first().ok_or_else(|| Error::UnknownSession { name: name.into() })
    }

    /// Counts what [`Self::forget`] would remove.
    pub fn footprint(&self, session_id: &str) -> Result<Footprint> {
        let mut corpus = Holdings::default();
        for lane in self.lanes()? {
            let held = lane.holdings(session_id)?.unwrap_or_default();
            corpus.generations += held.generations;
            corpus.raw_files += held.raw_files;
        }
        let steps = count_steps(&self.steps().history(Scope::AllWorkTrees)?, session_id);
        let mut unidentified = self.lane()?.raw_files()?;
        unidentified.retain(|file| file.session_id.is_none());

        let (mut is_live, mut files) = (false, Vec::new());
        for key in keys_of(session_id) {
            let live = LiveSession::load(self.state(), &key)?;
            is_live |= live.is_some();
            let origins =
                live.map(|live| live.origin).into_iter().chain(last_origin(self.state(), &key)?);
            files.extend(origins.filter_map(|origin: Origin| origin.transcript));
        }
        let unfinished: Option<Unfinished> =
            self.state().load(&self.state().forgetting(session_id))?;
        files.extend(unfinished.and_then(|unfinished| unfinished.agent_file));
        let named = files.into_iter().find(|path| path.exists());
        Ok(Footprint {
            session_id: session_id.into(),
            corpus,
            steps,
            checkpoints: holding(self.checkpoints().own(), |id| id.as_str() == session_id)?,
            agent_file: named.or_else(|| self.find_agent_file(session_id)),
            is_live,
            unidentified: unidentified.into_iter().map(|file| file.path).collect(),
        })
    }

    /// Removes a session's text from the corpus and from this clone, and says what there was.
    ///
    /// A store that fails does not keep the others from being cleaned.
    pub fn forget(&self, session_id: &str) -> Result<Footprint> {
        let _worker = self.lock_worker()?;
        let mut footprint = self.footprint(session_id)?;
        let marker = self.state().forgetting(session_id);
        ensure_private_dir(&self.state().forgettings())?;
        let agent_file = footprint.agent_file.clone();
        save_document(&marker, &Unfinished { session_id: session_id.into(), agent_file })?;
        self.home()?.mark_forgotten(session_id)?;

        // A hook that is running now is waited for here, and later ones see the mark.
        self.forget_in_state(session_id)?;
        let corpus = self.forget_in_corpus(session_id);
        let steps = self.steps().forget(session_id);
        // An id that no checkpoint can have is in none.
        let checkpoints =
            session_id.parse().map_or(Ok(Vec::new()), |id| self.forget_in_records(&id));
        let exports =
            all_agents().try_for_each(|agent| agent.forget(self.repo().env(), session_id));
        // The index is made from the others, so it goes after them.
        for lane in self.lanes()? {
            Index::discard_if_it_has(&lane, session_id)?;
        }
        corpus?;
        exports?;
        footprint.agent_file.take_if(|file| !file.exists());
        (footprint.steps, footprint.checkpoints) = (steps?, checkpoints?);
        remove_file(&marker)?;
        Ok(footprint)
    }

    /// The sessions whose removal was cut off, or failed in part.
    pub(crate) fn half_forgotten(&self) -> Result<Vec<String>> {
        let paths = documents_in(&self.state().forgettings())?;
        let markers = paths.iter().filter_map(|path| load_document(path).transpose());
        Ok(markers
            .map(|one| one.map(|one: Unfinished| one.session_id))
            .collect::<Result<_, _>>()?)
    }

    fn forget_in_state(&self, session_id: &str) -> Result<()> {
        let _lock = self.lock_live_sessions()?;
        self.forget_mark(session_id)?;
        for key in keys_of(session_id) {
            LiveSession::forget_prompt(self.state(), &key)?;
            self.forget_progress(&key)?;
            self.problems().resolve_all(&key.to_string())?;
        }
        Ok(())
    }

    fn forget_in_corpus(&self, session_id: &str) -> Result<()> {
        // An import may be about to write the session's first header.
        self.lane()?.remove(session_id)?;
        // Another process may move it into a lane that has been looked at, so look until it is gone.
        loop {
            let holds = |lane: Lane| Ok(lane.holdings(session_id)?.map(|_| lane));
            let holders: Result<Vec<_>> = self.lanes()?.into_iter().map(holds).collect();
            let holders: Vec<_> = holders?.into_iter().flatten().collect();
            if holders.is_empty() {
                return Ok(());
            }
            holders.iter().try_for_each(|lane| lane.remove(session_id))?;
        }
    }

    /// Cleans the checkpoints, and the line records that are copied from them.
    fn forget_in_records(&self, session: &SessionId) -> Result<Vec<CheckpointId>> {
        let in_entires = self.entire_branch().and_then(|branch| {
            let mut edit = |files: &_, folder: &str, writer: &mut dyn ContentWriter| {
                backend::forget(session, files, folder, writer)
            };
            Ok(branch.map(|branch| branch.rewrite(&mut edit, Some(session), None)).transpose()?)
        });
        let changed =
            self.copy_records().and_then(|()| Ok(self.checkpoints().own().forget(session)?));
        Records::of(self.state())
            .forget_prompts(session.as_str(), |lines| lines.forget(session))?;
        // The worker would take the new history for a lost store, and drop records that are in none.
        let changed = changed?;
        self.note_copied(self.checkpoints().own().version()?)?;
        in_entires.map(|_| changed)
    }
}

/// Counts the steps that have a session's words or its name.
///
/// The step before an undo or a redo names no session, but repeats a turn's prompt. It loses that
/// unless the turn is another session's.
fn count_steps(history: &[SavedStep], session_id: &str) -> usize {
    let is_own = |step: &Step| step.context.session_id.as_deref() == Some(session_id);
    let others: BTreeSet<&str> = history
        .iter()
        .filter(|saved| saved.step.kind != StepKind::Rewind && !is_own(&saved.step))
        .filter_map(|saved| saved.step.context.prompt.as_deref())
        .collect();
    let repeats = |step: &Step| {
        let prompt = step.context.prompt.as_deref();
        step.kind == StepKind::Rewind && prompt.is_some_and(|prompt| !others.contains(prompt))
    };
    history.iter().filter(|saved| is_own(&saved.step) || repeats(&saved.step)).count()
}

/// The names that the hooks can have known a session by.
fn keys_of(session_id: &str) -> impl Iterator<Item = SessionKey> {
    all_agents().map(move |agent| SessionKey::new(agent, session_id))
}
