//! The note that git's `pre-push` hook leaves, and what has come of that push.
//!
//! The hook runs for `--dry-run` and for a push that is then refused, so it proves nothing. A
//! commit counts as pushed once a remote-tracking branch has it, or the server says that it does.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use backtrail_fs::schema::Time;
use backtrail_fs::{
    Document, Environment, cache_document, ensure_private_dir, random_hex, refuse_newer,
    remove_file, save_document,
};
use backtrail_git::{Direction, ObjectId, Transport, without_credentials};
use bstr::ByteSlice as _;
use jiff::{SignedDuration, Timestamp};
use rustix::process::{Pid, getppid, test_kill_process};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::background::UNATTENDED;
use crate::state::documents_in;
use crate::{Problem, Recorder, Result, StateDir, describe};

/// A push that takes longer is left to a later worker.
const MAX_WAIT: Duration = Duration::from_secs(30 * 60);
/// By then its process id may be another's.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(6);
const MAX_UNTRACKED: usize = 256;

/// A push that git was about to make.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Announcement {
    /// A remote's name, or a URL without its credentials.
    remote: String,
    /// The remote's refs, and what they were to become.
    updates: BTreeMap<String, ObjectId>,
    git_process: Option<i32>,
    #[schemars(with = "Time")]
    at: Timestamp,
}

impl Document for Announcement {
    const FORMAT: u32 = 1;
}

/// What has been pushed to a URL, or to a ref that nothing tracks, oldest first.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Untracked {
    tips: Vec<(String, ObjectId)>,
}

impl Document for Untracked {
    const FORMAT: u32 = 1;
}

impl Announcement {
    fn is_running(&self) -> bool {
        let process = self.git_process.and_then(Pid::from_raw);
        Timestamp::now().duration_since(self.at) < MAX_AGE
            && process.is_some_and(|process| test_kill_process(process).is_ok())
    }
}

impl Recorder {
    /// Notes a push, from the arguments and the input of the hook.
    pub(crate) fn announce_push(&self, args: &[OsString], input: &[u8]) -> Result<()> {
        let update = |line: &[u8]| {
            let mut words = line.rsplit_str(" ").skip(1);
            let (name, commit) = (words.next()?.to_str().ok()?, words.next()?);
            let commit =
                ObjectId::from_hex(commit).ok().filter(|_| commit.iter().any(|d| *d != b'0'));
            Some((name.to_owned(), commit?))
        };
        let announcement = Announcement {
            remote: without_credentials(
                &args.first().cloned().unwrap_or_default().to_string_lossy(),
            ),
            updates: input.lines().filter_map(update).collect(),
            git_process: calling_git(self.repo().env()),
            at: Timestamp::now(),
        };
        ensure_private_dir(&self.state().sharing())?;
        let name = format!("push.{}.json", random_hex::<6>());
        Ok(cache_document(&self.state().sharing().join(name), &announcement)?)
    }

    /// Waits until git has finished the pushes that it has announced.
    pub(super) fn await_pushes(&self) -> Result<()> {
        let start = Instant::now();
        for path in announcements(self.state())? {
            let push: Option<Announcement> = backtrail_fs::load_document(&path).unwrap_or_default();
            while push.as_ref().is_some_and(Announcement::is_running) && start.elapsed() < MAX_WAIT
            {
                thread::sleep(
                    (start.elapsed() / 8).clamp(Duration::from_millis(5), Duration::from_secs(1)),
                );
            }
        }
        Ok(())
    }

