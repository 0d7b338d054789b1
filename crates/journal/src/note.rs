//! What a session stores besides its messages.

use backtrail_transcript::Usage;
use serde_json::Value;

use crate::record::note::Noted;
use crate::record::{Given, holding};
use crate::{Attachment, Error, Result, Worktree};

/// Metadata. It has no place in the conversation, and never reaches a model.
///
/// Each comes back in [`Restored::metadata`](crate::Restored::metadata). A `Value` is the agent's
/// own, and comes back as it was given; where no key is named here, it is under `payload`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Note {
    /// The title that the user chose. An empty one clears it.
    Title(String),
    /// A title that a model chose, which counts where the user chose none.
    GeneratedTitle(String),
    /// A label. An empty one clears it.
    Tag(String),
    /// What the session is working on.
    TaskSummary(String),
    /// The name under which the agent is shown.
    AgentName(String),
    /// The colour in which the agent is shown.
    AgentColor(String),
    /// Which of the caller's agents runs the session.
    Agent(String),
    /// The mode, such as `normal` or `coordinator`.
    Mode(String),
    /// The pull request that the session belongs to.
    PullRequest {
        /// Its number.
        number: u64,
        /// Its page.
        url: String,
        /// Its repository.
        repository: String,
    },
    /// That the session has entered a work tree of its own, or has left it.
    Worktree(Option<Worktree>),
    /// A summary of the conversation that ends with one message.
    Summary {
        /// That message's id.
        leaf: String,
        /// The summary.
        text: String,
    },
    /// The state of the files at one message.
    FileHistory {
        /// That message's id.
        message: String,
        /// The state.
        snapshot: Value,
        /// Whether it replaces the snapshot of the message that its own `messageId` names.
        is_update: bool,
    },
    /// Who wrote what so far. The last one counts.
    Attribution(Value),
    /// What the model saw in place of tool results, under `replacements`.
    Replacements(Vec<Value>),
    /// One step of collapsing the context. A compaction forgets them.
    CollapseCommit(Value),
    /// The state of collapsing the context. A compaction forgets it.
    CollapseSnapshot(Value),
    /// A change to the queue of prompts.
    QueueOperation(Value),
    /// That speculative work was accepted.
    SpeculationAccept(Value),
    /// That the provider refused an attachment.
    Quarantine(Attachment),
    /// The tokens of one finished model call.
    Usage(Usage),
}

impl Note {
    /// Makes the record, which has no stamp yet.
    pub(crate) fn into_record(self) -> Result<Value> {
        let payload = |noted: Noted, value| Ok(holding(noted, "/payload", value));
        let noted = match self {
            Self::Title(custom_title) => Noted::CustomTitle { custom_title },
            Self::GeneratedTitle(ai_title) => Noted::AiTitle { ai_title },
            Self::Tag(tag) => Noted::Tag { tag },
            Self::TaskSummary(summary) => Noted::TaskSummary { summary },
            Self::AgentName(agent_name) => Noted::AgentName { agent_name },
            Self::AgentColor(agent_color) => Noted::AgentColor { agent_color },
            Self::Agent(agent_setting) => Noted::AgentSetting { agent_setting },
            Self::Mode(mode) => Noted::Mode { mode },
            Self::PullRequest { number, url, repository } => {
                Noted::PrLink { pr_number: number, pr_url: url, pr_repository: repository }
            }
            Self::Worktree(worktree_session) => {
                return serde_json::to_value(Noted::WorktreeState { worktree_session })
                    .map_err(|_| Error::InvalidRecord("has a path that is not UTF-8"));
            }
            Self::Summary { leaf, text } => Noted::Summary { leaf_uuid: leaf, summary: text },
            Self::Quarantine(ref attachment) => Noted::AttachmentQuarantine {
                attachment_id: attachment.id(),
                digest: attachment.sha256(),
            },
            Self::Usage(usage) => Noted::Usage { usage },
            Self::FileHistory { message, snapshot, is_update } => {
                let noted = Noted::FileHistorySnapshot {
                    message_id: message,
                    snapshot: Given,
                    is_snapshot_update: is_update,
                };
                return Ok(holding(noted, "/snapshot", snapshot));
            }
            Self::Replacements(list) => {
                let noted = Noted::ContentReplacement { replacements: Vec::new() };
                return Ok(holding(noted, "/replacements", list.into()));
            }
            Self::Attribution(it) => {
                return payload(Noted::AttributionSnapshot { payload: Given }, it);
            }
            Self::CollapseCommit(it) => {
                return payload(Noted::MarbleOrigamiCommit { payload: Given }, it);
            }
            Self::CollapseSnapshot(it) => {
                return payload(Noted::MarbleOrigamiSnapshot { payload: Given }, it);
            }
            Self::QueueOperation(it) => {
                return payload(Noted::QueueOperation { payload: Given }, it);
            }
            Self::SpeculationAccept(it) => {
                return payload(Noted::SpeculationAccept { payload: Given }, it);
            }
        };
        Ok(noted.into())
    }
}
