//! From a name on the command line to one session.

use std::path::Path;

use backtrail_checkpoint::{Checkpoint, PersistentStore as _, Session};
use backtrail_corpus::Record;
use backtrail_git::ObjectId;
use backtrail_steps::{SavedStep, Scope};
use bstr::ByteSlice as _;

use super::paths::with_home;
use super::{Notice, Planter};
use crate::{Conversation, Error, LinkedCommit, Recorder, Result, SessionKey, Target};

/// How many commits of a branch are searched for a checkpoint.
const MAX_COMMITS: usize = 500;

/// A session, and the point in it that was named.
pub(super) enum Choice {
    /// No point but its end.
    Session(SessionKey),
    Slot(Box<Checkpoint>, Box<Session>),
    Step(SessionKey, Box<SavedStep>),
}

impl Choice {
    /// The checkpoint that was named, if one was.
    pub(super) fn checkpoint(&self) -> Option<&Checkpoint> {
        match self {
            Self::Slot(checkpoint, _) => Some(checkpoint),
            _ => None,
        }
    }

    /// The conversation in the slot that was named, if one was.
    pub(super) fn slot(&self) -> Option<Conversation<'_>> {
        match self {
            Self::Slot(checkpoint, session) => Some(Conversation::Slot(checkpoint, session)),
            _ => None,
        }
    }

    /// The agent's own id for the session.
    pub(super) fn session_id(&self) -> &str {
        match self {
            Self::Session(key) | Self::Step(key, _) => &key.session_id,
            Self::Slot(_, session) => session.record.session_id.without_date(),
        }
    }

    /// Like [`Self::key`], but a slot with no transcript has `other` tell the agent.
    pub(super) fn key_or_of(&self, other: Option<&Checkpoint>) -> Result<SessionKey> {
        let id = self.session_id();
        let is_bare = matches!(self, Self::Slot(named, slot) if Conversation::Slot(named, slot).require_transcript().is_err());
        match other.filter(|_| is_bare).and_then(|other| Some((other, slot_of(other, id)?))) {
            Some((other, slot)) => {
                Ok(SessionKey::new(Conversation::Slot(other, slot).agent()?, id))
            }
            None => self.key(),
        }
    }

    pub(super) fn key(&self) -> Result<SessionKey> {
        Ok(match self {
            Self::Session(key) | Self::Step(key, _) => key.clone(),
            Self::Slot(checkpoint, session) => SessionKey::new(
                Conversation::Slot(checkpoint, session).agent()?,
                session.record.session_id.without_date(),
            ),
        })
    }
}

impl Recorder {
    pub(super) fn choose(
        &self,
        dir: &Path,
        name: &str,
        slot: Option<u32>,
        notices: &mut Vec<Notice>,
    ) -> Result<Choice> {
        let choice = match self.resolve(name) {
            Ok(Target::Commit(commit)) => {
                let checkpoint = self.choose_checkpoint(name, *commit, notices)?;
                return choose_slot(checkpoint, name, slot, notices);
            }
            Ok(Target::Checkpoint(checkpoint)) => {
                return choose_slot(*checkpoint, name, slot, notices);
            }
            Ok(Target::Session(record)) => Choice::Session(key_of(&record)),
            Ok(Target::Step(saved)) => self.choose_step(*saved)?,
            Err(unknown @ Error::UnknownRef { .. }) => {
                Choice::Session(self.unrecorded_session(dir, name).ok_or(unknown)?)
            }
            Err(error) => return Err(error),
        };
        slot.map_or(Ok(choice), |_| Err(Error::NoSlots { name: name.into() }))
    }

    /// Chooses this work tree's latest session, or else the one that was left without a work tree.
    pub(super) fn choose_latest(&self, dir: &Path, notices: &mut Vec<Notice>) -> Result<Choice> {
        let (records, env) = (self.lane()?.list()?.items, self.repo().env());
        let is_orphan = |record: &&Record| {
            let work_tree = record.summary().worktree.as_deref();
            work_tree.is_some_and(|path| !Path::new(&with_home(env, path)).exists())
        };
        let spoken = || records.iter().filter(|record| record.summary().title.is_some());
        let own = spoken().find(|record| record.ran_in(self.repo().work_tree()));
        if let Some(record) = own.or_else(|| spoken().find(is_orphan)) {
            return Ok(Choice::Session(key_of(record)));
        }
        self.choose(dir, "HEAD", None, notices).map_err(|error| match error {
            Error::UnknownRef { .. } | Error::NoConversation { .. } => Error::NoSessionHere,
            error => error,
        })
    }

    /// A step that the user took, or a rewind did, belongs to the session that was last at work.
    pub(super) fn choose_step(&self, mut saved: SavedStep) -> Result<Choice> {
        if saved.step.context.session_id.is_none() {
            let steps = self.steps().history(Scope::AllWorkTrees)?;
            let before = steps.into_iter().find(|SavedStep { step, .. }| {
                step.context.session_id.is_some()
                    && step.work_tree == saved.step.work_tree
                    && step.created_at < saved.step.created_at
            });
            if let Some(SavedStep { step, .. }) = before {
                saved.step.context = step.context;
                if step.kind == backtrail_checkpoint::ephemeral::StepKind::Turn {
                    saved.step.kind = step.kind;
                }
            }
        }
        let context = &saved.step.context;
        let Some((agent, session_id)) = context.agent.clone().zip(context.session_id.clone())
        else {
            return Err(Error::NoConversation { name: format!("step {:.8}", saved.step.id) });
        };
        Ok(Choice::Step(SessionKey { agent, session_id }, Box::new(saved)))
    }

