//! Makes the latest state of a session resumable in one folder.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

use backtrail_agents::Diagnosis;
use backtrail_checkpoint::Checkpoint;
use backtrail_fs::Context as _;

use super::choose::{Choice, last_with_transcript, slot_of};
use super::seed::{Copies, Seed};
use super::{Notice, Planted, Planter, Provenance};
use crate::pause::Pauses;
use crate::session::{LiveSession, Origin};
use crate::{Conversation, Error, Recorder, Result, SessionKey};

/// An older file gets a fresh time, or the agent might clean it away as it starts.
const STALE_AFTER: Duration = Duration::from_hours(24);

impl Recorder {
    /// Makes a session resumable in `dir`: the one that `name` leads to, or this work tree's latest.
    ///
    /// `dir` is in this work tree, absolute and without links. `slot` chooses within a checkpoint.
    pub fn resume(&self, dir: &Path, name: Option<&str>, slot: Option<u32>) -> Result<Planted> {
        let mut notices = Vec::new();
        let choice = match name {
            Some(name) => self.choose(dir, name, slot, &mut notices)?,
            None => self.choose_latest(dir, &mut notices)?,
        };
        let checkpoints = self.checkpoints_with(choice.session_id())?;
        let stored =
            last_with_transcript(&checkpoints, choice.session_id()).or(choice.checkpoint());
        let key = choice.key_or_of(stored)?;
        let (env, planting) = (self.repo().env(), key.agent()?.planting());
        let planter = Planter::new(env, dir, Some(self));
        let copies = Copies::of(&planter, self.lane()?, &key)?;
        let place = planter.place(&key, &key.session_id)?;
        let seed = self.furthest(&key, &copies, stored, &choice, Some(&place))?;
        notices.extend(Notice::of_later_checkpoint(&seed.provenance(), &checkpoints));

        let mut under_new_id = |obstacle| {
            notices.push(obstacle);
            planter.write_as_new(&seed)?.publish()
        };
        let mut planted =
            if seed.is_at(&place) && planting.is_loadable(env, &place, dir, &key.session_id) {
                in_place(&seed, &place, planting.resume_command(env, dir, &key.session_id))?
            } else if let Some(obstacle) = self.obstacle(&seed, &place)? {
                under_new_id(obstacle)?
            } else {
                // What this user's corpus holds has been counted, and is passed over by its time.
                match planter.write(&seed, &key.session_id, &place, seed.is_foreign()) {
                    Err(Error::Agents(backtrail_agents::Error::IdReserved)) => {
                        under_new_id(Notice::IdTaken)?
                    }
                    Err(error) => return Err(error),
                    Ok(draft) if seed.is_redacted() || self.is_enabled() => {
                        let mut origin = Origin::new(key, self.repo().work_tree());
                        origin.transcript = Some(place);
                        self.hand_over(&origin, || draft.publish())?
                    }
                    Ok(draft) => draft.publish()?,
                }
            };
        planted.notices.splice(..0, notices);
        Ok(planted)
    }

