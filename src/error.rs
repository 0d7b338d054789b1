//! How a command fails.

use std::error::Error;
use std::io;

/// The result of a command.
pub(crate) type CommandResult<T = ()> = Result<T, CommandError>;

/// Why a command did not succeed. Only `main` prints it and picks the exit code.
#[derive(Debug)]
pub(crate) enum CommandError {
    /// Something failed. Exit 1.
    Failure { error: Box<dyn Error + Send + Sync>, hint: Option<String> },
    /// The arguments do not parse, which is exit 2, or ask for help, which is exit 0.
    Arguments(clap::Error),
    /// The arguments parse but are not enough. Exit 2.
    Usage { message: String, hint: String },
    /// The command has already reported a finding. Exit 1.
    Finding,
    /// The reader of the output has gone, as `head` does. Exit 0.
    BrokenPipe,
}

impl CommandError {
    /// A failure with a message and the next thing to try.
    pub(crate) fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Failure { error: message.into().into(), hint: Some(hint.into()) }
    }

    /// A usage error with a message and the next thing to try.
    pub(crate) fn usage(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Usage { message: message.into(), hint: hint.into() }
    }

    /// For a command that has `--global`: offers that flag if there is no repository.
    pub(crate) fn or_global(mut self) -> Self {
        use backtrail_git::Error::NotARepository;
        use backtrail_recorder::Error as Recorder;
        if let Self::Failure { error, hint } = &mut self
            && matches!(
                error.downcast_ref::<Recorder>(),
                Some(Recorder::Git(NotARepository { .. }))
            )
        {
            *hint = Some(
                "Go to a repository, name one with `-C DIR`, or add `--global` for all of them."
                    .into(),
            );
        }
        self
    }

    fn unexplained(error: impl Error + Send + Sync + 'static) -> Self {
        Self::Failure { error: error.into(), hint: None }
    }
}

impl From<io::Error> for CommandError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::BrokenPipe,
            _ => Self::unexplained(error),
        }
    }
}

impl From<inquire::InquireError> for CommandError {
    fn from(error: inquire::InquireError) -> Self {
        Self::unexplained(error)
    }
}

impl From<backtrail_journal::Error> for CommandError {
    fn from(error: backtrail_journal::Error) -> Self {
        Self::unexplained(error)
    }
}

impl From<backtrail_viewer::Error> for CommandError {
    fn from(error: backtrail_viewer::Error) -> Self {
        match error {
            backtrail_viewer::Error::Recorder(error) => error.into(),
            backtrail_viewer::Error::Write(ref cause)
                if cause.kind() == io::ErrorKind::BrokenPipe =>
            {
                Self::BrokenPipe
            }
            error => Self::unexplained(error),
        }
    }
}

/// Every library error arrives through the recorder's, which knows the next step.
impl<E: Into<backtrail_recorder::Error> + LibraryError> From<E> for CommandError {
    fn from(error: E) -> Self {
        let error = error.into();
        let hint = error
            .hint()
            .or_else(|| error.may_be_damage().then(|| "Run `backtrail doctor`.".into()));
        Self::Failure { hint, error: error.into() }
    }
}

/// Marks the errors of Backtrail's own crates.
pub(crate) trait LibraryError {}

impl LibraryError for backtrail_recorder::Error {}
impl LibraryError for backtrail_fs::Error {}
impl LibraryError for backtrail_git::Error {}
impl LibraryError for backtrail_search::Error {}
impl LibraryError for backtrail_steps::Error {}
impl LibraryError for backtrail_corpus::Error {}
impl LibraryError for backtrail_checkpoint::Error {}
impl LibraryError for backtrail_redact::Refusal {}
