//! The durable queue between the hooks and the worker.
//!
//! A job is one file, and the order of the names is the order of the work. It
//! is removed only after it is done, so doing one twice must be harmless.

use std::path::{Path, PathBuf};

use backtrail_agents::ReplyMark;
use backtrail_checkpoint::CheckpointId;
use backtrail_checkpoint::record::{Attribution, PromptAttribution};
use backtrail_fs::schema::Time;
use backtrail_fs::{Document, cache_document, load_document, remove_file, save_document};
use backtrail_git::ObjectId;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::Observation;
use crate::link::Contributor;
use crate::session::Moment;
use crate::state::documents_in;
use crate::{Result, SessionKey, StateDir};

/// Something that a hook left for later. It holds no recorded text.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "job", rename_all = "snake_case")]
pub(crate) enum Job {
    /// Saves the files that a hook had no time for.
    Seed { work_tree: PathBuf },
    /// Brings the ledger up to an observation, and records the commits that were made until then.
    Observe(Observation),
    /// Stores what is new in a session's transcript.
    Capture(Capture),
    /// Writes one session into a checkpoint.
    Checkpoint(Slot),
    /// Writes the authors of a commit's lines into its checkpoints.
    Publish(Publication),
    /// Passes links on from commits to those that replace them.
    Rewrite { pairs: Vec<[ObjectId; 2]> },
}

impl Document for Job {
    const FORMAT: u32 = 1;
}

impl Job {
    /// The session that it is about.
    pub(crate) fn session(&self) -> Option<&SessionKey> {
        match self {
            Self::Capture(capture) => Some(&capture.moment.origin.key),
            Self::Checkpoint(slot) => Some(&slot.contributor.session),
            _ => None,
        }
    }
}

/// A reason to read a session's transcript.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Capture {
    pub(crate) moment: Moment,
    /// The reply that ended the turn, which may not be on disk yet.
    pub(crate) awaited_reply: Option<ReplyMark>,
    pub(crate) session_over: bool,
    #[schemars(with = "Time")]
    pub(crate) at: Timestamp,
}

impl Capture {
    pub(crate) fn new(moment: Moment) -> Self {
        Self { moment, awaited_reply: None, session_over: false, at: Timestamp::now() }
    }
}

/// A commit whose record is to be shared.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Publication {
    pub(crate) commit: ObjectId,
    /// Its own checkpoint with the share of all its sessions, if it has several.
    pub(crate) combined: Option<(CheckpointId, Attribution)>,
    /// Whether its checkpoints need it. If not, it only gets its prompts.
    pub(crate) is_news: bool,
}

impl Publication {
    pub(crate) fn new(commit: ObjectId) -> Self {
        Self { commit, combined: None, is_news: true }
    }
}

/// One session's share of a commit.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Slot {
    pub(crate) checkpoint: CheckpointId,
    pub(crate) contributor: Contributor,
    pub(crate) branch: Option<String>,
    pub(crate) attribution: Attribution,
    pub(crate) at_prompts: Vec<PromptAttribution>,
    #[schemars(with = "Time")]
    pub(crate) at: Timestamp,
}

/// A job's place in the queue.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ticket(PathBuf);

impl Ticket {
    pub(crate) fn name(&self) -> String {
        self.0.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Reads the job, unless it has been done meanwhile.
    pub(crate) fn job(&self, state: &StateDir) -> Result<Option<Job>> {
        state.load(&self.0)
    }

    /// Queues jobs that take this one's place in the order.
    pub(crate) fn follow_with(&self, jobs: impl IntoIterator<Item = Job>) -> Result<()> {
        for (number, job) in jobs.into_iter().enumerate() {
            save_document(
                &self.0.with_file_name(format!("{}_{number:06}.json", self.name())),
                &job,
            )?;
        }
        Ok(())
    }

    pub(crate) fn finish(&self) -> Result<()> {
        remove_file(&self.0)?;
        Ok(())
    }
}

/// The jobs of one clone.
#[derive(Debug)]
pub(crate) struct Queue(PathBuf);

impl Queue {
    pub(crate) fn of(state: &StateDir) -> Self {
        Self(state.queue())
    }

    /// Adds a job behind all others, even if the clock has gone back.
    pub(crate) fn push(&self, job: &Job) -> Result<()> {
        Ok(save_document(&self.next_path()?, job)?)
    }

    /// The same without waiting for the disk, for a job that a later one can make up for.
    pub(crate) fn push_lightly(&self, job: &Job) -> Result<()> {
        Ok(cache_document(&self.next_path()?, job)?)
    }

    fn next_path(&self) -> Result<PathBuf> {
        let after_last = documents_in(&self.0)?.last().and_then(|last| serial(last)).unwrap_or(0);
        let serial = Timestamp::now().as_microsecond().max(after_last.saturating_add(1));
        let name = format!("{serial:019}-{}.json", backtrail_fs::random_hex::<4>());
        Ok(self.0.join(name))
    }

    /// Reads the jobs, first to last. One that cannot be read is left for the worker to report.
    pub(crate) fn jobs(&self) -> Result<Vec<Job>> {
        Ok(self.tickets()?.iter().filter_map(|ticket| load_document(&ticket.0).ok()?).collect())
    }

    /// Lists the jobs, first to last.
    pub(crate) fn tickets(&self) -> Result<Vec<Ticket>> {
        Ok(documents_in(&self.0)?.into_iter().map(Ticket).collect())
    }
}

fn serial(path: &Path) -> Option<i64> {
    path.file_name()?.to_str()?.split_once('-')?.0.parse().ok()
}
