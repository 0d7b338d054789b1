//! Backtrail's hooks, queue, worker and commit linking.
//!
//! This crate is internal to Backtrail and makes no promise of stability.
//!
//! Data flows one way. A hook takes a step or adds a trailer, queues a job and
//! returns ([`agent_hook`], [`git_hook`]). A worker moves new transcript bytes
//! through the redactor into the corpus, and from there into checkpoints
//! ([`run_worker`]). Commands read the result through a [`Recorder`].

mod activity;
mod checkpoints;
mod conversation;
mod entire;
mod error;
mod explain;
mod forget;
mod git_use;
mod global;
mod health;
mod history;
mod hook;
mod import;
mod index;
mod installation;
mod ledger;
mod lines;
mod link;
mod mark;
mod misfit;
mod newer;
mod notices;
mod pause;
mod plant;
mod problems;
mod purge;
mod queue;
mod recorder;
mod schemas;
mod secrets;
mod session;
pub mod settings;
mod setup;
mod share;
mod state;
mod stats;
mod stepping;
mod summarize;
mod work;

pub use checkpoints::Checkpoints;
pub use conversation::{Conversation, Reading, Selection};
pub use error::{Error, Result};
pub use explain::{
    Call, Cause, Delegate, DiffLine, Edit, EditSource, FileStatus, Hunk, Place, RanCommand, Remark,
    Review, ReviewedCommit, ReviewedFile, ReviewedTurn, Sign, Stretch, TurnReading, Why,
};
pub use forget::Footprint;
pub use global::{Disabled, Exemption, Global};
pub use health::ActiveSession;
pub use history::{FileCounts, LinkedCommit, Target};
pub use hook::{Outcome, agent_hook, git_hook};
pub use import::{Elsewhere, ImportNote, ImportReport, ImportSource};
pub use index::{
    ChangeSource, ChangedFile, Changes, CommitLink, Omission, SessionSubagents, SessionTurn,
    TurnChanges, TurnImages,
};
pub use installation::{AgentStatus, HookedAgents};
pub use lines::{Author, Blame, BlamedLine, Doubt, Share};
pub use mark::{Mark, Marked};
pub use misfit::Misfit;
pub use plant::{Draft, Notice, Planted, Planter, Provenance, Remedy, Repair};
pub use problems::{Problem, describe, sentence};
pub use purge::{Audit, Finding, Holder, Purging, Quarry, Unreached};
pub use recorder::{Recorder, discover_if_any};
pub use schemas::stored_types;
pub use secrets::redactor_for;
pub use session::SessionKey;
use settings::Settings;
pub use setup::{EnableOptions, Enabled};
pub use share::{
    Absence, Absences, Destination, Fetched, Outgoing, PushOptions, Pushed, Sharing, Skipped,
};
pub use state::StateDir;
pub use stats::{Figures, Grouping, Spent, Stats, StatsQuery, StatsRow};
pub use summarize::SummaryError;
pub use work::{Drained, run_worker};
