//! Examines a conversation, and writes a mended copy of it.

use std::path::{Path, PathBuf};

use backtrail_agents::{Agent, Diagnosis};
use backtrail_fs::Environment;

use super::seed::{Copies, Seed};
use super::{Notice, Planted, Planter, Provenance};
use crate::{Conversation, Error, Recorder, Result};

/// What to do about a conversation.
#[derive(Clone, Copy, Debug)]
pub enum Remedy<'a> {
    /// Nothing.
    None,
    /// Make a new session of it, if it is damaged.
    Session,
    /// Write it to a file that does not exist yet, damaged or not.
    File(&'a Path),
}

/// What was found in a conversation, and what was made of it.
#[derive(Debug)]
pub struct Repair {
    /// The agent.
    pub agent: &'static dyn Agent,
    /// The id of the session that was examined.
    pub session_id: String,
    /// Which copy of it that was. The lines of the findings are that copy's.
    pub provenance: Provenance,
    /// The damage.
    pub diagnosis: Diagnosis,
    /// What else the user should know. The copy has notices of its own.
    pub notices: Vec<Notice>,
    /// The mended copy. One in a file of the user's choice has no command.
    pub copy: Option<Planted>,
}

impl Repair {
    /// Whether the agent would resume all of the conversation, and nothing is wrong with its file.
    pub fn is_sound(&self) -> bool {
        let is_behind = self.notices.iter().any(|one| matches!(one, Notice::FullerCopy { .. }));
        self.diagnosis.findings.is_empty() && !is_behind
    }
}

impl Recorder {
    /// Repairs the session that `name` leads to.
    ///
    /// That is the file which the agent would load in `dir`, or else what [`Self::resume`] finds.
    pub fn repair(
        &self,
        dir: &Path,
        name: &str,
        slot: Option<u32>,
        remedy: Remedy,
    ) -> Result<Repair> {
        let mut notices = Vec::new();
        let choice = self.choose(dir, name, slot, &mut notices)?;
        let (key, env) = (choice.key()?, self.repo().env());
        let planter = Planter::new(env, dir, Some(self));
        let copies = Copies::of(&planter, self.lane()?, &key)?;
        let checkpoints = self.checkpoints_with(&key.session_id)?;
        let place = planter.place(&key, &key.session_id)?;
        let checkpoint = checkpoints.last().or(choice.checkpoint());
        let mut seed = self.furthest(&key, &copies, checkpoint, &choice, Some(&place))?;
        if !seed.is_at(&place) && place.exists() {
            let own = Seed::new(seed.agent, &key.session_id, Conversation::File(&place))?
                .with_bases(env)?;
            if !own.is_namesake_of(&seed) {
                notices.push(Notice::FullerCopy { id: key.session_id.clone() });
                seed = own;
            }
        }
        Ok(Repair { notices, ..planter.repair_seed(&seed, remedy)? })
    }
}

impl Planter<'_> {
    /// Repairs a file of an agent's.
    pub fn repair(&self, file: &Path, remedy: Remedy) -> Result<Repair> {
        self.repair_seed(&Seed::whole(Conversation::File(file))?.with_bases(self.env)?, remedy)
    }

    /// The folder from which the agent would resume a file where it lies, if that still exists.
    pub fn home_of(env: &Environment, file: &Path) -> Result<Option<PathBuf>> {
        let seed = Seed::whole(Conversation::File(file))?;
        let is_home = |dir: &PathBuf| {
            let place = seed.agent.planting().transcript_path(env, dir, &seed.session_id).ok();
            let place = place.and_then(|place| place.canonicalize().ok());
            dir.is_dir() && place.is_some() && place == file.canonicalize().ok()
        };
        let dir = seed.survey.start_dir.as_ref().and_then(|dir| Path::new(dir).canonicalize().ok());
        Ok(dir.filter(is_home))
    }

    fn repair_seed(&self, seed: &Seed, remedy: Remedy) -> Result<Repair> {
        let diagnosis = seed.diagnose()?;
        let is_sound = diagnosis.findings.is_empty();
        let draft = match remedy {
            Remedy::None => None,
            Remedy::Session if is_sound => None,
            Remedy::Session if !seed.survey.has_talk => {
                return Err(Error::NothingSaid { key: seed.key() });
            }
            Remedy::Session if diagnosis.is_subagent => return Err(Error::SubagentAlone),
            Remedy::Session => Some(self.write_beside(seed)?),
            Remedy::File(path) => Some(self.write_apart(seed, path)?),
        };
        let mut copy = draft.map(super::Draft::publish).transpose()?;
        // The findings say more.
        copy.iter_mut()
            .for_each(|copy| copy.notices.retain(|one| !matches!(one, Notice::Mended { .. })));
        let (agent, session_id) = (seed.agent, seed.session_id.clone());
        let (provenance, notices) = (seed.provenance(), Vec::new());
        Ok(Repair { agent, session_id, provenance, diagnosis, notices, copy })
    }
}