    /// Finds out what the finished pushes have done, and says whether there were any.
    ///
    /// The caller holds the sharing lock.
    pub(super) fn settle_announcements(&self) -> Result<bool> {
        let mut any = false;
        for path in announcements(self.state())? {
            // It was not synced, and the remote-tracking branches say most of it anyway.
            let push: Option<Announcement> = backtrail_fs::load_document(&path).unwrap_or_default();
            if push.as_ref().is_some_and(Announcement::is_running) || refuse_newer(&path).is_err() {
                continue;
            }
            if let Some(push) = push
                && let Err(error) = self.confirm(&push)
            {
                let message = format!(
                    "Whether a push to {} arrived is unknown, so its checkpoints stay: {}.",
                    push.remote,
                    describe(&error)
                );
                let hint =
                    "Push to a named remote, or send every checkpoint with `backtrail push --all`.";
                let hint = format!("{hint} {}", crate::problems::ACKNOWLEDGE);
                self.problems()
                    .report(&push.remote, &Problem::new("push-unconfirmed", message, hint))?;
            }
            remove_file(&path)?;
            any = true;
        }
        Ok(any)
    }

    /// What has been pushed to one remote, or to any, that no remote-tracking branch shows.
    pub(super) fn untracked_tips(&self, remote: Option<&str>) -> Result<Vec<ObjectId>> {
        let all: Untracked = self.state().load(&self.untracked_path())?.unwrap_or_default();
        let wanted =
            all.tips.into_iter().filter(|(to, _)| remote.is_none_or(|remote| remote == to));
        Ok(wanted.map(|(_, tip)| tip).collect())
    }

    fn confirm(&self, push: &Announcement) -> Result<()> {
        // A push within the clone has gone nowhere.
        if push.updates.is_empty() || push.remote == "." {
            return Ok(());
        }
        let to = self.destination(&push.remote)?;
        let known = self.tips_at(Some(to.name()))?;
        let open: Vec<_> = push.updates.iter().filter(|(_, tip)| !known.contains(tip)).collect();
        if open.is_empty() {
            return Ok(());
        }
        let endpoint = self.repo().endpoint(&push.remote, Direction::Push)?;
        let transport =
            Transport::new(self.repo(), self.checkpoints().own().repo(), &endpoint, UNATTENDED)?;
        let theirs =
            transport.refs(&open.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>())?;
        let mut all: Untracked = self.state().load(&self.untracked_path())?.unwrap_or_default();
        for (name, tip) in open {
            if self.repo().reaches(theirs.get(name).copied().as_slice(), *tip)? {
                all.tips.push((to.name().to_owned(), *tip));
            }
        }
        all.tips.drain(..all.tips.len().saturating_sub(MAX_UNTRACKED));
        Ok(save_document(&self.untracked_path(), &all)?)
    }

    fn untracked_path(&self) -> PathBuf {
        self.state().sharing().join("untracked.json")
    }
}

/// The files of the pushes whose outcome is not known yet.
pub(crate) fn announcements(state: &StateDir) -> Result<Vec<PathBuf>> {
    let mut paths = documents_in(&state.sharing())?;
    paths.retain(|path| path.file_prefix().is_some_and(|kind| kind == "push"));
    Ok(paths)
}

/// The process id of the git that runs this hook, through any shells and hook managers.
fn calling_git(env: &Environment) -> Option<i32> {
    let mut process = getppid()?.as_raw_nonzero().get();
    for _ in 0..16 {
        let (parent, name) = parent_and_name(env, process)?;
        if name.rsplit('/').next() == Some("git") {
            return Some(process);
        }
        process = parent;
    }
    None
}

fn parent_and_name(env: &Environment, process: i32) -> Option<(i32, String)> {
    if let Ok(stat) = fs::read_to_string(format!("/proc/{process}/stat")) {
        let (name, rest) = stat.split_once(" (")?.1.rsplit_once(") ")?;
        return Some((rest.split(' ').nth(1)?.parse().ok()?, name.into()));
    }
    let mut ps = Command::new(env.find_program("ps")?);
    let listing = ps.args(["-o", "ppid=,comm=", "-p", &process.to_string()]).output().ok()?.stdout;
    let (parent, name) = listing.to_str().ok()?.trim().split_once(' ')?;
    Some((parent.parse().ok()?, name.trim().into()))
}
