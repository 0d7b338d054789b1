//! From a seed to the agent's files.

use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use backtrail_agents::{Relocation, SideFormat};
use backtrail_fs::{Context as _, remove_abandoned};
use jiff::Timestamp;

use super::copier::Copier;
use super::draft::Made;
use super::seed::Seed;
use super::side_files::{Content, SideFiles};
use super::{Draft, Planter};
use crate::pause::{Pauses, time_in_pause};
use crate::{Conversation, Result, SessionKey, redactor_for};

impl Planter<'_> {
    /// Prepares a session of its own, whose inherited turns and tokens stay its parent's.
    pub(super) fn write_as_new(&self, seed: &Seed) -> Result<Draft> {
        self.write_heir(seed, None)
    }

    /// Like [`Self::write_as_new`], but beside the seed's file if its agent files sessions so.
    pub(super) fn write_beside(&self, seed: &Seed) -> Result<Draft> {
        self.write_heir(seed, file_of(seed)?.as_deref())
    }

    fn write_heir(&self, seed: &Seed, beside: Option<&Path>) -> Result<Draft> {
        let (planting, id) = (seed.agent.planting(), seed.agent.planting().new_session_id());
        let path = match beside.and_then(|original| planting.path_beside(original, &id)) {
            Some(path) => path,
            None => self.place(&seed.key(), &id)?,
        };
        let draft = self.write(seed, &id, &path, true)?;
        self.pass_on_pauses(seed, &SessionKey::new(seed.agent, &id))?;
        Ok(draft)
    }

    /// Notes that the session `heir` may repeat what its parent heard during a pause.
    pub(super) fn pass_on_pauses(&self, seed: &Seed, heir: &SessionKey) -> Result<()> {
        if let Some(recorder) = self.recorder {
            let _lock = recorder.lock_live_sessions()?;
            let mut pauses = Pauses::load(recorder.state())?;
            // The agent's file has it all, also when the corpus supplies the start.
            let is_agents = matches!(seed.conversation, Conversation::File(_));
            if pauses.has_heard(&seed.key()) && is_agents {
                pauses.hear(recorder.state(), heir)?;
            }
        }
        Ok(())
    }

    /// Prepares the session `id` at `path`. `is_inherited` marks its records as counted elsewhere.
    pub(super) fn write(
        &self,
        seed: &Seed,
        id: &str,
        path: &Path,
        is_inherited: bool,
    ) -> Result<Draft> {
        let (planting, original) = (seed.agent.planting(), file_of(seed)?);
        let side_folder = planting.side_folder(path, id);
        let mut notices = Vec::new();
        let side_files = self.side_files(seed, &mut notices)?;
        let surveys: Vec<_> = side_files.surveys.iter().collect();
        let relocation = self.relocation(seed, id, is_inherited, &side_files, &side_folder)?;

        let mut made = Made::under(planting.hold(self.dir, path, id != seed.session_id)?);
        let dir = made.folder_of(path)?;
        remove_abandoned(dir).ok();
        made.scaffold(dir, planting.scaffold(original.as_deref())?)?;
        let mut copier = self.copier(seed, dir, relocation)?;
        let pauses = self.recorder.map(|recorder| Pauses::load(recorder.state())).transpose()?;
        let pauses = pauses.unwrap_or_default().intervals();
        for (name, content) in &side_files.contents {
            made.side_file(&side_folder, name, |file| {
                let open = || content.open().map_err(io::Error::other);
                copier.side_file(SideFormat::of(name), &open, file)?;
                // Such a file is kept from the corpus by its time alone.
                if let Content::File(original) = content
                    && let Some(time) = time_in_pause(original, &pauses)
                {
                    let time =
                        UNIX_EPOCH + time.duration_since(Timestamp::UNIX_EPOCH).unsigned_abs();
                    file.file().set_modified(time).context("write in", dir)?;
                }
                Ok(())
            })?;
        }
        let mut draft = copier.finish(seed, &surveys, path, made)?;
        draft.planted.command = planting.resume_command(self.env, self.dir, id);
        draft.planted.notices.splice(..0, notices);
        Ok(draft)
    }

    /// Works out how the records of the session `id` differ from the seed's.
    pub(super) fn relocation(
        &self,
        seed: &Seed,
        id: &str,
        is_inherited: bool,
        side_files: &SideFiles,
        side_folder: &Path,
    ) -> Result<Relocation> {
        let home = self.env.home().filter(|_| side_files.is_redacted);
        Ok(Relocation {
            session_id: id.to_owned(),
            dir: Some(self.dir.to_string_lossy().into_owned()),
            inherited_from: is_inherited.then(|| seed.session_id.clone()),
            moves: self.moves(seed, side_files, side_folder)?,
            home: home.map(|home| home.to_string_lossy().trim_end_matches('/').to_owned()),
            is_foreign: seed.is_foreign(),
            is_cut: seed.is_cut,
        })
    }

    /// Prepares the transcript alone, under a new id, at a path of the user's choice.
    pub(super) fn write_apart(&self, seed: &Seed, path: &Path) -> Result<Draft> {
        let planting = seed.agent.planting();
        let stem = path.file_stem().and_then(|stem| stem.to_str());
        let id = stem.filter(|stem| planting.is_id_in_name(stem) && *stem != seed.session_id);
        let relocation = Relocation {
            session_id: id.map_or_else(|| planting.new_session_id(), str::to_owned),
            inherited_from: Some(seed.session_id.clone()),
            is_foreign: seed.is_foreign(),
            ..Relocation::default()
        };
        let copier = self.copier(seed, path.parent().unwrap_or(path), relocation)?;
        let mut draft = copier.finish(seed, &[], path, Made::default())?;
        draft.planted.is_apart = true;
        self.pass_on_pauses(seed, &SessionKey::new(seed.agent, &draft.planted.session_id))?;
        Ok(draft)
    }

    pub(super) fn copier<'d>(
        &self,
        seed: &Seed,
        dir: &'d Path,
        relocation: Relocation,
    ) -> Result<Copier<'d>> {
        let redactor = seed.is_foreign().then(|| redactor_for(self.env, self.dir)).transpose()?;
        Ok(Copier::new(seed, dir, relocation, redactor))
    }
}

/// The real path of a seed that is a file.
fn file_of(seed: &Seed) -> Result<Option<PathBuf>> {
    let Conversation::File(path) = seed.conversation else { return Ok(None) };
    Ok(Some(path.canonicalize().context("open", path)?))
}
