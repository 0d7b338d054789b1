use std::io;
use std::process::ExitStatus;

use backtrail_redact::Redacted;

/// Why no summary was stored.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum SummaryError {
    #[error("`summarize.command` is not set, and the session's agent ({agent}) cannot be asked")]
    NoWriter { agent: String },
    #[error("there is no program `{program}` to write the summary")]
    NotInstalled { program: String },
    #[error("cannot run `{program}`")]
    Process { program: String, source: io::Error },
    /// `said` may repeat its input, and so is no part of the message.
    #[error("`{program}` failed ({status})")]
    Failed { program: String, status: ExitStatus, said: Redacted },
    #[error("`{program}` gave no summary within {seconds} s")]
    TimedOut { program: String, seconds: u32 },
    #[error("`{program}` printed too much for a summary")]
    TooLong { program: String },
    #[error("the answer is not a summary: {fault}")]
    Malformed { fault: &'static str },
    #[error("the checkpoint holds no conversation to summarize")]
    NothingSaid,
}

impl SummaryError {
    /// Whether asking again, with nothing changed, might succeed.
    pub(super) fn may_pass(&self) -> bool {
        !matches!(self, Self::NoWriter { .. } | Self::NotInstalled { .. } | Self::NothingSaid)
    }

    pub(crate) fn hint(&self) -> &'static str {
        match self {
            Self::NoWriter { .. } => {
                "Choose who reads the conversation, with `backtrail config set summarize.command COMMAND`."
            }
            Self::NotInstalled { .. } | Self::Process { .. } => {
                "Install it, or set `summarize.command` to an absolute path or a program on PATH."
            }
            Self::Failed { .. } => "Nothing was stored. Check that it runs, and is logged in.",
            Self::TimedOut { .. } => {
                "Nothing was stored. Try again, or raise `summarize.timeout_seconds`."
            }
            Self::TooLong { .. } | Self::Malformed { .. } => {
                "Nothing was stored. `backtrail summarize --dry-run` shows what was asked for."
            }
            Self::NothingSaid => "`backtrail show` tells what it holds.",
        }
    }
}
