//! Git's hooks: reserve a checkpoint id, put it in the message, and report the commit.

use std::ffi::OsString;
use std::path::Path;

use backtrail_checkpoint::{CheckpointId, trailer};
use backtrail_fs::Environment;
use backtrail_git::Repository;
use backtrail_githooks::Hook;
use backtrail_githooks::message::{self, MessageFile, Verdict};

use super::{Outcome, guarded};
use crate::pause::Pauses;
use crate::setup::all_agents;
use crate::{Error, Recorder, Result, discover_if_any};

/// Handles git's hook `name`. The hook is `program`, running in `dir` with `args`.
pub fn git_hook(
    env: &Environment,
    dir: &Path,
    program: &Path,
    name: &str,
    args: &[OsString],
) -> Outcome {
    let found = Repository::of_running_hook(env, dir)
        .map_or_else(|| discover_if_any(env, dir), |found| Ok(Some(found)));
    let mut outcome = match found {
        Ok(None) => Outcome::default(),
        Ok(Some((repo, _))) if repo.is_overridden() => Outcome::default(),
        Ok(Some(found)) => guarded(found, name, |recorder| {
            match Hook::from_name(name) {
                Some(Hook::PrepareCommitMsg) => recorder.before_commit(args)?,
                Some(Hook::CommitMsg) => recorder.after_editing(args)?,
                Some(Hook::PostCommit | Hook::PostMerge) => {
                    recorder.submit_reservation()?;
                    return recorder.restore_agent_hooks(program);
                }
                _ => return Err(Error::UnknownHook { name: name.into() }),
            }
            Ok(None)
        }),
        Err(error) => Outcome::failed(&error),
    };
    // What git prints for an agent reaches the model. Its user hears at the next session's start.
    outcome.message.take_if(|_| all_agents().any(|agent| agent.session_id(env).is_some()));
    outcome
}

impl Recorder {
    fn before_commit(&self, args: &[OsString]) -> Result<()> {
        // A reservation that is still here belongs to a commit that failed or went unannounced.
        self.submit_reservation()?;
        let unused = self.reservation()?.map(|reservation| reservation.id);
        self.cancel_reservation()?;
        if Pauses::load_for_hook(self.state()).is_paused() {
            return Ok(());
        }
        let (staged, contributors) = self.contributors()?;
        if contributors.is_empty() {
            return Ok(());
        }
        let message = match self.examine_message(Hook::PrepareCommitMsg, args)? {
            Verdict::Replay | Verdict::Aborting => return Ok(()),
            Verdict::Unfinished => None,
            Verdict::Ready(message) => Some(message),
        };
        // A second try may reuse the first one's message, and with it the id.
        let id = unused.unwrap_or_else(CheckpointId::random);
        self.reserve(id.clone(), &staged, contributors)?;
        message.map_or(Ok(()), |message| self.add_trailer(message, &id))
    }

    fn after_editing(&self, args: &[OsString]) -> Result<()> {
        let reservation =
            self.reservation()?.filter(|reserved| reserved.head == self.head().commit);
        let Some(reservation) = reservation else { return Ok(()) };
        match self.examine_message(Hook::CommitMsg, args)? {
            Verdict::Ready(message) => self.add_trailer(message, &reservation.id),
            Verdict::Unfinished | Verdict::Replay | Verdict::Aborting => Ok(()),
        }
    }

    fn examine_message(&self, hook: Hook, args: &[OsString]) -> Result<Verdict> {
        Ok(message::examine(self.repo(), self.state().path(), hook, args)?)
    }

    fn add_trailer(&self, mut message: MessageFile, id: &CheckpointId) -> Result<()> {
        if self.settings().trailer() {
            message.add_trailer(trailer::KEY, id.as_str())?;
        }
        Ok(())
    }
}
