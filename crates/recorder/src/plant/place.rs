//! Where an agent has a session's files, and where new ones go.

use std::path::PathBuf;

use backtrail_agents::Export;

use super::Planter;
use crate::{Result, SessionKey};

impl Planter<'_> {
    /// Says where the agent looks here for the session `id`, which is `source` or comes from it.
    pub(super) fn place(&self, source: &SessionKey, id: &str) -> Result<PathBuf> {
        let planting = source.agent()?.planting();
        let apart = self.recorded(source)?.filter(|it| planting.is_in_other_store(self.env, it));
        match apart.and_then(|recorded| planting.path_beside(&recorded, id)) {
            Some(path) => Ok(path),
            None => Ok(planting.transcript_path(self.env, self.dir, id)?),
        }
    }

    /// Lists the agent's own transcripts of a session.
    pub(super) fn files_of(&self, key: &SessionKey) -> Result<Vec<PathBuf>> {
        let (agent, id) = (key.agent()?, &key.session_id);
        agent.export(self.env, Export::Session(id))?;
        let mut files = agent.planting().transcripts_of(self.env, id)?;
        if agent.planting().has_local_ids() && agent.planting().accepts_id(id) {
            let known = self.recorded(key)?.into_iter().chain(self.place(key, id).ok());
            files.extend(known.filter(|path| path.is_file()));
            files.dedup();
        }
        Ok(files)
    }

    /// The file that a session was last recorded from, if its id alone does not lead there.
    fn recorded(&self, key: &SessionKey) -> Result<Option<PathBuf>> {
        let planting = key.agent()?.planting();
        match self.recorder {
            Some(recorder) if planting.has_local_ids() && planting.accepts_id(&key.session_id) => {
                recorder.recorded_transcript(key)
            }
            _ => Ok(None),
        }
    }
}
