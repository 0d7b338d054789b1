use std::path::PathBuf;

use backtrail_transcript::FindingCode;

/// The result of setting up an agent or reading its event.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure to set up an agent or to read its event. It never quotes a payload or a file.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("the hook's payload is larger than the limit of 64 MiB")]
    PayloadTooLarge,
    #[error("the hook's payload is {}", describe(*.0))]
    PayloadMalformed(FindingCode),
    #[error("the hook's payload has no `{field}`")]
    PayloadIncomplete { field: &'static str },
    #[error("the `{field}` in the hook's payload is not safe to use as a file name")]
    UnsafeId { field: &'static str },
    #[error("{} is not valid JSON at line {line}, column {column}", path.display())]
    SettingsMalformed { path: PathBuf, line: usize, column: usize },
    #[error("in {}, {what}", path.display())]
    SettingsShape { path: PathBuf, what: String },
    #[error("{} is tracked by git, so hooks added to it would be committed", path.display())]
    SettingsTracked { path: PathBuf },
    #[error("the user's settings cannot be found, since {variable} is not an absolute path")]
    NoUserSettings { variable: &'static str },
    #[error("the hook's payload has version {version}, and this Backtrail knows only version 1")]
    PayloadVersion { version: u64 },
    #[error("the `event` in the hook's payload is not one of the protocol's")]
    UnknownEvent,
    #[error("sessions cannot be written for {agent}")]
    RecordOnly { agent: &'static str },
    #[error("the journal has format {format}, and this Backtrail knows only format 1")]
    JournalFormat { format: u64 },
    #[error("a journal's session goes in Backtrail's home, and there is no usable one")]
    NoJournalHome,
    #[error("the agent has reserved the session's id")]
    IdReserved,
    #[error("cannot add a session to the journal")]
    Journal(#[from] backtrail_journal::Error),
    #[error("cannot read sessions from {}", path.display())]
    Database { path: PathBuf, source: rusqlite::Error },
    #[error(transparent)]
    Fs(#[from] backtrail_fs::Error),
    #[error(transparent)]
    Git(#[from] backtrail_git::Error),
}

impl Error {
    /// What the user can do about it, as a sentence.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::SettingsMalformed { path, .. } | Self::SettingsShape { path, .. } => {
                Some(format!("Correct {} or move it away.", path.display()))
            }
            Self::SettingsTracked { path } => Some(format!(
                "The file is meant to be personal. Move shared settings to the project's own \
                 settings file, then run `git rm --cached {}`.",
                path.display()
            )),
            Self::NoUserSettings { variable } => {
                Some(format!("Set {variable} to an absolute path."))
            }
            Self::RecordOnly { .. } => {
                Some("Go on in another agent, with `backtrail fork REF --agent AGENT`.".into())
            }
            Self::JournalFormat { .. } => Some("Upgrade Backtrail.".into()),
            Self::NoJournalHome => {
                Some("Set BACKTRAIL_HOME to a folder outside any repository.".into())
            }
            _ => None,
        }
    }
}

fn describe(code: FindingCode) -> &'static str {
    match code {
        FindingCode::TooDeep => "nested over 512 levels deep",
        FindingCode::TornRecord => "empty or cut short",
        _ => "not a JSON object",
    }
}
