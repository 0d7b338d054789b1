//! What the user should know about a planted session.

use std::fmt;
use std::path::PathBuf;

use backtrail_agents::Losses;
use backtrail_checkpoint::{Checkpoint, CheckpointId};
use backtrail_git::ObjectId;

use super::Provenance;

/// One remark. Its text is a sentence, and never quotes recorded text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Notice {
    EarlierCommit { commit: ObjectId },
    OtherCheckpoints { chosen: CheckpointId, count: usize },
    OtherSlots { checkpoint: CheckpointId, chosen: u32, slots: Vec<u32> },
    LaterCheckpoint { id: CheckpointId },
    Stub { path: PathBuf },
    Behind { path: PathBuf },
    InUse { work_tree: PathBuf },
    UnusableId,
    IdTaken,
    NotHere,
    StartMissing,
    Converted { from: &'static str, losses: Losses },
    Mended { count: u64 },
    Damaged { turns_lost: usize, id: String },
    FullerCopy { id: String },
    Masked,
    Paused,
    LinesLeftOut { count: u64 },
    SideFilesRefused { count: usize },
    SideFilesRestored { count: usize },
    SpilledFilesMissing { count: usize },
}

impl Notice {
    /// The remark for a session that comes from one of its `checkpoints` other than the last.
    pub(super) fn of_later_checkpoint(
        from: &Provenance,
        checkpoints: &[Checkpoint],
    ) -> Option<Self> {
        let id = checkpoints.last()?.id();
        matches!(from, Provenance::Checkpoint(used) if used != id)
            .then(|| Self::LaterCheckpoint { id: id.clone() })
    }

    /// Its stable name.
    pub fn code(&self) -> &'static str {
        match self {
            Self::EarlierCommit { .. } => "earlier-commit",
            Self::OtherCheckpoints { .. } => "other-checkpoints",
            Self::OtherSlots { .. } => "other-slots",
            Self::LaterCheckpoint { .. } => "later-checkpoint",
            Self::Stub { .. } => "stub",
            Self::Behind { .. } => "behind",
            Self::InUse { .. } => "in-use",
            Self::UnusableId => "unusable-id",
            Self::IdTaken => "id-taken",
            Self::NotHere => "not-here",
            Self::StartMissing => "start-missing",
            Self::Converted { .. } => "converted",
            Self::Mended { .. } => "mended",
            Self::Damaged { .. } => "damaged",
            Self::FullerCopy { .. } => "fuller-copy",
            Self::Masked => "redacted",
            Self::Paused => "paused",
            Self::LinesLeftOut { .. } => "lines-left-out",
            Self::SideFilesRefused { .. } => "side-files-refused",
            Self::SideFilesRestored { .. } => "side-files-restored",
            Self::SpilledFilesMissing { .. } => "spilled-files-missing",
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NEW_ID: &str = "so the session goes on under a new id.";
        // Commands have whole ids, since a session that only the agent has is found by no less.
        match self {
            Self::EarlierCommit { commit } => {
                write!(f, "The latest commit there with a checkpoint is {commit:.7}.")
            }
            Self::OtherCheckpoints { chosen, count } => write!(
                f,
                "This is {chosen}, the last of the commit's {count} checkpoints. \
                 `backtrail log --json` lists them."
            ),
            Self::OtherSlots { checkpoint, chosen, slots } => {
                let slots: Vec<_> = slots.iter().map(u32::to_string).collect();
                write!(
                    f,
                    "This is slot {chosen} of checkpoint {checkpoint}. Its slots are {}. \
                     Choose with `--slot`.",
                    slots.join(", ")
                )
            }
            Self::LaterCheckpoint { id } => {
                write!(f, "The session went on to checkpoint {id}, whose transcript is not here.")
            }
            Self::Stub { path } => {
                write!(f, "The agent's file {} lacks the conversation, {NEW_ID}", path.display())
            }
            Self::Behind { path } => {
                write!(f, "The agent's file {} lacks the latest turns, {NEW_ID}", path.display())
            }
            Self::InUse { work_tree } => {
                write!(f, "The agent may still have it open in {}, {NEW_ID}", work_tree.display())
            }
            Self::UnusableId => write!(f, "The agent would not accept the stored id, {NEW_ID}"),
            Self::IdTaken => write!(f, "The agent does not have its id free here, {NEW_ID}"),
            Self::NotHere => write!(f, "The agent no longer has it for this folder, {NEW_ID}"),
            Self::StartMissing => {
                f.write_str("The session that it was forked from is gone, and those turns with it.")
            }
            Self::Converted { from, losses } => {
                write!(f, "Left out of {from}'s session: all reasoning and images")?;
                let counts = [
                    (losses.agent_messages, "that the agent added itself"),
                    (losses.forgotten, "that were compacted or rewound"),
                ];
                for (count, which) in counts.into_iter().filter(|(count, _)| *count > 0) {
                    write!(f, ", messages {which} ({count})")?;
                }
                f.write_str(", and the transcripts of any subagents.")?;
                match losses.foreign_calls {
                    0 => Ok(()),
                    count => write!(
                        f,
                        " Calls of tools that only {from} has keep their names ({count})."
                    ),
                }
            }
            Self::Mended { count } => write!(f, "Faults that were mended in this copy: {count}."),
            Self::Damaged { turns_lost: 0, id } => write!(
                f,
                "The agent's file is damaged, and every new turn would fail. \
                 `backtrail repair {id}` makes a mended copy."
            ),
            Self::Damaged { turns_lost, id } => write!(
                f,
                "The agent's file is damaged. Turns that it would lose: {turns_lost}. \
                 `backtrail repair {id}` makes a mended copy."
            ),
            Self::FullerCopy { id } => write!(
                f,
                "Another copy has turns that the agent's file lacks. \
                 `backtrail resume {id}` restores them."
            ),
            Self::Masked => f.write_str("Secrets in the conversation read REDACTED."),
            Self::Paused => f.write_str("What was said while recording was paused is missing."),
            Self::LinesLeftOut { count } => {
                write!(f, "Lines that could not be redacted or stored are missing: {count}.")
            }
            Self::SideFilesRefused { count } => {
                write!(f, "Side files with names that are not the agent's were left out: {count}.")
            }
            Self::SideFilesRestored { count } => write!(
                f,
                "Side files that the agent has deleted come from Backtrail's redacted copy: {count}."
            ),
            Self::SpilledFilesMissing { count } => {
                write!(f, "Saved tool results that the conversation names are missing: {count}.")
            }
        }
    }
}