    /// Finds the copy of a session that goes furthest. Of equals, the agent's own comes first.
    pub(super) fn furthest<'a>(
        &self,
        key: &SessionKey,
        copies: &'a Copies,
        checkpoint: Option<&'a Checkpoint>,
        choice: &'a Choice,
        place: Option<&Path>,
    ) -> Result<Seed<'a>> {
        let (agent, id) = (key.agent()?, &key.session_id);
        let read = |conversation| Seed::new(agent, id, conversation)?.completed_by(copies);
        // From the least welcome to the most.
        let mut seeds = Vec::new();
        if let Some((checkpoint, session)) = checkpoint.and_then(|c| Some((c, slot_of(c, id)?))) {
            let slot = Conversation::Slot(checkpoint, session);
            seeds.push(slot.require_transcript().and_then(|()| read(slot)));
        }
        seeds.extend(copies.generations.iter().map(Conversation::Record).map(read));
        let mut files: Vec<_> = copies.files.iter().collect();
        files.sort_by_key(|path| Some(path.as_path()) == place);
        let may_copy = self.knows_pauses_of(seeds.iter().flatten())?;
        files.retain(|path| may_copy || Some(path.as_path()) == place);
        seeds.extend(files.into_iter().map(|path| read(Conversation::File(path))));

        // One copy that cannot be read must not hold up the others.
        let (sound, failed): (Vec<_>, Vec<_>) = seeds.into_iter().partition(Result::is_ok);
        let mut sound: Vec<_> = sound.into_iter().flatten().collect();
        if agent.planting().has_local_ids() {
            let named = choice.slot().filter(|slot| slot.require_transcript().is_ok());
            keep_one_conversation(&mut sound, named.and_then(|slot| read(slot).ok()), copies);
        }
        match sound.into_iter().max_by_key(Seed::reach) {
            Some(seed) if seed.survey.has_talk => Ok(seed),
            _ => failed.into_iter().next().unwrap_or(Err(Error::NothingSaid { key: key.clone() })),
        }
    }

    /// Whether this clone would withhold again what is withheld in some stored copies.
    ///
    /// If not, the agent's file must not be copied: the copy would be recorded whole.
    pub(super) fn knows_pauses_of<'a>(
        &self,
        stored: impl IntoIterator<Item = &'a Seed<'a>>,
    ) -> Result<bool> {
        let pauses = Pauses::load(self.state())?.intervals();
        let mut times = stored.into_iter().filter_map(|seed| seed.survey.first_pause);
        Ok(times.all(|time| pauses.iter().any(|pause| pause.contains(&time))))
    }

    /// Says why a session cannot keep its id at `place`, if it cannot.
    fn obstacle(&self, seed: &Seed, place: &Path) -> Result<Option<Notice>> {
        if !seed.agent.planting().accepts_id(&seed.session_id) {
            return Ok(Some(Notice::UnusableId));
        }
        if seed.is_at(place) {
            let is_reserved = seed.agent.planting().has_local_ids();
            return Ok(Some(if is_reserved { Notice::IdTaken } else { Notice::NotHere }));
        } else if place.symlink_metadata().is_ok() {
            let there = Seed::new(seed.agent, &seed.session_id, Conversation::File(place));
            if there.as_ref().is_ok_and(|there| there.is_namesake_of(seed)) {
                return Ok(Some(Notice::IdTaken));
            }
            let is_whole = |seed: Seed| seed.survey.has_talk && !seed.survey.lacks_start;
            let path = place.to_owned();
            let is_behind = there.is_ok_and(is_whole);
            return Ok(Some(if is_behind {
                Notice::Behind { path }
            } else {
                Notice::Stub { path }
            }));
        }
        let live = LiveSession::load(self.state(), &seed.key())?.map(|live| live.origin);
        let is_open = |origin: &Origin| {
            origin.work_tree.exists() && origin.transcript.as_ref().is_some_and(|t| t.exists())
        };
        Ok(live.filter(is_open).map(|origin| Notice::InUse { work_tree: origin.work_tree }))
    }
}

/// Drops the copies that only have the id of the conversation that is meant.
///
/// That is the one in the slot that was `named`, or else the agent's here, or else the latest stored.
fn keep_one_conversation<'a>(seeds: &mut Vec<Seed<'a>>, named: Option<Seed<'a>>, copies: &Copies) {
    let whole = || seeds.iter().filter(|seed| seed.start().is_some());
    let here = whole().find(|seed| copies.here.as_ref().is_some_and(|here| seed.is_at(here)));
    let stored = whole().rfind(|seed| seed.is_redacted());
    if let Some(meant) = named.as_ref().or(here).or(stored).cloned() {
        seeds.retain(|seed| !seed.is_namesake_of(&meant));
    }
    seeds.splice(..0, named);
}

fn in_place(seed: &Seed, place: &Path, command: Vec<String>) -> Result<Planted> {
    let modified = place.metadata().and_then(|file| file.modified()).context("inspect", place)?;
    if modified.elapsed().is_ok_and(|age| age > STALE_AFTER) {
        let touched = File::open(place).and_then(|file| file.set_modified(SystemTime::now()));
        touched.context("set the time of", place)?;
    }
    let Diagnosis { turns_lost, every_turn_fails, .. } = seed.diagnose()?;
    let damage = Notice::Damaged { turns_lost, id: seed.session_id.clone() };
    Ok(Planted {
        agent: seed.agent,
        session_id: seed.session_id.clone(),
        source_id: seed.session_id.clone(),
        provenance: Provenance::InPlace,
        transcript_path: place.to_owned(),
        command,
        is_apart: false,
        notices: Vec::from_iter((turns_lost > 0 || every_turn_fails).then_some(damage)),
    })
}