    /// Reads the checkpoints that hold a session, oldest first.
    pub(super) fn checkpoints_with(&self, id: &str) -> Result<Vec<Checkpoint>> {
        let ids = self.checkpoints_holding(|stored| stored.ends_with(id))?;
        let all = ids.iter().map(|id| self.checkpoints().read(id));
        let mut checkpoints: Vec<_> =
            all.filter_map(Result::transpose).collect::<Result<_, _>>()?;
        checkpoints.retain(|checkpoint| slot_of(checkpoint, id).is_some());
        Ok(checkpoints)
    }

    fn choose_checkpoint(
        &self,
        name: &str,
        mut commit: LinkedCommit,
        notices: &mut Vec<Notice>,
    ) -> Result<Checkpoint> {
        // An id means that very commit, and any other name the line of work that ends there.
        if commit.checkpoints.is_empty()
            && !commit.id.to_string().starts_with(name)
            && let Some(earlier) = self.latest_linked(commit.id)?
        {
            notices.push(Notice::EarlierCommit { commit: earlier.id });
            commit = earlier;
        }
        let (mut stored, missing) = self.checkpoints_of(&Target::Commit(Box::new(commit)))?;
        let count = stored.len();
        match (stored.pop(), missing.into_iter().next()) {
            (Some(last), _) => {
                let chosen = last.id().clone();
                notices.extend((count > 1).then_some(Notice::OtherCheckpoints { chosen, count }));
                Ok(last)
            }
            (None, Some(id)) => Err(Error::CheckpointMissing { id }),
            (None, None) => Err(Error::NoConversation { name: name.into() }),
        }
    }

    /// Prefers a branch's own commits to those that were merged into it.
    fn latest_linked(&self, tip: ObjectId) -> Result<Option<LinkedCommit>> {
        let (limit, tip) = (format!("--max-count={MAX_COMMITS}"), tip.to_string());
        for order in ["--first-parent", "--date-order"] {
            let listing = self.repo().git().args(["rev-list", order, &limit, &tip, "--"]).run()?;
            let ids = listing.lines().map(ObjectId::from_hex).collect::<Result<_, _>>()?;
            for commit in self.linked_commits(ids) {
                if !commit.as_ref().is_ok_and(|commit| commit.checkpoints.is_empty()) {
                    return commit.map(Some);
                }
            }
        }
        Ok(None)
    }

    /// Finds a session that only its agent has, by its whole id.
    fn unrecorded_session(&self, dir: &Path, id: &str) -> Option<SessionKey> {
        let planter = Planter::new(self.repo().env(), dir, Some(self));
        let mut keys = backtrail_agents::all().iter().map(|agent| SessionKey::new(*agent, id));
        // If this fails, the session is not found, which is an error too.
        keys.find(|key| planter.files_of(key).is_ok_and(|paths| !paths.is_empty()))
    }
}

/// Picks the last of a session's checkpoints whose transcript can be read, or else the last.
pub(super) fn last_with_transcript<'a>(
    checkpoints: &'a [Checkpoint],
    id: &str,
) -> Option<&'a Checkpoint> {
    checkpoints.iter().rfind(|checkpoint| has_transcript(checkpoint, id)).or(checkpoints.last())
}

fn has_transcript(checkpoint: &Checkpoint, id: &str) -> bool {
    let slot = slot_of(checkpoint, id).map(|session| Conversation::Slot(checkpoint, session));
    slot.is_some_and(|slot| slot.require_transcript().is_ok())
}

/// Finds a session's slot by the agent's own id for it.
pub(super) fn slot_of<'a>(checkpoint: &'a Checkpoint, id: &str) -> Option<&'a Session> {
    checkpoint.find_session(|stored| stored.without_date() == id)
}

fn key_of(record: &Record) -> SessionKey {
    SessionKey { agent: record.agent().into(), session_id: record.session_id().into() }
}

fn choose_slot(
    checkpoint: Checkpoint,
    name: &str,
    slot: Option<u32>,
    notices: &mut Vec<Notice>,
) -> Result<Choice> {
    let sessions = checkpoint.sessions();
    // A session that is not in the corpus resolves to its latest checkpoint.
    let named = checkpoint
        .find_session(|id| id.has_prefix(name))
        .filter(|_| !checkpoint.id().has_prefix(name));
    let chosen = slot.or(named.or(sessions.last()).map(|session| session.slot)).unwrap_or(0);
    let (id, slots) = (checkpoint.id().clone(), sessions.iter().map(|one| one.slot).collect());
    let Ok(session) = checkpoint.slot(chosen).cloned() else {
        return Err(Error::NoSuchSlot { checkpoint: id, slot: chosen, slots });
    };
    if slot.is_none() && named.is_none() && sessions.len() > 1 {
        notices.push(Notice::OtherSlots { checkpoint: id, chosen, slots });
    }
    Ok(Choice::Slot(Box::new(checkpoint), Box::new(session)))
}
