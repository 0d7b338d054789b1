use std::io;
use std::path::PathBuf;

use backtrail_checkpoint::CheckpointId;
use backtrail_git::ObjectId;
use bstr::BString;

/// The two ways out of a rewind that was cut off.
pub(crate) const FINISH_OR_REDO: &str =
    "Run `backtrail rewind --continue` to finish it, or `backtrail redo` to take it back.";

/// The result of an operation of the recorder.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed operation of the recorder. It never quotes recorded text.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("Backtrail is not enabled in this repository")]
    NotEnabled,
    #[error("there is no agent called `{name}`")]
    UnknownAgent { name: String },
    #[error("there is no git hook called `{name}`")]
    UnknownHook { name: String },
    #[error("there is no setting `{name}`")]
    UnknownSetting { name: String },
    #[error("`{name}` is no commit, checkpoint, session or step")]
    UnknownRef { name: String },
    #[error("there is no session `{name}`")]
    UnknownSession { name: String },
    #[error("session {session} has {}", lack_of_turn(*number, *turns))]
    NoSuchTurn { session: String, number: u32, turns: u32 },
    #[error("session {name} was forgotten")]
    Forgotten { name: String },
    #[error("this clone lacks the parent of commit {commit:.12}")]
    NoParent { commit: backtrail_git::ObjectId },
    #[error("git knows no revisions `{revisions}`")]
    UnknownRevisions { revisions: String },
    #[error("`{name}` could be {}", candidates.join(" or "))]
    AmbiguousRef { name: String, candidates: Vec<String> },
    #[error("{}`{key}` must be {expected}", path.as_ref().map(|p| format!("in {}, ", p.display())).unwrap_or_default())]
    SettingValue { key: &'static str, expected: &'static str, path: Option<PathBuf> },
    #[error("{} is not valid TOML at line {line}: {reason}", path.display())]
    SettingsSyntax { path: PathBuf, line: usize, reason: String },
    #[error("cannot use the redaction rules in {}", path.display())]
    Rules { path: PathBuf, source: backtrail_redact::RuleError },
    #[error("cannot use the prices in {}", path.display())]
    Prices { path: PathBuf, source: backtrail_search::PriceError },
    #[error("cannot read the hook's payload")]
    Payload(#[source] io::Error),
    #[error("cannot read the transcript")]
    Transcript(#[source] io::Error),
    #[error("cannot read the transcript: {0}")]
    Misfit(crate::Misfit),
    #[error("there is no file {} in {}", backtrail_steps::spell_path(path), commit.map_or("the work tree".into(), |id| format!("commit {id:.7}")))]
    NoSuchFile { path: BString, commit: Option<ObjectId> },
    #[error(
        "the file {} is not shown: git ignores it, it lies beyond a link, or it may hold secrets",
        backtrail_steps::spell_path(path)
    )]
    PrivateFile { path: BString },
    #[error("the file {} has only {lines} line{}", backtrail_steps::spell_path(path), if *lines == 1 { "" } else { "s" })]
    NoSuchLine { path: BString, lines: usize },
    #[error("cannot read {}", path.display())]
    LineRecord { path: PathBuf, source: backtrail_checkpoint::record::DocumentError },
    #[error("no session has been recorded in this work tree")]
    NoSessionHere,
    #[error("no conversation is linked to {name}")]
    NoConversation { name: String },
    #[error("checkpoint {id} is not in this clone")]
    CheckpointMissing { id: CheckpointId },
    #[error("checkpoint {checkpoint} has no slot {slot}")]
    NoSuchSlot { checkpoint: CheckpointId, slot: u32, slots: Vec<u32> },
    #[error("session {session} {} in checkpoint {checkpoint}", if *is_withheld { "was shared without its transcript" } else { "has no transcript" })]
    NoTranscript { checkpoint: CheckpointId, session: String, is_withheld: bool },
    #[error("`{name}` leads to one session, so there is no slot to choose")]
    NoSlots { name: String },
    #[error("no copy of {key} holds a conversation")]
    NothingSaid { key: crate::SessionKey },
    #[error("nothing had been said by then, so there is nothing to fork")]
    NothingToFork,
    #[error("this is a subagent's transcript, which the agent cannot resume as a session")]
    SubagentAlone,
    #[error("cannot copy the session into {}", dir.display())]
    Planting { dir: PathBuf, source: io::Error },
    #[error("there is no remote to fetch from")]
    NoSource,
    #[error("cannot use the checkpoints at {name}")]
    Destination { name: String, source: Box<Self> },
    #[error("{name} was chosen when it led to {was}, and now leads to {now}")]
    DestinationMoved { name: String, was: String, now: String },
    #[error("{name} has branches that were never fetched, so which commits it has is unknown")]
    RemoteNotFetched { name: String },
    #[error("new purges kept arriving while the checkpoints were being sent")]
    PurgesKeepComing,
    #[error("a value must have 8 to 16,384 bytes, and must not be `REDACTED`")]
    UnusableValue,
    #[error("Backtrail has a bug, and stopped")]
    Panicked,
    #[error(transparent)]
    Agents(#[from] backtrail_agents::Error),
    #[error(transparent)]
    Checkpoint(#[from] backtrail_checkpoint::Error),
    #[error(transparent)]
    Corpus(#[from] backtrail_corpus::Error),
    #[error(transparent)]
    Source(#[from] backtrail_corpus::Failure),
    #[error(transparent)]
    Fs(#[from] backtrail_fs::Error),
    #[error(transparent)]
    Git(#[from] backtrail_git::Error),
    #[error(transparent)]
    GitHooks(#[from] backtrail_githooks::Error),
    #[error(transparent)]
    Id(#[from] backtrail_checkpoint::InvalidId),
    #[error(transparent)]
    Index(#[from] backtrail_search::Error),
    #[error(transparent)]
    Refused(#[from] backtrail_redact::Refusal),
    #[error(transparent)]
    Steps(#[from] backtrail_steps::Error),
    #[error(transparent)]
    Summary(#[from] crate::SummaryError),
}

impl Error {
    /// The next thing to try, as a sentence, if there is one for this very error.
    pub fn hint(&self) -> Option<String> {
        use backtrail_steps::Error as Steps;
        if self.is_disk_full() {
            return Some("Free some disk space.".into());
        }
        let hint = match self {
            _ if crate::newer::is_newer(self) => crate::newer::UPGRADE,
            Self::NotEnabled => "Run `backtrail enable`.",
            Self::UnknownSetting { .. } => "`backtrail config list` shows them all.",
            Self::UnknownRef { .. } => {
                "See `backtrail log`, `backtrail sessions` and `backtrail steps`."
            }
            Self::UnknownSession { .. } | Self::Forgotten { .. } => {
                "`backtrail sessions` lists the recorded ones."
            }
            Self::AmbiguousRef { .. } | Self::Steps(Steps::AmbiguousStep { .. }) => {
                "Give more of the id."
            }
            Self::SettingValue { path: Some(_), .. }
            | Self::SettingsSyntax { .. }
            | Self::Rules { .. } => {
                "Correct that file. Conversations wait to be recorded until then."
            }
            Self::Prices { .. } => {
                "A price is a line under [prices] such as: \"gpt-5.1\" = { input = 1.25, output = 10 }"
            }
            Self::SettingValue { path: None, .. } => {
                "`backtrail config list` shows the present values."
            }
            Self::UnknownRevisions { .. } => {
                "Name commits or ranges, such as `main..HEAD`. Paths are not taken."
            }
            Self::Misfit(_) => {
                "It reads the transcripts that its agents write, in UTF-8. \
                 `backtrail transcript --raw` prints any other."
            }
            Self::NoSessionHere => {
                "`backtrail sessions` lists the sessions that can be named, and `backtrail fetch` gets your team's."
            }
            Self::NothingSaid { .. } => {
                "`backtrail sessions` lists the sessions that can be named."
            }
            Self::NoSource | Self::Git(backtrail_git::Error::UnknownRemote { .. }) => {
                "Name a remote that `git remote` lists, a git URL or an s3:// URL."
            }
            Self::Destination { .. } | Self::PurgesKeepComing => {
                "Nothing is lost. Check that you can reach it, and try again."
            }
            Self::DestinationMoved { name, .. } => {
                return Some(format!(
                    "To share there, run `git fetch --prune {name}` and `backtrail enable --push {name}`."
                ));
            }
            Self::RemoteNotFetched { name } => {
                return Some(format!("Run `git fetch {name}`, and then `backtrail push {name}`."));
            }
            Self::UnusableValue => "If it is too short, give a longer stretch of text around it.",
            Self::NoConversation { .. } => {
                "`backtrail log` and `backtrail sessions` show what is recorded."
            }
            Self::CheckpointMissing { .. } => {
                "Run `backtrail fetch`. If its commit was made here, `backtrail sessions` may have the conversation."
            }
            Self::NoSuchSlot { slots, .. } => {
                let slots: Vec<_> = slots.iter().map(u32::to_string).collect();
                let subject = if slots.len() == 1 { "only slot is" } else { "slots are" };
                return Some(format!("Its {subject} {}.", slots.join(", ")));
            }
            Self::NoTranscript { checkpoint, .. } => {
                return Some(format!("`backtrail show {checkpoint}` has its prompts."));
            }
            Self::NoParent { .. } => "`git fetch --deepen 1` gets it.",
            Self::NoSuchTurn { .. } => "Turns are counted from 1.",
            Self::Index(backtrail_search::Error::Busy { .. }) => "Try again in a while.",
            Self::NoSlots { .. } => "Leave out `--slot`.",
            Self::NothingToFork => "Start the agent afresh, or name a later step.",
            Self::SubagentAlone => "Add `--output FILE` for a mended copy.",
            Self::Agents(error) => return error.hint(),
            Self::Summary(error) => error.hint(),
            Self::Corpus(
                backtrail_corpus::Error::NoHome | backtrail_corpus::Error::UnsafeHome { .. },
            ) => "Set BACKTRAIL_HOME to a private folder outside every repository.",
            Self::Fs(backtrail_fs::Error::Malformed { .. }) => {
                "Restore that file, or delete it to go on without it."
            }
            Self::Git(backtrail_git::Error::NotInstalled) => "Install git 2.39 or later.",
            Self::Git(backtrail_git::Error::NotARepository { .. }) => {
                "Go to a repository, or name one with `-C DIR`."
            }
            Self::GitHooks(backtrail_githooks::Error::SharedFolder { .. }) => {
                "Run `backtrail enable --shared-hooks` to add to it. Other repositories will not be recorded."
            }
            Self::Steps(Steps::WorkTreeTooLarge { .. }) => {
                "No steps are taken, and only the agent's own commits are linked, until you raise `steps.max_work_tree_size`."
            }
            Self::Steps(Steps::NoSuchStep { .. }) => {
                "`backtrail steps` lists them, and `backtrail steps --session ID` those of one session."
            }
            Self::Steps(Steps::NotInATurn { id }) => {
                return Some(format!("`backtrail rewind {id:.8}` takes the files back to it."));
            }
            Self::Steps(Steps::Unfinished) => FINISH_OR_REDO,
            Self::Steps(Steps::StalePlan { .. }) => "Nothing was changed. Run the command again.",
            Self::Steps(Steps::Blocked(_)) => "Nothing was changed. Add `--force` to go ahead.",
            Self::Steps(Steps::NoSuchPath { .. }) | Self::NoSuchFile { .. } => {
                "Paths are relative to the current folder."
            }
            Self::NoSuchLine { .. } => "`backtrail blame` lists them.",
            Self::Steps(Steps::NotEmpty { .. }) => "Name a new or empty folder.",
            _ => return None,
        };
        Some(hint.into())
    }

    /// Whether it comes from one of the stores that `doctor` checks.
    pub fn may_be_damage(&self) -> bool {
        matches!(self, Self::Checkpoint(_) | Self::Corpus(_) | Self::Steps(_))
    }

    /// The code of the problem that this error is in a hook.
    pub(crate) fn code(&self) -> &'static str {
        use backtrail_agents::Error as Agents;
        match self {
            _ if self.is_disk_full() => "disk-full",
            Self::Payload(_)
            | Self::Agents(
                Agents::PayloadTooLarge
                | Agents::PayloadMalformed(_)
                | Agents::PayloadIncomplete { .. }
                | Agents::UnsafeId { .. },
            ) => "bad-payload",
            Self::Steps(backtrail_steps::Error::WorkTreeTooLarge { .. }) => "steps-off",
            _ => "hook-failed",
        }
    }

    /// Whether an object is gone, which trying again will not change.
    pub(crate) fn is_missing_object(&self) -> bool {
        use backtrail_git::Error::Missing;
        matches!(
            self,
            Self::Git(Missing { .. }) | Self::Steps(backtrail_steps::Error::Git(Missing { .. }))
        )
    }

    fn is_disk_full(&self) -> bool {
        let kinds =
            backtrail_fs::causes(self).filter_map(|cause| cause.downcast_ref::<io::Error>());
        kinds
            .map(io::Error::kind)
            .any(|kind| matches!(kind, io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
    }
}

fn lack_of_turn(number: u32, turns: u32) -> String {
    match (number, turns) {
        (0, _) => "no turn 0".into(),
        (_, 1) => "only 1 turn".into(),
        _ => format!("only {turns} turns"),
    }
}
