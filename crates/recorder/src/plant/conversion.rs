//! Writes a conversation as a session of another agent's.

use backtrail_agents::{Agent, Story};

use super::draft::Made;
use super::seed::Seed;
use super::side_files::SideFiles;
use super::{Draft, Notice, Planter};
use crate::{Error, Result, SessionKey};

impl Planter<'_> {
    /// Prepares a session of `to` that holds what the seed's model would remember.
    pub(super) fn write_for(&self, seed: &Seed, to: &'static dyn Agent) -> Result<Draft> {
        let (planting, id) = (to.planting(), to.planting().new_session_id());
        let path = planting.transcript_path(self.env, self.dir, &id)?;
        // Side files stay behind, and paths to them stay as they are.
        let mut seed = seed.clone();
        seed.survey.side_folders.clear();
        let none = SideFiles { is_redacted: seed.is_redacted(), ..SideFiles::default() };
        let relocation = self.relocation(&seed, &id, true, &none, &path)?;

        let mut made = Made::default();
        let copier = self.copier(&seed, made.folder_of(&path)?, relocation)?;
        let mut losses = None;
        let mut draft = copier.convert(&seed, to, &path, made, |mended| {
            let story = Story::read(seed.agent, mended, &id, &self.dir.to_string_lossy());
            let story = story.map_err(Error::Transcript)?;
            if story.is_empty() {
                return Err(Error::NothingToFork);
            }
            losses = Some(story.losses);
            Ok(planting.compose(self.env, &story))
        })?;
        let from = seed.agent.display_name();
        draft.planted.notices.extend(losses.map(|losses| Notice::Converted { from, losses }));
        draft.planted.command = planting.resume_command(self.env, self.dir, &id);
        self.pass_on_pauses(&seed, &SessionKey::new(to, &id))?;
        Ok(draft)
    }
}
