//! Git's hooks: reserve a checkpoint id, put it in the message, and report the commit or the push.

use std::ffi::OsString;
use std::io::Read;
use std::path::Path;

use backtrail_checkpoint::{CheckpointId, trailer};
use backtrail_fs::Environment;
use backtrail_git::ObjectId;
use backtrail_githooks::Hook;
use backtrail_githooks::message::{self, MessageFile, Verdict};
use bstr::ByteSlice as _;

use super::{Outcome, guarded};
use crate::link::Reservation;
use crate::pause::Pauses;
use crate::queue::{Job, Queue};
use crate::recorder::find_work_tree;
use crate::setup::all_agents;
use crate::{Error, Recorder, Result};

/// Enough for the ids of a rebase of 100,000 commits.
const MAX_INPUT: u64 = 16 << 20;

/// Handles git's hook `name`. The hook is `program`, running in `dir` with `args` and `input`.
pub fn git_hook(
    env: &Environment,
    dir: &Path,
    program: &Path,
    name: &str,
    args: &[OsString],
    input: impl Read,
) -> Outcome {
    let hook = Hook::from_name(name);
    let mut outcome = match find_work_tree(env, dir) {
        Ok(None) => Outcome::default(),
        Ok(Some((repo, _))) if repo.is_overridden() => Outcome::default(),
        Ok(Some(found)) => guarded(found, name, |recorder| {
            let is_paused = Pauses::load_for_hook(recorder.state()).is_paused();
            match hook {
                None => return Err(Error::UnknownHook { name: name.into() }),
                Some(Hook::PrePush) => recorder.before_push(args, input)?,
                Some(_) if is_paused => {}
                Some(Hook::PrepareCommitMsg) => {
                    recorder.before_commit(args)?;
                    // Nobody may be listening to `post-commit`.
                    return recorder.restore_agent_hooks(program);
                }
                Some(Hook::CommitMsg) => recorder.after_editing(args)?,
                Some(Hook::PostRewrite) => recorder.after_rewrite(input)?,
                Some(hook @ (Hook::PostCommit | Hook::PostMerge)) => recorder.after_commit(hook)?,
            }
            Ok(None)
        }),
        Err(error) => Outcome::failed(&error),
    };
    // What git prints for an agent reaches the model. Its user hears at the next session's start.
    outcome.message.take_if(|_| all_agents().any(|agent| agent.session_id(env).is_some()));
    // A worker would only compete with the commit, whose last hook starts one.
    outcome
        .start_worker_in
        .take_if(|_| matches!(hook, Some(Hook::PrepareCommitMsg | Hook::CommitMsg)));
    outcome
}

impl Recorder {
    fn before_commit(&self, args: &[OsString]) -> Result<()> {
        if message::is_replay(self.repo())? {
            return Ok(());
        }
        let (now, maker) = self.observe_from_command()?;
        let contributors = self.staged_work(&now, maker.as_ref())?;
        let verdict =
            (!contributors.is_empty()).then(|| self.examine_message(Hook::PrepareCommitMsg, args));
        let message = match verdict.transpose()? {
            None | Some(Verdict::Replay | Verdict::Aborting) => {
                return Reservation::cancel(self.state(), &now);
            }
            Some(Verdict::Unfinished) => None,
            Some(Verdict::Ready(message)) => Some(message),
        };
        // A commit that may end up with no trailer is known by its changes.
        let is_named = message.is_some() && self.settings().trailer();
        let staged = (!is_named).then(|| self.repo().staged_changes(now.head)).transpose()?;
        let reservation = Reservation::make(self.state(), &now, staged.as_deref(), contributors)?;
        message.map_or(Ok(()), |message| self.add_trailer(message, &reservation.id))
    }

    fn after_editing(&self, args: &[OsString]) -> Result<()> {
        let (name, mark) = (self.work_tree_name(), self.repo().moves_mark()?);
        let reservation = Reservation::pending(self.state(), &name, self.head().commit, mark)?;
        let Some(reservation) = reservation else { return Ok(()) };
        match self.examine_message(Hook::CommitMsg, args)? {
            Verdict::Ready(message) => self.add_trailer(message, &reservation.id),
            Verdict::Unfinished | Verdict::Replay | Verdict::Aborting => Ok(()),
        }
    }

    fn after_commit(&self, hook: Hook) -> Result<()> {
        // The end of a rebase is announced too, and the reflog has all that came before.
        if message::is_replay(self.repo())? {
            return Ok(());
        }
        let (mut now, _) = self.observe_from_command()?;
        now.is_commit = hook == Hook::PostCommit;
        Queue::of(self.state()).push_lightly(&Job::Observe(now))
    }

    fn before_push(&self, args: &[OsString], input: impl Read) -> Result<()> {
        let listing = read_input(input)?;
        if self.settings().sharing().remote().is_none() {
            return Ok(());
        }
        self.announce_push(args, &listing)
    }

    fn after_rewrite(&self, input: impl Read) -> Result<()> {
        let listing = read_input(input)?;
        let pair = |line: &[u8]| {
            let mut ids = line.split_str(" ").map(|id| ObjectId::from_hex(id).ok());
            Some([ids.next()??, ids.next()??])
        };
        let queue = Queue::of(self.state());
        queue.push_lightly(&Job::Observe(self.observe_from_command()?.0))?;
        queue.push_lightly(&Job::Rewrite { pairs: listing.lines().filter_map(pair).collect() })
    }

    fn examine_message(&self, hook: Hook, args: &[OsString]) -> Result<Verdict> {
        Ok(message::examine(self.repo(), self.state().path(), hook, args)?)
    }

    fn add_trailer(&self, mut message: MessageFile, id: &CheckpointId) -> Result<()> {
        if self.settings().trailer() {
            message.add_trailer(trailer::KEY, id.as_str())?;
            if self.settings().writes_entire() {
                message.add_trailer(trailer::ENTIRE_KEY, id.as_str())?;
            }
        }
        Ok(())
    }
}

fn read_input(input: impl Read) -> Result<Vec<u8>> {
    let mut listing = Vec::new();
    input.take(MAX_INPUT).read_to_end(&mut listing).map_err(Error::Payload)?;
    Ok(listing)
}
